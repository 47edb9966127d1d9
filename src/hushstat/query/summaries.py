"""Aggregates of noisy figures, over ranges of sorted rows, with intervals that follow from theirs."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hushstat.query import intervals
from hushstat.query.expressions import Expression, Literal, Value
from hushstat.query.intervals import Figure, Floats, exact
from hushstat.query.released import Positions, Released, is_label, is_noisy, taken
from hushstat.query.windows import Window
from hushstat.records import record

_NEUTRAL: dict[np.ufunc, float] = {np.add: 0.0, np.maximum: -np.inf}


@record
class Ranges:
    """Each covers the rows from its start up to, but without, its end."""

    starts: Positions
    ends: Positions

    def fold(self, combine: np.ufunc, numbers: NDArray[Any]) -> Floats:
        """Each range is put together from blocks of 1, 2, 4, ... rows, so any ranges take n log n steps."""
        result, blocks = np.full(len(self.starts), _NEUTRAL[combine]), numbers.astype(float)
        at, lengths, step = self.starts.copy(), (self.ends - self.starts).clip(0), 1
        while step <= lengths.max(initial=0):
            used = (lengths & step) > 0
            result[used] = combine(result[used], blocks[at[used]])
            at[used] += step
            blocks, step = combine(blocks[:-step], blocks[step:]), 2 * step
        return result

    def total(self, numbers: NDArray[Any]) -> Floats:
        return self.fold(np.add, numbers)

    def slices(self) -> list[slice]:
        return list(map(slice, self.starts.tolist(), self.ends.tolist()))


def summary(aggregate: Window, rows: Released, ranges: Ranges) -> list[Value] | Figure:
    """One value for each range. An end that is NaN is unknown."""
    name, value = aggregate.function, aggregate.arguments[0]
    if name in ("min", "max") and is_label(value):
        labels, ranks = rows.labels(value), rows.ranks(value)
        holder = {rank: row for row, rank in enumerate(ranks.tolist())}
        extremes = _of_numbers(aggregate, exact(ranks), rows, ranges).value
        return taken(labels, np.array([holder.get(rank, -1) for rank in extremes.tolist()], dtype=np.intp))
    if name == "count_distinct":
        return _distinct(value, rows, ranges)
    if name == "count":
        return _count(~rows.is_missing(value), rows, ranges)
    # Errors may all lean one way, so a sum adds up the ends. Whatever picks among rows needs all to hold.
    figure = (rows if name in ("sum", "avg") else rows.together()).figure(value)
    return _of_numbers(aggregate, figure, rows, ranges)


def _count(known: NDArray[np.bool_], rows: Released, ranges: Ranges) -> Figure:
    return Figure(*(ranges.total(known & flags) for flags in (rows.shown, rows.sure, True)))


def _distinct(value: Expression, rows: Released, ranges: Ranges) -> Figure:
    codes, known = rows.codes(value), ~rows.is_missing(value)
    counts = Figure(
        *(
            np.array([len(np.unique(codes[part][counted[part]])) for part in ranges.slices()], dtype=float)
            for counted in (known & flags for flags in (rows.shown, rows.sure, True))
        )
    )
    return intervals.unbounded(np.full(len(counts.value), is_noisy(value)), counts)


def _of_numbers(aggregate: Window, x: Figure, rows: Released, ranges: Ranges) -> Figure:
    known = ~np.isnan(x.value)
    count = _count(known, rows, ranges)
    with np.errstate(all="ignore"):
        match aggregate.function:
            case "sum":
                result = _sum(x, rows, ranges)
            case "avg":
                result = intervals.computed("div", [_sum(x, rows, ranges), count])
            case "max":
                result = _largest(x, rows, ranges)
            case "min":
                result = intervals.negative(_largest(intervals.negative(x), rows, ranges))
            case "quantile" | "quantile_disc":
                result = _quantile(aggregate, x, rows, ranges)
            case name:
                result = intervals.unbounded(count.low != count.high, _spread(name, x, rows, ranges))
    return intervals.finite(result._replace(value=np.where(count.value > 0, result.value, np.nan)))


def _sum(x: Figure, rows: Released, ranges: Ranges) -> Figure:
    """A row in doubt adds either its figure or nothing."""
    parts = (
        np.where(rows.shown, x.value, 0),
        np.where(rows.sure, x.low, np.minimum(x.low, 0)),
        np.where(rows.sure, x.high, np.maximum(x.high, 0)),
    )
    return Figure(*(ranges.total(np.where(np.isnan(x.value), 0, part)) for part in parts))


def _largest(x: Figure, rows: Released, ranges: Ranges) -> Figure:
    known = ~np.isnan(x.value)
    counted = (known & rows.shown, known & rows.sure & ~np.isnan(x.low), known)
    return Figure(
        *(ranges.fold(np.maximum, np.where(use, part, -np.inf)) for use, part in zip(counted, x, strict=True))
    )


def _quantile(aggregate: Window, x: Figure, rows: Released, ranges: Ranges) -> Figure:
    """A row in doubt moves it no further than the most extreme figure would."""
    level = cast(float, cast(Literal, aggregate.arguments[1]).value)
    method: Any = "linear" if aggregate.function == "quantile" else "inverted_cdf"
    found = np.full((3, len(ranges.starts)), np.nan)
    for i, part in enumerate(ranges.slices()):
        known = ~np.isnan(x.value[part])
        value, low, high = (column[part][known] for column in x)
        shown, sure = rows.shown[part][known], rows.sure[part][known]
        if shown.any():
            columns = (value[shown], np.where(sure, low, low.min()), np.where(sure, high, high.max()))
            found[:, i] = [np.quantile(column, level, method=method) for column in columns]
    return Figure(*found)


def _spread(name: str, x: Figure, rows: Released, ranges: Ranges) -> Figure:
    """Errors move a standard deviation by no more than their own root mean square."""
    errors, used = np.maximum(x.high - x.value, x.value - x.low), ~np.isnan(x.value) & rows.shown
    found = np.full((2, len(ranges.starts)), np.nan)
    for i, part in enumerate(ranges.slices()):
        values = x.value[part][used[part]]
        if (freedom := len(values) - name.endswith("_samp")) > 0:
            squares = [np.sum((values - values.mean()) ** 2), np.sum(errors[part][used[part]] ** 2)]
            found[:, i] = np.sqrt(np.array(squares) / freedom)
    deviation, slack = found
    result = Figure(deviation, (deviation - slack).clip(0), deviation + slack)
    return Figure(*(part**2 for part in result)) if name.startswith("var") else result


def with_groups_missing(aggregate: Window, rows: Released, result: Figure) -> Figure:
    """Groups that were not selected can only raise a count or a maximum, and only lower a minimum."""
    name, unknown = aggregate.function, np.full(len(result.value), np.nan)
    adds = name == "sum" and not (rows.figure(aggregate.arguments[0]).value < 0).any()
    keeps_low = adds or name in ("count", "count_distinct", "max")
    return Figure(
        result.value, result.low if keeps_low else unknown, result.high if name == "min" else unknown
    )
