"""Arithmetic on doubles that no value can make fail.

PostgreSQL raises on overflow and underflow, so operands are tamed wherever their known magnitudes allow
either. A guard always stands inside the function that it guards, as LN(CASE WHEN x > 0 THEN x END), and so
holds in whatever order an engine evaluates things. All engines get the same guards, and so the same results.
"""

from collections.abc import Callable
from functools import partial
from math import log10

from sqlglot import exp

from hushstat.compile.terms import Term, all_of, built, case, cast, either, function, number, operator
from hushstat.kinds import Kind

TAME = 75  # a tamed number is missing above 10**TAME, and zero below 10**-TAME
_SAFE = 300
_DIGITS = 17  # a difference that is not zero is at most this many digits smaller than its operands
_EXPONENT = 172  # e**172 is just under 10**TAME
_ALL_WHOLE = 2.0**52
_LARGEST_WHOLE = 1e18
_FRACTION = 1e12


def _absolute(x: Term) -> Term:
    return function("ABS", x).within(x.low, x.high, whole=x.whole)


def _is(kind: type[exp.Expr], x: Term, limit: float) -> Term:
    return operator(kind, x, number(limit))


def _only(condition: Term, x: Term) -> Term:
    return either(case(condition, x), [x])


def _tamed(x: Term) -> Term:
    """NaN sorts above every number on all engines, so it becomes null with the infinities."""
    tiny = [_is(exp.LT, _absolute(x), 10.0**-TAME), number(0)] if x.low < -TAME else []
    if x.high > TAME:
        guarded = case(*tiny, _is(exp.LTE, _absolute(x), 10.0**TAME), x)
    else:
        guarded = case(*tiny, x) if tiny else x
    return guarded.within(max(x.low, -TAME), min(x.high, TAME), whole=x.whole)


def _magnitudes(kind: type[exp.Expr], a: Term, b: Term) -> tuple[float, float]:
    if kind is exp.Mul:
        return a.low + b.low, a.high + b.high
    if kind is exp.Div:
        return a.low - b.high, a.high - b.low
    return min(a.low, b.low) - _DIGITS, max(a.high, b.high) + log10(2)


def _combine(kind: type[exp.Expr], a: Term, b: Term) -> Term:
    low, high = _magnitudes(kind, a, b)
    if not (low >= -_SAFE and high <= _SAFE):
        a, b = _tamed(a), _tamed(b)
        low, high = _magnitudes(kind, a, b)
    if kind is exp.Div:
        # Marked as typed, or SQLGlot would add casts of its own.
        return operator(partial(exp.Div, typed=True), a, _only(_is(exp.NEQ, b, 0), b)).within(low, high)
    return operator(kind, a, b).within(low, high, whole=a.whole and b.whole)


add, subtract, multiply, divide = (partial(_combine, kind) for kind in (exp.Add, exp.Sub, exp.Mul, exp.Div))


def _to_whole(name: str, x: Term, dialect: str) -> Term:
    if x.whole:
        return x
    result = function(name, x)
    if dialect == "spark":  # its FLOOR and CEIL give a BIGINT
        result = case(_is(exp.LT, _absolute(x), _ALL_WHOLE), cast(result, Kind.NUMBER), x)
    return result.within(0, max(x.high, 0) + log10(2), whole=True)


def _sign(x: Term) -> Term:
    return cast(function("SIGN", x), Kind.NUMBER).within(0, 0, whole=True)


def _toward_zero(x: Term, dialect: str) -> Term:
    if dialect == "spark":
        return multiply(_sign(x), _to_whole("FLOOR", _absolute(x), dialect))
    return _to_whole("TRUNC", x, dialect)


def _remainder(a: Term, b: Term, dialect: str) -> Term:
    """With the sign of `a`. PostgreSQL has no remainder of doubles."""
    return subtract(a, multiply(b, _toward_zero(divide(a, b), dialect)))


