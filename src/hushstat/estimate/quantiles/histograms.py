"""The noisy measurements behind one value's quantiles, and the intervals that they give each group.

For the level q, the *balance* at an edge is the rows up to it, less q times all rows of the group. It is
negative below the quantile and not negative from there on. So an edge whose noisy balance is significantly
negative is a lower end of the interval, and one whose balance is significantly positive is an upper end.
This assumes nothing about the group's distribution, nor about any other group.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.quantiles.distribution import Distribution
from hushstat.records import record

_LOWER_OF_TWO = 0.004  # rows added to each balance, so that one of exactly zero counts as positive
_LAST_ROUND = 0.8  # its share of the chance that an end of the interval is wrong
_SEVERAL_EDGES = 1.25  # more than one edge may lie close enough to the quantile to mislead

# Clipped rows are mostly known as a mean over groups, from the levels that stand out. A group may have more.
_CLIPPED_ALLOWANCE = 2

_GROUPS_AT_ONCE = 2000  # so that their arrays stay in the processor's cache


@record
class Histograms:
    """One round: a histogram for each group. Every entry has independent Laplace noise of `variance`."""

    edges: Floats  # positions, by group; those that a group does not use are infinite, and come last
    counts: Floats  # by group and bin, in units of the group's limit; zero in unused bins
    limits: Floats  # by group: the rows of a person who counts for 1
    beyond: Floats  # by group: people with 2, 4, 8, ... times that many rows, who are not in the bins
    variance: float
    clipped: Floats  # by group: the rows that are believed to be missing from the bins

    def of(self, groups: slice | NDArray[np.intp]) -> "Histograms":
        """Without bins that none of them uses, and laid out by column: NumPy is slow along short rows."""
        bins = int(self.bins[groups].max(initial=2))
        by_bin = self.edges[:, : bins - 1], self.counts[:, :bins]
        edges, counts, limits, beyond, clipped = (
            array[groups].copy("F") for array in (*by_bin, self.limits, self.beyond, self.clipped)
        )
        return Histograms(edges, counts, limits, beyond, self.variance, clipped)

    @property
    def scale(self) -> float:
        return math.sqrt(self.variance / 2)

    @cached_property
    def bins(self) -> Floats:
        bins: Floats = 1.0 + np.isfinite(self.edges).sum(axis=1, keepdims=True)
        return bins

    @cached_property
    def size(self) -> Floats:
        """The total of the bins, or its noise if that is larger."""
        size: Floats = np.maximum(self.counts.sum(axis=1, keepdims=True), np.sqrt(self.variance * self.bins))
        return size

    @cached_property
    def below(self) -> Floats:
        """The counts before each bin, and last the total."""
        return running_sums(self.counts)

    def balances(self, level: float) -> Floats:
        """At the start of each bin."""
        offset = level * self.below[:, -1:] - _LOWER_OF_TWO / self.limits[:, None].clip(1)
        balances: Floats = self.below[:, :-1] - offset
        return balances

    def interval(self, level: float, alpha: float) -> tuple[Floats, Floats]:
        """Each edge is tested one-sidedly at `alpha`, with all clipped rows counted against it."""
        balances = self.balances(level)[:, 1:]
        margins = _margins(self.edges.shape[1], level, alpha) * math.sqrt(self.variance)
        margin = margins.take(self.bins[:, 0].astype(np.intp), axis=1).T
        clipped = (_CLIPPED_ALLOWANCE * self.clipped / self.limits)[:, None]
        too_low = (balances + margin < (level - 1) * clipped) & np.isfinite(self.edges)
        high_enough = balances - margin > level * clipped
        return (
            np.where(too_low, self.edges, -np.inf).max(axis=1),
            np.where(high_enough, self.edges, np.inf).min(axis=1),
        )


def running_sums(rows: Floats) -> Floats:
    """Of each row, from 0 to its total. For short rows this is several times faster than `cumsum`."""
    sums = np.zeros((len(rows), rows.shape[1] + 1), order="F")
    for i, column in enumerate(rows.T):
        np.add(sums[:, i], column, out=sums[:, i + 1])
    return sums


@lru_cache(maxsize=64)
def _margins(edges: int, level: float, alpha: float) -> Floats:
    """What a balance must pass, in standard deviations of one bin: by edge, and by the number of bins."""
    under = np.arange(1, edges + 1)[:, None]
    over = (np.arange(edges + 2) - under).clip(0)
    squares, fourths = (under * (1 - level) ** power + over * level**power for power in (2, 4))
    # A sum of Laplace draws lies between a normal and one Laplace draw, as its kurtosis does.
    normal, laplace = NormalDist().inv_cdf(1 - alpha), -math.log(2 * alpha) / math.sqrt(2)
    margins: Floats = (normal + (laplace - normal) * fourths / squares**2) * np.sqrt(squares)
    return margins


@record
class QuantileMeasurements:
    pooled: Distribution
    rounds: tuple[Histograms, ...]

    @property
    def groups(self) -> int:
        return len(self.rounds[0].limits)

    def of(self, groups: slice | NDArray[np.intp]) -> "QuantileMeasurements":
        return replace(self, rounds=tuple(one.of(groups) for one in self.rounds))

    def in_parts(self, groups: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], "QuantileMeasurements"]]:
        """Groups with about as many bins go together, so that few are padded."""
        bins = np.sum([one.bins[groups, 0] for one in self.rounds], axis=0)
        groups = groups[np.argsort(bins, kind="stable")]
        for start in range(0, len(groups), _GROUPS_AT_ONCE):
            some = groups[start : start + _GROUPS_AT_ONCE]
            yield some, self.of(some)

    def interval(self, level: float, confidence: float) -> tuple[Floats, Floats]:
        """Positions, infinite where an end is unknown: what the intervals of all rounds have in common."""
        *earlier, last = self.rounds
        alpha = (1 - confidence) / 2 / _SEVERAL_EDGES
        found = [one.interval(level, alpha * (1 - _LAST_ROUND) / len(earlier)) for one in earlier]
        lows, highs = zip(*found, last.interval(level, alpha * _LAST_ROUND), strict=True)
        low, high = np.max(lows, axis=0), np.min(highs, axis=0)
        return np.minimum(low, high), np.maximum(low, high)
