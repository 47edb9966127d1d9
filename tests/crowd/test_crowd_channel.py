"""The privacy check and the sampler are exact, and every mechanism passes through them."""

import math
import random
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from hushstat.crowd import Campaign, Channel
from hushstat.crowd.channel import MICRO, ONE, exp_floor
from hushstat.errors import InputError

MECHANISMS = ["tuned-wave", "square-wave", "piecewise", "laplace"]


def true_exp(micro_epsilon):
    with localcontext(prec=80):
        return Fraction((Decimal(micro_epsilon) / MICRO).exp())


def worst_ratio(channel):
    return max(Fraction(max(column), min(column)) for column in channel.weights.T.tolist())


@given(st.integers(1, 40 * MICRO))
def test_the_bound_is_just_below_e_to_the_epsilon(micro_epsilon):
    share = Fraction(exp_floor(micro_epsilon), ONE) / true_exp(micro_epsilon)
    assert 1 - Fraction(1, 10**20) < share <= 1


@given(st.integers(1_000, 5 * MICRO))
def test_the_check_tells_apart_weights_that_differ_by_one(micro_epsilon):
    low = 10**13
    high = math.floor(low * true_exp(micro_epsilon))
    Channel([[high, low], [low, high]], micro_epsilon)
    with pytest.raises(InputError, match="not private"):
        Channel([[high + 1, low], [low, high + 1]], micro_epsilon)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([[1, 0], [0, 1]], "not private"),
        ([[2, 2], [2, 3]], "same sum"),
        ([[0, 0], [0, 0]], "add up"),
        ([[2**52, 2**52], [2**52, 2**52]], "add up"),
        ([[2**62] * 4 + [1], [2**62] * 4 + [1]], "add up"),
        ([[3, -1], [3, -1]], "whole numbers"),
        ([[1.5, 1.5], [1.5, 1.5]], "whole numbers"),
        ([[2**70, 1], [2**70, 1]], "whole numbers"),
        ([["1", "1"], ["1", "1"]], "whole numbers"),
        ([[1, 1], [2]], "same length"),
        ([[1, 1]], "rows"),
        (np.ones((2, 5_000), int), "columns"),
    ],
)
def test_a_faulty_table_is_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        Channel(weights, MICRO)


def test_a_checked_table_cannot_be_changed():
    weights = np.array([[2, 1], [1, 2]])
    channel = Channel(weights, MICRO)
    weights[0] = 3, 0
    assert channel.weights.tolist() == [[2, 1], [1, 2]]
    with pytest.raises(ValueError, match="read-only"):
        channel.weights[0, 0] = 3


@given(
    st.lists(st.integers(1, 9), min_size=2, max_size=6), st.integers(2, 5), st.sampled_from([1, 1024, 4999])
)
def test_enumerating_the_draws_gives_back_the_weights(row, levels, factor):
    """The larger factors make enough draws for the sampler to look them up by span."""
    weights = [np.roll(np.multiply(row, factor), level).tolist() for level in range(levels)]
    channel = Channel(weights, 3 * MICRO)
    for level, expected in enumerate(weights):
        columns = channel.column_at(np.full(channel.total, level), np.arange(channel.total))
        assert np.bincount(columns).tolist() == expected


def test_the_largest_table_does_not_wrap():
    channel = Channel(np.tile([2**52, 2**52 - 1], (1024, 1)), MICRO)
    draws = np.array([0, 2**52 - 1, 2**52, channel.total - 1])
    assert channel.column_at(np.full(4, 1023), draws).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("level", [-1, 2])
def test_a_level_outside_the_table_is_refused(level):
    with pytest.raises(InputError, match="level"):
        Channel([[2, 1], [1, 2]], MICRO).sample(np.array([level]))


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("epsilon", ["0.001", "0.1", "0.5", "1", "3.3", "6", "12", "20", "1000"])
def test_each_mechanism_uses_its_epsilon_and_no_more(mechanism, epsilon):
    campaign = Campaign(range=(0, 1), epsilon=epsilon, max_reports=1, mechanism=mechanism)
    used = min(campaign.micro_epsilon, 20 * MICRO)
    assert 0.9 * used / MICRO < math.log(ratio := worst_ratio(campaign.channel))
    assert ratio <= true_exp(used)
    assert campaign.channel.total < 2**53


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("epsilon", [0.5, 2, 8])
def test_report_values_are_unbiased(mechanism, epsilon):
    campaign = Campaign(range=(0, 1), epsilon=epsilon, max_reports=1, mechanism=mechanism)
    means = campaign.channel.probabilities @ campaign.report_values
    assert means == pytest.approx(np.linspace(0, 1, len(means)), abs=2e-3)


def test_laplace_has_the_variance_of_its_scale():
    campaign = Campaign(range=(0, 1), epsilon=2, max_reports=1, mechanism="laplace")
    assert campaign.channel.probabilities[0] @ campaign.report_values**2 == pytest.approx(2 / 2**2, rel=0.01)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_samples_follow_the_table_and_not_a_table_a_tenth_off(mechanism):
    """False alarms: 1e-8 a case."""
    channel = Campaign(range=(0, 1), epsilon=2, max_reports=1, mechanism=mechanism).channel
    size, chances = 2_000_000, channel.probabilities[30]
    counts = np.bincount(channel.sample(np.full(size, 30)), minlength=len(chances))
    assert chisquare(counts, size * chances).pvalue > 1e-8
    sharper = chances**1.1 / (chances**1.1).sum()
    assert chisquare(counts, size * sharper).pvalue < 1e-8


@pytest.mark.parametrize(("labels", "truthful"), [("ab", 3 / 4), ("abcd", 1 / 2)])
def test_randomised_response_never_picks_the_truth_as_a_lie(labels, truthful):
    """False alarms: 1e-9, for a distance of over six standard deviations."""
    channel = Campaign(labels=list(labels), epsilon=math.log(3), max_reports=1).channel
    assert np.diagonal(channel.probabilities) == pytest.approx(truthful, abs=1e-6)
    assert float(worst_ratio(channel)) == pytest.approx(3, abs=1e-5)
    assert np.mean(channel.sample(np.ones(400_000, np.int64)) == 1) == pytest.approx(truthful, abs=0.005)


def test_seeding_the_usual_generators_does_not_repeat_the_draws():
    channel, draws = Campaign(range=(0, 1), epsilon=1).channel, []
    for _ in range(2):
        random.seed(0)
        np.random.seed(0)
        draws.append(channel.sample(np.zeros(64, np.int64)).tolist())
    assert draws[0] != draws[1]
