"""Values that a query would lose without a word are read, or refused before the charge."""

from datetime import timedelta
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushstat as hs
from hushstat.compile.parsing import as_number
from hushstat.errors import InputError
from tests.query.language import fetch_rows, opened, statement
from tests.sources.reading import read


def rows(sql, **tables):
    tables = {name: pa.table(columns) for name, columns in tables.items()}
    query = statement(sql, {name: table.column_names for name, table in tables.items()}).query
    return fetch_rows(query, opened(tables), check=True)


def sales(**columns):
    return {"id": range(len(next(iter(columns.values())))), **columns}


CONDITIONS = [
    "SELECT COUNT(*) FROM sales WHERE flag",
    "SELECT COUNT(*) FROM sales WHERE flag IS TRUE",
    "SELECT COUNT(*) FROM (SELECT id, flag AS f FROM sales) WHERE f",
    "SELECT COUNT(*) FROM (SELECT id, flag FROM sales GROUP BY id, flag) WHERE CAST(flag AS BOOLEAN)",
]


@pytest.mark.parametrize("sql", CONDITIONS)
@pytest.mark.parametrize(
    "flags", [["1.0", "0.0", "", "yes", "NA"], [1, 0, None, 1], [1.0, 0, float("nan"), 1]]
)
def test_a_column_of_ones_and_zeros_is_true_and_false(sql, flags):
    assert sorted(rows(sql, sales=sales(flag=flags))["person"]) == [0, 3]


@pytest.mark.parametrize("sql", CONDITIONS)
@pytest.mark.parametrize("flags", [["no", "Ja"], ["0", "-1"], [1, 2], [0, 0.5]])
def test_what_is_neither_true_nor_false_is_refused(sql, flags):
    with pytest.raises(InputError, match="not true or false"):
        rows(sql, sales=sales(flag=flags))


@pytest.mark.parametrize("condition", ["CAST(COALESCE(n, 0) AS BOOLEAN)", "COALESCE(n, 0) IS TRUE"])
def test_a_computed_number_is_true_unless_it_is_zero(condition):
    found = rows(f"SELECT COUNT(*) FROM sales WHERE {condition}", sales=sales(n=[-1, 0, None, 2]))
    assert sorted(found["person"]) == [0, 3]


@pytest.mark.parametrize(
    "condition",
    [
        "7 IN (SELECT u.code FROM sales u WHERE u.id = b.id)",
        "TRUE IN (SELECT u.pay + 0 FROM sales u WHERE u.id = b.id)",
        "EXISTS (SELECT 1 FROM sales u WHERE u.id = b.id AND u.code = b.pay * 0 + 7)",
        "EXISTS (SELECT 1 FROM sales u WHERE u.id = b.id AND u.code = b.pay * 0 + 7 AND u.code = b.code)",
        "(SELECT COUNT(*) FROM sales u WHERE u.id = b.id AND u.code = b.pay * 0 + 7) = 3",
        "EXISTS (SELECT 1 FROM cities c WHERE c.code = b.pay * 0 + 7)",
    ],
)
def test_a_subquery_does_not_repeat_a_row_for_each_spelling_of_what_it_matches(condition):
    table = {"id": [1, 1, 1], "pay": [1, 2, 3], "code": ["7", "07", "7.0"]}
    found = rows(
        f"SELECT SUM(pay) FROM sales b WHERE {condition}", sales=table, cities={"code": table["code"]}
    )
    assert sorted(found["v0"]) == [1, 2, 3]


def test_a_number_equals_true_only_if_it_is_one():
    found = rows("SELECT COUNT(*) FROM sales WHERE n = TRUE OR n + 0 = TRUE", sales=sales(n=[-1, 0, 1, 2]))
    assert found["person"] == [2]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("b.t IN (SELECT u.t + INTERVAL 1 DAY FROM sales u WHERE u.id = b.id)", [3]),
        ("b.t < (SELECT MIN(u.t + INTERVAL 1 DAY) FROM sales u WHERE u.id = b.id)", [1, 2, 4, 5]),
    ],
)
def test_shifted_text_keeps_its_time_in_a_subquery(condition, kept):
    times = [
        "2024-01-01 10:00",
        "2024-01-01 11:00",
        "2024-01-02 10:00",
        "2024-01-02 00:00",
        "2024-01-02 09:00",
    ]
    table = {"id": [1] * 5, "t": times, "n": [1, 2, 3, 4, 5]}
    assert sorted(rows(f"SELECT SUM(n) FROM sales b WHERE {condition}", sales=table)["v0"]) == kept


