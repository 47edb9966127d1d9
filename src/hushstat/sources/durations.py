"""Which columns of a Parquet file hold durations. Only its writer's notes tell them from integers."""

import base64
import json
import struct
from contextlib import suppress

# The places of fields in Arrow's tables Message, Schema and Field, and the code of the type Duration.
_MESSAGE_HEADER, _SCHEMA_FIELDS, _FIELD_TYPE, _DURATION = 2, 1, 2, 18


def _in_arrow_schema(encoded: bytes) -> set[int]:
    """It is a FlatBuffer. PyArrow could read it, but is optional, and slow to import for a small release."""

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


def _in_spark_schema(text: bytes) -> set[int]:
    with suppress(ValueError, LookupError, TypeError):
        return {
            i for i, one in enumerate(json.loads(text)["fields"]) if str(one["type"]).startswith("interval")
        }
    return set()


# By the key of a note: the positions of the durations that it names. One that cannot be read names none.
DURATIONS = {
    b"ARROW:schema": _in_arrow_schema,
    b"org.apache.spark.sql.parquet.row.metadata": _in_spark_schema,
}
