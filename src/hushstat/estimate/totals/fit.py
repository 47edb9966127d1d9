"""Totals and ratios with their intervals, from the fitted entries of every group."""

from dataclasses import replace
from math import log, sqrt
from statistics import NormalDist

import numpy as np

from hushstat.estimate.figures import Figure, Floats
from hushstat.estimate.totals.hints import Hints
from hushstat.estimate.totals.measurement import Mask, Places
from hushstat.records import record

_NOBODY = 0.1  # standard deviations of a count, under which a group shows no sign of anyone
_WORTH_EVENING = 0.05  # of the way to the mean count
_FARTHEST_MOVE, _CLEAR = 2, 10  # standard deviations


@record
class Fit:
    """Arrays go by group and entry. `worth` is what a row in each slot adds to a total."""

    levels: Floats
    slots: int
    entries: tuple[Places, ...]
    best: Floats
    centre: Floats  # of the entry's interval
    variance: Floats  # about that centre
    perhaps: Floats  # how much more an unseen tail could hold, at 95% confidence
    hints: Hints
    occupied: Mask  # by entry: whether people clearly stand there, over all groups
    outliers: Mask

    def total(self, worth: Floats, confidence: float) -> Figure:
        reach, weights = _deviations(confidence), self._weights(worth)
        half_width = reach * _norm(self.variance, weights)
        below, above = self._stretch(worth, reach, half_width)
        value, centre = self.best @ weights, self.centre @ weights
        return Figure(
            value,
            np.minimum(centre - half_width - below, value),
            np.maximum(centre + half_width + above, value),
        )

    def ratio(self, worth: Floats, count: Floats, confidence: float) -> Figure:
        """By Fieller's method: the ratios r for which the total of worth - r * count could be 0.

        An end is NaN where the count could be 0, since the ratio could then be anything.
        """
        reach, counts = _deviations(confidence), self._weights(count)
        everyone = self.best.sum(axis=0).clip(0) + 1e-100
        overall = everyone @ self._weights(worth) / (everyone @ counts)
        unit = float(np.abs(self._weights(worth - overall * count)).max()) or 1.0  # keeps squares in range
        distance = (worth - overall * count) / unit
        gaps = self._weights(distance)
        nn, nd, dd = (self.variance @ (a * b) for a, b in ((counts, counts), (counts, gaps), (gaps, gaps)))
        people = self.best @ counts
        divisor = np.where(people > _NOBODY * np.sqrt(nn), np.maximum(people, np.sqrt(nn) / 2), np.nan)
        value = self.best @ gaps / divisor
        rows, ends = self.centre @ counts, []
        for side, stretch in zip((-1, 1), self._stretch(distance, reach, reach * np.sqrt(dd)), strict=True):
            total = self.centre @ gaps + side * stretch
            a, b, c = rows**2 - reach**2 * nn, rows * total - reach**2 * nd, total**2 - reach**2 * dd
            ends.append(
                (b + side * np.sqrt((b * b - a * c).clip(0))) / np.where((a > 0) & (rows > 0), a, np.nan)
            )
        return Figure(
            *(overall + unit * x for x in (value, np.minimum(ends[0], value), np.maximum(ends[1], value)))
        )

    def evened(self, count: Floats) -> "Fit":
        """Groups whose counts differ by no more than their noise, as in a panel, are drawn together.

        This is the estimator of James and Stein, with no count moved far (Efron and Morris, 1972).
        """
        weights = self._weights(count)
        pulls = self.variance**2 / self.variance.max(axis=1, keepdims=True) * weights
        counts, noise = self.best @ weights, pulls @ weights + 1e-300
        gaps = counts - counts.mean()
        part = min(max(len(gaps) - 3, 0) / ((gaps**2 / noise).sum() + 1e-300), 1)
        # Counts near 0 would all be rounded the same way, and add up to far too much or too little.
        if part < _WORTH_EVENING or counts.mean() < _CLEAR * np.sqrt(noise.mean()):
            return self
        moves = (part * gaps).clip(-_FARTHEST_MOVE * np.sqrt(noise), _FARTHEST_MOVE * np.sqrt(noise))
        return replace(self, best=(self.best - pulls * (moves / noise)[:, None]).clip(0))

    @property
    def unseen_share(self) -> float:
        """The largest part of all people that one entry could hold without showing it."""
        return float(self.perhaps.sum(axis=0).max() / (self.best.sum() + 1e-9))

    def reaches(self, entries: Mask) -> Mask:
        """The groups that may well have people in any of these entries, by level and slot."""
        among = entries[self.entries]
        return np.asarray((self.outliers | (self.occupied & (self.best > 0)))[:, among].any(axis=1))

    def slots_held(self) -> Mask:
        """Those in which people clearly stand."""
        held = self.entries[1][self._held]
        return np.isin(np.arange(self.slots), held)

    def crowding(self) -> Floats:
        """How many times its share each group has of the people at the highest level, and at least 1."""
        level, people = self.entries[0], self.best.clip(0) + 1e-9
        highest = people[:, level >= level[self._held].max(initial=0)].sum(axis=1)
        sizes = np.maximum(people.sum(axis=1), np.sqrt(self.variance.sum(axis=1)))
        crowding: Floats = np.maximum(highest / sizes * sizes.sum() / highest.sum(), 1)
        return crowding

    @property
    def _held(self) -> Mask:
        return np.asarray(self.occupied | self.outliers.any(axis=0))

    def _weights(self, worth: Floats) -> Floats:
        level, slot = self.entries
        weights: Floats = self.levels[level] * worth[slot]
        return weights

    def _stretch(self, worth: Floats, reach: float, half_width: Floats) -> tuple[Floats, Floats]:
        """How much farther down and up the interval reaches, for people who may be there."""
        weights, hints = self._weights(worth) * reach / _deviations(0.95), self.hints
        moves = hints.moves(self.levels, worth, half_width)
        below, above = (
            np.hypot(half_width, _norm(self.perhaps**2, (side * weights).clip(0)))
            - half_width
            + np.bincount(hints.group, (side * moves).clip(0), len(half_width))
            for side in (-1, 1)
        )
        return below, above


def _deviations(confidence: float) -> float:
    """How many standard deviations hold this share of Laplace noise, Gaussian noise, or a sum of them."""
    return max(-log(1 - confidence) / sqrt(2), NormalDist().inv_cdf((1 + confidence) / 2))


def _norm(variance: Floats, weights: Floats) -> Floats:
    unit = float(np.abs(weights).max()) or 1.0  # keeps squares in range
    norm: Floats = unit * np.sqrt(variance @ (weights / unit) ** 2)
    return norm
