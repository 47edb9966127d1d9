"""Asking an engine what a source really is, since one name can mean many tables and one table has many."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import dropwhile
from typing import Any

from hushstat.backends.opening import open_session
from hushstat.backends.spark_files import TablesRead, stored_at, tables_behind
from hushstat.dialects import POSTGRES, SPARK, Select
from hushstat.extras import require
from hushstat.kinds import Kind
from hushstat.records import record
from hushstat.sources.header import loose_key, name_key
from hushstat.sources.identity import within
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine, postgres_table, spark_table

# A table holds its partitions, and a view of one table holds that table. It also takes rows from the tables
# that a view joins, and lies within any table of which one of all these is a partition.
_POSTGRES_PARTS = """
WITH RECURSIVE read(view, base) AS (
    SELECT DISTINCT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
        AND ev_type = '1'
), inside(whole, part, held) AS (
    SELECT view, base, count(*) OVER (PARTITION BY view) = 1 FROM read
    UNION ALL SELECT inhparent, inhrelid, true FROM pg_inherits
), parts(part, held) AS (
    SELECT to_regclass({table})::oid, true
    UNION SELECT inside.part, parts.held AND inside.held FROM inside JOIN parts ON whole = parts.part
), related(part, held) AS (
    SELECT * FROM parts UNION SELECT inhparent, false FROM pg_inherits JOIN related ON inhrelid = part
)
SELECT part::text AS number, quote_ident(nspname) AS schema, quote_ident(relname) AS name, held,
    relrowsecurity OR relkind = 'v' AS picks_rows
FROM related JOIN pg_class ON pg_class.oid = part JOIN pg_namespace ON pg_namespace.oid = relnamespace
ORDER BY part <> to_regclass({table})::oid
"""
# Row security may read the role, the search path, and any setting that the connection brings.
_POSTGRES_VIEWPOINT = """
SELECT current_user::text AS role, session_user::text AS login, current_schemas(false)::text AS path,
    current_database()::text AS database, has_function_privilege('pg_control_system()', 'EXECUTE') AS may_ask
