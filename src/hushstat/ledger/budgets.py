"""Named budgets, and the sources that belong to each. Every function runs inside the caller's transaction."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from sqlite3 import Connection

from hushstat.errors import BudgetExhausted, InputError
from hushstat.ledger.balance import Accounting, Balance
from hushstat.ledger.schema import check_name, damaged, decode_balance, encode_balance
from hushstat.privacy.cost import Cost

DEFAULT = "default"
DEFAULT_TOTAL = Cost(Fraction(5), Fraction(1, 10**6))


@dataclass(frozen=True)
class Budget:
    name: str
    balance: Balance
    releases: int

    @property
    def accounting(self) -> Accounting:
        return self.balance.accounting

    def to_json(self) -> dict[str, str | float]:
        return {"name": self.name, **self.balance.to_json(), "releases": self.releases}


# Stored on first use, so that until then the owner may create `default` with other totals.
_UNUSED_DEFAULT = Budget(DEFAULT, Balance.new(DEFAULT_TOTAL, "sum"), 0)


def create(db: Connection, name: str, balance: Balance) -> Budget:
    check_name(name, "a budget")
    if not _insert(db, name, balance):
        raise InputError(f"The budget {name!r} exists, and a budget cannot be changed. Choose another name.")
    return Budget(name, balance, 0)


def _insert(db: Connection, name: str, balance: Balance) -> bool:
    statement = "INSERT OR IGNORE INTO budgets (name, balance) VALUES (?, ?)"
    return db.execute(statement, (name, encode_balance(balance))).rowcount == 1


def find(db: Connection, name: str) -> Budget:
    check_name(name, "a budget")
    if row := db.execute("SELECT * FROM budgets WHERE name = ?", (name,)).fetchone():
        return Budget(name, decode_balance(row["balance"]), row["releases"])
    if db.execute("SELECT 1 FROM charges WHERE budget = ? LIMIT 1", (name,)).fetchone():
        raise damaged(f"the budget {name!r} is gone")
    if name == DEFAULT:
        return _UNUSED_DEFAULT
    raise InputError(f"There is no budget {name!r}. Make it with: hushstat budget create {name} --epsilon E")


def find_stored(db: Connection, name: str) -> Budget:
    """The budget, with a row that others can refer to."""
    budget = find(db, name)
    _insert(db, name, budget.balance)
    return budget


def every(db: Connection) -> list[Budget]:
    names = {DEFAULT, *(row["name"] for row in db.execute("SELECT name FROM budgets"))}
    return [find(db, name) for name in sorted(names)]


def resolve(db: Connection, name: str | None, sources: Sequence[str]) -> Budget:
    """The budget that pays: the one named, else the one the sources belong to, else the default."""
    for source in sources:
        row = db.execute("SELECT budget FROM sources WHERE name = ?", (source,)).fetchone()
        if row and name is None:
            name = row["budget"]
        elif row and name is not None and name != row["budget"]:
            find(db, name)
            raise InputError(
                f"{source} belongs to the budget {row['budget']!r}, not {name!r}. Budgets over the same "
                f"people add up; to move it anyway: hushstat budget move {shlex.quote(source)} {name}"
            )
    return find(db, DEFAULT if name is None else name)


def require_room(budget: Budget, cost: Cost, *, owner: bool) -> None:
    if budget.balance.affords(cost):
        return
    remedy = (
        "Ask for less, or make another budget (hushstat budget create NAME --epsilon E) and move the source "
        "to it (hushstat budget move SOURCE NAME). Budgets over the same people add up."
    )
    raise BudgetExhausted(
        f"This costs {cost}, but the budget {budget.name!r} has {budget.balance.describe_left()} left. "
        f"Nothing was spent. {remedy if owner else 'Ask for less, or ask the owner of the data.'}"
    )


def charge(db: Connection, name: str, cost: Cost, sources: Sequence[str]) -> Balance:
    balance = find_stored(db, name).balance.after(cost)
    statement = "UPDATE budgets SET balance = ?, releases = releases + 1 WHERE name = ?"
    db.execute(statement, (encode_balance(balance), name))
    db.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", [(source, name) for source in sources])
    return balance


def sources_of(db: Connection, name: str) -> list[str]:
    return [row[0] for row in db.execute("SELECT name FROM sources WHERE budget = ? ORDER BY name", (name,))]


def move_source(db: Connection, source: str, name: str) -> str:
    row = db.execute("SELECT budget FROM sources WHERE name = ?", (source,)).fetchone()
    if row is None:
        raise InputError(
            f"{source} has not been charged to any budget. `hushstat budget show NAME` lists those that have."
        )
    find_stored(db, name)
    db.execute("UPDATE sources SET budget = ? WHERE name = ?", (name, source))
    return str(row["budget"])
