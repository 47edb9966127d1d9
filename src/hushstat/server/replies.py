"""What goes back over HTTP: JSON, and refusals that are fit for whoever asked."""

import io
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from starlette.responses import JSONResponse

from hushstat.output.tables import Columns, show_table


class Refusal(Exception):
    """Its message goes to the caller. That of any other exception goes only to the owner's log."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    def __reduce__(self) -> tuple[Any, ...]:
        return Refusal, (self.status, str(self), self.headers)

    def reply(self) -> "Reply":
        return Reply({"error": str(self)}, self.status, self.headers)


class Problem(BaseModel):
    error: str


class Reply(JSONResponse):
    def render(self, content: Any) -> bytes:
        # In ASCII, since a message may quote a lone surrogate from the request.
        return json.dumps(content, allow_nan=False, separators=(",", ":"), default=str).encode()


def as_csv(columns: Columns) -> str:
    show_table(columns, text := io.StringIO())
    return text.getvalue()


def unauthorised(message: str) -> Refusal:
    return Refusal(401, message, {"WWW-Authenticate": "Bearer"})


def problems(**reasons: str) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: `problems(_400="...")`."""
    return {status[1:]: {"model": Problem, "description": text} for status, text in reasons.items()}
