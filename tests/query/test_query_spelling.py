"""One question has one canonical form however it is written, and different questions have different ones."""

from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from hushstat.errors import InputError
from hushstat.query.builder import as_expression, col, lit, row_count, when
from hushstat.query.canonical import canonical, normalise, positions, spelled
from hushstat.query.expressions import Call, walk
from hushstat.query.functions import FUNCTIONS
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Filter, Join, Subquery
from hushstat.query.sql.reader import read_expression
from hushstat.query.totals import without_person_totals
from tests.query.language import COLUMNS, TABLES, statement

x, y = col("x"), col("y")
PAIRS = {
    "(1 - x) / y * 2.0 + x % 3": (1 - x) / y * 2 + x % 3,
    "POWER(-x, -2) + FLOOR(7 / x)": (-x) ** -2 + 7 // x,
    "NOT x = 1 AND (y < 2 OR y >= 5)": ((y >= 5) | (y < np.int64(2))) & (x != 1),
    "x BETWEEN 0.5 AND y": x.between(Decimal("0.5"), y),
    "x > DATE '2024-01-31'": x > date(2024, 1, 31),
    "x NOT IN (2, 1) OR y IS NOT NULL": ~x.is_in(np.array([1, 2])) | y.is_not_null(),
    "CASE WHEN x = 1 THEN 'a' WHEN y THEN 'b' END": when(x == 1).then("a").when("y").then("b"),
    "IF(x, y, 0)": when(x).then(y).otherwise(0),
    "COALESCE(NULLIF(x, 0), LEAST(y, 1), GREATEST(y, 2))": x.null_if(0).coalesce(y.least(1), y.greatest(2)),
    "BIN(ROUND(ABS(x), 1), -5, 0)": abs(x).round(1).bin([-5, 0]),
    "SIGN(CEIL(SQRT(LN(LOG10(EXP(x))))))": x.exp().log10().ln().sqrt().ceil().sign(),
    "YEAR(x) + QUARTER(x) + MONTH(x) + WEEK(x)": x.year() + x.quarter() + x.month() + x.week(),
    "DAY(x) + ISODOW(x) + EXTRACT(DOY FROM x)": x.day() + x.weekday() + x.day_of_year(),
    "HOUR(x::TIMESTAMP) - MINUTE(x)": x.to_timestamp().hour() - x.minute(),
    "DATE_TRUNC('year', DATE_TRUNC('quarter', x))": x.quarter_start().year_start(),
    "DATE_TRUNC('month', DATE_TRUNC('week', DATE(x)))": x.to_date().week_start().year_month(),
    "DATEDIFF(x + INTERVAL 1 WEEK, y)": x.add_days(7).days_since(y),
    "LOWER(x) || '-' || UPPER(TRIM(y))": x.lower().concat("-", y.trim().upper()),
    "LENGTH(RIGHT(LEFT(SUBSTR(x, 2), 3), 1))": x.substring(2).left(3).right(1).length(),
    "SPLIT_PART(REPLACE(x, 'a', ''), '-', 2) LIKE 'b%'": x.replace("a", "").split_part("-", 2).like("b%"),
    "STARTS_WITH(x, 'a') OR ENDS_WITH(x, 'b')": x.starts_with("a") | x.ends_with("b"),
    "CONTAINS(x::DOUBLE::TEXT, '5') = y::BOOLEAN": x.to_number().to_text().contains("5") == y.to_boolean(),
}
SAME = [
    [
        "SELECT city, AVG(amount), COUNT(*) FROM sales WHERE units > 1 AND amount <> 0 GROUP BY city",
        "select count(1) n, mean(s.AMOUNT) from sales s where not 0.0 = amount and 1 < units group by s.city",
        "SELECT c, AVG(a) / COUNT(*) FROM (SELECT city c, amount a FROM sales WHERE units > 1) WHERE a != 0 "
        "GROUP BY 1 HAVING COUNT(*) > 5 ORDER BY 2 LIMIT 3",
    ],
    [
        "SELECT MEDIAN(amount) FROM sales",
        "SELECT TOP 1 APPROX_QUANTILES(amount, 100)[OFFSET(50)] FROM `project.shop.sales`",
        "SELECT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY amount) FROM sales",
    ],
    [
        "SELECT region, COUNT(*) FROM sales JOIN cities USING (city) GROUP BY 1",
        "SELECT b.region, COUNT(*) FROM sales a INNER JOIN cities b ON b.city = a.city GROUP BY region",
    ],
    [
        "SELECT COUNT(*) FROM (SELECT id, SUM(amount) t FROM sales GROUP BY id) WHERE t > 9",
        "WITH big AS (SELECT id FROM sales GROUP BY 1 HAVING SUM(amount) > 9) SELECT COUNT(*) FROM big",
    ],
    ["SELECT region, COUNT(*) FROM sales LEFT JOIN cities USING (city) GROUP BY 1"],
    ["SELECT COUNT(*) FROM (SELECT id, SUM(units) t FROM sales GROUP BY id) WHERE t > 9"],
    ["SELECT COUNT(*) FROM (SELECT id, SUM(amount) t FROM sales GROUP BY id, city) WHERE t > 9"],
    *([f"SELECT {asked} FROM sales"] for asked in ("COUNT(*)", "COUNT(city)", "COUNT(DISTINCT id)")),
    *([f"SELECT SUM({value}) FROM sales"] for value in ("units - 1", "1 - units", "units - '1'")),
]


