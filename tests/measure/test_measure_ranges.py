"""A range that the query tells is used as bounds, so a value outside it would be clamped without a word."""

import math
from functools import cache
from itertools import product

import pyarrow as pa
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from hushstat.errors import InputError
from hushstat.query.ranges import INDICATOR, Range, range_of
from hushstat.query.sql.reader import read_expression
from tests.query.language import opened, values_of

NUMBERS = [None, -7.5, -1.0, 0.0, 0.5, 1.0, 30.0]
FORMS = [
    "CASE WHEN x > 0 THEN {} ELSE {} END",
    "CASE WHEN y > 0 THEN {} END",
    "CASE WHEN x < 0 THEN {} WHEN y < 0 THEN {} ELSE {} END",
    "COALESCE({}, {})",
    "NULLIF({}, {})",
    "CAST({} AS INTEGER)",
    "CAST({} AS DOUBLE)",
    "({} * {})",
    "(-2.5 * {})",
    "({} * 0)",
    "({} + {})",
    "ABS({})",
    "SQRT({})",
    "EXP({})",
    "CAST({} > {} AS INTEGER)",
]
PARTS_OF_DATES = [f"{part}(day)" for part in ("MONTH", "DAY", "QUARTER", "WEEK", "DAYOFWEEK", "DAYOFYEAR")]
formulas = st.recursive(
    st.sampled_from(["x", "y", "NULL", "0", "1", "(-3)", "0.5", "100", *PARTS_OF_DATES]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=9,
)


@cache
def table():
    x, y = zip(*[*product(NUMBERS, NUMBERS)] * 8, strict=True)
    days = pa.array(range(18_262, 18_262 + len(x)), pa.date32())  # 2020 has 366 days and 53 weeks
    return opened({"t": pa.table({"id": range(len(x)), "x": x, "y": y, "day": days})})["t"]


@settings(max_examples=150)
@given(formulas)
def test_every_value_lies_in_the_range_that_its_formula_tells(formula):
    try:
        expression = read_expression(f"CAST({formula} AS DOUBLE)")
        values = {value for value in values_of(expression, table()) if value is not None}
    except InputError:
        reject()
    known = range_of(expression)
    assert all(known.low <= value <= known.high for value in values)
    assert not known.only_ends or values <= {known.low, known.high}


@pytest.mark.parametrize(
    ("formula", "known"),
    [
        ("x > 0", INDICATOR),
        ("CAST(x > 0 AS INTEGER)", INDICATOR),
        ("CASE WHEN x > 0 THEN 1 ELSE 0 END", INDICATOR),
        ("-100 * CASE WHEN x > 0 THEN 1 ELSE 0 END", Range(-100, 0, only_ends=True)),
        ("CASE WHEN x > 0 THEN 5 WHEN y > 0 THEN 2 ELSE -1 END", Range(-1, 5)),
        ("CASE WHEN x > 0 THEN x ELSE 0 END", Range()),
        ("MONTH(day)", Range(1, 12)),
        ("ABS(x)", Range(0, math.inf)),
    ],
)
def test_what_a_formula_tells(formula, known):
    assert range_of(read_expression(formula)) == known


ranges = st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3).map(sorted)


@given(ranges, ranges, st.integers(0, 1000))
def test_clamping_and_summing_stay_in_their_ranges(values, bounds, rows):
    (low, value, high), (least, _, most) = values, bounds
    clamped, totals = Range(low, high).clamped(least, most), Range(low, high).of_totals
    assert least <= clamped.low <= min(max(value, least), most) <= clamped.high <= most
    assert totals[0] <= rows * value <= totals[1]
