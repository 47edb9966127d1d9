"""Analysts, their tokens and their allowances. Every function runs inside the caller's transaction."""

import hashlib
import os
from datetime import datetime
from fractions import Fraction
from sqlite3 import Connection, Row

from hushstat.errors import InputError
from hushstat.ledger import budgets
from hushstat.ledger.accounts import Account
from hushstat.ledger.balance import Balance
from hushstat.ledger.schema import check_name, decode_balance, encode_balance, now, reading_record
from hushstat.periods import Unit
from hushstat.privacy.cost import Cost
from hushstat.records import record

_SELECT = "SELECT *, (SELECT per FROM budgets WHERE budgets.name = budget) AS per FROM analysts"


@record
class Analyst:
    name: str
    budget: str
    balance: Balance  # the allowance: it caps this analyst and reserves nothing
    created: datetime
    revoked: bool
    per: Unit | None  # as its budget; the balance is then that of a period which the analyst has not named

    def to_json(self) -> dict[str, str | float]:
        entries = {"name": self.name, "budget": self.budget, **self.balance.to_json()}
        return entries | {"revoked": self.revoked} | ({"per": self.per} if self.per else {})


def create(db: Connection, name: str, budget: str, epsilon: Fraction, delta: Fraction | None) -> str:
    check_name(name, "a token")
    if db.execute("SELECT 1 FROM analysts WHERE name = ?", (name,)).fetchone():
        raise InputError(f"The token name {name!r} is taken, even if revoked. Choose another name.")
    shared = budgets.find_stored(db, budget).balance
    if delta is None:
        delta = shared.total.delta * min(epsilon / shared.total.epsilon, Fraction(1))
    # The allowance accounts as its budget does, since a release under zCDP need not be epsilon-private.
    selection = delta * shared.delta_limit / shared.total.delta if shared.accounting == "zcdp" else None
    allowance = Balance.new(Cost(epsilon, delta), shared.accounting, selection)
    token = f"hush_{os.urandom(32).hex()}"
    row = (name, budget, _hash(token), now(), encode_balance(allowance))
    db.execute("INSERT INTO analysts VALUES (?, ?, ?, ?, NULL, ?)", row)
    return token


def _hash(token: str) -> bytes:
    """256 random bits cannot be guessed, so they need no salt and no slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


@reading_record()
def _analyst(row: Row) -> Analyst:
    created, revoked = datetime.fromisoformat(row["created"]), row["revoked"] is not None
    return Analyst(row["name"], row["budget"], decode_balance(row["balance"]), created, revoked, row["per"])


def find(db: Connection, name: str) -> Analyst:
    check_name(name, "a token")
    if row := db.execute(f"{_SELECT} WHERE name = ?", (name,)).fetchone():
        return _analyst(row)
    raise InputError(f"There is no token {name!r}. See them with: hushstat token list")


def every(db: Connection) -> list[Analyst]:
    return [_analyst(row) for row in db.execute(f"{_SELECT} ORDER BY name")]


def authenticate(db: Connection, token: str) -> Analyst | None:
    statement = f"{_SELECT} WHERE token_hash = ? AND revoked IS NULL"
    row = db.execute(statement, (_hash(token),)).fetchone()
    return _analyst(row) if row else None


def revoke(db: Connection, name: str) -> None:
    if not find(db, name).revoked:
        db.execute("UPDATE analysts SET revoked = ? WHERE name = ?", (now(), name))


def require_access(analyst: Analyst, budget: str) -> None:
    if analyst.revoked:
        raise InputError(f"The token {analyst.name!r} has been revoked. Ask the owner for a new one.")
    if analyst.budget != budget:
        raise InputError(
            f"The token {analyst.name!r} is for the budget {analyst.budget!r}, and this table belongs to "
            "another. Ask the owner for a token for it."
        )


def account(db: Connection, analyst: Analyst, periods: list[str] | None) -> Account:
    return Account.read(db, "analysts", analyst.name, analyst.balance, periods)
