"""`hushstat risk` and `hushstat plan`. They show the owner exact data, and spend nothing."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hushstat.cli.asking import Asking, Reading, with_option_groups
from hushstat.cli.options import Out
from hushstat.cli.publish import Report, check_outputs
from hushstat.measure.options import Options

if TYPE_CHECKING:
    from hushstat.owner.exact import Table
    from hushstat.releases.job import Job

_RISK_WARNING = (
    "NOT PRIVATE: these are exact figures about people, for the data's owner alone. No budget was spent."
)


@with_option_groups
def risk(
    asking: Asking,
    reading: Reading,
    bounds: Annotated[
        list[str] | None, Option(metavar="COL=LO:HI", help="Clamp each value, and let a newcomer bring any.")
    ] = None,
    max_rows: Annotated[int, Option(metavar="N", help="The rows that a newcomer brings.")] = 1,
    period: Annotated[
        str | None,
        Option(metavar="COL", help="Instead, list who is exposed by subtracting one period from the next."),
    ] = None,
    engine: Annotated[str | None, Option(metavar="NAME", help="duckdb or spark.")] = None,
    out: Out = None,
) -> None:
    """NOT PRIVATE: show how far one person moves each exact figure. Spends nothing."""
    from hushstat.cli import questions
    from hushstat.owner.exact import Exact
    from hushstat.owner.risk import movers
    from hushstat.owner.subtraction import subtractions
    from hushstat.releases.computing import opened

    if period:
        asking = replace(asking, by=[period, *(asking.by or ())])
    job = _job(asking, reading, questions.options(bounds=bounds, max_rows=max_rows, engine=engine), out, None)
    with opened(job) as source:
        exact = Exact.of(source)
    if period:
        table = subtractions(exact, job.key_positions[0])
        found = len(next(iter(table.values())))
        notes = [
            f"Cases where subtracting one period's total from the next singles out a person: {found:,}.",
            "The result is exact where no others changed.",
        ]
    else:
        table, alone = movers(exact), int((exact.members.headcounts == 1).sum())
        notes = [
            "leaving: the farthest that a figure moves when one person leaves.",
            "joining: the same for a newcomer. It is empty where a value has no --bounds.",
        ]
        if alone:
            notes.append(f"Groups with one person, whose figures are simply that person's: {alone:,}.")
    _show(table, out, _RISK_WARNING, notes)


@with_option_groups
def plan(
    asking: Asking,
    reading: Reading,
    options: Options[str],
    trials: Annotated[
        int | None,
        Option(min=1, max=1000, metavar="N", help="Trial releases for each epsilon; by size if left out."),
    ] = None,
    out: Out = None,
    report: Report = None,
) -> None:
    """NOT PRIVATE: show the error to expect at each epsilon.

    It takes the options of `publish`, tries epsilon 0.1 to 10 and your own, and spends nothing.
    """
    from hushstat.ledger.ledger import Ledger
    from hushstat.owner.plan_page import WARNING, plan_page
    from hushstat.owner.planning import EPSILONS, forecasts, in_words
    from hushstat.releases.computing import opened

    job, concentrated = _job(asking, reading, options, out, report), False
    if options.budget:
        with Ledger() as ledger:
            concentrated = ledger.budget_for(options.budget).accounting == "zcdp"
    with opened(job) as source:
        found = forecasts(source, [*EPSILONS, job.epsilon], trials, concentrated=concentrated)
    if report:
        plan_page(job.description, found).write(report)
    notes = [
        f"Groups in the data: {found.groups:,}. Trials at each epsilon: {found.trials}. Errors are over the "
        "released groups; a higher epsilon also lets in smaller ones.",
        *(in_words(row.epsilon) for row in found.by_epsilon),
        *found.caveats(),
    ]
    _show(found.table(), out, WARNING, notes)


def _job(
    asking: Asking,
    reading: Reading,
    options: Options[str],
    out: Path | None,
    report: Path | None,
) -> "Job":
    from hushstat.cli import questions
    from hushstat.releases.job import Job

    job = Job(questions.aggregation(asking, reading).question(), options)
    check_outputs(out, report, [asking.source, options.groups])
    return job


def _show(table: "Table", out: Path | None, warning: str, notes: list[str]) -> None:
    from hushstat.output.tables import show_table, write_table

    print(warning, file=sys.stderr)
    if out:
        write_table(table, out, {"warning": warning})
    else:
        show_table(table)
        sys.stdout.flush()
    print(*notes, sep="\n", file=sys.stderr)
