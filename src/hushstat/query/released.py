"""Expressions over a release's keys and noisy figures. The cost is spent by now, so nothing here can fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query import intervals
from hushstat.query.expressions import (
    COMPARISONS,
    Call,
    Column,
    Expression,
    Literal,
    Value,
    call,
    columns_in,
    walk,
)
from hushstat.query.intervals import Figure, Floats, exact
from hushstat.query.keys import as_kind, value_order
from hushstat.query.roles import CHOICES, choices

Triple: TypeAlias = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]

_KEYS, _STATISTICS = "\0keys", "\0statistics"  # no query can name these tables
_AVAILABLE = {*intervals.FUNCTIONS, "in", "is_null"}


def key(position: int) -> Column:
    """Stands for one of the query's keys."""
    return Column(str(position), _KEYS)


def statistic(position: int) -> Column:
    """Stands for one of the query's statistics."""
    return Column(str(position), _STATISTICS)


def is_noisy(expression: Expression) -> bool:
    return any(column.table == _STATISTICS for column in columns_in(expression))


def is_label(expression: Expression) -> bool:
    """Whether it may be something other than a number: a key, text, a date or a choice among those."""
    if isinstance(expression, Column):
        return expression.table == _KEYS
    if isinstance(expression, Literal):
        return expression.kind in (Kind.TEXT, Kind.DATE, Kind.TIMESTAMP)
    return expression.function in CHOICES and any(map(is_label, choices(expression)))


def require_available(expression: Expression) -> None:
    for node in walk(expression):
        if isinstance(node, Call) and node.function not in _AVAILABLE:
            raise InputError(
                f"{node.function.upper()} cannot be applied to a finished group, where only arithmetic, "
                "comparisons, CASE and COALESCE can. To apply it to a key, GROUP BY that whole expression."
            )


@dataclass(frozen=True)
class Released:
    keys: Sequence[Sequence[Value]]
    figures: Sequence[Triple]
    size: int

    def figure(self, expression: Expression) -> Figure:
        """As a number. A key that spells none is null."""
        if isinstance(expression, Literal):
            return exact(np.full(self.size, _number(expression.value)))
        if is_label(expression):
            return exact(np.array([_number(label) for label in self.labels(expression)], dtype=float))
        if isinstance(expression, Column):
            return Figure(*(np.asarray(part, dtype=float) for part in self.figures[int(expression.name)]))
        function, arguments = expression.function, expression.arguments
        if function == "is_null":
            return exact(np.isnan(self.ranks(arguments[0])) * 1.0)
        if function == "in":
            return self._listed(arguments[0], arguments[1:])
        if function in COMPARISONS and all(map(is_label, arguments)):
            both = _ranks([_text(label) for argument in arguments for label in self.labels(argument)])
            return intervals.computed(function, [exact(both[: self.size]), exact(both[self.size :])])
        return intervals.computed(function, [self.figure(argument) for argument in arguments])

    def _listed(self, tested: Expression, constants: Sequence[Expression]) -> Figure:
        values = [c.value for c in constants if isinstance(c, Literal)]
        if is_label(tested):
            texts, labels = set(map(_text, values)), self.labels(tested)
            found = np.array([_text(label) in texts for label in labels], dtype=bool)
            missing = np.array([label is None for label in labels], dtype=bool)
        else:
            numbers = self.figure(tested).value
            found, missing = np.isin(numbers, [_number(value) for value in values]), np.isnan(numbers)
        return exact(np.where(missing | (~found & (None in values)), np.nan, found))

    def labels(self, expression: Expression) -> list[Value]:
        """As Python values of one type, with None for null."""
        if isinstance(expression, Literal):
            return [expression.value] * self.size
        if not is_label(expression):
            return [None if x != x else x for x in self.figure(expression).value.tolist()]
        if isinstance(expression, Column):
            return list(self.keys[int(expression.name)])
        options = [self.labels(option) for option in choices(expression)]
        types = {type(label) for option in options for label in option if label is not None}
        if len(types) > 1 and not types <= {int, float}:
            options = [[_text(label) for label in option] for option in options]
        return self._chosen(expression, list(zip(*options, strict=True)))

    def _chosen(self, choice: Call, rows: list[tuple[Value, ...]]) -> list[Value]:
        if choice.function in ("case", "nullif"):
            if choice.function == "case":
                tests = choice.arguments[:-1:2]
            else:
                tests, rows = (call("eq", *choice.arguments),), [(None, *row) for row in rows]
            holds = [*(self.figure(test).value == 1 for test in tests), np.full(self.size, True)]
            return [row[first] for row, first in zip(rows, np.argmax(holds, axis=0), strict=True)]
        known: list[list[Value]] = [[label for label in row if label is not None] or [None] for row in rows]
        if choice.function == "coalesce":
            return [row[0] for row in known]
        return [(min if choice.function == "least" else max)(row, key=value_order) for row in known]

    def ranks(self, expression: Expression) -> Floats:
        """Numbers in the order of its values, with NaN for null."""
        return _ranks(self.labels(expression)) if is_label(expression) else self.figure(expression).value


def _ranks(labels: Sequence[Value]) -> Floats:
    ranks = {label: rank for rank, label in enumerate(sorted(set(labels) - {None}, key=value_order))}
    return np.array([ranks.get(label, np.nan) for label in labels], dtype=float)


def _text(value: Value) -> Value:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, date) else as_kind(value, Kind.TEXT)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan
