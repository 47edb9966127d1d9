"""The scales that the samplers really use. Tails and thresholds describe these, not the ones asked for."""

import math
from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction

from hushstat.errors import InputError

MAX_SCALE = 2**55
MIN_SCALE = Fraction(1, 1024)  # noise this fine is other than zero with chance below 1e-444
_PRECISION_BITS = 27


def rounded_up(scale: Fraction) -> Fraction:
    """At least `scale`, and within 2 parts in 10^8 of it or MIN_SCALE: an integer over a power of two."""
    require_exact(scale)
    if scale > MAX_SCALE:
        raise InputError("The noise would not fit in 64 bits. Use a larger epsilon or tighter limits.")
    scale = max(Fraction(scale), MIN_SCALE)
    magnitude = scale.numerator.bit_length() - scale.denominator.bit_length()
    denominator = 1 << max(_PRECISION_BITS - magnitude, 0)
    return Fraction(math.ceil(scale * denominator), denominator)


def require_exact(amount: Fraction) -> None:
    if not isinstance(amount, Fraction | int):
        raise TypeError("The size of noise must be an exact fraction: a float may have been rounded down.")
    if amount <= 0:
        raise ValueError("The size of noise must be positive.")


def narrowest_half_width(tail: Callable[[int], float], scale: Fraction, coverage: float) -> int:
    """The least h for which symmetric noise with this tail lies in [-h, h] with the given chance."""
    if not 0 < coverage < 1:
        raise InputError(f"coverage must be between 0 and 1, such as 0.95; got {coverage!r}.")
    widths = range(40 * math.ceil(scale))  # exp(-40) is below any 1 - coverage that a float can hold
    return bisect_left(widths, True, key=lambda width: 2 * tail(width + 1) <= 1 - coverage)
