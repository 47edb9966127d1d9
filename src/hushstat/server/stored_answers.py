"""Each analyst's answers as they were shown to them, so that they open at no cost after a table has changed.

The ledger keeps a release under the names of whoever paid for it. One release can answer several spellings
of a question, with other aliases, orders and limits, and nobody may see another analyst's.
"""

import hashlib
import json
from collections.abc import Iterator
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
MOST_SPELLINGS = 20  # of one release for one analyst, since repeats are free and disk is not
_LONGEST_REQUEST = 50_000  # characters that are kept whole, for the same reason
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
        self._ledger, self._store = ledger, store

    def require_room(self, analyst: str, megabytes: int) -> None:
        """A full disk would stop every analyst. Privacy: sizes follow from queries and noisy results."""
        statement = (
            "SELECT (SELECT total(length(request)) FROM queries WHERE analyst = :analyst) "
            "+ total(length(request) + length(payload)) FROM answers WHERE analyst = :analyst"
        )
        with self._store.read() as db:
            (own,) = db.execute(statement, {"analyst": analyst}).fetchone()
        if own + self._ledger.bytes_stored(analyst) >= megabytes * 10**6:
            raise Refusal(
                403,
                f"This token's answers fill the {megabytes:,} MB that the server keeps for each analyst. "
                "Nothing was spent, and they still open. Ask the owner to raise megabytes_per_analyst.",
            )

    def keep(self, analyst: str, spelling: Spelling, release: Release) -> str:
        """Gives the answer's id. The first spelling and the latest ones are kept."""
        number, text = release.receipt["id"], spelling.text
        payload = to_bytes(Result([], [], release.receipt.to_json()), release.table)
        mine = "FROM answers WHERE analyst = ? AND release = ?"
        with self._store.write() as db:
            db.execute("INSERT INTO queries VALUES (NULL, ?, ?, ?)", (analyst, number, text))
            row = (analyst, number, spelling.digest, text, payload)
            db.execute("INSERT OR IGNORE INTO answers VALUES (NULL, ?, ?, ?, ?, ?)", row)
            kept = db.execute(f"SELECT id {mine} ORDER BY id", (analyst, number)).fetchall()
            db.executemany("DELETE FROM answers WHERE id = ?", map(tuple, kept[1 : 1 - MOST_SPELLINGS]))
        return f"{number}-{spelling.digest}"

    def history(self, analyst: str, limit: int) -> Iterator[tuple[Question, str | None]]:
        """The ledger says what was asked and paid. A release asked for twice may have two spellings."""
        statement = "SELECT * FROM queries WHERE analyst = ? AND release = ? AND id < ? ORDER BY id DESC"
        before: dict[int, int] = {}
        for question in self._ledger.history(analyst, limit):
            number = question.release.id
            with self._store.read() as db:
                stored = db.execute(statement, (analyst, number, before.get(number, 2**62))).fetchone()
            if stored:
                before[number] = stored["id"]
            yield question, stored and stored["request"]

    def listed(self, analyst: str) -> Iterator[StoredAnswer]:
        """Each once, however often it was asked for. The release that was asked for last comes first."""
        statement = "SELECT spelling, request FROM answers WHERE analyst = ? AND release = ? ORDER BY id DESC"
        seen = set()
        for question in self._ledger.history(analyst):
            if (charge := question.release).id in seen:
                continue
            seen.add(charge.id)
            has_paid = charge.analyst == analyst
            with self._store.read() as db:
                rows = db.execute(statement, (analyst, charge.id)).fetchall()
            found: list[tuple[str | None, str | None]] = [(f"{charge.id}-{one}", text) for one, text in rows]
            first = self._first_request(analyst, charge.id)
            if not any(request == first for _, request in found):
                found.append((f"{charge.id}-{_AS_PAID}" if has_paid and charge.finished else None, first))
            for name, request in found:
                paid = float(charge.cost.epsilon) if has_paid else 0.0
                yield StoredAnswer(name, question.asked, charge.id, paid, json.loads(request or "null"))

    def opened(self, analyst: str, answer_id: str) -> Release:
        digits, _, spelling = answer_id.partition("-")
        number = int(digits)
        if spelling == _AS_PAID:
            if any(self._is_paid(q.release, analyst, number) for q in self._ledger.history(analyst)):
                stored = self._ledger.release(number)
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
