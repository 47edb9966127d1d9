"""Opening a source on DuckDB: the choice of reader, and the readers of sources with their own types."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import duckdb

from hushstat.dialects import DUCKDB
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.binding import listed, quoted
from hushstat.sources.connection import Connection
from hushstat.sources.frames import frame_columns, frame_header
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import Format, format_of, is_path, matching_files
from hushstat.sources.table import Choice, OpenTable, choose, shown
from hushstat.sources.text_readers import open_delimited, open_json


def open_source(
    connection: Connection, source: object, options: ReadOptions, wanted: Collection[str] | None
) -> OpenTable:
    label = os.fspath(source) if is_path(source) else "the table"
    try:
        if not is_path(source):
            return _open_frame(connection, source, options, wanted, label)
        files = matching_files(source)
        formats = sorted({format_of(path) for path in files})
        if len(formats) > 1:
            raise InputError(
                f"{label} mixes {' and '.join(formats)} files. Use a pattern that fits one kind."
            )
        reader = {Format.PARQUET: _open_parquet, Format.JSON: open_json}.get(formats[0], open_delimited)
        return reader(connection, files, options, wanted, label)
    except (OSError, EOFError) as error:
        raise InputError(f"Cannot read {label}: {getattr(error, 'strerror', None) or error}.") from None
    except UnicodeError:
        raise InputError(
            f"{label} is not {options.encoding or 'UTF-8'} text, or holds NUL bytes. Name its encoding, such "
            "as --encoding windows-1252, gbk or utf-16."
        ) from None
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0].partition("Error: ")[2]
        raise InputError(f"Cannot read {label}: {shown(reason, 300)}") from None


def _open_parquet(
    connection: Connection,
    files: list[Path],
    options: ReadOptions,
    wanted: Collection[str] | None,
    label: str,
) -> OpenTable:
    paths = listed(files)
    # Folder names such as year=2024 are columns, and text like any other text.
    hive = "hive_partitioning = false" if os.path.isfile(label) else "hive_types_autocast = false"
    scan = f"read_parquet({paths}, union_by_name = true, {hive})"
    described = connection.database.execute(f"SELECT * FROM {scan} LIMIT 0").description
    choice = choose((column[0] for column in described), wanted, label)
    columns = {name: (described[i][0], str(described[i][1])) for name, i in choice.named.items()}
    table = _typed_table(connection, scan, columns, choice, options, label)
    complete = connection.database.execute(
        f"SELECT path_in_schema FROM parquet_metadata({paths}) GROUP BY ALL "
        f"HAVING bool_and(coalesce(stats_null_count = 0, false)) AND count(DISTINCT file_name) = {len(files)}"
    ).fetchall()
    return replace(table, never_null=frozenset(name for (name,) in complete))


def _open_frame(
    connection: Connection, frame: object, options: ReadOptions, wanted: Collection[str] | None, label: str
) -> OpenTable:
    choice = choose(frame_header(frame), wanted, label)
    # With nothing chosen one column still has to carry the number of rows.
    positions = choice.chosen or dict([next(iter(choice.named.items()))])
    view = connection.new_name()
    connection.database.execute("SET pandas_analyze_sample = 0")  # what is left as objects is text
    connection.database.register(view, frame_columns(frame, list(positions.values()), options.decimal))
    described = connection.database.execute(f"SELECT * FROM {view} LIMIT 0").description
    columns = dict.fromkeys(choice.named, ("", "VARCHAR"))
    columns |= {name: (column[0], str(column[1])) for name, column in zip(positions, described, strict=True)}
    return _typed_table(connection, view, columns, choice, options, label)


def _typed_table(
    connection: Connection,
    scan: str,
    columns: dict[str, tuple[str, str]],
    choice: Choice,
    options: ReadOptions,
    label: str,
) -> OpenTable:
    """`columns` gives each column's name in the scan and its type there."""
    kinds = {name: _kind(sql_type) for name, (_, sql_type) in columns.items()}
    outputs = []
    for name in choice.chosen:
        inner, sql_type = columns[name]
        value = quoted(inner)
        if "TIME ZONE" in sql_type:
            connection.database.execute("SET TimeZone = 'UTC'")
        if kinds[name] is Kind.TIMESTAMP:
            value = f"TRY(CAST({value} AS TIMESTAMP))"
        elif kinds[name] is Kind.TEXT and sql_type != "VARCHAR":
            value = f"TRY(CAST({value} AS VARCHAR))"
        outputs.append(f"{value} AS {quoted(name)}")
    view = connection.new_name()
    connection.database.execute(f"CREATE TEMP VIEW {view} AS SELECT {', '.join(outputs) or 1} FROM {scan}")
    return OpenTable(
        DUCKDB.table(view, list(choice.chosen)),
        kinds,
        options,
        label,
        choice.repeated,
        chosen=tuple(choice.chosen),
    )


def _kind(sql_type: str) -> Kind:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP", "UNION", "ENUM")):
        return Kind.TEXT
    if sql_type.endswith(("INT", "INTEGER", ",0)")):
        return Kind.INTEGER
    if sql_type.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return Kind.NUMBER
    if sql_type.startswith("TIMESTAMP"):
        return Kind.TIMESTAMP
    return {"DATE": Kind.DATE, "BOOLEAN": Kind.BOOLEAN}.get(sql_type, Kind.TEXT)
