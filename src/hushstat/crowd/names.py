"""Workers, tasks, rounds and labels are known by their text, without the spaces around it.

An accent counts the same whether it was saved with its letter or after it, so one worker has one budget.
"""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Literal
from unicodedata import normalize

from hushstat.errors import InputError

MAX_NAME = 1_000  # characters in a task or a round
NO_ROUND = "(none)"  # stands for no round on a server, so no round can have this name
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def as_name(value: object, what: str) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = str(value).strip() if isinstance(value, str | Integral | float) and value == value else ""
    if isinstance(value, bool):
        name = name.lower()
    # A lone surrogate, which JSON can carry, could be neither stored nor printed.
    if not name or name.encode(errors="replace").decode() != name:
        raise InputError(f"A {what} must be text or a number, and not empty; got {value!r:.40}.")
    if _CONTROL.search(name):
        raise InputError(
            f"A {what} cannot hold a control character, such as a tab or a line break; got {value!r:.40}."
        )
    return composed(name)


def report_name(value: object, what: Literal["task", "round"]) -> str:
    """A device checks this before it draws, and a server before it stores. join.js has the same rules."""
    name = as_name(value, what)
    if len(name) > MAX_NAME:
        raise InputError(f"A {what} can have at most {MAX_NAME:,} characters. Shorten {name!r:.40}.")
    if what == "round" and name == NO_ROUND:
        raise InputError(f"{NO_ROUND} stands for no round. Leave the round out, or give it another name.")
    return name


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


def natural_key(name: str) -> tuple[str | int, ...]:
    """Sorts "day 9" before "day 10"."""
    return tuple(int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+)", name)))
