"""Sums over each task's neighbours, at many widths in space and in time, for a cost linear in the tasks.

A kernel is K = B B', where a row of B holds a point's quadratic B-splines on an even lattice, scaled to
length 1. It is close to a Gaussian whose deviation is 0.7 of the lattice's step, and a point weighs exactly 1
on itself. So a task is left out of its own sum by one subtraction.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hushstat.crowd.arrays import Floats, Ints, Mask

WIDTH_RATIO, MOST_WIDTHS = 2.5, 6
FEW_NODES = 2**18  # tasks at scattered places and times are rounded together until about so many pairs remain


class Axis:
    """Space or time: the distinct points, and bases from the narrowest (each point alone) to the widest.

    Points that are whole numbers are only names: none is nearer to another.
    """

    def __init__(self, points: Floats | Ints, cycle: float | None = None) -> None:
        self.points, self.node = _distinct(points)
        count = len(self.points)
        low, high = np.quantile(self.points, [0.02, 0.98], axis=0)  # a stray point must not set the widths
        self.extent = float((high - low).max())
        self.bases = [csr_array((np.ones(count), np.arange(count), np.arange(count + 1)))]
        self.steps: list[float] = []
        if count > 1 and points.dtype.kind == "f":
            self._add_widths(cycle)
        if count > 1:
            self.bases.append(csr_array(np.ones((count, 1))))

    def blocks(self) -> Iterator[Ints]:
        """Ways to group the points: each alone, and in blocks of a quarter of the extent."""
        yield np.arange(len(self.points))
        if self.steps:
            yield _distinct(np.floor((self.points - self.points.min(axis=0)) / (self.extent / 4)))[1]

    def _add_widths(self, cycle: float | None) -> None:
        count = len(self.points)
        nearest = float(np.median(KDTree(self.points).query(self.points[:: count // 1_000 + 1], 2)[0][:, 1]))
        nearest = max(nearest, float(np.ptp(self.points, axis=0).max()) / 1e8)
        self.extent = max(self.extent, nearest)
        widths = min(int(np.log(self.extent / nearest) / np.log(WIDTH_RATIO)) + 1, MOST_WIDTHS)
        self.steps = np.geomspace(nearest, max(self.extent / 2, nearest), widths).tolist()
        self.bases += [_splines((self.points - self.points.min(axis=0)) / step) for step in self.steps]
        if cycle and self.extent > 2 * cycle > 8 * nearest:  # the same hour on other days
            self.bases.append(_splines(self.points % cycle / max(nearest, cycle / 48)))


class Kernels:
    """Every pair of a width in space and a width in time."""

    def __init__(self, positions: Floats | Ints, times: Floats, day: float | None = None) -> None:
        axes = [positions, times[:, None]]
        sizes = [len(_distinct(points)[0]) for points in axes]
        while sizes[0] * sizes[1] > max(FEW_NODES, 3 * len(times)):
            larger = int(sizes[1] > sizes[0] or positions.dtype.kind != "f")
            axes[larger] = _rounded((positions, times[:, None])[larger], sizes[larger] // 2)
            sizes[larger] = len(_distinct(axes[larger])[0])
        self.space, self.time = Axis(axes[0]), Axis(axes[1], day)
        self.shape = len(self.space.bases), len(self.time.bases)

    def some(self, in_space: list[int], in_time: list[int]) -> Mask:
        """The kernels with these widths, counted from the narrowest, or the nearest. -1 is the widest."""
        used = np.zeros(self.shape, np.bool_)
        used[np.ix_(np.minimum(in_space, self.shape[0] - 1), np.minimum(in_time, self.shape[1] - 1))] = True
        return used

    def sums(self, values: Floats, sources: Ints, targets: Ints, used: Mask) -> Iterator[Floats]:
        """For each kernel in `used`: sum_j K(i, j) values[j], for targets i and sources j other than i.

        Sources and targets are tasks. `values` has a row for each source, and the result one for each target.
        """
        places, moments, layers = len(self.space.points), len(self.time.points), values.shape[1]
        nodes = self.space.node[sources] * moments + self.time.node[sources]
        totals = np.column_stack([np.bincount(nodes, layer, places * moments) for layer in values.T])
        table = totals.astype(values.dtype).reshape(places, -1)
        own = np.zeros((len(self.space.node), layers), values.dtype)
        own[sources] = values
        own, wanted = own[targets], self.time.node[targets] * places + self.space.node[targets]
        for in_space, row in zip(self.space.bases, used, strict=True):
            if not row.any():
                continue
            by_place = _blurred(in_space, table).reshape(places, moments, layers)
            nearby = np.ascontiguousarray(by_place.swapaxes(0, 1)).reshape(moments, -1)
            for column in np.flatnonzero(row):
                yield _blurred(self.time.bases[column], nearby).reshape(-1, layers).take(wanted, axis=0) - own


def _blurred(basis: csr_array, table: Floats) -> Floats:
    basis = basis.astype(table.dtype, copy=False)
    found: Floats = basis @ (basis.T @ table)
    return found


def _splines(points: Floats) -> csr_array:
    """`points` are in steps of the lattice, and not negative. Only knots near a point get a column."""
    nearest = np.rint(points).astype(np.int64)
    past = points - nearest
    heights = np.array([(0.5 - past) ** 2 / 2, 0.75 - past**2, (0.5 + past) ** 2 / 2])
    axes = np.arange(points.shape[1])
    corners = np.array(list(product(range(3), repeat=len(axes))))
    weights = np.column_stack([heights[corner, :, axes].prod(axis=0) for corner in corners])
    knots = (nearest[:, None] + corners) @ (nearest.max() + 3) ** axes
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    columns = np.unique(knots.ravel(), return_inverse=True)[1]
    return csr_array((weights.ravel(), columns, np.arange(len(points) + 1) * len(corners)))


def _distinct(points: Floats | Ints) -> tuple[Floats, Ints]:
    """Rows of one or two numbers. As complex numbers they sort far faster than as rows."""
    _, firsts, nodes = np.unique(points @ np.array([1, 1j])[: points.shape[1]], True, True)
    return points[firsts].astype(np.float64), nodes


def _rounded(points: Floats | Ints, most: int) -> Floats:
    step = np.ptp(points, axis=0).max() / (4 * most)
    while len(_distinct(rounded := np.rint(points / step) * step)[0]) > most:
        step *= 1.5
    return np.asarray(rounded)
