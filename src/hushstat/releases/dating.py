"""The option `period`: which rows belong to a period, and a query of those alone."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from hushstat.dialects import DUCKDB
from hushstat.errors import InputError
from hushstat.ledger.layouts import Layout
from hushstat.ledger.request import Dating
from hushstat.periods import Period, parse_range
from hushstat.query.expressions import Call, Column, Expression, Literal
from hushstat.query.relations import Filter, Join, Relation, Table, tables_in
from hushstat.records import record
from hushstat.sources.header import loose_key, name_key
from hushstat.sources.options import ReadOptions

_FORM = "Write the period as COL=2024-03, or a range as COL=2024-01:2024-12."
_CALL = re.compile(r"\w+\(.*\)")


def read_period(given: object) -> tuple[str, list[Period]]:
    """The column and the periods of COL=2024-03, COL=2024-01:2024-12, COL=2024-01: or {COL: ...}."""
    if isinstance(given, Mapping) and len(given) == 1:
        given = "{}={}".format(*next(iter(given.items())))
    column, _, text = (part.strip() for part in str(given).rpartition("="))
    if not (isinstance(given, str) and column and text):
        raise InputError(_FORM)
    today = min(date.today(), datetime.now(UTC).date())
    if text.endswith(":"):
        first = Period.parse(text[:-1])
        last_over = Period.containing(Period.containing(today, first.unit).start - timedelta(1), first.unit)
        text += str(max(first, last_over))
    periods = parse_range(text)
    if early := [period for period in periods if period.end > today]:
        raise InputError(
            f"{early[0]} is not over yet. A period is released once and never revised, so ask for it from "
            f"{early[0].end} on."
        )
    return column, periods


def day_of(column: str) -> Expression:
    """A row's date. In place of a column there may be a call, such as make_date(year, 1, 1)."""
    if _CALL.fullmatch(column):
        from hushstat.query.sql.reader import read_expression

        with suppress(InputError):
            return Call("to_date", (read_expression(column),))
    return Call("to_date", (Column(column),))


def naming(column: str) -> str:
    """For `day_of`, which would take a name such as Date(UTC) for a call."""
    return f"date({DUCKDB.quoted(column)})" if _CALL.fullmatch(column) else column


@record
class Dated:
    period: Period
    columns: Mapping[str, str]  # the date of each table's rows, by `Table.name`

    @classmethod
    def of(cls, given: object, relation: Relation, declared: Collection[str]) -> "Dated":
        """COL dates every private table. TABLE.COL,TABLE.COL dates those of the `declared` ones alone."""
        if isinstance(given, Dated):  # as a server gives it, whose owner has chosen the columns
            return given
        text, (period, *others) = read_period(given)
        if others:
            raise InputError(f"Only one period can be asked for here, such as {text}={period}.")
        read = [table.name for table in tables_in(relation) if not table.public]
        names = {name.casefold(): name for name in declared}
        parts = [part.strip().partition(".") for part in text.split(",")]
        if not all(column and table.casefold() in names for table, _, column in parts):
            return cls(period, dict.fromkeys(read, text))
        columns = {names[table.casefold()]: column for table, _, column in parts}
        if not columns.keys() & read:
            raise InputError(f"The period dates no table of this query. Add {read[0]}.COL to it.")
        return cls(period, {name: column for name, column in columns.items() if name in read})

    def restricted(self, relation: Relation) -> Relation:
        """At the tables themselves, so that no join or subquery sees a row of another period."""
        if isinstance(relation, Join):
            return replace(
                relation, left=self.restricted(relation.left), right=self.restricted(relation.right)
            )
        if not isinstance(relation, Table):
            return replace(relation, source=self.restricted(relation.source))
        if relation.name not in self.columns:
            return relation
        day = day_of(self.columns[relation.name])
        ends = Call("ge", (day, Literal(self.period.start))), Call("lt", (day, Literal(self.period.end)))
        return Filter(relation, Call("and", ends))


def dating_of(title: str, column: str, reading: ReadOptions) -> Dating:
    """All that decides which period a row of this source falls in."""
    by = f"the column {name_key(column)}"
    if reading.names:  # given in another order, the same name is another column
        by += f" among {', '.join(map(name_key, reading.names))}"
    if reading.date_format:
        by += f" read as {reading.date_format}"
    return Dating(title, by, loose_key(reading.sheet or "") or None)


def dating_of_alike(layout: Layout, column: str) -> Dating:
    """Holds every table of these columns to one date, since the same rows may come under another name."""
    return dating_of(f"any table with these columns ({layout.digest})", column, ReadOptions())
