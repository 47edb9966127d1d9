"""The path of every release: replay it from the ledger, or open, charge, compute, store and then show."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from hushstat.ledger.interruptions import telling_charges
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.spender import Spender
from hushstat.releases.charged import series_entries
from hushstat.releases.chosen_groups import lacked_room
from hushstat.releases.estimating import estimated
from hushstat.releases.facts import filter_of
from hushstat.releases.job import Job, Options, Question
from hushstat.releases.presenting import present
from hushstat.releases.purchase import Purchase
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result, from_bytes, to_bytes
from hushstat.releases.series import check_periods, checked_ahead, each_period, stacked, with_period
from hushstat.releases.trial import keys_of_result, try_presenting
from hushstat.result_table import ResultTable
from hushstat.sources.resources import one_engine

if TYPE_CHECKING:
    from hushstat.releases.computing import Opened

Opener = Callable[[Job], AbstractContextManager["Opened"]]
Shower = Callable[[Job, Result], tuple[Result, ResultTable]]


def as_asked(job: Job, result: Result) -> tuple[Result, ResultTable]:
    """In this asker's own words, and estimated in the way that they ask."""
    way = result.facts.get("estimator") == "direct", result.facts.get("confidence", 0.95)
    if not result.figures or way != (job.settings.direct, job.settings.confidence):
        result = estimated(job, result)
    names = dict(sorted(zip(job.key_positions, job.question.key_names, strict=True)))
    words = {"filter": filter_of(job.asked_relation), "keys": [*names.values()]}
    result = replace(result, facts=result.facts | words)
    table = present(job, result)
    return result, with_period(table, job.dated.period) if job.dated else table


def answer(
    job: Job,
    ledger: Ledger,
    *,
    analyst: str | None = None,
    opener: Opener | None = None,
    show: Shower = as_asked,
) -> Release:
    """A server passes the analyst who asks, an opener whose errors never depend on the data, and a limit."""
    return _completed(_purchase(job, ledger, analyst), opener, show)


@telling_charges()
@one_engine()
def publish_question(question: Question, options: Options[str]) -> Release:
    """A range of periods is one release for each, and comes back as one table."""
    if options.totals or len(question.presentation.parts) > 1:
        from hushstat.releases.joint_answering import publish_with_totals

        return publish_with_totals(question, options)
    jobs = [Job(question, each) for each in each_period(options)]
    with Ledger() as ledger:
        purchases = [_purchase(job, ledger) for job in jobs]
        ahead = checked_ahead(jobs, check_periods(purchases))
        releases = [_completed(one, later=later) for one, later in zip(purchases, ahead, strict=True)]
    if len(releases) == 1:
        return releases[0]
    receipt = Receipt(series_entries([one.receipt for one in releases]))
    return Release(stacked([one.table for one in releases]), receipt)


def _purchase(job: Job, ledger: Ledger, analyst: str | None = None) -> Purchase:
    return Purchase(
        ledger,
        [job],
        lambda zcdp: job.cost(concentrated=zcdp),
        job.description,
        groups=job.options.groups,
        analyst=analyst,
    )


def _completed(
    purchase: Purchase, opener: Opener | None = None, show: Shower = as_asked, later: Sequence[Job] = ()
) -> Release:
    (job,), facts = purchase.jobs, dict[str, object]()

    def open_sources() -> AbstractContextManager["Opened"]:
        from hushstat.releases.computing import opened  # a replay needs no engine

        return opener(job) if opener else opened(job, later=later)

    def compute(source: "Opened", spender: Spender) -> bytes:
        result, table = show(job, source.compute(spender))
        if job.dated:
            result.facts["period"] = str(job.dated.period)
        facts.update(result.facts)
        return to_bytes(result, table)

    # A query that is padded to be slow gets room for fewer groups. Others must not be handed that answer.
    stored = purchase.complete(open_sources, compute, suits_others=lambda: not lacked_room(facts))
    result, table = from_bytes(stored.payload)
    if stored.replayed:
        if purchase.request.analyst is None:  # a server tries it within its limits
            try_presenting(job.question.presentation, [job], [keys_of_result(job, result)])
        result, table = show(job, result)
    return Release(table, Receipt.of(stored, result.facts), result)


def release(number: int) -> Release:
    """A stored release, at no cost."""
    with Ledger() as ledger:
        stored = ledger.release(number)
    result, table = from_bytes(stored.payload)
    if result.report:
        table = result.report.as_one_table()
    return Release(table, Receipt.of(stored, result.facts), result)
