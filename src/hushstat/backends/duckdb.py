"""The embedded engine, for files and frames."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np
from numpy.typing import NDArray

from hushstat.backends.arrays import fetched
from hushstat.dialects import DUCKDB, Dialect, Select
from hushstat.errors import EngineError, InputError
from hushstat.kinds import Kind
from hushstat.sources.binding import literal, packed, quoted, unpacked
from hushstat.sources.connection import Connection
from hushstat.sources.options import ReadOptions
from hushstat.sources.readers import open_source
from hushstat.sources.table import OpenTable

# NumPy would round wider integers and decimals to floats.
EXACT_IN_NUMPY = {"BIGINT", "INTEGER", "DOUBLE", "BOOLEAN", "VARCHAR", "DATE", "TIMESTAMP"}


class DuckDBSession:
    dialect: Dialect = DUCKDB

    def __init__(self) -> None:
        self.connection = Connection()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(
        self,
        source: object,
        options: ReadOptions | None = None,
        wanted: Collection[str] | None = None,
        person: str | None = None,
    ) -> OpenTable:
        """Text formats are scanned here, once, for the wanted columns."""
        return open_source(self.connection, source, options or ReadOptions(), wanted, person)

    def fetch(self, query: Select) -> dict[str, NDArray[Any]]:
        try:
            return self.connection.run(lambda: self._fetch(query.text))
        except _READ_ERRORS:
            raise _unreadable() from None

    def _fetch(self, select: str) -> dict[str, NDArray[Any]]:
        result = self.connection.database.execute(select)
        types = {column[0]: str(column[1]) for column in result.description}
        if set(types.values()) <= EXACT_IN_NUMPY:
            return {name: _plain(values, types[name]) for name, values in result.fetchnumpy().items()}
        rows = result.fetchall()
        return {
            name: fetched([row[i] for row in rows], types[name] == "BIGINT") for i, name in enumerate(types)
        }

    def keep(self, query: Select) -> Select:
        try:
            return self.dialect.table(self.connection.store(query.text), query.columns)
        except _READ_ERRORS:
            raise _unreadable() from None

    def save(self, query: Select, path: Path) -> None:
        try:
            with self.connection.working():
                self.connection.database.execute(f"COPY ({query.text}) TO {literal(path)} (FORMAT parquet)")
        except _READ_ERRORS:
            raise _unreadable() from None

    def upload(self, columns: Mapping[str, tuple[Kind, Sequence[Any] | NDArray[Any]]]) -> Select:
        if all(_is_numeric_array(*column) for column in columns.values()):  # far faster than as text
            view = self.connection.register({name: np.array(values) for name, (_, values) in columns.items()})
            stored = self.connection.store(f"SELECT * FROM {view}")
            self.connection.database.unregister(view)
            return self.dialect.table(stored, list(columns))
        outputs = ", ".join(
            f"{unpacked(DUCKDB.types[kind])} AS {quoted(name)}" for name, (kind, _) in columns.items()
        )
        lists = (packed(values) for _, values in columns.values())
        return self.dialect.table(self.connection.store(f"SELECT {outputs}", *lists), list(columns))

    def close(self) -> None:
        self.connection.close()


_READ_ERRORS = (duckdb.IOException, duckdb.InvalidInputException)


def _is_numeric_array(kind: Kind, values: object) -> bool:
    """Of the engine's own type for that kind. It would read NaN in an array as null."""
    dtype = {Kind.INTEGER: "int64", Kind.NUMBER: "float64"}.get(kind)
    return type(values) is np.ndarray and values.dtype.name == dtype and not np.isnan(values).any()


def _unreadable() -> InputError:
    # DuckDB's own message may quote a value.
    return EngineError("The source is damaged or changed while it was read, or the temporary folder is full.")


def _plain(values: Any, sql_type: str) -> NDArray[Any]:
    data: NDArray[Any] = np.asarray(values)
    nulls = getattr(values, "mask", np.False_)
    if data.dtype == np.int64 and not nulls.any():
        return data
    data = (data.astype("datetime64[D]") if sql_type == "DATE" else data).astype(object)
    data[nulls] = None
    return data
