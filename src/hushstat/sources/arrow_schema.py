"""Which columns of a Parquet file hold durations. Only the Arrow schema among its notes says so.

That is a FlatBuffer. PyArrow could read it, but is optional, and takes longer to import than a small release.
"""

import base64
import struct
from contextlib import suppress

# The places of fields in Arrow's tables Message, Schema and Field, and the code of the type Duration.
_MESSAGE_HEADER, _SCHEMA_FIELDS, _FIELD_TYPE, _DURATION = 2, 1, 2, 18


def duration_columns(encoded: bytes) -> set[int]:
    """Their positions. A schema that cannot be read names none."""

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(form, message, at)[0])

    def followed(at: int) -> int:
        return at + number("<I", at)

    def field(table: int, place: int) -> int:
        return table + number("<H", table - number("<i", table) + 4 + 2 * place)

    with suppress(ValueError, struct.error):
        message = base64.b64decode(encoded).removeprefix(b"\xff" * 4)[4:]
        fields = followed(field(followed(field(followed(0), _MESSAGE_HEADER)), _SCHEMA_FIELDS))
        types = (field(followed(fields + 4 + 4 * i), _FIELD_TYPE) for i in range(number("<I", fields)))
        return {i for i, at in enumerate(types) if number("B", at) == _DURATION}
    return set()
