"""Where a quantile most likely lies inside its interval. This gives the figure, and places the next edges.

The unknown is the quantile's rank u in the pooled distribution. Between edges, the balance B(u) is
interpolated as if the group's rows followed that distribution. Its variance V(u) is the noise, plus a doubt
that is zero on an edge and grows the less the group's bins look like the pooled ones. The likelihood of u is
Student's t in B(u) / sqrt(V(u)). The prior on logit(u) - logit(level) is Student's t too, and its centre and
width are fitted to all groups (empirical Bayes). It matters only where noise drowns a group.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.quantiles.histograms import Histograms, QuantileMeasurements

Prior = tuple[float, float]  # centre and width, in log odds

_CELLS = 20
_GROUPS_AT_ONCE = 1000
_SURELY = 0.995  # the confidence of the interval that the grid covers
_USUAL_PRIOR, WIDE_PRIOR = (0.0, 0.6), (0.0, 1.5)
_PRIORS = [*product((-2, -1.4, -0.9, -0.5, -0.25, 0, 0.25, 0.5, 0.9, 1.4, 2), (0.1, 0.25, 0.6)), WIDE_PRIOR]


@dataclass(frozen=True)
class Posterior:
    """By group: a grid of pooled ranks, and between its lines the chance and the balance in rows."""

    grid: Floats
    chances: Floats
    balance: Floats
    variance: Floats

    def ranks(self, chances: Floats) -> Floats:
        """The ranks that the quantile stays under with these chances."""
        below = np.pad(self.chances.cumsum(axis=1), ((0, 0), (1, 0)))
        chances = chances * below[:, -1:]
        cell = _search(below, chances)
        part = (chances - _take(below, cell)) / _take(self.chances, cell)
        ranks: Floats = _take(self.grid, cell) + _take(np.diff(self.grid), cell) * part.clip(0, 1)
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


def posteriors(measured: QuantileMeasurements, level: float, prior: Prior) -> Iterator[Posterior]:
    """For some of the groups at a time."""
    for start in range(0, measured.groups, _GROUPS_AT_ONCE):
        own = _likelihood(measured.of(slice(start, start + _GROUPS_AT_ONCE)), level)
        masses = _masses(own.grid, level, prior)
        yield Posterior(own.grid, own.chances * masses + 1e-300, own.balance, own.variance)


def before_measuring(level: float, rows: float) -> Posterior:
    """For one group of so many rows, about which nothing else is known."""
    grid = _grid(np.zeros((1, 1)), np.ones((1, 1)), level)
    balance = rows * ((grid[:, 1:] + grid[:, :-1]) / 2 - level)
    return Posterior(grid, _masses(grid, level, _USUAL_PRIOR), balance, 0 * balance)


def logit(ranks: Floats | float) -> Floats:
    inside = np.clip(ranks, 1e-15, 1 - 1e-15)
    odds: Floats = np.log(inside / (1 - inside))
    return odds


def logistic(odds: Floats) -> Floats:
    ranks: Floats = 1 / (1 + np.exp(-odds))
    return ranks


def fitted_prior(measured: QuantileMeasurements, level: float) -> Prior:
    if measured.groups <= 3:
        return _USUAL_PRIOR
    own = _likelihood(measured.of(slice(None, None, 1 + measured.groups // _GROUPS_AT_ONCE)), level)

    def evidence(prior: Prior) -> float:
        fits = (own.chances * _masses(own.grid, level, prior)).sum(axis=1)
        return float(np.log(fits + 1e-300).sum() - 2 * abs(prior[0]) + np.log(prior[1]))

    return max(_PRIORS, key=evidence)


def _masses(grid: Floats, level: float, prior: Prior) -> Floats:
    """A tenth of the prior is always the usual one, for the group that is unlike the others."""
    odds = logit(grid) - logit(level)
    middle = (odds[:, 1:] + odds[:, :-1]) / 2
    fitted, usual = (
        1 / (1 + ((middle - at) / width) ** 2 / 3) ** 2 / width for at, width in (prior, _USUAL_PRIOR)
    )
    masses: Floats = (0.9 * fitted + 0.1 * usual) * np.diff(odds).clip(1e-18, 2)
    return masses


def _grid(low: Floats, high: Floats, level: float) -> Floats:
    """Finest near the level, where most groups lie."""
    start, stop = (np.arcsinh(2 * (logit(end.clip(1e-5, 1 - 1e-5)) - logit(level))) for end in (low, high))
    inner = logistic(np.sinh(start + (stop - start) * np.arange(1, _CELLS) / _CELLS) / 2 + logit(level))
    return np.hstack([low, inner.clip(low, high), high])


def _likelihood(measured: QuantileMeasurements, level: float) -> Posterior:
    low, high = (measured.pooled.rank(end)[:, None] for end in measured.interval(level, _SURELY))
    grid = _grid(low, high, level)
    middles = (grid[:, 1:] + grid[:, :-1]) / 2
    rounds = [_balance(one, measured.pooled.rank(one.edges), middles, level) for one in measured.rounds]
    variance = 1 / sum((1 / v for _, v in rounds), np.zeros(1))
    balance = variance * sum(b / v for b, v in rounds)
    last = measured.rounds[-1]
    across_a_cell = np.diff(grid) * last.size * last.limits[:, None]
    one_row = np.maximum(last.limits.clip(None, 1), last.limits / 4)[:, None]  # or more, for its weight
    spread = variance + across_a_cell**2 / 12 + one_row**2
    return Posterior(grid, (1 + balance**2 / spread / 12) ** -6.5, balance, variance)


def _balance(one: Histograms, edges: Floats, ranks: Floats, level: float) -> tuple[Floats, Floats]:
    """At these pooled ranks, in rows, with its variance."""
    knots, limits = np.pad(edges, ((0, 0), (1, 1)), constant_values=(0, 1)), one.limits[:, None]
    widths, slack = np.diff(knots), 3 * one.scale
    unlike = np.log((one.counts.clip(0) + slack) / (one.size * widths + slack)) ** 2
    doubts = 0.01 + 0.15 * unlike + unlike.max(axis=1, keepdims=True) * (one.counts / one.size) ** 2

    at = _search(knots, ranks)
    count, doubt = _take(one.counts, at), _take(doubts.clip(None, 4), at)
    part = ((ranks - _take(knots, at)) / (_take(widths, at) + 1e-300)).clip(0, 1)
    balance = one.balances(_take(one.counts.cumsum(axis=1), at) - (1 - part) * count, level)
    noise = one.variance * (at * (1 - level) ** 2 + (part - level) ** 2 + (one.bins - at - 1) * level**2)
    inside = part * (1 - part)
    shape = count**2 * doubt * inside ** (1 / (1 + doubt)) + np.abs(count) * inside / np.sqrt(limits.clip(1))
    return balance * limits, (noise + shape) * limits**2 + one.clipped[:, None] ** 2 * level * (
        1 - level
    ) / 16


def _search(knots: Floats, values: Floats) -> NDArray[np.intp]:
    """Row by row, between which of the rising knots each value lies."""
    found = np.zeros(values.shape, np.int16)
    for knot in knots[:, 1:-1].T:
        found += knot[:, None] < values
    return found.astype(np.intp)


def _take(array: Floats, columns: NDArray[np.intp]) -> Floats:
    taken: Floats = array.take(columns + np.arange(len(array))[:, None] * array.shape[1])
    return taken
