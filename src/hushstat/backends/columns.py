"""Small and middling tables read into arrays: public groups, and crowd readings and reports."""

import secrets
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.checks import check_columns, number_faults
from hushstat.compile.faults import Fault, first_fault
from hushstat.compile.id_faults import NO_IDS
from hushstat.compile.parsing import as_number, as_text
from hushstat.dialects import DUCKDB
from hushstat.dialects.words import case
from hushstat.errors import InputError
from hushstat.records import record
from hushstat.sources.options import ReadOptions
from hushstat.sources.readers import open_source
from hushstat.sources.table import OpenTable, shown

_ROWS_AT_ONCE = 2**16  # so that their arrays stay in the processor's cache


@record
class Coded:
    """A text column: row i holds labels[codes[i]]. Labels are sorted; a missing value has the code -1."""

    codes: NDArray[np.int64]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def tolist(self) -> list[str | None]:
        values: list[str | None] = np.array([*self.labels, None], dtype=object)[self.codes].tolist()
        return values


def column_names(
    source: object, options: ReadOptions | None = None, wanted: Collection[str] = ()
) -> list[str]:
    """`wanted` are some of them, by which to find the sheet and the header."""
    with DuckDBSession() as session:
        table = open_source(session.connection, source, options or ReadOptions(), wanted, names_only=True)
        return list(table.columns)


def read_columns(
    source: object,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    options: ReadOptions | None = None,
    allow_missing: bool | Collection[str] = False,
    person: str | None = None,
) -> dict[str, Any]:
    """Under each name as asked, a `Coded` for text and a float array for numbers, in the source's row order.

    `allow_missing` is for all columns or names some; a missing number is then NaN.
    """
    with DuckDBSession() as session:
        table = session.open(source, options, [*text, *numbers], person)
        real = {name: table.find(name) for name in (*text, *numbers)}
        if person:  # NA may be someone's initials, and an empty id is reported below with its row
            check_columns(session, table, required=[person], left_out=NO_IDS)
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
    """Text is made once for each distinct value. Rows come as hashes, which is faster than a join."""
    column = DUCKDB.quoted(name)
    label = as_text(column, table.columns[name], table.options, session.dialect)
    distinct = table.query.select(name, group_by=[column])
    key = f"hash({column})"
    while True:
        # Blank labels come last. A filter on them would be moved before the grouping, and trim every row.
        spellings = session.connection.store(
            f"SELECT * FROM ({distinct.select({'key': key, 'label': label}).text}) ORDER BY label NULLS LAST"
        )
        keys = _array(session, f"SELECT key AS value FROM {spellings}")
        labels = _array(session, f"SELECT label AS value FROM {spellings} WHERE label IS NOT NULL")
        is_new = np.append(True, labels[1:] != labels[:-1])[: len(labels)]
        codes = np.append(np.cumsum(is_new) - 1, np.full(len(keys) - len(labels), -1))
        order = np.argsort(keys)
        keys, codes = keys[order], codes[order]
        if not ((keys[1:] == keys[:-1]) & (codes[1:] != codes[:-1])).any():
            break
        # Names can be made to share the engine's quick hash, but not one with a secret in it.
        key = f"coalesce(md5_number_lower('{secrets.token_hex()}' || {label}), 0)"
    wanted = _array(session, _select(table, key))
    places = _places_among(keys, wanted)
    if places is None:
        raise InputError(f"{table.label} changed while it was read. Try again.")
    return Coded(codes.take(places), labels[is_new].tolist())


def _places_among(keys: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> NDArray[np.intp] | None:
    """Where each wanted hash is among the sorted `keys`; None if one is not. Leading bits find most."""
    if not len(keys):
        return None if len(wanted) else np.zeros(0, np.intp)
    bits = len(keys).bit_length() + 2
    by_start = np.zeros(2**bits, np.int32)
    by_start[(keys >> 64 - bits).view(np.int64)] = np.arange(len(keys))
    places = np.empty(len(wanted), np.intp)
    for start in range(0, len(wanted), _ROWS_AT_ONCE):
        some = wanted[start : start + _ROWS_AT_ONCE]
        found = by_start.take((some >> 64 - bits).view(np.int64))
        rest = np.flatnonzero(keys.take(found) != some)
        found[rest] = np.searchsorted(keys, some[rest]).clip(max=len(keys) - 1)
        if (keys.take(found[rest]) != some[rest]).any():
            return None
        places[start : start + _ROWS_AT_ONCE] = found
    return places