JOIN = "SELECT COUNT(*) FROM sales s JOIN cities c ON {}"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["1", "1.0"], ["1", "2"]),
        (["1.0"], [1]),
        ([1234], ["01234"]),
        (["york", "Hull"], ["York", "Hull"]),
        (["york", "n/a", "N/A"], ["York", "La Paz", "La paz"]),
        (["7,0"], ["7"]),
        (["1.50"], ["1.5"]),
        (["1/31/2024", "12/31/2024"], ["01/31/2024", "12/31/2024"]),
        (["31/01/2024"], ["2024-01-31"]),
        (["2024-01-05T00:00:00"], ["2024-01-05"]),
        (["2024-01-05T00:00:00.000Z"], ["2024-01-05 00:00:00"]),
        (["2024-01-05T09:30:00+00:00"], ["2024-01-05 09:30"]),
        (["\u202aYork\u202c"], ["York"]),
        ([normalize("NFD", "Zürich")], ["Zürich"]),
    ],
)
def test_a_key_that_a_join_would_miss_by_its_spelling_is_refused(ours, theirs):
    with pytest.raises(InputError, match="would not match"):
        rows(JOIN.format("s.city = c.city"), sales=sales(city=ours), cities={"city": theirs})


@pytest.mark.parametrize(
    ("on", "ours", "theirs", "people"),
    [
        ("s.city = c.city", ["York", "Leeds", None], ["York", "Hull", None], [0]),
        ("s.city = c.city", ["2024-01-05T09:30", "York"], ["2024-01-05", "York"], [1]),
        ("s.city = c.city", ["2024-01-02"], ["2024-02-01"], []),
        ("s.city = c.city", ["aB", "ab", "AB"], ["aB", "ab"], [0, 1]),
        ("LOWER(s.city) = LOWER(c.city)", ["york"], ["York"], [0]),
        ("TRIM(s.city) = c.city", ["york", "York"], ["York"], [1]),
        ("CAST(s.city AS DOUBLE) = c.city", ["1", "1.0"], ["1"], [0, 1]),
    ],
)
def test_other_keys_are_joined(on, ours, theirs, people):
    assert sorted(rows(JOIN.format(on), sales=sales(city=ours), cities={"city": theirs})["person"]) == people


@pytest.mark.parametrize("picked", ["MAX(city)", "ANY_VALUE(city)", "MAX_BY(city, id)"])
def test_a_key_is_followed_through_an_aggregate(picked):
    sql = f"SELECT COUNT(*) FROM (SELECT id, {picked} city FROM sales GROUP BY id) JOIN cities USING (city)"
    with pytest.raises(InputError, match="would not match"):
        rows(sql, sales=sales(city=["0150"]), cities={"city": ["150"]})


def test_and_into_any_test_of_equality():
    with pytest.raises(InputError, match="would not match"):
        rows(JOIN.format("s.z IS NOT DISTINCT FROM c.z"), sales=sales(z=["0150"]), cities={"z": ["150"]})
    with pytest.raises(InputError, match="would not match"):
        rows("SELECT COUNT(*) FROM sales WHERE home <> shop", sales=sales(home=["7"], shop=["7.0"]))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT AVG(n) FROM (SELECT id, COUNT(*) n FROM sales GROUP BY id, year)",
        "SELECT AVG(n) FROM (SELECT id, COUNT(DISTINCT year) n FROM sales GROUP BY id)",
        "SELECT AVG(n) FROM (SELECT id, COUNT(*) OVER (PARTITION BY id, year) n FROM sales)",
        "SELECT COUNT(DISTINCT year) FROM sales",
        "SELECT COUNT(*) FROM sales WHERE year IN ('2023', '2024')",
    ],
)
def test_one_number_is_not_told_apart_from_itself_anywhere(sql):
    with pytest.raises(InputError, match=r"'2024\.0'"):
        rows(sql, sales=sales(year=["2024", "2024.0"]))
    assert {len(column) for column in rows(sql, sales=sales(year=["2024", "2024"])).values()} == {2}


