"""The tables behind each mechanism. None is trusted: making a channel of one checks it exactly."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.channel import MAX_TOTAL, MICRO, ONE, Channel, exp_floor
from hushstat.crowd.cyclic import MAX_SIZE, CyclicChannel, share_error
from hushstat.crowd.projective import projective_spaces
from hushstat.errors import InputError

LOW_WEIGHT = 10**6
USEFUL_MICRO_EPSILON = 20 * MICRO  # beyond this a report is as good as exact, and weights would not fit
_NEARLY = 1.01  # within this ratio of the least variance, the simpler design is taken
MOST_LABELS_IN_A_TABLE = 256
FOR_LABELS = ("randomised-response", "projective")


class Table(NamedTuple):
    weights: Ints
    values: Floats  # an unbiased reading of each column, on the scale from 0 to 1


class Design(NamedTuple):
    mechanism: str
    channel: Channel | CyclicChannel
    values: Floats | None = None  # for numbers


def design(mechanism: str, micro_epsilon: int, labels: int | None) -> Design:
    """The channel for so many labels or (None) for numbers."""
    name = str(mechanism).lower().replace("_", "-").replace("randomized", "randomised")
    kind, choices = ("numbers", tuple(FOR_NUMBERS)) if labels is None else ("labels", FOR_LABELS)
    if name not in ("auto", *choices):
        raise InputError(
            f"There is no mechanism {mechanism!r:.40} for {kind}. Choose from auto, {', '.join(choices)}."
        )
    if labels is not None:
        return label_channel(name, micro_epsilon, labels)
    name = "tuned-wave" if name == "auto" else name
    useful = min(micro_epsilon, USEFUL_MICRO_EPSILON)
    table = FOR_NUMBERS[name](_levels(useful), useful)
    return Design(name, Channel(table.weights, micro_epsilon), table.values)


def label_channel(name: str, micro_epsilon: int, labels: int) -> Design:
    if name == "randomised-response":
        channel = _cyclic(labels, labels, [0], micro_epsilon)
    else:
        channel = unordered_channel(micro_epsilon, labels, always_projective=name == "projective")
    if len(channel.offsets) > 1:
        return Design("projective", channel)
    if labels > MOST_LABELS_IN_A_TABLE:
        return Design("randomised-response", channel)
    return Design("randomised-response", Channel(channel.weights, micro_epsilon))  # any device reads a table


def unordered_channel(micro_epsilon: int, levels: int, always_projective: bool = False) -> CyclicChannel:
    """For levels of which none is nearer to another: the design that estimates their shares best.

    Randomised response favours one column. With many more levels than e^epsilon it is better to favour about
    one column in e^epsilon + 1, which projective geometry response (Feldman, Nelson, Nguyen and Talwar, 2022)
    does while any two levels share equally many favoured columns.
    """
    ratio = _high_weight(micro_epsilon) / LOW_WEIGHT
    spaces = list(projective_spaces(levels, MAX_SIZE))
    errors = [share_error(levels, space.points, space.on_a_plane, ratio) for space in spaces]
    if not always_projective and share_error(levels, levels, 1, ratio) <= _NEARLY * min(errors):
        return _cyclic(levels, levels, [0], micro_epsilon)
    good = (space for space, error in zip(spaces, errors, strict=True) if error <= _NEARLY * min(errors))
    space = min(good, key=lambda space: space.points)
    return _cyclic(levels, space.points, space.difference_set(), micro_epsilon)


def grid_channel(micro_epsilon: int, rows: int, columns: int) -> CyclicChannel:
    """The square wave in two dimensions: a disc of cells around the true one is favoured.

    The disc holds about one cell in e^epsilon + 1, so about half of the reports land in it, however fine the
    grid is. At the grid's edges it wraps around, which keeps every row's sum the same.
    """
    cells = rows * columns
    wanted = cells / (_high_weight(micro_epsilon) / LOW_WEIGHT + 1)
    up, across = (np.arange(-((side - 1) // 2), (side - 1) // 2 + 1) for side in (rows, columns))
    squares = up[:, None] ** 2 + across**2
    radii, rings = np.unique(squares, return_counts=True)
    disc = squares <= radii[np.abs(np.log(np.cumsum(rings) / wanted)).argmin()]
    return _cyclic(cells, cells, np.sort((up[:, None] * columns + across)[disc] % cells), micro_epsilon)


def _cyclic(levels: int, size: int, offsets: ArrayLike, micro_epsilon: int) -> CyclicChannel:
    high = min(_high_weight(micro_epsilon), (MAX_TOTAL - size * LOW_WEIGHT) // np.size(offsets))
    return CyclicChannel(levels, micro_epsilon, size=size, offsets=offsets, high=high, low=LOW_WEIGHT)


def _high_weight(micro_epsilon: int) -> int:
    return LOW_WEIGHT * exp_floor(min(micro_epsilon, USEFUL_MICRO_EPSILON)) // ONE


def _square_wave(levels: int, micro_epsilon: int) -> Table:
    """Li, Wang, Lopuhaä-Zwakenberg, Li and Škorić (2020): the band with which one report tells the most."""
    return _wave(levels, _square_width(micro_epsilon / MICRO), micro_epsilon)


def _tuned_wave(levels: int, micro_epsilon: int) -> Table:
    """The square wave, for combining several reports. At a small epsilon a narrower band tells nearby truths
    apart better. At a large one a band far narrower than the workers' own errors only makes lies likelier.
    """
    epsilon = micro_epsilon / MICRO
    return _wave(
        levels, _square_width(epsilon) * float(np.interp(epsilon, (2, 7), (0.7, 1.4))), micro_epsilon
    )


def _square_width(epsilon: float) -> float:
    grown = math.expm1(epsilon)
    return (epsilon * (grown + 1) - grown) / ((grown + 1) * (grown - epsilon))


def _piecewise(levels: int, micro_epsilon: int) -> Table:
    """Wang et al. (2019): the same shape with a wider band, which suits a plain mean."""
    return _wave(levels, math.exp(-micro_epsilon / MICRO / 2), micro_epsilon)


def _laplace(levels: int, micro_epsilon: int) -> Table:
    """Laplace noise of scale 1 / epsilon, reported by bin: one bin a level, and wider ones outside."""
    scale, half_step = MICRO / micro_epsilon, 0.5 / (levels - 1)
    outside = half_step + scale * np.append(np.arange(65) / 8, np.inf)
    positions = np.linspace(0, 1, levels)
    edges = np.concatenate([-outside[::-1], positions[1:] - half_step, 1 + outside])
    distances = (edges - positions[:, None]) / scale
    chances = np.diff(-0.5 * np.sign(distances) * np.expm1(-np.abs(distances)), axis=1)
    total = 2**50
    weights = np.floor(chances * total).astype(np.int64)
    weights[:, len(outside) - 1] += total - weights.sum(axis=1)
    # Rounding moved each weight by less than the number of columns. A constant added to all of them
    # lowers every ratio by more than that.
    weights += math.ceil(2 * len(edges) / -math.expm1(-1 / scale))
    values = (edges[1:] + edges[:-1]) / 2
    values[[0, -1]] = edges[1] - scale, edges[-2] + scale
    return Table(weights, values)


def _wave(levels: int, width: float, micro_epsilon: int) -> Table:
    weights = _band(levels, max(1, round(width * (levels - 1))), micro_epsilon)
    columns = np.arange(weights.shape[1])
    first, last = (weights[[0, -1]] / weights[0].sum()) @ columns
    return Table(weights, (columns - first) / (last - first))


def _band(levels: int, band: int, micro_epsilon: int) -> Ints:
    """Level i favours the columns from i to i + band - 1 by e^epsilon."""
    offsets = np.arange(levels + band - 1) - np.arange(levels)[:, None]
    favoured = (offsets >= 0) & (offsets < band)
    return np.where(favoured, _high_weight(micro_epsilon), LOW_WEIGHT).astype(np.int64)


def _levels(micro_epsilon: int) -> int:
    """Enough that rounding to a level adds little to the noise."""
    return 101 if micro_epsilon <= 5 * MICRO else 201 if micro_epsilon <= 8 * MICRO else 401


FOR_NUMBERS: dict[str, Callable[[int, int], Table]] = {
    "tuned-wave": _tuned_wave,
    "square-wave": _square_wave,
    "piecewise": _piecewise,
    "laplace": _laplace,
}
