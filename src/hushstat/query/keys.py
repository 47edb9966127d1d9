"""The one Python form of a group's key, whichever engine or file it came from, and the order of groups."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, cast

from hushstat.cell_text import cell_text
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Literal, Value

TOTAL_LABEL, REMAINDER_LABEL = "(all)", "(other)"

_MOST_DIGITS = 40
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
# A plain number, or the label of a bin.
_NUMERIC = re.compile(r"(< |>= |\[)?(-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)(?:, [-+.e0-9]+\))?")


class TypedText(str):
    """A number, date or flag that is text only because its column has words too, such as (other).

    It is in our spelling, whatever decimal mark its table has.
    """

    kind: Kind

    @classmethod
    def of(cls, text: str, kind: Kind) -> "TypedText":
        typed = cls(text)
        typed.kind = kind
        return typed


def _integer(value: Any) -> int:
    exact = Decimal(value)
    if exact.adjusted() > _MOST_DIGITS or exact != int(exact):
        raise ValueError
    return int(exact)


def _number(value: Any) -> float | None:
    return None if math.isnan(number := float(value)) else number + 0.0


def _timestamp(value: Any) -> Value:
    return Literal(datetime.fromisoformat(str(value))).value


def _date(value: Any) -> date:
    moment = datetime.fromisoformat(str(value))
    if moment.time() != datetime.min.time():
        raise ValueError
    return moment.date()


_FORMS: dict[Kind, tuple[type | None, Callable[[Any], Value], str]] = {
    Kind.TEXT: (str, cell_text, "text"),
    Kind.INTEGER: (int, _integer, "a whole number"),
    Kind.NUMBER: (None, _number, "a number"),
    Kind.DATE: (date, _date, "a date such as 2024-01-31"),
    Kind.TIMESTAMP: (None, _timestamp, "a time such as 2024-01-31 09:30:00"),
    Kind.BOOLEAN: (bool, lambda value: _TRUTHS[str(cell_text(value)).lower()], "true or false"),
}


def as_kind(value: Any, kind: Kind) -> Value:
    """One value as a str, int, float, date, datetime or bool. Text stays exactly as it is."""
    if value is None or value != value:
        return None
    if isinstance(value, str) and kind is not Kind.TEXT and not (value := value.strip()):
        return None
    _, convert, wanted = _FORMS[kind]
    try:
        return convert(value)
    except (ValueError, TypeError, KeyError, ArithmeticError):
        raise InputError(f"{str(value)[:60]!r} stands where {wanted} is needed. Write it as one.") from None


def canonical_keys(values: Iterable[Any], kind: Kind) -> list[Value]:
    """Keys fetched from an engine, or read from a file of public groups, as keys of this kind."""
    final = _FORMS[kind][0]
    plain: list[Any] = values.tolist() if hasattr(values, "tolist") else list(values)
    types = set(map(type, plain))
    if types == {final}:
        return plain
    if final is int and types == {str}:
        with suppress(ValueError):  # from an empty text
            if max(map(len, plain)) < _MOST_DIGITS and "".join(plain).isdecimal():
                return list(map(int, plain))
    if types == {str}:  # keys repeat, and parsing is slow
        return list(map({text: as_kind(text, kind) for text in dict.fromkeys(plain)}.__getitem__, plain))
    return [cast(Value, value) if type(value) is final else as_kind(value, kind) for value in plain]


def value_order(value: Value) -> tuple[Any, ...]:
    """Text that spells a number or a bin goes by its size, before other text. Missing values come last."""
    if value is None:
        return (2,)
    if not isinstance(value, str):
        return (0, value)
    if match := _NUMERIC.fullmatch(value):
        return (0, float(match[2]), match[1] != "< ", value)
    return (1, value == REMAINDER_LABEL, value)


def key_order(key: tuple[Value, ...]) -> tuple[Any, ...]:
    """For `sorted`: a total order on tuples of canonical keys."""
    return tuple(map(value_order, key))


def remainder_label(values: Collection[Value]) -> str:
    """In more brackets where a group has that name."""
    label = REMAINDER_LABEL
    while label in values:
        label = f"({label})"
    return label
