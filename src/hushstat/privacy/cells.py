"""Rows reduced to one cell for each person and group.

Privacy: each value is rounded onto a public grid before it is added, so a cell is an exact integer that
depends on its person's rows alone, and not on the order in which an engine meets them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from hushstat.compile.groups import with_group_numbers
from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.compile.templates import clamped, double, hashed, statement, verbatim, whole, wide
from hushstat.query.expressions import Value

LARGEST = 2.0**62
ONE_IN = 8  # people in a sample
MAGNITUDES = range(-240, 241)  # powers of 16


@dataclass(frozen=True)
class Grid:
    """Values are clamped to [low, high] and counted in whole steps."""

    step: float
    low: float = -math.inf
    high: float = math.inf

    def steps(self, value: str) -> str:
        reach = min(LARGEST * self.step, 1e308)
        low, high = (min(max(end, -reach), reach) for end in (self.low, self.high))
        at_low, at_high = (round(end / self.step) for end in (low, high))
        # PostgreSQL fails on a product that underflows.
        tiny = f"WHEN ABS({value}) < {double(self.step / 4)} THEN 0" if self.step > 1 else ""
        return (
            f"CASE WHEN {value} >= {double(high)} THEN {at_high} WHEN {value} <= {double(low)} THEN {at_low} "
            f"{tiny} ELSE {whole(f'{value} * {double(1 / self.step)} + {double(0.5)}')} END"
        )


@dataclass(frozen=True)
class People:
    """A SELECT whose rows each belong to one person, with a group number `g` or the keys k0, k1, ..."""

    session: Session
    select: exp.Query
    keys: tuple[str, ...]
    one_each: bool  # then it has no `person` column

    @property
    def identity(self) -> list[str]:
        return [*([] if self.one_each else ["person"]), *self.keys]

    def fetch(self, text: str) -> dict[str, NDArray[Any]]:
        """Run SQL that reads these rows as `source`."""
        return self.session.fetch(self._reading(text, ["*"]))

    def derived(self, outputs: Sequence[str], rest: str = "FROM source") -> "People":
        """Each output is a column's name, or ends in AS and a name."""
        names = [output.rpartition(" ")[2] for output in outputs]
        return replace(self, select=self._reading(f"SELECT {', '.join(outputs)} {rest}", names))

    def _reading(self, text: str, columns: Sequence[str]) -> exp.Select:
        if self.session.dialect == "duckdb":
            return verbatim(text, columns, self.select)
        return statement(text, source=self.select)

    def beside_person(self, aggregates: Mapping[str, tuple[str, str]], *derived: Sequence[str]) -> str:
        """A FROM clause: each row beside aggregates (function, argument) over all rows of its person.

        Each list in `derived` is SQL computed from the columns before it, and takes their place.
        """
        joins = self.session.dialect == "duckdb" and not self.one_each
        if self.one_each:
            outputs = [f"{argument} AS {name}" for name, (_, argument) in aggregates.items()]
        else:
            # Elsewhere a window reads the rows once, so a retry cannot part a limit from what it limits.
            over = "" if joins else " OVER (PARTITION BY person)"
            outputs = [f"{call}({argument}){over} AS {name}" for name, (call, argument) in aggregates.items()]
        carried = "person" if joins else ", ".join(self.select.named_selects)
        text = f"SELECT {carried}, {', '.join(outputs)} FROM source{' GROUP BY person' if joins else ''}"
        for layer in derived:
            text = f"SELECT {carried}, {', '.join(layer)} FROM ({text}) AS layer"
        return f"source JOIN ({text}) AS people USING (person)" if joins else f"({text}) AS people"

    def kept(self) -> "People":
        return replace(self, select=self.session.keep(self.select)).derived(self.select.named_selects)

    def within(self, rows: Rows, groups: Sequence[tuple[Value, ...]]) -> "People":
        """Only these groups, numbered by their position."""
        numbered = with_group_numbers(self.session, self.select, rows.key_kinds, groups)
        return replace(self, select=numbered, keys=("g",))


def people_of(session: Session, rows: Rows) -> People:
    return People(session, rows.select, tuple(f"k{i}" for i in range(len(rows.key_kinds))), rows.one_row_each)


