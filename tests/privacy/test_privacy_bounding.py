"""Contribution bounding keeps its sensitivity for any cells, and loses nothing below the last level."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.backends.duckdb import DuckDBSession
from hushstat.kinds import Kind
from hushstat.privacy.bounding import Contribution, Ladder, bounded_totals, headcount, size_histogram
from hushstat.privacy.cells import People
from hushstat.privacy.totals import WEIGHT, Norm

GROUPS = 3
SIGNED = Contribution(("a", "b"), slot="place", slots=4, fixed=("a - b",), signed=True)


@pytest.fixture(scope="module")
def cells():
    """Gives a function from people, each a mapping of group to (place, a, b), to their cells."""
    with DuckDBSession() as session:

        def made(people):
            rows = [(i, g, *cell) for i, person in enumerate(people) for g, cell in person.items()]
            kinds = {"person": Kind.INTEGER, "g": Kind.INTEGER, "place": Kind.INTEGER}
            kinds |= {"a": Kind.NUMBER, "b": Kind.NUMBER}
            columns = {name: (kind, [row[i] for row in rows]) for i, (name, kind) in enumerate(kinds.items())}
            return People(session, session.upload(columns), ("g",), one_each=False, reduced=True)

        yield made


def person(amounts):
    return st.dictionaries(
        st.integers(0, GROUPS - 1), st.tuples(st.integers(-2, 5), amounts, amounts), min_size=1
    )


ANYONE = person(st.one_of(st.floats(-1e30, 1e30), st.floats(-50, 50), st.floats(-1e-6, 1e-6)))
LADDERS = st.builds(Ladder, st.floats(1e-6, 1e6), st.integers(1, 9), st.floats(1.1, 10))


@given(st.lists(ANYONE, min_size=1, max_size=3), ANYONE, LADDERS, st.sampled_from(Norm))
def test_one_person_moves_the_totals_by_the_sensitivity_at_most(cells, others, added, ladder, norm):
    before, after = (
        bounded_totals(cells(p), SIGNED, ladder, GROUPS, norm) for p in (others, [*others, added])
    )
    moves = (after._exact - before._exact).ravel().tolist()
    assert sum(abs(move) ** norm.value for move in moves) <= after.sensitivity**norm.value


@given(st.lists(person(st.floats(-50, 50)), min_size=1, max_size=4), st.sampled_from(Norm))
def test_the_levels_add_up_to_the_true_totals(cells, people, norm):
    ladder = Ladder(0.5, 8)
    totals = bounded_totals(cells(people), SIGNED, ladder, GROUPS, norm)._exact
    true = np.zeros((GROUPS, 5))
    for group, (place, a, b) in (item for one in people for item in one.items()):
        true[group, min(max(place, 0), 2) + np.arange(2)] += a, b
        true[group, 4] += a - b
    assert np.einsum("gls,l->gs", totals / WEIGHT, ladder.levels) == pytest.approx(true, abs=1e-4)


def test_sizes_and_limits(cells):
    people = cells([{0: (0, 1, 0)}, {0: (1, 2, 0), 1: (1, 1, 0)}, {2: (6, 18, 0)}])
    assert headcount(people)._exact.tolist() == [3]
    sizes = size_histogram(people, Contribution(("a",)), Ladder(1, 4))
    assert sizes._exact / WEIGHT == pytest.approx([1, 1, 0.5, 0.5], abs=1e-6)
    limited = size_histogram(people, Contribution(("a",), limits={"place": 3}), Ladder(1, 4))
    assert limited._exact / WEIGHT == pytest.approx([1, 1, 1, 0], abs=1e-6)


def test_totals_bounded_in_l2_cannot_be_added_together(cells):
    with pytest.raises(ValueError, match="L1"):
        bounded_totals(cells([{0: (0, 1, 0)}]), SIGNED, Ladder(), GROUPS, Norm.L2).summed(0)


def test_a_source_that_changes_between_readings_keeps_the_sensitivity(cells):
    """Were the rows read twice, 20 runs would all stay within it less than once in a million times."""
    rows = cells([{0: (0, 1, 0), 1: (0, 1, 0)}]).derived("person", "g", {"a": "POWER(10, 6 * random())"})
    for _ in range(20):
        assert (
            WEIGHT - 2 <= bounded_totals(rows, Contribution(("a",)), Ladder(), GROUPS)._exact.sum() <= WEIGHT
        )
