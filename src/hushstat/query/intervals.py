"""Arithmetic on released figures, each with an interval. NaN is null, and an end that is NaN is unknown.

A result's interval holds every value that it takes while each operand stays within its own. A condition is
1, 0 or null; its interval says whether it is surely true (low) and whether it may be (high).
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

_EXACT_INTEGERS = 2.0**53


class Figure(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def exact(value: Floats) -> Figure:
    return Figure(value, value, value)


def unknown(size: int) -> Figure:
    return exact(np.full(size, np.nan))


def stretched(x: Figure, factor: float) -> Figure:
    return Figure(x.value, x.value - factor * (x.value - x.low), x.value + factor * (x.high - x.value))


def are_whole(numbers: Floats) -> bool:
    return bool(np.all((np.abs(numbers) <= _EXACT_INTEGERS) & (numbers == np.floor(numbers))))


def plain(numbers: Floats, *, truths: bool = False) -> list[Any]:
    """As Python values of one type, with None for null."""
    convert = bool if truths else int if are_whole(numbers[~np.isnan(numbers)]) else float
    return [None if x != x else convert(x) for x in numbers.tolist()]


def _where(condition: NDArray[np.bool_], a: Figure, b: Figure) -> Figure:
    return Figure(*(np.where(condition, x, y) for x, y in zip(a, b, strict=True)))


def _null(like: Figure) -> Figure:
    return exact(np.full_like(like.value, np.nan))


def _each(function: Callable[..., Floats], *operands: Figure) -> Figure:
    """For a function that never falls as an operand rises."""
    return Figure(*(function(*parts) for parts in zip(*operands, strict=True)))


def _corners(function: Callable[[Floats, Floats], Floats], a: Figure, b: Figure) -> Figure:
    ends = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    return Figure(function(a.value, b.value), reduce(np.minimum, ends), reduce(np.maximum, ends))


def _spans_zero(x: Figure) -> NDArray[np.bool_]:
    return (x.low <= 0) & (x.high >= 0)


def unbounded(condition: NDArray[np.bool_], x: Figure) -> Figure:
    return _where(condition, _null(x)._replace(value=x.value), x)


def negative(x: Figure) -> Figure:
    return Figure(0 - x.value, 0 - x.high, 0 - x.low)


def _absolute(x: Figure) -> Figure:
    return Figure(np.abs(x.value), np.maximum(np.maximum(x.low, -x.high), 0), np.maximum(-x.low, x.high))


def _divide(a: Figure, b: Figure) -> Figure:
    return unbounded(_spans_zero(b), _corners(np.divide, a, b))


def _remainder(a: Figure, b: Figure) -> Figure:
    quotient = _each(np.trunc, _divide(a, b))
    return unbounded(quotient.low != quotient.high, _corners(np.fmod, a, b))


def _power(x: Figure, y: Figure) -> Figure:
    result = _corners(np.power, x, y)
    low = np.where(_spans_zero(x) & (y.low > 0), np.minimum(result.low, 0), result.low)
    erratic = (_spans_zero(x) & (y.low < 0)) | ((x.low < 0) & (y.low != y.high))
    return _where(np.isnan(x.value + y.value), _null(x), unbounded(erratic, result._replace(low=low)))


def _rounded(x: Floats, digits: Floats) -> Floats:
    """Halves go away from zero, as in a row's expressions."""
    unit = 10 ** np.abs(digits)
    scaled = np.where(digits >= 0, x * unit, x / unit)
    whole = np.trunc(scaled + np.sign(scaled) * 0.49999999999999994)
    return np.asarray(np.where(digits >= 0, whole / unit, whole * unit))


def _root(x: Figure) -> Figure:
    return _each(np.sqrt, x._replace(low=np.maximum(x.low, 0)))


def _condition(holds: NDArray[np.bool_], surely: NDArray[np.bool_], maybe: NDArray[np.bool_]) -> Figure:
    return Figure(holds.astype(float), surely.astype(float), maybe.astype(float))


def _less(a: Figure, b: Figure) -> Figure:
    result = _condition(a.value < b.value, a.high < b.low, ~(a.low >= b.high))
    return _where(np.isnan(a.value) | np.isnan(b.value), _null(a), result)


def _not(x: Figure) -> Figure:
    return Figure(1 - x.value, 1 - x.high, 1 - x.low)


def _all(*conditions: Figure) -> Figure:
    def both(a: Floats, b: Floats) -> Floats:
        return np.where((a == 0) | (b == 0), 0.0, a * b)

    return reduce(partial(_each, both), conditions)


def _any(*conditions: Figure) -> Figure:
    return _not(_all(*map(_not, conditions)))


def _equal(a: Figure, b: Figure) -> Figure:
    return _not(_any(_less(a, b), _less(b, a)))


def _truth(x: Figure) -> Figure:
    return _not(_equal(x, exact(np.zeros_like(x.value))))


def _case(*parts: Figure) -> Figure:
    """Where a condition is in doubt, the interval covers both outcomes."""
    result = parts[-1]
    for test, branch in zip(parts[-3::-2], parts[-2::-2], strict=True):
        chosen = _where(test.value == 1, branch, result)
        both = chosen._replace(low=np.fmin(branch.low, result.low), high=np.fmax(branch.high, result.high))
        result = _where((test.high == 1) & (test.low != 1) & ~np.isnan(chosen.low), both, chosen)
    return result


def _first_known(*choices: Figure) -> Figure:
    return reduce(lambda a, b: _where(np.isnan(a.value), b, a), choices)


def _extreme(function: Callable[..., Floats], *choices: Figure) -> Figure:
    return reduce(lambda a, b: _first_known(_each(function, a, b), a, b), choices)


FUNCTIONS: dict[str, Callable[..., Figure]] = {
    "add": partial(_each, np.add),
    "sub": lambda a, b: _each(np.add, a, negative(b)),
    "mul": partial(_corners, np.multiply),
    "div": _divide,
    "mod": _remainder,
    "power": _power,
    "neg": negative,
    "abs": _absolute,
    "sqrt": _root,
    "round": partial(_each, _rounded),
    "ln": partial(_each, np.log),
    **{name: partial(_each, getattr(np, name)) for name in ("sign", "floor", "ceil", "log10", "exp")},
    "to_number": lambda x: x,
    "to_boolean": _truth,
    "lt": _less,
    "gt": lambda a, b: _less(b, a),
    "le": lambda a, b: _not(_less(b, a)),
    "ge": lambda a, b: _not(_less(a, b)),
    "eq": _equal,
    "ne": lambda a, b: _not(_equal(a, b)),
    "not": _not,
    "and": _all,
    "or": _any,
    "case": _case,
    "coalesce": _first_known,
    "nullif": lambda a, b: _where(a.value == b.value, _null(a), a),
    "least": partial(_extreme, np.minimum),
    "greatest": partial(_extreme, np.maximum),
}


def computed(function: str, operands: Sequence[Figure]) -> Figure:
    with np.errstate(all="ignore"):
        return finite(FUNCTIONS[function](*operands))


def finite(x: Figure) -> Figure:
    """What is infinite or undefined is null, and what is null has no interval."""
    known = np.isfinite(x.value)
    return Figure(*(np.where(known & np.isfinite(part), part + 0.0, np.nan) for part in x))
