"""`hushstat crowd infer`: the collector's side."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hushstat.cli.asking import with_option_groups
from hushstat.cli.crowd.options import (
    Log,
    Range,
    TableOptions,
    parse_range,
    say,
)
from hushstat.errors import InputError


@with_option_groups
def infer(
    reports: Annotated[str, Argument(metavar="REPORTS", help="A table of reports, or of clear readings.")],
    campaign: Annotated[
        Path | None, Option(metavar="FILE", help="The reports' campaign. Leave it out for clear readings.")
    ] = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="bayes, nwie, nature, crh, catd, gtm, mean or median. "
            "For labels: bayes, dawid-skene or majority.",
        ),
    ] = "bayes",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .csv, .parquet, .json, .xlsx or .geojson file.")
    ] = None,
    workers: Annotated[Path | None, Option(metavar="FILE", help="Write each worker's quality.")] = None,
    dropped: Annotated[
        Path | None, Option(metavar="FILE", help="Write the reports that --method nature left out.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with charts or a map.")
    ] = None,
    gold: Annotated[
        str | None, Option(metavar="FILE", help="Correct the crowd against known truths (task, truth).")
    ] = None,
    survey: Annotated[
        bool, Option("--survey", help="Show the spread of each task's answers instead of one truth.")
    ] = False,
    places: Annotated[
        str | None,
        Option(metavar="FILE", help="Let neighbouring tasks (task, lat, lon, time) inform each other."),
    ] = None,
    latest: Annotated[int | None, Option(metavar="N", help="Use only the latest N rounds.")] = None,
    categorical: Annotated[bool, Option("--categorical", help="The clear values are labels.")] = False,
    bounds: Range = None,
    log: Log = False,
    *,
    layout: TableOptions,
) -> None:
    """Estimate each task's truth and each worker's quality."""
    from hushstat import crowd
    from hushstat.crowd.places.geojson import GEOJSON
    from hushstat.output.tables import TABLE_SUFFIXES, check_writable, show_table, write_table
    from hushstat.pages.page import SUFFIXES

    if dropped is not None and method.strip().lower() != "nature":
        raise InputError("--dropped lists what pruning removed, so it needs --method nature.")
    if survey and workers is not None:
        raise InputError("A survey has no right answers to judge workers by. Leave out --workers.")
    outputs = [path for path in (out, workers, dropped) if path is not None]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--out, --workers and --dropped must name different files.")
    inputs = [reports, campaign, gold, places]
    for path in outputs:
        check_writable(path, inputs, (*TABLE_SUFFIXES, GEOJSON) if path == out else TABLE_SUFFIXES)
    if report is not None:
        check_writable(report, inputs, SUFFIXES)
    found = crowd.infer(
        reports,
        campaign,
        method=method,
        categorical=categorical,
        gold=gold,
        survey=survey,
        places=places,
        latest=latest,
        range=parse_range(bounds),
        log=log,
        **layout.arguments(),
    )
    for table, target in ((found.workers, workers), (found.dropped, dropped)):
        if target is not None:
            write_table(table, target)
    if report is not None:
        from hushstat.crowd.pages import crowd_page

        crowd_page(found).write(report)
    show_table(found.truths, fields=found.table.fields) if out is None else found.write(out)
    say(repr(found), *found.notes)
