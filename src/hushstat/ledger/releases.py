"""The record of charges, results and who asked. Every function runs inside the caller's transaction."""

import json
from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from sqlite3 import Connection, Row

from hushstat.errors import InputError
from hushstat.ledger.balance import Balance
from hushstat.ledger.request import Request
from hushstat.ledger.schema import decode_balance, encode_balance, now, reading_record, sealed, unsealed
from hushstat.periods import Unit
from hushstat.privacy.cost import Cost
from hushstat.records import record

_CHARGE = "charges.*, EXISTS (SELECT 1 FROM results WHERE results.id = charges.id) AS finished"
_ENTRY_BYTES = 100  # about what a question takes in a history


@record
class PeriodsCharged:
    """Where a budget by period stood after a charge."""

    per: Unit
    periods: list[str] | None  # None for all of them, past and future
    so_far: int  # how many periods releases have named
    overall: Cost  # what all releases so far cost someone who is in every period


@record
class Charge:
    id: int
    budget: str
    created: datetime
    cost: Cost
    description: str
    balance_after: Balance  # of the period that has least left, if the budget is by period
    analyst: str | None  # who paid
    finished: bool  # False while it is computed, and after an interruption
    by_period: PeriodsCharged | None
    resumable: bool  # by the owner's next request for the same question


@record
class StoredRelease(Charge):
    payload: bytes
    replayed: bool


@record
class Question:
    """One entry of an analyst's history. A replayed one cost them nothing."""

    asked: datetime
    release: Charge
    replayed: bool
    number: int  # among all analysts' entries, which are never removed


@reading_record()
def _charge(row: Row) -> Charge:
    return Charge(
        id=row["id"],
        budget=row["budget"],
        created=datetime.fromisoformat(row["created"]),
        cost=Cost(Fraction(row["epsilon"]), Fraction(row["delta"])),
        description=row["description"],
        balance_after=decode_balance(row["balance_after"]),
        analyst=row["analyst"],
        finished=bool(row["finished"]),
        by_period=row["periods"] and _periods_charged(row["periods"]),
        resumable=row["resume_key"] is not None,
    )


def _periods_charged(stored: bytes) -> PeriodsCharged:
    per, periods, so_far, epsilon, delta = json.loads(unsealed(stored))
    return PeriodsCharged(per, periods, so_far, Cost(Fraction(epsilon), Fraction(delta)))


def add_charge(
    db: Connection, budget: str, cost: Cost, description: str, analyst: str | None, resume_keys: Sequence[str]
) -> int:
    """`set_standing` completes it."""
    row = (
        budget,
        now(),
        str(cost.epsilon),
        str(cost.delta),
        description,
        analyst,
        " ".join(resume_keys) or None,
    )
    number = db.execute("INSERT INTO charges VALUES (NULL, ?, ?, ?, ?, ?, '', ?, NULL, ?)", row).lastrowid
    assert number is not None
    return number


def set_standing(db: Connection, number: int, balance: Balance, by_period: PeriodsCharged | None) -> Charge:
    periods = None
    if by_period:
        overall = str(by_period.overall.epsilon), str(by_period.overall.delta)
        periods = sealed(json.dumps([by_period.per, by_period.periods, by_period.so_far, *overall]).encode())
    statement = "UPDATE charges SET balance_after = ?, periods = ? WHERE id = ?"
    db.execute(statement, (encode_balance(balance), periods, number))
    return _charge(db.execute(f"SELECT {_CHARGE} FROM charges WHERE id = ?", (number,)).fetchone())


def committed(db: Connection, charge: Charge) -> Charge | None:
    """As it stands now. The number of a charge that was rolled back may have gone to another."""
    statement = f"SELECT {_CHARGE} FROM charges WHERE id = ? AND created = ? AND description = ?"
    row = db.execute(statement, (charge.id, charge.created.isoformat(), charge.description)).fetchone()
    return _charge(row) if row else None


