"""Discrete Gaussian noise: the integer x has chance proportional to exp(-x^2 / (2 variance)).

Adding it to integer totals that one person can move by at most `sensitivity` in L2 norm is rho-zCDP with
rho = sensitivity^2 / (2 variance) (Canonne, Kamath and Steinke, 2020, theorem 14).
"""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import partial

import numpy as np

from hushstat.noise import laplace
from hushstat.noise.coins import Integers, collect, exp_coins
from hushstat.noise.scale import narrowest_half_width, require_exact, rounded_up

_SUMMED_SIGMA = 1000  # above this, a corrected integral gives the tail to nine digits


def sample(variance: Fraction, size: int) -> Integers:
    """Independent draws, each below 2**62 in magnitude."""
    return collect(partial(_accepted, _sigma(variance)), size)


def _sigma(variance: Fraction) -> Fraction:
    """The sigma really used: the square root, rounded up."""
    require_exact(variance)
    return rounded_up(Fraction(math.isqrt(math.ceil(variance * 4**64) - 1) + 1, 2**64))


def _accepted(sigma: Fraction, attempts: int) -> Integers:
    """Laplace draws y of scale sigma, each kept with chance exp(-z^2 / 2), where z = ||y| / sigma - 1|.

    The product of exp(-|y| / sigma) and that chance is a constant times exp(-y^2 / (2 sigma^2)). With z as
    a whole w plus a part p, the chance is exp(-p^2 / 2) * exp(-p)^w * exp(-1/2)^(w^2). Each factor is a
    coin of its own, so no large number is ever squared.
    """
    n, d = sigma.numerator, sigma.denominator
    values = laplace.sample(sigma, attempts)
    wholes, parts = np.divmod(np.abs(np.abs(values) * d - n), n)
    keep = exp_coins(attempts, parts, parts, denominator=n, divisor=2)
    owners = np.arange(attempts).repeat(wholes)
    keep[owners[~exp_coins(owners.size, parts[owners], denominator=n)]] = False
    owners = np.arange(attempts).repeat(wholes * wholes * keep)
    keep[owners[~exp_coins(owners.size, divisor=2)]] = False
    return values.compress(keep)


def tail(variance: Fraction, k: int) -> float:
    """P(noise >= k)."""
    return _tail(float(_sigma(variance)), k)


def _tail(sigma: float, k: int) -> float:
    if k <= 0:
        return 1 - _tail(sigma, 1 - k)
    if sigma <= _SUMMED_SIGMA:
        weights = np.exp(-0.5 * (np.arange(40 * sigma + 1) / sigma) ** 2)
        return float(weights[k:].sum() / (2 * weights.sum() - 1))
    z = (k - 0.5) / sigma  # the midpoint rule, with its first Euler-Maclaurin term
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return math.erfc(z / math.sqrt(2)) / 2 - z * density / (24 * sigma**2)


def half_width(variance: Fraction, coverage: float = 0.95) -> int:
    """The least h with P(|noise| <= h) >= coverage."""
    sigma = _sigma(variance)
    return narrowest_half_width(partial(_tail, float(sigma)), sigma, coverage)


def margin(variance: Fraction, delta: Fraction) -> int:
    """A k >= 0 with P(noise >= k) <= delta: the least, but for a millionth of delta left for rounding."""
    sigma, allowed = float(_sigma(variance)), float(delta) * (1 - 1e-6)
    return bisect_left(range(40 * math.ceil(sigma)), True, key=lambda k: _tail(sigma, k) <= allowed)
