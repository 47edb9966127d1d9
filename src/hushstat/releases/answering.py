"""The path of every release: replay it from the ledger, or open, charge, compute, store and then show."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from hushstat.ledger.ledger import Ledger, Request
from hushstat.privacy.spender import Spender
from hushstat.releases.job import Job, Options, Question
from hushstat.releases.presenting import present
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import from_bytes, to_bytes

if TYPE_CHECKING:
    from hushstat.releases.computing import Opened

Opener = Callable[[Job], AbstractContextManager["Opened"]]


def answer(job: Job, ledger: Ledger, *, analyst: str | None = None, opener: Opener | None = None) -> Release:
    """A server passes the analyst who asks, and an opener whose errors never depend on the data."""
    budget = ledger.budget_for(job.options.budget, job.private_names)
    concentrated = budget.accounting == "zcdp"
    cost = job.cost(concentrated=concentrated)
    request = Request(cost, job.description, budget.name, job.fingerprint(), job.private_names, analyst)

    def prepare() -> "Opened":
        from hushstat.releases.computing import opened  # a replay needs no engine

        return stack.enter_context((opener or opened)(job))

    def compute(source: "Opened") -> bytes:
        result = source.compute(Spender(cost, concentrated=concentrated))
        return to_bytes(result, present(job, result))

    with ExitStack() as stack:
        stored = ledger.answer(request, prepare, compute)
    result, table = from_bytes(stored.payload)
    return Release(present(job, result) if stored.replayed else table, Receipt.of(stored, result.facts))


def publish_question(question: Question, options: Options[str]) -> Release:
    job = Job(question, options)
    with Ledger() as ledger:
        return answer(job, ledger)


def release(number: int) -> Release:
    """A stored release, at no cost."""
    with Ledger() as ledger:
        stored = ledger.release(number)
    result, table = from_bytes(stored.payload)
    return Release(table, Receipt.of(stored, result.facts))