def unfinished(db: Connection, resume_keys: Sequence[str]) -> int | None:
    rows = (
        db.execute("SELECT id, resume_key FROM charges WHERE resume_key IS NOT NULL") if resume_keys else ()
    )
    return min((number for number, own in rows if set(own.split()).intersection(resume_keys)), default=None)


def take_over(db: Connection, number: int, description: str, resume_keys: Sequence[str]) -> None:
    """A running charge has only keys whose turns its runner holds, so nobody else can resume it."""
    statement = "UPDATE charges SET description = ?, resume_key = ? WHERE id = ?"
    db.execute(statement, (description, " ".join(resume_keys), number))


def end_resuming(db: Connection, number: int) -> None:
    db.execute("UPDATE charges SET resume_key = NULL WHERE id = ?", (number,))


def add_result(db: Connection, number: int, replay_key: str | None, payload: bytes) -> StoredRelease:
    db.execute("INSERT INTO results VALUES (?, ?, ?)", (number, replay_key, sealed(payload)))
    end_resuming(db, number)
    row = db.execute(f"SELECT {_CHARGE} FROM charges WHERE id = ?", (number,)).fetchone()
    return StoredRelease(**vars(_charge(row)), payload=payload, replayed=False)


def add_question(db: Connection, analyst: str, number: int, *, replayed: bool) -> None:
    db.execute("INSERT INTO questions VALUES (?, ?, ?, ?)", (analyst, number, now(), replayed))


def find_replay(db: Connection, request: Request, budget: str) -> StoredRelease | None:
    for fingerprint in filter(None, (request.own_fingerprint, request.fingerprint)):
        if stored := _stored_under(db, request.key(budget, fingerprint)):
            return stored
    if not request.earlier:
        return None
    stored = _stored_under(db, request.key(budget, request.earlier.fingerprint))
    return stored if stored and request.earlier.holds(stored.created, stored.payload) else None


def _stored_under(db: Connection, replay_key: str) -> StoredRelease | None:
    row = db.execute("SELECT id FROM results WHERE replay_key = ?", (replay_key,)).fetchone()
    return find(db, row["id"], replayed=True) if row else None


def find(db: Connection, number: int, *, replayed: bool) -> StoredRelease:
    statement = f"SELECT {_CHARGE}, payload FROM charges LEFT JOIN results USING (id) WHERE id = ?"
    row = db.execute(statement, (number,)).fetchone() if 0 < number < 2**63 else None
    if row is None:
        raise InputError(f"There is no release {number}. See them with: hushstat release list")
    if not row["finished"]:
        raise InputError(f"Release {number} was charged but has no result: it is running or was interrupted.")
    return StoredRelease(**vars(_charge(row)), payload=unsealed(row["payload"]), replayed=replayed)


def latest(db: Connection, budget: str | None, limit: int | None) -> list[Charge]:
    where = "" if budget is None else "WHERE budget = :budget"
    statement = f"SELECT {_CHARGE} FROM charges {where} ORDER BY id DESC LIMIT coalesce(:limit, -1)"
    return [_charge(row) for row in db.execute(statement, {"budget": budget, "limit": limit})]


def bytes_stored(db: Connection, analyst: str) -> int:
    statement = (
        "SELECT total(:entry + (1 - replayed) * coalesce(length(payload), 0)) FROM questions "
        "LEFT JOIN results ON results.id = charge WHERE analyst = :analyst"
    )
    return int(db.execute(statement, {"entry": _ENTRY_BYTES, "analyst": analyst}).fetchone()[0])


def history(db: Connection, analyst: str, limit: int | None) -> list[Question]:
    rows = db.execute(
        f"SELECT {_CHARGE}, asked, replayed, questions.rowid AS number FROM questions "
        "JOIN charges ON charges.id = charge WHERE questions.analyst = ? "
        "ORDER BY number DESC LIMIT coalesce(?, -1)",
        (analyst, limit),
    )
    return [
        Question(datetime.fromisoformat(r["asked"]), _charge(r), bool(r["replayed"]), r["number"])
        for r in rows
    ]
