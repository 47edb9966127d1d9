"""What is done after the noise: names, arithmetic, windows, outer SELECTs, HAVING, ORDER BY and LIMIT.

It sees only what was released, so it costs nothing and is no part of a question's identity in the ledger.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hushstat.errors import InputError
from hushstat.query.expressions import Call, Column, Expression, Value
from hushstat.query.intervals import Figure, Floats
from hushstat.query.model import Query
from hushstat.query.relations import Relation, Subquery, sources
from hushstat.query.released import Positions, Released, Triple, gives_letters, has_interval, key, statistic
from hushstat.query.roles import CHOICES, choices
from hushstat.query.spelled import Engine
from hushstat.query.steps import Evaluation, Measured, Selection

Cells: TypeAlias = list[Any] | NDArray[Any]

_GROUP = key("\0group")


class Part(NamedTuple):
    """One table that must be measured. `key_names` are the keys' names in a table of public groups."""

    query: Query
    key_names: tuple[str, ...]
    has_totals: bool = False  # it is one of the sets of a ROLLUP, CUBE or GROUPING SETS

    def has_letters(self, position: int) -> bool:
        """Whether a function has made this key text, in the query or in a subquery."""
        waiting: list[tuple[Expression, Relation]] = [(self.query.keys[position], self.query.relation)]
        seen = set()
        while waiting:
            value, rows = waiting.pop()
            if (value, id(rows)) in seen:
                continue
            seen.add((value, id(rows)))
            if gives_letters(value):
                return True
            if isinstance(value, Column):
                waiting += _definitions(value, rows)
            elif isinstance(value, Call) and value.function in CHOICES:
                waiting += [(option, rows) for option in choices(value)]
        return False


def _definitions(column: Column, rows: Relation) -> Iterator[tuple[Expression, Relation]]:
    named = (one for one in sources(rows) if (column.table or one.label).casefold() == one.label.casefold())
    for one in named:
        if isinstance(one, Subquery) and ((output := one.output(column.name)) or one.keeps_columns):
            yield output or Column(column.name, one.kept_from), one.source


class Answer(NamedTuple):
    """A part as it was released: a list for each key, and (values, lows, highs) for each statistic."""

    keys: Sequence[Sequence[Value]]
    figures: Sequence[Triple]
    complete: bool = True  # false if partition selection may have left groups out


@dataclass(frozen=True, eq=False)
class Presentation(Selection):
    """The last step, whose outputs have the names that are shown. `Measured(i)` reads `parts[i]`."""

    parts: tuple[Part, ...] = ()

    def __post_init__(self) -> None:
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
        return cls(tuple(dict.fromkeys(outputs)), parts=(Part(query, tuple(key_names)),))

    @property
    def names(self) -> list[str]:
        """The columns of the result, in order."""
        return [column for name, expression in self.outputs for column in column_names(name, expression)]

    @property
    def shows_groups(self) -> bool:
        """Whether each row shows one group of one part."""
        return isinstance(self.source, Measured)

    def apply(
        self, answers: Sequence[Answer], engine: Engine, *, trial: bool = False
    ) -> tuple[dict[str, Cells], Positions]:
        """The result's columns and, if it `shows_groups`, the group of each row."""
        tables = [_released(answer, part, engine) for answer, part in zip(answers, self.parts, strict=True)]
        evaluation = Evaluation(tables, trial=trial)
        rows = evaluation.selected(self, *([_GROUP] if self.shows_groups else []))
        rows = rows if rows.shown.all() else rows.take(np.flatnonzero(rows.shown))
        columns: list[Cells] = []
        for name, (_, expression) in zip(self.references, self.outputs, strict=True):
            if not has_interval(expression):
                columns.append(rows.labels(name))
            elif self.shows_groups and isinstance(expression, Column):
                columns += rows.columns[name]  # type: ignore[arg-type]
            else:
                columns += map(_without_binary_dust, rows.columns[name])  # type: ignore[arg-type]
        groups = np.array(rows.columns[_GROUP] if self.shows_groups else [], dtype=np.intp)
        return dict(zip(self.names, columns, strict=True)), groups


def column_names(name: str, expression: Expression) -> list[str]:
    """Of one output: its own, and for a figure those of its interval's ends."""
    return [name, f"{name}_low", f"{name}_high"] if has_interval(expression) else [name]


def _released(answer: Answer, part: Part, engine: Engine) -> Released:
    keys, figures, complete = answer
    size = len(keys[0]) if keys else len(figures[0][0])
    columns: dict[Column, list[Value] | Figure] = {key(i): list(column) for i, column in enumerate(keys)}
    columns |= {statistic(i): Figure(*triple) for i, triple in enumerate(figures)}
    columns[_GROUP] = list(range(size))
    letters = frozenset(key(i) for i in range(len(part.query.keys)) if part.has_letters(i))
    return Released(columns, np.full(size, True), np.full(size, True), complete, engine, letters)


def _without_binary_dust(numbers: Floats) -> Floats:
    """To 15 digits, so that 100 * 0.07 prints as 7.0."""
    if numbers.dtype.kind == "i":
        return numbers
    with np.errstate(all="ignore"):
        decimals = 14 - np.floor(np.log10(np.abs(numbers)))
        unit = 10**decimals
        return np.where((decimals >= 0) & (decimals <= 22), np.rint(numbers * unit) / unit, numbers)
