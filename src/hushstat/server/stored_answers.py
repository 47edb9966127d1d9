"""Each analyst's answers as they were shown to them, so that they open at no cost after a table has changed.

The ledger keeps a release under the names of whoever paid for it. One release can answer several spellings
of a question, with other aliases, orders and limits, and nobody may see another analyst's.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hushstat.ledger.ledger import Charge, Ledger, Question
from hushstat.ledger.store import Store
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result, from_bytes, to_bytes
from hushstat.server.replies import Refusal

ID_PATTERN = "^[0-9]{1,18}-[0-9a-z]{1,16}$"  # the release, and the spelling
_LONGEST_REQUEST = 50_000  # characters that are kept whole, since repeats are free and disk is not
_AS_PAID = "paid"  # the ledger's own copy, for answers of which the server has none


@dataclass(frozen=True)
class StoredAnswer:
    id: str | None  # None if there is nothing to open
    asked: datetime
    release: int
    epsilon: float  # what this analyst paid for the release
    request: dict[str, Any] | None


@dataclass(frozen=True)
class Spelling:
    """A request as it is kept."""

    digest: str
    text: str

    @classmethod
    def of(cls, request: dict[str, Any]) -> "Spelling":
        digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:16]
        if len(text := json.dumps(request)) > _LONGEST_REQUEST:
            text = json.dumps(
                {name: one for name, one in request.items() if not isinstance(one, list | dict)}
            )
        return cls(digest, text)


class StoredAnswers:
    def __init__(self, ledger: Ledger, store: Store) -> None:
        self.ledger, self._store = ledger, store

    def require_room(self, analyst: str, megabytes: int) -> None:
        """A full disk would stop every analyst. Privacy: sizes follow from queries and noisy results."""
        statement = (
            "SELECT (SELECT total(length(request)) FROM queries WHERE analyst = :analyst) "
            "+ total(length(request) + length(payload)) FROM answers WHERE analyst = :analyst"
        )
        with self._store.read() as db:
            (own,) = db.execute(statement, {"analyst": analyst}).fetchone()
        if own + self.ledger.bytes_stored(analyst) >= megabytes * 10**6:
            raise Refusal(
                403,
                f"This token's answers fill the {megabytes:,} MB that the server keeps for each analyst. "
                "Nothing was spent, and they still open. Ask the owner to raise megabytes_per_analyst.",
            )

    @contextmanager
    def recording(self, analyst: str, spelling: Spelling) -> Iterator[None]:
        """If the block adds to the analyst's history, the request is kept with that, however it ends."""
        before = [question.number for question in self.ledger.history(analyst, 1)]
        try:
            yield
        finally:
            for question in self.ledger.history(analyst, 1):
                if question.number not in before:
                    row = (analyst, question.release.id, spelling.text, question.number)
                    with self._store.write() as db:
                        db.execute("INSERT INTO queries VALUES (NULL, ?, ?, ?, ?)", row)

    def keep(self, analyst: str, spelling: Spelling, release: Release) -> str:
        """Gives the answer's id."""
        number = release.receipt["id"]
        payload = to_bytes(Result([], [], release.receipt.to_json()), release.table)
        with self._store.write() as db:
            row = (analyst, number, spelling.digest, spelling.text, payload)
            db.execute("INSERT OR IGNORE INTO answers VALUES (NULL, ?, ?, ?, ?, ?)", row)
        return f"{number}-{spelling.digest}"

    def history(self, analyst: str, limit: int) -> Iterator[tuple[Question, str | None]]:
        """The ledger says what was asked and paid. Requests from before format 4 go by their order."""
        statement = (
            "SELECT * FROM queries WHERE analyst = ? AND release = ? AND id < ? "
            "AND (question = ? OR question IS NULL) ORDER BY id DESC"
        )
        before: dict[int, int] = {}
        for question in self.ledger.history(analyst, limit):
            number = question.release.id
            with self._store.read() as db:
                wanted = (analyst, number, before.get(number, 2**62), question.number)
                stored = db.execute(statement, wanted).fetchone()
            if stored:
                before[number] = stored["id"]
            yield question, stored and stored["request"]

    def listed(self, analyst: str) -> Iterator[StoredAnswer]:
        """Each once, however often it was asked for. The release that was asked for last comes first."""
        seen = set()
        for question in self.ledger.history(analyst):
            if (charge := question.release).id in seen:
                continue
            seen.add(charge.id)
            paid = float(charge.cost.epsilon) if charge.analyst == analyst else 0.0
            for name, request in self._spellings(analyst, charge):
                yield StoredAnswer(name, question.asked, charge.id, paid, json.loads(request or "null"))

    def _spellings(self, analyst: str, charge: Charge) -> Iterator[tuple[str | None, str | None]]:
        """Ids and requests, newest first. They are read one by one, since they may fill a quota."""
        mine, own = "FROM answers WHERE analyst = ? AND release = ?", (analyst, charge.id)
        first, has_first = self._first_request(*own), False
        with self._store.read() as db:
            spellings = db.execute(f"SELECT spelling {mine} ORDER BY id DESC", own).fetchall()
        for (spelling,) in spellings:
            with self._store.read() as db:
                (request,) = db.execute(
                    f"SELECT request {mine} AND spelling = ?", (*own, spelling)
                ).fetchone()
            has_first |= request == first
            yield f"{charge.id}-{spelling}", request
        if not has_first:
            yield f"{charge.id}-{_AS_PAID}" if self._is_paid(charge, *own) else None, first

    def opened(self, analyst: str, answer_id: str) -> Release:
        digits, _, spelling = answer_id.partition("-")
        number = int(digits)
        if spelling == _AS_PAID:
            if any(self._is_paid(q.release, analyst, number) for q in self.ledger.history(analyst)):
                stored = self.ledger.release(number)
                result, table = from_bytes(stored.payload)
                return Release(table, Receipt.of(stored, result.facts))
        else:
            statement = "SELECT payload FROM answers WHERE analyst = ? AND release = ? AND spelling = ?"
            with self._store.read() as db:
                row = db.execute(statement, (analyst, number, spelling)).fetchone()
            if row:
                result, table = from_bytes(row["payload"])
                return Release(table, Receipt(result.facts | {"replayed": True}))
        raise Refusal(404, "This token has no such answer. See its answers at /v1/answers.")

    def sql_paid_for(self, charge: Charge) -> str | None:
        request = charge.analyst and self._first_request(charge.analyst, charge.id)
        return json.loads(request)["sql"] if request else None

    @staticmethod
    def _is_paid(charge: Charge, analyst: str, number: int) -> bool:
        return charge.id == number and charge.analyst == analyst and charge.finished

    def _first_request(self, analyst: str, number: int) -> str | None:
        statement = "SELECT request FROM queries WHERE analyst = ? AND release = ? ORDER BY id LIMIT 1"
        with self._store.read() as db:
            row = db.execute(statement, (analyst, number)).fetchone()
        return row["request"] if row else None
