"""No values can crowd a hash table on the server, since each table is keyed by secret codes."""

import json
import re
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushstat as hs
from hushstat.kinds import Kind
from hushstat.server.dialect import SERVER_DIALECT
from hushstat.server.metering import MeteredSession
from tests.server.serving import make_token

_LETTERS = ", ".join(f"range(65, 123) AS {name}({name})" for name in "abc")
_EIGHTHS = " || ".join(f"'-------' || chr({name}::INT)" for name in "abc")
CROWDED = {  # each has hundreds of values with the same last 12 bits in DuckDB's hash
    Kind.TEXT: f"SELECT {_EIGHTHS} AS x FROM {_LETTERS}",
    Kind.INTEGER: f"SELECT i * {2**64 + 1} AS x FROM range(500) AS numbers(i)",
    Kind.NUMBER: "SELECT i / 8 AS x FROM range(2000000) AS numbers(i) WHERE hash(i / 8) % 4096 = 0",
}


@pytest.mark.parametrize("kind", CROWDED)
def test_values_that_share_a_place_in_a_hash_table_get_codes_that_do_not(kind):
    def most_in_one_place(key):
        places = f"SELECT COUNT(*) AS n FROM crowd GROUP BY hash({key}) % 4096"
        return database.execute(f"SELECT MAX(n) FROM ({places})").fetchone()[0]

    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE made AS {CROWDED[kind]}")
        fullest = "SELECT mode(hash(x) % 4096) FROM made"
        database.execute(f"CREATE TABLE crowd AS FROM made WHERE hash(x) % 4096 = ({fullest}) LIMIT 400")
        # By chance 9 of 400 would fall together less than once in 10^10.
        assert most_in_one_place("x") == 400 and most_in_one_place(SERVER_DIALECT.coded("x", kind)) < 9


@pytest.fixture
def statements(monkeypatch):
    """The SQL that is run on private rows, each with the steps of its plan."""
    seen = []

    def steps(plan):
        return [one for step in plan for one in (step, *steps(step["children"]))]

    def watched(run):
        def watch(session, query, *rest):
            ((_, plan),) = session.connection.database.execute(
                f"EXPLAIN (FORMAT json) {query.text}"
            ).fetchall()
            seen.append((query.text, steps(json.loads(plan))))
            return run(session, query, *rest)

        return watch

    for name in ("keep_rows", "keep", "fetch"):
        monkeypatch.setattr(MeteredSession, name, watched(getattr(MeteredSession, name)))
    return seen


def test_the_mechanism_groups_and_joins_by_codes_alone(serve, statements):
    figures = "AVG(amount), MEDIAN(amount + customer), COUNT(DISTINCT day)"
    hs.connect(serve().url, make_token()).sql(f"SELECT city, {figures} FROM purchases GROUP BY 1", epsilon=50)
    groupings = {keys for text, _ in statements for keys in re.findall(r"GROUP BY ([\w, ]+)", text)}
    assert len(groupings) > 4 and all(
        re.fullmatch(r"person|(person, )?k0|.*, xor", keys) for keys in groupings
    )
    joins = {on for text, _ in statements for on in re.findall(r" (?:ON|USING) \(*([\w.]+)", text)}
    assert {"person", "r.k0"} <= joins <= {"person", "r.k0", "xor"}


BY_AMOUNT = "(SELECT customer, amount + 0 AS paid, MIN(TRIM(city)) AS c FROM purchases GROUP BY 1, 2)"
ON_AMOUNT = f"purchases b JOIN {BY_AMOUNT} a ON a.customer = b.customer AND a.paid = b.amount"


@pytest.mark.parametrize(
    ("joined", "keys"),
    [
        (f"{BY_AMOUNT} a LEFT JOIN purchases b ON a.customer = b.customer AND a.paid = 10", 2),
        (f"{ON_AMOUNT} AND NOT a.c <> b.city", 3),
        (f"{ON_AMOUNT} AND (a.c = b.city AND b.amount > 5 OR a.c = b.city AND b.amount < 2)", 2),
    ],
    ids=["a constant is a key", "so is a negated inequality", "an equality that the engine finds is not"],
)
def test_a_join_hashes_exactly_the_keys_that_were_given_codes(serve, statements, joined, keys):
    assert serve().ask(make_token(), f"SELECT COUNT(*) FROM {joined}").status_code == 200
    (join,) = (step for _, steps in statements for step in steps if "JOIN" in step["name"])
    conditions = join["extra_info"]["Conditions"]
    assert len([one for one in conditions if re.fullmatch(r"\(?\S+ = \S+\)?", one)]) == keys, conditions


def test_wide_integers_stay_exact_as_ids_and_as_keys(serve, folder):
    keys = [-(10**37) - 1, -1, 10**37 + 1]
    wide = {"id": [10**30 + i for i in range(300)], "key": keys * 100}
    table = {name: pa.array(map(Decimal, own), pa.decimal128(38, 0)) for name, own in wide.items()}
    pq.write_table(pa.table(table), folder / "wide.parquet")
    site = serve('[tables.t]\nsource = "wide.parquet"\nperson = "id"\nbudget = "shoppers"\ncapacity = 300')
    for listed in ({}, {"groups": [[key] for key in keys]}):
        reply = site.ask(make_token(), "SELECT key, COUNT(*) AS n FROM t GROUP BY 1", epsilon=1000, **listed)
        assert {int(row["key"]): row["n"] for row in reply.json()["rows"]} == dict.fromkeys(keys, 100)
