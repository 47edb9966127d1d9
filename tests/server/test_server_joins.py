"""A join on the server takes time in proportion to its rows: it hashes a side whose keys never repeat."""

import json
from dataclasses import replace
from datetime import date, datetime

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from hushstat.compile import from_clauses
from hushstat.compile.layers import Joining
from hushstat.compile.rows import open_rows
from hushstat.errors import InputError
from hushstat.query.canonical import canonical
from hushstat.server.engine import ServerSession, require_linear
from hushstat.server.work import work_for
from tests.query.language import COLUMNS, shop, statement
from tests.server.serving import served_tables

TOTALS = "(SELECT id, city, SUM(amount) AS total FROM sales GROUP BY id, city)"


@pytest.fixture
def served(tmp_path):
    return served_tables(shop(), tmp_path)


def admitted(session, text, served, columns=COLUMNS):
    query = statement(text, columns).query
    work_for(query, served, session)
    return open_rows(session, query, {name: one.with_rows() for name, one in served.items()}, check=False)


def check(text, served):
    with ServerSession() as session:
        admitted(session, text, served)


@pytest.mark.parametrize(
    "join", ["cities USING (city)", f"{TOTALS} t USING (id, city)", "members USING (id)"]
)
def test_a_join_that_cannot_multiply_rows_is_admitted(served, join):
    with ServerSession() as session:
        rows = admitted(session, f"SELECT COUNT(*) FROM sales s JOIN {join}", served).select
        assert 0 < len(session.fetch(rows)["person"]) <= len(shop()["sales"])


@pytest.mark.parametrize(
    "join", ["sales t USING (id)", f"{TOTALS} t USING (id)", "cities c ON s.city < c.city"]
)
def test_a_join_that_could_is_refused(served, join):
    with pytest.raises(InputError, match="This join can match"):
        check(f"SELECT COUNT(*) FROM sales s JOIN {join}", served)


def test_of_two_public_tables_the_hashed_one_must_be_unique(served):
    text = "SELECT COUNT(*) FROM {} JOIN {} ON a.k = b.k JOIN sales s ON s.city = b.city"
    one, many = "(SELECT 1 AS k FROM cities GROUP BY 1) a", "(SELECT city, 1 AS k FROM cities) b"
    check(text.format(many, one), served)
    with pytest.raises(InputError, match="in the second"):
        check(text.format(one, many), served)


def test_a_public_side_is_checked_with_the_rows_that_the_query_itself_gets(tmp_path):
    """Without `a`, the tied rows that come first have different keys. With it they share one."""
    served = served_tables(shop() | {"cities": pa.table({"city": range(6), "region": ["a"] * 6})}, tmp_path)
    numbered = "SELECT 1 - city AS a, city * 0 AS c, CASE WHEN city < 3 THEN city ELSE 9 END AS k FROM cities"
    first = (
        f"SELECT a, k FROM (SELECT a, k, ROW_NUMBER() OVER (ORDER BY c) AS r FROM ({numbered})) WHERE r <= 3"
    )
    check(f"SELECT COUNT(*) FROM sales s JOIN ({first}) c ON s.units = c.k", served)
    with pytest.raises(InputError, match="can match a row several times"):
        check(f"SELECT SUM(c.a) FROM sales s JOIN ({first}) c ON s.units = c.k", served)


def test_no_work_on_public_tables_is_left_for_the_deadline(served):
    ranked = "(SELECT city, RANK() OVER (ORDER BY region) AS r FROM cities)"
    text = f"SELECT SUM(r) FROM {ranked} a JOIN cities b USING (city) JOIN sales s ON s.city = a.city"
    with ServerSession() as session:
        rows = admitted(session, text, served).select
        served["cities"].path.unlink()
        ranks = session.fetch(rows)["v0"].tolist()
    cities = shop()["sales"]["city"].to_pylist()
    assert sorted(ranks) == [1] * (cities.count("Oslo") + cities.count("Bergen")) + [3] * cities.count("Lyon")


