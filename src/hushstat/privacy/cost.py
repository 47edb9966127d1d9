"""Privacy costs as exact fractions, so that ten charges of 0.1 come to exactly 1."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Literal

from hushstat.errors import InputError
from hushstat.records import record

Amount = float | int | str | Fraction | Decimal

MIN_EPSILON, MAX_EPSILON = Fraction(1, 10**9), Fraction(10**15)
MIN_DELTA = Fraction(1, 10**100)
_MAX_CHARACTERS = 200
_ROUNDING = {"nearest": ROUND_HALF_EVEN, "down": ROUND_FLOOR, "up": ROUND_CEILING}


@record
class Cost:
    epsilon: Fraction
    delta: Fraction = Fraction(0)

    def __post_init__(self) -> None:
        if not (isinstance(self.epsilon, Fraction | int) and isinstance(self.delta, Fraction | int)):
            raise TypeError("A cost is made of exact fractions; use parse_epsilon and parse_delta.")
        if self.epsilon < 0 or self.delta < 0:
            raise ValueError("A cost cannot be negative.")

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon + other.epsilon, self.delta + other.delta)

    def __str__(self) -> str:
        epsilon = f"epsilon {format_amount(self.epsilon)}"
        return f"{epsilon}, delta {format_amount(self.delta)}" if self.delta else epsilon


def parse_epsilon(value: Amount) -> Fraction:
    epsilon = _exact(value)
    if epsilon is None or not MIN_EPSILON <= epsilon <= MAX_EPSILON:
        raise InputError(
            f"epsilon must be a positive number from 1e-9 to 1e15, such as 1; got {value!r:.40}."
        )
    return epsilon


def parse_delta(value: Amount, *, allow_zero: bool = False) -> Fraction:
    delta = _exact(value)
    if delta is None or not (MIN_DELTA <= delta < 1 or (allow_zero and delta == 0)):
        allowed = "0 or a number" if allow_zero else "a positive number"
        raise InputError(f"delta must be {allowed} from 1e-100 to below 1, such as 1e-8; got {value!r:.40}.")
    return delta


def format_amount(amount: Fraction, rounding: Literal["nearest", "down", "up"] = "nearest") -> str:
    """Six significant digits, however small the amount."""
    context = Context(prec=6, rounding=_ROUNDING[rounding])
    rounded = context.normalize(context.divide(amount.numerator, amount.denominator))
    return format(rounded, "f" if -5 < rounded.adjusted() < 7 else "e").replace("e+", "e")


def _exact(value: Amount) -> Fraction | None:
    """The number as it was written: the float 0.1 means one tenth. None if it is not a finite number."""
    if isinstance(value, Fraction):
        return value
    try:
        text = str(value)
        if len(text) > _MAX_CHARACTERS:
            return None
        if "/" in text:
            return Fraction(text)
        number = Decimal(text)
        # Expanding an exponent such as 1e999999999 would take hours.
        return Fraction(number) if abs(number.adjusted()) <= _MAX_CHARACTERS else None
    except (ValueError, ArithmeticError):
        return None