@dataclass(frozen=True)
class Cells:
    """Columns: `n` rows, `t` groups, and for each value i its count `n{i}` and its sum `s{i}` in steps."""

    table: People
    values: tuple[int, ...]

    @cached_property
    def overall(self) -> "Cells":
        """One cell for each person, over all their groups."""
        if self.table.one_each:
            return Cells(replace(self.table, keys=()).derived([*self._counts, *self._sums]), self.values)
        return self._by_person("")

    @cached_property
    def sample(self) -> "Cells":
        """As `overall`, for about one person in ONE_IN. Who is among them follows from their own id alone."""
        return self._by_person(f"WHERE {hashed('person', self.table.session.dialect)} % {ONE_IN} = 0")

    def _by_person(self, condition: str) -> "Cells":
        outputs = [f"CAST(SUM({name}) AS BIGINT) AS {name}" for name in self._counts]
        outputs += [f"{_total(name, self.table.session.dialect)} AS {name}" for name in self._sums]
        table = self.table.derived(outputs, f"FROM source {condition} GROUP BY person")
        return Cells(replace(table, keys=(), one_each=True).kept(), self.values)

    @property
    def _counts(self) -> list[str]:
        return ["n", "t", *(f"n{i}" for i in self.values)]

    @property
    def _sums(self) -> list[str]:
        return [f"s{i}" for i in self.values]

    def headcount(self) -> int:
        return int(self.overall.table.fetch("SELECT COUNT(*) AS people FROM source")["people"][0])


def cells_of(rows: People, grids: Mapping[int, Grid], *, ungrouped: bool) -> Cells:
    outputs = [*rows.identity, *(f"{grid.steps(f'v{i}')} AS q{i}" for i, grid in grids.items())]
    stepped = f"(SELECT {', '.join(outputs or ['1 AS one'])} FROM source) AS stepped"
    if rows.one_each:
        columns = [*rows.keys, "1 AS n", "1 AS t"]
        for i in grids:
            columns += [f"CASE WHEN q{i} IS NULL THEN 0 ELSE 1 END AS n{i}", f"COALESCE(q{i}, 0) AS s{i}"]
        table = rows.derived(columns, f"FROM {stepped}")
    else:
        columns = [*(rows.keys if ungrouped else rows.identity), "COUNT(*) AS n", "1 AS t"]
        for i in grids:
            columns += [f"COUNT(q{i}) AS n{i}", f"{_total(f'q{i}', rows.session.dialect)} AS s{i}"]
        table = rows.derived(columns, f"FROM {stepped} GROUP BY {', '.join(rows.identity)}")
    return Cells(replace(table, one_each=rows.one_each or ungrouped).kept(), tuple(grids))


def _total(steps: str, dialect: str) -> str:
    exact = f"CAST(COALESCE(SUM({wide(steps, dialect)}), 0) AS DOUBLE)"
    return f"CAST({clamped(exact, -LARGEST, LARGEST)} AS BIGINT)"


def squared(rows: People, grids: Mapping[int, Grid], centres: Mapping[int, int]) -> People:
    """Each value replaced by its squared distance from its centre, in squared steps."""
    gaps = [f"CAST({grids[i].steps(f'v{i}')} AS DOUBLE) - {double(at)} AS v{i}" for i, at in centres.items()]
    squares = [f"v{i} * v{i} AS v{i}" for i in centres]
    return rows.derived([*rows.identity, *gaps]).derived([*rows.identity, *squares])


def magnitudes(rows: People, value: int, low: float, high: float) -> NDArray[np.int64]:
    """How many people's largest value lies in each of MAGNITUDES; last, how many have only zeros.

    Each person is counted once at most.
    """
    size = f"ABS({clamped(f'v{value}', max(low, -1e308), min(high, 1e308))})"
    largest = (
        f"SELECT {size if rows.one_each else f'MAX({size})'} AS size FROM source WHERE v{value} IS NOT NULL"
    )
    power = f"FLOOR(LN(size) / {double(math.log(16))})"
    bucket = whole(f"{clamped(power, MAGNITUDES[0], MAGNITUDES[-1])} + {-MAGNITUDES[0]}")
    found = rows.fetch(
        f"SELECT bucket, COUNT(*) AS people FROM (SELECT CASE WHEN size > 0 THEN {bucket} "
        f"ELSE {len(MAGNITUDES)} END AS bucket FROM ({largest}{'' if rows.one_each else ' GROUP BY person'}) "
        "AS sizes) AS buckets GROUP BY bucket"
    )
    counts = np.zeros(len(MAGNITUDES) + 1, np.int64)
    counts[found["bucket"].astype(np.int64)] = found["people"]
    return counts