# In each column, values that differ but are equal when read in some other way.
NEARLY_EQUAL = {
    "t": ["1", "01", "1.0", "true", "2024-01-01", "2024-01-01 00:00", "2024-01-01 10:00", None],
    "n": [0, 1, 2, 2**53, 2**53 + 1, 20240101, -1, None],
    "x": [0.0, -0.0, 1.0, 1 + 2**-52, 2.0**53, 1e300, float("nan"), None],
    "d": [date(2024, 1, day) for day in range(1, 8)] + [None],
    "m": [datetime(2024, 1, 1, microsecond=part) for part in range(7)] + [None],
    "b": [True, False, True, False, None, None, True, None],
}
_KEYS = (*NEARLY_EQUAL, "n + 0", "x * 1", "UPPER(t)", "t || ''", "CAST(m AS DATE)", "COALESCE(t, 'a')", "1")
_KEYS += ("COALESCE(n, x)", "CASE WHEN b THEN t END", "CASE WHEN b THEN d ELSE m END", "GREATEST(t, t)")
_KEYS += ("t + INTERVAL 1 DAY", "d + 1", "n > 0")
_GROUPED = "(SELECT id, {key} AS k FROM sales GROUP BY 1, 2)"
_PRIVATE_SIDES = (
    _GROUPED,
    "(SELECT id, {key} AS k FROM sales GROUP BY 1, 2 HAVING COUNT(*) > 0)",
    "(SELECT id, {key} AS k FROM sales GROUP BY id, {key}, {other})",
    "(SELECT DISTINCT id, {key} AS k FROM sales)",
    "(SELECT id, MAX({key}) AS k FROM sales GROUP BY id)",
    "(SELECT id, MAX({key}) AS k FROM sales GROUP BY id, {other})",
    "(SELECT id, {key} AS k FROM members)",
    "(SELECT id, {key} AS k FROM members JOIN (SELECT n AS c FROM cities) p ON p.c = {other})",
    "(SELECT id, k FROM (SELECT id, {other} AS k, {key} AS j FROM sales GROUP BY 1, 2, 3))",
    f"(SELECT id, k FROM {_GROUPED} WHERE k IS NOT NULL)",
    f"(SELECT id, CAST(k AS TEXT) AS k FROM {_GROUPED})",
    f"(SELECT id, MAX(k) OVER (PARTITION BY id) AS k FROM {_GROUPED})",
    f"(SELECT g.id, k FROM members JOIN {_GROUPED} g ON members.id = g.id)",
)


@pytest.fixture(scope="module")
def nearly_equal(tmp_path_factory):
    values = pa.table(NEARLY_EQUAL)
    tables = {
        "sales": values.take(list(range(8)) * 2).append_column("id", [[1] * 8 + [2] * 8]),
        "members": values.append_column("id", [range(8)]),
        "cities": values,
    }
    columns = {name: table.column_names for name, table in tables.items()}
    return served_tables(tables, tmp_path_factory.mktemp("nearly_equal")), columns


@settings(max_examples=250, suppress_health_check=list(HealthCheck))
@given(
    side=st.sampled_from(_PRIVATE_SIDES),
    keys=st.tuples(*[st.sampled_from(_KEYS)] * 3),
    sides=st.sampled_from(["{} a {} {} b", "{2} b {1} {0} a"]),
    how=st.sampled_from(["JOIN", "LEFT JOIN"]),
    equal=st.sampled_from(["a.k", "a.k", "TRUE", "1", "1.0", "'1'", "'2024-01-01'", "DATE '2024-01-01'"]),
)
@example(side=_GROUPED, keys=("n + 0", "n", "n"), sides="{} a {} {} b", how="JOIN", equal="TRUE")
@example(side=_GROUPED, keys=("n", "n", "x"), sides="{} a {} {} b", how="JOIN", equal="a.k")
@example(side=_GROUPED, keys=("n", "n", "x"), sides="{2} b {1} {0} a", how="LEFT JOIN", equal="a.k")
def test_no_key_repeats_in_a_private_side_that_is_hashed(nearly_equal, side, keys, sides, how, equal):
    """The server knows that from the query alone. Here the side is checked too, as a public one is."""
    key, other, probe = keys
    joined = sides.format(f"(SELECT id, {probe} AS k FROM sales)", how, side.format(key=key, other=other))
    text = f"SELECT COUNT(*) FROM {joined} ON a.id = b.id AND {equal} = b.k"
    require_unique_if_admitted(text, *nearly_equal)


