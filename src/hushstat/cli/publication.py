"""The command that publishes a whole report."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hushstat.errors import InputError
from hushstat.ledger.interruptions import telling_charges


@telling_charges()
def run_publication(
    publication: Annotated[
        Path, Argument(metavar="PUBLICATION.toml", help="The source, epsilon and tables.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Gets each table's CSV, a workbook, a page and a methods note."),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Check every table and show the cost. Spends nothing.")
    ] = False,
    rehearse: Annotated[
        bool, Option("--rehearse", help="Try the report out, for your eyes only. Spends nothing.")
    ] = False,
    period: Annotated[
        str | None,
        Option(metavar="COL=2024-03", help="Release a period's rows once, or each of COL=2024-01:2024-12."),
    ] = None,
) -> None:
    """Publish a report of many tables for one charge.

    The tables agree with each other, and are stored. A small file looks like this:

    \b
      source = "purchases.csv"
      person = "customer"
      epsilon = 1
      [tables.cities]
      sql = "SELECT city, COUNT(*) FROM purchases GROUP BY city"
    """
    from hushstat.publications import running

    if check and rehearse:
        raise InputError("Give --check or --rehearse, not both.")
    if check:
        print(running.run(publication, out, period=period, check=True))
        return
    if out is None:
        raise InputError("Say where the files go: --out FOLDER. To see only the cost, give --check.")
    report = running.run(publication, out, period=period, rehearse=rehearse)
    tables = f"{len(report)} table{'s' * (len(report) > 1)}"
    try:
        print(f"Wrote {tables}, a workbook, a page and a methods note to {out}.", flush=True)
    finally:
        print(report.receipt, file=sys.stderr)
