"""What is done after the noise: names, arithmetic on figures, HAVING, ORDER BY and LIMIT.

It sees only what was released, so it costs nothing and is no part of a question's identity in the ledger.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import CONDITIONS, Column, Expression, Literal, Value, is_call
from hushstat.query.intervals import Floats
from hushstat.query.model import Query
from hushstat.query.released import Released, Triple, is_label, is_noisy, key, require_available, statistic

Cells: TypeAlias = list[Any] | NDArray[Any]

_EXACT_INTEGERS = 2.0**53


@dataclass(frozen=True)
class Sort:
    expression: Expression
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class Presentation:
    """Its expressions name the query's keys and statistics by `key(i)` and `statistic(i)`."""

    outputs: tuple[tuple[str, Expression], ...]
    having: Expression | None = None
    order: tuple[Sort, ...] = ()
    limit: int | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        for _, expression in self.outputs:
            require_available(expression)
        for expression in (self.having or Literal(True), *(sort.expression for sort in self.order)):
            require_available(expression)
        seen = set()
        for name in self.names:
            if name.casefold() in seen:
                raise InputError(f"Two columns of the result would be called {name}. Give one an alias.")
            seen.add(name.casefold())

    @classmethod
    def plain(
        cls, query: Query, key_names: Sequence[str], statistic_names: Sequence[str] | None = None
    ) -> "Presentation":
        """The keys, then each statistic with its interval. What was asked twice is shown once."""
        figure_names = statistic_names or [s.name for s in query.statistics]
        outputs = [(n, key(query.keys.index(k))) for n, k in zip(key_names, query.keys, strict=True)]
        for name, asked in zip(figure_names, query.statistics, strict=True):
            outputs.append((name, statistic(query.statistics.index(asked))))
        return cls(tuple(dict.fromkeys(outputs)))

    @property
    def names(self) -> list[str]:
        """The columns of the result, in order."""
        return [column for name, expression in self.outputs for column in column_names(name, expression)]

    def apply(
        self, keys: Sequence[Sequence[Value]], figures: Sequence[Triple]
    ) -> tuple[dict[str, Cells], NDArray[np.intp]]:
        """From a list for each key and (values, lows, highs) for each statistic: the result's columns,
        and which group each of its rows shows. Groups that tie keep their order.
        """
        released = Released(keys, figures, len(keys[0]) if keys else len(figures[0][0]) if figures else 1)
        columns = [cells for _, expression in self.outputs for cells in _columns(expression, released)]
        rows = self._rows(released)
        table = {
            name: cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows.tolist()]
            for name, cells in zip(self.names, columns, strict=True)
        }
        return table, rows

    def _rows(self, released: Released) -> NDArray[np.intp]:
        rows = np.arange(released.size)
        if self.having is not None:
            rows = rows[np.abs(released.figure(self.having).value) > 0]
        for sort in reversed(self.order):
            ranks = released.ranks(sort.expression)[rows]
            rows = rows[
                np.lexsort((-ranks if sort.descending else ranks, np.isnan(ranks) != sort.nulls_first))
            ]
        return rows[self.offset :][: self.limit]


def column_names(name: str, expression: Expression) -> list[str]:
    """Of one output: its own, and for a figure those of its interval's ends."""
    return [name, f"{name}_low", f"{name}_high"] if _has_interval(expression) else [name]


def _has_interval(expression: Expression) -> bool:
    return is_noisy(expression) and not is_label(expression) and not is_call(expression, *CONDITIONS)


def _columns(expression: Expression, released: Released) -> Sequence[Cells]:
    if is_call(expression, *CONDITIONS):
        return [[None if truth is None else bool(truth) for truth in released.labels(expression)]]
    if not _has_interval(expression):
        labels = released.labels(expression)
        if is_label(expression) or any(isinstance(x, float) and not _are_whole(np.array(x)) for x in labels):
            return [labels]
        return [[int(x) if isinstance(x, float) else x for x in labels]]
    if isinstance(expression, Column):
        return released.figures[int(expression.name)]
    figure = released.figure(expression)
    if _counts(expression, released) and all(map(_are_whole, figure)):
        return [part.astype(np.int64) for part in figure]
    return [_without_binary_dust(part) for part in figure]


def _are_whole(numbers: Floats) -> bool:
    return bool(np.all((np.abs(numbers) <= _EXACT_INTEGERS) & (numbers == np.floor(numbers))))


def _counts(expression: Expression, released: Released) -> bool:
    """Whether it is made of counts by operations that keep them whole."""
    if isinstance(expression, Column):
        return is_noisy(expression) and released.figures[int(expression.name)][0].dtype.kind == "i"
    if isinstance(expression, Literal):
        return expression.kind is Kind.INTEGER
    keeps_whole = is_call(expression, "add", "sub", "mul", "neg", "abs", "least", "greatest", "coalesce")
    return keeps_whole and all(_counts(argument, released) for argument in expression.arguments)


def _without_binary_dust(numbers: Floats) -> Floats:
    """To 15 digits, so that 100 * 0.07 prints as 7.0."""
    with np.errstate(all="ignore"):
        decimals = 14 - np.floor(np.log10(np.abs(numbers)))
        unit = 10**decimals
        return np.where((decimals >= 0) & (decimals <= 22), np.rint(numbers * unit) / unit, numbers)
