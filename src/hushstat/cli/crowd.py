"""`hushstat crowd`: from a campaign, through randomised reports, to truths."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from hushstat.cli.options import DecimalMark, Encoding, Out, Sheet
from hushstat.errors import InputError

if TYPE_CHECKING:
    from hushstat.crowd.campaign import Campaign

app = typer.Typer(help="Find the truth in reports that were randomised on the device.", no_args_is_help=True)

CampaignFile = Annotated[Path, Argument(metavar="CAMPAIGN.json")]
Range = Annotated[
    str | None, Option("--range", metavar="LO:HI", help="The public range of numbers; others are clamped.")
]
Log = Annotated[bool, Option("--log", help="Treat the range on a log scale.")]
LabelList = Annotated[str | None, Option("--labels", metavar="A,B,C", help="The labels to choose from.")]
MaxReports = Annotated[int | None, Option(metavar="K", help="The most reports that one worker sends.")]
Mechanism = Annotated[
    str,
    Option(metavar="NAME", help="auto, tuned-wave, square-wave, piecewise, laplace or randomised-response."),
]
WorkerColumn = Annotated[str, Option(metavar="COL", help="The column that names the worker.")]
TaskColumn = Annotated[str, Option(metavar="COL", help="The column that names the task.")]
ValueColumn = Annotated[str | None, Option(metavar="COL", help="The column of values, or of reports.")]
RoundColumn = Annotated[str | None, Option(metavar="COL", help="The column of rounds, if not `round`.")]


@app.command()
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
    from hushstat.files.options import ReadOptions
    from hushstat.files.output import check_writable

    check_writable(campaign_file, [tasks], (".json",))
    listed = None
    if tasks is not None:
        from hushstat.crowd.rows import read_tasks

        listed = read_tasks(tasks, ReadOptions(encoding, sheet=sheet))
    campaign = Campaign(
        range=_bounds(bounds),
        log=log,
        labels=_split(labels),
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
                _say(f"This replaces campaign {old.id}. To read its reports, make it again with its options.")
    campaign.save(campaign_file)
    _say(f"Wrote campaign {campaign.id} ({campaign.mechanism}) to {campaign_file}.", campaign.notice)
    if campaign.tasks and workers:
        _say(_expectation(campaign, len(campaign.tasks), workers))
    elif workers:
        _say("--workers helps only together with --tasks, so it was not used.")


@app.command()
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
    _say(campaign.notice, repr(reports))


@app.command()
def infer(
    reports: str,
    campaign: Annotated[Path | None, Option(metavar="FILE", help="Leave it out for clear values.")] = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="bayes, nwie, nature, crh, catd, gtm, mean or median. "
            "For labels: bayes, dawid-skene or majority.",
        ),
    ] = "bayes",
    out: Out = None,
    workers: Annotated[Path | None, Option(metavar="FILE", help="Write each worker's quality.")] = None,
    dropped: Annotated[
        Path | None, Option(metavar="FILE", help="Write the reports that nature pruned.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with charts.")] = None,
    categorical: Annotated[bool, Option("--categorical", help="The clear values are labels.")] = False,
    bounds: Range = None,
    log: Log = False,
    worker_column: WorkerColumn = "worker",
    task_column: TaskColumn = "task",
    value_column: ValueColumn = None,
    round_column: RoundColumn = None,
    encoding: Encoding = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Estimate each task's truth and each worker's quality."""
    from hushstat import crowd
    from hushstat.files.options import ReadOptions
    from hushstat.files.output import check_writable, show_table, write_table
    from hushstat.report.page import SUFFIXES

    outputs = [path for path in (out, workers, dropped) if path is not None]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--out, --workers and --dropped must name different files.")
    for path in outputs:
        check_writable(path, [reports, campaign])
    if report is not None:
        check_writable(report, [reports, campaign], SUFFIXES)
    found = crowd.infer(
        reports,
        campaign,
        method=method,
        categorical=categorical,
        range=_bounds(bounds),
        log=log,
        worker=worker_column,
        task=task_column,
        value=value_column,
        round=round_column,
        options=ReadOptions(encoding, decimal, sheet=sheet),
    )
    for table, target in ((found.workers, workers), (found.dropped, dropped)):
        if target is not None:
            write_table(table, target)
    if report is not None:
        from hushstat.report.crowd import crowd_page

        crowd_page(found).write(report)
    show_table(found.truths) if out is None else found.write(out)
    _say(repr(found), *found.notes)


