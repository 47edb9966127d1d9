"""Local sensitivity: the worked examples, and every shortcut against brute force."""

import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hushstat as hs
from hushstat.owner.influence import Members, Newcomer
from hushstat.owner.rows import ExactRows
from hushstat.owner.sensitivity import influence_by_name

FIVE = [1, 2, 3, 4, 5]
FUNCTIONS = [len, sum, np.mean, np.std, np.var, np.median, statistics.median_low, min, np.max]


@pytest.mark.parametrize("mean", [np.mean, "mean", lambda values: sum(values) / len(values)])
def test_the_mean_of_one_to_five(mean):
    assert hs.local_sensitivity(FIVE, mean) == pytest.approx(0.5)
    assert hs.local_sensitivity(FIVE, mean, bounds=(0, 100)) == pytest.approx(97 / 6)


def test_a_person_leaves_with_all_their_values():
    people = pd.Series(["a", "b", "c", "d", "d"])
    assert hs.local_sensitivity(pd.Series(FIVE), np.sum, people=people) == 9
    assert hs.local_sensitivity(FIVE, "mean_per_person", people=people) == 15 / 4 - 2


@pytest.mark.parametrize("change", [lambda s: s, lambda s: 2 * s, lambda s: round(s / 3 + 1, 1)])
def test_noise_cannot_be_scaled_to_it(change, ledger_path):
    with pytest.raises(hs.InputError, match="depends on the people"):
        hs.laplace(3.0, sensitivity=change(hs.local_sensitivity(FIVE, np.mean)))
    assert not ledger_path.exists()


@pytest.mark.parametrize("function", FUNCTIONS)
@given(
    rows=st.lists(st.tuples(st.integers(0, 4), st.integers(-20, 20)), max_size=12),
    bounds=st.sampled_from([None, (-50, 50), (0, 10)]),
)
def test_shortcuts_agree_with_brute_force(function, rows, bounds):
    people, values = zip((0, 3), (1, -4), *rows, strict=True)
    fast, slow = (
        hs.local_sensitivity(values, f, bounds=bounds, people=people)
        for f in (function, lambda v: function(v))
    )
    # Brute force tries newcomers on a grid, which can just miss the mean.
    assert fast == pytest.approx(slow, rel=0.02 if function in (np.std, np.var) and bounds else 1e-6)


def plainly(kind, level, rows):
    values = [value for _, value in rows if value == value]
    people = len({person for person, _ in rows})
    if kind in ("count", "people", "sum"):
        return {"count": len(values), "people": people, "sum": sum(values)}[kind]
    if kind == "mean_per_person":
        return sum(values) / people if people else np.nan
    if not values:
        return np.nan
    if level:
        return np.quantile(values, level, method="inverted_cdf")
    return {"mean": np.mean, "std": np.std, "variance": np.var}[kind](values)


@pytest.mark.parametrize(
    ("kind", "level"),
    [(kind, None) for kind in ("count", "people", "sum", "mean", "mean_per_person", "std", "variance")]
    + [("quantile", level) for level in (0.25, 0.5, 0.875)],
)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.sampled_from([*range(-3, 9), np.nan]))))
def test_groups_with_missing_values_agree_with_brute_force(kind, level, rows):
    rows = [(0, 0, 1), (1, 1, np.nan), (2, 0, 5), *rows]
    group, person, values = map(np.array, zip(*rows, strict=True))
    members = Members.of(ExactRows([(0,), (1,), (2,)], None, group, person, []))
    found = influence_by_name(members, kind, values, Newcomer(3, (-10, 20)), level)
    for g in range(3):
        own = [row[1:] for row in rows if row[0] == g]
        value = plainly(kind, level, own)
        assert found.value[g] == pytest.approx(value, nan_ok=True)
        without = [
            plainly(kind, level, [row for row in own if row[0] != p])
            for p in members.person[members.group == g]
        ]
        expected = np.abs(np.array(without) - value)
        assert found.leaving[members.group == g] == pytest.approx(expected, abs=1e-6, nan_ok=True)
        tried = [-10, 20, plainly("mean", None, [*own, (0, 0)] if value != value else own)]
        joined = [plainly(kind, level, [*own, *[(9, x)] * 3]) for x in tried if x == x]
        assert found.joining[g] == pytest.approx(np.abs(np.array(joined) - value).max(), nan_ok=True)


def test_a_large_offset_does_not_swallow_the_spread():
    assert hs.local_sensitivity(np.add(FIVE, 1e12), np.var) == pytest.approx(0.75)


def test_built_in_statistics_take_sizes_that_brute_force_refuses():
    values = np.arange(200_001.0)
    assert hs.local_sensitivity(values, np.mean) == pytest.approx(0.5)
    assert hs.local_sensitivity(values, np.median) == 0.5
    with pytest.raises(hs.InputError, match="too long"):
        hs.local_sensitivity(values, np.ptp)


def test_a_function_that_sorts_in_place_changes_nothing():
    def smallest(values):
        values.sort()
        return values[0]

    values = np.array([9.0, 1, 5])
    assert hs.local_sensitivity(values, smallest, people=["a", "b", "b"]) == 8
    assert values.tolist() == [9, 1, 5]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([], np.mean), {}, "one list of numbers"),
        (([1, None], np.mean), {}, "none missing"),
        ((["a", "b"], np.mean), {}, "numbers"),
        (([7], np.mean), {}, "one person"),
        ((FIVE, "mode"), {}, "one of count"),
        ((FIVE, np.sort), {}, "one finite number"),
        ((FIVE, np.mean), {"bounds": (5, 1)}, "low to high"),
        ((FIVE, np.mean), {"people": [1, 2]}, "each of the 5"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.local_sensitivity(*arguments, **options)
