from decimal import Context, Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.noise.laplace import selection_threshold
from hushstat.noise.scale import rounded_up


def exposure(threshold, weight, scale, groups):
    """The chance that any of a person's own groups is kept, to 150 digits."""
    scale, k = rounded_up(scale), threshold - weight // groups
    with localcontext(Context(prec=150)):
        ratio = (-Decimal(scale.denominator) / scale.numerator).exp()
        kept = ratio**k / (1 + ratio) if k >= 0 else 1 - ratio ** (1 - k) / (1 + ratio)
        return 1 - (1 - kept) ** groups


def test_a_total_at_the_threshold_counts_as_kept():
    assert selection_threshold(1, Fraction(1), Fraction("0.01338981")) == 5
    assert selection_threshold(1, Fraction(1), Fraction("0.01338980")) == 6


@given(
    st.integers(1, 80),
    st.fractions(Fraction(1, 20), 400, max_denominator=20),
    st.sampled_from([Fraction(2, 5), Fraction(1, 50), Fraction(1, 10**8), Fraction(1, 10**100)]),
    st.sampled_from([None, 1, 3, 20, 1000]),
)
def test_threshold_is_the_least_that_holds_for_every_number_of_groups(weight, scale, delta, cap):
    threshold = selection_threshold(weight, scale, delta, cap)
    counts = range(1, min(weight, cap or weight) + 1)
    assert max(exposure(threshold, weight, scale, t) for t in counts) <= delta
    assert max(exposure(threshold - 1, weight, scale, t) for t in counts) > delta


@pytest.mark.parametrize("epsilon", ["1/30000000", "1/10", "1", "20", "21", "1000000", "1e15"])
def test_large_weights(epsilon):
    weight, delta = 2**30, Fraction(1, 10**8)
    scale = weight / Fraction(epsilon)
    threshold = selection_threshold(weight, scale, delta)
    counts = {*range(1, 20), 5_000, *(2**bits - less for bits in range(2, 31) for less in (0, 1))}
    assert max(exposure(threshold, weight, scale, t) for t in counts) <= delta
    assert max(exposure(threshold - 1 - threshold // 10**12, weight, scale, t) for t in counts) > delta


def test_the_one_group_threshold_would_expose_a_person_in_5000_groups():
    weight, scale, delta = 2**30, Fraction(2**30), Fraction(1, 10**6)
    assert exposure(selection_threshold(weight, scale, delta, 1), weight, scale, 5_000) > 1_800 * delta
    assert exposure(selection_threshold(weight, scale, delta, 5_000), weight, scale, 5_000) <= delta


@pytest.mark.parametrize(
    ("weight", "delta", "cap"), [(0, "1/9", None), (5, "0", 1), (5, "1", 1), (5, "1/9", 0)]
)
def test_impossible_parameters_are_refused(weight, delta, cap):
    with pytest.raises(ValueError, match="Selecting groups"):
        selection_threshold(weight, Fraction(1), Fraction(delta), cap)
