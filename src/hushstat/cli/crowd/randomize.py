"""`hushstat crowd randomize`: the devices' side."""

from typing import Annotated

from typer import Argument, Option

from hushstat.cli.asking import with_option_groups
from hushstat.cli.crowd.options import CampaignFile, TableOptions, say
from hushstat.cli.options import Out

_MOSTLY_HELD_BACK = 10  # readings for each report that was sent


@with_option_groups
def randomize(
    campaign_file: CampaignFile,
    readings: Annotated[str, Argument(metavar="READINGS", help="A table of the clear readings.")],
    out: Out = None,
    max_epsilon: Annotated[
        str, Option(metavar="E", help="The most that one worker may spend on all campaigns together.")
    ] = "10",
    lat_column: Annotated[
        str | None, Option(metavar="COL", help="On a map, the column of latitudes.")
    ] = None,
    lon_column: Annotated[
        str | None, Option(metavar="COL", help="On a map, the column of longitudes.")
    ] = None,
    time_column: Annotated[str | None, Option(metavar="COL", help="When each reading was taken.")] = None,
    pace: Annotated[bool, Option(help="Spread each worker's reports over the campaign's period.")] = True,
    *,
    layout: TableOptions,
) -> None:
    """Randomise readings, as each worker's device would.

    The table has the columns worker, task and value, or for a map worker, lat, lon, time and value. Several
    measures have a column each, in place of value. Running it again gives the same reports at no cost.
    """
    from hushstat import crowd
    from hushstat.output.tables import check_writable, show_table

    if out is not None:
        check_writable(out, [campaign_file, readings])
    campaign = crowd.Campaign.load(campaign_file)
    reports = crowd.randomize(
        campaign,
        readings,
        max_epsilon=max_epsilon,
        lat=lat_column,
        lon=lon_column,
        time=time_column,
        pace=pace,
        **layout.arguments(),
    )
    show_table(reports.columns) if out is None else reports.write(out)
    say(campaign.notice, repr(reports))
    if reports.withheld > _MOSTLY_HELD_BACK * len(reports):
        say(
            "Most readings were held back, since each report costs a part of its worker's epsilon. To fit "
            "the number of reports to your crowd, give `crowd new` --tasks and --workers, or --max-reports."
        )
