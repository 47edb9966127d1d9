"""Discrete Laplace noise: the integer x has chance proportional to exp(-|x| / scale).

Moving the centre by d changes no chance by more than exp(d / scale), so adding it to integer totals that
one person can move by at most `sensitivity` in L1 norm is (sensitivity / scale)-private.
"""

import math
from fractions import Fraction
from functools import partial

import numpy as np

from hushstat.noise.coins import Integers, collect, exp_coins, exp_runs
from hushstat.noise.entropy import random_bits, uniform_below
from hushstat.noise.scale import narrowest_half_width, rounded_up

_MARGIN = 1e-13  # hundreds of times the rounding error of the few float operations that it covers


def sample(scale: Fraction, size: int) -> Integers:
    """Independent draws, each below 2**62 in magnitude."""
    return collect(partial(_accepted, rounded_up(scale)), size)


def _accepted(scale: Fraction, attempts: int) -> Integers:
    """Algorithm 2 of Canonne, Kamath and Steinke (2020), with scale = n / d."""
    n, d = scale.numerator, scale.denominator
    parts = uniform_below(n, attempts)
    parts = parts.compress(exp_coins(attempts, parts, denominator=n))
    wholes = exp_runs(parts.size)
    if wholes.max(initial=0) >= 2**62 // n:  # chance at most exp(-128) a draw, whatever the data
        raise OverflowError("The noise does not fit in 64 bits.")
    # x = whole * n + part has chance proportional to exp(-x / n), so m = x // d has exp(-m / scale).
    magnitudes = (wholes * n + parts) // d
    negative = random_bits(magnitudes.size)
    values = magnitudes * (1 - 2 * negative.astype(np.int64))
    return np.compress(~(negative & (magnitudes == 0)), values)  # zero would otherwise count twice


def tail(scale: Fraction, k: int) -> float:
    """P(noise >= k)."""
    return _tail(float(rounded_up(scale)), k)


def _tail(scale: float, k: int) -> float:
    if k < 0:
        return 1 - _tail(scale, 1 - k)
    return math.exp(-k / scale) / (1 + math.exp(-1 / scale))


def half_width(scale: Fraction, coverage: float = 0.95) -> int:
    """The least h with P(|noise| <= h) >= coverage."""
    scale = rounded_up(scale)
    return narrowest_half_width(partial(_tail, float(scale)), scale, coverage)


def variance(scale: Fraction) -> float:
    rate = float(1 / rounded_up(scale))
    return 2 * math.exp(-rate) / math.expm1(-rate) ** 2


def margin(scale: Fraction, delta: Fraction) -> int:
    """The least k >= 0 with P(noise >= k) <= delta. Rounding errs upward, by parts in 10^13."""
    if not 0 < delta < 1:
        raise ValueError("A margin needs a delta between 0 and 1.")
    spread = float(rounded_up(scale))
    allowed = float(delta) * (1 - _MARGIN) * (1 + math.exp(-1 / spread))
    return max(math.ceil(-spread * math.log(allowed) * (1 + _MARGIN)), 0)
