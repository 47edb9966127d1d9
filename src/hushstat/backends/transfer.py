"""Files and frames on their way to another engine. DuckDB reads them, so they mean the same on all."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.faults import has_row
from hushstat.compile.parsing import as_date, as_timestamp
from hushstat.compile.session import Session
from hushstat.dialects import DUCKDB, Select
from hushstat.dialects.words import between, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

MAX_UPLOADED_ROWS = 1_000_000


def upload_table(
    session: Session,
    source: object,
    options: ReadOptions | None,
    wanted: Collection[str] | None,
    person: str | None,
) -> OpenTable:
    with DuckDBSession() as local:
        table = local.open(source, options, wanted, person)
        kinds = table.chosen_kinds or {"one": Kind.BOOLEAN}
        columns = local.fetch(_rows(local, table, MAX_UPLOADED_ROWS + 1))
    if any(len(values) > MAX_UPLOADED_ROWS for values in columns.values()):
        raise InputError(
            f"{table.label} has over {MAX_UPLOADED_ROWS:,} rows, too many to send to the server. Store it "
            "there, and name it as a table."
        )
    uploaded = {
        name: (kind, values) for (name, kind), values in zip(kinds.items(), columns.values(), strict=True)
    }
    return replace(table, query=session.upload(uploaded))


def as_parquet(local: DuckDBSession, table: OpenTable) -> Path:
    """A copy of the chosen columns, by position, that lasts as long as the session."""
    path = local.connection.new_path()
    local.save(_rows(local, table), path)
    return path


def _rows(local: DuckDBSession, table: OpenTable, limit: int | None = None) -> Select:
    """The chosen columns, in the types that every engine has."""
    outputs = {f"c{i}": _portable(local, table, name) for i, name in enumerate(table.chosen)}
    return table.query.select(outputs or {"one": "TRUE"}, limit=limit)


def require_64_bits(session: Session, table: OpenTable, name: str) -> None:
    """Of integers that go to another engine."""
    if has_row(session, table.query, negated(between(session.dialect.quoted(name), -(2**63), 2**63 - 1))):
        raise InputError(f"In {table.label}, column {name!r} has integers over 64 bits. Save it as text.")


def _portable(local: DuckDBSession, table: OpenTable, name: str) -> str:
    column, kind = DUCKDB.quoted(name), table.columns[name]
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return (as_date if kind is Kind.DATE else as_timestamp)(column, kind, table.options, local.dialect)
    if kind is Kind.INTEGER:
        require_64_bits(local, table, name)
        return DUCKDB.cast(column, kind)
    return DUCKDB.as_double(column) if kind is Kind.NUMBER else column
