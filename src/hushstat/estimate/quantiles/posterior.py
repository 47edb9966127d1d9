"""Where a quantile most likely lies inside its interval. This gives the figure, and places the next edges.

The unknown is the quantile's rank u in the pooled distribution. Between edges, the balance B(u) is
interpolated as if the group's rows followed that distribution. Its variance V(u) is the noise, plus a doubt
that is zero on an edge and grows the less the group's bins look like the pooled ones. The likelihood of u is
Student's t in B(u) / sqrt(V(u)). The prior on logit(u) - logit(level) is Student's t too, and its centre and
width are fitted to all groups (empirical Bayes). It matters only where noise drowns a group.

Arrays by group and cell are laid out column by column, and most are in single precision, which halves the
time. Ranks stay in double precision, since an interval can be very narrow.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.quantiles.histograms import Histograms, QuantileMeasurements, running_sums
from hushstat.records import record

Prior = tuple[float, float]  # centre and width, in log odds
Singles = NDArray[Any]  # in single precision

_CELLS = 20
_GROUPS_FOR_PRIOR = 1000
_GRID_ENDS = np.array([1e-5, 1 - 1e-5])  # one cell on each side takes in all ranks beyond
_SURELY = 0.995  # the confidence of the interval that the grid covers
_USUAL_PRIOR, WIDE_PRIOR = (0.0, 0.6), (0.0, 1.5)
_PRIORS = [*product((-2, -1.4, -0.9, -0.5, -0.25, 0, 0.25, 0.5, 0.9, 1.4, 2), (0.1, 0.25, 0.6)), WIDE_PRIOR]


@record
class Posterior:
    """By group: a grid of pooled ranks, and between its lines the chance and the balance in rows."""

    grid: Floats
    chances: Floats
    balance: Floats
    variance: Floats

    def ranks(self, chances: Floats) -> Floats:
        """The ranks that the quantile stays under with these chances."""
        below = running_sums(self.chances)
        chances = chances * below[:, -1:]
        cell = _flat(_search(below, chances))
        part = (chances - _take(below, cell)) / _take(self.chances, cell)
        low, high = _take(self.grid, cell), _take(self.grid, cell + len(cell))
        ranks: Floats = low + (high - low) * part.clip(0, 1)
        return ranks

    @property
    def median(self) -> Floats:
        return self.ranks(np.array([0.5]))

    @cached_property
    def error(self) -> Floats:
        """How many rows may lie between the estimate and the quantile, as a standard deviation."""
        squares = (self.chances * (self.balance**2 + self.variance)).sum(axis=1, keepdims=True)
        error: Floats = np.sqrt(squares / self.chances.sum(axis=1, keepdims=True) / 2)
        return error

    def crossing(self, balance: Floats) -> Floats:
        """The rank at which the balance would reach this much if its values were sorted."""
        under = np.diff(self.grid) * (self.balance < balance)
        rank: Floats = self.grid[:, :1] + under.sum(axis=1, keepdims=True)
        return rank


class Evidence:
    """What some groups' histograms say, prepared once for all levels."""

    def __init__(self, measured: QuantileMeasurements) -> None:
        self._measured, self._unit = measured, measured.rounds[-1].limits[:, None]
        self._rounds = [
            _Round(one, measured.pooled.rank(one.edges.T).T, self._unit) for one in measured.rounds
        ]

    def posterior(self, level: float, prior: Prior) -> Posterior:
        grid, likelihood, balance, variance = self.likelihood(level)
        chances = np.multiply(likelihood, grid.masses(prior), dtype=float)
        return Posterior(grid.ranks, chances, balance * self._unit, variance * self._unit**2)

    def likelihood(self, level: float) -> tuple["_Grid", Singles, Singles, Singles]:
        """With the balance and its variance, in units of each group's last limit."""
        measured, unit = self._measured, self._unit
        low, high = map(measured.pooled.rank, measured.interval(level, _SURELY))
        grid = _Grid(low, high, level)
        rounds = [one.balance(grid.middles, level) for one in self._rounds]
        variance = 1 / reduce(np.add, (precision for _, precision in rounds))
        balance = variance * reduce(np.add, (own * precision for own, precision in rounds))
        across_a_cell = _singles(grid.widths) * _singles(measured.rounds[-1].size)
        one_row = _singles(np.maximum(unit.clip(None, 1) / unit, 1 / 4))  # or more, for its weight
        spread = 12 * (variance + one_row**2) + across_a_cell**2
        surprise = np.log(1 + balance**2 / spread).clip(None, 12)  # more would underflow
        return grid, np.exp(-6.5 * surprise), balance, variance


def before_measuring(level: float, rows: float) -> Posterior:
    """For one group of so many rows, about which nothing else is known."""
    grid = _Grid(np.zeros(1), np.ones(1), level)
    balance = rows * (grid.middles - level)
    return Posterior(grid.ranks, grid.masses(_USUAL_PRIOR).astype(float), balance, 0 * balance)


def logit(ranks: Floats | float) -> Floats:
    inside = np.clip(ranks, 1e-15, 1 - 1e-15)
    odds: Floats = np.log(inside / (1 - inside))
    return odds


def logistic(odds: Floats) -> Floats:
    ranks: Floats = 1 / (1 + np.exp(-odds))
    return ranks


