"""Over a result, a text key means what it does in a row. At this epsilon no count is moved by noise."""

from datetime import date, timedelta
from fractions import Fraction

import duckdb
import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost

EXACT = 10**6
DAYS = [date(2023, 11, 20) + timedelta(5 * i) for i in range(30)]
SIZES = [1.5 * i for i in range(30)]
BY_DAY = "(SELECT day, COUNT(*) AS n FROM t GROUP BY day)"
BY_SIZE = "(SELECT size, COUNT(*) AS n FROM t GROUP BY size)"
FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%Y/%m/%d", "%Y-%m-%dT00:00:00", "%d %b %Y"]
TYPED = {
    name: [value for i, value in enumerate(values) for _ in range(20 + i)]
    for name, values in (("day", DAYS), ("size", SIZES))
}


@pytest.fixture(autouse=True)
def ledger():
    with Ledger() as opened:
        opened.create_budget("default", Cost(Fraction(100 * EXACT), Fraction(1, 1000)))
        yield opened


def protected(form="%Y-%m-%d", **reading):
    columns = {
        "day": [day.strftime(form) for day in TYPED["day"]],
        "size": [f"{size:.2f}".replace(".", reading.get("decimal", ".")) for size in TYPED["size"]],
    }
    return hs.protect(columns, one_row_per_person=True, name="t", version="1", **reading)


def shown(table, sql, **tables):
    release = table.sql(
        sql, EXACT, tables={name: hs.public(one) for name, one in tables.items()}, direct=True
    )
    return [row["x"] for row in release.rows()]


def plain(sql):
    with duckdb.connect() as database:
        database.register("t", pa.table(TYPED))
        return [row[0] for row in database.sql(sql).fetchall()]


@pytest.mark.parametrize("form", FORMS)
def test_dates_and_numbers_in_text_give_what_typed_ones_do(form):
    table = protected(form, **{"date_format": form, "decimal": ","} if form == "%d/%m/%Y" else {})
    for sql in (
        f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day <= '2024-01-04'",
        f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day > DATE '2024-01-04'",
        f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day = '2024-01-04'",
        f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day IN ('2024-01-04', '2023-11-20')",
        f"SELECT SUM(n) OVER (ORDER BY day) AS x FROM {BY_DAY} ORDER BY day",
        f"SELECT n AS x FROM {BY_DAY} ORDER BY day DESC LIMIT 3",
        f"SELECT DAYOFYEAR(MAX(day)) - DAYOFYEAR(MIN(day)) AS x FROM {BY_DAY}",
        f"SELECT 100 * MONTH(day) + n AS x FROM {BY_DAY} ORDER BY n",
        f"SELECT SUM(n) AS x FROM {BY_DAY} GROUP BY MONTH(day) ORDER BY MONTH(day)",
        f"SELECT SUM(n * size) AS x FROM {BY_SIZE}",
        f"SELECT MAX(size) + 0 AS x FROM {BY_SIZE}",
        f"SELECT SUM(n) AS x FROM {BY_SIZE} WHERE size <= '10.5'",
        f"SELECT SUM(n) AS x FROM {BY_SIZE} WHERE size IN (3, 10.5)",
    ):
        assert shown(table, sql) == pytest.approx(plain(sql)), sql


@pytest.mark.parametrize("start", ["2024", "2024-01"])
def test_a_date_is_compared_with_a_part_of_one(start):
    sql = f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day >= "
    assert shown(protected("%d %b %Y"), f"{sql}'{start}'") == plain(f"{sql}'2024-01-01'")


@pytest.mark.parametrize(
    ("key", "theirs", "count"),
    [
        ("DAYOFYEAR(day)", ["324.0", ""], 20),
        ("DAYOFYEAR(day)", ["324", "0324"], 20),
        ("CAST(size AS DOUBLE)", ["1.50", "none"], 21),
        ("CAST(day AS DATE)", ["2023/11/25", "none"], 21),
        ("day", [date(2023, 11, 25), None], 21),
    ],
)
def test_a_public_table_is_joined_by_the_type_of_the_key(key, theirs, count):
    sql = f"SELECT SUM(n) AS x FROM (SELECT {key} AS k, COUNT(*) n FROM t GROUP BY 1) JOIN p USING (k)"
    assert shown(protected("%d %b %Y"), sql, p=pa.table({"k": theirs})) == [count]