def test_true_in_quotes_does_not_pass_over_another_letter_case():
    sql = "SELECT COUNT(*) FROM sales WHERE paid = {}"
    with pytest.raises(InputError, match="Write true without quotes"):
        rows(sql.format("'true'"), sales=sales(paid=["TRUE", "FALSE"]))
    for constant in ("true", "'TRUE'"):
        assert rows(sql.format(constant), sales=sales(paid=["TRUE", "FALSE"]))["person"] == [0]


def test_one_number_does_not_make_two_groups():
    sql = "SELECT COUNT(*) FROM sales GROUP BY {}"
    with pytest.raises(InputError, match=r"both '7' and '7.0'"):
        rows(sql.format("shop"), sales=sales(shop=["7", "7.0", "8"]))
    with pytest.raises(InputError, match="two groups"):
        rows(sql.format("COALESCE(shop, 'none')"), sales=sales(shop=["7", "7.0", None]))
    both = "(SELECT id, shop FROM sales UNION ALL SELECT id, shop FROM members)"
    with pytest.raises(InputError, match="two groups"):
        rows(
            f"SELECT COUNT(*) FROM {both} GROUP BY shop", sales=sales(shop=["7"]), members=sales(shop=["7.0"])
        )
    assert rows(sql.format("CAST(shop AS DOUBLE)"), sales=sales(shop=["7", "7.0"]))["k0"] == [7, 7]
    assert rows(sql.format("shop"), sales=sales(shop=["7.0", "8", "v8.0"]))["k0"] == ["7.0", "8", "v8.0"]


@pytest.mark.parametrize(
    "write",
    [
        lambda columns, path: pd.DataFrame(columns).to_parquet(path),
        lambda columns, path: pl.DataFrame(columns).write_parquet(path),
        lambda columns, path: pq.write_table(pa.table(columns), path),
    ],
    ids=["pandas", "polars", "pyarrow"],
)
def test_a_duration_is_not_read_as_a_number_of_unknown_units(tmp_path, write):
    write(
        {"nested": [{"a": 1, "b": 2}], "wait": [timedelta(seconds=90)], "n": [5]}, path := tmp_path / "t.pq"
    )
    assert read(path, {"n": as_number}) == [(5,)]
    with pytest.raises(InputError, match="'wait' holds durations"):
        read(path, {"wait": as_number})


def test_nor_is_one_of_spark_or_numpy(tmp_path):
    notes = '{"fields": [{"name": "n", "type": "long"}, {"name": "wait", "type": "interval day"}]}'
    table = pa.table({"n": [5], "wait": [86_400_000_000]})
    path = tmp_path / "t.parquet"
    pq.write_table(table.replace_schema_metadata({"org.apache.spark.sql.parquet.row.metadata": notes}), path)
    assert read(path, {"n": as_number}) == [(5,)]
    for source in (path, {"wait": np.array([90 * 10**9], "m8[ns]")}):
        with pytest.raises(InputError, match="'wait' holds"):
            read(source, {"wait": as_number})


def joined_to_a_result(path, lines, value, ours=None, **theirs):
    path.write_text("zip;x\n{};{}\n{};{}\n".format("a", lines[0], "b", lines[1]))
    table = hs.protect(sales(zip=["a", "b"]), "id", name="t", **ours or {})
    sql = f"SELECT {value} AS v FROM (SELECT zip, COUNT(*) FROM t GROUP BY zip) JOIN p USING (zip) ORDER BY 1"
    found = table.sql(sql, tables={"p": hs.public(path, **theirs)}, groups=["a", "b"])
    return [row["v"] for row in found.rows()]


@pytest.mark.parametrize(
    ("lines", "value", "ours", "theirs", "read"),
    [
        (["5", "5.0"], "x + 0", {}, {}, [5, 5]),
        (["01.1", "01.10"], "x", {}, {}, ["01.1", "01.10"]),
        (["1,2", "Mar-24"], "x", {}, {}, ["1,2", "Mar-24"]),
        (["1,2", "3"], "CASE WHEN x = '3' THEN 'b' ELSE 'a' END", {}, {}, ["a", "b"]),
        (["250.0", "V30"], "x", {}, {}, ["250.0", "V30"]),
        (["800", "12.500"], "x + 0", {"decimal": ","}, {"decimal": ","}, [800, 12_500]),
        (["2024-02-01", "2024-03-01"], "MONTH(x)", {"date_format": "%m/%d/%Y"}, {}, [2, 3]),
    ],
)
def test_a_table_that_is_joined_to_a_result_keeps_its_text(tmp_path, lines, value, ours, theirs, read):
    assert joined_to_a_result(tmp_path / "p.csv", lines, value, ours, **theirs) == read


