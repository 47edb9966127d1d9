"""The steps from released tables to the one that is shown: SELECT, GROUP BY, JOIN and UNION over results.

A step's expressions name the columns of the step before it by `released.reference`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from hushstat.query import intervals
from hushstat.query.expressions import Column, Expression, Literal, Value, columns_in, is_call
from hushstat.query.intervals import Figure
from hushstat.query.ranking import filtered, groups_of, limited, windowed
from hushstat.query.released import (
    Released,
    is_label,
    is_noisy,
    is_random,
    of_one_type,
    reference,
    statistic,
    taken,
)
from hushstat.query.released import key as exact_column
from hushstat.query.shares import with_shares
from hushstat.query.spelled import matched
from hushstat.query.summaries import Ranges, summary, with_groups_missing
from hushstat.query.windows import SHIFTS, Sort, Window, replace_windows, windows_in
from hushstat.records import record

Named: TypeAlias = tuple[tuple[str, Expression], ...]
Cells: TypeAlias = list[Value] | Figure


@record
class Measured:
    """The released table of one query, whose columns are `key(i)` and `statistic(i)`."""

    part: int = 0


@dataclass(frozen=True, eq=False)
class Listed:
    """The rows of a public table, whose columns are `key(i)`."""

    columns: tuple[list[Value], ...]
    table: str
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Selection:
    """Its clauses apply in this order: having, windows, qualify, distinct, order, offset and limit."""

    outputs: Named
    having: Expression | None = None
    order: tuple[Sort, ...] = ()
    limit: int | None = None
    offset: int = 0
    source: "Step" = field(default_factory=Measured)
    qualify: Expression | None = None
    distinct: bool = False

    @property
    def references(self) -> list[Column]:
        return [reference(name, expression) for name, expression in self.outputs]


@dataclass(frozen=True, eq=False)
class Regrouping:
    source: "Step"
    keys: Named
    aggregates: tuple[tuple[str, Window], ...]

    @property
    def references(self) -> list[Column]:
        """A count of rows has an interval too, since it may be in doubt which rows there are."""
        return [reference(name, key) for name, key in self.keys] + [
            reference(name, *one.arguments) if is_label(one.expression()) else statistic(name)
            for name, one in self.aggregates
        ]


@dataclass(frozen=True, eq=False)
class Stack:
    """UNION ALL. The columns are matched by position, and named as in the first."""

    sources: tuple[Selection, ...]

    @property
    def references(self) -> list[Column]:
        columns = zip(*(source.outputs for source in self.sources), strict=True)
        return [reference(outputs[0][0], *(e for _, e in outputs)) for outputs in columns]


@dataclass(frozen=True, eq=False)
class Pairing:
    """A join on equal keys and a further condition. With `outer`, left rows without a match stay."""

    left: "Step"
    right: "Step"
    matched: tuple[tuple[Expression, Expression], ...] = ()
    condition: Expression | None = None
    outer: bool = False
    nulls_match: bool = False


Step: TypeAlias = Measured | Listed | Selection | Regrouping | Stack | Pairing


class Evaluation:
    """In a `trial` no row is dropped, so that made-up rows reach every expression."""

    def __init__(self, tables: Sequence[Released], *, trial: bool = False):
        self.trial = trial
        self._done: dict[Step, Released] = {Measured(i): table for i, table in enumerate(tables)}

    def rows(self, step: Step) -> Released:
        if step not in self._done:
            match step:
                case Listed():
                    every = np.full(len(step.columns[0]), True)
                    columns = {exact_column(i): values for i, values in enumerate(step.columns)}
                    self._done[step] = Released(columns, every, every, True, self._done[Measured()].engine)
                case Selection():
                    self._done[step] = self.selected(step)
                case Regrouping():
                    self._done[step] = self._regrouped(step)
                case Stack():
                    self._done[step] = self._stacked(step)
                case Pairing():
                    self._done[step] = self._paired(step)
        return self._done[step]

    def selected(self, step: Selection, *carried: Column) -> Released:
        wanted = [*(e for _, e in step.outputs), *(sort.expression for sort in step.order)]
        rows = _with_random(self.rows(step.source), [*wanted, *filter(None, (step.having, step.qualify))])
        rows = self._filtered(rows, step.having)
        rows, (qualify, *wanted) = _with_windows(rows, [step.qualify or Literal(True), *wanted])
        outputs, sorted_by = wanted[: len(step.outputs)], wanted[len(step.outputs) :]
        rows = self._filtered(rows, step.qualify and qualify)
        rows = _distinct(rows, outputs) if step.distinct else rows
        order = [replace(sort, expression=e) for sort, e in zip(step.order, sorted_by, strict=True)]
        rows = limited(rows, order, *((0, None) if self.trial else (step.offset, step.limit)))
        columns = {name: _cells(rows, e, name) for name, e in zip(step.references, outputs, strict=True)}
        columns |= {name: rows.columns[name] for name in carried}
        return replace(rows, columns=columns, letters=_letters(rows, step.references, outputs))

    def _filtered(self, rows: Released, condition: Expression | None) -> Released:
        kept = rows if condition is None else filtered(rows, condition)
        return rows if self.trial else kept

    def _regrouped(self, step: Regrouping) -> Released:
        keys = [key for _, key in step.keys]
        rows = self.rows(step.source)
        groups = groups_of(rows, keys)
        order = np.argsort(groups, kind="stable")
        edges = np.searchsorted(groups[order], np.arange(groups.max(initial=-1) + 2 if keys else 2))
        rows, ranges = rows.take(order), Ranges(edges[:-1], edges[1:])
        if any(map(is_noisy, keys)):  # any row might truly belong to another group
            rows = replace(rows, sure=np.full(rows.size, False), complete=False)
        names = step.references
        columns = {
            name: taken(_cells(rows, key, name), edges[:-1]) for name, key in zip(names, keys, strict=False)
        }
        for name, (_, aggregate) in zip(names[len(keys) :], step.aggregates, strict=True):
            found = summary(aggregate, rows, ranges)
            if isinstance(found, Figure) and not rows.complete:
                found = with_groups_missing(aggregate, rows, found)
            columns[name] = _stored(found, name, whole=_is_whole(rows, aggregate))
        shown, sure = ((ranges.total(flags) > 0) | (not keys) for flags in (rows.shown, rows.sure))
        complete, letters = rows.complete or not keys, _letters(rows, names, keys)
        return replace(rows, columns=columns, shown=shown, sure=sure, complete=complete, letters=letters)

    def _stacked(self, step: Stack) -> Released:
        tables = [(self.rows(source), source.references) for source in step.sources]
        columns: dict[Column, Cells] = {}
        for i, name in enumerate(step.references):
            if is_label(name):
                parts = of_one_type([rows.labels(names[i]) for rows, names in tables])
                columns[name] = [label for part in parts for label in part]
            else:
                figures = [_cells(rows, names[i], name) for rows, names in tables]
                columns[name] = Figure(*map(np.concatenate, zip(*figures, strict=True)))
        shown, sure = map(np.concatenate, zip(*((rows.shown, rows.sure) for rows, _ in tables), strict=True))
        complete = all(rows.complete for rows, _ in tables)
        return replace(tables[0][0], columns=columns, shown=shown, sure=sure, complete=complete)

    def _paired(self, step: Pairing) -> Released:
        left, right = self.rows(step.left), self.rows(step.right)
        partners = defaultdict(list)
        for row, key in enumerate(_matched(right, left, [pair[::-1] for pair in step.matched])):
            if step.nulls_match or None not in key:
                partners[key].append(row)
        keys = _matched(left, right, step.matched)
        pairs = [(row, other) for row, key in enumerate(keys) for other in partners.get(key, ())]
        mine, theirs = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        shown, sure = right.shown[theirs], right.sure[theirs]
        if step.condition is not None:
            columns = {**left.take(mine).columns, **right.take(theirs).columns}
            both = replace(left.take(mine), columns=columns, letters=left.letters | right.letters)
            holds = both.together().truth(step.condition)
            shown, sure = shown & (holds.value == 1), sure & (holds.low == 1)
            possible = (holds.value == 1) | (holds.high == 1)
            mine, theirs, shown, sure = (part[possible] for part in (mine, theirs, shown, sure))
        if step.outer or self.trial:
            alone = np.setdiff1d(np.arange(left.size), mine[sure])
            shown = np.append(shown, ~np.isin(alone, mine[shown]))
            sure = np.append(sure, ~np.isin(alone, mine))
            mine, theirs = np.append(mine, alone), np.append(theirs, np.full(len(alone), -1))
        rows = left.take(mine)
        columns = {**rows.columns, **{name: taken(cells, theirs) for name, cells in right.columns.items()}}
        complete = left.complete and right.complete
        rows = replace(
            rows, columns=columns, shown=rows.shown & shown, sure=rows.sure & sure, complete=complete
        )
        return replace(rows, letters=left.letters | right.letters).take(np.argsort(mine, kind="stable"))


def _matched(
    rows: Released, other: Released, pairs: Sequence[tuple[Expression, Expression]]
) -> list[tuple[Value, ...]]:
    columns = [matched(rows.labels(own), other.labels(theirs), rows.engine) for own, theirs in pairs]
    return list(zip(*columns, strict=True)) if pairs else [()] * rows.size


def _letters(rows: Released, names: Sequence[Column], given: Sequence[Expression]) -> frozenset[Column]:
    return frozenset(name for name, one in zip(names, given, strict=False) if rows.is_letters(one))


def _with_random(rows: Released, expressions: list[Expression]) -> Released:
    calls = {column for expression in expressions for column in columns_in(expression) if is_random(column)}
    drawn = {column: np.random.default_rng().random(rows.size).tolist() for column in calls}
    return replace(rows, columns={**rows.columns, **drawn})


def _with_windows(rows: Released, expressions: list[Expression]) -> tuple[Released, list[Expression]]:
    """Each window becomes a column."""
    names = {window: reference(f"window {i}", window) for i, window in enumerate(windows_in(expressions))}
    if not names:
        return rows, expressions
    columns = {
        name: _stored(windowed(Window.of(window), rows), name, whole=_is_whole(rows, Window.of(window)))
        for window, name in names.items()
    }
    # A row that is not shown gets no place in a window, so later steps cannot allow for it.
    rows = replace(
        rows, columns={**rows.columns, **columns}, complete=rows.complete and bool(rows.shown.all())
    )
    named = [replace_windows(expression, names.__getitem__) for expression in expressions]
    return with_shares(rows, named, {name: Window.of(window) for window, name in names.items()})


def _distinct(rows: Released, outputs: list[Expression]) -> Released:
    order = np.lexsort((~rows.sure, ~rows.shown))
    firsts = np.unique(groups_of(rows, outputs)[order], return_index=True)[1]
    rows = rows.take(np.sort(order[firsts]))
    if any(map(is_noisy, outputs)):  # noise parts rows that are equal, and joins others
        return replace(rows, sure=np.full(rows.size, False), complete=False)
    return rows


def _cells(rows: Released, expression: Expression, name: Column) -> Cells:
    if is_label(name):
        return rows.labels(expression)
    if isinstance(expression, Column) and not is_label(expression):
        return rows.columns[expression]
    return _stored(rows.figure(expression), name, whole=_is_whole(rows, expression))


def _stored(cells: Cells, name: Column, *, whole: bool) -> Cells:
    if not isinstance(cells, Figure):
        return cells
    if is_label(name):
        return intervals.plain(cells.value)
    parts: list[Any] = [
        part.astype(np.int64) if whole and intervals.are_whole(part) else part for part in cells
    ]
    return Figure(*parts)


def _is_whole(rows: Released, expression: Expression | Window) -> bool:
    """Whether it is made of counts by operations that keep them whole."""
    if isinstance(expression, Window):
        if expression.function in (*SHIFTS, "first_value", "last_value", "min", "max", "sum"):
            return _is_whole(rows, expression.arguments[0])
        return expression.function in ("count", "count_distinct", "row_number", "rank", "dense_rank", "ntile")
    if isinstance(expression, Column):
        cells = rows.columns[expression]
        return isinstance(cells, Figure) and cells.value.dtype.kind == "i"
    if isinstance(expression, Literal):
        return type(expression.value) is int
    keeps_whole = is_call(expression, "add", "sub", "mul", "neg", "abs", "least", "greatest", "coalesce")
    return keeps_whole and all(_is_whole(rows, argument) for argument in expression.arguments)


def origin(expression: Expression, step: Step) -> tuple[int, Column] | None:
    """The part and its key or statistic, if an expression over this step is no more than that."""
    if not isinstance(expression, Column) or isinstance(step, Regrouping | Listed):
        return None
    if isinstance(step, Measured):
        return (step.part, expression) if expression.name.isdecimal() else None
    if isinstance(step, Pairing):
        return origin(expression, step.left) or origin(expression, step.right)
    if expression not in step.references:
        return None
    first = step.sources[0] if isinstance(step, Stack) else step
    return origin(first.outputs[step.references.index(expression)][1], first.source)