@pytest.mark.parametrize(
    ("form", "sql", "cause"),
    [
        ("%d/%m/%Y", f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day > '2024-01-04'", "which comes first"),
        ("%d/%m/%Y", f"SELECT SUM(n) OVER (ORDER BY day) AS x FROM {BY_DAY}", "which comes first"),
        ("%d/%m/%Y", f"SELECT n AS x FROM {BY_DAY} ORDER BY day LIMIT 1", "which comes first"),
        ("45%j", f"SELECT n AS x FROM {BY_DAY} WHERE day > '2024-01-04'", "spreadsheet's day number"),
        ("%m/%d/%Y", f"SELECT YEAR(COALESCE(day, DATE '2020-01-01')) AS x FROM {BY_DAY}", "comes first"),
        ("%d/%m/%Y", f"SELECT YEAR(TRIM(day)) AS x FROM {BY_DAY}", "which comes first"),
        ("day %j", f"SELECT YEAR(day) AS x FROM {BY_DAY}", "not a date"),
        ("%Y-%m-%d", f"SELECT n AS x FROM {BY_DAY} WHERE day > '04/01/2024'", "by its letters"),
        ("%Y-%m-%d", f"SELECT n AS x FROM {BY_DAY} WHERE DATE(day) = '04/01/2024'", "where a date"),
        ("%Y-%m-%d", f"SELECT n AS x FROM {BY_DAY} WHERE DATE(day) > 20240104", "a date with a number"),
        ("%Y-%m-%d", f"SELECT DATE(day) * 2 AS x FROM {BY_DAY}", "a column of the result is not a number"),
        ("%Y-%m-%d", f"SELECT DATE_DIFF('day', '2024-02-30', day) AS x FROM {BY_DAY}", "where a date"),
        ("%d %b %Y", f"SELECT n AS x FROM {BY_DAY} JOIN p USING (day)", "would not match"),
    ],
)
@pytest.mark.parametrize("beside", ["", " UNION ALL SELECT COUNT(*) FROM t"])
def test_what_would_be_misread_is_refused_before_the_charge_and_after(ledger, form, sql, cause, beside):
    table, sql = protected(form), f"SELECT x FROM ({sql}){beside}"
    for charges in (0, 1):
        with pytest.raises(hs.InputError, match=cause):
            shown(table, sql, p={"day": ["2023-11-25"]})
        assert ledger.budget("default").releases == charges
        shown(table, f"SELECT n AS x FROM {BY_DAY}{beside}")


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT n AS x FROM {BY_DAY} WHERE day = '20/11/2023' ORDER BY day",
        f"SELECT n AS x FROM {BY_DAY} ORDER BY n, day LIMIT 1",
        f"SELECT n AS x FROM {BY_DAY} WHERE LEFT(day, 5) = '20/11'",
        "SELECT CAST(day AS TEXT) k, COUNT(*) x FROM t GROUP BY k HAVING x < 21 ORDER BY k LIMIT 1",
    ],
)
def test_text_that_is_used_as_text_needs_no_format(sql):
    assert shown(protected("%d/%m/%Y"), sql) == [20]


