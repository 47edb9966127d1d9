"""Expressions over a release's keys and noisy figures. The cost is spent by now, so nothing here can fail."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from datetime import date
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hushstat.kinds import Kind
from hushstat.query import comparisons, intervals, spelled
from hushstat.query.comparisons import Operand
from hushstat.query.expressions import (
    COMPARISONS,
    CONDITIONS,
    Call,
    Column,
    Expression,
    Literal,
    Value,
    call,
    columns_in,
    is_call,
)
from hushstat.query.functions import FUNCTIONS, Family
from hushstat.query.intervals import Figure, Floats, exact
from hushstat.query.keys import value_order
from hushstat.query.lookalikes import NULL_MARKS
from hushstat.query.roles import CHOICES, NUMBERS, TEXT_FUNCTIONS, choices
from hushstat.query.spelled import Engine, kind_of
from hushstat.query.windows import PICKS, Window
from hushstat.records import record

Triple: TypeAlias = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.intp]

# A column's `table` says what it holds. No query can name these.
_KEYS, _STATISTICS = "\0keys", "\0statistics"  # exact values of any kind, and noisy numbers
_TRUTHS, _LABELS = (
    "\0truths",
    "\0labels",
)  # conditions on noisy numbers, and text or dates that depend on them
_NOT_NUMBERS = (Kind.TEXT, Kind.DATE, Kind.TIMESTAMP)


def key(name: int | str) -> Column:
    """Stands for one of the query's keys."""
    return Column(str(name), _KEYS)


def statistic(name: int | str) -> Column:
    """Stands for one of the query's statistics."""
    return Column(str(name), _STATISTICS)


def random(number: int) -> Column:
    """Stands for a call of RANDOM() over a result, as in a sample of its rows."""
    return key(f"\0random {number}")


def is_random(column: Column) -> bool:
    return column.name.startswith("\0random")


def reference(name: str, *expressions: Expression) -> Column:
    """Stands for a column whose rows each come from one of these expressions."""
    given = [expression for expression in expressions if expression != Literal(None)]
    if not any(map(is_noisy, given)):
        return key(name)
    if all(map(is_condition, given)):
        return Column(name, _TRUTHS)
    return Column(name, _LABELS if any(map(is_label, given)) else _STATISTICS)


def is_noisy(expression: Expression) -> bool:
    return any(column.table in (_STATISTICS, _TRUTHS, _LABELS) for column in columns_in(expression))


def is_condition(expression: Expression) -> bool:
    return is_call(expression, *CONDITIONS) or (
        isinstance(expression, Column) and expression.table == _TRUTHS
    )


def is_label(expression: Expression) -> bool:
    """Whether it may be something other than a number: a key, text, a date or a choice among those."""
    if isinstance(expression, Column):
        return expression.table in (_KEYS, _LABELS)
    if isinstance(expression, Literal):
        return expression.kind in _NOT_NUMBERS
    if expression.function == "over":
        window = Window.of(expression)
        return window.function in PICKS and any(map(is_label, window.arguments))
    if expression.function in ("add", "sub"):  # they also count days
        return not is_noisy(expression) and any(map(is_label, expression.arguments))
    if expression.function in CHOICES:
        return any(map(is_label, choices(expression)))
    return FUNCTIONS[expression.function].gives in _NOT_NUMBERS


def gives_letters(expression: Expression) -> bool:
    return is_call(expression, *TEXT_FUNCTIONS, "concat", "to_text")


def has_interval(expression: Expression) -> bool:
    return is_noisy(expression) and not is_label(expression) and not is_condition(expression)


