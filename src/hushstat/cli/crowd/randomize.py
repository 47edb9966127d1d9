"""`hushstat crowd randomize`: the devices' side."""

from typing import Annotated

from typer import Option

from hushstat.cli.asking import with_option_groups
from hushstat.cli.crowd.options import CampaignFile, TableOptions, say
from hushstat.cli.options import Out


@with_option_groups
def randomize(
    campaign_file: CampaignFile,
    readings: str,
    out: Out = None,
    max_epsilon: Annotated[
        str, Option(metavar="E", help="The cap for each worker, over all campaigns' current periods.")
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
    """Turn worker,task,value into worker,task,report. A rerun repeats the same reports at no cost.

    A map takes worker,lat,lon,time,value. Several measures take a column each, in place of value.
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
