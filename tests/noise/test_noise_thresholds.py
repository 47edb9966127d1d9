from decimal import Context, Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.noise.laplace import margin
from hushstat.noise.scale import rounded_up


def tail(scale, k):
    """The chance that the noise reaches k, to 150 digits."""
    scale = rounded_up(scale)
    with localcontext(Context(prec=150)):
        ratio = (-Decimal(scale.denominator) / scale.numerator).exp()
        return ratio**k / (1 + ratio) if k >= 0 else 1 - ratio ** (1 - k) / (1 + ratio)


def test_noise_at_the_margin_counts_as_reaching_it():
    assert margin(Fraction(1), Fraction("0.01338981")) == 4
    assert margin(Fraction(1), Fraction("0.01338980")) == 5


@given(
    st.fractions(Fraction(1, 20), 400, max_denominator=20),
    st.sampled_from([Fraction(2, 5), Fraction(1, 50), Fraction(1, 10**8), Fraction(1, 10**100)]),
)
def test_the_margin_is_the_least_that_holds(scale, delta):
    least = margin(scale, delta)
    assert tail(scale, least) <= delta < tail(scale, least - 1)


@pytest.mark.parametrize("epsilon", ["1/30000000", "1/10", "1", "20", "21", "1000000", "1e15"])
def test_large_weights(epsilon):
    scale, delta = 2**30 / Fraction(epsilon), Fraction(1, 10**8)
    least = margin(scale, delta)
    assert tail(scale, least) <= delta < tail(scale, least - 1 - least // 10**12)


@pytest.mark.parametrize("delta", [0, 1])
def test_impossible_deltas_are_refused(delta):
    with pytest.raises(ValueError, match="between 0 and 1"):
        margin(Fraction(1), Fraction(delta))
