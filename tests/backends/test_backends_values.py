"""Awkward values mean the same on every engine, and none makes a query fail."""

from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from itertools import cycle, islice, product
from math import inf, nan

import pyarrow as pa
import pytest

from tests.backends.asking import evaluated, selected


def numbered(**columns):
    """Shorter columns repeat."""
    length = max(map(len, columns.values()))
    columns = {name: pa.array(values) for name, values in columns.items()}
    return {"id": range(length)} | {
        n: c.take(list(islice(cycle(range(len(c))), length))) for n, c in columns.items()
    }


def test_text_is_read_by_its_role(place):
    numbers = {
        "1.5": 1.5,
        " 1,234.5\u00a0": 1234.5,
        "\u22122e3": -2000,
        ".5": 0.5,
        "5.": 5,
        "007": 7,
        "+1": 1,
    }
    numbers |= {"1e999": inf, "1e-999": 0, "-inf": -inf, "9" * 399: inf, "12,34,567": 1234567, "1\n": 1}
    numbers |= dict.fromkeys(
        ["NaN", "", "1_0", "1d", "0x10", "1,5", "1 2", "-", "\uff11", "1e", "1\n2", None]
    )
    moments = {
        "2024-02-29": datetime(2024, 2, 29),
        "2024-03-10T02:30:00+09:00": datetime(2024, 3, 10, 2, 30),
        "5 Sept 1965 12:05 am": datetime(1965, 9, 5, 0, 5),
        "May 3rd, 2024 1:02:03.5 PM": datetime(2024, 5, 3, 13, 2, 3, 500_000),
        "2024年1月2日": datetime(2024, 1, 2),
        "1582-10-10": datetime(1582, 10, 10),
        "0001-01-01": datetime.min,
        "99991231": datetime(9999, 12, 31),
        "31.12.69": datetime(1969, 12, 31),
    }
    moments |= dict.fromkeys(
        ["2023-02-29", "0000-01-01", "2024-01-01 24:00:00", "01/02/2024", "today", "epoch"]
    )
    texts = {" 007\t": "007", "\u3000北京": "北京", " ": None, "a'\\\"${x}%s$1": "a'\\\"${x}%s$1", "é ": "é"}
    source = place(numbered(x=list(numbers), day=list(moments), word=list(texts)))
    found = evaluated(source, ["CAST(x AS DOUBLE)", "CAST(day AS TIMESTAMP)", "word"], date_format="%d.%m.%y")
    for values, expected in zip(found.values(), (numbers, moments, texts), strict=True):
        assert dict(zip(expected, values, strict=False)) == expected


def test_typed_values_have_one_meaning_and_one_spelling(place):
    table = numbered(
        x=[-0.0, 2024.0, 0.1, 1e-7, 1e20, -1e300, nan, None, inf, 123456789.125, 1e15],
        single=pa.array([3e38, 0.5], pa.float32()),
        whole=[-(2**63), 2**63 - 1],
        price=pa.array([Decimal("10.50"), Decimal("-0.01")], pa.decimal128(12, 2)),
        long=pa.array([Decimal(10**30 + 1), Decimal(7)], pa.decimal128(38, 0)),
        instant=pa.array(
            [datetime(2024, 11, 3, h, 30, tzinfo=UTC) for h in (5, 6)], pa.timestamp("us", "UTC")
        ),
        flag=[True, False],
    )
    expected = {
        "CAST(x AS TEXT)": [
            *("0", "2024", "0.1", "1e-7", "1e20", "-1e300", None, None),
            *("Infinity", "123456789.125", "1000000000000000"),
        ],
        "x IS NULL": [False] * 6 + [True, True, False],
        "single + single": [2 * table["single"][0].as_py(), 1],
        "whole": [-(2**63), 2**63 - 1],
        "CAST(price AS TEXT)": ["10.5", "-0.01"],
        "price": [10.5, -0.01],
        "CAST(long AS TEXT)": [str(10**30 + 1), "7"],
        "CAST(instant AS TEXT)": ["2024-11-03 05:30:00", "2024-11-03 06:30:00"],
        "CAST(flag AS TEXT)": ["true", "false"],
    }
    found = evaluated(place(table), list(expected))
    assert {text: values[: len(expected[text])] for text, values in found.items()} == expected


