"""Small and middling tables read into arrays: public groups, and crowd readings and reports."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.checks import Fault, first_fault, number_faults
from hushstat.compile.parsing import as_number, as_text
from hushstat.dialects import DUCKDB
from hushstat.dialects.words import case
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.options import ReadOptions
from hushstat.sources.readers import open_source
from hushstat.sources.table import OpenTable, shown


@dataclass(frozen=True)
class Coded:
    """A text column: row i holds labels[codes[i]]. Labels are sorted; a missing value has the code -1."""

    codes: NDArray[np.int64]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def tolist(self) -> list[str | None]:
        values: list[str | None] = np.array([*self.labels, None], dtype=object)[self.codes].tolist()
        return values


def column_names(source: object, options: ReadOptions | None = None) -> list[str]:
    with DuckDBSession() as session:
        return list(
            open_source(session.connection, source, options or ReadOptions(), (), names_only=True).columns
        )


def read_columns(
    source: object,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    options: ReadOptions | None = None,
    allow_missing: bool | Collection[str] = False,
) -> dict[str, Any]:
    """Under each name as asked, a `Coded` for text and a float array for numbers, in the source's row order.

    `allow_missing` is for all columns or names some; a missing number is then NaN.
    """
    with DuckDBSession() as session:
        table = session.open(source, options, [*text, *numbers])
        real = {name: table.find(name) for name in (*text, *numbers)}
        faults = [fault for name in numbers for fault in number_faults(table, real[name], session.dialect)]
        if found := first_fault(session, table, faults):
            raise _locate(session, table, found[0])
        columns: dict[str, Any] = {name: _coded(session, table, real[name]) for name in text}
        columns |= {name: _floats(session, table, real[name]) for name in numbers}
    for name, column in columns.items():
        missing = column.codes < 0 if isinstance(column, Coded) else np.isnan(column)
        if missing.any() and not (
            allow_missing if isinstance(allow_missing, bool) else name in allow_missing
        ):
            place = _place(table, int(missing.argmax()), real[name])
            raise InputError(f"{place} has no value. Fill it in or remove the row.")
    return columns


def _place(table: OpenTable, index: int, column: str) -> str:
    return f"In row {index + 1} of {table.label} (not counting the header), column {column!r}"


def _select(table: OpenTable, value: str) -> str:
    return table.query.select({"value": value}).text


def _array(session: DuckDBSession, select: str) -> NDArray[Any]:
    with session.connection.working():
        return np.asarray(session.connection.database.execute(select).fetchnumpy()["value"])


def _locate(session: DuckDBSession, table: OpenTable, fault: Fault) -> InputError:
    offending = _select(table, case((fault.found, DUCKDB.quoted(fault.column))))
    ((index, value),) = session.connection.database.execute(
        f"SELECT rowid, value FROM {session.connection.store(offending)} WHERE value IS NOT NULL "
        "ORDER BY rowid LIMIT 1"
    ).fetchall()
    return InputError(f"{_place(table, index, fault.column)} {fault.explain(shown(value.strip()))}")


def _floats(session: DuckDBSession, table: OpenTable, name: str) -> NDArray[np.float64]:
    number = as_number(DUCKDB.quoted(name), table.columns[name], table.options, session.dialect)
    return _array(session, f"SELECT coalesce(value, 'NaN'::DOUBLE) AS value FROM ({_select(table, number)})")


def _coded(session: DuckDBSession, table: OpenTable, name: str) -> Coded:
    """Text is trimmed once for each spelling, not once for each row."""
    connection, kind, column = session.connection, table.columns[name], DUCKDB.quoted(name)
    written = column if kind is Kind.TEXT else as_text(column, kind, table.options, session.dialect)
    values = connection.store(_select(table, written))
    label = as_text("value", Kind.TEXT, table.options, session.dialect)
    spellings = connection.store(
        f"SELECT value, {label} AS label FROM (SELECT DISTINCT value FROM {values}) "
        "WHERE label IS NOT NULL ORDER BY label"
    )
    labels = _array(session, f"SELECT label AS value FROM {spellings}")
    is_new = np.append(True, labels[1:] != labels[:-1])[: len(labels)]
    # A join loses the order of the rows, so each brings its number along: in one column, which is faster.
    pairs = _array(
        session, f"SELECT (v.rowid << 32) + s.rowid AS value FROM {values} v JOIN {spellings} s USING (value)"
    )
    codes = np.full(_array(session, f"SELECT count(*) AS value FROM {values}")[0], -1)
    codes[pairs >> 32] = (np.cumsum(is_new) - 1)[pairs & 0xFFFFFFFF]
    return Coded(codes, labels[is_new].tolist())
