"""The ledger: every release passes through `Ledger.answer`, which charges first, stores, and then shows."""

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from sqlite3 import Connection
from typing import TypeVar

from hushstat.errors import InputError
from hushstat.ledger import analysts, budgets, releases
from hushstat.ledger.analysts import Analyst
from hushstat.ledger.balance import Balance
from hushstat.ledger.budgets import Budget
from hushstat.ledger.releases import Charge, Question, StoredRelease
from hushstat.ledger.schema import SCHEMA, VERSION
from hushstat.ledger.store import ledger_path, open_store
from hushstat.ledger.turns import turn
from hushstat.privacy.cost import Cost

__all__ = ["Analyst", "Balance", "Budget", "Charge", "Ledger", "Question", "Request", "StoredRelease"]

Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class Request:
    cost: Cost
    description: str
    budget: str | None = None
    fingerprint: str | None = None  # of the query and the data's version; None is never replayed
    sources: tuple[str, ...] = ()
    analyst: str | None = None  # a token's name; None is the owner


class Ledger:
    """Safe to share between threads and to carry across a fork."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._store = open_store(path or ledger_path(), name="ledger", version=VERSION, schema=SCHEMA)
        self.path = self._store.path
        if self._store.created:  # a new ledger means fresh budgets, which must never pass unnoticed
            print(f"Started a new privacy ledger at {self.path}", file=sys.stderr)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def answer(
        self, request: Request, prepare: Callable[[], Prepared], compute: Callable[[Prepared], bytes]
    ) -> StoredRelease:
        """Replay the stored answer, or pay for a new one.

        `prepare` runs before the charge, so it may fail at no cost and must draw no noise. `compute` runs
        once the charge is on disk, and the charge stays spent whatever becomes of it.
        """
        with self._store.read() as db:
            budget = _payer(db, request, request.budget).name
        if request.fingerprint is None:
            return self._pay_and_compute(request, budget, None, prepare, compute)
        identity = (budget, str(request.cost.epsilon), str(request.cost.delta), request.fingerprint)
        key = hashlib.sha256(" ".join(identity).encode()).hexdigest()
        if stored := self._replay(request, key):
            return stored
        with turn(self.path, key):
            return self._replay(request, key) or self._pay_and_compute(request, budget, key, prepare, compute)

    def _replay(self, request: Request, key: str) -> StoredRelease | None:
        with self._store.read() as db:
            stored = releases.find_replay(db, key)
        if stored and request.analyst is not None:
            with self._store.write() as db:
                analysts.require_access(analysts.find(db, request.analyst), stored.budget)
                releases.add_question(db, request.analyst, stored.id, replayed=True)
        return stored

    def _pay_and_compute(
        self,
        request: Request,
        budget: str,
        key: str | None,
        prepare: Callable[[], Prepared],
        compute: Callable[[Prepared], bytes],
    ) -> StoredRelease:
        with self._store.read() as db:
            _require_room(db, request, budget)  # only to refuse before the slow part
        prepared = prepare()
        with self._store.write() as db:
            _require_room(db, request, budget)  # the check that counts: no other writer can come between
            balance = budgets.charge(db, budget, request.cost, request.sources)
            number = releases.add_charge(
                db, budget, request.cost, request.description, balance, request.analyst
            )
            if request.analyst is not None:
                analysts.charge(db, request.analyst, request.cost)
                releases.add_question(db, request.analyst, number, replayed=False)
        payload = compute(prepared)
        with self._store.write() as db:
            releases.add_result(db, number, key, payload)
            return releases.find(db, number, replayed=False)

    def release(self, number: int) -> StoredRelease:
        with self._store.read() as db:
            return releases.find(db, number, replayed=True)

    def releases(self, budget: str | None = None, limit: int | None = None) -> list[Charge]:
        """Newest first, with interrupted ones, without their payloads."""
        with self._store.read() as db:
            return releases.latest(db, None if budget is None else budgets.find(db, budget).name, limit)

    def create_budget(
        self, name: str, total: Cost, accounting: str = "sum", selection_delta: Fraction | None = None
    ) -> Budget:
        """Under "zcdp", releases may use `selection_delta` (half by default); the rest converts rho."""
        balance = Balance.new(total, accounting, selection_delta)
        with self._store.write() as db:
            return budgets.create(db, name, balance)

    def budget(self, name: str) -> Budget:
        with self._store.read() as db:
            return budgets.find(db, name)

    def budgets(self) -> list[Budget]:
        with self._store.read() as db:
            return budgets.every(db)

    def budget_for(self, name: str | None, sources: Sequence[str] = ()) -> Budget:
        """The budget that would pay. A source stays with its first budget until it is moved."""
        with self._store.read() as db:
            return budgets.resolve(db, name, sources)

    def sources(self, budget: str) -> list[str]:
        with self._store.read() as db:
            return budgets.sources_of(db, budget)

    def move_source(self, source: str, budget: str) -> str:
        """Charge the source to `budget` from now on, and return the budget it leaves. Nothing is refunded."""
        with self._store.write() as db:
            return budgets.move_source(db, source, budget)

    def create_token(self, name: str, budget: str, epsilon: Fraction, delta: Fraction | None = None) -> str:
        """The token, of which only a hash is kept. Delta defaults to epsilon's share of the budget."""
        with self._store.write() as db:
            return analysts.create(db, name, budget, epsilon, delta)

    def tokens(self) -> list[Analyst]:
        with self._store.read() as db:
            return analysts.every(db)

    def revoke_token(self, name: str) -> None:
        with self._store.write() as db:
            analysts.revoke(db, name)

    def authenticate(self, token: str) -> Analyst | None:
        with self._store.read() as db:
            return analysts.authenticate(db, token)

    def analyst(self, name: str) -> Analyst:
        with self._store.read() as db:
            return analysts.find(db, name)

    def history(self, analyst: str, limit: int | None = None) -> list[Question]:
        """What the analyst asked, newest first, with the replays."""
        with self._store.read() as db:
            return releases.history(db, analysts.find(db, analyst).name, limit)

    def pin_version(self, table: str, version: str, fingerprint: str) -> None:
        """Remember what a version of a table held, and refuse other contents under the same version."""
        with self._store.write() as db:
            db.execute("INSERT OR IGNORE INTO versions VALUES (?, ?, ?)", (table, version, fingerprint))
            statement = "SELECT fingerprint FROM versions WHERE name = ? AND version = ?"
            if db.execute(statement, (table, version)).fetchone()[0] != fingerprint:
                raise InputError(
                    f"The table {table} has changed since it was first used as version {version!r}. "
                    "Give it a new version, or restore the old data."
                )


def _payer(db: Connection, request: Request, name: str | None) -> Budget:
    budget = budgets.resolve(db, name, request.sources)
    if request.analyst is not None:
        analysts.require_access(analysts.find(db, request.analyst), budget.name)
    return budget


def _require_room(db: Connection, request: Request, name: str) -> None:
    budget = _payer(db, request, name)
    if request.analyst is not None:
        analysts.require_room(analysts.find(db, request.analyst), request.cost)
    budgets.require_room(budget, request.cost, owner=request.analyst is None)
