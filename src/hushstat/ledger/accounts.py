"""What a budget or an allowance has spent in each period. It runs inside the caller's transaction.

A period with no balance of its own has the holder's, which only releases of all periods at once have used.
A budget that is not by period is the case in which every release is of that kind.
"""

import json
from sqlite3 import Connection
from typing import Literal

from hushstat.errors import BudgetExhausted
from hushstat.ledger.balance import Balance
from hushstat.ledger.schema import decode_balance, encode_balance
from hushstat.privacy.cost import Cost
from hushstat.records import record

_OTHERS = ""  # stands for the periods that have no balance of their own


@record
class Account:
    table: Literal["budgets", "analysts"]
    name: str
    balances: dict[str, Balance]  # of the periods that a request touches, by label

    @classmethod
    def read(
        cls,
        db: Connection,
        table: Literal["budgets", "analysts"],
        name: str,
        balance: Balance,
        periods: list[str] | None,
    ) -> "Account":
        """`periods` is None for all of them, past and future."""
        rows = db.execute(
            "SELECT period, balance FROM period_balances WHERE kind = :kind AND name = :name AND "
            "(:all OR period IN (SELECT value FROM json_each(:periods))) ORDER BY period",
            {"kind": table, "name": name, "all": periods is None, "periods": json.dumps(periods or [])},
        )
        own = {row["period"]: decode_balance(row["balance"]) for row in rows}
        return cls(table, name, dict.fromkeys(periods or [_OTHERS], balance) | own)

    @property
    def by_period(self) -> dict[str, Balance]:
        return {period: balance for period, balance in self.balances.items() if period != _OTHERS}

    def require_room(self, cost: Cost, remedy: str) -> None:
        for period, balance in sorted(self.balances.items(), key=lambda item: -item[1].used):
            if balance.affords(cost):
                continue
            holder = "the budget" if self.table == "budgets" else "the allowance of"
            if balance.affords(Cost(cost.epsilon)):
                remedy = f"Only delta is short: list public groups, which need none. Otherwise: {remedy}"
            raise BudgetExhausted(
                f"This costs {cost}, but {holder} {self.name!r} has {balance.describe_left()} left"
                f"{period and f' for {period}'}. Nothing was spent on it. {remedy}"
            )

    def charge(self, db: Connection, cost: Cost) -> None:
        for period, balance in self.balances.items():
            stored = encode_balance(balance.after(cost))
            if period == _OTHERS:
                db.execute(f"UPDATE {self.table} SET balance = ? WHERE name = ?", (stored, self.name))
            else:
                row = (self.table, self.name, period, stored)
                db.execute("INSERT OR REPLACE INTO period_balances VALUES (?, ?, ?, ?)", row)

    def most_spent(self) -> Balance:
        return max(self.balances.values(), key=lambda balance: (balance.used, balance.delta_used))
