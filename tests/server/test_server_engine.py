"""The server runs queries in its own way. It must price all of the language, and get the same rows."""

import json
import re
from collections import Counter
from datetime import date, datetime
from itertools import product

import pytest

from hushstat.compile.groups import with_group_numbers
from hushstat.compile.rows import open_rows
from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.server.engine import ServerSession, require_linear
from hushstat.server.work import work_for
from tests.query.examples import EXPRESSIONS, QUERIES
from tests.query.language import fetch_rows, opened, shop, statement
from tests.server.serving import served_tables


@pytest.fixture
def served(tmp_path):
    return served_tables(shop(), tmp_path)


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
                    work_for(query, served, session)
                    planned = open_rows(session, query, empty, check=False).select
                except InputError as error:
                    assert re.search("can match|UNION of rows", str(error)), text
                    multiplying += 1
                    continue
                require_linear(session, planned)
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
