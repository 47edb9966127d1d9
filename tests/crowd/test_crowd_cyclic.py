"""The compact channel: that it is the table it stands for, and how well its designs estimate shares."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.crowd.channel import MICRO, Channel
from hushstat.crowd.cyclic import CyclicChannel, share_error
from hushstat.crowd.mechanisms import grid_channel, unordered_channel
from hushstat.crowd.projective import Space


@given(st.sets(st.integers(0, 11), min_size=1), st.integers(2, 12), st.integers(3, 8))
def test_every_draw_gives_the_column_of_the_table(offsets, levels, high):
    channel = CyclicChannel(levels, MICRO, size=12, offsets=sorted(offsets), high=high, low=3)
    table, draws = Channel(channel.weights, MICRO), np.arange(channel.total)
    for level in range(levels):
        columns = channel.column_at(np.full(len(draws), level), draws)
        assert np.bincount(columns).tolist() == table.weights[level].tolist()
    shares, by_column = np.arange(levels) / levels, np.cos(np.arange(12))
    assert channel.expected(shares) == pytest.approx(shares @ table.probabilities)
    assert channel.likelihood_sums(by_column) == pytest.approx(table.probabilities @ by_column)


@pytest.mark.parametrize(
    "space", [Space(2, 1, 3), Space(2, 2, 5), Space(3, 2, 4), Space(53, 1, 3), Space(2, 6, 3)]
)
def test_any_two_levels_share_equally_many_columns(space):
    offsets = space.difference_set()
    shared = np.bincount(((offsets[:, None] - offsets) % space.points).ravel(), minlength=space.points)
    assert shared[0] == space.on_a_plane
    assert len(set(shared[1:])) == 1


@pytest.mark.parametrize("labels", [2, 10, 50, 256, 1_000, 5_000, 100_000])
@pytest.mark.parametrize("epsilon", [0.5, 1, 2, 4, 6])
def test_shares_have_about_the_least_variance_that_is_known(labels, epsilon):
    channel, ratio = unordered_channel(int(epsilon * MICRO), labels), math.exp(epsilon)
    unary_encoding = labels * 4 * ratio / (ratio - 1) ** 2 + 1
    best = min(unary_encoding, share_error(labels, labels, 1, ratio))
    assert share_error(labels, channel.columns, len(channel.offsets), ratio) < 1.03 * best


@pytest.mark.parametrize(("rows", "columns"), [(20, 20), (100, 300), (1, 500), (500, 2)])
def test_about_half_of_a_maps_reports_land_near_the_true_cell(rows, columns):
    channel = grid_channel(4 * MICRO, rows, columns)
    assert 0.4 < len(channel.offsets) * channel.high / channel.total < 0.6
    assert 0 in channel.offsets
