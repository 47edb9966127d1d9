"""A table in a SQLite or DuckDB file, which is opened only for reading."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from hushstat.errors import InputError
from hushstat.sources.binding import literal, quoted
from hushstat.sources.frames import lists_part
from hushstat.sources.ids import respelled_id
from hushstat.sources.parts import Part, Reading, combined, stored_part
from hushstat.sources.table import OpenTable, match, shown


def open_sqlite(reading: Reading, files: list[Path]) -> OpenTable:
    parts = []
    for path in files:
        label = reading.label_of(path, files)
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
                parts.append(_sqlite_part(reading, database, label))
        except sqlite3.Error as error:
            raise InputError(f"Cannot read {label}: {shown(str(error), 200)}.") from None
    return combined(reading, parts)


def _sqlite_part(reading: Reading, database: sqlite3.Connection, label: str) -> Part:
    """SQLite gives each value a type of its own, so all are read as text."""
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name"
    tables = {}
    for (name,) in database.execute(listing).fetchall():
        try:
            no_rows = database.execute(f"SELECT * FROM {quoted(name)} LIMIT 0")
            tables[name] = [column[0] for column in no_rows.description]
        except sqlite3.OperationalError as error:
            if "no such module" not in str(error):  # as for an index that an extension keeps
                raise
    table = _chosen_table(reading, tables, label)
    choice, names = reading.choose(tables[table], label), list(map(quoted, tables[table]))
    if person := reading.person_in(choice):
        column = names[choice.named[person]]
        differ = f"count(DISTINCT {column}) <> count(DISTINCT {column} COLLATE BINARY)"
        if database.execute(f"SELECT {differ} FROM {quoted(table)}").fetchone()[0]:
            raise respelled_id(person, label)
    outputs = ", ".join(names[p] for p in choice.positions)
    rows = database.execute(f"SELECT {outputs} FROM {quoted(table)} LIMIT {0 if reading.names_only else -1}")
    return lists_part(reading, label, choice, list(zip(*rows, strict=True)) or [()] * len(choice.positions))


def open_duckdb(reading: Reading, files: list[Path]) -> OpenTable:
    database, parts = reading.connection.database, []
    for path in files:
        attached = reading.connection.new_name()
        database.execute(f"ATTACH {literal(path)} AS {attached} (TYPE duckdb, READ_ONLY)")
        try:
            parts.append(_duckdb_part(reading, attached, reading.label_of(path, files)))
        finally:
            database.execute(f"DETACH {attached}")
    return combined(reading, parts)


def _duckdb_part(reading: Reading, attached: str, label: str) -> Part:
    """Views are left out: one could read any other file, whose changes would pass unnoticed."""
    connection = reading.connection
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    places = {}
    for schema, name, column, sql_type in connection.database.execute(
        "SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns() "
        "SEMI JOIN duckdb_tables() USING (database_name, schema_name, table_name) "
        f"WHERE database_name = '{attached}' ORDER BY schema_name, table_name, column_index"
    ).fetchall():
        known_as = name if schema == "main" else f"{schema}.{name}"
        tables[known_as][column], places[known_as] = sql_type, f"{attached}.{quoted(schema)}.{quoted(name)}"
    table = _chosen_table(reading, {name: list(columns) for name, columns in tables.items()}, label)
    choice, names = reading.choose(tables[table], label), list(map(quoted, tables[table]))
    # Through bytes, text loses its collation, under which one row would choose the spelling of a key.
    values = [
        f"decode(encode({name}))" if sql_type.split()[0] == "VARCHAR" else name
        for name, sql_type in zip(names, tables[table].values(), strict=True)
    ]
    if person := reading.person_in(choice):
        own, plain = names[choice.named[person]], values[choice.named[person]]
        spellings = f"(SELECT count(DISTINCT {plain}) AS n FROM {places[table]} GROUP BY {own})"
        if own != plain and connection.has_row(spellings, "n > 1"):
            raise respelled_id(person, label)
    outputs = ", ".join(f"{values[p]} AS c{p}" for p in choice.positions)
    stored = connection.store(f"SELECT {outputs} FROM {places[table]} WHERE {not reading.names_only}")
    return stored_part(reading, label, choice, stored)


def _chosen_table(reading: Reading, tables: Mapping[str, list[str]], label: str) -> str:
    """The table that is named, or else the only one that has the wanted columns."""
    if not tables:
        raise InputError(f"{label} holds no table.")
    if reading.options.sheet:
        found = list(filter(None, [match(reading.options.sheet, tables)]))
    else:
        wanted, person = reading.wanted or (), reading.person
        reading.note_rivals([t for t, own in tables.items() if not person or match(person, own)])
        found = [t for t, own in tables.items() if len(tables) == 1 or all(match(w, own) for w in wanted)]
    if len(found) != 1:
        raise InputError(
            f"Say which table of {label} to read with --sheet: {shown(', '.join(tables), 300)}. For a list "
            "of groups, save that table alone."
        )
    return found[0]