def rounded(x: Term, digits: int, dialect: str) -> Term:
    """Halves go away from zero. The engines' own ROUND functions disagree on them."""
    unit = number(10 ** abs(digits))
    scaled = x if digits == 0 else multiply(x, unit) if digits > 0 else divide(x, unit)
    if not scaled.whole:
        scaled = _toward_zero(add(scaled, multiply(_sign(x), number(0.49999999999999994))), dialect)
    return scaled if digits == 0 else divide(scaled, unit) if digits > 0 else multiply(scaled, unit)


def _logarithm(name: str, x: Term) -> Term:
    x = _tamed(x)
    return function(name, _only(_is(exp.GT, x, 0), x)).within(-_DIGITS, 3)


def _root(x: Term) -> Term:
    return function("SQRT", _only(_is(exp.GTE, x, 0), x)).within(x.low / 2, x.high / 2)


def _exponential(x: Term) -> Term:
    safe = function("EXP", _only(_is(exp.LTE, _absolute(x), _EXPONENT), x))
    return case(_is(exp.LT, x, -_EXPONENT), number(0), safe).within(-TAME, TAME)


def _power(x: Term, y: Term, dialect: str) -> Term:
    x, y = _tamed(x), _tamed(y)
    exponent = multiply(y, _logarithm("LN", _absolute(x)))
    real = all_of([_is(exp.GT, x, 0), operator(exp.EQ, y, _to_whole("FLOOR", y, dialect))], exp.Or)
    safe = function("POWER", _only(all_of([real, _is(exp.LTE, _absolute(exponent), _EXPONENT)]), x), y)
    return case(
        all_of([_is(exp.EQ, x, 0), _is(exp.GTE, y, 0)]),
        subtract(number(1), _sign(y)),
        all_of([real, _is(exp.LT, exponent, -_EXPONENT)]),
        number(0),
        safe,
    ).within(-TAME, TAME)


def functions(dialect: str) -> dict[str, Callable[..., Term]]:
    return {
        "add": add,
        "sub": subtract,
        "mul": multiply,
        "div": divide,
        "mod": partial(_remainder, dialect=dialect),
        "power": partial(_power, dialect=dialect),
        "neg": lambda x: either(operator(exp.Sub, number(0), x), [x]),
        "abs": _absolute,
        "sign": _sign,
        "floor": partial(_to_whole, "FLOOR", dialect=dialect),
        "ceil": partial(_to_whole, "CEIL", dialect=dialect),
        "sqrt": _root,
        "ln": partial(_logarithm, "LN"),
        "log10": partial(_logarithm, "LOG10"),
        "exp": _exponential,
    }


def summable(x: Term) -> Term:
    """Null unless its whole part fits a BIGINT."""
    guarded = x if x.high < log10(_LARGEST_WHOLE) else case(_is(exp.LT, _absolute(x), _LARGEST_WHOLE), x)
    return guarded.within(x.low, min(x.high, log10(_LARGEST_WHOLE)), whole=x.whole)


def as_integer(x: Term) -> Term:
    """A double that is known to be whole."""
    return cast(summable(x), Kind.INTEGER)


def total(x: Term, dialect: str) -> Term:
    """The sum of `summable` values to 12 decimals. It adds integers, so the order of rows cannot matter."""

    def exact_sum(part: Term) -> Term:
        part = cast(part, Kind.INTEGER)
        if dialect == "spark":  # the others widen a sum by themselves
            part = built(exp.Cast(this=part.node, to=exp.DataType.build("DECIMAL(38, 0)")), part)
        return cast(function("SUM", part), Kind.NUMBER).within(0, 38, whole=True)

    if x.whole:
        return exact_sum(x)
    whole = _to_whole("FLOOR", x, dialect)
    fraction = operator(exp.Mul, operator(exp.Sub, x, whole), number(_FRACTION))
    units = function("FLOOR", operator(exp.Add, fraction, number(0.5)))
    return add(exact_sum(whole), divide(exact_sum(units), number(_FRACTION)))