EDGES = [0.0, -0.0, 2.5, -2.5, 3.0, 1e-320, 1e-200, 1e200, 1.7e308, 2.0**63, inf, -inf, nan, None]
AWKWARD = numbered(
    x=[x for x, _ in product(EDGES, EDGES)],
    y=EDGES,
    n=[0, -1, 7, 2**63 - 1, -(2**63), None],
    small=pa.array([2**31 - 1, -(2**31), 0], pa.int32()),
    day=[date.min, date.max, date(1965, 5, 5), date(2024, 2, 29), date(2021, 1, 3), date(1582, 10, 10), None],
    moment=[datetime.min, datetime.max, datetime(2024, 3, 10, 2, 30), None, datetime(1969, 12, 31, 23, 59)],
    word=["Zürich", "a,b,,c", "a\\b", "50%", "北京😀", "", None, "B", "a\nb", "it's", "${x}"],
)
EXPRESSIONS = {
    "numbers": (
        *("YEAR(CAST(2 AS TEXT))", "CAST(TRUE AS TEXT) + 1"),
        *("x + y", "x - y", "x * y", "x / y", "x % y", "POWER(x, y)", "-x", "ABS(x)", "SIGN(x)", "FLOOR(x)"),
        *("CEIL(x)", "SQRT(x)", "LN(x)", "LOG10(x)", "EXP(x)", "ROUND(x)", "ROUND(x, 2)", "x < y", "x = y"),
        *("LEAST(x, y)", "COALESCE(x, 5)", "NULLIF(x, y)", "n + small", "-n", "n / small", "ABS(small)"),
        *("n IN (7, NULL)", "CASE WHEN x <> 3 THEN n ELSE y END", "CAST(x AS INT)", "COALESCE(small, n)"),
    ),
    "dates and text": (
        *(
            f"EXTRACT({part} FROM day)"
            for part in ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "ISODOW", "DOY")
        ),
        *(f"DATE_TRUNC('{period}', day)" for period in ("year", "quarter", "month", "week")),
        *("HOUR(moment)", "MINUTE(moment)", "day + x", "day - CAST(moment AS DATE)", "day < moment"),
        *("CAST(moment AS TEXT)", "UPPER(word)", "LOWER(word)", "LENGTH(word)", "SUBSTRING(word, 2, 3)"),
        *("RIGHT(word, 1)", "SPLIT_PART(word, ',', 3)", "REPLACE(word, '\\', '$1')", "word || '${y}' || n"),
        *("word LIKE 'a_b'", "word LIKE '%\\%'", "word < 'a'", "word IN ('it''s', '${x}')"),
        *("GREATEST(CAST(word AS TEXT), 'a')", "CONTAINS(word, '%')"),
    ),
}


@cache
def on_duckdb(family):
    return evaluated(pa.table(AWKWARD), EXPRESSIONS[family])


@pytest.mark.parametrize("family", EXPRESSIONS)
def test_every_function_agrees_with_duckdb(place, family):
    differences = {
        text: [
            (i, a, b)
            for i, (a, b) in enumerate(zip(values, on_duckdb(family)[text], strict=True))
            if not same(a, b)
        ][:3]
        for text, values in evaluated(place(AWKWARD), EXPRESSIONS[family]).items()
    }
    assert {text: found for text, found in differences.items() if found} == {}


def same(a, b):
    return a == (pytest.approx(b, rel=1e-14, abs=0) if isinstance(b, float) else b)


def test_names_joins_and_public_tables(place):
    names = ["net-pay", "Net Pay 2", "select", 'a"b`c', "${x}", "C0", "PERSON", "a.b%s"]
    sales = {"id": [1, 1, 2, None], "city": ["007", "7", "x", "7"], **{name: [1, 2, 4, 8] for name in names}}
    people = {"id": [1, 2], "age": [30.0, None]}
    regions = {"city": ["007", "7"], "${name}": ["it's\\", "NULL"], "since": [date(2020, 1, 1), None]}
    total = " + ".join('s."' + name.replace('"', '""') + '"' for name in names)
    found = selected(
        f"""SELECT r."${{name}}", YEAR(r.since), SUM({total}), SUM(COALESCE(p.age, 5)), SUM(t.total)
        FROM sales s LEFT JOIN regions r ON s.city = r.city JOIN people p ON s.id = p.id
        JOIN (SELECT id, SUM("select") AS total FROM sales GROUP BY id) t ON t.id = s.id GROUP BY 1, 2""",
        {"sales": place(sales), "people": place(people)},
        {"regions": pa.table(regions)},
    )
    assert found == [(1, "it's\\", 2020, 8, 30, 3), (1, "NULL", None, 16, 30, 3), (2, None, None, 32, 5, 4)]
