"""What may be a person's id. An id with two spellings would be two people, each with a limit of their own."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np

from hushstat.cell_text import MISSING_TYPE_NAMES
from hushstat.errors import InputError

# Equal values of these types have one text. That of another object can hold its address in memory.
_ID_TYPES = (str, int, float, Decimal, UUID, bytes, bytearray, memoryview, date, np.generic)


def require_id_objects(values: Iterable[object], column: str, label: str) -> None:
    for own in set(map(type, values)):
        if not issubclass(own, _ID_TYPES) and own.__name__ not in MISSING_TYPE_NAMES:
            raise unfit_id(column, label, own.__name__)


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
