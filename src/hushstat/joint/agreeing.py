"""Counts and sums that agree across all tables: rows first, then the rows with a value, then its sum."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from hushstat.estimate.figures import Figure, Floats
from hushstat.joint.consistency import Wish, consistent
from hushstat.joint.estimating import JointEstimates, Missing
from hushstat.joint.layout import Mask
from hushstat.joint.marginals import Axes, is_within, margin, with_shared_margins
from hushstat.joint.rounding import UNLIMITED
from hushstat.measure.needs import ALL_ROWS, Count, Quantity, Sum, mean_of
from hushstat.statistics.estimates import Estimates

Tables = dict[Axes, Floats]
Limits = Callable[[Axes], tuple[Floats | float, Floats | float]]

_STEPS_IN_AN_INTERVAL = 200
_DIGITS = 12
_BEYOND_DOUBT = 2  # half-widths of an interval


def agreed_totals(
    estimates: JointEstimates, wanted: Mapping[Quantity, Collection[Axes]]
) -> dict[Quantity, Tables]:
    """NaN stands where a figure is unknown."""
    agreed: dict[Quantity, Tables] = {}
    for quantity in sorted(wanted, key=lambda one: (isinstance(one, Sum), one != ALL_ROWS)):
        family = with_shared_margins(wanted[quantity])
        figures = {axes: _total(estimates, axes, quantity) for axes in family}
        if isinstance(quantity, Sum):
            agreed[quantity] = _sums(estimates, quantity, figures, agreed.get(Count(quantity.value), {}))
        else:
            assert isinstance(quantity, Count)
            agreed[quantity] = _counts(estimates, quantity, figures, agreed.get(ALL_ROWS, {}))
    return agreed


def _total(estimates: JointEstimates, axes: Axes, quantity: Quantity) -> Figure:
    return estimates.table(axes).figure(partial(Estimates.total, quantity=quantity))


def _counts(estimates: JointEstimates, count: Count, figures: dict[Axes, Figure], rows: Tables) -> Tables:
    if rows.keys() >= figures.keys():
        missing = {axes: _total(estimates, axes, Missing(count.value)) for axes in figures}
        seen, doubt = float(missing[()].value), float(missing[()].high - missing[()].value)
        if seen < max(_BEYOND_DOUBT * doubt, 0.5) and seen < figures[()].value:  # every row has the value
            return {axes: rows[axes] for axes in figures}
        for axes, figure in figures.items():
            having, lacking = figure.value.clip(0), missing[axes].value.clip(0)
            value = rows[axes] * (having + 1e-9) / (having + lacking + 1e-9)
            figures[axes] = Figure(np.where(np.isnan(value), figure.value, value), figure.low, figure.high)
    return agreeing(figures, estimates.layout.is_used, lambda axes: (0, rows.get(axes, math.inf)), 1)


def _sums(estimates: JointEstimates, total: Sum, figures: dict[Axes, Figure], counts: Tables) -> Tables:
    """A sum follows its count: what was added to the count brings the group's mean with it."""
    known = estimates.plan.range(total.value)
    least = 0 if known.low >= 0 or not any((one.value < 0).any() for one in figures.values()) else -math.inf
    most = 0 if known.high <= 0 else math.inf
    limits: dict[Axes, tuple[Floats, Floats]] = {}
    for axes in figures.keys() & counts.keys():
        table, figure, need = estimates.table(axes), figures[axes], mean_of(total.value)
        mean = table.figure(partial(Estimates.mean, need=need)).value.clip(known.low, known.high)
        low, high = np.clip(table.found.usual_range(need), known.low, known.high)
        moved = mean * (counts[axes] - _total(estimates, axes, need.per).value)
        figures[axes] = Figure(figure.value + np.nan_to_num(moved), figure.low, figure.high)
        with np.errstate(invalid="ignore"):
            ends = (
                np.where(counts[axes] == 0, 0, counts[axes] * end)
                for end in (np.fmin(low, mean), np.fmax(high, mean))
            )
            limits[axes] = np.fmax(next(ends), least), np.fmin(next(ends), most)
    return agreeing(
        figures,
        estimates.layout.is_used,
        lambda axes: limits.get(axes, (least, most)),
        _step(figures),
        counts,
    )


def _step(figures: Mapping[Axes, Figure]) -> float:
    """The power of ten that every table's sums are rounded to."""
    widths = [width for one in figures.values() for width in _usual(one.high - one.low)]
    largest = max(float(np.nansum(np.abs(one.value))) for one in figures.values())
    finest = max(min(widths, default=0) / _STEPS_IN_AN_INTERVAL, largest / 10 ** (_DIGITS - 1), 1e-290)
    return float(10.0 ** math.floor(math.log10(finest)))


def _usual(widths: Floats) -> list[float]:
    known = widths[np.isfinite(widths) & (widths > 0)]
    return [float(np.median(known))] if known.size else []


def agreeing(
    figures: Mapping[Axes, Figure],
    is_used: Callable[[Axes], Mask],
    limits: Limits,
    step: float,
    sizes: Tables | None = None,
) -> Tables:
    """In multiples of `step`. A wide interval lets its figure move more, and an unknown one most."""
    wishes: dict[Axes, Wish] = {}
    for axes in sorted(figures, key=len, reverse=True):
        figure, used = figures[axes], is_used(axes)
        finer = next((other for other in reversed(wishes) if is_within(axes, other)), None)
        guess = 0 if finer is None else margin(wishes[finer].values, finer, axes)
        widths = np.asarray(figure.high - figure.low)
        give = np.nan_to_num((widths / [*_usual(widths), 1][0]).clip(0.5, 1e3), nan=1e3) ** 2
        if sizes and axes in sizes:  # the same change to a sum would harm a small group's mean more
            give = give * (np.nan_to_num(sizes[axes]) + 1) / (np.nansum(sizes[axes]) + 1)
        low, high = (np.asarray(end, float) / step for end in limits(axes))
        low = np.ceil(np.fmax(low, -UNLIMITED) - 1e-6).clip(max=UNLIMITED)
        high = np.maximum(np.floor(np.fmin(high, UNLIMITED) + 1e-6), low)
        values = np.where(np.isnan(figure.value), guess, figure.value / step).clip(-1e17, 1e17)
        wishes[axes] = Wish(*map(np.asarray, (values * used, low * used, high * used, give)))
    # Only a power of ten above 1 is exact, so small steps are divided by.
    times, over = (step, 1) if step >= 1 else (1, float(round(1 / step)))
    return {
        axes: np.where(np.isnan(figures[axes].value), np.nan, table * float(times) / over)
        for axes, table in consistent(wishes).items()
    }