def test_a_mark_for_a_missing_date_is_no_later_than_any():
    table = hs.protect({"day": ["2024-01-05", "NA"] * 20}, one_row_per_person=True, name="t")
    assert shown(table, f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day > '2024-01-01'") == [20]


LONG = 10**17
AS_IN_A_ROW = [
    ([True, False, None], {}, ["COALESCE(k, 0) = 1", "GREATEST(k, 0.5)", "CASE WHEN k THEN k ELSE 2 END"]),
    (["red", "NA", "None", None], {}, ["k IS NULL", "TRIM(k) IS NULL", "NULLIF(k, 'red') IS NOT NULL"]),
    (["true", "false", "Yes", None], {}, ["k = TRUE", "k IS NOT TRUE", "k IN (FALSE)", "NOT k"]),
    (
        ["1,5", "10,0", "3", "NA", None],
        {"decimal": ","},
        ["LEAST(k, 2.5)", "COALESCE(k, 0.5)", "GREATEST(k, 2)", "k > '9.5'", "k <> 3", "k IN (1.5, NULL)"],
    ),
    (
        ["2023-12-31", "2024/01/05", "1 Feb 2024", "NA", None],
        {},
        ["k >= DATE '2024-01-01'", "k > '2024-01-01'", "YEAR(COALESCE(k, DATE '2020-01-01'))"],
    ),
    (
        ["01234", "25000", "2501", "9"],
        {},
        ["LEFT(k, 3) >= '05'", "CAST(k AS TEXT) BETWEEN '250' AND '2599'", "k = 1234", "k = '1234'"],
    ),
    ([str(LONG + i) for i in range(4)], {}, [f"k = {LONG + 3}", f"k IN ({LONG + 1}, 5)"]),
]


@pytest.mark.parametrize(
    ("keys", "reading", "value"), [(*case, value) for *case, values in AS_IN_A_ROW for value in values]
)
def test_an_expression_has_the_value_that_it_has_in_a_row(keys, reading, value):
    rows = [key for i, key in enumerate(keys) for _ in range(20 * 2**i)]
    table = hs.protect(pa.table({"k": rows}), one_row_per_person=True, name="t", **reading)
    number = f"COALESCE(CAST({value} AS DOUBLE), -1)"
    in_rows = table.sql(f"SELECT SUM({number}) AS x FROM t", EXACT).rows()[0]["x"]
    over_result = f"SELECT SUM(n * {number}) AS x FROM (SELECT k, COUNT(*) AS n FROM t GROUP BY k)"
    assert shown(table, over_result) == [pytest.approx(in_rows, abs=1)]


def test_a_key_that_was_made_text_is_compared_by_its_letters():
    table = hs.protect({"zip": ["01234", "25000"] * 20}, one_row_per_person=True, name="t")
    starts = "(SELECT LEFT(zip, 3) AS x, COUNT(*) FROM t GROUP BY 1)"
    assert shown(table, f"SELECT x FROM (SELECT x FROM {starts} GROUP BY x) WHERE x >= '05'") == ["250"]


@pytest.mark.parametrize("missing", ["NA", "(other)"])
def test_the_latest_day_is_no_mark_and_no_remainder(missing):
    table = hs.protect({"day": ["2024-01-05", missing] * 20}, one_row_per_person=True, name="t")
    assert shown(table, f"SELECT MAX(day) AS x FROM {BY_DAY}") == ["2024-01-05"]
    assert shown(table, f"SELECT SUM(n) AS x FROM {BY_DAY} WHERE day < '2025'") == [20]


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_the_rows_of_each_missing_key_stay_together(direction):
    days = ["2024-01-05", "NA", "(other)", None]
    rows = {"day": days * 40, "shift": [1] * 80 + [2] * 80}
    table = hs.protect(rows, one_row_per_person=True, name="t")
    found = shown(table, f"SELECT day AS x FROM t GROUP BY day, shift ORDER BY day {direction}, shift")
    assert found[:2] == [days[0]] * 2
    assert found[::2] == found[1::2]
    assert set(found) == set(days)


def test_a_listed_key_is_checked_before_the_charge(ledger):
    sql = "SELECT day, COUNT(*) FROM t GROUP BY day ORDER BY day LIMIT 1"
    with pytest.raises(hs.InputError, match="which comes first"):
        protected().sql(sql, groups=["2023-11-20", "10.1.12"])
    assert ledger.budget("default").releases == 0


@pytest.mark.parametrize(
    ("key", "test", "mended"),
    [
        ("10.0", "k = '10'", "k = 10"),
        ("10.0", "k IN ('9', '10')", "k IN (9, 10)"),
        ("10.0", "NOT COALESCE(k, '') <> '10'", "TRIM(k) <> '10'"),
        ("TRUE", "k = 'true'", "k = TRUE"),
    ],
)
def test_a_constant_that_would_pass_over_its_key_is_refused(ledger, key, test, mended):
    table = hs.protect({"k": [key] * 20}, one_row_per_person=True, name="t")
    sql = "SELECT n AS x FROM (SELECT k, COUNT(*) AS n FROM t GROUP BY k) WHERE "
    for charges in (0, 1):
        with pytest.raises(hs.InputError, match=f"holds '{key}', which is not the text"):
            shown(table, sql + test)
        assert ledger.budget("default").releases == charges
        assert shown(table, sql + mended) == [20]


@pytest.mark.parametrize(
    ("late", "then", "groups", "cause"),
    [
        ("03/02/2024", "HAVING day > '2024-01-01'", None, "which comes first"),
        ("2024-1-15", "", {"day": ["2024-01-15"]}, "spells it like"),
    ],
)
def test_a_key_that_comes_late_in_the_table_is_checked(ledger, late, then, groups, cause):
    days = pa.table({"day": ["2024-01-15"] * 150_000 + [late] * 30})
    table = hs.protect(days, one_row_per_person=True, name="t")
    with pytest.raises(hs.InputError, match=cause):
        table.sql(f"SELECT day, COUNT(*) FROM t GROUP BY day {then}", groups=groups)
    assert not ledger.releases()


@pytest.mark.parametrize(
    "rows",
    [
        "(SELECT TRIM(code) AS k FROM t)",
        "(SELECT * FROM (SELECT CAST(code AS TEXT) AS k FROM t) a WHERE k <> '') b",
        "(SELECT COALESCE(j, '0') AS k FROM (SELECT LOWER(code) AS j FROM t))",
    ],
)
def test_a_key_that_a_subquery_made_text_is_compared_by_its_letters(rows):
    table = hs.protect({"code": ["1", "9", "10"] * 20}, one_row_per_person=True, name="t")
    assert shown(table, f"SELECT k AS x, COUNT(*) FROM {rows} GROUP BY k HAVING k > '2'") == ["9"]


def test_a_key_that_was_made_text_must_be_a_date_where_one_is_needed():
    with pytest.raises(hs.InputError, match="which comes first"):
        shown(protected("%d/%m/%Y"), "SELECT YEAR(k) x FROM (SELECT TRIM(day) k, COUNT(*) FROM t GROUP BY k)")


def test_a_mark_for_a_missing_value_is_not_counted_over_a_result():
    table = hs.protect({"size": ["1.5", "2", "NA"] * 20}, one_row_per_person=True, name="t")
    for counted in ("size", "DISTINCT size"):
        assert shown(table, f"SELECT COUNT({counted}) AS x FROM {BY_SIZE}") == [2]
