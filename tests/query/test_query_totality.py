"""Once a query is accepted, no value can make it fail, and each row's result depends on that row alone."""

from datetime import date, datetime
from functools import cache, reduce
from itertools import cycle, islice, product
from math import inf, nan

import pyarrow as pa
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from hushstat.errors import InputError
from hushstat.query.expressions import Column, Literal, call
from hushstat.query.functions import FUNCTIONS, Family, names_of
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Filter, Subquery, Table
from hushstat.query.sql.reader import read_expression
from tests.query.language import fetch_rows, opened, values_of

DOUBLES = [0.0, -0.0, 0.5, -3.0, 5e-324, 1e-200, 1e200, -1.7e308, 2.0**63, inf, -inf, nan, None]
WORDS = [
    "",
    " ",
    "7",
    "-1e999",
    "NaN",
    "2024-02-30",
    "0001-01-01",
    "true",
    "ß\u0301😀",
    "%\\",
    "x" * 3000,
    None,
]
AWKWARD = {
    "x": pa.array([x for x, _ in product(DOUBLES, DOUBLES)]),
    "y": pa.array(DOUBLES),
    "n": pa.array([0, -1, 2**63 - 1, -(2**63), None]),
    "small": pa.array([-128, 127, 0], pa.int8()),
    "huge": pa.array([2**64 - 1, 0], pa.uint64()),
    "word": pa.array(WORDS),
    "day": pa.array([0, -719162, 2932896, 2932897, 2**31 - 1, -(2**31) + 1, None], pa.date32()),
    "moment": pa.array([0, 2**62, -(2**62), 2**63 - 1, 253402300799999999, -1, 1, None], pa.timestamp("us")),
    "flag": pa.array([True, False, None]),
}
CONSTANTS = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    1e300,
    1e-300,
    2**63 - 1,
    "",
    "7",
    "2024-01-31",
    date.max,
    datetime.min,
]
FIXED = {
    **{name: [("x",), ("%\\ß",)] for name in ("position", "trim_start", "trim_end")},
    "round": [(15,), (-15,), (0,)],
    "right": [(0,), (1_000_000,)],
    "substring": [(1, 0), (1_000_000, 1_000_000)],
    "replace": [("x", "x" * 32)],
    "split_part": [("-", 1), ("x", 1_000_000)],
    "in": [(0, None), ("7",)],
    "bin": [(-1e300, 0, 0.5)],
    **{name: [("",), ("%\\",), ("_%x",)] for name in ("like", "starts_with", "ends_with", "contains")},
}
ROW_FUNCTIONS = sorted(set(FUNCTIONS) - set(names_of(Family.AGGREGATE, Family.WINDOW)))
SIZE = len(AWKWARD["x"])


@cache
def awkward(start=0):
    columns = {name: c.take(list(islice(cycle(range(len(c))), SIZE))) for name, c in AWKWARD.items()}
    table = pa.table({"id": range(SIZE), "who": [i % 5 for i in range(SIZE)], **columns})
    return opened({"t": table.slice(start)})["t"]


@st.composite
def expressions(draw, depth=3):
    if depth == 0 or draw(st.integers(0, 4)) == 4:
        return draw(st.sampled_from([*map(Column, [*AWKWARD] * 3), *map(Literal, CONSTANTS)]))
    function, inner = draw(st.sampled_from(ROW_FUNCTIONS)), expressions(depth - 1)
    if function in FIXED:
        return call(function, draw(inner), *map(Literal, draw(st.sampled_from(FIXED[function]))))
    fewest, most = FUNCTIONS[function].arity
    return call(function, *(draw(inner) for _ in range(min(max(fewest, 2), most))))


@settings(max_examples=150)
@given(expressions())
def test_no_value_makes_an_expression_fail_or_touch_another_row(expression):
    try:
        values = values_of(expression, awkward())
    except InputError:  # a matter of types or size, found without reading a row
        with pytest.raises(InputError):
            values_of(expression, awkward(SIZE))
        reject()
    assert len(values) == SIZE
    assert not any(value != value for value in values)
    assert values_of(expression, awkward(SIZE - 20)) == values[-20:]


