"""`hushstat crowd randomize`: the devices' side."""

from typing import Annotated

from typer import Option

from hushstat.cli.crowd.options import CampaignFile, RoundColumn, TaskColumn, ValueColumn, WorkerColumn, say
from hushstat.cli.options import DecimalMark, Encoding, Out, Sheet


def randomize(
    campaign_file: CampaignFile,
    readings: str,
    out: Out = None,
    max_epsilon: Annotated[
        str, Option(metavar="E", help="The cap for each worker, over all campaigns.")
    ] = "10",
    worker_column: WorkerColumn = "worker",
    task_column: TaskColumn = "task",
    value_column: ValueColumn = None,
    round_column: RoundColumn = None,
    encoding: Encoding = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Turn worker,task,value into worker,task,report. A rerun repeats the same reports at no cost."""
    from hushstat import crowd
    from hushstat.files.options import ReadOptions
    from hushstat.files.output import check_writable, show_table

    if out is not None:
        check_writable(out, [campaign_file, readings])
    campaign = crowd.Campaign.load(campaign_file)
    reports = crowd.randomize(
        campaign,
        readings,
        max_epsilon=max_epsilon,
        worker=worker_column,
        task=task_column,
        value=value_column,
        round=round_column,
        options=ReadOptions(encoding, decimal, sheet=sheet),
    )
    show_table(reports.columns) if out is None else reports.write(out)
    say(campaign.notice, repr(reports))
