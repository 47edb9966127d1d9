"""Counts, sums, means and spreads."""

import math

import numpy as np

from hushstat.estimate.figures import Figure, Floats, combined
from hushstat.measure import needs
from hushstat.measure.needs import Need, Product, mean_of
from hushstat.query.expressions import CONDITIONS, describe, is_call
from hushstat.statistics.estimand import Estimand, Total
from hushstat.statistics.estimates import Estimates


class Count(Estimand):
    words = "number of rows with {}"
    is_total = counts = True

    @property
    def title(self) -> str:
        return super().title if self.values else "number of rows"

    def needs(self) -> list[Need]:
        return [needs.Count(*self.values)]

    def estimate(self, found: Estimates) -> Figure:
        return found.total(needs.Count(*self.values)).clipped(0, math.inf)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return total(~np.isnan(values[0]) * 1.0)


class People(Estimand):
    words = "number of people with {}"
    is_total = counts = True

    @property
    def title(self) -> str:
        return super().title if self.values else "number of people"

    def needs(self) -> list[Need]:
        return [needs.People(*self.values)]

    def estimate(self, found: Estimates) -> Figure:
        return found.total(needs.People(*self.values)).clipped(0, math.inf)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return people


class Sum(Estimand):
    words = "total {}"
    is_total = True

    def needs(self) -> list[Need]:
        return [needs.Sum(self.value)]

    def estimate(self, found: Estimates) -> Figure:
        return found.total(needs.Sum(self.value)).clipped(*found.plan.range(self.value).of_totals)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return total(values[0])


class Mean(Estimand):
    words = "mean {}"

    @property
    def title(self) -> str:
        (value,) = self.asked.values
        return f"share of rows where {describe(value)}" if is_call(value, *CONDITIONS) else super().title

    def needs(self) -> list[Need]:
        return [mean_of(self.value)]

    def estimate(self, found: Estimates) -> Figure:
        known = found.plan.range(self.value)
        return found.mean(mean_of(self.value)).clipped(known.low, known.high)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return total(values[0]) / total(~np.isnan(values[0]) * 1.0)

    def span(self, found: Estimates) -> float:
        known, (low, high) = found.plan.range(self.value), found.usual_range(mean_of(self.value))
        return min(high, known.high) - max(low, known.low) or math.inf


class MeanPerPerson(Estimand):
    words = "mean {} per person"

    def _need(self) -> needs.Mean:
        return needs.Mean(self.value, needs.PEOPLE)

    def needs(self) -> list[Need]:
        return [self._need()]

    def estimate(self, found: Estimates) -> Figure:
        return found.mean(self._need()).clipped(*found.plan.range(self.value).of_totals)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return total(values[0]) / people

    def span(self, found: Estimates) -> float:
        low, high = found.usual_range(self._need())
        return high - low or math.inf


def variance_of(value: int, found: Estimates) -> Figure:
    """Of the population: the mean square about a centre c, less (mean - c)^2."""
    known, centre = found.plan.range(value), found.found.centres.get(value, math.nan)
    mean = found.mean(mean_of(value)).clipped(known.low, known.high)
    # The square is least where the mean is nearest the centre, which need not be at an end.
    nearest, farthest = (
        np.clip(centre, mean.low, mean.high),
        np.maximum(mean.high - centre, centre - mean.low),
    )
    offset = Figure((mean.value - centre) ** 2, (nearest - centre) ** 2, farthest**2)
    squares = found.mean(mean_of(Product(value, value)))
    half = (known.high - known.low) / 2  # its square may be infinite, which ** refuses
    return combined(np.subtract, squares, offset).clipped(0, half * half)


class Variance(Estimand):
    words = "variance of {}"
    ignores_shifts = True

    def needs(self) -> list[Need]:
        return [mean_of(self.value, is_aside=True), mean_of(Product(self.value, self.value))]

    def estimate(self, found: Estimates) -> Figure:
        return variance_of(self.value, found)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        rows = total(~np.isnan(values[0]) * 1.0)
        return (total(values[0] ** 2) / rows - (total(values[0]) / rows) ** 2).clip(0)


class StandardDeviation(Variance):
    words = "standard deviation of {}"

    def estimate(self, found: Estimates) -> Figure:
        variance = super().estimate(found)
        return Figure(*np.sqrt([variance.value, variance.low, variance.high]))

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return np.sqrt(super().exact(total, people, *values))
