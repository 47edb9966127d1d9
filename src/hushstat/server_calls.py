"""Calls to a hushstat server. The standard library makes them, so that a device needs nothing more."""

import json
import random
import time
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import SplitResult, urlsplit

from hushstat.errors import HushstatError, InputError

_MAX_REPLY_BYTES = 1 << 30
_LONGEST_PAUSE = 5


class ServerError(HushstatError):
    """The server could not be reached, or failed."""


class Refused(InputError):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token elsewhere."""

    def redirect_request(self, *_: Any) -> None:
        return None


def split_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return parts
    except (ValueError, AttributeError):
        pass
    raise InputError("A server's address looks like http://127.0.0.1:8321 or https://stats.example.org.")


def call(
    url: str, body: object = None, token: str | None = None, *, timeout: float, retry_for: float = 0
) -> Any:
    """GET, or POST if there is a body. Only a call that is safe to repeat may give `retry_for` seconds."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers)
    deadline, pause = time.monotonic() + retry_for, 0.1
    while True:
        wait = pause * random.SystemRandom().uniform(0.5, 1.5)
        try:
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout) as reply:
                content = reply.read(_MAX_REPLY_BYTES)
                if reply.length:
                    raise HTTPException("the reply was cut short")
            return json.loads(content)
        except HTTPError as error:
            problem = _message(error, url)
            if error.code < 500 and error.code not in (408, 429):
                raise Refused(problem, error.code) from None
            asked = error.headers.get("Retry-After", "")
            wait += int(asked[:9]) if asked.isdecimal() else 0
        except (OSError, HTTPException) as error:
            problem = (
                f"Cannot reach {url}: {getattr(error, 'reason', error)}. Check that the server is running."
            )
        except (ValueError, RecursionError):
            raise ServerError(f"{url} did not answer as a hushstat server. Check the address.") from None
        if time.monotonic() + wait > deadline:
            raise ServerError(problem)
        time.sleep(wait)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _message(error: HTTPError, url: str) -> str:
    try:
        with error:
            text = str(json.loads(error.read(1 << 16))["error"])
    except (ValueError, LookupError, TypeError, RecursionError, OSError, HTTPException):
        return f"{url} answered with status {error.code}, and not as a hushstat server. Check the address."
    return text if text.isprintable() else repr(text)[1:-1]
