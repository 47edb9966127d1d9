"""What is done with noisy figures, on seeded noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.estimate.figures import Figure
from hushstat.estimate.pooling import Estimate, Tiers, pool
from hushstat.estimate.profile import profile
from hushstat.measure.ladder import folded
from hushstat.privacy.tiers import TIERS, Totals

LIMITS = 4.0 ** np.arange(5)


def pooled(people, scale, seed=0):
    noisy = people + np.random.default_rng(seed).laplace(0, scale, people.shape)
    net, groups = people.sum(axis=0), len(people)
    tiers = Tiers(noisy, np.full(groups, 2.0 * scale**2), 10, LIMITS, net, np.full(5, 4.0), net)
    return pool(tiers, Estimate(np.full(groups, 1 / groups), np.zeros(groups))), noisy @ LIMITS


def test_pooling_beats_adding_up_the_tiers():
    people = np.random.default_rng(1).poisson([60, 30, 5, 0.3, 0], (200, 5)).astype(float)
    found, plain = pooled(people, 3)
    truth = people @ LIMITS
    assert np.median(np.abs(found.value - truth)) < np.median(np.abs(plain - truth)) / 8


def test_heavy_people_stay_in_their_own_group():
    people = np.random.default_rng(1).poisson([60, 30, 5, 0, 0], (40, 5)).astype(float)
    people[:3, 4] = 35
    found, _ = pooled(people, 3)
    ratios = found.value / (people @ LIMITS)
    assert ratios[:3] == pytest.approx(1, abs=0.25)
    assert np.median(ratios[3:]) == pytest.approx(1, abs=0.25)


def test_a_stray_draw_in_an_empty_tier_is_not_taken_for_people():
    noisy = np.array([2500.0, 1100, 160, 2, 27, 0])
    assert profile(noisy, np.full(6, 16.0), 0).people[4] < 1
    noisy[4] = 60
    assert profile(noisy, np.full(6, 16.0), 0).people[4] == 60


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, TIERS - 1), st.integers(0, 2**30)), min_size=1))
def test_folding_never_adds_weight(entries):
    groups, tiers, amounts = np.array(entries).T
    totals = Totals(groups, tiers, np.stack([amounts, amounts * 0], axis=1))
    assert amounts[tiers >= 5].sum() <= folded(totals, 3, range(5, 9)).sum() <= amounts.sum()


@given(st.floats(-1e12, 1e12), st.floats(1e-6, 1e9))
def test_rounding_moves_a_figure_by_under_a_hundredth_of_its_interval(value, half):
    rounded = Figure(*np.array([[value], [value - half], [value + half]])).rounded(whole=False)
    assert abs(rounded.value[0] - value) <= max(half / 100, abs(value) * 1e-11)
