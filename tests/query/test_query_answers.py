"""Without noise, a query gives what plain SQL gives, and no person's rows depend on another's."""

from collections import Counter, defaultdict

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from hushstat.compile.groups import with_group_numbers
from hushstat.compile.rows import columns_used, open_rows, refuse_many_to_many
from hushstat.errors import InputError
from hushstat.query.relations import Table
from hushstat.query.sql.reader import read_select
from hushstat.query.totals import without_person_totals
from tests.query.language import COLUMNS, TABLES, fetch_rows, opened, session, shop, statement, values_of

EXPRESSIONS = [
    *("amount + units * 2 - 1", "amount / units", "-amount % 7", "units - amount % 3 * 2", "POWER(units, 2)"),
    *("ROUND(amount)", "ROUND(amount, 1)", "ROUND(amount, -1)", "FLOOR(amount)", "CEILING(amount)"),
    *("SIGN(amount) * SQRT(ABS(amount))", "LN(units) + LOG10(units) + LOG(2, units) + EXP(units)"),
    *("COALESCE(amount, 5)", "IFNULL(city, 'none')", "NULLIF(units, 2)", "GREATEST(amount, units, 3)"),
    *("CASE units WHEN 1 THEN 'one' WHEN 2 THEN 'two' END", "IF(amount > 50, units, 0)", "units::TEXT"),
    *("amount NOT BETWEEN 10 AND 50", "units NOT IN (1, 2)", "units IN (1, NULL)", "city IS NOT NULL"),
    *("NOT amount > 9 OR units = 1 AND city <> 'Oslo'", "amount > 9 IS NOT TRUE", "units = 1 IS NULL"),
    *("city IS DISTINCT FROM 'Oslo'", "city ILIKE 'l%'", "city NOT LIKE '_s%'", "city < 'M'"),
    *("UPPER(city) || '-' || units", "CONCAT(city, '/', units)", "LEFT(city, 2)", "RIGHT(city, 3)"),
    *("SUBSTRING(city FROM 2 FOR 2)", "SUBSTR(city, 3)", "REPLACE(city, 'o', '0')", "LENGTH(TRIM(city))"),
    *("SPLIT_PART(city, 'r', 1)", "STARTS_WITH(city, 'L')", "ENDS_WITH(city, 'n')", "CONTAINS(city, 'y')"),
    *("YEAR(day) * 100 + MONTH(day)", "QUARTER(day)", "WEEK(day)", "ISODOW(day)", "DAYOFYEAR(day)"),
    *("EXTRACT(DOW FROM day)", "DATE_PART('day', day)", "DATE_TRUNC('week', day)::DATE", "day + 3"),
    *("DATE_TRUNC('month', day)::DATE", "(day - INTERVAL 2 WEEK)::DATE", "day - DATE '2023-01-01'"),
    *("DATE_DIFF('day', day, DATE '2024-01-01')", "day >= '2023-06-01'", "(amount > 50)::INT"),
]
TOTALS = "(SELECT id, city, SUM(amount) AS total, COUNT(*) AS visits FROM sales GROUP BY id, city)"
QUERIES = [
    "SELECT COUNT(*), COUNT(city), COUNT(amount), COUNT(DISTINCT id), SUM(amount), AVG(amount) FROM sales",
    "SELECT STDDEV_POP(amount), VAR_POP(units), MEDIAN(amount), QUANTILE_CONT(amount, 0.9) FROM sales",
    "SELECT PERCENTILE_CONT(0.1) WITHIN GROUP (ORDER BY amount DESC) FROM sales",
    "SELECT COUNT(*) FILTER (WHERE units > 2), SUM(amount) FILTER (WHERE units = 1), "
    "COUNT_IF(amount > 9) FROM sales",
    "SELECT city AS c, SUM(amount) / COUNT(*) AS m FROM sales WHERE units <> 2 GROUP BY c ORDER BY m DESC",
    "SELECT YEAR(day), city, COUNT(*) n FROM sales GROUP BY ALL HAVING n > 9 "
    "ORDER BY 1 DESC, 2 LIMIT 5 OFFSET 1",
    "SELECT COALESCE(city, '?'), COUNT(*) FROM sales GROUP BY city ORDER BY city DESC NULLS FIRST",
    "SELECT units + 1 FROM sales GROUP BY units HAVING units IN (1, 2, 5) AND AVG(amount) > 1 "
    "ORDER BY SUM(amount)",
    "SELECT city, CASE WHEN COUNT(*) > 65 THEN 'big' ELSE 'small' END FROM sales GROUP BY 1 "
    "HAVING city > 'C' ORDER BY 1",
    "SELECT DISTINCT city FROM sales ORDER BY city",
    "SELECT region, SUM(amount) FROM sales JOIN cities USING (city) GROUP BY cities.region ORDER BY 1",
    "SELECT c.region, COUNT(*) FROM sales s LEFT JOIN cities c ON s.city = c.city AND units > 1 "
    "GROUP BY 1 ORDER BY 1",
    "SELECT region, COUNT(DISTINCT id) FROM cities JOIN sales USING (city) GROUP BY 1 ORDER BY 1",
    "SELECT age > 40, AVG(amount) FROM sales s LEFT JOIN members m ON m.id = s.id GROUP BY 1 ORDER BY 1",
    "SELECT SUM(a.amount * b.units) FROM sales a JOIN sales b ON a.id = b.id AND a.day < b.day",
    f"SELECT city, AVG(total), COUNT(*), SUM(visits), SUM(total) FROM {TOTALS} GROUP BY city ORDER BY city",
    f"SELECT city, AVG(COALESCE(total, 0)), SUM(visits), SUM(total) FROM {TOTALS} GROUP BY 1 ORDER BY 1",
    f"SELECT AVG(total), COUNT(*) FROM {TOTALS}",
    f"SELECT city, AVG(total) FROM {TOTALS} t WHERE visits > 1 GROUP BY 1 ORDER BY 1",
    f"WITH t AS {TOTALS}, u(who, best) AS (SELECT id, MAX(total) FROM t GROUP BY 1) SELECT AVG(best) FROM u",
    "SELECT COUNT(*) FROM (SELECT id FROM sales GROUP BY id "
    "HAVING SUM(amount) > 600 AND MIN(day) < '2023-02-01')",
    "SELECT n, COUNT(*) FROM (SELECT COUNT(DISTINCT city) n FROM sales GROUP BY id "
    "HAVING n > 1) GROUP BY n ORDER BY n",
    "SELECT COUNT(*) FROM (SELECT DISTINCT id, city FROM sales)",
    "SELECT SUM(double), SUM(units) FROM (SELECT *, amount * 2 AS double FROM sales WHERE units > 1)",
    "SELECT SUM(old), SUM(units) FROM (SELECT amount AS units, units AS old FROM sales)",
    "SELECT AVG(amount - usual) FROM sales JOIN (SELECT id, AVG(units) usual FROM sales "
    "GROUP BY id) u USING (id)",
]


