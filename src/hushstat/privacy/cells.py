"""Rows reduced to one cell for each person and group.

Privacy: each value is rounded onto a public grid before it is added, so a cell is an exact integer that
depends on its person's rows alone, and not on the order in which an engine meets them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from numpy.typing import NDArray

from hushstat.compile.groups import with_group_numbers
from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.dialects import Dialect, Select
from hushstat.dialects.dialect import Output
from hushstat.dialects.words import whole
from hushstat.query.expressions import Value
from hushstat.records import record

LARGEST = 2.0**62
_LIGHTEST, _HEAVIEST = 1e-30, 1e9  # a row's weight; a lighter one adds nothing, but could underflow


@record
class Grid:
    """Values are clamped to [low, high] and counted in whole steps."""

    step: float
    low: float = -math.inf
    high: float = math.inf

    def steps(self, value: str, sql: Dialect) -> str:
        reach = min(LARGEST * self.step, 1e308)
        low, high = (min(max(end, -reach), reach) for end in (self.low, self.high))
        at_low, at_high = (round(end / self.step) for end in (low, high))
        # PostgreSQL fails on a product that underflows.
        tiny = f"WHEN ABS({value}) < {sql.double(self.step / 4)} THEN 0" if self.step > 1 else ""
        inside = whole(f"{value} * {sql.double(1 / self.step)} + {sql.double(0.5)}")
        return (
            f"CASE WHEN {value} >= {sql.double(high)} THEN {at_high} "
            f"WHEN {value} <= {sql.double(low)} THEN {at_low} {tiny} ELSE {inside} END"
        )


@record
class People:
    """A SELECT whose rows each belong to one person, with a group number `g` or the keys k0, k1, ..."""

    session: Session
    select: Select
    keys: tuple[str, ...]
    one_each: bool  # then it has no `person` column
    reduced: bool = False  # to one row for each person and group
    is_kept: bool = False  # so that it does not read the source again

    ONE_IN: ClassVar[int] = 8  # people in a sample

    @property
    def identity(self) -> list[str]:
        return [*([] if self.one_each else ["person"]), *self.keys]

    @property
    def carried(self) -> list[str]:
        """What rows keep when their values are replaced."""
        return [*self.identity, *(["weight"] if "weight" in self.select.columns else [])]

    def weighted(self, value: str, low: float, high: float) -> "People":
        """With a `weight`, which is 0 where the value is missing or negative."""
        sql, (low, high) = self.session.dialect, (min(max(end, 0), _HEAVIEST) for end in (low, high))
        kept = sql.clamped(value, low, high if high > _LIGHTEST else 0)
        weight = f"CASE WHEN {value} > {sql.double(_LIGHTEST)} THEN {kept} ELSE 0 END"
        return self.derived(*self.select.columns, {"weight": weight})

    def fetch(self, *outputs: Output, group_by: Sequence[str] = ()) -> dict[str, NDArray[Any]]:
        return self.session.fetch(self.select.select(*outputs, group_by=group_by))

    def derived(self, *outputs: Output, where: str | None = None, group_by: Sequence[str] = ()) -> "People":
        return replace(self, select=self.select.select(*outputs, where=where, group_by=group_by))

    def beside_person(
        self, aggregates: Mapping[str, tuple[str, str]], *derived: Sequence[Output]
    ) -> "People":
        """Each row beside aggregates (function, argument) over all rows of its person.

        Each list in `derived` is computed from the columns before it, and takes their place.
        """
        sql = self.session.dialect
        joins = sql.joins_people and not self.one_each
        if joins and not self.is_kept:  # Privacy: a join reads the rows twice, and a source can change
            return self.kept().beside_person(aggregates, *derived)
        rows = self.select
        if self.one_each:
            outputs = {name: argument for name, (_, argument) in aggregates.items()}
        else:
            # Elsewhere a window reads the rows once, so a retry cannot part a limit from what it limits.
            over = "" if joins else " OVER (PARTITION BY person)"
            outputs = {name: f"{call}({argument}){over}" for name, (call, argument) in aggregates.items()}
        carried = ("person",) if joins else rows.columns
        people = rows.select(*carried, outputs, group_by=carried if joins else ())
        for layer in derived:
            people = people.select(*carried, *layer)
        if joins:
            both = f"{rows.aliased('source')} JOIN {people.aliased('people')} USING (person)"
            people = sql.select(both, *rows.columns, *people.columns)
        return replace(self, select=people)

    def by_person(self, aggregates: Mapping[str, tuple[str, str]]) -> "People":
        """One row for each person, of aggregates (function, argument) over all their rows."""
        if self.one_each:
            people = self.derived({name: argument for name, (_, argument) in aggregates.items()})
        else:
            outputs = {name: f"{call}({argument})" for name, (call, argument) in aggregates.items()}
            people = self.derived(outputs, group_by=["person"])
        return replace(people, keys=(), one_each=True)

    def sample(self) -> "People":
        """Who is among them follows from their own id alone, so one person moves nobody else in or out."""
        return self.derived(*self.select.columns, where=in_sample(self.session.dialect)).kept()

    def kept(self) -> "People":
        return replace(self, select=self.session.keep(self.select), is_kept=True)

    def within(self, rows: Rows, groups: Sequence[tuple[Value, ...]]) -> "People":
        """Only these groups, numbered by their position."""
        numbered = with_group_numbers(self.session, self.select, rows.key_kinds, groups)
        return replace(self, select=numbered, keys=("g",))


def in_sample(sql: Dialect) -> str:
    return f"{sql.hashed('person')} % {People.ONE_IN} = 0"


def people_of(session: Session, rows: Rows) -> People:
    return People(session, rows.select, tuple(f"k{i}" for i in range(len(rows.key_kinds))), rows.one_row_each)


@record
class Cells:
    """Columns: `n` rows, `t` groups, and for each value i its count `n{i}` and its sum `s{i}` in steps."""

    table: People
    values: tuple[int, ...]


def cells_of(rows: People, grids: Mapping[int, Grid], *, ungrouped: bool) -> Cells:
    sql = rows.session.dialect
    stepped = rows.derived(*rows.carried, {f"q{i}": grid.steps(f"v{i}", sql) for i, grid in grids.items()})
    if "weight" in rows.carried:
        table = _weighted_cells(stepped, list(grids), ungrouped)
    elif rows.one_each:
        columns = {"n": "1", "t": "1"}
        for i in grids:
            columns |= {f"n{i}": f"CASE WHEN q{i} IS NULL THEN 0 ELSE 1 END", f"s{i}": f"COALESCE(q{i}, 0)"}
        table = stepped.derived(*rows.keys, columns)
    else:
        columns = {"n": "COUNT(*)", "t": "1"}
        for i in grids:
            columns |= {f"n{i}": f"COUNT(q{i})", f"s{i}": _total(f"q{i}", sql)}
        if rows.keys:
            stepped = replace(stepped, select=sql.arranged(stepped.select, rows.identity))
        table = stepped.derived(*(rows.keys if ungrouped else rows.identity), columns, group_by=rows.identity)
    return Cells(replace(table, one_each=rows.one_each or ungrouped, reduced=True).kept(), tuple(grids))


def _weighted_cells(stepped: People, values: Sequence[int], ungrouped: bool) -> People:
    """A row counts `weight` times. Terms are rounded to integers and added exactly, as without weights."""
    sql = stepped.session.dialect

    def added(term: str, unit: float) -> str:
        scaled = f"{term} * {sql.double(unit)}"
        if stepped.one_each:
            return term
        exact = f"CAST({sql.clamped(scaled, -1e28, 1e28)} AS DECIMAL(38, 0))"
        return f"{sql.as_double(f'SUM({exact})')} / {sql.double(unit)}"

    columns = {"n": added("weight", 2.0**30), "t": "1"}
    for i in values:
        columns[f"n{i}"] = added(f"CASE WHEN q{i} IS NULL THEN 0 ELSE weight END", 2.0**30)
        columns[f"s{i}"] = added(f"COALESCE(q{i}, 0) * weight", 1)
    if stepped.one_each:
        return stepped.derived(*stepped.keys, columns)
    return stepped.derived(
        *(stepped.keys if ungrouped else stepped.identity), columns, group_by=stepped.identity
    )


def _total(steps: str, sql: Dialect) -> str:
    exact, most = f"COALESCE(SUM({sql.wide(steps)}), 0)", int(LARGEST)
    return f"CAST(LEAST(GREATEST({exact}, {-most}), {most}) AS BIGINT)"
