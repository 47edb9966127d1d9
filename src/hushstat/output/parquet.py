"""Parquet output through DuckDB, so that it needs no extra."""

from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any

import duckdb

from hushstat.sources.binding import literal, packed, quoted, unpacked

_TYPES: dict[type, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    date: "DATE",
    datetime: "TIMESTAMP",
}


def write_parquet(columns: Mapping[str, Any], path: Path, metadata: str) -> None:
    lists = [column.tolist() if hasattr(column, "tolist") else list(column) for column in columns.values()]
    outputs = ", ".join(
        f"{unpacked(_type_of(values))} AS {quoted(name)}" for name, values in zip(columns, lists, strict=True)
    )
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as database:
            database.execute("SET enable_progress_bar = false")
            database.execute(
                f"COPY (SELECT {outputs}) TO {literal(path)} "
                f"(FORMAT parquet, KV_METADATA {{hushstat: {literal(metadata)}}})",
                [packed([value if value == value else None for value in values]) for values in lists],
            )
    except duckdb.IOException as error:
        raise OSError(str(error)) from None


def _type_of(values: list[Any]) -> str:
    kinds = set(map(type, values)) - {type(None)}
    types = {next((_TYPES[base] for base in kind.__mro__ if base in _TYPES), "VARCHAR") for kind in kinds}
    if types == {"BIGINT"} and all(value is None or -(2**63) <= value < 2**63 for value in values):
        return "BIGINT"
    if types <= {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    return types.pop() if len(types) == 1 else "VARCHAR"