@app.command()
def simulate(
    readings: Annotated[str | None, Argument(help="Your own readings. Generated if left out.")] = None,
    truth: Annotated[str | None, Option(metavar="FILE", help="task,truth for your readings.")] = None,
    bounds: Range = None,
    log: Log = False,
    labels: LabelList = None,
    epsilon: Annotated[str | None, Option(metavar="E,E", help="For each worker. [default: 1,2,4,8]")] = None,
    epsilon_per_report: Annotated[str | None, Option(metavar="E,E", help="Instead of --epsilon.")] = None,
    max_reports: MaxReports = None,
    mechanism: Mechanism = "auto",
    workers: Annotated[str | None, Option(metavar="N,N", help="The crowd sizes to try.")] = None,
    tasks: Annotated[int | None, Option(metavar="N", help="Generated tasks. [default: 100]")] = None,
    readings_per_worker: Annotated[int | None, Option(metavar="N", help="Generated. [default: 20]")] = None,
    careless: Annotated[float | None, Option(metavar="SHARE", help="Generated. [default: 0.2]")] = None,
    method: Annotated[str | None, Option(metavar="NAME,NAME", help="The methods to compare.")] = None,
    repeats: Annotated[int, Option(metavar="N", help="Runs to average.")] = 3,
    seed: Annotated[int, Option(metavar="N")] = 0,
    out: Out = None,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Draw the errors.")] = None,
    worker_column: WorkerColumn = "worker",
    task_column: TaskColumn = "task",
    value_column: ValueColumn = None,
    round_column: RoundColumn = None,
    encoding: Encoding = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
) -> None:
    """Show the error to expect, by epsilon, crowd size and method. It spends and stores nothing."""
    from hushstat import crowd
    from hushstat.files.options import ReadOptions
    from hushstat.files.output import check_writable, replacing, show_table, write_table

    if out is not None:
        check_writable(out, [readings, truth])
    if plot is not None:
        check_writable(plot, [readings, truth], (".svg",))
    sizes = _split(workers)
    if sizes and not all(size.isdecimal() and len(size) < 20 for size in sizes):
        raise InputError(f"--workers must be whole numbers, such as 500,5000; got {workers!r:.40}.")
    found = crowd.simulate(
        readings,
        truth,
        range=_bounds(bounds),
        log=log,
        labels=_split(labels),
        epsilon=_split(epsilon),
        epsilon_per_report=_split(epsilon_per_report),
        max_reports=max_reports,
        mechanism=mechanism,
        workers=None if sizes is None else [int(size) for size in sizes],
        tasks=tasks,
        readings_per_worker=readings_per_worker,
        careless=careless,
        methods=_split(method),
        repeats=repeats,
        seed=seed,
        worker=worker_column,
        task=task_column,
        value=value_column,
        round=round_column,
        options=ReadOptions(encoding, decimal, sheet=sheet),
    )
    if plot is not None:
        from hushstat.report.charts import Series, line_chart, stacked

        charts = [
            line_chart(
                [Series(name, x, y, dashed=name == "constant") for name, (x, y) in curves.items()],
                title=title,
                x_label=x_label,
                y_label=found.measure,
                log_x=True,
                log_y=labels is None,
            )
            for title, x_label, curves in found.panels()
        ]
        with replacing(plot) as scratch:
            scratch.write_text(stacked(charts), encoding="utf-8")
    show_table(found.columns) if out is None else write_table(found.columns, out)
    _say(*found.notes)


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


def _bounds(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--range must look like 0:100 or -20:120; got {text!r:.40}.") from None
    return low, high


def _split(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
