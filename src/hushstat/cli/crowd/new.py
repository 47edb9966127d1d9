"""`hushstat crowd new`: the collector sets the terms."""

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


def new(
    campaign_file: CampaignFile,
    bounds: Range = None,
    log: Log = False,
    labels: LabelList = None,
    epsilon: Annotated[
        str | None, Option(metavar="E", help="For all of one worker's reports together.")
    ] = None,
    epsilon_per_report: Annotated[str | None, Option(metavar="E", help="Needs --max-reports.")] = None,
    max_reports: MaxReports = None,
    mechanism: Mechanism = "auto",
    tasks: Annotated[
        str | None, Option(metavar="FILE", help="A table whose column `task` lists the tasks.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="How many workers to expect.")] = None,
    name: Annotated[str | None, Option(help="Tells campaigns apart. The file's name if left out.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Write the public terms of a campaign."""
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
    if campaign.tasks and workers:
        say(_expectation(campaign, len(campaign.tasks), workers))
    elif workers:
        say("--workers helps only together with --tasks, so it was not used.")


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
        "for a one-constant guess."
    )