@pytest.mark.parametrize(
    ("doubtful", "ours", "theirs", "cause"),
    [
        ("12.500", {}, {}, "can be read two ways"),
        ("12,5", {}, {}, "decimal comma"),
        ("1.234.567", {}, {}, "not a number"),
        ("0.92", {"decimal": ","}, {"decimal": ","}, "has a decimal point"),
        ("01/02/2024", {}, {}, "which comes first"),
        ("12.500 EUR", {}, {"decimal": ","}, "another decimal mark"),
        ("12.5", {"decimal": ","}, {}, "another decimal mark"),
        ("01/02/2024", {"date_format": "%m/%d/%Y"}, {"date_format": "%d/%m/%Y"}, "or date format"),
    ],
)
def test_and_what_the_result_could_misread_is_refused(tmp_path, doubtful, ours, theirs, cause):
    with pytest.raises(InputError, match=cause):
        joined_to_a_result(tmp_path / "p.csv", ["800", doubtful], "x + 0", ours, **theirs)


def test_text_from_tables_with_two_decimal_marks_is_not_read_by_one():
    table = hs.protect(sales(x=["1.500"]), "id", name="a", decimal=".")
    other = {"b": hs.protect(sales(x=["1.500"]), "id", decimal=",")}
    both = "(SELECT id, x FROM a UNION ALL SELECT id, x FROM b)"
    with pytest.raises(InputError, match="different decimal marks"):
        table.sql(f"SELECT SUM(CAST(TRIM(x) AS DOUBLE)) FROM {both}", tables=other)
    assert table.sql(f"SELECT SUM(x) FROM {both}", tables=other).receipt["id"] == 1


def test_one_file_does_not_settle_the_decimal_mark_of_another(tmp_path):
    (folder := tmp_path / "fuel").mkdir()
    (folder / "many.csv").write_text("id;price\n1;1,789\n2;1,659\n")
    (folder / "one.csv").write_text("id,price\n3,1.75\n")
    with pytest.raises(InputError, match="can be read two ways"):
        read(folder, {"price": as_number})


@pytest.mark.parametrize("names", [("id2", "_id2"), ("q1_1", "q11"), ("A", "A-"), ("age 1-4", "age 14")])
def test_columns_with_like_names_are_each_joined_to_a_result(names):
    table = hs.protect(sales(zip=["a"]), "id", name="t")
    lookup = hs.public({"zip": ["a"], names[0]: ["one"], names[1]: ["other"]})
    sql = 'SELECT "{}" AS x, "{}" AS y FROM (SELECT zip, COUNT(*) FROM t GROUP BY zip) JOIN p USING (zip)'
    found = table.sql(sql.format(*names), tables={"p": lookup}, groups=["a"])
    assert [(row["x"], row["y"]) for row in found.rows()] == [("one", "other")]


@pytest.mark.parametrize("joined", ["p JOIN o USING (k)", "o JOIN p USING (k)", "q JOIN p USING (id)"])
def test_a_results_key_is_read_as_its_own_table_is(joined):
    columns = sales(k=["a"], size=["1,250"], day=["03/04/2024"])
    table = hs.protect(columns, "id", name="p", decimal=",", date_format="%d/%m/%Y")
    others = {"o": hs.public({"k": ["a"]}), "q": hs.protect(sales(n=["1,5"]), "id", date_format="%m/%d/%Y")}
    sql = f"SELECT size + 0 AS x, MONTH(day) AS m, COUNT(*) FROM {joined} GROUP BY size, day"
    (row,) = table.sql(sql, tables=others, groups=[("1,250", "03/04/2024")]).rows()
    assert (row["x"], row["m"]) == (1.25, 4)


def test_and_keys_that_need_two_readings_are_refused():
    table, other = hs.protect(sales(x=["1,250"]), "id", name="p", decimal=","), sales(y=["1,250"])
    sql = "SELECT x + y, COUNT(*) FROM p JOIN q USING (id) GROUP BY x, y"
    with pytest.raises(InputError, match="keys from tables with different decimal marks"):
        table.sql(sql, tables={"q": hs.protect(other, "id")})
