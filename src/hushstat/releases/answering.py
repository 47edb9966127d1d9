"""The path of every release: replay it from the ledger, or open, charge, compute, store and then show."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.ledger.ledger import Ledger, Request
from hushstat.privacy.spender import Spender
from hushstat.query.ordering import sorting_order
from hushstat.query.released import statistic
from hushstat.releases.job import Job, Options, Question
from hushstat.releases.release import Release
from hushstat.releases.result import Result, from_bytes, to_bytes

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
    return Release(present(job, result) if stored.replayed else table, stored, result.facts)


def publish_question(question: Question, options: Options[str]) -> Release:
    job = Job(question, options)
    with Ledger() as ledger:
        return answer(job, ledger)


def release(number: int) -> Release:
    """A stored release, at no cost."""
    with Ledger() as ledger:
        stored = ledger.release(number)
    result, table = from_bytes(stored.payload)
    return Release(table, stored, result.facts)


def present(job: Job, result: Result) -> dict[str, Any]:
    """The result under this question's own names and order."""
    keys = [result.keys[i] for i in job.key_positions]
    figures = [result.figures[i] for i in job.statistic_positions]
    if keys:
        order = sorting_order(keys)
        keys = [[column[i] for i in order.tolist()] for column in keys]
        figures = [(value[order], low[order], high[order]) for value, low, high in figures]

    presentation = job.question.presentation
    aliases = {expression: name for name, expression in reversed(presentation.outputs)}
    marks = np.full(len(figures[0][0]), "", dtype=object)
    for position in dict.fromkeys(job.statistic_positions):
        i = job.statistic_positions.index(position)
        name = aliases.get(statistic(i), job.question.query.statistics[i].name)
        marks[Figure(*figures[i]).too_noisy(job.span(position))] += f"{name} "
    return presentation.apply(keys, figures, {"too_noisy": [mark[:-1] for mark in marks.tolist()]})
