import traceback

import pyarrow as pa
import pytest

from hushstat.backends import transfer
from hushstat.backends.opening import open_session
from hushstat.dialects import Select
from hushstat.errors import InputError
from tests.backends.asking import evaluated, selected
from tests.backends.servers import PASSWORD, free_port


@pytest.mark.parametrize("user", ["reader", "visitor"])
def test_a_release_sees_one_snapshot_and_leaves_nothing(postgres, user):
    source = postgres.place(pa.table({"id": [1, 2]}), user)
    with open_session([source]) as session:
        rows = session.open(source).query
        postgres.execute(f"INSERT INTO {source.rpartition('=')[2]} VALUES (3)")
        for query in (rows, session.keep(rows), session.keep(session.keep(rows))):
            assert sorted(session.fetch(query)["id"]) == [1, 2]
    assert postgres.execute("SELECT FROM pg_class WHERE relname LIKE 'hushstat%'").fetchall() == []
    assert evaluated(source, ["id"]) == {"id": [1, 2, 3]}


def test_its_own_types_and_collations(postgres):
    postgres.execute("""
        CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE DOMAIN price AS numeric(8, 2); CREATE TYPE size AS ENUM ('S', 'M');
        CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO reader;
        CREATE TABLE shop."Odd Types" (
            id serial, name text COLLATE any_case, code char(4), cost price, size size, x numeric,
            whole numeric(10, 0), day date, moment timestamptz, tags int[]);
        INSERT INTO shop."Odd Types" VALUES
            (1, 'a', 'x', 1.5, 'S', 1e1000, 'NaN', 'infinity', '294276-01-01', '{1}'),
            (2, 'A', '', 'NaN', 'M', 1e-1000, 7, '0044-03-15 BC', '-infinity', NULL),
            (3, NULL, NULL, NULL, NULL, 89014103211118510720, NULL, NULL, NULL, NULL)
    """)
    expected = {
        "name = 'a'": [True, False, None],
        "name LIKE 'A%'": [False, True, None],
        "code": ["x", None, None],
        "cost": [1.5, None, None],
        "size": ["S", "M", None],
        "x": [float("inf"), 0, 89014103211118510720.0],
        "whole": [None, 7, None],
        "YEAR(day)": [None] * 3,
        "YEAR(moment)": [None] * 3,
        "tags": ["{1}", None, None],
    }
    assert evaluated(postgres.source('shop."Odd%20Types"'), list(expected)) == expected


def test_long_numeric_ids_stay_apart(postgres):
    ids = ["89014103211118510720", "89014103211118510721"]
    postgres.execute(f"CREATE TABLE cards AS SELECT unnest(ARRAY[{', '.join(ids)}]) AS id")
    assert selected("SELECT COUNT(*) FROM t", {"t": postgres.source("cards")}) == [(id_,) for id_ in ids]


def test_the_owner_is_told_of_unreadable_values(postgres):
    source = postgres.place(pa.table({"id": [1, 2], "x": ["1", "one"]}))
    with pytest.raises(InputError, match="column 'x' holds 'one'"):
        selected("SELECT SUM(x) FROM t", {"t": source}, check=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (PASSWORD, f"not{PASSWORD}", "authentication failed"),
        (PASSWORD, f"{PASSWORD}%zz", "URL cannot be read"),
        ("/postgres?", "/nowhere?", 'database "nowhere" does not exist'),
        ("?", f"?{PASSWORD}=1&", "URL cannot be read"),
        ("?", "?port={closed}&", "connection"),
        ("pg_am", "nothing", "has no table nothing"),
        ("pg_am", "pg_am;DROP TABLE x", "invalid name|has no table"),
        ("pg_am", "pg_authid", "permission denied"),
    ],
)
def test_failures_name_the_cause_and_never_the_password(postgres, old, new, message):
    source = postgres.source("pg_am").replace(old, new.format(closed=free_port()))
    with pytest.raises(InputError, match=message) as failure, open_session([source]) as session:
        session.open(source)
    assert PASSWORD not in "".join(traceback.format_exception(failure.value))


def test_a_failing_view_does_not_show_its_row(postgres):
    table = postgres.place(pa.table({"x": ["Jones"]})).rpartition("=")[2]
    postgres.execute(f"CREATE VIEW failing AS SELECT x::int AS id FROM {table}")
    with pytest.raises(InputError, match="If the source is a view") as failure:
        evaluated(postgres.source("failing"), ["id"])
    assert "Jones" not in "".join(traceback.format_exception(failure.value))


def test_a_lost_connection_is_reported(postgres):
    source = postgres.source("pg_am")
    with open_session([source]) as session:
        (backend,) = session.fetch(Select(session.dialect, "SELECT pg_backend_pid() AS pid", ("pid",)))["pid"]
        postgres.execute("SELECT pg_terminate_backend(%s, 5000)", [backend])
        with pytest.raises(InputError, match="PostgreSQL says"):
            session.open(source)


def test_local_tables_that_cannot_be_sent(postgres, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_UPLOADED_ROWS", 2)
    refusals = {"too many to send": [1, 2, 3], "NUL": ["a\0"], "64 bits": pa.array([2**63], pa.uint64())}
    sources = [postgres.source("pg_am"), "people.csv"]
    with pytest.raises(InputError, match="private file"), open_session(sources, private=sources):
        pass
    with open_session(sources) as session:
        for message, values in refusals.items():
            with pytest.raises(InputError, match=message):
                session.open(pa.table({"x": values}))
