"""JSON records. Every value is read as text, and each record by its own keys."""

import re
from collections import defaultdict
from pathlib import Path

import duckdb

from hushstat.errors import InputError
from hushstat.sources.binding import listed, literal
from hushstat.sources.header import MAX_COLUMNS, MAX_LINE_BYTES, loose_key, name_key
from hushstat.sources.parts import Column, Part, Reading, combined
from hushstat.sources.table import OpenTable
from hushstat.sources.text import copy_as_utf8

_MAX_SPELLINGS = 100  # of one key


def open_json(reading: Reading, files: list[Path]) -> OpenTable:
    connection, label = reading.connection, reading.label
    records = _records(reading, files)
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
    return combined(reading, [Part(label, records, choice, columns)], store=True)


def _value(name: str, keys: list[str], decimal: str | None) -> str:
    """Of the keys that a record has, the one closest to the name."""
    if len(keys) > _MAX_SPELLINGS:
        raise InputError(f"The key {name!r} is spelled in over {_MAX_SPELLINGS} ways. Give it one spelling.")
    branches = []
    for key in sorted(keys, key=lambda key: (key != name, name_key(key) != name_key(name), key)):
        pointer = literal("/" + key.replace("~", "~0").replace("/", "~1"))
        text = f"json_extract_string(json, {pointer})"
        # The number 7.0 is the id 7. JSON's own numbers have a point whatever its strings have.
        number = f"replace(regexp_replace({text}, '[.]0+$', ''), '.', {literal(decimal or '.')})"
        value = f"if(json_type(json, {pointer}) = 'DOUBLE', {number}, {text})"
        if len(keys) == 1:
            return value
        branches.append(f"WHEN json_exists(json, {pointer}) THEN {value}")
    return f"CASE {' '.join(branches)} END"


def _records(reading: Reading, files: list[Path]) -> str:
    connection = reading.connection
    # The engine takes no byte-order mark in JSON, so those files are copied like other encodings.
    paths = [copy_as_utf8(path, reading.options.encoding, connection.new_path()) for path in files]
    try:
        records = connection.store(
            f"SELECT json FROM read_json_objects({listed(paths)}, format = 'auto', "
            f"hive_partitioning = false, maximum_object_size = {MAX_LINE_BYTES})"
        )
    except duckdb.InvalidInputException as error:
        record = re.search("(?:record/value|line) ([0-9]+)", str(error))
        raise InputError(
            f"{reading.label} is not valid JSON{f' near record {record[1]}' if record else ''}. It needs one "
            f"object on each line, or one list of objects, each of at most {MAX_LINE_BYTES:,} bytes."
        ) from None
    is_our_result = "json_exists(json, '/format_version') AND json_type(json, '/rows') = 'ARRAY'"
    if connection.database.execute(f"SELECT {is_our_result} FROM {records} LIMIT 2").fetchall() == [(True,)]:
        return connection.store(f"SELECT unnest(json_extract(json, '$.rows[*]')) AS json FROM {records}")
    return records
