"""Workers, tasks, rounds and labels are known by their text, without the spaces around it.

An accent counts the same whether it was saved with its letter or after it, so one worker has one budget.
"""

from collections.abc import Iterable
from numbers import Integral
from unicodedata import normalize

from hushstat.errors import InputError


def as_name(value: object, what: str) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = str(value).strip() if isinstance(value, str | Integral | float) and value == value else ""
    if isinstance(value, bool):
        name = name.lower()
    # A lone surrogate, which JSON can carry, could be neither stored nor printed.
    if not name or name.encode(errors="replace").decode() != name:
        raise InputError(f"A {what} must be text or a number, and not empty; got {value!r:.40}.")
    return composed(name)


def composed(text: str) -> str:
    return normalize("NFC", text)


def as_names(values: object, what: str, most: int) -> tuple[str, ...]:
    if isinstance(values, str | bytes | dict) or not isinstance(values, Iterable):
        raise InputError(f"The {what}s must be a list; got {values!r:.40}.")
    names: list[str] = []
    for value in values:
        if len(names) == most:
            raise InputError(f"A campaign can have at most {most:,} {what}s.")
        names.append(as_name(value, what))
    return tuple(names)


def whole_number(value: object, what: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from 1 to {most:,}; got {value!r:.40}.")
    return int(value)
