"""Parquet files, read without trust in their statistics."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from hushstat.errors import InputError
from hushstat.sources.binding import listed, literal
from hushstat.sources.durations import DURATIONS
from hushstat.sources.ids import unfit_id
from hushstat.sources.parts import Column, Part, Reading, combined
from hushstat.sources.paths import folder_values
from hushstat.sources.table import Choice, OpenTable, match

_NULL_FOLDERS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_Field = tuple[str, str | None, int | None, str | None]  # name, type, number of children, annotation


def open_parquet(reading: Reading, files: list[Path]) -> OpenTable:
    schemas: dict[Path, list[_Field]] = defaultdict(list)
    for name, *field in reading.connection.database.execute(
        "SELECT file_name, name, duckdb_type, num_children, concat(converted_type, logical_type) "
        f"FROM parquet_schema({listed(files)}) ORDER BY file_name, column_id"
    ).fetchall():
        schemas[Path(name)].append(tuple(field))
    is_one_file = Path(reading.label).expanduser().is_file()
    folders = {path: {} if is_one_file else folder_values(path) for path in schemas}
    alike: dict[object, list[Path]] = defaultdict(list)
    for path, (_root, *fields) in schemas.items():
        alike[tuple(fields), tuple(folders[path])].append(path)
    parts = [
        _part(reading, reading.label_of(paths[0], files), schemas[paths[0]], {p: folders[p] for p in paths})
        for paths in alike.values()
    ]
    return combined(reading, parts)


def _part(reading: Reading, label: str, schema: list[_Field], files: dict[Path, dict[str, str]]) -> Part:
    database, fields = reading.connection.database, list(_top_level(schema))
    aliases = ", ".join(f"c{i}" for i in range(len(fields)))
    rows = f"read_parquet({listed(files)}, hive_partitioning = false, can_have_nan = true) AS file({aliases})"
    described = database.execute(f"SELECT * FROM {rows} LIMIT 0").description
    complete = database.execute(
        f"SELECT path_in_schema FROM parquet_metadata({listed(files)}) GROUP BY ALL "
        "HAVING bool_and(coalesce(stats_null_count = 0, false))"
    ).fetchall()
    names = [field[0] for field in fields]
    types = [str(column[1]) for column in described]
    columns = [
        Column(_opaque(f"c{i}", types[i]), types[i], (name,) in complete, "Float16" in (annotation or ""))
        for i, (name, _, _, annotation) in enumerate(fields)
    ]
    wide = [i for i, field in enumerate(fields) if types[i] == "DOUBLE" and _is_fractional_decimal(field)]
    for i in wide:
        columns[i] = replace(columns[i], sql=_as_written(columns[i].sql))
    for key in next(iter(files.values())):
        if match(key, names) is None:  # the file's own column says more than a folder's name
            texts = ("NULL" if own[key] in _NULL_FOLDERS else literal(own[key]) for own in files.values())
            names.append(key)
            columns.append(Column(f"CAST([{', '.join(texts)}] AS VARCHAR[])[file_index::BIGINT + 1]"))
    choice = reading.choose(names, label)
    if (person := reading.person_in(choice)) and choice.named[person] in wide:
        raise unfit_id(person, label, "of decimals with over 38 digits")
    for key, notes in database.execute(
        f"SELECT DISTINCT key, value FROM parquet_kv_metadata({listed(files)}) "
        f"WHERE key IN ('pandas', {', '.join(literal(key.decode()) for key in DURATIONS)})"
    ).fetchall():
        if key in DURATIONS:
            _refuse_durations(DURATIONS[key](notes), choice, label)
        else:
            refuse_periods(notes, choice, label)
    for i in choice.chosen.values():
        if i < len(fields) and "MILLIS" in (fields[i][3] or ""):
            # The reader fails on a time too large for microseconds. That must be now, before any charge.
            database.execute(f"SELECT max({columns[i].sql}) IS NULL FROM {rows}").fetchall()
    return Part(label, rows, choice, {name: columns[i] for name, i in choice.named.items()})


def refuse_periods(pandas_notes: bytes, choice: Choice, label: str) -> None:
    """pandas saves January 2024 as the number 648, and says so only in its notes."""
    for column in json.loads(pandas_notes)["columns"] if b"period[" in pandas_notes else ():
        if column["numpy_type"].startswith("period[") and str(column["field_name"]).strip() in choice.chosen:
            raise saved_periods(column["field_name"], label)


def saved_periods(column: str, label: str) -> InputError:
    return InputError(
        f"In {label}, column {column!r} holds periods of pandas, which are saved as numbers. Save them as "
        "dates or text."
    )


def _refuse_durations(durations: Collection[int], choice: Choice, label: str) -> None:
    """They are saved as numbers of a unit that pandas picks by the values, so it can differ between files."""
    for name in (name for name, position in choice.chosen.items() if position in durations):
        raise InputError(
            f"In {label}, column {name!r} holds durations, which are saved without their unit. Save them as "
            "numbers of seconds or days."
        )


def _opaque(column: str, sql_type: str) -> str:
    """The same values, behind a call that the optimiser does not look through.

    It would skip rows, drop tests and narrow types by the column's recorded least and greatest value. Writers
    leave NaN out of those, and some get them wrong. Unlike TRY, ltrim keeps text in its fast dictionary form.
    """
    return f"ltrim({column}, '')" if sql_type == "VARCHAR" else f"TRY({column})"


def _as_written(double: str) -> str:
    """DuckDB misses a decimal of over 38 digits by a few bits: 11 becomes 11.000000000000002.

    That is undone for the numbers of up to 15 digits, which a double keeps.
    """
    short = f"CAST(format('{{:.15g}}', {double}) AS DOUBLE)"
    return f"if(abs({double}) < 1e15 AND abs({short} - {double}) <= 5e-16 * abs({double}), {short}, {double})"


def _is_fractional_decimal(field: _Field) -> bool:
    annotation = field[3] or ""
    return "DECIMAL" in annotation and "scale=0," not in annotation


def _top_level(schema: list[_Field]) -> Iterator[_Field]:
    """A schema lists its root, and then each field followed by its descendants."""
    descendants = 0
    for field in schema[1:]:
        if descendants:
            descendants -= 1
        else:
            yield field
        descendants += field[2] or 0
