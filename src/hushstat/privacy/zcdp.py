"""Between rho-zCDP and (epsilon, delta), by corollary 13 of Canonne, Kamath and Steinke (2020).

For every order a > 1, rho-zCDP implies (epsilon, delta)-privacy with epsilon = a rho + overhead(a), where
overhead(a) = ln(1 - 1/a) - ln(a delta) / (a - 1). Any order is safe, so floats only search for a good one.
The bound at that order is then worked out in exact fractions and rounded in the safe direction.
"""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, localcontext
from fractions import Fraction

_DIGITS = 12


def rho_for(epsilon: Fraction, delta: Fraction) -> Fraction:
    """The largest rho, rounded down, that implies (epsilon, delta)-privacy."""
    order, overhead = best_order(epsilon, delta)
    return _rounded((Fraction(epsilon) - overhead) / order, ROUND_FLOOR)


def best_order(epsilon: Fraction, delta: Fraction) -> tuple[Fraction, Fraction]:
    """The Renyi order at which `epsilon` buys most, and its overhead: rho costs order * rho + overhead."""
    log_delta = _log(delta)
    excess = _least(lambda x: (_rough_overhead(x, log_delta) - float(epsilon)) / (1 + x))
    return 1 + Fraction(excess), _overhead(excess, delta)


def epsilon_for(rho: Fraction, delta: Fraction) -> Fraction:
    """The least epsilon, rounded up, for which rho-zCDP implies (epsilon, delta)-privacy."""
    log_delta = _log(delta)
    if rho == 0:
        return Fraction(0)
    excess = _least(lambda x: (1 + x) * float(rho) + _rough_overhead(x, log_delta))
    return _rounded((1 + Fraction(excess)) * Fraction(rho) + _overhead(excess, delta), ROUND_CEILING)


def largest_epsilon(rho: Fraction) -> Fraction:
    """The largest epsilon, rounded down, whose charge of epsilon^2 / 2 is within rho."""
    return Fraction(math.isqrt(math.floor(2 * rho * 10**48)), 10**24)


def _log(delta: Fraction) -> float:
    if not 0 < delta < 1:
        raise ValueError("Converting zCDP needs a delta between 0 and 1.")
    return math.log(delta)


def _rough_overhead(excess: float, log_delta: float) -> float:
    return -math.log1p(1 / excess) - (math.log1p(excess) + log_delta) / excess


def _overhead(excess: float, delta: Fraction) -> Fraction:
    """An upper bound at the order 1 + excess. The last term outweighs all rounding at 80 digits."""
    with localcontext(Context(prec=80)):
        x = Decimal(excess)
        overhead = (x / (1 + x)).ln() - ((1 + x) * delta.numerator / delta.denominator).ln() / x
    return Fraction(overhead) + Fraction(1, 10**50)


def _least(function: Callable[[float], float]) -> float:
    """Where between 1e-12 and 1e18 a function with one valley is least, by ternary search."""
    low, high = -12.0, 18.0
    for _ in range(60):
        third = (high - low) / 3
        if function(10 ** (low + third)) <= function(10 ** (high - third)):
            high -= third
        else:
            low += third
    return float(10**low)


def _rounded(amount: Fraction, rounding: str) -> Fraction:
    context = Context(prec=_DIGITS, rounding=rounding)
    return max(Fraction(context.divide(amount.numerator, amount.denominator)), Fraction(0))