@pytest.fixture(scope="module")
def tables():
    return opened(shop())


@pytest.fixture(scope="module")
def plain():
    with duckdb.connect() as connection:
        for name, table in shop().items():
            connection.register(name, table)
        yield lambda text: connection.execute(text).fetchall()


@pytest.fixture(scope="module")
def numbered():
    typed = shop()["sales"].set_column(0, "id", pa.array(range(300)))
    as_text = typed.cast(pa.schema([(name, pa.string()) for name in typed.column_names]))
    return opened({"typed": typed, "text": as_text.set_column(0, "id", typed["id"])})


def close(rows):
    return [pytest.approx(row) if isinstance(row, float | tuple) else row for row in rows]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expressions_equal_plain_sql(text, numbered, plain):
    assert values_of(text, numbered["typed"]) == close(
        value for (value,) in plain(f"SELECT {text} FROM sales")
    )


@pytest.mark.parametrize(
    "text",
    [
        *("amount + units", "amount > 9", "amount > '9'", "units IN (1, 2)", "COALESCE(amount, 0) * 1"),
        *("day >= '2023-06-01'", "day = DATE '2023-06-01'", "YEAR(day)", "day - DATE '2023-01-01'"),
        *("day + INTERVAL 3 DAY", "BIN(amount, 0, 50)", "amount IS NULL", "amount > units"),
        *("amount BETWEEN units AND 99", "GREATEST(amount, 3)"),
    ],
)
def test_a_text_file_means_what_a_typed_one_does(text, numbered):
    assert values_of(text, numbered["text"]) == values_of(text, numbered["typed"])


def test_marks_for_missing_values_are_null_unless_the_column_is_said_to_be_text():
    (table,) = opened({"t": pa.table({"id": range(4), "x": ["1", "NA", " ", None]})}).values()
    assert values_of("x IS NULL", table) == [False, True, True, True]
    assert values_of("CAST(x AS TEXT) IS NULL", table) == [False, False, True, True]


