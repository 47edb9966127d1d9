"""Requests' bodies, whose checking takes time in proportion to their size, however many faults they have.

Pydantic describes every fault that it finds. So objects may have few fields, and lists must fail fast.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from hushstat.server.config import explained

JSON_WANTED = "The body must be a JSON object, sent with Content-Type: application/json."
STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
_MOST_FIELDS = 50


def with_few_fields(value: object) -> object:
    if isinstance(value, dict) and len(value) > _MOST_FIELDS:
        raise ValueError("there are too many fields")
    return value


class Body(BaseModel):
    model_config = STRICT

    _few_fields = model_validator(mode="before")(staticmethod(with_few_fields))


def malformed(faults: Sequence[Mapping[str, Any]]) -> str:
    if any(
        one["type"] == "json_invalid" or not (one["loc"] or one["type"] == "value_error") for one in faults
    ):
        return JSON_WANTED
    return f"In the request, {explained(faults)}"
