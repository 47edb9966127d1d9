"""Sorting a finished result, and windows over it. Noise can swap rows, so a place has an interval too."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hushstat.query import intervals
from hushstat.query.expressions import Expression, Value
from hushstat.query.intervals import Figure, Floats
from hushstat.query.released import Flags, Positions, Released, is_label, is_noisy, taken
from hushstat.query.summaries import Ranges, summary
from hushstat.query.windows import RANKINGS, SHIFTS, Sort, Window


def sort_key(sort: Sort, numbers: Floats) -> Floats:
    return np.where(
        np.isnan(numbers), -np.inf if sort.nulls_first else np.inf, numbers * (-1) ** sort.descending
    )


def numbering(rows: Released, order: Sequence[Sort]) -> Positions:
    """Rows that tie get one number, and the numbers rise from 0 in this order."""
    return _numbered(rows, (key for sort in order for key in _sort_keys(rows, sort)))


def _sort_keys(rows: Released, sort: Sort) -> Iterator[Floats]:
    yield sort_key(sort, ranks := rows.ranks(sort.expression))
    # A remainder and marks such as NA stand beside null, but each is a group whose rows stay together.
    if is_label(sort.expression) and np.isnan(ranks).any():
        yield sort_key(sort, rows.codes(sort.expression))


def groups_of(rows: Released, keys: Sequence[Expression]) -> Positions:
    return _numbered(rows, (sort_key(Sort(key), rows.codes(key)) for key in keys))


def _numbered(rows: Released, columns: Iterable[Floats]) -> Positions:
    numbers = np.zeros(rows.size, np.intp)
    for column in columns:
        places = np.unique(column, return_inverse=True)[1]
        numbers = np.unique(numbers * rows.size + places, return_inverse=True)[1]
    return numbers


def places(rows: Released, order: Sequence[Sort], groups: Positions) -> tuple[Floats, Floats]:
    """The first and the last place, from 1, that each row could truly have within its group."""
    earliest = latest = numbering(rows, order).astype(float)
    noisy = next((i for i, sort in enumerate(order) if is_noisy(sort.expression)), None)
    if noisy is not None:
        sort = order[noisy]
        ends = (
            intervals.unknown(rows.size)
            if is_label(sort.expression)
            else rows.together().figure(sort.expression)
        )
        low, high = intervals.negative(ends)[1:] if sort.descending else ends[1:]
        both = np.concatenate([np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)])
        before = numbering(rows, order[:noisy]) * 2 * rows.size
        earliest, latest = before + np.unique(both, return_inverse=True)[1].reshape(2, -1)
    dense = np.unique(np.concatenate([earliest, latest]), return_inverse=True)[1].reshape(2, -1)
    floor = groups * 2 * rows.size
    early, late = floor + dense
    surely, possibly = np.sort(late[rows.sure]), np.sort(early)
    first = 1 + np.searchsorted(surely, early) - np.searchsorted(surely, floor)
    last = np.searchsorted(possibly, late, "right") - np.searchsorted(possibly, floor)
    if noisy is None and rows.sure.all():  # ties keep the order that they came in
        first[np.argsort(early, kind="stable")] = np.arange(1, rows.size + 1)
        first = last = first - np.searchsorted(possibly, floor)
    return first.astype(float), last.astype(float)


def windowed(window: Window, rows: Released) -> list[Value] | Figure:
    """Its value in each row."""
    groups = groups_of(rows, window.partition)
    if window.is_whole and window.function not in (*RANKINGS, *SHIFTS, "first_value", "last_value"):
        order = np.argsort(groups, kind="stable")
        edges = np.searchsorted(groups[order], np.arange(groups.max(initial=-1) + 2))
        found = taken(summary(window, rows.take(order), Ranges(edges[:-1], edges[1:])), groups)
    else:
        found = _in_order(window, rows, groups)
    if isinstance(found, Figure) and any(map(is_noisy, window.partition)):
        return intervals.unbounded(np.full(rows.size, True), found)
    return found


def _in_order(window: Window, rows: Released, groups: Positions) -> list[Value] | Figure:
    ties = groups * rows.size + numbering(rows, window.order)
    order = np.flatnonzero(rows.shown)[np.argsort(ties[rows.shown], kind="stable")]
    partition, peers = (
        Ranges(np.searchsorted(numbers, numbers), np.searchsorted(numbers, numbers, "right"))
        for numbers in (groups[order], ties[order])
    )
    first, last = places(rows, window.order, groups)
    in_doubt = np.isin(groups, groups[~rows.sure])[order]
    if window.function in RANKINGS:
        found: list[Value] | Figure = _ranking(window, partition, peers, first[order], last[order], in_doubt)
    else:
        found = _framed(window, rows.take(order), partition, peers)
        # The rows before a settled row are known, though not their order.
        unsettled = (first != last)[order] & any(is_noisy(sort.expression) for sort in window.order)
        runs = window.frame[:2] == (None, 0) and window.function not in (*SHIFTS, "first_value")
        if isinstance(found, Figure):
            found = intervals.unbounded(
                in_doubt | (unsettled if runs else partition.total(unsettled) > 0), found
            )
    back = np.full(rows.size, -1)
    back[order] = np.arange(len(order))
    return taken(found, back)


def _ranking(
    window: Window, partition: Ranges, peers: Ranges, first: Floats, last: Floats, in_doubt: Flags
) -> Figure:
    here, size = np.arange(len(first)), partition.ends - partition.starts
    at = {"rank": peers.starts, "percent_rank": peers.starts, "cume_dist": peers.ends - 1}
    value = at.get(window.function, here) - partition.starts + 1.0
    if window.function == "dense_rank":
        value = Ranges(partition.starts, here + 1).total(peers.starts == here)
        first = np.ones(len(first))  # any of the rows before it may truly tie
    place = Figure(value, np.minimum(first, value), np.maximum(last, value))
    match window.function:
        case "percent_rank":
            place = Figure(*((part - 1) / np.maximum(size - 1, 1) for part in place))
        case "cume_dist":
            place = Figure(*(part / size for part in place))
        case "ntile":  # the first tiles have one row more than the others
            least, extra = np.divmod(size, window.steps)
            tiles = (np.maximum((p - 1) // (least + 1), (p - 1 - extra) // least.clip(1)) for p in place)
            place = Figure(*(tile + 1 for tile in tiles))
        case _:
            return place
    return intervals.unbounded(in_doubt, place)


def _framed(window: Window, rows: Released, partition: Ranges, peers: Ranges) -> list[Value] | Figure:
    here, value = np.arange(rows.size), window.arguments[0]
    start, end, with_peers = window.frame
    if window.function in SHIFTS:
        start = end = window.steps * (-1 if window.function == "lag" else 1)
        with_peers = False
    starts = partition.starts if start is None else peers.starts if with_peers else here + start
    ends = partition.ends if end is None else peers.ends if with_peers else here + end + 1
    frame = Ranges(np.maximum(starts, partition.starts), np.minimum(ends, partition.ends))
    if window.function not in (*SHIFTS, "first_value", "last_value"):
        return summary(window, rows, frame)
    exists = frame.starts < frame.ends
    picked = np.where(exists, frame.ends - 1 if window.function == "last_value" else frame.starts, -1)
    options = [value, *window.arguments[2:]]
    if len(options) == 2:  # the defaults follow the values
        picked = np.where(exists, picked, rows.size + here)
    if any(map(is_label, options)):
        return taken([label for part in rows.options(options) for label in part], picked)
    return taken(Figure(*map(np.concatenate, zip(*map(rows.figure, options), strict=True))), picked)


def limited(rows: Released, order: Sequence[Sort], offset: int, limit: int | None) -> Released:
    """Sorted, with the rows beyond LIMIT and before OFFSET no longer shown. Ties keep their order."""
    rows = rows.take(np.argsort(numbering(rows, order), kind="stable")) if order else rows
    if limit is None and not offset:
        return rows
    end = np.inf if limit is None else offset + limit
    first, last = places(rows, order, np.zeros(rows.size, np.intp))
    place = np.cumsum(rows.shown)
    shown = rows.shown & (place > offset) & (place <= end)
    kept = replace(rows, shown=shown, sure=shown & rows.sure & (first > offset) & (last <= end))
    return kept.take(np.flatnonzero(shown | ((last > offset) & (first <= end))))


def filtered(rows: Released, condition: Expression) -> Released:
    holds = rows.together().truth(condition)
    shown = rows.shown & (holds.value == 1)
    kept = replace(rows, shown=shown, sure=shown & rows.sure & (holds.low == 1))
    return kept.take(np.flatnonzero((holds.value == 1) | (holds.high == 1)))
