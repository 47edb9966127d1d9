"""The record of charges, results and who asked. Every function runs inside the caller's transaction."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from sqlite3 import Connection, Row

from hushstat.errors import InputError
from hushstat.ledger.balance import Balance
from hushstat.ledger.schema import decode_balance, encode_balance, now, reading_record, sealed, unsealed
from hushstat.privacy.cost import Cost

_CHARGE = "charges.*, EXISTS (SELECT 1 FROM results WHERE results.id = charges.id) AS finished"


@dataclass(frozen=True)
class Charge:
    id: int
    budget: str
    created: datetime
    cost: Cost
    description: str
    balance_after: Balance
    analyst: str | None  # who paid
    finished: bool  # False while it is computed, and for good if that was interrupted


@dataclass(frozen=True)
class StoredRelease(Charge):
    payload: bytes
    replayed: bool


@dataclass(frozen=True)
class Question:
    """One entry of an analyst's history. A replayed one cost them nothing."""

    asked: datetime
    release: Charge
    replayed: bool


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
    )


def add_charge(
    db: Connection, budget: str, cost: Cost, description: str, balance: Balance, analyst: str | None
) -> int:
    row = (budget, now(), str(cost.epsilon), str(cost.delta), description, encode_balance(balance), analyst)
    number = db.execute("INSERT INTO charges VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
    assert number is not None
    return number


def add_result(db: Connection, number: int, replay_key: str | None, payload: bytes) -> None:
    db.execute("INSERT INTO results VALUES (?, ?, ?)", (number, replay_key, sealed(payload)))


def add_question(db: Connection, analyst: str, number: int, *, replayed: bool) -> None:
    db.execute("INSERT INTO questions VALUES (?, ?, ?, ?)", (analyst, number, now(), replayed))


def find_replay(db: Connection, replay_key: str) -> StoredRelease | None:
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


def history(db: Connection, analyst: str, limit: int | None) -> list[Question]:
    rows = db.execute(
        f"SELECT {_CHARGE}, asked, replayed FROM questions JOIN charges ON charges.id = charge "
        "WHERE questions.analyst = ? ORDER BY questions.rowid DESC LIMIT coalesce(?, -1)",
        (analyst, limit),
    )
    return [Question(datetime.fromisoformat(r["asked"]), _charge(r), bool(r["replayed"])) for r in rows]
