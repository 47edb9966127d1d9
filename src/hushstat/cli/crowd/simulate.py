"""`hushstat crowd simulate`: the error to expect."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hushstat.cli.asking import with_option_groups
from hushstat.cli.crowd.options import (
    LabelList,
    Log,
    MaxReports,
    Mechanism,
    Range,
    TableOptions,
    parse_range,
    say,
    split_list,
)
from hushstat.cli.options import Out
from hushstat.errors import InputError


@with_option_groups
def simulate(
    readings: Annotated[str | None, Argument(help="Your own readings. Made up if left out.")] = None,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="The truths (task, truth) of your own readings.")
    ] = None,
    bounds: Range = None,
    log: Log = False,
    labels: LabelList = None,
    epsilon: Annotated[str | None, Option(metavar="E,E", help="For each worker. [default: 1,2,4,8]")] = None,
    epsilon_per_report: Annotated[str | None, Option(metavar="E,E", help="Instead of --epsilon.")] = None,
    max_reports: MaxReports = None,
    mechanism: Mechanism = "auto",
    workers: Annotated[str | None, Option(metavar="N,N", help="The crowd sizes to try.")] = None,
    tasks: Annotated[
        int | None, Option(metavar="N", help="How many tasks to make up. [default: 100]")
    ] = None,
    readings_per_worker: Annotated[
        int | None, Option(metavar="N", help="For a made-up crowd. [default: 20]")
    ] = None,
    careless: Annotated[
        float | None, Option(metavar="SHARE", help="Made-up workers who answer at random. [default: 0.2]")
    ] = None,
    method: Annotated[str | None, Option(metavar="NAME,NAME", help="The methods to compare.")] = None,
    repeats: Annotated[int, Option(metavar="N", help="Runs to average.")] = 3,
    seed: Annotated[int, Option(metavar="N")] = 0,
    out: Out = None,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Draw the errors.")] = None,
    *,
    layout: TableOptions,
) -> None:
    """Show the error to expect, by epsilon, crowd size and method. It spends and stores nothing."""
    from hushstat import crowd
    from hushstat.output.tables import check_writable, replacing, show_table, write_table

    if out is not None:
        check_writable(out, [readings, truth])
    if plot is not None:
        check_writable(plot, [readings, truth], (".svg",))
    sizes = split_list(workers)
    if sizes and not all(size.isdecimal() and len(size) < 20 for size in sizes):
        raise InputError(f"--workers must be whole numbers, such as 500,5000; got {workers!r:.40}.")
    found = crowd.simulate(
        readings,
        truth,
        range=parse_range(bounds),
        log=log,
        labels=split_list(labels),
        epsilon=split_list(epsilon),
        epsilon_per_report=split_list(epsilon_per_report),
        max_reports=max_reports,
        mechanism=mechanism,
        workers=None if sizes is None else [int(size) for size in sizes],
        tasks=tasks,
        readings_per_worker=readings_per_worker,
        careless=careless,
        methods=split_list(method),
        repeats=repeats,
        seed=seed,
        **layout.arguments(),
    )
    if plot is not None:
        from hushstat.crowd.pages import simulation_plot

        with replacing(plot) as scratch:
            scratch.write_text(simulation_plot(found, log_y=labels is None), encoding="utf-8")
    show_table(found.columns) if out is None else write_table(found.columns, out)
    say(*found.notes)