@record
class Released:
    """Rows of a result. A condition on noisy figures may keep a row wrongly or drop one wrongly, so each row
    is `shown` or not, and `sure` to belong or not. Rows that are not shown only widen later intervals.
    """

    columns: Mapping[Column, list[Value] | Figure]
    shown: Flags
    sure: Flags
    complete: bool  # false if partition selection may have left groups out
    engine: Engine
    letters: frozenset[Column] = frozenset()  # see `is_letters`
    # Several rules may look at one operand, which nesting would multiply.
    _figures: dict[Expression, Figure] = field(default_factory=dict, init=False)
    _labels: dict[Expression, list[Value]] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return len(self.shown)

    def take(self, rows: Positions) -> "Released":
        columns = {name: taken(cells, rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, shown=self.shown[rows], sure=self.sure[rows])

    def together(self) -> "Released":
        """With intervals that hold in all rows at once, as is needed to compare rows or to pick among them.

        Laplace noise leaves b * ln(20) one time in 20, and b * ln(20 * n) one time in 20 * n.
        """
        factor = math.log(20 * max(self.size, 1), 20)
        columns = {
            name: intervals.stretched(cells, factor)
            for name, cells in self.columns.items()
            if isinstance(cells, Figure) and name.table == _STATISTICS
        }
        return replace(self, columns={**self.columns, **columns})

    def figure(self, expression: Expression) -> Figure:
        """As a number. A key that spells none is null."""
        if expression not in self._figures:
            self._figures[expression] = self._as_figure(expression)
        return self._figures[expression]

    def _as_figure(self, expression: Expression) -> Figure:
        if isinstance(expression, Literal):
            return exact(np.full(self.size, _number(expression.value)))
        if is_label(expression):
            return self._doubted(expression, self._converted(self.labels(expression), "to_number"))
        if isinstance(expression, Column):
            return Figure(*(np.asarray(part, dtype=float) for part in self.columns[expression]))
        function, arguments = expression.function, expression.arguments
        if function == "is_null":
            return exact(self.is_missing(arguments[0]).astype(float))
        if function == "to_boolean":
            return self.truth(arguments[0])
        is_of_keys = all(is_label(one) or isinstance(one, Literal) for one in arguments)
        if function in ("in", *COMPARISONS) and is_of_keys and any(map(is_label, arguments)):
            return self._doubted(expression, self._compared(expression))
        if function == "in":
            return self._doubted(expression, self._listed(arguments[0], arguments[1:]))
        if function not in intervals.FUNCTIONS:
            return self._doubted(expression, self._converted(self._by_engine(expression), "to_number"))
        tests = range(len(arguments)) if FUNCTIONS[function].family is Family.LOGIC else ()
        tests = range(0, len(arguments) - 1, 2) if function == "case" else tests
        operands = [self.truth(a) if i in tests else self.figure(a) for i, a in enumerate(arguments)]
        return intervals.computed(function, operands)

    def truth(self, expression: Expression) -> Figure:
        """As a condition: 1, 0 or null."""
        if is_label(expression):
            return self._doubted(
                call("not", expression), self._converted(self.labels(expression), "to_boolean")
            )
        return intervals.computed("to_boolean", [self.figure(expression)])

    def _doubted(self, expression: Expression, value: Floats) -> Figure:
        """No interval can be carried through text, so what comes from noisy figures that way has none."""
        if not is_noisy(expression):
            return exact(value)
        low, high = (0.0, 1.0) if is_condition(expression) else (np.nan, np.nan)
        return Figure(value, np.full(self.size, low), np.full(self.size, high))

    def _converted(self, labels: list[Value], cast: str) -> Floats:
        if any(isinstance(label, str | date) for label in labels):
            labels = self.engine(call(cast, Column("0")), {"0": labels})
        return np.array([_number(label) for label in labels], dtype=float)

    def _by_engine(self, expression: Call) -> list[Value]:
        """In one go, down to the keys and to whatever reads noisy figures."""
        inputs: dict[Expression, Column] = {}

        def written(part: Expression) -> Expression:
            if isinstance(part, Literal):
                return part
            if isinstance(part, Call) and (part is expression or not is_noisy(part)):
                return call(part.function, *map(written, part.arguments))
            return inputs.setdefault(part, Column(str(len(inputs))))

        formula = written(expression)
        columns = {column.name: self.labels(part) for part, column in inputs.items()}
        return self.engine(formula, columns or {"0": [None] * self.size})

    def is_letters(self, expression: Expression) -> bool:
        """Whether a function has made it text, here or in an earlier step. Bins go by their edges."""
        if not isinstance(expression, Call):
            return expression in self.letters
        if expression.function in CHOICES:
            return any(map(self.is_letters, choices(expression)))
        return gives_letters(expression)

    def _compared(self, comparison: Call) -> Floats:
        function, arguments = comparison.function, comparison.arguments
        operands = [
            Operand([one.value], True, False)
            if isinstance(one, Literal)
            else Operand(self.labels(one), False, self.is_letters(one))
            for one in arguments
        ]
        ordered = function not in ("eq", "ne", "in")
        if comparisons.is_doubtful(operands, ordered=ordered):
            return self._converted(self._by_engine(comparison), "to_boolean")
        operands = comparisons.spelled_alike(operands)
        if function == "in":
            found = np.array(comparisons.among(operands, self.engine), dtype=float)
            return _unless_null_is_listed(np.broadcast_to(found, self.size), arguments[1:])
        signs = np.array(comparisons.signs(operands, self.size, self.engine, ordered=ordered), dtype=float)
        return intervals.computed(function, [exact(signs), exact(np.zeros(self.size))]).value

    def _listed(self, tested: Expression, constants: Sequence[Expression]) -> Floats:
        numbers = self.figure(tested).value
        found = np.isin(numbers, [_number(c.value) for c in constants if isinstance(c, Literal)])
        return _unless_null_is_listed(np.where(np.isnan(numbers), np.nan, found), constants)

    def labels(self, expression: Expression) -> list[Value]:
        """As Python values of one type, with None for null."""
        if expression not in self._labels:
            self._labels[expression] = self._as_labels(expression)
        return self._labels[expression]

    def _as_labels(self, expression: Expression) -> list[Value]:
        if isinstance(expression, Literal):
            return [expression.value] * self.size
        if not is_label(expression):
            return intervals.plain(self.figure(expression).value, truths=is_condition(expression))
        if isinstance(expression, Column):
            return list(self.columns[expression])  # type: ignore[arg-type]
        if expression.function in CHOICES:
            return self._chosen(expression, list(zip(*self.options(choices(expression)), strict=True)))
        if expression.function not in ("add", "sub"):
            return self._by_engine(expression)
        arguments = [call("to_date", a) if self._spells_no_number(a) else a for a in expression.arguments]
        if any(isinstance(label, date) for argument in arguments for label in self.labels(argument)):
            return self._by_engine(call(expression.function, *arguments))
        numbers = list(map(self.figure, expression.arguments))
        return intervals.plain(intervals.computed(expression.function, numbers).value)

    def options(self, expressions: Sequence[Expression]) -> list[list[Value]]:
        """The labels of values that are chosen from, all of one type."""
        columns = list(map(self.labels, expressions))
        kinds = set(map(kind_of, columns)) - {Kind.TEXT}
        is_text = any(
            self.is_letters(e) or (isinstance(e, Literal) and e.kind is Kind.TEXT) for e in expressions
        )
        if {Kind.BOOLEAN} < kinds <= NUMBERS and not is_text:
            columns = [[int(one) if isinstance(one, bool) else one for one in column] for column in columns]
            kinds -= {Kind.BOOLEAN}
        if kinds and not is_text and (len(kinds) == 1 or kinds == {Kind.INTEGER, Kind.NUMBER}):
            columns = [spelled.beside_typed(column, min(kinds), self.engine) for column in columns]
        return of_one_type(columns)

    def _spells_no_number(self, text: Expression) -> bool:
        """Then it may be a date."""
        is_text = any(isinstance(label, str) for label in self.labels(text))
        return is_text and bool(np.isnan(self.figure(text).value).all())

    def _chosen(self, choice: Call, rows: list[tuple[Value, ...]]) -> list[Value]:
        if choice.function in ("case", "nullif"):
            if choice.function == "case":
                tests = choice.arguments[:-1:2]
            else:
                tests, rows = (call("eq", *choice.arguments),), [(None, *row) for row in rows]
            holds = [*(self.truth(test).value == 1 for test in tests), np.full(self.size, True)]
            return [row[first] for row, first in zip(rows, np.argmax(holds, axis=0), strict=True)]
        if choice.function == "coalesce":
            return [next((label for label in row if label is not None), None) for row in rows]
        places = self._places(choice, [label for row in rows for label in row])
        pick = min if choice.function == "least" else max
        return [pick(filter(places.__contains__, row), key=places.__getitem__, default=None) for row in rows]

    def _places(self, expression: Expression, labels: list[Value]) -> dict[Value, spelled.Place]:
        return _as_written(labels) if self.is_letters(expression) else spelled.places(labels, self.engine)

    def ranks(self, expression: Expression) -> Floats:
        """Numbers in the order of its values, with NaN for null."""
        if not is_label(expression):
            return self.figure(expression).value
        labels = self.labels(expression)
        return _ranks_of(labels, self._places(expression, labels))

    def is_missing(self, expression: Expression) -> Flags:
        if not is_label(expression):
            return np.isnan(self.figure(expression).value)
        marks = {None} if self.is_letters(expression) else {None, *NULL_MARKS}
        return np.array([label in marks for label in self.labels(expression)], dtype=bool)

    def codes(self, expression: Expression) -> Floats:
        """Numbers that only tell its values apart, for which no text need be parsed."""
        if not is_label(expression):
            return self.figure(expression).value
        return _ranks_of(labels := self.labels(expression), _as_written(labels))


def taken(cells: list[Value] | Figure, rows: Positions) -> list[Value] | Figure:
    """The cells of these rows. Row -1 is null."""
    if not isinstance(cells, Figure):
        return [cells[row] if row >= 0 else None for row in rows.tolist()]
    return Figure(*((np.append(part, np.nan) if (rows < 0).any() else part)[rows] for part in cells))


def of_one_type(columns: list[list[Value]]) -> list[list[Value]]:
    """Text, unless they are all of one type already."""
    types = {type(label) for column in columns for label in column if label is not None}
    if len(types) <= 1 or types <= {int, float}:
        return columns
    return [[spelled.beside_words(label) for label in column] for column in columns]


def _unless_null_is_listed(found: Floats, constants: Sequence[Expression]) -> Floats:
    return np.where((found == 0) & (Literal(None) in constants), np.nan, found)


def _as_written(labels: Sequence[Value]) -> dict[Value, spelled.Place]:
    return {label: value_order(label) for label in set(labels) - {None}}


def _ranks_of(labels: Sequence[Value], places: Mapping[Value, spelled.Place]) -> Floats:
    ranks = {label: rank for rank, label in enumerate(sorted(places, key=places.__getitem__))}
    return np.array([ranks.get(label, np.nan) for label in labels], dtype=float)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan
