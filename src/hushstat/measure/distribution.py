"""Cheap first looks at a value over all groups: its magnitude, its shape, and how many rows people have.

Heights are in scales of the noise, where an empty bin passes h with the chance exp(-h) / 2.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.quantiles.distribution import ZERO, Distribution
from hushstat.measure.looks import DEAR, part_for_look
from hushstat.privacy.histograms import MAGNITUDE_EDGES, STEPS, ScaledValues
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import Totals

_MIDDLE = len(MAGNITUDE_EDGES) // 2 - 1  # the bin of zero
_POWERS = np.abs(np.arange(len(MAGNITUDE_EDGES) - 1) - _MIDDLE) - _MIDDLE // 2
# Zero, and values from about 0.001 to a billion, are believed on less evidence than others.
_PLAUSIBLE = 0.002 / (1 + ((_POWERS - 4) / 8) ** 4) + 1e-6
_PLAUSIBLE[_MIDDLE] = 0.01
_PLAUSIBLE_ENOUGH, _NEAR, _FAR_STRIDE = 4e-5, 6, 40  # the last two are in bins
_CLEAR_PEAK = 16
_CROWDED = 1 / 6  # of everyone, in one bin
_LEAST_PIECE = 8
_MOST_FOR_LOOKS = Fraction(1, 2)


class Looks:
    """Spends a smaller part of `epsilon` on each look, the more people there are."""

    def __init__(self, spender: Spender, values: ScaledValues, name: str, epsilon: Fraction) -> None:
        self.spender, self.values, self.name = spender, values, name
        self.epsilon = self.left = epsilon
        self.people = 1.0

    def distribution(self, levels: Sequence[float], bounds: tuple[float, float]) -> Distribution | None:
        """None if nobody stands out of the noise, and there are no bounds to search between."""
        pooled = self._magnitudes(bounds)
        if pooled is None:
            return Distribution(np.array(bounds), np.ones(1), 0) if np.isfinite(bounds).all() else None
        tail = min(levels[0], 1 - levels[-1])
        for _ in range(5):
            # While one bin holds most people, every figure is little better than a guess.
            part = self._part(max(100, 6 / tail), 0.14 if np.diff(pooled.ranks).max() > 0.5 else DEAR)
            strength = self.people * float(self.epsilon) * part
            knots = _split(pooled, tail, strength)
            if knots is None or self.left < self.epsilon * (1 - _MOST_FOR_LOOKS + Fraction(part)):
                break
            heights, scale = self._look(f"finding the shape of {self.name}", self.values.pooled(knots), part)
            people = _denoised(heights[1:-1], np.diff(pooled.rank(knots)) * strength)
            if people is None:
                break
            pooled, self.people = Distribution(knots, people * scale, pooled.step), people.sum() * scale
        return pooled

    def sizes(self) -> tuple[Floats, float]:
        """The people at each clipping level; and the rows that the user's limits take for each one left."""
        levels = self.values.ladder.levels
        if len(levels) == 1:
            return np.array([self.people]), 0
        heights, scale = self._look(f"sizing up rows with {self.name}", self.values.sizes(), self._part(50))
        plausible = 0.1 * 0.85 ** np.abs(np.log2(levels))
        kept, taken = (_denoised(part, plausible) for part in heights.T)
        kept, taken = (np.zeros(len(levels)) if part is None else part * (part > 1) for part in (kept, taken))
        if not (kept + taken).any():
            return self.people * (levels == 4), 0
        share = taken @ levels / max(kept @ levels, levels[0]) if self.values.limited else 0
        return (kept + taken) * scale, float(share)

    def _magnitudes(self, bounds: tuple[float, float]) -> Distribution | None:
        totals = self.values.magnitudes()
        for part in (0.01, 0.04, 0.13, 0.3):
            by_step, scale = self._look(f"finding the magnitude of {self.name}", totals, part)
            # Zeros alone are worth a second look, for a minority beside them.
            if (np.delete(by_step, _MIDDLE, axis=0) if part == 0.01 else by_step).max() > _CLEAR_PEAK:
                break
        seen = by_step * (by_step > 3)
        people = _denoised(np.where(seen.any(axis=1), seen.sum(axis=1), by_step.sum(axis=1) / 2), _PLAUSIBLE)
        if people is None:
            return None
        self.people = people.sum() * scale
        on_step = seen[(people > 4) & (np.arange(len(people)) != _MIDDLE)].sum(axis=0).cumsum()
        step = STEPS[int(np.argmax(on_step >= 0.75 * on_step[-1]))]
        # Values beyond a bound were moved onto it, so the first bin must take the lower bound in.
        below = bounds[0] - (step or 1e-9 * abs(bounds[0]) + ZERO)
        kept = _edges_worth_keeping(people)
        knots = _between_steps(MAGNITUDE_EDGES[kept].clip(below, bounds[1]), step)
        knots, ends = np.unique(knots, return_inverse=True)
        between = np.add.reduceat(people * scale, kept[:-1])
        return Distribution(knots, np.bincount((ends[1:] - 1).clip(0), between).astype(float), step)

    def _part(self, enough: float, most: float = DEAR) -> float:
        return part_for_look(self.people, float(self.epsilon), enough=enough, ample=10 * enough, most=most)

    def _look(self, purpose: str, totals: Totals, part: float) -> tuple[Floats, float]:
        """Heights, and the scale in people."""
        epsilon = self.take(self.epsilon, part)
        scale = max(float(1 / epsilon), 1e-7)
        return self.spender.add_noise(Stage.TUNING, purpose, totals, epsilon).values / scale, scale

    def take(self, whole: Fraction, part: float) -> Fraction:
        epsilon = whole * Fraction(round(part * 4096), 4096)
        self.left -= epsilon
        return epsilon


