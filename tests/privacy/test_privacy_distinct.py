"""One person moves the totals of a distinct count by their sensitivity at most."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.backends.duckdb import DuckDBSession
from hushstat.kinds import Kind
from hushstat.privacy.cells import People
from hushstat.privacy.distinct import distinct_totals
from hushstat.privacy.totals import WEIGHT

PAIRS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 11)), min_size=1, max_size=24)


@pytest.fixture(scope="module")
def moved():
    """Gives a function from people, each a list of (group, value), to the last one's move and its limit."""
    with DuckDBSession() as session:

        def totals(people):
            columns = zip(*((i, *pair) for i, pairs in enumerate(people) for pair in pairs), strict=True)
            named = zip(("person", "g", "d"), columns, strict=True)
            rows = session.upload({name: (Kind.INTEGER, column) for name, column in named})
            return distinct_totals(People(session, rows, ("g",), one_each=False), "d", 2)[0]

        def move(*people):
            before, after = totals(people[:-1]), totals(people)
            return np.abs(after._exact - before._exact).sum(), after.sensitivity

        yield move


@given(st.lists(PAIRS, min_size=1, max_size=4), PAIRS)
def test_one_person_moves_a_distinct_count_by_the_sensitivity_at_most(moved, others, added):
    move, sensitivity = moved(*others, added)
    assert move <= sensitivity


def test_taking_values_over_from_a_higher_level_moves_more_than_one_weight(moved):
    move, sensitivity = moved([(0, value) for value in range(4)], [(0, 0), (0, 1)])
    assert 1.02 * WEIGHT < move <= sensitivity
