"""A rough distribution of a value over all groups, along which each group's quantiles are then sought.

It is made of noisy histograms alone. It places the bins, and speaks for groups that the noise drowns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.privacy.histograms import SIZE_EDGES, STEPS

# In noise scales. One of the empty sizes passes the first once in 500 releases.
_STANDS_ALONE = 13
_CONTINUES = 3
_ZERO = len(SIZE_EDGES) // 2 - 1
_CROWDED = 1 / 6  # of everyone, in one stretch
_PIECES = 32
_LEAST_SHARE = 1e-9
_TAIL = 2.0 ** np.arange(16) - 1


@dataclass(frozen=True)
class Ruler:
    """A value's place runs from 0 to 1, and is about the share of people below it.

    Where values are multiples of `step`, each one stands for the stretch of half a step on either side.
    """

    knots: Floats
    shares: Floats  # between the knots, all above zero
    step: float
    noise: float  # its scale, as a share of everyone

    @cached_property
    def _places(self) -> Floats:
        places: Floats = np.append(0, self.shares.cumsum())
        return places / float(places[-1])

    def place(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, self._places)

    def edge(self, places: Floats) -> Floats:
        """Somewhere to cut, which parts no tie."""
        return _between_steps(np.interp(places, self._places, self.knots), self.step)

    def value(self, places: Floats) -> Floats:
        values = np.interp(places, self._places, self.knots)
        if self.step:
            return np.rint(values / self.step) / round(1 / self.step) + 0.0
        return np.where(np.abs(values) <= SIZE_EDGES[_ZERO + 1], 0.0, values)

    def cuts(self, levels: Sequence[float], noise: float) -> Floats:
        """Edges that divide the crowded stretches, if there are any. In a tail, few people are a crowd."""
        ends = self.knots[1:]
        wide = np.diff(self.knots) > np.maximum(1.5 * self.step, 1e-12 * np.abs(ends))
        shares = self.shares * (wide & (ends != SIZE_EDGES[_ZERO + 1]))
        crowds = np.full(len(shares), _CROWDED)
        for level in levels:
            tail = min(level, 1 - level)
            near = (self._places[1:] > level - tail / 2) & (self._places[:-1] < level + tail / 2)
            crowds[near] = np.minimum(crowds[near], 2 * tail)
        pieces = np.ceil(shares / np.maximum(crowds * (1 / _CROWDED / _PIECES), 8 * noise)).astype(int)
        if not ((shares > crowds) & (pieces > 1)).any():
            return np.zeros(0)
        cuts = [
            np.linspace(self.knots[i], ends[i], min(pieces[i], _PIECES) + 1)
            for i in np.flatnonzero(pieces > 1)
        ]
        inner = _between_steps(np.concatenate([cut[1:-1] for cut in cuts]), self.step)
        return np.union1d(inner, [cut[[0, -1]] for cut in cuts])

    def refined(self, cuts: Floats, noisy: Floats) -> "Ruler":
        """A stretch that was cut keeps its share, divided as the histogram (in noise scales) says."""
        knots = np.union1d(self.knots, cuts)
        parents = np.searchsorted(self.knots, knots[1:]) - 1
        shares, seen = self.shares[parents], noisy[np.searchsorted(cuts, knots[1:])]
        for parent in np.flatnonzero(np.bincount(parents) > 1):
            pieces = seen[parents == parent]
            clear = pieces >= min(6, pieces.max())
            people, others = _denoised(pieces, clear), pieces[~clear]
            if others.sum() > 2.5 * np.sqrt(2 * others.size):  # thinly spread, rather than absent
                people[~clear] = (others.clip(0) + others.mean()) / 2
            shares[parents == parent] = self.shares[parent] * people / people.sum()
        return replace(self, knots=knots, shares=shares + _LEAST_SHARE / 1000)

    def with_tails(self) -> "Ruler":
        """The few people whom noise hides are likelier just beyond the others than far away."""
        hidden = min(self.noise, 0.02)
        low, high = np.interp([2 * hidden, 1 - 2 * hidden], self._places, self.knots)
        reach = max((high - low) / 8, self.step) * _TAIL
        below = (low - reach).clip(0 if low > 0 else -np.inf)[::-1]
        above = (high + reach).clip(None, 0 if high < 0 else np.inf)
        tails = [_between_steps(tail, self.step).clip(*self.knots[[0, -1]]) for tail in (below, above)]
        knots = np.union1d(self.knots, np.concatenate(tails))
        left = 1 / (_TAIL + 1)
        added = np.interp(knots, tails[0], left[::-1]) - np.interp(knots, tails[1], left)
        shares = np.diff(self.place(knots) + hidden * added)
        return replace(self, knots=knots, shares=np.maximum(shares, _LEAST_SHARE / 1000))


def first_ruler(sizes: Floats, step: float, bounds: tuple[float, float]) -> Ruler | None:
    """From a histogram between SIZE_EDGES, in noise scales. None if nothing stands out of the noise."""
    low, high = max(bounds[0], SIZE_EDGES[0]), min(bounds[1], SIZE_EDGES[-1])
    bounded = bool(np.isfinite(bounds).all())
    if sizes.max() <= _STANDS_ALONE:
        return Ruler(np.array([low, high]), np.ones(1), 0, 1) if bounded else None
    people = _denoised(sizes, sizes > _STANDS_ALONE)
    # A small group may also lie at zero, or across it.
    people = people + people[::-1] / people.sum() / 20
    people[_ZERO] += 0.05
    shares = people / people.sum() + _LEAST_SHARE

    # A bound is a tie too, since the values beyond it were moved there.
    margin = step or 1e-9 * (high - low) * bounded
    knots = _between_steps(SIZE_EDGES.clip(low - margin, high + step / 2), step)
    knots, ends = np.unique(knots, return_inverse=True)
    merged = np.bincount((ends[1:] - 1).clip(0), shares).astype(np.float64)
    return Ruler(knots, merged, step, float(1 / people.sum()))


def common_step(steps: Floats) -> float:
    """What next to all values are a multiple of, or 0. The histogram is by STEPS, in noise scales."""
    for i, step in enumerate(STEPS[:-1]):
        if steps[: i + 1].sum() > 40 and steps[i + 1 :].max() < 4:
            return step
    return 0.0


def _denoised(noisy: Floats, clear: NDArray[np.bool_]) -> Floats:
    """A bin is believed if it is clear, or fairly high and near one that is. The others get a trace."""
    while True:
        distance = np.abs(np.arange(len(clear))[:, None] - np.flatnonzero(clear)).min(axis=1)
        found = ~clear & (distance <= 4) & (noisy > _CONTINUES + distance - 1)
        if not found.any():
            trace = np.where(distance == 1, (0.3 + noisy / 3).clip(0.1), 0.3**distance)
            return np.where(clear, noisy.clip(0.1), trace)
        clear = clear | found


def _between_steps(values: Floats, step: float) -> Floats:
    return (np.floor(values / step) + 0.5) * step if step else values