"""
# Options that decide no row. An owner who raises one must not pay for every stored period again.
_LIMITS = re.compile(
    r"(?i)(?:^|\s+)(?:-c\s*|--)(?:[\w-]+[-_](?:timeout|mem|mem.multiplier)|temp.buffers|temp.file.limit|jit)=\S*"
)
_METASTORE_SETTINGS = ("spark.hadoop.hive.metastore.uris", "spark.hadoop.javax.jdo.option.ConnectionURL")
_SECRET = re.compile("(?i)password|secret|token|credential|key")  # such settings are replaced every so often
_SECRET_IN_URL = re.compile("(?i)(?:password|pwd)=[^;&]*|:[^:/@]*(?=@)")
_SPARK_FILES = re.compile(r"`?\w+`?[.]`(?P<path>[^`]+)`")  # as in parquet.`/data/visits`
_DETAILS = "# Detailed Table Information"  # above it are the columns, and one may be called Location
_WITH_MICROSECONDS = "map('timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
_POSTGRES_SERVER = "SELECT system_identifier::text AS server FROM pg_control_system()"


@record
class Location:
    viewpoint: str | None  # all that decides which rows the name stands for; None if only the rows can tell
    places: frozenset[str]
    behind: TablesRead = TablesRead()  # of a view or frame in Spark


def locate(source: object) -> Location:
    """Of a PostgreSQL or Spark source. It reads no rows."""
    if home_engine(source) == "postgres":
        return _in_postgres(str(source))
    name = spark_table(source)
    if name is None:
        read = tables_behind(lambda: source)
        return Location(None, frozenset(map(within, read.places)), read)
    return _in_spark(name)


def _in_postgres(url: str) -> Location:
    table = postgres_table(url)
    with open_session([url]) as session:

        def rows(text: str) -> list[tuple[str, ...]]:
            return list(zip(*session.fetch(Select(POSTGRES, text, ())).values(), strict=True))

        parts = rows(_POSTGRES_PARTS.format(table=POSTGRES.text(table.table)))
        ((role, login, path, database, may_ask),) = rows(_POSTGRES_VIEWPOINT)
        server = rows(_POSTGRES_SERVER)[0][0] if may_ask else table.database
    places: set[str] = set()
    for number, schema, name, is_held, _ in parts:
        names = [f"postgres {server} {database} {number}", f"{table.database}?table={schema}.{name}"]
        names += [f"{table.database}?table={name}"] if schema == "public" else []
        places.update(names if is_held else map(within, names))
    found = parts[0][1:3] if parts else None
    given = require("psycopg", "postgres").conninfo.conninfo_to_dict(table.url)
    settings = [
        given.get(key) or os.environ.get(f"PG{key.upper()}") for key in ("options", "service", "hostaddr")
    ]
    settings[0] = _LIMITS.sub("", settings[0] or "").strip() or None
    # Schedulers give each run its own application_name, so it counts only if a policy or view could read it.
    if any(part[-1] for part in parts) and (app := given.get("application_name", os.getenv("PGAPPNAME"))):
        settings.append(app)
    return Location(json.dumps([found, database, role, login, path, settings]), frozenset(places))


def _in_spark(name: str) -> Location:
    from hushstat.backends.spark_start import spark_for

    spark, failure = spark_for([]), require("pyspark.errors", "spark").PySparkException
    read = tables_behind(lambda: spark.table(name))
    try:
        table = spark.catalog.getTable(name)
    except failure:  # opening it will say what is wrong, unless it names files
        if files := _SPARK_FILES.fullmatch(name):
            is_relative = not re.match(r"/|\w+:", files["path"])
            places = stored_at(spark, files["path"]) | read.places
            return Location(json.dumps([name, os.getcwd()] if is_relative else name), places)
        return Location(None, frozenset())
    # A view may join a public table, and a temporary one's name may stand for other people tomorrow.
    holds_them = not table.isTemporary and (len(read.stored) == 1 or table.tableType != "VIEW")
    held = read.on_disk if holds_them else frozenset()
    own = held.union(map(within, read.places - held))
    if table.isTemporary:  # it can stand for any frame
        return Location(None, own | {f"spark:{table.name}".lower()}, read)
    parts = [table.catalog, *(table.namespace or ()), table.name]
    quoted = [SPARK.quoted(part) for part in parts if part]
    described = []
    with suppress(failure):  # not every catalog tells
        described = spark.sql(f"DESCRIBE TABLE EXTENDED {'.'.join(quoted)}").collect()
    folders = [row[1] for row in dropwhile(lambda row: row[0] != _DETAILS, described) if row[0] == "Location"]
    # The last part alone is how a table in the default database is usually named.
    spellings = [parts[i:] for i in range(len(parts)) if i < len(parts) - 1 or parts[-2:-1] == ["default"]]
    places = frozenset(f"spark:{'.'.join(spelling)}".lower() for spelling in spellings)
    places = places.union(own, *(stored_at(spark, folder) for folder in folders))
    return Location(json.dumps([parts, _catalog_digest(spark, table.catalog, quoted[:-1])]), places, read)


def _catalog_digest(spark: Any, catalog: str, database: Sequence[str]) -> str:
    """Of the settings that say where a catalog's tables are. They are hashed, since a URL may hold a secret.

    The session's warehouse folder is left out: it says only where new tables go, and ours differs each run.
    """
    own = f"spark.sql.catalog.{catalog}."
    settings = {
        key: _SECRET_IN_URL.sub("", value)
        for key, value in spark.conf.getAll.items()
        if key in _METASTORE_SETTINGS
        or (f"{key}.".startswith(own) and not _SECRET.search(key.removeprefix(own)))
    }
    folder = None
    with suppress(require("pyspark.errors", "spark").PySparkException):  # it may have no databases
        folder = spark.catalog.getDatabase(".".join(database)).locationUri
    return hashlib.sha256(json.dumps([sorted(settings.items()), folder]).encode()).hexdigest()


def rows_digest(source: object, options: ReadOptions, wanted: Collection[str]) -> str:
    """Of the wanted columns of a frame or a table. It is the same in any process and order of rows."""
    with open_session([source]) as session:
        table = session.open(source, options, wanted)
        # As a question finds them: however they are spelled, unless that is all that tells two apart.
        names = sorted(table.chosen, key=lambda name: (loose_key(name), name_key(name)))
        row = ", ".join(map(session.dialect.quoted, names)) or "1"
        if home_engine(source) == "spark":
            hashed = f"CAST(xxhash64(to_json(struct({row}), {_WITH_MICROSECONDS})) AS DECIMAL(38, 0))"
        elif home_engine(source) == "postgres":
            hashed = f'hashtextextended(CAST(row({row}) AS text) COLLATE "C", 0)'
        else:
            hashed = f"md5_number_lower(CAST(row({row}) AS VARCHAR))"
        summed = f"CAST(SUM({hashed}) AS {session.dialect.types[Kind.TEXT]})"
        total = session.fetch(table.query.select({"total": summed}))["total"]
    # 9 and '9' have one text, but sort and compare differently.
    return " ".join([str(total[0]), *(f"{loose_key(name)} {table.columns[name].name}" for name in names)])