def fitted_priors(measured: QuantileMeasurements, levels: Sequence[float]) -> list[Prior]:
    if measured.groups <= 3:
        return [_USUAL_PRIOR] * len(levels)
    sample = Evidence(measured.of(slice(None, None, 1 + measured.groups // _GROUPS_FOR_PRIOR)))
    return [_best_prior(*sample.likelihood(level)[:2]) for level in levels]


def _best_prior(grid: "_Grid", likelihood: Singles) -> Prior:
    def support(prior: Prior) -> float:
        fits = np.multiply(likelihood, grid.masses(prior), dtype=float).sum(axis=1)
        return float(np.log(fits).sum() - 2 * abs(prior[0]) + np.log(prior[1]))

    return max(_PRIORS, key=support)


class _Grid:
    """Cells of pooled ranks from each group's `low` to its `high`, finest near the level, where most lie."""

    def __init__(self, low: Floats, high: Floats, level: float) -> None:
        centre = logit(level)
        first, last = logit(low) - centre, logit(high) - centre
        start, stop = (np.arcsinh(2 * (end.clip(*logit(_GRID_ENDS) - centre))) for end in (first, last))
        # The log odds are sinh(t) / 2 for evenly spaced t, whose exponentials are a geometric series.
        rising, ratio = np.empty((_CELLS + 1, len(low))), np.exp((stop - start) / _CELLS)
        rising[0] = np.exp(start)
        for i in range(_CELLS):
            np.multiply(rising[i], ratio, out=rising[i + 1])
        odds = (rising - 1 / rising) / 4
        ranks = np.minimum(np.maximum(logistic(odds + centre), low), high)
        odds = np.minimum(np.maximum(odds, first), last)
        ranks[0], ranks[-1], odds[0], odds[-1] = low, high, first, last
        self.ranks, self.widths = ranks.T, np.diff(ranks.T)
        self.middles = self.ranks[:, :-1] + self.widths / 2
        steps = _singles(np.diff(odds.T))
        self._odds, self._steps = _singles(odds.T[:, :-1]) + steps / 2, steps.clip(1e-18, 2)
        self._usual = self._density(_USUAL_PRIOR)

    def masses(self, prior: Prior) -> Singles:
        """A tenth of the prior is always the usual one, for the group that is unlike the others."""
        masses: Singles = (0.9 * self._density(prior) + 0.1 * self._usual) * self._steps
        return masses

    def _density(self, prior: Prior) -> Singles:
        centre, width = prior
        return 9 * width**3 / (3 * width**2 + (self._odds - centre) ** 2) ** 2


class _Round:
    """One round's bins between their pooled ranks, in units of `unit` rows."""

    def __init__(self, one: Histograms, edges: Floats, unit: Floats) -> None:
        self._one, self._knots = one, np.zeros((len(edges), edges.shape[1] + 2), order="F")
        self._knots[:, 1:-1], self._knots[:, -1] = edges, 1
        widths, slack, limits = np.diff(self._knots), 3 * one.scale, one.limits[:, None]
        unlike = np.log(_singles((one.counts.clip(0) + slack) / (one.size * widths + slack))) ** 2
        doubts = (
            0.01 + 0.15 * unlike + unlike.max(axis=1, keepdims=True) * _singles(one.counts / one.size) ** 2
        )
        self._widths, self._doubts = widths + 1e-300, doubts.clip(None, 4)
        self._factor, self._clipped = limits / unit, one.clipped[:, None] / unit
        self._counts = _singles(one.counts * self._factor)
        self._one_row = _singles(self._factor / np.sqrt(limits.clip(1)))

    def balance(self, ranks: Floats, level: float) -> tuple[Singles, Singles]:
        """At these pooled ranks, with its precision."""
        one, bins = self._one, _search(self._knots, ranks)
        at = _flat(bins)
        count, doubt = _take(self._counts, at), _take(self._doubts, at)
        part = _singles(((ranks - _take(self._knots, at)) / _take(self._widths, at)).clip(0, 1))
        balance = _take(_singles(one.balances(level) * self._factor), at) + part * count
        # Each bin below the rank weighs 1 - level in the balance, and each one above it weighs level.
        variance = one.variance * self._factor**2
        fixed = variance * (one.bins - 1) * level**2 + self._clipped**2 * level * (1 - level) / 16
        noise = _singles(variance) * (bins * np.float32(1 - 2 * level) + (part - level) ** 2)
        inside = part * (1 - part)
        with np.errstate(divide="ignore"):
            shape = count**2 * doubt * np.exp(np.log(inside) / (1 + doubt))
        shape += np.abs(count) * inside * self._one_row
        return balance, 1 / (np.maximum(noise + _singles(fixed), np.float32(1e-20)) + shape)


def _singles(numbers: Floats) -> Singles:
    return numbers.astype(np.float32)


def _search(knots: Floats, values: Floats) -> NDArray[np.int16]:
    """Row by row, between which of the rising knots each value lies."""
    found = (knots.T[1:-1, None] < np.ascontiguousarray(values.T)).view(np.uint8)
    # Bytes add up fastest, and only a histogram for hundreds of levels has too many edges for them.
    counts: NDArray[np.int16] = found.sum(axis=0, dtype=np.uint8 if len(found) < 256 else np.int16).T
    return counts


def _flat(columns: NDArray[np.int16]) -> NDArray[np.intp]:
    """Where each row's columns are, in an array that is laid out column by column."""
    return columns * np.intp(len(columns)) + np.arange(len(columns))[:, None]


def _take(array: NDArray[Any], places: NDArray[np.intp]) -> NDArray[Any]:
    return array.T.take(places.T, mode="clip").T
