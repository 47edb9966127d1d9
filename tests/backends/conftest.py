"""`place` puts an Arrow table on each engine in turn, and gives the source that names it there."""

import os
import shutil
from importlib.util import find_spec
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushstat.sources.binding import quoted
from tests.backends.servers import PASSWORD, postgres_programs, postgres_url, running_postgres, running_spark

NUMBERS = count()
POSTGRES_TYPES = {
    "string": "text",
    "binary": "bytea",
    "int32": "integer",
    "int64": "bigint",
    "float": "real",
    "double": "float8",
    "bool": "boolean",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
    "decimal128(38, 0)": "numeric(38, 0)",
    "decimal128(12, 2)": "numeric(12, 2)",
}


def need(is_present, what):
    if not is_present:
        stop = pytest.fail if os.environ.get("HUSHSTAT_REQUIRE_ENGINES") == "1" else pytest.skip
        stop(f"{what} is not installed")


def need_spark():
    need(find_spec("pyspark") and find_spec("grpc") and shutil.which("java"), "Spark")


class Postgres:
    """`reader` may only read. `visitor` may also make temporary tables, as PostgreSQL allows by default."""

    def __init__(self, port, connection):
        self.port, self.execute, self.cursor = port, connection.execute, connection.cursor
        self.execute("REVOKE TEMP ON DATABASE postgres FROM PUBLIC")
        for user in ("reader", "visitor"):
            self.execute(f"CREATE USER {user} PASSWORD '{PASSWORD}'")
            self.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {user}")
        self.execute("GRANT TEMP ON DATABASE postgres TO visitor")
        for setting in (
            "default_transaction_read_only = on",
            "DateStyle = German",
            "TimeZone = 'Asia/Tokyo'",
        ):
            self.execute(f"ALTER USER reader SET {setting}")
        for setting in ("standard_conforming_strings = off", "extra_float_digits = -3"):
            self.execute(f"ALTER USER visitor SET {setting}")

    def source(self, table, user="reader"):
        return f"{postgres_url(self.port, user)}?table={table}"

    def place(self, table, user="reader"):
        name = f"table_{next(NUMBERS)}"
        columns = (f"{quoted(field.name)} {POSTGRES_TYPES[str(field.type)]}" for field in table.schema)
        self.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        with self.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in zip(*table.to_pydict().values(), strict=True):
                copy.write_row(row)
        return self.source(name, user)


@pytest.fixture(scope="session")
def postgres():
    need(find_spec("psycopg") and postgres_programs(), "PostgreSQL")
    import psycopg

    with running_postgres() as port, psycopg.connect(postgres_url(port), autocommit=True) as connection:
        yield Postgres(port, connection)


@pytest.fixture(scope="package")
def spark(tmp_path_factory):
    need_spark()
    with running_spark(tmp_path_factory.mktemp("warehouse")) as session:
        yield session


@pytest.fixture(params=["duckdb", "postgres-reader", "postgres-visitor", "spark-ansi", "spark-lenient"])
def place(request, tmp_path):
    engine, _, mode = request.param.partition("-")

    def as_file(table):
        pq.write_table(table, path := str(tmp_path / f"{next(NUMBERS)}.parquet"))
        return path

    if engine == "postgres":
        server = request.getfixturevalue("postgres")
        return lambda table: server.place(pa.table(table), mode)
    if engine == "spark":
        shared = request.getfixturevalue("spark")
        session = shared.newSession()
        # A session that makes a frame becomes the active one, in which later tests look for their views.
        request.addfinalizer(lambda: shared.createDataFrame([], "id int"))
        session.conf.set("spark.sql.ansi.enabled", mode == "ansi")
        return lambda table: session.read.parquet(as_file(pa.table(table)))
    return lambda table: as_file(pa.table(table))
