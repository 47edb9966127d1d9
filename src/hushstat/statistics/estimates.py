"""The figures that a release's measurements give, from which each statistic takes what it needs."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hushstat.estimate.figures import Figure, Floats, combined
from hushstat.estimate.totals.families import Families, families_of
from hushstat.estimate.totals.fit import Fit
from hushstat.estimate.totals.fitting import fitted
from hushstat.measure.measured import Measured, Measurements
from hushstat.measure.needs import ALL_ROWS, Count, Mean, People, Product, Quantile, Quantity, Sum
from hushstat.measure.plan import Plan
from hushstat.query.expressions import Value

_LOSS_VARIES = 2  # a group may lose this many times its share of what the user's limits take
_LOST_TAIL = 0.02  # of all people; if noise could hide so many products, nothing shows where those end
_HIDDEN = 8  # standard deviations of noise; so many people can pass unseen
_SEES_ANYONE = 1e-5  # a variance at which even a part of one person would show


class Estimates:
    """Reads noisy measurements only, so it costs no privacy, whatever the options."""

    def __init__(self, plan: Plan, found: Measurements, keys: Sequence[Sequence[Value]]) -> None:
        self.plan, self.found, self._keys = plan, found, keys
        self.groups = len(keys[0]) if keys else 1
        self.confidence, self.direct = plan.settings.confidence, plan.settings.direct
        self._quantiles: dict[int, list[Figure]] = {}

    @cached_property
    def _fits(self) -> list[Fit | None]:
        borrows = not self.direct and any(one.measurement.expected.size > 1 for one in self.found.totals)
        families = families_of(self._keys) if borrows else None
        return [self._fit(one, families) for one in self.found.totals]

    def _fit(self, measured: Measured, families: Families | None) -> Fit | None:
        fit, worths = fitted(measured.measurement, families, direct=self.direct), measured.slots.worths
        counts = [one for one in (ALL_ROWS, *worths) if one in worths and isinstance(one, Count | People)]
        return fit.evened(worths[counts[0]]) if fit and counts and not self.direct else fit

    def _holding(self, *quantities: Quantity) -> list[tuple[Measured, Fit | None]]:
        pairs = zip(self.found.totals, self._fits, strict=True)
        return [(one, fit) for one, fit in pairs if one.slots.worths.keys() >= set(quantities)]

    def total(self, quantity: Quantity) -> Figure:
        """Where several measurements give it, their mean, weighted by precision."""
        quantity = self.plan.plainest(quantity)
        figures = [self._total(one, fit, quantity) for one, fit in self._holding(quantity)]
        known = [one for one in figures if np.isfinite(one.value).all()]
        if len(known) <= 1:
            return next(iter(known or figures), Figure.unknown(self.groups))
        weights = np.array([1 / (float(np.median(one.high - one.low)) ** 2 + 1e-200) for one in known])
        return Figure.weighted_sum(known, weights / weights.sum())

    def _total(self, measured: Measured, fit: Fit | None, quantity: Quantity) -> Figure:
        if fit is None:
            nobody = measured.measurement.variance.max() < _SEES_ANYONE
            return Figure(*np.zeros((3, self.groups))) if nobody else Figure.unknown(self.groups)
        figure = fit.total(measured.slots.worths[quantity], self.confidence)
        if measured.lost:
            lost = figure.value * _LOSS_VARIES * measured.lost / max(1 - measured.lost, 0.01) * fit.crowding()
            figure = Figure(figure.value, figure.low + lost.clip(None, 0), figure.high + lost.clip(0))
        if isinstance(quantity, Sum):
            figure = _with_usual_sign(figure, _sign(measured, fit, quantity))
            figure = figure.widened(*self._hidden(measured, fit, quantity))
        return figure.unknown_where(_is_clipped(measured, fit, isinstance(quantity, Sum)))

    def mean(self, need: Mean) -> Figure:
        """Where a group may have nobody, its interval is all that values were seen to be, or more."""
        total, per = Sum(need.value), self.plan.plainest(need.per)
        together = self._holding(total, per)
        if not together:
            return _quotient(self.total(total), self.total(per))
        measured, fit = together[0]
        if fit is None:
            return Figure.unknown(self.groups)
        figure = fit.ratio(measured.slots.worths[total], measured.slots.worths[per], self.confidence)
        low, high = self.usual_range(need)
        # People whom a limit scales down may differ from the rest by about as much as rows do.
        shift = measured.lost * (high - low) / 8 if measured.lost else 0
        beyond = (high - low) / 2 or math.inf
        least = np.minimum(low, np.maximum(figure.value - beyond, 0 if low >= 0 else -math.inf))
        lows = np.where(np.isnan(figure.low), np.minimum(least, figure.value), figure.low - shift)
        highs = np.where(np.isnan(figure.high), np.maximum(high, figure.value + beyond), figure.high + shift)
        if any(hidden := self._hidden(measured, fit, total)):
            rows = np.maximum(fit.total(measured.slots.worths[per], self.confidence).low, 1)
            lows, highs = lows - hidden[0] / rows, highs + hidden[1] / rows
        if isinstance(need.value, Product) and fit.unseen_share > _LOST_TAIL:
            lows, highs = lows - (math.inf if need.value.first != need.value.second else 0), highs + math.inf
        figure = _with_usual_sign(Figure(figure.value, lows, highs), _sign(measured, fit, total))
        return figure.unknown_where(_is_clipped(measured, fit, True) | np.isnan(figure.value))

    def _hidden(self, measured: Measured, fit: Fit, total: Sum) -> tuple[float, float]:
        """Where all who show have one value: how far a few who do not could move a sum, down and up.

        They may stand at the bounds, or else at 0 or twice the value. If that is 0, they may be anywhere.
        """
        slots, noise = measured.slots, float(measured.measurement.variance.max())
        if not (slots.is_on_knots and measured.measurement.is_about_one_value) or noise < _SEES_ANYONE:
            return 0, 0
        is_knot = next(iter(slots.worths.values())) > 0
        value, *others = slots.worths[total][fit.slots_held() & is_knot].tolist()
        if others:
            return 0, 0
        known, rows = self.plan.range(total.value), _HIDDEN * math.sqrt(noise) * float(fit.levels[0])
        gaps = value - known.low, known.high - value
        down, up = (rows * (gap if math.isfinite(gap) else abs(value) or math.inf) for gap in gaps)
        return down, up

    def usual_range(self, need: Mean) -> tuple[float, float]:
        """Where the values behind a mean were seen to lie."""
        total, per = Sum(need.value), self.plan.plainest(need.per)
        for measured, fit in self._holding(total, per):
            if fit is not None:
                held = fit.slots_held() & (measured.slots.worths[per] > 0)
                ends = [*measured.slots.worths[total][held], *(measured.slots.usual or ())]
                return (min(ends), max(ends)) if ends else (-math.inf, math.inf)
        return -math.inf, math.inf

    def quantile(self, need: Quantile) -> Figure:
        from hushstat.estimate.quantiles.figures import quantile_figures

        if need.value not in self.found.quantiles:
            return Figure.unknown(self.groups)
        levels = self.plan.quantiles[need.value]
        if need.value not in self._quantiles:
            measured = self.found.quantiles[need.value]
            self._quantiles[need.value] = quantile_figures(
                measured, levels, self.confidence, direct=self.direct
            )
        return self._quantiles[need.value][levels.index(need.level)]


def _is_clipped(measured: Measured, fit: Fit, of_values: bool) -> np.ndarray:
    """The groups with people beyond the last level or knot, of whom no more is known than that."""
    beyond = np.zeros(measured.measurement.expected.shape, bool)
    beyond[-1] = measured.clips
    beyond[:, list(measured.slots.clips if of_values else ())] = True
    return fit.reaches(beyond)


def _sign(measured: Measured, fit: Fit, total: Sum) -> int:
    """1 if nobody was seen below zero, -1 if nobody was seen above it, and otherwise 0."""
    low, high = measured.slots.usual or (None, None)
    if low is None or high is None:
        worths = measured.slots.worths[total][fit.slots_held()]
        low, high = worths.min(initial=0), worths.max(initial=0)
    return int(low >= 0) - int(high <= 0)


def _with_usual_sign(figure: Figure, sign: int) -> Figure:
    """A figure of the other sign becomes 0 if its interval allows. The sign is a guess, so that stays."""
    is_noise = (sign * figure.value < 0) & (figure.low <= 0) & (figure.high >= 0)
    return Figure(np.where(is_noise, 0, figure.value), figure.low, figure.high)


def _quotient(total: Figure, count: Figure) -> Figure:
    """Of separate measurements. Where the count could be 0, the quotient could be anything."""

    def divided(total: Floats, count: Floats) -> Floats:
        return total / np.maximum(count, 1e-100)

    figure, unsure = combined(divided, total, count), count.low <= 0
    figure = Figure(
        figure.value, np.where(unsure, -math.inf, figure.low), np.where(unsure, math.inf, figure.high)
    )
    return figure.unknown_where(count.value < 0.5)
