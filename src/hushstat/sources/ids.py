"""What may be a person's id. An id with two spellings would be two people, each with a limit of their own."""

import re
from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np

from hushstat.cell_text import MISSING_TYPE_NAMES
from hushstat.dialects import Dialect
from hushstat.dialects.words import any_of, between, call, case
from hushstat.errors import InputError

# By a float's bits: from this size on, it skips whole numbers.
_EXACT_BELOW = {16: 2**11, 32: 2**24, 64: 2**53}
EXACT_IN_A_DOUBLE = _EXACT_BELOW[64]
WERE_ROUNDED = "that were rounded to a float, so that people may have merged. Export the ids again as text."
TOO_PRECISE = "has more decimals than an id keeps. Convert the ids to text."
# Equal values of these types have one text. That of another object can hold its address in memory.
_ID_TYPES = (
    str,
    int,
    float,
    Decimal,
    UUID,
    bytes,
    bytearray,
    memoryview,
    date,
    np.integer,
    np.floating,
    np.datetime64,
)
_BYTES = (bytes, bytearray, memoryview)
# In hexadecimal: ASCII words without a backslash, and single spaces between them.
_WORD = "(?:2[1-9a-f]|[346][0-9a-f]|5[0-9abdef]|7[0-9a-e])+"
_PLAIN_BYTES = f"(?:{_WORD}(?:20{_WORD})*)?"


def id_objects(values: Collection[object], column: str, label: str) -> Collection[object]:
    """The same ids, with bytes as `bytes_as_id` spells them."""
    types = set(map(type, values))
    for own in types:
        is_fit = issubclass(own, _ID_TYPES) and not issubclass(own, np.timedelta64)  # an integer to NumPy
        if not is_fit and own.__name__ not in MISSING_TYPE_NAMES:
            raise unfit_id(column, label, own.__name__)
    if any(issubclass(own, float | np.floating) for own in types) and any(map(_is_rounded_float, values)):
        raise rounded_id(column, label)
    if any(issubclass(own, np.datetime64 | datetime) for own in types) and any(map(_has_nanoseconds, values)):
        raise unfit_id(column, label, "of times in nanoseconds")
    if not any(issubclass(own, _BYTES) for own in types):
        return values
    texts = {value.encode(errors="surrogatepass"): value for value in values if isinstance(value, str)}
    for both in texts.keys() & (bytes(value) for value in values if isinstance(value, _BYTES)):
        if _spelled(both) != texts[both]:
            raise InputError(
                f"In {label}, column {column!r} has one id in two spellings, as text and as bytes. Decode "
                "the bytes."
            )
    return [_spelled(bytes(value)) if isinstance(value, _BYTES) else value for value in values]


def _is_rounded_float(value: object) -> bool:
    """As `is_rounded`."""
    if not isinstance(value, float | np.floating):
        return False
    exact = _EXACT_BELOW.get(8 * getattr(value, "itemsize", 8), EXACT_IN_A_DOUBLE)
    return abs(float(value)) >= exact or (exact < EXACT_IN_A_DOUBLE and float(value) % 1 > 0)


def _has_nanoseconds(value: object) -> bool:
    if isinstance(value, np.datetime64):
        return bool(value > value.astype("M8[us]"))
    return getattr(value, "nanosecond", 0) > 0  # of pandas


def _spelled(value: bytes) -> str:
    return value.decode() if re.fullmatch(_PLAIN_BYTES, value.hex()) else f"\\x{value.hex()}"


def bytes_as_id(hexadecimal: str, decoded: str, dialect: Dialect) -> str:
    """Plain text stays as it is. Other bytes go by their digits, since decoding or trimming merges some."""
    digits = call("lower", hexadecimal)
    escaped = f"({dialect.text(chr(92) + 'x')} || {digits})"
    return case((dialect.matches(digits, _PLAIN_BYTES), decoded), default=escaped)


def is_rounded(number: str, bits: int = 64) -> str:
    """A narrow float keeps no fraction such as .1, so that id would differ from its copy as text."""
    size = call("abs", number)
    is_large = between(size, _EXACT_BELOW[bits], 1e308)  # NaN would pass a lower bound alone
    has_fraction = f"({size} < {_EXACT_BELOW[bits]} AND {number} <> floor({number}))"
    return is_large if bits == 64 else any_of(is_large, has_fraction)


def rounded_id(column: str, label: str) -> InputError:
    return InputError(f"In {label}, column {column!r} holds ids {WERE_ROUNDED}")


def unfit_id(column: str, label: str, type_name: str) -> InputError:
    return InputError(
        f"In {label}, column {column!r} has the type {type_name:.60}, which cannot name a person. An id is "
        "text, a number, a UUID, bytes or a date. Convert it to text that is the same in all of a person's "
        "rows."
    )


def respelled_id(column: str, label: str) -> InputError:
    return InputError(
        f"In {label}, column {column!r} has ids that its collation holds equal but that are spelled "
        "differently, so one person would count as several. Give each one spelling, for example with lower()."
    )
