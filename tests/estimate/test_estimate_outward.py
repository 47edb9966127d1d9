"""What the estimator makes of known entries under seeded noise, at epsilon 1."""

import numpy as np
import pytest

from hushstat.estimate.totals.fitting import fitted
from hushstat.estimate.totals.measurement import Measurement

LEVELS, BELOW = 4.0 ** np.arange(8), 20
KNOTS = np.concatenate([-(4.0 ** np.arange(BELOW, 0, -1)), [0, 1], 4.0 ** np.arange(1, 21)])
COUNT = np.ones(len(KNOTS))


def totals(people, worth, runs):
    """By run: each group's figure, low end and high end. `people` stand on the knots from 0 up."""
    exact = np.zeros((len(people), len(LEVELS), len(KNOTS)))
    exact[:, 0, BELOW : BELOW + np.shape(people)[1]] = people
    expected = np.zeros(exact.shape[1:], bool)
    expected[0, BELOW : BELOW + 2] = True
    random, found = np.random.default_rng(0), []
    for _ in range(runs):
        noisy = exact + random.laplace(size=exact.shape)
        fit = fitted(Measurement(noisy, np.full(len(exact), 2.0), 1, LEVELS, expected)).evened(COUNT)
        figure = fit.total(worth, 0.95)
        found.append((figure.value, figure.low, figure.high))
    return np.transpose(found, (1, 0, 2))


@pytest.mark.parametrize("worth", [COUNT, KNOTS], ids=["count", "sum"])
def test_noise_in_hundreds_of_empty_entries_spoils_no_table(worth):
    people = np.random.default_rng(1).integers(100, 1000, (20, 2))
    _, low, high = totals(people, worth, runs=200)
    widths = np.median(high - low, axis=1)
    assert np.sort(widths)[-2] < 10 * np.median(widths)


def test_a_group_with_a_high_rate_is_not_given_people_beyond_the_last_knot():
    people = np.array([[10_000, 40]] * 8 + [[500, 250]] * 2)
    value, _, _ = totals(people, KNOTS, runs=100)
    assert np.abs(np.median(value, axis=0) - people[:, 1]).max() < 0.7


def test_a_far_group_moves_no_other_figure():
    people = np.array([[600, 400, 0, 0, 0]] * 20 + [[0, 0, 0, 500, 500]])
    value, low, high = totals(people, KNOTS, runs=200)
    assert abs(np.median(value[:, :20]) - 400) < 0.5
    assert np.mean((low[:, 20] < 40_000) & (high[:, 20] > 40_000)) > 0.9


def test_equal_counts_are_drawn_together_and_an_unequal_one_keeps_its_interval():
    ones = np.random.default_rng(1).integers(100, 900, 40)
    people = np.stack([1000 - ones, ones], axis=1)
    assert np.median(np.abs(totals(people, COUNT, runs=30)[0] - 1000)) < 0.8  # 1.2 for two noisy knots
    people[0, 0] += 12
    value, low, high = totals(people, COUNT, runs=100)
    assert np.median(value[:, 0]) > 1007
    assert np.mean((low[:, 0] < 1012) & (high[:, 0] > 1012)) > 0.9


def test_counts_near_zero_follow_their_own_measurements():
    noisy = np.arange(2000) % 2 + np.random.default_rng(0).laplace(size=2000)
    measured = Measurement(noisy[:, None, None], np.full(2000, 2.0), 1, np.ones(1), np.ones((1, 1), bool))
    assert fitted(measured).evened(np.ones(1)).total(np.ones(1), 0.95).value == pytest.approx(noisy.clip(0))


def test_one_small_group_among_many_empty_ones_keeps_its_people():
    people = np.zeros((1000, 2))
    people[0] = 20
    assert np.abs(totals(people, COUNT, runs=30)[0][:, 0] - 40).max() < 15
