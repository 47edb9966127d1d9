"""JSON records. Every value is read as text, and each record by its own keys."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import duckdb

from hushstat.errors import InputError
from hushstat.sources.binding import listed, literal, quoted
from hushstat.sources.header import MAX_COLUMNS, MAX_LINE_BYTES, loose_key, name_key
from hushstat.sources.ids import is_rounded, unfit_id
from hushstat.sources.parts import Column, Part, Reading, combined
from hushstat.sources.table import OpenTable, match, missing_column, repeated_header, shown
from hushstat.sources.text import copy_as_utf8

_MAX_SPELLINGS = 100  # of one key
_END_BYTES = 1 << 16


def open_json(reading: Reading, files: list[Path]) -> OpenTable:
    connection, label = reading.connection, reading.label
    # The engine takes no byte-order mark in JSON, so those files are copied like other encodings.
    copies = {copy_as_utf8(path, reading.options.encoding, connection.new_path()): path for path in files}
    records = _records(reading, list(copies))
    for copy, path in copies.items():
        _require_closed_list(copy, reading.label_of(path, files))
    spellings: dict[str, list[str]] = defaultdict(list)
    for (key,) in connection.database.execute(
        "SELECT key FROM (SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place "
        f"FROM (SELECT DISTINCT json_keys(json) AS keys FROM {records})) "
        "GROUP BY key ORDER BY min(place), key"
    ).fetchall():
        spellings[loose_key(key)].append(key)
    if not spellings:
        raise InputError(f'{label} holds no record with a key. It needs objects such as {{"id": 1}}.')
    # A wanted column takes the name that was asked for, since any record could bring another spelling.
    asked: dict[str, dict[str, str]] = defaultdict(dict)
    for name in reading.wanted or ():
        asked[loose_key(name)].setdefault(name_key(name), name)
    names = [name for loose in spellings if loose in asked for name in asked[loose].values()]
    others = [keys[0] for loose, keys in spellings.items() if loose not in asked]
    choice = reading.choose([*names, *others][:MAX_COLUMNS], label)
    columns = {
        name: Column(_value(name, spellings[loose_key(name)], reading.options.decimal))
        for name in choice.chosen
    }
    if connection.has_row(records, "NOT starts_with(json, '{')"):
        raise InputError(f'{label} holds a value that is no object. Every record must be like {{"id": 1}}.')
    for name in choice.chosen:
        _refuse_repeated_key(reading, records, name, spellings[loose_key(name)])
    table = combined(reading, [Part(label, records, choice, columns)], store=True)
    if not reading.names_only:
        keys = {name: spellings[loose_key(name)] for name in choice.chosen or choice.named}
        _refuse_nesting(reading, records, keys, table)
        if len(files) > 1:
            _refuse_renamed_keys(reading, records, copies, choice.chosen)
    return table


def _require_closed_list(path: Path, label: str) -> None:
    """The engine takes a list that breaks off after any record."""
    with path.open("rb") as file:
        start = file.read(_END_BYTES).lstrip()
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        if start.startswith(b"[") and not file.read().rstrip().endswith(b"]"):
            raise InputError(f"{label} seems cut off: its list has no closing ]. Export it again.")


def _refuse_repeated_key(reading: Reading, records: str, name: str, keys: list[str]) -> None:
    """Questions about Pay and about pay are one question, so no record may tell them apart.

    A record may tell net_pay from netPay, but then one cannot stand for the other in the next record.
    """

    def held(some: Collection[str]) -> str:
        return f"({' + '.join(f'json_exists(json, {_pointer(key)})::INTEGER' for key in some)})"

    close, has_row = [key for key in keys if name_key(key) == name_key(name)], reading.connection.has_row
    close = close or keys
    if len(close) > 1 and has_row(records, f"{held(close)} > 1"):
        raise repeated_header(name, reading.label)
    for other in (key for key in keys if key not in close):
        if all(has_row(records, f"{held([other])} > 0 AND {held(close)} {test}") for test in ("> 0", "= 0")):
            raise InputError(
                f"In {reading.label}, {shown(other)!r} and {name!r} are different columns, and some records "
                f"lack {name!r}. Rename one, or write null for a missing value."
            )


def _refuse_nesting(reading: Reading, records: str, keys: dict[str, list[str]], table: OpenTable) -> None:
    """A file that is one object around its table would be read as one row."""
    connection = reading.connection

    def is_nested(rows: str, names: Collection[str]) -> bool:
        pointers = ", ".join(_pointer(key) for name in names for key in keys[name])
        return connection.has_row(rows, f"list_has_any(json_type(json, [{pointers}]), ['OBJECT', 'ARRAY'])")

    alone = f"(SELECT any_value(json) AS json FROM {records} GROUP BY filename HAVING count(*) = 1)"
    if is_nested(alone, keys):
        raise InputError(
            f"{reading.label} has a file that is one object with lists or objects inside, which would count "
            "as one row. Save the records alone, as pandas does with to_json(orient='records')."
        )
    if person := reading.person and match(reading.person, table.chosen):
        may_be = f"starts_with({quoted(person)}, '{{') OR starts_with({quoted(person)}, '[')"
        if connection.has_row(f"({table.query.text})", may_be) and is_nested(records, [person]):
            raise unfit_id(person, reading.label, "object or list")


def _refuse_renamed_keys(
    reading: Reading, records: str, copies: dict[Path, Path], names: Collection[str]
) -> None:
    """Writers leave out a key that has no value, so a file may lack one, unless it has another of its own."""
    found = reading.connection.database.execute(
        f"SELECT filename, list(DISTINCT key) FROM (SELECT filename, unnest(keys) AS key "
        f"FROM (SELECT DISTINCT filename, json_keys(json) AS keys FROM {records})) GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    files = {copies[Path(copy)]: {loose_key(key): key for key in keys} for copy, keys in found}
    for name in names:
        usual = {key for keys in files.values() if loose_key(name) in keys for key in keys}
        for path, keys in files.items():
            if keys.keys() - usual:
                raise missing_column(name, sorted(keys.values()), str(path))


def _pointer(key: str) -> str:
    return literal("/" + key.replace("~", "~0").replace("/", "~1"))


def _value(name: str, keys: list[str], decimal: str | None) -> str:
    """Of the keys that a record has, the one closest to the name."""
    if len(keys) > _MAX_SPELLINGS:
        raise InputError(f"The key {name!r} is spelled in over {_MAX_SPELLINGS} ways. Give it one spelling.")
    branches = []
    for key in sorted(keys, key=lambda key: (name_key(key) != name_key(name), key)):
        pointer = _pointer(key)
        text = f"json_extract_string(json, {pointer})"
        # The number 7.0 is the id 7, but a rounded one must show that it is a float. JSON's own numbers have
        # a point whatever its strings have.
        whole = f"regexp_replace({text}, '[.]0+$', '')"
        plain = f"if({is_rounded(f'TRY_CAST({text} AS DOUBLE)')}, {text}, {whole})"
        number = f"replace({plain}, '.', {literal(decimal or '.')})"
        value = f"if(json_type(json, {pointer}) = 'DOUBLE', {number}, {text})"
        if len(keys) == 1:
            return value
        branches.append(f"WHEN json_exists(json, {pointer}) THEN {value}")
    return f"CASE {' '.join(branches)} END"


def _records(reading: Reading, paths: list[Path]) -> str:
    connection = reading.connection
    try:
        records = connection.store(
            f"SELECT json, {'filename' if len(paths) > 1 else 'NULL AS filename'} "
            f"FROM read_json_objects({listed(paths)}, format = 'auto', "
            f"hive_partitioning = false, maximum_object_size = {MAX_LINE_BYTES})"
        )
    except duckdb.InvalidInputException as error:
        record = re.search("(?:record/value|line) ([0-9]+)", str(error))
        raise InputError(
            f"{reading.label} is not valid JSON{f' near record {record[1]}' if record else ''}. It needs one "
            f"object on each line, or one list of objects, each of at most {MAX_LINE_BYTES:,} bytes."
        ) from None
    has_rows = "json_exists(json, '/format_version') AND json_type(json, '/rows') = 'ARRAY'"
    is_our_result = f"""coalesce(CASE WHEN contains(json, '"format_version"') THEN {has_rows} END, false)"""
    if not connection.has_row(records, is_our_result):
        return records
    # Privacy: or one record would decide whether the others are rows, or tables of rows.
    if connection.has_row(records, f"NOT {is_our_result}"):
        raise InputError(
            f"{reading.label} mixes results of --out, which have the keys format_version and rows, with "
            "other records. Keep them apart, or rename one of those keys."
        )
    return connection.store(
        f"SELECT unnest(json_extract(json, '$.rows[*]')) AS json, filename FROM {records}"
    )
