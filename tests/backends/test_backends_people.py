"""On every engine a person has one id, and changes nothing in how the others are read."""

import psycopg
import pyarrow as pa
import pytest

from hushstat.audit.formats import replay_through
from hushstat.backends.opening import open_session
from hushstat.errors import InputError
from tests.backends.asking import evaluated
from tests.backends.servers import postgres_url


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
        CREATE EXTENSION citext; CREATE DOMAIN email AS citext;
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
