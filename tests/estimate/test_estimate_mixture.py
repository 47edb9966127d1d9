"""The mixture fit, against cases that can be solved by hand."""

import numpy as np
import pytest

from hushstat.estimate.mixture import mixture_weights


def test_observations_that_name_their_component_are_counted_with_the_imagined_ones():
    found = mixture_weights(np.eye(2), steps=1, counts=np.array([6.0, 2.0]), imagined=1.0)
    assert found == pytest.approx([0.7, 0.3])


def test_randomised_response_is_inverted():
    channel = np.array([[0.75, 0.25], [0.25, 0.75]])
    found = mixture_weights(channel, steps=500, counts=np.array([0.2, 0.8]) @ channel)
    assert found == pytest.approx([0.2, 0.8])


def test_a_factor_on_a_row_changes_nothing():
    likelihood = np.random.default_rng(0).random((20, 3))
    scaled = likelihood * np.arange(1, 21)[:, None]
    assert mixture_weights(scaled, steps=9) == pytest.approx(mixture_weights(likelihood, steps=9))
