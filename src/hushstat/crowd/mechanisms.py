"""The tables behind each mechanism. None is trusted: `Channel` checks every one exactly."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.channel import MICRO, ONE, exp_floor
from hushstat.errors import InputError

LOW_WEIGHT = 10**6
USEFUL_MICRO_EPSILON = 20 * MICRO  # beyond this a report is as good as exact, and weights would not fit


class Table(NamedTuple):
    weights: Ints
    values: Floats | None  # for numbers: an unbiased reading of each column, on the scale from 0 to 1


def build_table(mechanism: str, micro_epsilon: int, labels: int | None) -> tuple[str, Table]:
    """The mechanism's full name and its table, for so many labels or (None) for numbers."""
    micro_epsilon = min(micro_epsilon, USEFUL_MICRO_EPSILON)
    name = str(mechanism).lower().replace("_", "-").replace("randomized", "randomised")
    if labels is not None and name in ("auto", "randomised-response"):
        return "randomised-response", Table(_band(labels, 1, micro_epsilon), None)
    name = "tuned-wave" if name == "auto" else name
    if labels is None and name in FOR_NUMBERS:
        return name, FOR_NUMBERS[name](_levels(micro_epsilon), micro_epsilon)
    kind, choices = (
        ("numbers", ", ".join(FOR_NUMBERS)) if labels is None else ("labels", "randomised-response")
    )
    raise InputError(f"There is no mechanism {mechanism!r:.40} for {kind}. Choose from auto, {choices}.")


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
    """Level i favours the columns from i to i + band - 1 by e^epsilon. A band of 1 is randomised response."""
    offsets = np.arange(levels + band - 1) - np.arange(levels)[:, None]
    high = LOW_WEIGHT * exp_floor(micro_epsilon) // ONE
    return np.where((offsets >= 0) & (offsets < band), high, LOW_WEIGHT).astype(np.int64)


def _levels(micro_epsilon: int) -> int:
    """Enough that rounding to a level adds little to the noise."""
    return 101 if micro_epsilon <= 5 * MICRO else 201 if micro_epsilon <= 8 * MICRO else 401


FOR_NUMBERS: dict[str, Callable[[int, int], Table]] = {
    "tuned-wave": _tuned_wave,
    "square-wave": _square_wave,
    "piecewise": _piecewise,
    "laplace": _laplace,
}
