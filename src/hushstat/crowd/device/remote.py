"""A device's side of `hushstat serve`. Nothing here is given a raw value."""

import hmac
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.state import device_secret
from hushstat.crowd.links import read_link
from hushstat.server_calls import Refused, ServerError, call

MAX_BATCH = 10_000
_BATCH_BYTES = 1 << 20
_TIMEOUT = 30


class Remote:
    """A served campaign. Every call is safe to repeat, and is repeated for `retry_for` seconds."""

    def __init__(self, link: str, invitation: str | None, retry_for: float, worker: str, state: Path) -> None:
        self.link, self._retry_for, self._worker, self._state = read_link(link), retry_for, worker, state
        self._invitation = (invitation or self.link.invitation).strip() or None
        self.campaign = Campaign.from_dict(self._call(""))
        self._key: str | None = None
        self._delivered: tuple[str | None, set[str]] = (None, set())  # the latest round, and its tasks

    def enrol(self, to_draw: bool = True) -> None:
        """Before each draw, so that a bad invitation or a closed campaign costs nothing.

        Each host, campaign and worker has its own key, so keys link nobody across them.
        """
        purpose = json.dumps([self.link.host, self.campaign.fingerprint, self._worker])
        key = self._key or hmac.new(device_secret(self._state), purpose.encode(), "sha256").hexdigest()
        if self._call("/enrol", {"key": key, "invitation": self._invitation}).get("closed") and to_draw:
            raise Refused("This campaign has closed. Nothing was sent.", 403)
        self._key = key

    def post(self, reports: Mapping[str, str], round: str | None) -> None:
        """When this returns, the server has every report on disk.

        What it has acknowledged is not posted again: that would show that the worker came back to a task.
        """
        if self._delivered[0] != round:
            self._delivered = (round, set())
        waiting = {task: report for task, report in reports.items() if task not in self._delivered[1]}
        if waiting and self._key is None:
            self.enrol(to_draw=False)
        for batch in _batches(waiting, round):
            self._call("/reports", {"reports": batch})
        self._delivered[1].update(waiting)

    def _call(self, path: str, body: object = None) -> Any:
        token = self._key if path == "/reports" else None
        try:
            return call(self.link.api + path, body, token, timeout=_TIMEOUT, retry_for=self._retry_for)
        except ServerError as error:
            advice = " Send the same readings again later: that costs nothing more." * (body is not None)
            raise ServerError(f"{error}{advice}") from None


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
