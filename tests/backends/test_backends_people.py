"""On every engine a person has one id, and changes nothing in how the others are read."""

from datetime import datetime

import psycopg
import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.audit.formats import replay_through
from hushstat.backends.opening import open_session
from hushstat.compile.parsing import as_text
from hushstat.errors import InputError
from tests.backends.asking import evaluated
from tests.backends.servers import postgres_url
from tests.sources.reading import read


def ids(source, person):
    with open_session([source]) as session:
        table = session.open(source, wanted=[person], person=person)
        return sorted(session.fetch(table.query)[person])


def test_the_replay_finds_no_fault(place):
    def typed(table):
        return place(pa.table({**table, "city": pa.array(table["city"], pa.string())}))

    verdict = replay_through(typed, "an engine")
    assert (verdict.faults, verdict.trials) == ((), 3)
    assert verdict.found > 0.999


def test_amounts_with_signs(place):
    written = {
        "$1,234.50": 1234.5,
        "-$5": -5,
        "US$ -5": -5,
        "(£2.50)": -2.5,
        "7\u00a0€": 7,
        "EUR 7": 7,
        "12.5%": 0.125,
        "1e2": 100,
        **dict.fromkeys(["$", "%", "$5€", "-$-5", "(-5)", "(5", "1e2%", "$5%", "5 kg"]),
    }
    source = place({"id": range(len(written)), "x": list(written)})
    assert evaluated(source, ["x + 0"]) == {"x + 0": list(written.values())}


def test_postgres_ids(postgres):
    postgres.execute("""
        CREATE EXTENSION IF NOT EXISTS citext; CREATE DOMAIN email AS citext;
        CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE logins (id int, mail email, loose text COLLATE caseless, alike text COLLATE caseless,
            document json, paid money);
        INSERT INTO logins VALUES (1, 'Åsa@x', 'Ann', 'Ann', '1', 1234.5), (2, 'åsa@X', 'ann', 'Ann', '1', -2)
    """)
    source = postgres.source("logins").replace("postgresql:", "postgresql+psycopg:") + "&pgbouncer=true"
    assert ids(source, "mail") == ["åsa@x"] * 2
    assert ids(source, "alike") == ["Ann"] * 2
    with pytest.raises(InputError, match="its collation holds equal"):
        ids(source, "loose")
    with pytest.raises(InputError, match="type json, which cannot name a person"):
        ids(source, "document")
    assert evaluated(source, ["paid"]) == {"paid": [1234.5, -2]}


def test_postgres_behind_a_pooler_that_hands_on_a_used_session(postgres, monkeypatch):
    source = postgres.place(pa.table({"id": [1]}), "visitor")
    used = psycopg.connect(postgres_url(postgres.port, "visitor"), cursor_factory=psycopg.RawCursor)
    used.execute("CREATE TEMP TABLE earlier AS SELECT 1")
    used.rollback()
    monkeypatch.setattr(psycopg, "connect", lambda **_: used)
    assert ids(source, "id") == [1]


def test_spark_ids(spark):
    frame = spark.sql("""
        SELECT loose COLLATE UTF8_LCASE AS loose, 'Ann' COLLATE UTF8_LCASE AS alike, array(1) AS list
        FROM VALUES ('Ann'), ('ann') AS t(loose)
    """)
    assert ids(frame, "alike") == ["Ann"] * 2
    with pytest.raises(InputError, match="its collation holds equal"):
        ids(frame, "loose")
    with pytest.raises(InputError, match="cannot name a person"):
        ids(frame, "list")


def test_bytes_are_the_same_ids_on_every_engine(place):
    table = pa.table({"id": [b"O'Neil Jr", b" a", b"a ", b"\xff", b"\xfe", b"\\xff"]})
    assert ids(place(table), "id") == ["O'Neil Jr", "\\x2061", "\\x5c786666", "\\x6120", "\\xfe", "\\xff"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1e17], "rounded to a float"),
        (pa.array([9e8], pa.float32()), "rounded to a float"),
        (pa.array([1000.1], pa.float32()), "rounded to a float"),
        (["1.5e17"], "rounded to a float"),
        ([datetime(2024, 1, 1, 0, 0, 0, 500)], "fractions of a second"),
        (["7", "7.0"], "two spellings"),
        (["12.1", "12,1"], "two spellings"),
        (["+47", " '+47"], "two spellings"),
        (["100000", "1e+05"], "two spellings"),
        (["Zo\u00eb", "Zoe\u0308"], "two spellings"),
        (["a" * 32, "{AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA}"], "two spellings"),
    ],
)
def test_doubtful_ids_are_refused_on_every_engine(place, values, cause):
    with pytest.raises(InputError, match=cause):
        hs.protect(place(pa.table({"id": values})), "id").agg(hs.count()).publish()


def test_postgres_keeps_long_decimal_ids_apart_and_compares_tables(postgres):
    postgres.execute("""
        CREATE EXTENSION IF NOT EXISTS citext;
        CREATE TABLE members (id numeric(30, 2), mail citext); CREATE TABLE orders AS SELECT 'Ann1' AS mail;
        INSERT INTO members VALUES (10000000000000000000001, 'Ann1'), (10000000000000000000002, 'Bo')
    """)
    assert read(postgres.source("members"), {"id": as_text}) == [(f"1{0:021}{i}",) for i in (1, 2)]
    postgres.execute("CREATE TABLE fine AS SELECT 1 + 1e-30 AS id, CAST('a' AS bpchar) AS code")
    assert ids(postgres.source("fine"), "code") == ["a"]
    with pytest.raises(InputError, match="more decimals"):
        hs.protect(postgres.source("fine"), "id").agg(hs.count()).publish()
    members, orders = (hs.protect(postgres.source(name), "mail") for name in ("members", "orders"))
    with pytest.raises(InputError, match="two spellings"):
        members.join(orders, on="mail").agg(hs.count()).publish()


def test_postgres_compares_addresses_and_other_alphabets_across_tables(postgres):
    postgres.execute("""
        CREATE TABLE visits AS SELECT CAST('10.0.0.1' AS inet) AS ip, '\u00e5sa' AS name;
        CREATE TABLE bans AS SELECT '\u00c5sa' AS name
    """)
    assert ids(postgres.source("visits"), "ip") == ["10.0.0.1"]
    visits, bans = (hs.protect(postgres.source(name), "name") for name in ("visits", "bans"))
    with pytest.raises(InputError, match="two spellings"):
        visits.join(bans, on="name").agg(hs.count()).publish()
