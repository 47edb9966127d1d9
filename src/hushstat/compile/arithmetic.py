"""Arithmetic on doubles that no value can make fail.

PostgreSQL raises on overflow and underflow, so operands are tamed wherever their known magnitudes allow
either. All engines get the same guards, and so the same results.
"""

from collections.abc import Callable
from functools import partial
from math import log10

from hushstat.compile.terms import (
    Term,
    all_of,
    case,
    cast,
    either,
    function,
    number,
    operator,
    written,
)
from hushstat.kinds import Kind

TAME = 75  # a tamed number is missing above 10**TAME, and zero below 10**-TAME
_SAFE = 300
_DIGITS = 17  # a difference that is not zero is at most this many digits smaller than its operands
_EXPONENT = 172  # e**172 is just under 10**TAME
_LARGEST_WHOLE = 1e18
_FRACTION = 1e12


def _absolute(x: Term) -> Term:
    return function("ABS", x).within(x.low, x.high, whole=x.whole)


def _is(symbol: str, x: Term, limit: float) -> Term:
    return operator(symbol, x, number(limit))


def _only(condition: Term, x: Term) -> Term:
    return either(case(condition, x), [x])


def _tamed(x: Term) -> Term:
    """NaN sorts above every number on all engines, so it becomes null with the infinities."""
    tiny = [_is("<", _absolute(x), 10.0**-TAME), number(0)] if x.low < -TAME else []
    if x.high > TAME:
        guarded = case(*tiny, _is("<=", _absolute(x), 10.0**TAME), x)
    else:
        guarded = case(*tiny, x) if tiny else x
    return guarded.within(max(x.low, -TAME), min(x.high, TAME), whole=x.whole)


def _magnitudes(symbol: str, a: Term, b: Term) -> tuple[float, float]:
    if symbol == "*":
        return a.low + b.low, a.high + b.high
    if symbol == "/":
        return a.low - b.high, a.high - b.low
    return min(a.low, b.low) - _DIGITS, max(a.high, b.high) + log10(2)


def _combine(symbol: str, a: Term, b: Term) -> Term:
    low, high = _magnitudes(symbol, a, b)
    if not (low >= -_SAFE and high <= _SAFE):
        a, b = _tamed(a), _tamed(b)
        low, high = _magnitudes(symbol, a, b)
    if symbol == "/":
        return operator(symbol, a, _only(_is("<>", b, 0), b)).within(low, high)
    return operator(symbol, a, b).within(low, high, whole=a.whole and b.whole)


add, subtract, multiply, divide = (partial(_combine, symbol) for symbol in "+-*/")


def _to_whole(name: str, x: Term) -> Term:
    if x.whole:
        return x
    result = written(name, lambda dialect, value: dialect.to_whole(name, value), x)
    return result.within(0, max(x.high, 0) + log10(2), whole=True)


floor, _ceil, _toward_zero = (partial(_to_whole, name) for name in ("FLOOR", "CEIL", "TRUNC"))


def _sign(x: Term) -> Term:
    return cast(function("SIGN", x), Kind.NUMBER).within(0, 0, whole=True)


def _remainder(a: Term, b: Term) -> Term:
    """With the sign of `a`. PostgreSQL has no remainder of doubles."""
    return subtract(a, multiply(b, _toward_zero(divide(a, b))))


def _rounded(x: Term, digits: int) -> Term:
    """Halves go away from zero. The engines' own ROUND functions disagree on them."""
    unit = number(10 ** abs(digits))
    scaled = x if digits == 0 else multiply(x, unit) if digits > 0 else divide(x, unit)
    if not scaled.whole:
        scaled = _toward_zero(add(scaled, multiply(_sign(x), number(0.49999999999999994))))
    return scaled if digits == 0 else divide(scaled, unit) if digits > 0 else multiply(scaled, unit)


def _logarithm(name: str, x: Term) -> Term:
    x = _tamed(x)
    return function(name, _only(_is(">", x, 0), x)).within(-_DIGITS, 3)


def _root(x: Term) -> Term:
    return function("SQRT", _only(_is(">=", x, 0), x)).within(x.low / 2, x.high / 2)


def _exponential(x: Term) -> Term:
    safe = function("EXP", _only(_is("<=", _absolute(x), _EXPONENT), x))
    return case(_is("<", x, -_EXPONENT), number(0), safe).within(-TAME, TAME)


def _power(x: Term, y: Term) -> Term:
    x, y = _tamed(x), _tamed(y)
    exponent = multiply(y, _logarithm("LN", _absolute(x)))
    real = all_of([_is(">", x, 0), operator("=", y, floor(y))], "OR")
    safe = function("POWER", _only(all_of([real, _is("<=", _absolute(exponent), _EXPONENT)]), x), y)
    return case(
        all_of([_is("=", x, 0), _is(">=", y, 0)]),
        subtract(number(1), _sign(y)),
        all_of([real, _is("<", exponent, -_EXPONENT)]),
        number(0),
        safe,
    ).within(-TAME, TAME)


def _circular(name: str, x: Term) -> Term:
    x = _tamed(x)
    x = _only(_is("<=", _absolute(x), 1), x) if name in ("ASIN", "ACOS") else x
    return function(name, x).within(-TAME - 1, 2 * _DIGITS if name == "TAN" else 1)


WRITERS: dict[str, Callable[..., Term]] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "div": divide,
    "mod": _remainder,
    "power": _power,
    "neg": lambda x: either(operator("-", number(0), x), [x]),
    "abs": _absolute,
    "sign": _sign,
    "round": _rounded,
    "floor": floor,
    "ceil": _ceil,
    "sqrt": _root,
    "ln": partial(_logarithm, "LN"),
    "log10": partial(_logarithm, "LOG10"),
    "exp": _exponential,
    **{name: partial(_circular, name.upper()) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
}


def summable(x: Term) -> Term:
    """Null unless its whole part fits a BIGINT."""
    guarded = x if x.high < log10(_LARGEST_WHOLE) else case(_is("<", _absolute(x), _LARGEST_WHOLE), x)
    return guarded.within(x.low, min(x.high, log10(_LARGEST_WHOLE)), whole=x.whole)


def as_integer(x: Term) -> Term:
    """A double that is known to be whole."""
    return cast(summable(x), Kind.INTEGER)


def total(x: Term, aggregated: Callable[[str, Term], Term]) -> Term:
    """The sum of `summable` values to 12 decimals. It adds integers, so the order of rows cannot matter.

    `aggregated` applies the aggregate of a name to a term.
    """

    def exact_sum(part: Term) -> Term:
        wide = written("CAST", lambda dialect, value: dialect.wide(value), cast(part, Kind.INTEGER))
        return cast(aggregated("SUM", wide), Kind.NUMBER).within(0, 38, whole=True)

    if x.whole:
        return exact_sum(x)
    whole = floor(x)
    fraction = operator("*", operator("-", x, whole), number(_FRACTION))
    units = function("FLOOR", operator("+", fraction, number(0.5)))
    return add(exact_sum(whole), divide(exact_sum(units), number(_FRACTION)))
