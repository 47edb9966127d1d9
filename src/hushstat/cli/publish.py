"""The commands that make releases, and show stored ones again."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from hushstat.cli.asking import Asking, Reading, with_option_groups
from hushstat.cli.listing import print_listing
from hushstat.cli.options import Out
from hushstat.errors import InputError
from hushstat.ledger.interruptions import telling_charges
from hushstat.measure.options import Options

if TYPE_CHECKING:
    from hushstat.releases.job import Question
    from hushstat.releases.release import Release

release_app = typer.Typer(help="List stored releases, and show one again at no cost.", no_args_is_help=True)

Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a page with charts and the receipt.")
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The heading of that page.")]


@with_option_groups
def publish(
    asking: Asking,
    reading: Reading,
    options: Options[str],
    out: Out = None,
    report: Report = None,
    title: Title = None,
) -> None:
    """Publish statistics about people, and charge a budget.

    Say who is protected, with --person or --one-row-per-person, and ask for one or more statistics. The
    other options can be left out. For example:

    \b
      hushstat publish purchases.csv --person customer --by city --mean amount
    """
    from hushstat.cli import questions

    question = questions.aggregation(asking, reading).question()
    _release(question, options, out, report, title)


@with_option_groups
def sql(
    text: Annotated[str, Argument(metavar="SELECT", help="One SELECT with aggregates.")],
    reading: Reading,
    options: Options[str],
    table: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]SOURCE", help="A table about people. SQL calls it NAME, or by its file."),
    ] = None,
    public: Annotated[
        list[str] | None, Option(metavar="[NAME=]SOURCE", help="A table about nobody, to join to.")
    ] = None,
    person_of: Annotated[
        list[str] | None, Option(metavar="NAME=COL", help="A table's person column, if it is not --person.")
    ] = None,
    out: Out = None,
    report: Report = None,
    title: Title = None,
) -> None:
    """Publish the answer to a SQL query, and charge a budget.

    For example:

    \b
      hushstat sql "SELECT city, AVG(amount) FROM purchases GROUP BY city" \\
          --table purchases.csv --person customer
    """
    from hushstat.api import protected
    from hushstat.cli import questions

    private = questions.tables(table, "--table")
    if not private:
        raise InputError("Give the table that the query reads: --table FILE, or --table NAME=SOURCE.")
    people = dict(questions.pairs(person_of, "--person-of", "NAME=COL", name_first=True))
    if unknown := people.keys() - dict(private).keys():
        raise InputError(f"--person-of names {min(unknown)}, which no --table gives.")
    tables = [
        questions.protected(source, replace(reading, person=people.get(name, reading.person)), name)
        for name, source in private
    ]
    for name, source in questions.tables(public, "--public"):
        how = {option: getattr(reading, option) for option in ("encoding", "decimal", "date_format")}
        tables.append(protected.public(source, name=name, **how))
    _release(protected.sql_question(text, tables), options, out, report, title)


@telling_charges()
def _release(
    question: "Question", options: Options[str], out: Path | None, report: Path | None, title: str | None
) -> None:
    from hushstat.releases.answering import publish_question

    if sys.__stdout__ is None and not (out or report):
        raise InputError("Standard output is closed, so nobody would see the result. Give --out FILE.")
    check_outputs(out, report, [*(source.data for source in question.sources.values()), options.groups])
    _show(publish_question(question, options), out, report, title)


def check_outputs(out: Path | None, report: Path | None, inputs: list[object]) -> None:
    from hushstat.output.tables import check_writable
    from hushstat.releases.standing import require_no_source

    if out:
        check_writable(out, inputs)
    if report:
        check_writable(report, inputs, suffixes=(".html",))
    for path in filter(None, (out, report)):
        require_no_source(path)


def _show(release: "Release", out: Path | None, report: Path | None, title: str | None) -> None:
    from hushstat.output.tables import show_table

    try:
        if report:  # first, since whoever reads the pipe may stop early
            release.report(report, title)
        if out:
            release.write(out)
        else:
            show_table(release.columns, fields=release.table.fields)
            sys.stdout.flush()
    finally:  # the receipt says how to get the release again
        print(release.receipt, file=sys.stderr)


@release_app.command("list")
def list_releases(
    budget: Annotated[str | None, Option(metavar="NAME", help="Only this budget's releases.")] = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="How many of the newest to list.")] = 100,
) -> None:
    """List releases, newest first."""
    from hushstat.ledger.ledger import Ledger
    from hushstat.privacy.cost import format_amount

    with Ledger() as ledger:
        charges = ledger.releases(budget, limit)
    rows = [
        [
            str(c.id),
            f"{c.created:%Y-%m-%d %H:%M}",
            c.budget,
            format_amount(c.cost.epsilon),
            format_amount(c.cost.delta),
            "stored" if c.finished else "unfinished",
            c.description,
        ]
        for c in charges
    ]
    print_listing(["id", "created", "budget", "epsilon", "delta", "state", "question"], rows)


@release_app.command("show")
def show_release(
    number: Annotated[int, Argument(metavar="ID", help="From a receipt or `release list`.")],
    out: Out = None,
    report: Report = None,
    title: Title = None,
    measurements: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the noisy measurements, with their variances.")
    ] = None,
    folder: Annotated[
        Path | None, Option("--folder", metavar="FOLDER", help="Write a report's files, as `run` did.")
    ] = None,
) -> None:
    """Show a stored release again, with its receipt."""
    from hushstat.releases.answering import release

    check_outputs(out, report, [])
    check_outputs(measurements, None, [])
    stored = release(number)
    if measurements:
        stored.write_measurements(measurements)
    if folder:
        from hushstat.publications import running

        running.report(number).write(folder)
    if folder and not (out or report):
        print(stored.receipt, file=sys.stderr)
    else:
        _show(stored, out, report, title)


def example(
    file: Annotated[Path, Argument(metavar="FILE", help="A new .csv, .parquet or .json file.")],
    customers: Annotated[int, Option(min=1, max=10_000_000, metavar="N", help="How many people.")] = 20_000,
) -> None:
    """Write made-up purchases to try the commands on.

    The columns are customer, city, year and amount.
    """
    from hushstat.example import purchases
    from hushstat.output.tables import check_new, write_table

    check_new(file)
    write_table(purchases(customers), file)