@pytest.mark.parametrize("text", PAIRS)
def test_python_and_sql_build_the_same_expression(text):
    assert spelled(as_expression(PAIRS[text])) == spelled(read_expression(text))


def test_python_reaches_every_function():
    terms = [*PAIRS.values(), x.sum(), x.mean(), x.min(), x.max(), x.count(), x.count_distinct()]
    reached = {node.function for term in terms for node in walk(term.expression) if isinstance(node, Call)}
    unreached = [FUNCTIONS[name] for name in FUNCTIONS.keys() - reached]
    assert {f.name for f in unreached if not hasattr(x, f.python_name)} == {
        "present",
        "paired",
        "single",
        "over",
        "list",
        "seconds_between",
    }


def test_only_spellings_of_one_question_share_a_form():
    forms = [{canonical(statement(text).query, COLUMNS) for text in texts} for texts in SAME]
    assert [len(found) for found in forms] == [1] * len(SAME)
    assert len(set().union(*forms)) == len(SAME)


def test_joins_and_subqueries_built_in_python_are_those_of_sql():
    joined = Filter(Join(TABLES["sales"], TABLES["cities"], using=("city",)), (col("units") > 1).expression)
    keys = (as_expression("region"), as_expression("id"))
    visits = Subquery(joined, (("region", keys[0]), ("n", row_count().expression)), keys)
    built = Query(visits, keys[:1], (Statistic("std", as_expression("n")),))
    written = statement(
        "SELECT region, STDDEV(visits) FROM (SELECT region, COUNT(*) visits FROM sales JOIN cities "
        "USING (city) WHERE units > 1 GROUP BY id, region) GROUP BY region"
    )
    assert canonical(built, COLUMNS) == canonical(written.query, COLUMNS)


def test_the_average_of_each_persons_total_is_mean_per_person():
    text = (
        "SELECT c, AVG(t), COUNT(*) FROM (SELECT city c, COALESCE(SUM(amount), 0) t FROM sales "
        "GROUP BY c, id) GROUP BY c"
    )
    statistics = (Statistic("mean_per_person", as_expression("amount")), Statistic("people"))
    direct = Query(TABLES["sales"], (as_expression("city"),), statistics)
    assert without_person_totals(statement(text).query) == direct


def test_positions_lead_to_the_normal_form():
    query = statement("SELECT SUM(units), COUNT(*), AVG(amount) FROM sales GROUP BY units, city").query
    normal, (keys, statistics) = normalise(query), positions(query)
    assert tuple(normal.keys[i] for i in keys) == query.keys
    assert tuple(normal.statistics[i] for i in statistics) == query.statistics


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: 1 < x < 5, "Write &"),
        (lambda: x == None, "is_null"),  # noqa: E711
        (lambda: x.is_in("ab"), "A list is needed"),
        (lambda: x.bin([5, 0]), "rising order"),
        (lambda: x.coalesce(float("nan")), "finite"),
        (lambda: lit([1]), "A list cannot be used"),
        (lambda: as_expression(when(x)), "needs a result"),
        (lambda: as_expression(5), "column's name"),
    ],
)
def test_slips_in_python_get_a_remedy(mistake, words):
    with pytest.raises(InputError, match=words):
        mistake()
