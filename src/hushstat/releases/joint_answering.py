"""The path of a release of several tables: one charge, one stored result, and each table shown from it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from hushstat.errors import InputError
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.spender import Spender
from hushstat.query.keys import TOTAL_LABEL
from hushstat.records import record
from hushstat.releases.charged import series_entries
from hushstat.releases.facts import filter_of
from hushstat.releases.job import Options, Question
from hushstat.releases.joint_job import Entry, JointJob, named
from hushstat.releases.presenting import present_together
from hushstat.releases.purchase import Purchase
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result, from_bytes, to_bytes
from hushstat.releases.series import check_periods, checked_ahead, each_period, stacked, with_period
from hushstat.releases.shown_report import ShownReport, ShownTable
from hushstat.releases.trial import keys_of_result, try_presenting
from hushstat.result_table import ResultTable, Role

if TYPE_CHECKING:
    from hushstat.releases.joint_computing import JointOpened


@record
class Answered:
    tables: list[ResultTable]  # one for each entry
    receipt: Receipt
    result: Result | None = None  # as it is stored, unless there are several periods


def joint_jobs(entries: Sequence[Entry], options: Options[str]) -> list[JointJob]:
    """One for each period."""
    return [JointJob(entries, each) for each in each_period(options)]


def purchase_of(job: JointJob, ledger: Ledger) -> Purchase:
    return Purchase(
        ledger,
        job.jobs,
        lambda zcdp: job.cost(concentrated=zcdp),
        job.description,
        groups=job.options.groups,
        extra=job.extra,
        is_report=job.entries[0].name is not None,
    )


def publish_jointly(jobs: Sequence[JointJob], title: str = "") -> Answered:
    with Ledger() as ledger:
        purchases = [purchase_of(job, ledger) for job in jobs]
        ahead = checked_ahead(jobs, check_periods(purchases))
        if len(jobs) > 1:
            check_stored(purchases, jobs[0])
        periods = zip(purchases, jobs, ahead, strict=True)
        return over_periods([_completed(one, job, title, later) for one, job, later in periods])


def publish_with_totals(question: Question, options: Options[str]) -> Release:
    """One question that has several parts."""
    entry = Entry(question, totals=options.totals)
    found = publish_jointly(joint_jobs([entry], options))
    return Release(found.tables[0], Receipt({**found.receipt, "filter": entry_filter(entry)}), found.result)


def entry_filter(entry: Entry) -> str | None:
    filters = [*dict.fromkeys(filter_of(part.query.relation) for part in entry.question.presentation.parts)]
    if None in filters:
        return None
    return filters[0] if len(filters) == 1 else " OR ".join(f"({one})" for one in filters)


def shown_report(title: str, entries: Sequence[Entry], tables: Sequence[ResultTable]) -> ShownReport:
    pairs = zip(entries, tables, strict=True)
    return ShownReport(
        title, [ShownTable(str(e.name), e.title, entry_filter(e), table) for e, table in pairs]
    )


def over_periods(periods: Sequence[Answered]) -> Answered:
    if len(periods) == 1:
        return periods[0]
    tables = [stacked(same) for same in zip(*(one.tables for one in periods), strict=True)]
    return Answered(tables, Receipt(series_entries([one.receipt for one in periods])))


def shown_tables(job: JointJob, result: Result, *, is_tried: bool = True) -> list[ResultTable]:
    """Each entry's table, from a result that has the keys and figures of one piece after another."""
    results, keys, figures = {}, 0, 0
    for piece, listed in zip(job.pieces, job.listed, strict=True):
        facts = {"is_listed": len(listed | piece.job.listed) == len(piece.job.query.keys)}
        own_keys = slice(keys, keys := keys + len(piece.job.query.keys))
        own = slice(figures, figures := figures + len(piece.job.query.statistics))
        results[piece.entry, piece.part] = (
            piece.job,
            Result(
                result.keys[own_keys],
                result.figures[own],
                facts,
                result.spans[own],
                key_kinds=result.key_kinds[own_keys],
            ),
        )
    tables = []
    for number, (entry, presentation) in enumerate(zip(job.entries, job.presentations, strict=True)):
        jobs, parts = zip(*(results[number, part] for part in range(len(presentation.parts))), strict=True)
        if not is_tried:
            with named(entry.name):
                try_presenting(presentation, jobs, list(map(keys_of_result, jobs, parts)))
        table = present_together(presentation, jobs, parts)
        if not entry.totals and any(part.has_totals for part in presentation.parts):
            has_missing = any(None in column for part in parts for column in part.keys)
            blank = "(all, or missing)" if has_missing else TOTAL_LABEL
            table = replace(
                table,
                fields=tuple(replace(f, blank=blank) if f.role is Role.KEY else f for f in table.fields),
            )
        tables.append(with_period(table, jobs[0].dated.period) if jobs[0].dated else table)
    return tables


def computed(source: "JointOpened", spender: Spender) -> Result:
    result, job = source.compute(spender), source.job
    result.facts["filter"] = entry_filter(job.entries[0]) if len(job.entries) == 1 else None
    if dated := job.jobs[0].dated:
        result.facts["period"] = str(dated.period)
    return result


def _completed(purchase: Purchase, job: JointJob, title: str, later: Sequence[JointJob]) -> Answered:
    tables: list[ResultTable] = []

    def open_sources() -> AbstractContextManager["JointOpened"]:
        from hushstat.releases.joint_computing import opened_jointly  # a replay needs no engine

        return opened_jointly(job, later=later)

    def compute(source: "JointOpened", spender: Spender) -> bytes:
        result = computed(source, spender)
        tables[:] = shown_tables(job, result)
        if not purchase.request.is_report:
            return to_bytes(result, tables[0])
        return to_bytes(replace(result, report=shown_report(title, job.entries, tables)))

    stored = purchase.complete(open_sources, compute)
    result, _ = from_bytes(stored.payload)
    _require_estimated_as_asked(result, job)
    shown = shown_tables(job, result, is_tried=False) if stored.replayed else tables
    return Answered(shown, Receipt.of(stored, result.facts), result)


def check_stored(purchases: Sequence[Purchase], job: JointJob) -> None:
    """Before any is charged, so that a range of periods is not refused halfway."""
    for purchase in purchases:
        if stored := purchase.ledger.stored(purchase.request):
            _require_estimated_as_asked(from_bytes(stored.payload)[0], job)


def _require_estimated_as_asked(result: Result, job: JointJob) -> None:
    facts, options = result.facts, job.options
    if (facts["estimator"] == "direct", facts["confidence"]) != (options.direct, options.confidence):
        raise InputError(
            f"These tables are stored with {facts['estimator']} estimates and confidence "
            f"{facts['confidence']:g}, and cannot be estimated in another way. Ask for them as before, or "
            "under a new version, which is charged."
        )