def _edges_worth_keeping(people: Floats) -> NDArray[np.intp]:
    """All near anybody or a plausible value, and few elsewhere: each edge lengthens the next looks' SQL."""
    near = np.convolve(people > 1, np.ones(2 * _NEAR + 1), "same") > 0
    fine = np.flatnonzero(near | (_PLAUSIBLE > _PLAUSIBLE_ENOUGH))
    return np.unique([*fine, *fine + 1, *range(0, len(people), _FAR_STRIDE), len(people)])


def _split(pooled: Distribution, tail: float, strength: float) -> Floats | None:
    """Knots that divide the crowded bins, if there are any. In a tail, a few people are a crowd."""
    knots, shares = pooled.knots, np.diff(pooled.ranks)
    wide = np.diff(knots) > np.maximum(1.5 * pooled.step, 1e-9 * np.abs(knots[1:]) + 3 * ZERO)
    middles = pooled.ranks[1:] - shares / 2
    crowds = np.minimum(_CROWDED, 2 * np.maximum(np.minimum(middles, 1 - middles), tail))
    pieces = np.ceil(wide * shares / np.maximum(crowds / 8, _LEAST_PIECE / strength)).clip(1, 32).astype(int)
    if not ((shares > crowds) & (pieces > 2)).any():
        return None
    cuts = [np.linspace(knots[i], knots[i + 1], pieces[i] + 1)[1:-1] for i in np.flatnonzero(pieces > 1)]
    return np.union1d(knots, _between_steps(np.concatenate(cuts), pooled.step))


def _denoised(heights: Floats, expected: Floats) -> Floats | None:
    """A bin is believed if it is high for what was expected, or fairly high and near one that is believed.

    The others get a trace, which falls with their distance. None if no bin is believed.
    """
    expected, index = expected.clip(1e-300, 1), np.arange(len(heights))
    believed = heights + np.log(expected) > 4
    while believed.any():
        distance = np.abs(index[:, None] - np.flatnonzero(believed)).min(axis=1)
        found = ~believed & (heights > 1.5 + 1.5 * distance)
        if not found.any():
            trace = np.where(distance == 1, (0.4 + heights / 3).clip(0.1), 0.3**distance + expected / 5)
            return np.where(believed, heights, trace)
        believed |= found
    return None


def _between_steps(values: Floats, step: float) -> Floats:
    return (np.floor(values / step) + 0.5) * step if step else values
