"""CSV, workbooks and JSON. Every value is read as text, so that no row decides the type of another."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import duckdb

from hushstat.cell_text import FORMULA_START
from hushstat.dialects import DUCKDB
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.binding import listed, literal, quoted
from hushstat.sources.connection import Connection
from hushstat.sources.header import MAX_LINE_BYTES, Header, find_header
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import Format, format_of, is_gzip
from hushstat.sources.table import Choice, OpenTable, choose
from hushstat.sources.text import copy_as_utf8, copy_sheet_as_csv, copy_with_tidy_lines, open_text


def open_delimited(
    connection: Connection,
    files: list[Path],
    options: ReadOptions,
    wanted: Collection[str] | None,
    label: str,
) -> OpenTable:
    labels = {
        _as_utf8(connection, path, options, wanted or ()): label if len(files) == 1 else str(path)
        for path in files
    }
    try:
        return _open_csv(connection, labels, options, wanted, label)
    except duckdb.InvalidInputException:
        pass  # the engine takes neither mixed line ends nor lines of spaces, which edits by hand leave
    labels = {copy_with_tidy_lines(path, connection.new_path()): name for path, name in labels.items()}
    try:
        return _open_csv(connection, labels, options, wanted, label)
    except duckdb.InvalidInputException as error:
        raise _explain(str(error), labels) from None


def _open_csv(
    connection: Connection,
    labels: dict[Path, str],
    options: ReadOptions,
    wanted: Collection[str] | None,
    label: str,
) -> OpenTable:
    by_header: dict[tuple[Header, bool], list[Path]] = defaultdict(list)
    for path, own_label in labels.items():
        with open_text(path) as text:
            start = "".join(text.readline(MAX_LINE_BYTES) for _ in range(100))
        if "\0" in start:
            raise UnicodeError
        by_header[find_header(start, wanted or (), own_label), is_gzip(path)].append(path)
    headers = [header for header, _ in by_header]
    choice = choose(headers[0].names, wanted, label)
    scans = []
    for header, paths in zip(headers, by_header.values(), strict=True):
        own = choose(header.names, choice.chosen, labels[paths[0]])
        table = _table("empty", own, options, labels[paths[0]])
        scans.append(_scan_csv(paths, header, {name: own.named[table.find(name)] for name in choice.chosen}))
    name = _load(connection, " UNION ALL ".join(scans), choice)
    return _table(name, choice, options, label, any(header.separator == ";" for header in headers))


def open_json(
    connection: Connection,
    files: list[Path],
    options: ReadOptions,
    wanted: Collection[str] | None,
    label: str,
) -> OpenTable:
    # The engine takes no byte-order mark in JSON, so those files are copied like other encodings.
    paths = [copy_as_utf8(path, options.encoding, connection.new_path()) for path in files]
    try:
        records = connection.store(
            f"SELECT json FROM read_json_objects({listed(paths)}, format = 'auto', "
            f"maximum_object_size = {MAX_LINE_BYTES})"
        )
    except duckdb.InvalidInputException as error:
        record = re.search("(?:record/value|line) ([0-9]+)", str(error))
        raise InputError(
            f"{label} is not valid JSON{f' near record {record[1]}' if record else ''}. It needs one object "
            f"on each line, or one list of objects, each of at most {MAX_LINE_BYTES:,} bytes."
        ) from None
    if _is_our_result(connection, records):
        records = connection.store(f"SELECT unnest(json_extract(json, '$.rows[*]')) AS json FROM {records}")
    keys = connection.database.execute(
        "SELECT key FROM (SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place "
        f"FROM (SELECT DISTINCT json_keys(json) AS keys FROM {records})) "
        "GROUP BY key ORDER BY min(place), key"
    ).fetchall()
    choice = choose((key for (key,) in keys), wanted, label)
    outputs = []
    for name, position in choice.chosen.items():
        pointer = literal("/" + keys[position][0].replace("~", "~0").replace("/", "~1"))
        value = f"json_extract_string(json, {pointer})"
        if options.decimal == ",":  # JSON's own numbers have a point whatever its strings have
            value = f"if(json_type(json, {pointer}) = 'DOUBLE', replace({value}, '.', ','), {value})"
        outputs.append(f"{value} AS {quoted(name)}")
    name = _load(connection, f"SELECT {', '.join(outputs) or 1} FROM {records}", choice)
    return _table(name, choice, options, label)


def _is_our_result(connection: Connection, records: str) -> bool:
    marks = "json_exists(json, '/format_version') AND json_type(json, '/rows') = 'ARRAY'"
    return connection.database.execute(f"SELECT {marks} FROM {records} LIMIT 2").fetchall() == [(True,)]


def _as_utf8(connection: Connection, path: Path, options: ReadOptions, wanted: Collection[str]) -> Path:
    target = connection.new_path()
    if format_of(path) is Format.WORKBOOK:
        return copy_sheet_as_csv(path, options, wanted, target)
    return copy_as_utf8(path, options.encoding, target) if options.encoding else path


def _scan_csv(paths: list[Path], header: Header, positions: dict[str, int]) -> str:
    cells = [f"c{position}" for position in range(len(header.names))]
    guarded = literal(f"^'({FORMULA_START})")
    outputs = ", ".join(
        f"if(c{p} BETWEEN '''' AND '(', regexp_replace(c{p}, {guarded}, '\\1'), c{p}) AS {quoted(name)}"
        for name, p in positions.items()
    )
    types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
    compression = "gzip" if is_gzip(paths[0]) else "none"
    return (
        f"SELECT {outputs or 1} FROM read_csv({listed(paths)}, auto_detect = false, header = false, "
        f"skip = {header.lines}, delim = {literal(header.separator)}, quote = '\"', escape = '\"', "
        f"columns = {{{types}}}, max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false, "
        f"compression = '{compression}') "
        f"WHERE CASE WHEN c0 >= '!' THEN true ELSE trim(concat({', '.join(cells)})) <> '' END"
    )


def _load(connection: Connection, select: str, choice: Choice) -> str:
    if choice.chosen:
        return connection.store(select)
    name = connection.new_name()
    connection.database.execute(f"CREATE TEMP VIEW {name} AS {select}")
    return name


def _table(
    name: str, choice: Choice, options: ReadOptions, label: str, semicolons: bool = False
) -> OpenTable:
    kinds = dict.fromkeys(choice.named, Kind.TEXT)
    return OpenTable(
        DUCKDB.table(name, list(choice.chosen)),
        kinds,
        options,
        label,
        choice.repeated,
        has_semicolons=semicolons,
        chosen=tuple(choice.chosen),
    )


def _explain(message: str, labels: dict[Path, str]) -> Exception:
    if "Invalid unicode" in message:
        return UnicodeError()
    label = next(
        (label for path, label in labels.items() if f"{path}\n" in message), next(iter(labels.values()))
    )
    line = re.search(r"Error on Line: ([0-9]+)", message)
    place = f"Line {line[1]} of {label}" if line else label
    if widths := re.search(r"Expected Number of Columns: ([0-9]+) Found: ([0-9]+)", message):
        amount = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return InputError(
            f"{place} has {amount} cells than the header's {widths[1]}. Remove notes from the table, and "
            "put quotes around values that hold the separator."
        )
    if "Maximum line size" in message:
        return InputError(f"{place} is longer than {MAX_LINE_BYTES:,} bytes. Look for a quote left open.")
    return InputError(f"{place} is not valid CSV. Look for a quote left open or not doubled.")
