"""Each statistic from the measurements that it shares with the others. This reads noisy figures only."""

import math
from typing import TYPE_CHECKING

import numpy as np

from hushstat.estimate.figures import Figure, Floats
from hushstat.estimate.pooling import Estimate
from hushstat.measure.measuring import at_least_its_noise
from hushstat.measure.plan import ALL_ROWS, Amount, Count, Plan
from hushstat.query.model import Statistic

if TYPE_CHECKING:
    from hushstat.measure.mechanism import Outcome

_WIDTH = 2.12  # standard deviations that hold 95% of Laplace noise, and more of Gaussian
_ANY = (-math.inf, math.inf)
_LOSS_VARIES = 2  # a group may lose this many times its share of what the limits take


class _Unknown(Exception):
    """A measurement was not taken, for want of people."""


@np.errstate(over="ignore", invalid="ignore")
def figure_of(statistic: Statistic, plan: Plan, outcome: "Outcome") -> Figure:
    groups, value = len(outcome.groups), plan.value_of(statistic)
    bounds = plan.settings.bounds.get(-1 if value is None else value, _ANY)
    try:
        figure, (low, high) = _Statistics(plan, outcome).figure(statistic, bounds)
    except _Unknown:
        figure, (low, high) = Figure.unknown(groups), _ANY
        if any(p.only_zeros and p.need.value == value for p in outcome.probes):
            figure = Figure(np.zeros(groups), figure.low, figure.high)
    if statistic.kind == "quantile":  # already rounded, all levels alike
        return figure.clipped(low, high)
    whole = statistic.kind in ("count", "people")
    return figure.clipped(low, high).rounded(whole=whole).clipped(low, high)


class _Statistics:
    def __init__(self, plan: Plan, outcome: "Outcome") -> None:
        self.plan, self.outcome = plan, outcome

    def figure(self, statistic: Statistic, bounds: tuple[float, float]) -> tuple[Figure, tuple[float, float]]:
        """The figure, and the range that it cannot leave."""
        kind, value, plan = statistic.kind, self.plan.value_of(statistic), self.plan
        if kind in ("count", "people") or value is None:
            count = plan.people if kind == "people" else Count("rows", value)
            return _interval(self.count(count), self.missing(count)), (0, math.inf)
        if statistic.quantile is not None:
            unknown = Figure.unknown(len(self.outcome.groups))
            return self.outcome.quantiles.get((value, statistic.quantile), unknown), bounds
        amount = plan.amount_of(statistic)
        rows = Count("rows", value)
        if kind == "sum":
            return self.signed(
                _interval(self.sum(amount), self.missing(amount.per or amount)), amount, bounds
            ), _ANY
        if kind == "mean_per_person":
            return self.signed(
                _interval(self.mean(amount, plan.people), self.missing(amount)), amount, bounds
            ), _ANY
        if kind == "mean":
            return self.signed(
                _interval(self.mean(amount, rows), self.missing(amount)), amount, bounds
            ), bounds
        widest = ((bounds[1] - bounds[0]) / 2) ** 2
        variance = _interval(self.variance(amount, rows), 0).clipped(0, widest)
        if kind == "variance":
            return variance, (0, widest)
        return Figure(*map(np.sqrt, (variance.value, variance.low, variance.high))), (0, math.sqrt(widest))

    def signed(self, figure: Figure, amount: Amount, bounds: tuple[float, float]) -> Figure:
        """Keep to the sign that the bounds or nearly all people have, unless a group clearly differs."""
        if bounds != _ANY:
            return figure.clipped(0 if bounds[0] >= 0 else -math.inf, 0 if bounds[1] <= 0 else math.inf)
        sign = next(p.sign for p in self.outcome.probes if p.need == amount)
        follows = sign * figure.value > -2 * (figure.high - figure.low)
        return figure.clipped(
            np.where(follows & (sign > 0), 0, -math.inf), np.where(follows & (sign < 0), 0, math.inf)
        )

    def lost(self, need: Count | Amount) -> float:
        return self.outcome.lost.get(need, 0.0)

    def missing(self, need: Count | Amount) -> Floats | float:
        """How much the user's limits may have taken from each group, for each unit that they left.

        The loss falls on the groups of the heaviest people, where the top tier shows which those are.
        """
        overall = self.lost(need) / max(1 - self.lost(need), 0.01)
        count = next((c for c in self.plan.counts if self.plan.limits(c) and self.lost(c)), None)
        own_limit = (
            self.plan.limits(need) if isinstance(need, Count) else need.value in self.plan.settings.max_total
        )
        shown_by = need if own_limit else count
        if shown_by not in self.outcome.measured or shown_by is None:
            return overall * _LOSS_VARIES**2
        measured = self.outcome.measured[shown_by]
        sizes = at_least_its_noise(measured.total)
        crowding = np.maximum(measured.heaviest * sizes.sum() / sizes, 1)
        missing: Floats = overall * _LOSS_VARIES * crowding
        return missing

    def total(self, need: Count | Amount) -> Estimate:
        if need not in self.outcome.measured:
            raise _Unknown
        return self.outcome.measured[need].total

    def count(self, count: Count) -> Estimate:
        if count != ALL_ROWS or self.plan.counts_all_rows is None:
            return self.total(count)
        present = self.total(self.plan.counts_all_rows)
        rest = self.outcome.measured[self.plan.counts_all_rows].rest
        return (
            present
            if rest is None
            else Estimate(present.value + rest.value, present.variance + rest.variance)
        )

    def sum(self, amount: Amount) -> Estimate:
        total = self.total(amount)
        if amount.per is None:
            return total
        count, centre = self.count(amount.per), self.outcome.measured[amount].centre
        return Estimate(
            centre * count.value.clip(0) + total.value, centre * centre * count.variance + total.variance
        )

    def mean(self, amount: Amount, per: Count) -> Estimate:
        total, count = self.total(amount), self.count(per)
        divisor = at_least_its_noise(count)
        offset = total.value / divisor
        # People whom a limit scaled down may differ from the rest by about as much as rows do.
        shift = self.lost(per) * self.row_distance(amount) / _WIDTH
        variance = (total.variance + offset**2 * count.variance) / divisor**2 + shift * shift
        return Estimate(self.outcome.measured[amount].centre + offset, variance)

    def row_distance(self, amount: Amount) -> float:
        sums = {p.need: float(p.survey.sums.sum()) * p.step for p in self.outcome.probes if p.survey}
        return sums.get(amount, 0.0) / sums[amount.per] if amount.per in sums and amount.per else 0.0

    def variance(self, amount: Amount, rows: Count) -> Estimate:
        """Of the population: the mean square about the centre, less the square of the mean's distance."""
        mean, squares = self.mean(amount, rows), self.mean(Amount(amount.value, rows, squared=True), rows)
        distance = mean.value - self.outcome.measured[amount].centre
        variance = squares.variance + 4 * distance**2 * mean.variance + 2 * mean.variance**2
        return Estimate(squares.value - distance**2, variance)


def _interval(estimate: Estimate, missing_part: Floats | float) -> Figure:
    half = _WIDTH * np.sqrt(estimate.variance)
    value = np.where(np.isfinite(half), estimate.value, np.nan)  # past what floats can hold
    missing: Floats = value * missing_part
    return Figure(value, value - half + missing.clip(None, 0), value + half + missing.clip(0))
