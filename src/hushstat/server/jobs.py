"""From an analyst's request to a job. Nothing here sees a private row, so any message may go back."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from typing import Annotated

from pydantic import Field, ValidationError

from hushstat.errors import InputError
from hushstat.measure.selecting import characters_of
from hushstat.periods import Period
from hushstat.query.canonical import positions, resolved
from hushstat.query.expressions import MAX_SIZE, Call, Column, Expression, Value, is_call, public_values
from hushstat.query.model import Query
from hushstat.query.names import Names
from hushstat.query.relations import Relation, Table, sources, tables_in
from hushstat.query.sql.reader import read_select
from hushstat.releases.dating import Dated
from hushstat.releases.job import Job, Options, Question, names_value
from hushstat.server.bodies import JSON_WANTED, Body, malformed
from hushstat.server.served import Served
from hushstat.server.tables import MAX_GROUPS
from hushstat.sources.table import match

MAX_SQL_CHARACTERS = 20_000
MAX_FIGURES = 1_000_000
MAX_KEY_CHARACTERS = 20_000_000
Bounds = Annotated[list[float], Field(min_length=2, max_length=2, fail_fast=True)]
Key = str | int | float | bool | None
Group = Annotated[list[Key], Field(fail_fast=True)]


class Asked(Body):
    sql: str = Field(max_length=MAX_SQL_CHARACTERS, examples=["SELECT COUNT(*) FROM purchases"])
    epsilon: float = Field(1, gt=0)
    delta: float | None = Field(None, ge=0, lt=1)
    bounds: dict[str, Bounds] = Field({}, max_length=200)
    max_rows: int | None = Field(None, ge=1)
    max_groups: int | None = Field(None, ge=1)
    max_total: dict[str, float] = Field({}, max_length=200)
    groups: Annotated[list[Group], Field(fail_fast=True)] | None = Field(
        None, description="Public groups, each with a value for each key."
    )
    period: str | None = Field(None, max_length=40, description="Read only this period, such as 2024-03.")
    direct: bool = Field(False, description="Each group's figure from its own measurements alone.")
    confidence: float = Field(0.95, description="The level of the intervals.")


def asked_in(body: bytes) -> Asked:
    try:
        return Asked.model_validate(json.loads(body))
    except ValidationError as error:
        raise InputError(malformed(error.errors())) from None
    except (ValueError, RecursionError):
        raise InputError(JSON_WANTED) from None


def job_for(asked: Asked, tables: Mapping[str, Served], budget: str) -> Job:
    """`tables` are all that the query can name."""
    if not tables:
        raise InputError(f"No table is served under the budget {budget!r}. Ask the owner of the data.")
    columns = {name: list(served.columns) for name, served in tables.items()}
    statement = read_select(asked.sql, {name: served.table for name, served in tables.items()}, columns)
    written_out = resolved(statement.query, columns)
    computed = (*written_out.keys, *(one.value for one in written_out.statistics))
    if sum(one.size for one in computed if isinstance(one, Call)) > MAX_SIZE:
        raise InputError(
            f"A query's keys and statistics may have {MAX_SIZE:,} parts in all, when they are written out. "
            "Nest fewer functions, or ask for fewer statistics."
        )
    declared = _Declared(statement.query, tables, Names(columns))
    bounds = declared.bounds() | {name: (low, high) for name, (low, high) in asked.bounds.items()}
    groups = declared.groups() if asked.groups is None else asked.groups
    count = len(groups or [()]) * declared.spelled_groups
    if count > MAX_GROUPS or count * len(statement.query.statistics) > MAX_FIGURES:
        raise InputError(
            f"A query may list {MAX_GROUPS:,} groups and {MAX_FIGURES:,} figures. Use fewer keys or bins."
        )
    question = Question(
        statement.query,
        statement.presentation,
        tuple(statement.key_names),
        {name: served.source for name, served in tables.items()},
        columns,
    )
    given = asked.model_dump(exclude={"sql", "bounds", "groups"})
    if asked.period is not None:
        given["period"] = _dated(Period.parse(asked.period), statement.query.relation, tables)
    job = Job(question, Options(**given, bounds=bounds, groups=groups, budget=budget))
    if sum(map(characters_of, job.listed.values())) > MAX_KEY_CHARACTERS:
        raise InputError(
            f"The keys of a query's groups may have {MAX_KEY_CHARACTERS:,} characters in all, as JSON. "
            "Use shorter labels, or fewer keys."
        )
    return job


def _dated(period: Period, relation: Relation, tables: Mapping[str, Served]) -> Dated:
    """The owner chooses the column, since an analyst could pick one that moves rows to another period."""
    read = {table.name: tables[table.name] for table in tables_in(relation)}
    columns = {name: served.dated_by for name, served in read.items() if served.dated_by}
    if not columns:
        raise InputError("The tables of this query are not offered by period. Leave the period out.")
    for name in columns:
        first, last = read[name].periods[0], read[name].periods[-1]
        if period.start < first.start or last.end < period.end:
            raise InputError(f"The table {name} is offered from {first} to {last}. Ask for a period in that.")
    return Dated(period, columns)


def _first_of_pair(value: Expression) -> Expression:
    return value.arguments[0] if isinstance(value, Call) and value.function == "paired" else value


class _Declared:
    """The owner's bounds and groups hold wherever a query uses a column as it is, under any alias."""

    def __init__(self, query: Query, tables: Mapping[str, Served], names: Names) -> None:
        self.query, self.tables, self.names = names.query(query), tables, names
        # Each key once, in the order in which a job takes the values of a group.
        self.keys = dict(zip(positions(query, names.columns)[0], self.query.keys, strict=True)).values()
        self.spelled_groups = math.prod(len(public_values(key) or [()]) for key in self.keys)

    def bounds(self) -> dict[str, tuple[float, float]]:
        found = defaultdict(set)
        values = [_first_of_pair(value) for value in self.query.values if not is_call(value, "present")]
        for name in {value.name for value in values if isinstance(value, Column)}:
            for value in (value for value in values if names_value(name, value)):
                origin = self._origin(value, self.query.relation)
                found[name].add(origin and origin[0].bounds.get(origin[1]))
        # Bounds go by name, so two columns of one name must agree.
        return {name: one for name, (one, *others) in found.items() if one and not others}

    def groups(self) -> list[tuple[Value, ...]] | None:
        """Every combination, if each key has a list. Otherwise groups are selected privately."""
        origins = [self._origin(k, self.query.relation) for k in self.keys if not public_values(k)]
        lists = [origin[0].groups.get(origin[1], []) if origin else [] for origin in origins]
        if not lists or not 0 < math.prod(map(len, lists)) * self.spelled_groups <= MAX_GROUPS:
            return None
        return list(product(*lists))

    def _origin(self, expression: Expression, relation: Relation) -> tuple[Served, str] | None:
        if not isinstance(expression, Column):
            return None
        source = next(source for source in sources(relation) if source.label == expression.table)
        if not isinstance(source, Table):
            return self._origin(self.names.definition(source, expression.name), source.source)
        served = self.tables[source.name]
        return served, match(expression.name, served.columns) or expression.name
