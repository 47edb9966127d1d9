"""Numbers as a lay reader expects them: digits in groups of three, and no exponent in everyday sizes."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SCALES = ((1e12, " tn"), (1e9, " bn"), (1e6, " m"))
_MOST_DECIMALS = 12
_WITH_EXPONENT = re.compile(r"(?<![\w'])[0-9](\.[0-9]+)?e[-+][0-9]{1,3}(?![\w'])")


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, but with every digit before the point. NaN is left empty."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if value and not 10.0**-_MOST_DECIMALS <= abs(value) < 1e21:
        mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
        return f"{float(mantissa):g} \N{MULTIPLICATION SIGN} 10{str(int(power)).translate(_SUPERSCRIPTS)}"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{Decimal(f'{value + 0:.{digits}g}'):,f}"


def without_exponents(text: str) -> str:
    """Text in which a number such as 1e+07 is written out."""
    return _WITH_EXPONENT.sub(lambda found: number(float(found[0]), 6), text)


def tick_label(value: float) -> str:
    """Short where that loses nothing, as in "2.5 m"."""
    for size, word in _SCALES:
        if size <= abs(value) < 1000 * size and value % (size / 100) == 0:
            return number(value / size, 5) + word
    return number(value, 12)


def column_writer(figures: Iterable[tuple[float, float, float]]) -> Callable[[float], str]:
    """One number of decimals for figures with their intervals: enough for two digits of the narrowest."""
    present = needed = 0
    for value, low, high in figures:
        own = max((_decimals_of(one) for one in (value, low, high) if math.isfinite(one)), default=0)
        present = max(present, own)
        has_width = 0 < high - low < math.inf
        needed = max(needed, 1 - math.floor(math.log10(high - low)) if has_width else min(own, 4))
    decimals = min(present, needed)

    def write(value: float) -> str:
        is_everyday = abs(value) < 1e21 and decimals <= _MOST_DECIMALS
        return f"{value:z,.{decimals}f}" if is_everyday else number(value, 8)

    return write


def _decimals_of(value: float) -> int:
    return max(-int(Decimal(repr(value)).normalize().as_tuple().exponent), 0)
