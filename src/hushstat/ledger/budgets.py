"""Named budgets. Every function runs inside the caller's transaction."""

from collections.abc import Sequence
from fractions import Fraction
from sqlite3 import Connection

from hushstat.errors import InputError
from hushstat.ledger import membership
from hushstat.ledger.accounts import Account
from hushstat.ledger.balance import Accounting, Balance
from hushstat.ledger.schema import check_name, damaged, decode_balance, encode_balance, reading_record
from hushstat.periods import Unit, checked_unit
from hushstat.privacy.cost import Cost
from hushstat.records import record

DEFAULT = "default"
DEFAULT_TOTAL = Cost(Fraction(5), Fraction(1, 10**6))


@record
class Budget:
    name: str
    balance: Balance  # with `per`, that of a period which no release has named yet
    releases: int
    per: Unit | None
    overall: Balance  # every charge, whatever its period; with `per` it may pass the total

    @property
    def accounting(self) -> Accounting:
        return self.balance.accounting

    def to_json(self) -> dict[str, object]:
        per = {"per": self.per, "epsilon_overall": float(self.overall.spent.epsilon)} if self.per else {}
        return {"name": self.name, **self.balance.to_json(), "releases": self.releases, **per}


# Stored on first use, so that until then the owner may create `default` with other totals.
_UNUSED = Balance.new(DEFAULT_TOTAL, "sum")
_UNUSED_DEFAULT = Budget(DEFAULT, _UNUSED, 0, None, _UNUSED)


def create(db: Connection, name: str, balance: Balance, per: Unit | None) -> Budget:
    check_name(name, "a budget")
    if not _insert(db, budget := Budget(name, balance, 0, per, balance)):
        raise InputError(f"The budget {name!r} exists, and a budget cannot be changed. Choose another name.")
    return budget


def _insert(db: Connection, budget: Budget) -> bool:
    statement = "INSERT OR IGNORE INTO budgets (name, balance, per) VALUES (?, ?, ?)"
    return db.execute(statement, (budget.name, encode_balance(budget.balance), budget.per)).rowcount == 1


def find(db: Connection, name: str) -> Budget:
    check_name(name, "a budget")
    if row := db.execute("SELECT * FROM budgets WHERE name = ?", (name,)).fetchone():
        with reading_record():
            per = row["per"] and checked_unit(row["per"])
        overall = decode_balance(row["overall"] or row["balance"])
        return Budget(name, decode_balance(row["balance"]), row["releases"], per, overall)
    if db.execute("SELECT 1 FROM charges WHERE budget = ? LIMIT 1", (name,)).fetchone():
        raise damaged(f"the budget {name!r} is gone")
    if name == DEFAULT:
        return _UNUSED_DEFAULT
    raise InputError(f"There is no budget {name!r}. Make it with: hushstat budget create {name} --epsilon E")


def find_stored(db: Connection, name: str) -> Budget:
    """The budget, with a row that others can refer to."""
    budget = find(db, name)
    _insert(db, budget)
    return budget


def every(db: Connection) -> list[Budget]:
    names = {DEFAULT, *(row["name"] for row in db.execute("SELECT name FROM budgets"))}
    return [find(db, name) for name in sorted(names)]


def resolve(db: Connection, name: str | None, sources: Sequence[str], places: membership.Places) -> Budget:
    if name is not None:
        find(db, name)  # a mistyped name is the first thing to hear of
    return find(db, membership.payer(db, name, sources, places, DEFAULT))


def account(db: Connection, budget: Budget, periods: list[str] | None) -> Account:
    return Account.read(db, "budgets", budget.name, budget.balance, periods)


def periods_used(db: Connection, name: str) -> int:
    statement = "SELECT COUNT(*) FROM period_balances WHERE kind = 'budgets' AND name = ?"
    return int(db.execute(statement, (name,)).fetchone()[0])


def count_release(db: Connection, budget: Budget, cost: Cost) -> None:
    overall = budget.per and encode_balance(budget.overall.after(cost))
    statement = "UPDATE budgets SET overall = ?, releases = releases + 1 WHERE name = ?"
    db.execute(statement, (overall, budget.name))
