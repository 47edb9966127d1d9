"""One campaign's workers and reports. They are stored under the digest of its terms, not under its name."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from sqlite3 import Connection
from typing import Any

import numpy as np

from hushstat.crowd import clock
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.collect.inference import infer
from hushstat.crowd.collect.result import Inference
from hushstat.crowd.names import NO_ROUND, report_name
from hushstat.errors import InputError
from hushstat.ledger.store import Store
from hushstat.server.config import CampaignConfig
from hushstat.server.replies import Refusal, unauthorised
from hushstat.server.state import hashed
from hushstat.wording import counted

Parts = dict[tuple[str, str], str]  # each report's text after the campaign's id, by task and round


def worker_name(number: int) -> str:
    return f"w{number}"


class Collection:
    def __init__(self, name: str, config: CampaignConfig, store: Store) -> None:
        self.name, self.config, self._store = name, config, store
        self.campaign = Campaign.load(config.file)
        self._read = lru_cache(4_096)(self.campaign.text.read)
        self._is_round = lru_cache(256)(self.campaign.clock.is_round)
        self._period_of = lru_cache(256)(lambda day: int(self.campaign.clock.periods(np.array([day]))[0][0]))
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
        left = self.campaign.max_reports - self._count(db, worker, self._period(NO_ROUND))
        return {"worker": worker_name(worker[0]), "reports_left": left, "closed": self.config.closed}

    def worker(self, db: Connection, key: str) -> tuple[int, int] | None:
        """Their number, and how many reports they have sent."""
        statement = "SELECT id, reports FROM workers WHERE campaign = ? AND key_hash = ?"
        row = db.execute(statement, (self.campaign.fingerprint, hashed(key))).fetchone()
        return (row[0], row[1]) if row else None

    def checked(self, reports: Iterable[Mapping[str, Any]]) -> Parts:
        campaign, found = self.campaign, Parts()
        for number, sent in enumerate(reports, 1):
            try:
                task, turn = report_name(sent["task"], "task"), sent.get("round")
                item = (task, NO_ROUND if turn is None else report_name(turn, "round"))
                if campaign.location and not campaign.accepts_report_on(task):  # not quoted: it may be true
                    raise InputError("This campaign hides the task. Send a serial number, such as #1.")
                if not campaign.accepts_report_on(task):
                    raise InputError(f"The campaign does not list the task {task!r:.60}.")
                if campaign.clock.every and not self._is_round(item[1]):
                    raise InputError("Give a round of the campaign's clock, such as 2024-03-04T00:00Z.")
                campaign.clock.refuse_future(item[1])
                if self._read(sent["report"]) is None:  # not quoted: it may be a raw value
                    raise InputError(f"The channel of campaign {campaign.id} cannot produce this report.")
                if found.setdefault(item, parts := sent["report"].removeprefix(campaign.id)) != parts:
                    raise InputError(f"There are two reports for the task {task!r:.60}.")
            except InputError as error:
                raise Refusal(400, f"Report {number}: {error} Nothing was stored.") from None
        return found

    def add(self, db: Connection, key: str, reports: Parts) -> dict[str, int]:
        """All or nothing. What is stored already is acknowledged again, even after the campaign closes."""
        if (worker := self.worker(db, key)) is None:
            raise unauthorised("This device is not enrolled in the campaign. Enrol it first.")
        lookup = "SELECT parts FROM reports WHERE worker = ? AND task = ? AND round = ?"
        fresh = []
        for item, parts in reports.items():
            stored = db.execute(lookup, (worker[0], *item)).fetchone() if worker[1] else None
            if stored is None:
                fresh.append((worker[0], *item, parts, self._period(item[1])))
            elif stored[0] != parts:
                raise Refusal(
                    409, f"This worker sent another report for the task {item[0]!r:.60}. Nothing was stored."
                )
        most, per, added = (
            self.campaign.max_reports,
            self.campaign.clock.per,
            Counter(row[-1] for row in fresh),
        )
        for period, more in added.items():
            if (count := self._count(db, worker, period)) + more > most:
                raise Refusal(
                    403,
                    f"A worker may send {counted(most, 'report')}{f' a {per}' if per else ''} to this "
                    f"campaign, and this one has sent {count:,}. Nothing was stored.",
                )
        current = self._period(NO_ROUND)
        left = most - self._count(db, worker, current) - added[current]
        if fresh:
            self._require_open()
            db.executemany("INSERT INTO reports VALUES (?, ?, ?, ?, ?)", fresh)
            db.execute("UPDATE workers SET reports = reports + ? WHERE id = ?", (len(fresh), worker[0]))
        return {"stored": len(fresh), "repeated": len(reports) - len(fresh), "reports_left": left}

    def _period(self, round_name: str) -> int | None:
        """Its first day. A round that is no date counts in the period in which it arrives."""
        if self.campaign.clock.per is None:
            return None
        day = clock.day_of_round(round_name)
        return self._period_of(int(clock.now() // clock.DAY) if day is None else day)

    def _count(self, db: Connection, worker: tuple[int, int], period: int | None) -> int:
        if period is None:
            return worker[1]
        statement = "SELECT count(*) FROM reports WHERE worker = ? AND period = ?"
        return int(db.execute(statement, (worker[0], period)).fetchone()[0])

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
            "SELECT worker, task, parts, round FROM workers JOIN reports ON worker = id "
            "WHERE campaign = ? ORDER BY worker, task, round"
        )
        with self._store.read() as db:
            rows = db.execute(statement, (self.campaign.fingerprint,)).fetchall()
        table = {
            "worker": [worker_name(row[0]) for row in rows],
            "task": [row[1] for row in rows],
            "report": [self.campaign.id + row[2] for row in rows],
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
