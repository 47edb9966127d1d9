"""What happens after the noise: it cannot fail, and derived figures carry honest intervals."""

from datetime import date
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.query import functions
from hushstat.query.expressions import Literal, call
from hushstat.query.intervals import FUNCTIONS, Figure, computed, exact
from hushstat.query.presentation import Answer, Presentation
from hushstat.query.released import key, statistic
from hushstat.query.windows import Sort
from tests.query.language import engine, statement

KEYS = [["10", None, "9", "Oslo"]]
COUNTS = np.array([4, 0, 10, 4])
SUMS = np.array([8.0, nan, 0.07, -2.0])
FIGURES = [(COUNTS, COUNTS - 1, COUNTS + 1), (SUMS, SUMS - 2, SUMS + 2)]


def shown(outputs="", rest=""):
    text = f"SELECT city, COUNT(*) n, SUM(amount) s{outputs} FROM sales GROUP BY city {rest}"
    return statement(text).presentation.apply([Answer(KEYS, FIGURES)], engine())[0]


def test_a_plain_result_is_keys_then_figures():
    query = statement("SELECT COUNT(*), SUM(amount) FROM sales GROUP BY city").query
    table, _ = Presentation.plain(query, ["note"]).apply([Answer(KEYS, FIGURES)], engine())
    figures = [name + end for name in ("count", "sum_amount") for end in ("", "_low", "_high")]
    assert list(table) == ["note", *figures]
    assert (table["note"], table["count"].dtype) == (KEYS[0], np.int64)


def test_each_row_says_which_group_it_shows():
    text = "SELECT city, COUNT(*) n, SUM(amount) s FROM sales GROUP BY city HAVING n > 0 ORDER BY n, s"
    table, groups = statement(f"{text} LIMIT 2 OFFSET 1").presentation.apply(
        [Answer(KEYS, FIGURES)], engine()
    )
    assert (table["city"], groups.tolist()) == (["10", "9"], [0, 2])


@pytest.mark.parametrize(
    ("rest", "cities"),
    [
        ("ORDER BY city", ["9", "10", "Oslo", None]),
        ("ORDER BY s DESC", ["10", "9", "Oslo", None]),
        ("ORDER BY s NULLS FIRST", [None, "Oslo", "9", "10"]),
        ("ORDER BY n DESC", ["9", "10", "Oslo", None]),
        ("HAVING city > 9", ["10"]),
        ("HAVING city NOT IN ('9')", ["10", "Oslo"]),
        ("HAVING s IS NULL OR city = 'Oslo'", [None, "Oslo"]),
        ("HAVING NOT s > 0", ["Oslo"]),
        ("LIMIT 0", []),
    ],
)
def test_filters_and_orders(rest, cities):
    assert shown(rest=rest)["city"] == cities


def test_derived_figures():
    table = shown(", s / n AS ratio, 2 * n AS twice, 100 * s AS cents, 1 / s AS inverse, n > 4 AS many")
    assert (table["ratio"][0], table["ratio_low"][0], table["ratio_high"][0]) == (
        2,
        1.2,
        pytest.approx(10 / 3),
    )
    assert (table["twice_high"].tolist(), table["twice"].dtype) == ([10, 2, 22, 10], np.int64)
    assert table["cents"][2] == 7
    assert np.isnan([table["ratio"][1], table["inverse_low"][2], table["inverse_high"][2]]).all()
    assert table["many"] == [False, False, True, False]


def test_a_long_chain_on_a_key_is_not_computed_over_and_over():
    assert shown(f", city{' + 1' * 60} AS x")["x"] == [70, None, 69, None]


def arity(function):
    fewest, most = functions.FUNCTIONS[function].arity
    return min(max(fewest, 2), most)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_interval_holds_every_result_of_operands_within_theirs(function):
    rng = np.random.default_rng(1)

    def operand(position):
        if function in ("and", "or", "not", "to_boolean") or (function, position) == ("case", 0):
            return rng.integers(0, 2, (4, 2000)) * 1.0
        points = rng.integers(-8, 9, 2000) / 2 + rng.integers(-2, 3, (4, 2000)) * rng.integers(0, 2, 2000) / 2
        return np.ones_like(points) if (function, position) == ("round", 1) else points

    operands = [operand(position) for position in range(arity(function))]
    result = computed(function, [Figure(x[0], x.min(axis=0), x.max(axis=0)) for x in operands])
    truth = computed(function, [exact(x[1]) for x in operands]).value
    assert not np.any((truth < result.low - 1e-9) | (truth > result.high + 1e-9))
    assert np.isfinite(result.low + result.high).mean() > 0.3


@st.composite
def finished(draw, depth=3):
    if depth == 0 or draw(st.integers(0, 3)) == 3:
        constants = map(Literal, [None, True, 0, 2**62, 1e300, "a", date.min])
        return draw(st.sampled_from([key(0), key(1), statistic(0), statistic(1), *constants]))
    function, inner = draw(st.sampled_from([*FUNCTIONS, "in", "is_null"])), finished(depth - 1)
    if function in ("in", "round"):
        return call(function, draw(inner), Literal(4))
    return call(function, *(draw(inner) for _ in range(arity(function))))


ODD_KEYS = st.sampled_from(
    [
        ["nan", None, "1e999", "x"],
        ["NA", "(other)", "2024-01-05", "1,5"],
        ["0001-01-01", "9999-12-31T23:59:59", "1" * 50, "[0, 5)"],
        [True, None, False, True],
        [10**30, None, -1, 0],
        [inf, 1.5, None, 0.0],
        [date.max, date.min, None, date.max],
    ]
)


@settings(max_examples=150)
@given(finished(), ODD_KEYS, ODD_KEYS, st.sampled_from([0, 4]))
@pytest.mark.filterwarnings("error")
def test_nothing_fails_after_the_cost_is_spent(expression, first, second, size):
    keys = [first[:size], second[:size]]
    parts = statement("SELECT COUNT(*), SUM(amount) FROM sales GROUP BY city, day").presentation.parts
    outputs, order = (("out", expression),), (Sort(expression),)
    presentation = Presentation(outputs, call("not", expression), order, parts=parts)
    figures = [tuple(part[:size] for part in triple) for triple in FIGURES]
    table, _ = presentation.apply([Answer(keys, figures)], engine())
    assert list(table) == presentation.names
    assert len({len(cells) for cells in table.values()}) == 1
