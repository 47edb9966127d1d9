"""The server runs queries in its own way. It must price all of the language, and get the same rows."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from itertools import product

import pyarrow.parquet as pq
import pytest

from hushstat.compile.groups import with_group_numbers
from hushstat.compile.rows import open_rows, refuse_many_to_many
from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.ledger.ledger import Ledger
from hushstat.server.config import TableConfig
from hushstat.server.engine import ServerSession, require_linear
from hushstat.server.tables import serve_tables
from hushstat.server.work import work_for
from tests.query.examples import EXPRESSIONS, QUERIES
from tests.query.language import fetch_rows, opened, shop, statement

SETTINGS = {
    "sales": {"person": "id"},
    "members": {"person": "id", "one_row_per_person": True},
    "cities": {"public": True},
}


@pytest.fixture
def served(tmp_path):
    for name, table in shop().items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    configs = {
        name: TableConfig(source=f"{tmp_path}/{name}.parquet", **own) for name, own in SETTINGS.items()
    }
    with Ledger() as ledger:
        return serve_tables(configs, ledger, tmp_path)


def rows_of(columns, names):
    """People and counted values have other numbers on the server, so each stands as how often it occurs."""

    def comparable(name):
        if name.startswith(("person", "d")):
            times = Counter(columns[name])
            return [value is not None and times[value] for value in columns[name]]
        return columns.get(f"spelled_{name}", columns[name])

    return Counter(zip(*map(comparable, names), strict=True))


def test_every_example_has_a_price_and_the_usual_rows(served):
    texts = [*QUERIES, *(f"SELECT COUNT(*) FROM sales GROUP BY ({expression})" for expression in EXPRESSIONS)]
    usual, multiplying = opened(shop()), 0
    with ServerSession() as session:
        real = {name: table.with_rows() for name, table in served.items()}
        empty = real | {name: served[name].without_rows(session) for name in ("sales", "members")}
        for text in texts:
            for query in (part.query for part in statement(text).presentation.parts):
                try:
                    refuse_many_to_many(session, query, empty)
                    work_for(query, served, session)
                except InputError as error:
                    assert re.search("can match|UNION of rows", str(error)), text
                    multiplying += 1
                    continue
                require_linear(session, open_rows(session, query, empty, check=False).select)
                found = session.fetch(open_rows(session, query, real, check=False).select)
                found = {name: column.tolist() for name, column in found.items()}
                wanted = fetch_rows(query, usual)
                assert rows_of(found, wanted) == rows_of(wanted, wanted), text
                for key in (name for name in wanted if name.startswith("k")):
                    codes, keys = found[key], found[f"spelled_{key}"]
                    assert len(set(codes)) == len(set(keys)) == len(set(zip(codes, keys, strict=True))), text
    assert multiplying < 15


@pytest.mark.parametrize(
    ("kind", "sql_type", "keys"),
    [
        (Kind.INTEGER, "SMALLINT", [-1, None, 7]),
        (Kind.INTEGER, "DECIMAL(38, 0)", [-1, 7]),
        (Kind.INTEGER, "HUGEINT", [10**30, 7]),
        (Kind.NUMBER, "DOUBLE", [0.0, 1.5, None]),
        (Kind.TEXT, "TEXT", ["a", "long " * 9, None]),
        (Kind.DATE, "DATE", [date.min, None, date.max]),
        (Kind.TIMESTAMP, "TIMESTAMP", [datetime.min, datetime.max]),
        (Kind.BOOLEAN, "BOOLEAN", [True, False, None]),
    ],
)
def test_listed_groups_are_joined_by_their_codes_and_lose_no_row(kind, sql_type, keys):
    with ServerSession() as session:
        texts = [
            None if key is None else "-0.0" if key == 0 and kind is Kind.NUMBER else str(key) for key in keys
        ]
        rows = session.upload({"text": (Kind.TEXT, texts)}).select({"k0": f"CAST(text AS {sql_type})"})
        coded = rows.select({"k0": session.dialect.coded("k0", kind)})
        numbered = with_group_numbers(session, coded, [kind], [(key,) for key in keys])
        assert sorted(session.fetch(numbered)["g"]) == list(range(len(keys)))


@pytest.mark.parametrize("mark", ["a", "aa", "ab", ".", "'", "\\", "é\n", "\x01", "\x02\x01"])
def test_text_is_cut_before_it_is_split_and_gives_the_same_parts(mark):
    texts = ["".join(parts) for parts in product(["", "a", "\x01\n", mark], repeat=5)]
    with ServerSession() as session:
        rows = session.upload({"x": (Kind.TEXT, [*texts, None])})
        for part in (1, 2, 4):
            found = session.fetch(rows.select({"x": session.dialect.split_part("x", mark, part)}))["x"]
            assert found.tolist() == [*((text.split(mark) + [""] * 4)[part - 1] for text in texts), None]
        with pytest.raises(InputError, match="can be 200"):
            session.dialect.split_part("x", mark, 201)


def test_like_finds_what_a_regular_expression_would_or_is_refused():
    texts = ["".join(parts) for size in range(5) for parts in product("aⱯ\\\n", repeat=size)]
    patterns = ["".join(parts) for parts in product("%_Ɐ\\", repeat=4)]
    refused = [pattern for pattern in patterns if re.fullmatch("%[^%]%[^%]", pattern)]
    with ServerSession() as session:
        rows = session.upload({"x": (Kind.TEXT, texts)})
        tests = {f"m{i}": session.dialect.like("x", p) for i, p in enumerate(patterns) if p not in refused}
        for name, found in session.fetch(rows.select(tests)).items():
            pattern = re.escape(patterns[int(name[1:])]).replace("%", ".*").replace("_", ".")
            assert found.tolist() == [bool(re.fullmatch(pattern, text, re.DOTALL)) for text in texts], pattern
        for pattern in refused:
            with pytest.raises(InputError, match="only one %"):
                session.dialect.like("x", pattern)


def test_no_text_of_an_analysts_becomes_a_regular_expression(served):
    """The time and memory of its matcher would depend on the rows, in ways that we cannot bound."""

    def patterns(word):
        conditions = (
            f"city LIKE '%{word}_b'",
            f"SPLIT_PART(city, '{word}', 2) = ''",
            f"city ILIKE '{word}\\'",
        )
        query = statement(f"SELECT COUNT(*) FROM sales WHERE {' OR '.join(conditions)}").presentation.parts[0]
        with ServerSession() as session:
            empty = {"sales": served["sales"].without_rows(session)}
            text = open_rows(session, query.query, empty, check=False).select.text
            ((tree,),) = session.connection.database.execute(
                "SELECT json_serialize_sql(?)", [text]
            ).fetchall()
        found = []
        json.loads(tree, object_hook=lambda part: found.append(part) or part)
        calls = [part for part in found if part.get("function_name", "").startswith("regexp")]
        return [
            re.sub(r"'query_location\w*': \d+", "", str(call.get("children", call.get("arguments"))[1]))
            for call in calls
        ]

    assert patterns("a") == patterns("xyz") != []


def test_one_long_value_is_split_in_little_memory():
    with ServerSession() as session:
        session.connection.database.execute("SET memory_limit = '100MB'")  # its list would take 160
        rows = session.keep(session.dialect.select("range(1)", {"x": "repeat('a', 10000000)"}))
        assert session.fetch(rows.select({"x": session.dialect.split_part("x", "a", 2)}))["x"].tolist() == [
            ""
        ]


def test_a_plan_that_compares_every_row_with_every_other_is_refused(served):
    with ServerSession() as session:
        rows = served["sales"].without_rows(session).query
        pairs = f"SELECT 1 AS one FROM {rows.aliased('a')} JOIN {rows.aliased('b')} ON a.units < b.units"
        with pytest.raises(InputError, match="no bound on the time"):
            require_linear(session, Select(session.dialect, pairs, ("one",)))


@pytest.mark.parametrize("how", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize(
    "sides",
    [
        "sales s {} members m ON s.id = m.id AND s.units > m.age",
        "members m {} sales s ON s.id = m.id AND s.units > m.age",
        "(SELECT id, MAX(age) AS a FROM members GROUP BY id) m {} sales s ON s.id = m.id AND s.units > m.a",
    ],
)
def test_the_side_whose_keys_are_unique_is_hashed_however_many_rows_each_has(served, sides, how):
    """Rows that share a key in the hashed side are matched one at a time, at many times their price."""
    (part,) = statement(f"SELECT COUNT(*) FROM {sides.format(how)}").presentation.parts
    with ServerSession() as session:
        real = {name: table.with_rows() for name, table in served.items()}
        for larger in ("sales", "members"):
            rows = real[larger].query
            many = session.keep(session.dialect.select(f"{rows.aliased('t')}, range(500)", *rows.columns))
            select = open_rows(
                session, part.query, real | {larger: replace(real[larger], query=many)}, check=False
            ).select
            ((_, plan),) = session.connection.database.execute(
                f"EXPLAIN (FORMAT json) {select.text}"
            ).fetchall()
            (step,) = json.loads(plan)
            while step["name"].strip() != "HASH_JOIN":
                (step,) = step["children"]
            assert (many.table in json.dumps(step["children"][1])) == (larger == "members")


def test_of_two_public_tables_the_hashed_one_must_be_unique(served):
    def check(sides):
        query = statement(f"SELECT COUNT(*) FROM {sides} JOIN sales s ON s.city = b.city").query
        with ServerSession() as session:
            refuse_many_to_many(session, query, {name: table.with_rows() for name, table in served.items()})

    one, many = "(SELECT 1 AS k FROM cities GROUP BY 1) a", "(SELECT city, 1 AS k FROM cities) b"
    check(f"{many} JOIN {one} ON a.k = b.k")
    with pytest.raises(InputError, match="in the second"):
        check(f"{one} JOIN {many} ON a.k = b.k")


@pytest.mark.parametrize(
    "condition", ["s.units > c.n", "s.units > c.n AND s.amount < c.n", "s.units + c.n = 3", "TRUE"]
)
def test_a_join_without_a_key_is_hashed_too_however_many_rows_there_are(served, condition):
    """The engine would sort large tables for it, which takes many times its price."""
    text = f"SELECT COUNT(*) FROM sales s JOIN (SELECT LENGTH(city) AS n FROM cities) c ON {condition}"
    with ServerSession() as session:
        tables = {}
        for name, table in ((name, one.with_rows()) for name, one in served.items()):
            many = session.dialect.select(f"{table.query.aliased('t')}, range(2000)", *table.query.columns)
            tables[name] = replace(table, query=session.keep(many))
        select = open_rows(session, statement(text).query, tables, check=False).select
        require_linear(session, select)
