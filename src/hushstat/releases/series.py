"""Releases of one question for several periods: checked together first, and shown as one table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np

from hushstat.errors import BudgetExhausted, InputError
from hushstat.ledger.layouts import Layout
from hushstat.measure.options import Options
from hushstat.periods import Period
from hushstat.query.relations import Table
from hushstat.query.released import of_one_type
from hushstat.query.usage import columns_used
from hushstat.releases.dating import day_of, read_period
from hushstat.releases.origins import Source
from hushstat.releases.purchase import Purchase
from hushstat.result_table import Field, ResultTable, Role
from hushstat.sources.identity import Files

AnyJob = TypeVar("AnyJob")


def each_period(options: Options[str]) -> list[Options[str]]:
    """The options once for each period of a range. Without a period, the options as they are."""
    if options.period is None:
        return [options]
    column, periods = read_period(options.period)
    return [replace(options, period=f"{column}={period}") for period in periods]


def check_periods(purchases: Sequence[Purchase]) -> list[int]:
    """For the owner, before any is charged: all fit the budget, and none would be stored without its rows.

    Gives the positions of the periods that will be charged.
    """
    if not purchases[0].jobs[0].dated:
        return []
    _require_same_frames(purchases[0])
    try:
        charges = purchases[0].ledger.try_out([purchase.request for purchase in purchases])
    except BudgetExhausted as error:
        if len(purchases) == 1:
            raise
        raise BudgetExhausted(
            f"Each period is charged in turn, and one of them does not fit. {error}"
        ) from None
    new = [purchase for purchase, charge in zip(purchases, charges, strict=True) if charge]
    periods = [dated.period for purchase in new if (dated := purchase.jobs[0].dated)]
    if not periods:
        return []
    tables = {
        (job.sources[name], column): (job, name)
        for job in new[0].jobs
        if job.dated
        for name, column in job.dated.columns.items()
    }
    for (source, column), (job, name) in tables.items():
        origin = new[0].origins[source]
        if origin.files:
            require_written_after(periods[-1], origin.files, origin.title)
        layout = require_rows(source, job.tables[name], column, periods, sorted(origin.wanted))
        for purchase in new:
            purchase.dates_alike(layout, column)
    new[0].ledger.try_out([new[0].request])
    return [position for position, charge in enumerate(charges) if charge]


def require_written_after(period: Period, files: Files, title: str) -> None:
    if files.exported.date() < period.end - timedelta(1):
        raise InputError(
            f"{title} was written on {files.exported:%Y-%m-%d}, before the end of {period}. A period is "
            "released once and never revised, so export it again first."
        )


def checked_ahead(jobs: Sequence[AnyJob], new: Sequence[int]) -> list[list[AnyJob]]:
    """For each period, the later ones whose keys are checked when it is opened.

    The first of the `new` periods checks all the others, so that a range is not refused halfway.
    """
    return [[jobs[i] for i in new[1:]] if position in new[:1] else [] for position in range(len(jobs))]


def _require_same_frames(purchase: Purchase) -> None:
    """A frame is known by its name, so another one of that name would get its stored periods."""
    private = {
        source: job.tables[name] for job in purchase.jobs for name, source in job.private_sources.items()
    }
    for source, read in private.items():
        origin = purchase.origins[source]
        own = origin.title, purchase.budget.name
        paid = purchase.ledger.paid_for() if origin.is_temporary_view or not source.ledger_name else []
        if known := [one.layout.columns for one in paid if one.layout and (one.source, one.budget) == own]:
            from hushstat.backends.opening import open_session

            with open_session([source.data]) as session:
                now = Layout.of(session.open(source.data, source.options, ()).columns, read.person).columns
            if not any(now <= before or before <= now for before in known):
                raise InputError(
                    "A frame with other columns has been released by period as "
                    f"{source.ledger_name or source.label!r}. Give this one a name of its own."
                )


def require_rows(
    source: Source, read: Table, column: str, periods: Sequence[Period], wanted: Sequence[str] = ()
) -> Layout:
    """An empty period between others is a fact. One beyond the rows is more likely the wrong export."""
    from hushstat.backends.opening import open_session
    from hushstat.compile.rows import open_rows
    from hushstat.query.model import Query, Statistic

    name = read.name
    # Ids and totals are for the question itself to check, whose filters may leave some out.
    query = Query(Table(name), (day_of(column),), (Statistic("count"),))
    with open_session([source.data]) as session:
        table = session.open(source.data, source.options, wanted or columns_used(query)[name], read.person)
        days = open_rows(session, query, {name: replace(table, totals_rows=())}).select
        found = session.fetch(days.select({"earliest": "MIN(k0)", "latest": "MAX(k0)"}))
    first, last = found["earliest"][0], found["latest"][0]
    for period in periods:
        if first is None or period.end <= first or last < period.start:
            reach = "has no dates" if first is None else f"runs from {first} to {last}"
            raise InputError(
                f"{source.ledger_name or name} has no rows for {period}: its column {column} {reach}. "
                "A period is released once and never revised, so check the source, or ask for other periods."
            )
    return Layout.of(table.columns, read.person)


def with_period(table: ResultTable, period: Period) -> ResultTable:
    name = "period"
    while name in map(str.casefold, table.columns):
        name += "_"
    fields = (Field(name, Role.KEY, period.unit.title()), *table.fields)
    return replace(table, columns={name: [str(period)] * len(table), **table.columns}, fields=fields)


def stacked(tables: Sequence[ResultTable]) -> ResultTable:
    """The rows of tables that have the same columns, one table after another."""
    columns: dict[str, Any] = {}
    for name, first in tables[0].columns.items():
        parts = [table.columns[name] for table in tables]
        if isinstance(first, np.ndarray):
            columns[name] = np.concatenate(parts)
        else:  # a period that has a remainder has its keys as text
            columns[name] = [
                str(cell) if isinstance(cell, str) else cell for part in of_one_type(parts) for cell in part
            ]
    starts = np.cumsum([0, *map(len, tables[:-1])])
    too_noisy = {
        name: np.concatenate(
            [table.too_noisy[name] + start for table, start in zip(tables, starts, strict=True)]
        )
        for name in tables[0].too_noisy
    }
    return replace(tables[0], columns=columns, too_noisy=too_noisy)
