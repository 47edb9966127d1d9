"""Each statistical check here raises a false alarm with chance 1e-9, and all together below 1e-6."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hushstat.errors import InputError
from hushstat.noise import gaussian, laplace
from hushstat.noise.scale import MIN_SCALE, rounded_up

ALARM = 1e-9
SCALES = [Fraction(s) for s in ("2/5", 1, "10/3", "1001/7", 2**30, Fraction(2**30 * 10, 3), 2**50 + 1, 2**55)]


def laplace_tail(scale, k):
    return stats.dlaplace.sf(k - 1, 1 / scale)


def gaussian_tail(sigma, k):
    if sigma > 10**5:
        return stats.norm.sf((k - 0.5) / sigma)
    support = np.arange(-int(40 * sigma) - 1, int(40 * sigma) + 2)
    weights = np.exp(-(support**2) / (2 * sigma**2))
    return weights[support >= k].sum() / weights.sum()


def fit(values, tail, scale, reach):
    """The p-value of a chi-square test, with no bin that expects only a few values."""
    edges = np.unique(np.rint(np.linspace(-reach, reach, 41) * scale + 0.5)).astype(np.int64)
    expected = -np.diff([1, *(tail(scale, int(k)) for k in edges), 0]) * len(values)
    observed = np.bincount(np.searchsorted(edges, values, side="right"), minlength=len(expected))
    return stats.chisquare(observed, expected).pvalue


@pytest.mark.parametrize("scale", SCALES, ids=str)
def test_laplace_fits_its_scale_and_not_one_3_percent_off(scale):
    values = laplace.sample(scale, 600_000)
    assert fit(values, laplace_tail, float(scale), 6) > ALARM
    assert all(fit(values, laplace_tail, float(scale) * off, 6) < ALARM for off in (0.97, 1.03))


@pytest.mark.parametrize("sigma", SCALES, ids=str)
def test_gaussian_fits_its_sigma_and_not_one_3_percent_off(sigma):
    values = gaussian.sample(sigma**2, 400_000)
    assert fit(values, gaussian_tail, float(sigma), 3) > ALARM
    assert all(fit(values, gaussian_tail, float(sigma) * off, 3) < ALARM for off in (0.97, 1.03))


def test_gaussian_with_an_irrational_sigma():
    assert fit(gaussian.sample(Fraction(7), 200_000), gaussian_tail, math.sqrt(7), 3) > ALARM


@pytest.mark.parametrize(("noise", "tail"), [(laplace, laplace_tail), (gaussian, gaussian_tail)])
def test_small_draws_fit_too(noise, tail):
    values = np.concatenate([noise.sample(Fraction(1), 4) for _ in range(2_000)])
    assert fit(values, tail, 1.0, 1.9) > ALARM


@pytest.mark.parametrize(("noise", "size"), [(laplace, 2**45), (laplace, 2**55), (gaussian, 2**100)])
def test_low_bits_of_large_noise_hide_the_low_bits_of_a_total(noise, size):
    assert stats.chisquare(np.bincount(noise.sample(Fraction(size), 100_000) % 64)).pvalue > ALARM


@pytest.mark.parametrize("noise", [laplace, gaussian])
def test_neighbouring_values_are_independent(noise):
    values = noise.sample(Fraction(2**30), 200_000)
    bins = np.searchsorted(np.quantile(values, np.arange(1, 6) / 6), values)
    assert stats.chi2_contingency(np.bincount(bins[::2] * 6 + bins[1::2]).reshape(6, 6)).pvalue > ALARM


@pytest.mark.parametrize("noise", [laplace, gaussian])
@pytest.mark.parametrize("size", [0, 1, 50, 40_000])
def test_shape_and_vanishing_scale(noise, size):
    values = noise.sample(Fraction(1, 10**30), size)
    assert (values.dtype, values.shape, values.any()) == (np.int64, (size,), False)
    assert noise.half_width(Fraction(1, 10**30)) == 0


@given(st.fractions(Fraction(1, 10**9), 2**55), st.integers(0, 20))
def test_scales_round_up_and_only_slightly(scale, digits):
    scale /= 10**digits
    assert scale <= rounded_up(scale) <= max(scale * (1 + Fraction(2, 10**8)), MIN_SCALE)
    assert rounded_up(scale).numerator <= 2**55
    assert rounded_up(rounded_up(scale)) == rounded_up(scale)
    assert scale <= gaussian._sigma(scale) ** 2 <= max(scale * (1 + Fraction(4, 10**8)), MIN_SCALE**2)


@pytest.mark.parametrize("noise", [laplace, gaussian])
@pytest.mark.parametrize(
    ("size", "error"), [(0, ValueError), (-1, ValueError), (0.5, TypeError), (2**111, InputError)]
)
def test_unusable_sizes_of_noise_are_refused(noise, size, error):
    with pytest.raises(error):
        noise.sample(size, 1)


def test_laplace_reference_values():
    one = Fraction(1)
    assert laplace.tail(one, 4) == pytest.approx(0.0133898049, abs=1e-10)
    assert laplace.half_width(one) == 3
    assert 1 - 2 * laplace.tail(one, 4) == pytest.approx(0.97322, abs=1e-5)
    assert [laplace.half_width(one, coverage) for coverage in (0.9272, 0.9273)] == [2, 3]


@pytest.mark.parametrize("scale", [0.25, 1, 3.5, 999, 1001, 2**20])
def test_tails_widths_and_variance_match_independent_formulas(scale):
    exact = Fraction(scale)
    for k in {round(z * scale) for z in (-3, -1, 0, 0.5, 1, 6)}:
        assert laplace.tail(exact, k) == pytest.approx(laplace_tail(scale, k), rel=1e-8)
        assert gaussian.tail(exact**2, k) == pytest.approx(gaussian_tail(scale, k), rel=1e-9, abs=0)
    assert laplace.variance(exact) == pytest.approx(stats.dlaplace.var(1 / scale))
    widths = {laplace_tail: laplace.half_width(exact), gaussian_tail: gaussian.half_width(exact**2)}
    for tail, width in widths.items():
        assert 2 * tail(scale, width + 1) <= 0.05 < 2 * tail(scale, width)


@pytest.mark.parametrize("coverage", [0, 1, 95, math.nan])
def test_coverage_must_be_a_chance(coverage):
    with pytest.raises(InputError, match="coverage"):
        laplace.half_width(Fraction(1), coverage)