@pytest.mark.parametrize("function", ROW_FUNCTIONS)
def test_every_function_takes_every_awkward_value(function):
    fewest, most = FUNCTIONS[function].arity
    rest = [tuple(map(Literal, fixed)) for fixed in FIXED.get(function, ())[:1]]
    rest = rest or [(Column("y"),) * (min(max(fewest, 2), most) - 1)]
    accepted = 0
    for name, others in product(("x", "n", "word", "day", "moment"), rest):
        try:
            values = values_of(call(function, Column(name), *others), awkward())
        except InputError:
            continue
        accepted += 1
        assert len(values) == SIZE
    assert accepted or function.endswith("_between")


@pytest.mark.parametrize(
    ("function", "name"), list(product(names_of(Family.AGGREGATE), ["x", "n", "huge", "flag"]))
)
def test_no_value_makes_a_persons_aggregate_fail(function, name):
    totals = Subquery(Table("t", "who"), (("total", call(function, Column(name))),), (Column("who"),))
    found = fetch_rows(Query(totals, (), (Statistic("sum", Column("total")),)), {"t": awkward()})
    assert len(found["v0"]) == 5


@pytest.mark.parametrize("name", ["x", "n", "huge", "flag", "word", "moment"])
def test_no_value_makes_a_window_fail_or_touch_another_person(name):
    frame = f"OVER (PARTITION BY who ORDER BY {name} ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING)"
    forms = ["COUNT({})", "LAG({}, 1, {})", "LAST_VALUE({})", "NTILE(3)"]
    forms += ["SUM({})", "AVG({})"] * (name != "moment") + ["MAX({})"] * (name != "word")
    keys = tuple(Column(f"w{i}") for i in range(len(forms)))
    outputs = tuple(
        (k.name, read_expression(f"{f.format(name, name)} {frame}")) for k, f in zip(keys, forms, strict=True)
    )

    def rows(table):
        found = fetch_rows(Query(Subquery(table, outputs), keys, (Statistic("count"),)), {"t": awkward()})
        return sorted(map(str, (row for row in zip(*found.values(), strict=True) if row[0] == 1)))

    everyone = Table("t", "who")
    assert rows(everyone) == rows(Filter(everyone, read_expression("who = 1"))) != []


@pytest.mark.parametrize(
    "text", ["1 / 0", "1 % 0", "LN(-1)", "SQRT(-1)", "EXP(1000)", "POWER(-8, 0.5)", "DATE '9999-12-31' + 1"]
)
def test_what_has_no_value_is_null(text):
    assert set(values_of(text, awkward())) == {None}


@pytest.mark.parametrize(
    "text",
    [
        "BIN(REPLACE(REPLACE(word, '$', ''), 'kr', '') * 1.2, 0, 10, 20, 50, 100, 200, 500, 1000)",
        "BIN(DATE_DIFF('day', LEFT(word, 10), day), 0, 7, 30, 90, 365)",
        "DATE_TRUNC('quarter', DATE(n || '-' || small || '-01'))",
    ],
)
def test_text_that_is_cleaned_before_it_is_read_stays_within_the_limit(text):
    assert len(values_of(text, awkward())) == SIZE


def test_an_expression_that_needs_too_many_layers_is_refused():
    tower = reduce(lambda x, y: call("power", x, y), [Column("x")] * 60)
    with pytest.raises(InputError, match="nests too many"):
        values_of(tower, awkward(SIZE))


def test_many_large_expressions_are_refused_together():
    keys = [call("in", Column("word"), *(Literal(f"{i}{j:0999}") for j in range(100))) for i in range(32)]
    with pytest.raises(InputError, match="too many large"):
        fetch_rows(Query(Table("t", "id"), tuple(keys), (Statistic("count"),)), {"t": awkward(SIZE)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day > 2020", "compare a date with a number"),
        ("YEAR(x)", "is not a date"),
        ("day > 'soon'", "'soon' stands where"),
        ("LEAST(word, word)", "Say which"),
    ],
)
def test_mistakes_are_refused_before_any_row_is_read(text, message):
    with pytest.raises(InputError, match=message):
        values_of(read_expression(text), awkward(SIZE))
