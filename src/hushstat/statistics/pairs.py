"""How two values vary together, over the rows that have both: covariance, correlation and a fitted line."""

import math

import numpy as np

from hushstat.estimate.figures import Figure, Floats, combined
from hushstat.estimate.totals.measurement import largest_neighbour
from hushstat.measure.needs import Need, Product, Sum, mean_of
from hushstat.statistics.estimand import Estimand, Total
from hushstat.statistics.estimates import Estimates
from hushstat.statistics.moments import variance_of

_CLEAR = 4  # standard deviations of an entry's sum over all groups


class Covariance(Estimand):
    """Of the population: the mean product of distances from b and c, less (mean y - b)(mean x - c)."""

    words = "covariance of {} and {}"
    ignores_shifts = True

    def needs(self) -> list[Need]:
        return [*map(mean_of, self.values), mean_of(self._product)]

    @property
    def _product(self) -> Product:
        return Product(*sorted(self.values))

    def estimate(self, found: Estimates) -> Figure:
        y, x = self.values
        if x == y:
            return variance_of(x, found)
        means = [found.mean(mean_of(value)) for value in (y, x)]
        b, c = (found.found.centres.get(value, math.nan) for value in (y, x))
        # A product does not rise steadily with its factors, so its interval comes from all four corners.
        corners = np.array([(one - b) * (other - c) for one in _ends(means[0]) for other in _ends(means[1])])
        offset = Figure((means[0].value - b) * (means[1].value - c), corners.min(axis=0), corners.max(axis=0))
        return _open_where_unknown(combined(np.subtract, _mean_product(self._product, found), offset))

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        return _covariance(total, *values)


class Correlation(Covariance):
    """Pearson's: the covariance over both standard deviations."""

    words = "correlation of {} and {}"

    def needs(self) -> list[Need]:
        return [*super().needs(), *(mean_of(Product(value, value)) for value in self.values)]

    def estimate(self, found: Estimates) -> Figure:
        spreads = [variance_of(value, found) for value in self.values]
        figure = combined(lambda c, a, b: c / np.sqrt(a) / np.sqrt(b), super().estimate(found), *spreads)
        figure = _open_where_unknown(figure, (spreads[0].low <= 0) | (spreads[1].low <= 0))
        return figure.unknown_where(~np.isfinite(figure.value)).clipped(-1, 1)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        y, x = values
        return _covariance(total, y, x) / np.sqrt(_covariance(total, y, y) * _covariance(total, x, x))

    def span(self, found: Estimates) -> float:
        return 2


class Slope(Covariance):
    """Of the least-squares line of y on x: the covariance over the variance of x."""

    words = "slope of {} on {}"

    def needs(self) -> list[Need]:
        return [*super().needs(), mean_of(Product(self.values[1], self.values[1]))]

    def estimate(self, found: Estimates) -> Figure:
        spread = variance_of(self.values[1], found)
        return _open_where_unknown(combined(np.divide, super().estimate(found), spread), spread.low <= 0)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        y, x = values
        return _covariance(total, y, x) / _covariance(total, x, x)


class Intercept(Slope):
    """The same line where x is 0: mean y - slope * mean x."""

    words = "intercept of {} on {}"
    ignores_shifts = False

    def estimate(self, found: Estimates) -> Figure:
        means = [found.mean(mean_of(value)) for value in self.values]
        return _open_where_unknown(combined(lambda y, x, b: y - b * x, *means, super().estimate(found)))

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        y, x = values
        return (total(y) - super().exact(total, people, y, x) * total(x)) / total(~np.isnan(x) * 1.0)


def _mean_product(product: Product, found: Estimates) -> Figure:
    """Much of a product's mean lies in its thin tails, where a group may differ without showing it.

    So the interval also takes in that of the unbiased mean over the expected knots, the next one on
    each side, and every entry that shows in all groups together.
    """
    need = mean_of(product)
    figure = found.mean(need)
    measured = next((one for one in found.found.totals if Sum(product) in one.slots.worths), None)
    if measured is None or found.plan.plainest(need.per) not in measured.slots.worths:
        return figure
    measurement, worths = measured.measurement, measured.slots.worths
    overall = measurement.noisy.sum(axis=0) / np.sqrt(measurement.variance.sum())
    used = measurement.expected | (overall > _CLEAR + _CLEAR / math.sqrt(found.groups))
    used[0] |= largest_neighbour(measurement.expected)[0]
    levels = used * measurement.levels[:, None]
    sums, counts = (levels * worths[one] for one in (Sum(product), found.plan.plainest(need.per)))
    total, count = (np.einsum("gls,ls->g", measurement.noisy, weights) for weights in (sums, counts))
    mean = total / count
    squares = (sums**2).sum() - 2 * mean * (sums * counts).sum() + mean**2 * (counts**2).sum()
    half = (
        -math.log(1 - found.confidence) * np.sqrt(squares.clip(0) * measurement.variance / 2) / np.abs(count)
    )
    return Figure(figure.value, np.minimum(figure.low, mean - half), np.maximum(figure.high, mean + half))


def _ends(figure: Figure) -> tuple[Floats, Floats]:
    return figure.low, figure.high


def _open_where_unknown(figure: Figure, unknown: np.ndarray | bool = False) -> Figure:
    low, high = (unknown | np.isnan(end) for end in _ends(figure))
    return Figure(figure.value, np.where(low, -math.inf, figure.low), np.where(high, math.inf, figure.high))


def _covariance(total: Total, y: Floats, x: Floats) -> Floats:
    rows = total(~np.isnan(x) * 1.0)
    return total(y * x) / rows - total(y) / rows * total(x) / rows
