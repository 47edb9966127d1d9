"""The cost is spent before estimating starts, so no noisy array may make the estimator fail."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushstat.estimate.totals.families import families_of
from hushstat.estimate.totals.fitting import fitted
from hushstat.estimate.totals.measurement import Measurement

pytestmark = pytest.mark.filterwarnings("error")

PEOPLE = st.sampled_from([0, 0.3, 1, 7, 40, 1e3, 1e6, 1e10])


@st.composite
def measurements(draw):
    """People anywhere, under noise of any size, with some entries far out in its tails."""
    groups, levels, slots = (
        draw(st.sampled_from(sizes)) for sizes in ([1, 2, 6, 130], [1, 2, 5], [1, 2, 3, 7])
    )
    shape, scale = (groups, levels, slots), draw(st.sampled_from([1e-8, 1e-3, 1, 30, 1e6]))
    noise = np.random.default_rng(draw(st.integers(0, 99))).laplace(size=shape) * draw(st.booleans())
    noise += draw(arrays(float, shape, elements=st.floats(-30, 30), fill=st.just(0)))
    people = draw(arrays(float, shape[1:], elements=PEOPLE, fill=st.just(0))) + draw(
        arrays(float, shape, elements=PEOPLE, fill=st.just(0))
    )
    expected = np.zeros(shape[1:], bool)
    expected[0] = draw(arrays(bool, slots))
    return Measurement(
        people + scale * noise,
        np.full(groups, 2 * scale**2),
        draw(st.sampled_from([0, scale])),
        4.0 ** np.arange(levels),
        expected,
        has_slot_apart=slots > 2 and draw(st.booleans()),
    )


@settings(max_examples=200)
@given(
    measurements(),
    st.sampled_from(["alone", "families", "direct"]),
    st.sampled_from([1e-100, 1, 1e100]),
    st.sampled_from([0.5, 0.95, 0.999]),
)
def test_any_measurement_gives_figures_inside_their_intervals(measurement, way, unit, confidence):
    groups, _, slots = measurement.noisy.shape
    keys = [[group // 2 for group in range(groups)], [group % 2 for group in range(groups)]]
    fit = fitted(measurement, families_of(keys) if way == "families" else None, direct=way == "direct")
    if fit is None:
        assert not measurement.expected.any()
        return
    knots, count = unit * (np.arange(slots) - 1.0) ** 3, np.ones(slots)
    for total in (fit.total(count, confidence), fit.total(knots, confidence)):
        assert np.isfinite([total.low, total.high]).all()
        assert ((total.low <= total.value) & (total.value <= total.high)).all()
    mean = fit.ratio(knots, count, confidence)  # which may be unknown, or have an open end
    assert not ((mean.low > mean.value) | (mean.value > mean.high)).any()
    assert (fit.crowding() >= 1).all()
