"""A device's side of `hushstat serve`. Nothing here is given a raw value."""

import hmac
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from hushstat.crowd.campaign import Campaign
from hushstat.errors import InputError
from hushstat.ledger.store import open_store
from hushstat.server_calls import ServerError, call, split_url

MAX_BATCH = 10_000
_BATCH_BYTES = 1 << 20
_TIMEOUT = 30
_KEY_VERSION, _KEY_SCHEMA = 1, "CREATE TABLE secret (only_row INTEGER PRIMARY KEY, value BLOB NOT NULL)"


class Remote:
    """A served campaign. Every call is safe to repeat, and is repeated for `retry_for` seconds."""

    def __init__(self, link: str, invitation: str | None, retry_for: float) -> None:
        parts = split_url(link)
        if not (path := re.fullmatch(r"(.*)/(?:join|v1/campaigns)/([^/]+)/?", parts.path)):
            raise InputError("A campaign's link looks like http://127.0.0.1:8321/join/NAME#INVITATION.")
        self.url = f"{parts.scheme}://{parts.netloc}{path[1]}/v1/campaigns/{quote(unquote(path[2]), safe='')}"
        self._host, self._retry_for = parts.hostname, retry_for
        self._invitation = (invitation or parts.fragment).strip() or None
        self.campaign = Campaign.from_dict(self._call(""))
        self._key: str | None = None

    def enrol(self, worker: str, state: Path) -> None:
        """Each host, campaign and worker has its own key, so keys link nobody across them."""
        if self._key is None:
            purpose = json.dumps([self._host, self.campaign.fingerprint, worker])
            key = hmac.new(_secret(state), purpose.encode(), "sha256").hexdigest()
            self._call("/enrol", {"key": key, "invitation": self._invitation})
            self._key = key

    def post(self, reports: Mapping[str, str], round: str | None) -> None:
        """When this returns, the server has every report on disk."""
        try:
            for batch in _batches(reports, round):
                self._call("/reports", {"reports": batch})
        except ServerError as error:
            raise ServerError(f"{error} Send the same readings again later: that costs nothing.") from None

    def _call(self, path: str, body: object = None) -> Any:
        token = self._key if path == "/reports" else None
        return call(self.url + path, body, token, timeout=_TIMEOUT, retry_for=self._retry_for)


def _batches(reports: Mapping[str, str], round: str | None) -> Iterator[list[dict[str, str]]]:
    batch: list[dict[str, str]] = []
    size = 0
    for task, report in reports.items():
        batch.append({"task": task, "report": report} | ({} if round is None else {"round": round}))
        size += len(json.dumps(batch[-1]))
        if len(batch) == MAX_BATCH or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _secret(state: Path) -> bytes:
    store = open_store(f"{state}.key", name="device key", version=_KEY_VERSION, schema=_KEY_SCHEMA)
    with store, store.write() as db:
        db.execute("INSERT OR IGNORE INTO secret VALUES (1, ?)", (os.urandom(32),))
        return bytes(db.execute("SELECT value FROM secret").fetchone()[0])
