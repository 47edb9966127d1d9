"""One campaign's workers and reports. They are stored under the digest of its terms, not under its name."""

import os
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from sqlite3 import Connection
from typing import Any

from hushstat.crowd.campaign import Campaign
from hushstat.crowd.collect.inference import infer
from hushstat.crowd.collect.result import Inference
from hushstat.crowd.names import NO_ROUND, report_name
from hushstat.errors import InputError
from hushstat.ledger.store import Store
from hushstat.server.config import CampaignConfig
from hushstat.server.replies import Refusal, unauthorised
from hushstat.server.state import hashed

Columns = dict[tuple[str, str], int]  # the channel's column, by task and round


def worker_name(number: int) -> str:
    return f"w{number}"


class Collection:
    def __init__(self, name: str, config: CampaignConfig, store: Store) -> None:
        self.name, self.config, self._store = name, config, store
        self.campaign = Campaign.load(config.file)
        self._columns = {report: column for column, report in enumerate(self.campaign.reports)}
        self._inferring = threading.Lock()
        self._inferred: tuple[int, Inference | None] = (0, None)

    @cached_property
    def document(self) -> bytes:
        return self.campaign.to_json().encode()

    def invite(self, count: int) -> list[dict[str, str]]:
        """Only hashes are kept, so each invitation is shown once."""
        invitations = []
        with self._store.write() as db:
            for _ in range(count):
                code = os.urandom(16).hex()
                row = (self.campaign.fingerprint, hashed(code))
                added = db.execute("INSERT INTO workers (campaign, invitation_hash) VALUES (?, ?)", row)
                invitations.append({"worker": worker_name(added.lastrowid or 0), "invitation": code})
        return invitations

    def enrol(self, db: Connection, key: str, invitation: str | None) -> dict[str, Any]:
        """The device makes its own key, so it can repeat a request whose reply was lost."""
        if (worker := self.worker(db, key)) is None:
            self._require_open()
            mine = (hashed(key), self.campaign.fingerprint)
            if invitation is not None:
                claim = "UPDATE workers SET key_hash = ? WHERE campaign = ? AND invitation_hash = ?"
                if not db.execute(f"{claim} AND key_hash IS NULL", (*mine, hashed(invitation))).rowcount:
                    raise Refusal(403, "This invitation is unknown or used. Ask the organiser for another.")
            elif self.config.enrolment == "open":
                db.execute("INSERT INTO workers (key_hash, campaign) VALUES (?, ?)", mine)
            else:
                raise Refusal(403, "This campaign needs an invitation. Ask the organiser for one.")
            return self.enrol(db, key, None)
        return {"worker": worker_name(worker[0]), "reports_left": self.campaign.max_reports - worker[1]}

    def worker(self, db: Connection, key: str) -> tuple[int, int] | None:
        """Their number, and how many reports they have sent."""
        statement = "SELECT id, reports FROM workers WHERE campaign = ? AND key_hash = ?"
        row = db.execute(statement, (self.campaign.fingerprint, hashed(key))).fetchone()
        return (row[0], row[1]) if row else None

    def checked(self, reports: Iterable[Mapping[str, Any]]) -> Columns:
        columns: Columns = {}
        for number, sent in enumerate(reports, 1):
            try:
                task, turn = report_name(sent["task"], "task"), sent.get("round")
                item = (task, NO_ROUND if turn is None else report_name(turn, "round"))
                if not self.campaign.accepts(task):
                    raise InputError(f"The campaign does not list the task {task!r:.60}.")
                if (column := self._columns.get(sent["report"])) is None:  # not quoted: it may be a raw value
                    raise InputError(
                        f"The channel of campaign {self.campaign.id} cannot produce this report."
                    )
                if columns.setdefault(item, column) != column:
                    raise InputError(f"There are two reports for the task {task!r:.60}.")
            except InputError as error:
                raise Refusal(400, f"Report {number}: {error} Nothing was stored.") from None
        return columns

    def add(self, db: Connection, key: str, columns: Columns) -> dict[str, int]:
        """All or nothing. What is stored already is acknowledged again, even after the campaign closes."""
        if (found := self.worker(db, key)) is None:
            raise unauthorised("This device is not enrolled in the campaign. Enrol it first.")
        worker, count = found
        lookup = "SELECT channel_column FROM reports WHERE worker = ? AND task = ? AND round = ?"
        fresh = []
        for item, column in columns.items():
            stored = db.execute(lookup, (worker, *item)).fetchone() if count else None
            if stored is None:
                fresh.append((worker, *item, column))
            elif stored[0] != column:
                raise Refusal(
                    409, f"This worker sent another report for the task {item[0]!r:.60}. Nothing was stored."
                )
        if (left := self.campaign.max_reports - count - len(fresh)) < 0:
            raise Refusal(
                403,
                f"A worker may send {self.campaign.max_reports:,} report(s) to this campaign, and this one "
                f"has sent {count:,}. Nothing was stored.",
            )
        if fresh:
            self._require_open()
            db.executemany("INSERT INTO reports VALUES (?, ?, ?, ?)", fresh)
            db.execute("UPDATE workers SET reports = reports + ? WHERE id = ?", (len(fresh), worker))
        return {"stored": len(fresh), "repeated": len(columns) - len(fresh), "reports_left": left}

    def counts(self) -> dict[str, int]:
        statement = (
            "SELECT count(invitation_hash) AS invited, count(key_hash) AS enrolled, "
            "coalesce(sum(reports), 0) AS reports FROM workers WHERE campaign = ?"
        )
        with self._store.read() as db:
            return dict(db.execute(statement, (self.campaign.fingerprint,)).fetchone())

    def reports(self) -> dict[str, list[str]]:
        """As `crowd infer` reads them."""
        statement = (
            "SELECT worker, task, channel_column, round FROM workers JOIN reports ON worker = id "
            "WHERE campaign = ? ORDER BY worker, task, round"
        )
        with self._store.read() as db:
            rows = db.execute(statement, (self.campaign.fingerprint,)).fetchall()
        table = {
            "worker": [worker_name(row[0]) for row in rows],
            "task": [row[1] for row in rows],
            "report": [self.campaign.reports[row[2]] for row in rows],
        }
        rounds = [row[3] for row in rows]
        return table | {"round": rounds} if set(rounds) - {NO_ROUND} else table

    def inference(self) -> Inference | None:
        """None before the first report. Reports are only added, so their number tells what is current."""
        with self._inferring:
            if self.counts()["reports"] != self._inferred[0]:
                rows = list(zip(*self.reports().values(), strict=True))
                self._inferred = len(rows), infer(rows, self.campaign)
            return self._inferred[1]

    def _require_open(self) -> None:
        if self.config.closed:
            raise Refusal(403, "This campaign has closed. Nothing was stored.")


def collections(configs: Mapping[str, CampaignConfig], store: Store) -> dict[str, Collection]:
    found = {name: Collection(name, config, store) for name, config in configs.items()}
    if len({each.campaign.fingerprint for each in found.values()}) < len(found):
        raise InputError("Two campaigns have the same terms and name. Make one anew with another --name.")
    return found