@settings(max_examples=120, suppress_health_check=list(HealthCheck))
@given(key=st.sampled_from(_KEYS), probe=st.sampled_from([*_KEYS, "TRUE"]))
@example(key="t + INTERVAL 1 DAY", probe="m")
@example(key="n + 0", probe="TRUE")
@example(key="n", probe="x")
def test_nor_in_a_subquery_that_stands_for_in(nearly_equal, key, probe):
    inner = f"SELECT {key} FROM sales u WHERE u.id = a.id"
    require_unique_if_admitted(f"SELECT COUNT(*) FROM sales a WHERE ({probe}) IN ({inner})", *nearly_equal)


def require_unique_if_admitted(text, served, columns):
    with ServerSession() as session, pytest.MonkeyPatch.context() as patch:
        try:
            rows = admitted(session, text, served, columns).select
        except InputError:
            return
        patch.setattr(from_clauses, "Joining", lambda *terms, **_: Joining(*terms, looks_up_public=True))
        checked = admitted(session, text, served, columns).select
        assert len(session.fetch(checked)["person"]) == len(session.fetch(rows)["person"])
        assert checked.text.count("read_parquet") == 1 < rows.text.count("read_parquet")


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


@pytest.mark.parametrize(
    "condition", ["s.units > c.n", "s.units > c.n AND s.amount < c.n", "s.units + c.n = 3", "TRUE"]
)
def test_a_join_without_a_key_is_hashed_too_however_many_rows_there_are(served, condition):
    """The engine would sort large tables for it, which takes many times its price."""
    text = f"SELECT COUNT(*) FROM sales s JOIN (SELECT MAX(LENGTH(city)) AS n FROM cities) c ON {condition}"
    with ServerSession() as session:
        tables = {}
        for name, table in ((name, one.with_rows()) for name, one in served.items()):
            many = session.dialect.select(f"{table.query.aliased('t')}, range(2000)", *table.query.columns)
            tables[name] = replace(table, query=session.keep(many))
        select = open_rows(session, statement(text).query, tables, check=False).select
        require_linear(session, select)


@pytest.mark.parametrize(
    "rest",
    [
        "JOIN cities c ON s.sku = CAST(c.code AS BIGINT)",
        "JOIN cities c ON s.sku = TRIM(c.code)",
        "WHERE sku IN (SELECT CAST(code AS BIGINT) FROM cities)",
        "WHERE sku + 0 IN (SELECT u.sku FROM sales u WHERE u.id = s.id)",
        "JOIN (SELECT id, MAX(sku) AS top FROM sales GROUP BY id) m ON m.id = s.id AND top = sku + 0",
    ],
)
def test_a_long_integer_is_matched_as_in_the_library(tmp_path, rest):
    skus = [7, 2**55 + 64]
    tables = {
        "sales": pa.table({"id": [1, 2], "sku": skus}),
        "cities": pa.table({"code": list(map(str, skus))}),
    }
    columns = {name: table.column_names for name, table in tables.items()}
    with ServerSession() as session:
        text, served = f"SELECT COUNT(*) FROM sales s {rest}", served_tables(tables, tmp_path)
        assert len(session.fetch(admitted(session, text, served, columns).select)["person"]) == 2


def test_queries_that_share_a_stored_answer_give_the_same_rows(tmp_path):
    tables = {
        "sales": pa.table({"id": [1, 1], "day": [1, 1], "x": [10, 90], "n": [2**62] * 2}),
        "members": pa.table({"id": [1], "z": [2.0**62], "x": [5]}),
    }
    columns, served = {n: t.column_names for n, t in tables.items()}, served_tables(tables, tmp_path)
    numbered = "SELECT {0}, {1}, ROW_NUMBER() OVER (PARTITION BY id ORDER BY day) r"
    tied = f"SELECT AVG({{0}}) FROM ({numbered} FROM (SELECT id, day, x {{0}}, -x {{1}} FROM sales))"
    tied += " WHERE r = 1 AND {1} < 0"
    join = "SELECT SUM(z) FROM members m JOIN (SELECT id, n FROM sales GROUP BY 1, 2) a ON a.id = m.id AND {}"
    for texts in (
        [tied.format("p", "q"), tied.format("q", "p")],
        [join.format("a.n = m.z"), join.format("NOT (a.n <> m.z)")],
    ):
        assert len({canonical(statement(text, columns).query, columns) for text in texts}) == 1
        with ServerSession() as session:
            one, other = (session.fetch(admitted(session, t, served, columns).select)["v0"] for t in texts)
        assert one.tolist() == other.tolist()
