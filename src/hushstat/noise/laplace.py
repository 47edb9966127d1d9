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


def selection_threshold(weight: int, scale: Fraction, delta: Fraction, max_groups: int | None = None) -> int:
    """The least T at which keeping groups with a noisy total >= T exposes a person with chance <= delta.

    A person alone in t groups puts weight // t on each. That needs T >= weight // t + margin(t), for every
    t up to `max_groups`. Past `weight` groups they put nothing, and a total of zero is never a candidate.
    Rounding errs upward, by parts in 10^13; a delta above one half is treated as one half.
    """
    most = weight if max_groups is None else min(weight, max_groups)
    if most < 1 or not 0 < delta < 1:
        raise ValueError("Selecting groups needs a positive weight and cap, and a delta between 0 and 1.")
    spread = float(rounded_up(scale))
    log_all_hidden = math.log1p(-min(float(delta), 0.5))

    def margin(groups: int) -> int:
        """The least k with 1 - (1 - tail(k)) ** groups <= delta."""
        allowed = -math.expm1(log_all_hidden / groups) * (1 - _MARGIN)
        return math.ceil(-spread * math.log(allowed * (1 + math.exp(-1 / spread))) * (1 + _MARGIN))

    # The share falls with t and the margin rises, so the ends of a range bound all that lies between.
    threshold = max(weight + margin(1), weight // most + margin(most))
    ranges = [(1, most)]
    while ranges:
        low, high = ranges.pop()
        if high - low > 1 and weight // low + margin(high) > threshold:
            middle = (low + high) // 2
            threshold = max(threshold, weight // middle + margin(middle))
            ranges += [(low, middle), (middle, high)]
    return threshold
