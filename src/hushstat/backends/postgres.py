"""PostgreSQL as the engine. A release is one transaction, on one snapshot, and is always rolled back."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from numpy.typing import NDArray

from hushstat.backends.arrays import as_list, fetched
from hushstat.dialects import POSTGRES, Dialect, Select
from hushstat.errors import EngineError, InputError
from hushstat.extras import require
from hushstat.kinds import Kind
from hushstat.sources.ids import bytes_as_id, is_rounded, respelled_id, rounded_id, unfit_id
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import PostgresTable, home_engine, postgres_table
from hushstat.sources.table import OpenTable, choose, match, shown

_OLDEST_SERVER = 15
_CONNECT_SECONDS = "10"
_BIGINT = 20
_WHOLE_NUMERIC = "whole numeric"  # of at most 38 digits
_KIND_OF_TYPE = {
    **dict.fromkeys(("smallint", "integer", "bigint", _WHOLE_NUMERIC), Kind.INTEGER),
    **dict.fromkeys(("real", "double precision", "numeric", "money"), Kind.NUMBER),
    **dict.fromkeys(("timestamp without time zone", "timestamp with time zone"), Kind.TIMESTAMP),
    "date": Kind.DATE,
    "boolean": Kind.BOOLEAN,
}
_TEXT_IDS = ("text", "character varying", "character", "bpchar", "name", "uuid", "inet", "macaddr", "oid")
# These decide what a query means. They last until the transaction ends.
_FIXED_SETTINGS = {
    "standard_conforming_strings": "on",
    "extra_float_digits": "1",
    "DateStyle": "ISO, YMD",
    "TimeZone": "UTC",
    "transform_null_equals": "off",
}
# These decide only its speed, and give way to any choice by the server's owner or in the URL.
_TUNING = {"work_mem": "256MB", "temp_buffers": "256MB", "jit": "off", "enable_mergejoin": "off"}
_WHOSE_VIEW = ("user", "options", "service", "hostaddr")  # of a URL's settings, beside its host and database
# Classes of error whose messages quote no row's value.
_PLAIN_CAUSES = ("08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "54", "55", "57")


class PostgresSession:
    dialect: Dialect = POSTGRES

    def __init__(self, table: PostgresTable) -> None:
        self._psycopg = require("psycopg", "postgres")
        self._numbers = count()
        self._named: dict[str, str] = {}  # queries for the WITH clause of a statement that needs them
        self._needs: dict[str, set[str]] = {}
        self._uploads: dict[str, Mapping[str, tuple[Kind, list[Any]]]] = {}
        settings = self._settings = self._settings_of(table)
        self._secrets = [value for key, value in settings.items() if "password" in key and value]
        settings = {"connect_timeout": _CONNECT_SECONDS, "application_name": "hushstat", **settings}
        with self._reported():
            self._connection = self._psycopg.connect(
                **{**settings, "client_encoding": "UTF8"},
                cursor_factory=self._psycopg.RawCursor,
                prepare_threshold=None,
            )
        try:
            self._begin()
        except BaseException:
            self.close()
            raise

    def _settings_of(self, table: PostgresTable) -> dict[str, str]:
        try:
            return dict(self._psycopg.conninfo.conninfo_to_dict(table.url))
        except (self._psycopg.Error, UnicodeError):
            # Its own message quotes the part that it could not read, which may be the password.
            raise InputError(
                "The PostgreSQL URL cannot be read. Check the names of its settings, and write % as %25."
            ) from None

    def _require_own_connection(self, table: PostgresTable) -> None:
        """Privacy: as another role, the name could stand for other rows than the ledger has looked up."""
        own, theirs = self._settings, self._settings_of(table)
        if differing := [key for key in _WHOSE_VIEW if own.get(key) != theirs.get(key)]:
            raise InputError(
                f"One release reads all its PostgreSQL tables through one connection, but their URLs differ "
                f"in {' and '.join(differing)}. Make them the same, and name each table with its schema."
            )

    def _begin(self) -> None:
        self._connection.isolation_level = self._psycopg.IsolationLevel.REPEATABLE_READ
        server = self._connection.info
        if (
            server.server_version < _OLDEST_SERVER * 10_000
            or server.parameter_status("server_encoding") != "UTF8"
        ):
            raise InputError(
                f"This needs PostgreSQL {_OLDEST_SERVER} or later and a database encoded in UTF8."
            )
        for name, value in _FIXED_SETTINGS.items():
            self._run("SELECT set_config($1, $2, true)", name, value)
        for name, value in _TUNING.items():
            # Behind a pooler, the session may have fixed temp_buffers already by using a temporary table.
            with suppress(InputError), self._reported(), self._connection.transaction():
                self._run(
                    "SELECT set_config(name, $2, true) FROM pg_settings "
                    "WHERE name = $1 AND source = 'default'",
                    name,
                    value,
                )
        ((self._can_store,),) = self._run(
            "SELECT has_database_privilege(current_database(), 'TEMP') "
            "AND current_setting('transaction_read_only') = 'off'"
        )

    def open(
        self,
        source: object,
        options: ReadOptions | None = None,
        wanted: Collection[str] | None = None,
        person: str | None = None,
    ) -> OpenTable:
        if home_engine(source) != "postgres":
            from hushstat.backends.transfer import upload_table

            return upload_table(self, source, options, wanted, person)
        self._require_own_connection(table := postgres_table(str(source)))
        label = f"table {shown(table.table)}"
        described = self._run(
            "SELECT attrelid::regclass::text, attname, "
            "format_type(coalesce(base.oid, own.oid), greatest(atttypmod, own.typtypmod)), "
            "attnotnull AND relkind IN ('r', 'p') AND NOT relhassubclass, "
            "coalesce(base.typname, own.typname) = 'citext', coalesce(base.typtype, own.typtype) = 'e', "
            "(SELECT NOT collisdeterministic FROM pg_collation WHERE pg_collation.oid = attcollation) "
            "FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid "
            "JOIN pg_type own ON own.oid = atttypid LEFT JOIN pg_type base ON base.oid = own.typbasetype "
            "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            table.table,
        )
        if not described:
            raise InputError(
                f"{table.database} has no {label}. Name it as SQL does: schema.name, with double quotes "
                "around capital letters."
            )
        relations, names, declared, complete, is_citext, is_enum, is_loose = zip(*described, strict=True)
        types = list(map(_family, declared))
        choice = choose(names, wanted, label)
        kinds = {name: _KIND_OF_TYPE.get(types[i], Kind.TEXT) for name, i in choice.named.items()}
        values = {name: _plain(names[i], types[i]) for name, i in choice.chosen.items()}
        if (own := person and match(person, choice.named)) and own in values:
            i, column = choice.named[own], POSTGRES.quoted(names[choice.named[own]])
            if is_citext[i]:  # which compares its values in lower case
                values[own] = f'lower(CAST({column} AS text) COLLATE "default") COLLATE "C"'
            elif types[i] == "bytea":
                spelled = bytes_as_id(f"encode({column}, 'hex')", f"encode({column}, 'escape')", POSTGRES)
                values[own] = f'({spelled}) COLLATE "C"'
            elif kinds[own] is Kind.TEXT and types[i] not in _TEXT_IDS and not is_enum[i]:
                raise unfit_id(own, label, declared[i])
            elif types[i] in ("real", "double precision"):
                rounded = is_rounded(column, 32 if types[i] == "real" else 64)
                if self._run(f"SELECT 1 FROM {relations[0]} WHERE {rounded} LIMIT 1"):
                    raise rounded_id(own, label)
            elif is_loose[i]:
                differ = f"count(DISTINCT {column}) <> count(DISTINCT {values[own]})"
                if self._run(f"SELECT {differ} FROM {relations[0]}")[0][0]:
                    raise respelled_id(own, label)
        outputs = [f"{value} AS {POSTGRES.quoted(name)}" for name, value in values.items()]
        select = f"SELECT {', '.join(outputs) or 1} FROM {relations[0]}"
        self._run(f"{select} LIMIT 0")  # finds a missing privilege now, and holds off TRUNCATE until the end
        return OpenTable(
            self._name(f"NOT MATERIALIZED ({select})", list(choice.chosen)),
            kinds,
            options or ReadOptions(),
            label,
            choice.repeated,
            never_null=frozenset(
                name for name, i in choice.named.items() if complete[i] and types[i] != _WHOLE_NUMERIC
            ),
            chosen=tuple(choice.chosen),
        )

    def fetch(self, query: Select) -> dict[str, NDArray[Any]]:
        with self._reported():
            cursor = self._connection.execute(*self._statement(query), binary=True)
            rows = cursor.fetchall()
        return {
            column.name: fetched([row[i] for row in rows], column.type_code == _BIGINT)
            for i, column in enumerate(cursor.description)
        }

    def keep(self, query: Select) -> Select:
        """Without the right to a temporary table, each statement evaluates the query again, once."""
        if not self._can_store:
            return self._name(f"({query.text})", query.columns, self._needed_by(query))
        name, (select, parameters) = self._new_name(), self._statement(query)
        self._run(f"CREATE TEMP TABLE {name} AS {select}", *parameters)
        self._run(f"ANALYZE {name}")
        return POSTGRES.table(name, query.columns)

    def upload(self, columns: Mapping[str, tuple[Kind, Sequence[Any] | NDArray[Any]]]) -> Select:
        lists = {name: (kind, as_list(values)) for name, (kind, values) in columns.items()}
        if any("\0" in (v or "") for kind, values in lists.values() if kind is Kind.TEXT for v in values):
            raise InputError("PostgreSQL cannot hold a NUL character. Remove it from the public table.")
        name = self._new_name()
        self._uploads[name] = lists
        return POSTGRES.table(name, list(columns))

    def close(self) -> None:
        self._connection.close()  # without a commit

    def _new_name(self) -> str:
        return f"hushstat_query_{next(self._numbers)}"

    def _name(self, definition: str, columns: Sequence[str], needs: Collection[str] = ()) -> Select:
        name = self._new_name()
        self._named[name], self._needs[name] = definition, set(needs)
        return POSTGRES.table(name, columns)

    def _needed_by(self, query: Select) -> set[str]:
        # A text that only looks like such a name adds a definition that nothing reads.
        direct = set(re.findall("hushstat_query_[0-9]+", query.text))
        return direct.union(*(self._needs.get(name, ()) for name in direct))

    def _statement(self, query: Select) -> tuple[str, list[Any]]:
        needed = self._needed_by(query)
        definitions, parameters = [], []
        for name, columns in self._uploads.items():
            if name in needed:
                arrays = []
                for kind, values in columns.values():
                    parameters.append([None if value is None else str(value) for value in values])
                    arrays.append(f"${len(parameters)}::{POSTGRES.types[kind]}[]")
                listed = f"unnest({', '.join(arrays)}) AS listed({', '.join(map(POSTGRES.quoted, columns))})"
                definitions.append(f"{name} AS NOT MATERIALIZED (SELECT * FROM {listed})")
        definitions += [f"{name} AS {text}" for name, text in self._named.items() if name in needed]
        named = f"WITH {', '.join(definitions)} " if definitions else ""
        return named + query.text, parameters

    def _run(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self._reported():
            cursor = self._connection.execute(statement, parameters)
            return list(cursor.fetchall()) if cursor.description else []

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except self._psycopg.Error as error:
            if error.sqlstate and not error.sqlstate.startswith(_PLAIN_CAUSES):
                raise EngineError(
                    f"PostgreSQL stopped with error {error.sqlstate}. If the source is a view, check that no "
                    "row makes it fail."
                ) from None
            cause = (error.diag.message_primary or str(error)).partition("\n")[0]
            for secret in self._secrets:
                cause = cause.replace(secret, "...")
            raise EngineError(f"PostgreSQL says: {shown(cause, 300)}") from None


def _family(declared: str) -> str:
    whole = re.fullmatch(r"numeric\(([0-9]+),0\)", declared)
    return _WHOLE_NUMERIC if whole and int(whole[1]) <= 38 else re.sub(r"\(.*\)", "", declared)


def _plain(name: str, type_name: str) -> str:
    """Text is compared byte by byte: under another collation one row would choose the spelling of a key."""
    if type_name == _WHOLE_NUMERIC:
        return f"NULLIF({POSTGRES.quoted(name)}, 'NaN')"
    if type_name == "money":
        return f"CAST({POSTGRES.quoted(name)} AS numeric)"
    if type_name == "inet":  # a cast would add /32 to every address
        return f'abbrev({POSTGRES.quoted(name)}) COLLATE "C"'
    if type_name == "timestamp with time zone":
        return f"({POSTGRES.quoted(name)} AT TIME ZONE 'UTC')"
    return (
        POSTGRES.quoted(name)
        if type_name in _KIND_OF_TYPE
        else f'CAST({POSTGRES.quoted(name)} AS text) COLLATE "C"'
    )
