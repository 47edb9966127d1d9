"""Biased coins with exactly the stated chance of heads, from integer comparisons alone.

After Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy" (2020), section 5.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hushstat.noise.entropy import narrow_uniform_below, random_bytes

Integers = NDArray[np.int64]
Coins = NDArray[np.bool_]

_BATCH = 32_768  # a batch's arrays stay in the processor's cache


def ratio_coins(numerators: Integers, denominator: int) -> Coins:
    """Heads with chance numerator / denominator, for 0 <= numerator < denominator <= 2**55.

    A uniform real number is compared with the ratio one byte at a time. A byte b puts it in
    [b, b + 1) / 256, which settles the matter unless the ratio lies there too. Then the ratio's place
    within that interval is the chance that remains.
    """
    excess = (numerators << 8) - random_bytes(numerators.size).astype(np.int64) * denominator
    heads = excess > 0
    unsettled = (heads & (excess < denominator)).nonzero()[0]
    if unsettled.size:
        heads[unsettled] = ratio_coins(excess[unsettled], denominator)
    return heads


def exp_coins(size: int, *numerators: Integers, denominator: int = 1, divisor: int = 1) -> Coins:
    """Heads with chance exp(-x), where x is the product of the ratios (1 if there are none) over `divisor`.

    Round k is survived with chance x / k, so k rounds are survived with chance x^k / k!. The chance of
    surviving an even number is the alternating sum of these, which is exp(-x).
    """
    heads = np.ones(size, dtype=np.bool_)
    alive = np.arange(size)
    k = 1
    while alive.size:
        if k * divisor > 1:
            alive = alive.compress(narrow_uniform_below(k * divisor, alive.size) == 0)
        for factor in numerators:
            alive = alive.compress(ratio_coins(factor.take(alive), denominator))
        heads[alive] = k % 2 == 0
        k += 1
    return heads


def exp_runs(size: int) -> Integers:
    """Integers v >= 0 with chance proportional to exp(-v): the runs of heads of an exp(-1) coin."""
    tosses = np.zeros(1, dtype=np.bool_)
    while (ends := (~tosses).nonzero()[0]).size <= size:
        # The sequence is extended, not restarted: dropping an unfinished run would favour short ones.
        tosses = np.concatenate([tosses, exp_coins((size - ends.size) * 13 // 8 + 32)])
    return ends[1 : size + 1] - ends[:size] - 1


def collect(accepted_of: Callable[[int], Integers], size: int) -> Integers:
    """The first `size` values that a rejection sampler accepts. The rest are discarded, never kept."""
    values = np.empty(size, dtype=np.int64)
    filled = 0
    while filled < size:
        batch = accepted_of(min(2 * (size - filled) + 16, _BATCH))[: size - filled]
        values[filled : filled + batch.size] = batch
        filled += batch.size
    return values
