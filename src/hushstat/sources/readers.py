"""Opening a source on DuckDB: the choice of reader. Only the one that is needed is imported."""

import os
import zlib
from collections.abc import Collection
from dataclasses import replace
from importlib import import_module

import duckdb

from hushstat.errors import InputError
from hushstat.sources.connection import Connection
from hushstat.sources.formats import Format
from hushstat.sources.options import ReadOptions
from hushstat.sources.parts import Reading, combined
from hushstat.sources.paths import is_path, locate
from hushstat.sources.table import OpenTable, shown

_READERS = {
    Format.DELIMITED: ("delimited", "open_delimited"),
    Format.WORKBOOK: ("delimited", "open_workbooks"),
    Format.JSON: ("json_records", "open_json"),
    Format.PARQUET: ("parquet", "open_parquet"),
    Format.ARROW: ("arrow", "open_arrow_files"),
    Format.ORC: ("arrow", "open_arrow_files"),
    Format.DELTA: ("arrow", "open_delta"),
    Format.STATISTICAL: ("statistical", "open_statistical"),
    Format.SQLITE: ("databases", "open_sqlite"),
    Format.DUCKDB: ("databases", "open_duckdb"),
}


def open_source(
    connection: Connection,
    source: object,
    options: ReadOptions,
    wanted: Collection[str] | None,
    person: str | None = None,
    *,
    names_only: bool = False,
) -> OpenTable:
    label = os.fspath(source) if is_path(source) else "the table"
    reading = Reading(connection, options, label, wanted, person, names_only)
    try:
        if not is_path(source):
            from hushstat.sources.frames import frame_part

            return combined(reading, [frame_part(reading, source, label)])
        format, files = locate(source)
        module, reader = _READERS[format]
        table: OpenTable = getattr(import_module(f"hushstat.sources.{module}"), reader)(reading, files)
        return replace(table, is_one_of_several=bool(reading.rivals))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {label}: {getattr(error, 'strerror', None) or error}.") from None
    except UnicodeError:
        raise InputError(
            f"{label} is not {options.encoding or 'UTF-8'} text. Name its encoding, such as "
            "--encoding windows-1252, gbk or utf-16. Several files must all have the same one."
        ) from None
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0].partition("Error: ")[2]
        raise InputError(f"Cannot read {label}: {shown(reason, 300)}") from None
