"""Queries that share a ledger entry must have the same answer, and stored answers must keep their entries."""

from collections import defaultdict
from contextlib import suppress
from functools import cache

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.errors import InputError
from hushstat.query.builder import lit
from hushstat.query.canonical import canonical
from hushstat.query.expressions import Literal
from hushstat.query.relations import Table
from hushstat.query.sql.reader import read_expression, read_select
from tests.query.language import fetch_rows, opened, statement, values_of

CONSTANTS = ["'9'", "9", "'2024-01-05'", "0.00001", "NULL", "9007199254740993", "'9.0'", "TRUE"]
OPERANDS = [*CONSTANTS, "pay", "n", "day", "LENGTH(pay)", "LOWER(pay)", "COALESCE(pay, day)", "n + 0"]
OPERANDS += ["day + INTERVAL 1 DAY", "seen"]
SPELLINGS = [
    ["{a} > {b}", "{b} < {a}"],
    ["{a} = {b}", "{b} = {a}", "NOT {a} <> {b}", "{a} IN ({b})"],
    ["{a} + {b}", "{b} + {a}"],
    *([form] for form in ("NULLIF({a}, {b})", "COALESCE({a}, {b})", "GREATEST({a}, {b})", "{a} || {b}")),
]


@cache
def table():
    columns = {
        "id": range(6),
        "pay": ["10", "9", "9.0", "03.0", "9007199254740992", None],
        "seen": ["2024-01-06 09:00", "2024-01-06", None, "2024-01-02 10:00", "x", None],
        "n": [10, 9, 9, 3, 2**53, 4],
        "day": ["2024-01-05 12:00", "5 Jan 2024", "2024-1-10", "10", "9", None],
    }
    return opened({"t": pa.table(columns)})


def answers_by_form(texts):
    found = defaultdict(set)
    for text in texts:
        with suppress(InputError):
            query = read_select(text, {"t": Table("t", "id")}).query
            rows = fetch_rows(query, table())
            found[canonical(query)].add(repr(sorted(zip(*rows.values(), strict=True), key=repr)))
    return found


def ways_to_write(a, b, forms):
    for form in forms:
        for x, y in ((f"({a})", f"({b})"), ("a", f"({b})"), (f"({a})", "b"), ("a", "b")):
            rows = f"(SELECT *, {a} AS a, {b} AS b FROM t)"
            yield f"SELECT COUNT(*) FROM {rows} GROUP BY ({form.format(a=x, b=y)})"


@settings(max_examples=60)
@given(st.sampled_from(OPERANDS), st.sampled_from(OPERANDS), st.sampled_from(SPELLINGS))
def test_one_form_has_one_answer(a, b, forms):
    assert all(len(answers) == 1 for answers in answers_by_form(ways_to_write(a, b, forms)).values())


@pytest.mark.parametrize(
    ("a", "b", "form"), [("pay", "'9'", "{a} > {b}"), ("LENGTH(pay) ", "day", "{a} = {b}")]
)
def test_a_named_constant_or_formula_is_another_question(a, b, form):
    found = answers_by_form(ways_to_write(a, b, [form]))
    assert len(found) > 1
    assert all(len(answers) == 1 for answers in found.values())


def test_a_named_shift_keeps_its_time_as_the_formula_does():
    (answers,) = answers_by_form(ways_to_write("day + INTERVAL 1 DAY", "seen", ["{a} > {b}"])).values()
    assert [answer.count("(0, True)") for answer in answers] == [1]


def test_an_ordinary_query_keeps_the_form_that_ledgers_hold():
    text = "SELECT c, SUM(a) FROM (SELECT city c, amount * (2 + 1) a FROM sales) WHERE a > 9 GROUP BY c"
    value = 'mul(["0", "amount"],add(integer:"1",integer:"2"))'
    rows = f'filter(table["", "id", false];lt(integer:"9",{value}))'
    assert canonical(statement(text).query) == f'v1 from {rows} by [["0", "city"]] ask [sum({value};)]'


def test_constants_are_decimals():
    (rates,) = opened({"t": pa.table({"id": range(5), "d": [0.04, 0.05, 0.06, 0.07, 0.08]})}).values()
    assert values_of("d BETWEEN 0.06 - 0.01 AND 0.06 + 0.01", rates) == [False, True, True, True, False]
    assert read_expression("-(0.1 + 0.1) - 0.1") == (lit(0.1) * -3).expression == Literal(-0.3)