def exact_figure(statistic, people, values):
    known = [(person, value) for person, value in zip(people, values, strict=True) if value is not None]
    numbers, persons = [value for _, value in known], len({person for person, _ in known})
    if statistic.kind in ("count", "people"):
        return len(known) if statistic.kind == "count" else persons
    if statistic.kind == "quantile":
        return np.quantile(numbers, statistic.quantile)
    if statistic.kind == "mean_per_person":
        return sum(numbers) / len(set(people))
    return {"sum": np.sum, "mean": np.mean, "std": np.std, "variance": np.var}[statistic.kind](numbers)


def exact_answer(query, presentation, tables):
    found = fetch_rows(query, tables)
    size = len(next(iter(found.values())))
    people, groups = found.get("person", range(size)), defaultdict(list)
    for row in range(size):
        groups[tuple(found[f"k{i}"][row] for i in range(len(query.keys)))].append(row)
    figures = []
    for statistic in query.statistics:
        values = found[f"v{query.values.index(statistic.value)}"] if statistic.value else people
        column = [
            exact_figure(statistic, [people[row] for row in rows], [values[row] for row in rows])
            for rows in groups.values()
        ]
        figures.append((np.array(column),) * 3)
    table, _ = presentation.apply([list(keys) for keys in zip(*groups, strict=True)], figures)
    return list(zip(*(table[name] for name, _ in presentation.outputs), strict=True))


@pytest.mark.parametrize("text", QUERIES)
@pytest.mark.parametrize("columns", [COLUMNS, None], ids=["columns known", "columns unknown"])
def test_queries_equal_plain_sql(text, columns, tables, plain):
    query, presentation = statement(text, columns)
    for asked in {query, without_person_totals(query, columns)}:
        assert exact_answer(asked, presentation, tables) == close(plain(text))


@pytest.mark.parametrize("text", [text for text in QUERIES if "JOIN" in text or "(SELECT" in text])
def test_the_rows_of_everyone_are_the_rows_of_each_part_alone(text, tables):
    query = statement(text).query

    def rows(tables):
        return Counter(zip(*fetch_rows(query, tables).values(), strict=True))

    def part(test):
        return opened({name: t if TABLES[name].public else t.filter(test) for name, t in shop().items()})

    chosen = pc.field("id").isin([7, 8, 20, 21, 33])
    assert rows(part(chosen)) + rows(part(~chosen)) == rows(tables)


def test_each_row_as_a_person_cannot_be_multiplied_by_a_join():
    data = shop() | {"cities": pa.concat_tables([shop()["cities"]] * 2)}
    query = read_select(
        "SELECT COUNT(*) FROM sales JOIN cities USING (city)", TABLES | {"sales": Table("sales")}
    ).query
    assert open_rows(session(), query, opened(shop())).one_row_each
    with pytest.raises(InputError, match="match a row several times"):
        open_rows(session(), query, opened(data))


def test_joins_that_multiply_rows_can_be_refused(tables):
    def check(join, *one_row_tables):
        query = statement(f"SELECT COUNT(*) FROM sales s JOIN {join}").query
        refuse_many_to_many(session(), query, tables, one_row_tables)

    check("cities USING (city)")
    check(f"{TOTALS} t USING (id, city)")
    check("members USING (id)", "members")
    for join in ("members USING (id)", f"{TOTALS} t USING (id)", "cities c ON s.city < c.city"):
        with pytest.raises(InputError, match="This join can match"):
            check(join)


def test_groups_are_numbered_and_others_dropped(tables, plain):
    rows = open_rows(session(), statement("SELECT COUNT(*) FROM sales GROUP BY city, units").query, tables)
    groups = [("Oslo", 1), ("Nowhere", 1), (None, 2)]
    found = session().fetch(with_group_numbers(session(), rows.select, rows.key_kinds, groups))
    counts = {
        (city, units): n for city, units, n in plain("SELECT city, units, COUNT(*) FROM sales GROUP BY ALL")
    }
    assert np.bincount(found["g"]).tolist() == [counts.get(group, 0) for group in groups]


def test_only_the_columns_that_are_needed_are_read():
    query = statement(f"SELECT region, AVG(total) FROM {TOTALS} JOIN cities USING (city) GROUP BY 1").query
    assert columns_used(query, COLUMNS) == {"sales": ["id", "city", "amount"], "cities": ["city", "region"]}


def test_unreadable_values_are_reported_to_the_owner_only():
    tables = opened({"sales": pa.table({"id": [1, 2], "amount": ["5", "five"]})})
    query = statement("SELECT SUM(amount) FROM sales").query
    assert fetch_rows(query, tables)["v0"] == [5, None]
    with pytest.raises(InputError, match="five"):
        fetch_rows(query, tables, check=True)
