"""The ledger: every release passes through `Ledger.answer`, which charges first, stores, and then shows."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import TypeVar

from hushstat.errors import LedgerError
from hushstat.ledger import analysts, budgets, charging, layouts, membership, releases
from hushstat.ledger.analysts import Analyst
from hushstat.ledger.balance import Balance
from hushstat.ledger.budgets import Budget
from hushstat.ledger.interruptions import FailedOnNoise, Noted, note_charge, telling_charges
from hushstat.ledger.releases import Charge, Question, StoredRelease
from hushstat.ledger.request import Claim, Pin, Request
from hushstat.ledger.schema import MIGRATIONS, SCHEMA, VERSION
from hushstat.ledger.store import ledger_path, open_store
from hushstat.ledger.turns import turn
from hushstat.periods import checked_unit
from hushstat.privacy.cost import Cost

__all__ = ["Analyst", "Balance", "Budget", "Charge", "Ledger", "Question", "Request", "StoredRelease"]

Prepared = TypeVar("Prepared")


class Ledger:
    """Safe to share between threads and to carry across a fork."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._store = open_store(
            path or ledger_path(), name="ledger", version=VERSION, schema=SCHEMA, migrations=MIGRATIONS
        )
        self.path = self._store.path
        if self._store.created:  # a new ledger means fresh budgets, which must never pass unnoticed
            print(f"Started a new privacy ledger at {self.path}", file=sys.stderr)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @telling_charges()
    def answer(
        self,
        request: Request,
        prepare: Callable[[], Prepared],
        compute: Callable[[Prepared, Cost], bytes],
        suits_others: Callable[[], bool] = lambda: True,
    ) -> StoredRelease:
        """Replay the stored answer, or pay for a new one.

        `prepare` runs before the charge, so it may fail at no cost and must draw no noise. `compute` runs
        once the charge is on disk, and is told its cost. If it fails, the charge stays spent, and the owner's
        next request for the same question runs under it. docs/guarantee.md says why that is sound.
        An analyst's answer is replayed to them alone unless, once it is computed, it `suits_others`.
        """
        with self._store.read() as db:
            budget = charging.payer(db, request, request.budget).name
        if stored := self._replay(request, budget):
            return stored
        # Whoever has the turn knows that an unfinished charge for the question is not still running.
        # One frame under two names makes two questions with one fingerprint, so that has its turn too.
        # An analyst resumes nothing, and must not wait for a run of the owner's, which has no deadline.
        questions = sorted(request.questions) if request.analyst is None else []
        with ExitStack() as turns:
            for name in dict.fromkeys(filter(None, (*questions, request.fingerprint))):
                turns.enter_context(turn(self.path, request.key(budget, name)))
            stored = self._replay(request, budget)
            return stored or self._pay_and_compute(request, budget, prepare, compute, suits_others)

    def try_out(self, requests: Sequence[Request]) -> list[Charge | None]:
        """What each would be charged in turn, or None for a replay. It refuses as they would, at no cost."""
        charges: list[Charge | None] = []
        with self._store.trial() as db:
            for request in requests:
                budget = charging.payer(db, request, request.budget).name
                is_stored = releases.find_replay(db, request, budget)
                charges.append(None if is_stored else charging.charge(db, request, budget))
        return charges

    def stored(self, request: Request) -> StoredRelease | None:
        """What the owner's request would be given again."""
        with self._store.read() as db:
            return releases.find_replay(db, request, charging.payer(db, request, request.budget).name)

    def _replay(self, request: Request, budget: str) -> StoredRelease | None:
        with self._store.read() as db:
            stored = releases.find_replay(db, request, budget)
        if stored and request.analyst is not None:
            with self._store.write() as db:
                analysts.require_access(analysts.find(db, request.analyst), stored.budget)
                releases.add_question(db, request.analyst, stored.id, replayed=True)
        return stored

    def _pay_and_compute(
        self,
        request: Request,
        budget: str,
        prepare: Callable[[], Prepared],
        compute: Callable[[Prepared, Cost], bytes],
        suits_others: Callable[[], bool],
    ) -> StoredRelease:
        with self._store.trial() as db:
            charging.charge(db, request, budget)  # only to refuse before the slow part
        prepared = prepare()
        with self._store.write() as db:
            fingerprint = charging.replayed_under(db, request, budget)
            charge = charging.charge(db, request, budget)
            if request.analyst is None:  # what an analyst hears is for the server to say
                note_charge(Noted(charge, request, lambda: self._committed(charge)))
        try:
            payload = compute(prepared, charge.cost)
            if request.analyst is not None and not suits_others():
                fingerprint = request.own_fingerprint
            with self._store.write() as db:
                key = fingerprint and request.key(budget, fingerprint)
                return releases.add_result(db, charge.id, key, payload)
        except FailedOnNoise:
            with suppress(LedgerError), self._store.write() as db:
                releases.end_resuming(db, charge.id)
            raise

    def _committed(self, charge: Charge) -> Charge | None:
        """By a connection of its own, since an interruption may have left this one amid a transaction."""
        with Ledger(self.path) as ledger, ledger._store.read() as db:
            return releases.committed(db, charge)

    def release(self, number: int) -> StoredRelease:
        with self._store.read() as db:
            return releases.find(db, number, replayed=True)

    def releases(self, budget: str | None = None, limit: int | None = None) -> list[Charge]:
        """Newest first, with interrupted ones, without their payloads."""
        with self._store.read() as db:
            return releases.latest(db, None if budget is None else budgets.find(db, budget).name, limit)

    def create_budget(
        self,
        name: str,
        total: Cost,
        accounting: str = "sum",
        selection_delta: Fraction | None = None,
        *,
        per: str | None = None,
    ) -> Budget:
        """Under "zcdp", releases may use `selection_delta` (half by default); the rest converts rho."""
        balance = Balance.new(total, accounting, selection_delta)
        with self._store.write() as db:
            return budgets.create(db, name, balance, None if per is None else checked_unit(per))

    def budget(self, name: str) -> Budget:
        with self._store.read() as db:
            return budgets.find(db, name)

    def budgets(self) -> list[Budget]:
        with self._store.read() as db:
            return budgets.every(db)

    def periods(self, budget: str) -> dict[str, Balance]:
        """The balance of each period that a release has named. Any other period has the budget's own."""
        with self._store.read() as db:
            return budgets.account(db, budgets.find(db, budget), None).by_period

    def periods_of_analyst(self, name: str) -> dict[str, Balance]:
        with self._store.read() as db:
            return analysts.account(db, analysts.find(db, name), None).by_period

    def budget_for(
        self, name: str | None, sources: Sequence[str] = (), places: membership.Places | None = None
    ) -> Budget:
        """The budget that would pay. A source stays with its first budget until it is moved."""
        with self._store.read() as db:
            return budgets.resolve(db, name, sources, places or {})

    def refuse_copy(self, source: str, places: Collection[str], budget: str) -> None:
        """Of another budget's source, where `budget` has not been named for this one."""
        with self._store.read() as db:
            membership.refuse_copy(db, source, places, budget)

    def sources(self, budget: str) -> list[str]:
        with self._store.read() as db:
            return membership.sources_of(db, budget)

    def sharing(self, source: str, places: Collection[str], *, alike: bool = False) -> dict[str, str]:
        with self._store.read() as db:
            return membership.sharing(db, source, places, alike=alike)

    def paid_for(self) -> list[layouts.Paid]:
        with self._store.read() as db:
            return layouts.paid_for(db)

    def add_layout(self, paid: layouts.Paid) -> None:
        with self._store.write() as db:
            layouts.add(db, paid)

    def move_source(self, source: str, budget: str) -> dict[str, str]:
        """Charge the source, and all that share rows with it, to `budget` from now on. Nothing is refunded.

        Returns the budget that each of them leaves.
        """
        with self._store.write() as db:
            return membership.move(db, source, budgets.find_stored(db, budget).name)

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

    def bytes_stored(self, analyst: str) -> int:
        """For the results that the analyst paid for, and for their history."""
        with self._store.read() as db:
            return releases.bytes_stored(db, analysts.find(db, analyst).name)

    def claim(self, claims: Sequence[Claim], *, is_trial: bool) -> None:
        """Ties served sources to their budgets ahead of any charge. A trial only refuses a conflict."""
        with self._store.trial() if is_trial else self._store.write() as db:
            payers = [budgets.find_stored(db, claim.budget) for claim in claims]
            for claim, budget in zip(claims, payers, strict=True):
                membership.join(db, budget.name, list(claim.places), claim.places)
            for claim, budget in zip(claims, payers, strict=True):  # now that each can see the others
                membership.require_one_budget(db, budget.name, list(claim.places), claim.places)
                for dating in claim.datings if budget.per else ():
                    membership.fix_dating(db, budget.name, dating, claim.places)

    def pin_versions(self, pins: Sequence[Pin], *, is_trial: bool = False) -> None:
        """Remember what each version of a table held, and refuse other contents under the same version."""
        with self._store.trial() if is_trial else self._store.write() as db:
            for pin in pins:
                membership.add_pin(db, pin)
