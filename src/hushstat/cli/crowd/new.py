"""`hushstat crowd new`: the collector sets the terms."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hushstat.cli.crowd.options import (
    CampaignFile,
    LabelList,
    Log,
    MaxReports,
    Mechanism,
    Range,
    parse_range,
    say,
    split_list,
)
from hushstat.cli.options import Encoding, Sheet
from hushstat.errors import InputError

if TYPE_CHECKING:
    from hushstat.crowd.campaign import Campaign
    from hushstat.crowd.grid import Area


def new(
    campaign_file: CampaignFile,
    bounds: Range = None,
    log: Log = False,
    labels: LabelList = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="NAME=LO:HI[:log]", help="Repeat it for readings that hold several numbers."),
    ] = None,
    epsilon: Annotated[
        str | None, Option(metavar="E", help="For all of one worker's reports together.")
    ] = None,
    epsilon_per_report: Annotated[str | None, Option(metavar="E", help="Needs --max-reports.")] = None,
    max_reports: MaxReports = None,
    per: Annotated[
        str | None, Option(metavar="PERIOD", help="day, week or month: epsilon renews in each.")
    ] = None,
    area: Annotated[
        str | None, Option(metavar="LAT:LAT,LON:LON", help="Make a map of this area, in degrees.")
    ] = None,
    cell: Annotated[float | None, Option(metavar="METRES", help="The side of a map's cells.")] = None,
    every: Annotated[
        str | None, Option(metavar="LENGTH", help="Rounds by the clock, such as 15min, 1h or 1d.")
    ] = None,
    hide_location: Annotated[
        bool | None,
        Option(
            "--hide-location/--no-hide-location",
            help="Randomise the cell or the listed task too. A map does unless told not to.",
        ),
    ] = None,
    location_epsilon: Annotated[
        str | None,
        Option(metavar="E", help="The location's part of each report's epsilon. Half if left out."),
    ] = None,
    mechanism: Mechanism = "auto",
    tasks: Annotated[
        str | None, Option(metavar="FILE", help="A table whose column `task` lists the tasks.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="How many workers to expect.")] = None,
    name: Annotated[str | None, Option(help="Tells campaigns apart. The file's name if left out.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Write the public terms of a campaign.

    Give --epsilon, and say what a reading is with --range, --labels or --measure. For example:

    \b
      hushstat crowd new noise.json --range=30:110 --epsilon 4
    """
    from hushstat.crowd.campaign import Campaign
    from hushstat.output.tables import check_writable
    from hushstat.sources.options import ReadOptions

    check_writable(campaign_file, [tasks], (".json",))
    listed = None
    if tasks is not None:
        from hushstat.crowd.rows import read_tasks

        listed = read_tasks(tasks, ReadOptions(encoding, sheet=sheet))
    campaign = Campaign(
        range=parse_range(bounds),
        log=log,
        labels=split_list(labels),
        measures=_parse_measures(measure) if measure else None,
        area=None if area is None else _parse_area(area),
        cell=cell,
        every=every,
        hide_location=hide_location,
        location_epsilon=location_epsilon,
        per=per,
        epsilon=epsilon,
        epsilon_per_report=epsilon_per_report,
        max_reports=max_reports,
        mechanism=mechanism,
        tasks=listed,
        workers=workers,
        name=campaign_file.stem if name is None else name,
    )
    if campaign_file.exists():
        with suppress(InputError):
            if (old := Campaign.load(campaign_file)).id != campaign.id:
                say(f"This replaces campaign {old.id}. To read its reports, make it again with its options.")
    campaign.save(campaign_file)
    say(f"Wrote campaign {campaign.id} ({campaign.mechanism}) to {campaign_file}.", campaign.notice)
    if grid := campaign.grid:
        high, wide = grid.cell_metres
        say(f"The map has {grid.rows:,} by {grid.columns:,} cells, each {high:,.0f} by {wide:,.0f} m.")
    if workers and campaign.can_forecast:
        say(_expectation(campaign, campaign.places, workers))
    elif workers:
        say("--workers was not used: a forecast needs --tasks that are not hidden, and one value a reading.")


def _parse_area(text: str) -> "Area":
    try:
        (south, north), (west, east) = (map(float, pair.split(":")) for pair in text.split(","))
    except ValueError:
        raise InputError(
            f"--area must look like 51.3:51.7,-0.5:0.3, with the latitudes first; got {text!r:.60}."
        ) from None
    return (south, north), (west, east)


def _parse_measures(texts: list[str]) -> dict[str, tuple[object, ...]]:
    measures: dict[str, tuple[object, ...]] = {}
    for text in texts:
        found = re.fullmatch(r"(.+)=([^:]+):([^:]+)(:log)?", text)
        if found is None or found[1] in measures:
            raise InputError(
                f"Give each --measure once, like noise=30:110 or dust=5:500:log; got {text!r:.40}."
            )
        measures[found[1]] = (found[2], found[3], *["log"] * bool(found[4]))
    return measures


def _expectation(campaign: "Campaign", tasks: int, workers: int) -> str:
    forecast, scale = campaign.forecast(tasks, workers), campaign.scale
    if scale is None:
        errors = f"{forecast.error:.1%} of labels wrong, against {forecast.constant_error:.1%}"
    else:
        unit = " powers of ten" if scale.log else ""
        error, constant = forecast.error * scale.span, forecast.constant_error * scale.span
        errors = f"a mean error near {error:.3g}{unit}, against {constant:.3g}"
    return (
        f"Expect about {forecast.reports_per_task:,.1f} reports a task and, in a typical crowd, {errors} "
        "for the best single guess for all tasks."
    )
