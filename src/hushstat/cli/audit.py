"""`hushstat audit`: test this installation's privacy on made-up people."""

import sys
from typing import Annotated

import typer

from hushstat.cli.listing import print_listing
from hushstat.errors import InputError

_COLUMNS = ("method", "case", "trials", "found", "allowed", "result")
_FAULTS_SHOWN = 3  # for each check


def audit(
    long: Annotated[
        bool, typer.Option("--long", help="More tables and people, and a million samples a case.")
    ] = False,
    only: Annotated[
        str, typer.Option(metavar="TEXT", help="Only checks whose method or case has this text.")
    ] = "",
    samples: Annotated[
        int | None,
        typer.Option(metavar="N", min=1000, max=10**8, help="Samples of each input in a black-box case."),
    ] = None,
) -> None:
    """Test the privacy guarantee on made-up people. It spends nothing, and exits with 1 on a fault."""
    from rich.console import Console
    from rich.progress import track

    from hushstat.audit.running import checks

    chosen = [check for check in checks(long=long, samples=samples) if only.casefold() in check.name]
    if not chosen:
        raise InputError(f"No check has {only!r:.40} in its name. Try replay, release, crowd or gaussian.")
    rows, failed = [], 0
    quiet = not sys.stderr.isatty()
    for check in track(chosen, "Auditing", console=Console(stderr=True), transient=True, disable=quiet):
        verdict = check.run()
        for fault in verdict.faults[:_FAULTS_SHOWN]:
            print(f"{check.name}: {fault}", file=sys.stderr)
        figures = str(verdict.trials), f"{verdict.found:.3f}", f"{verdict.allowed:g}"
        rows.append([verdict.method, verdict.case, *figures, "FAILED" if verdict.faults else "passed"])
        failed += bool(verdict.faults)
    print_listing(_COLUMNS, rows)
    if failed:
        print(
            f"{failed} of {len(rows)} checks failed. Do not publish with this installation: report the "
            "lines above, with the versions of hushstat, DuckDB and NumPy.",
            file=sys.stderr,
        )
        raise typer.Exit(1)
    print(f"No fault in {len(rows)} check{'s' * (len(rows) > 1)}.", file=sys.stderr)
