"""The error to expect, before collecting anything. No report leaves here, so the draws may be seeded."""

import builtins
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hushstat.crowd import planning
from hushstat.crowd.arrays import Ints
from hushstat.crowd.campaign import MAX_REPORTS, MAX_TASKS, Campaign
from hushstat.crowd.collect.known_truths import read_known
from hushstat.crowd.methods.model import Graph
from hushstat.crowd.methods.solve import method_name, solve_private
from hushstat.crowd.names import whole_number
from hushstat.crowd.rows import Layout, Table, readings_of
from hushstat.crowd.simulation.generate import Crowd, generate
from hushstat.errors import InputError
from hushstat.output import tables as output
from hushstat.privacy.cost import Amount, format_amount
from hushstat.records import record
from hushstat.sources.options import ReadOptions
from hushstat.wording import counted

MAX_READINGS = 10_000_000  # in one crowd
MAX_RUNS = 5_000
Curves = dict[str, tuple[list[float], list[float]]]


@record
class Simulation:
    """`columns` has a row for each crowd size and epsilon, and the error of each method and of `constant`."""

    columns: dict[str, list[Any]]
    methods: list[str]
    measure: str
    varied: str  # the column that holds the epsilons as they were asked for
    notes: list[str]

    def to_pandas(self) -> Any:
        return output.to_pandas(self.columns)

    def panels(self) -> Iterator[tuple[str, str, Curves]]:
        """Title, x axis and curves: against epsilon for each crowd size, or size for a lone epsilon."""
        sizes, epsilons = self.columns["workers"], self.columns[self.varied]
        name = self.varied.replace("_", " ")
        by_size = len(set(epsilons)) == 1
        xs, panels = (sizes, epsilons) if by_size else (epsilons, sizes)
        for panel in dict.fromkeys(panels):
            rows = [row for row, each in enumerate(panels) if each == panel]
            curves = {m: ([xs[r] for r in rows], [self.columns[m][r] for r in rows]) for m in self.methods}
            yield (
                (f"{name} {panel:g}", "workers", curves) if by_size else (f"{panel:,} workers", name, curves)
            )


def simulate(
    readings: object = None,
    truth: object = None,
    *,
    range: tuple[float, float] | None = None,
    log: bool = False,
    labels: Sequence[object] | None = None,
    epsilon: Amount | Sequence[Amount] | None = None,
    epsilon_per_report: Amount | Sequence[Amount] | None = None,
    max_reports: int | None = None,
    mechanism: str = "auto",
    workers: int | Sequence[int] | None = None,
    tasks: int | None = None,
    readings_per_worker: int | None = None,
    careless: float | None = None,
    methods: str | Sequence[str] | None = None,
    repeats: int = 3,
    seed: int = 0,
    worker: str = "worker",
    task: str = "task",
    value: str | None = None,
    round: str | None = None,
    options: ReadOptions | None = None,
) -> Simulation:
    """On generated crowds, or on `readings` (worker, task, value) with their `truth` (task, truth)."""
    if (readings is None) != (truth is None):
        raise InputError("Give your readings together with --truth, or neither for a generated crowd.")
    if epsilon is not None and epsilon_per_report is not None:
        raise InputError("Give either --epsilon, for all of a worker's reports, or --epsilon-per-report.")
    if readings is not None and (tasks, readings_per_worker, careless) != (None, None, None):
        raise InputError("--tasks, --readings-per-worker and --careless shape generated crowds only.")
    if readings is None and range is None and labels is None:
        range = (1, 100) if log else (0, 100)
    terms: dict[str, Any] = {"range": range, "log": log, "labels": labels, "mechanism": mechanism}
    subject = Campaign(**terms, epsilon=1)
    count = None if subject.labels is None else len(subject.labels)
    usual = ("bayes", "nature", "crh", "median", "mean") if count is None else ("bayes", "ds", "majority")
    names = list(dict.fromkeys(method_name(m, count is not None) for m in _listed(methods, usual)))
    varied = "epsilon" if epsilon_per_report is None else "epsilon_per_report"
    amounts = _listed(epsilon if epsilon_per_report is None else epsilon_per_report, (1, 2, 4, 8))
    own, left_out = (
        (None, [])
        if readings is None
        else own_crowd(Table(readings, Layout(worker, task, value, round), options), truth, subject)
    )
    usual_sizes = (500, 5_000) if own is None else (own.graph.workers,)
    sizes = sorted({whole_number(size, "--workers", MAX_READINGS) for size in _listed(workers, usual_sizes)})
    if len(sizes) * len(amounts) * len(names) * whole_number(repeats, "--repeats", MAX_RUNS) > MAX_RUNS:
        raise InputError(
            f"That is over {MAX_RUNS:,} runs. Ask for fewer sizes, epsilons, methods or repeats."
        )
    if not isinstance(seed, int) or seed < 0:
        raise InputError("--seed must be a whole number, 0 or more.")
    if own is None:
        tasks = whole_number(100 if tasks is None else tasks, "--tasks", MAX_TASKS)
        each = 20 if readings_per_worker is None else readings_per_worker
        each = min(whole_number(each, "--readings-per-worker", MAX_REPORTS), tasks)
        careless = 0.2 if careless is None else careless
        if not 0 <= careless <= 1:
            raise InputError(f"--careless is a share from 0 to 1; got {careless!r:.40}.")
        if sizes[-1] * each > MAX_READINGS:
            raise InputError(
                f"A generated crowd can have at most {MAX_READINGS:,} readings. Make it smaller."
            )
    elif sizes[-1] > own.graph.workers:
        raise InputError(f"The readings have only {own.graph.workers:,} workers. Lower --workers.")
    else:
        tasks, each = own.graph.tasks, int(own.graph.per_worker.max())

    rows = []
    for size in sizes:
        campaigns = [_campaign(terms, varied, amount, max_reports, tasks, size, each) for amount in amounts]
        figures = np.zeros((len(campaigns), len(names) + 2))
        for repeat in builtins.range(repeats):
            generator = np.random.default_rng([seed, size, repeat])
            if own is None:
                number = int(generator.integers(2**32))
                crowd = generate(size, tasks, each, labels=count, careless=careless or 0, seed=number)
            else:
                crowd = _some_workers(own, size, generator)
            figures += [_trial(crowd, campaign, names, generator) for campaign in campaigns]
        for campaign, means in zip(campaigns, (figures / repeats).tolist(), strict=True):
            total, per_report = (
                float(format_amount(e, "up")) for e in (campaign.epsilon, campaign.epsilon_per_report)
            )
            rest = (float(f"{figure:.4g}") for figure in means)
            rows.append((size, total, campaign.max_reports, per_report, *rest))
    header = (
        "workers",
        "epsilon",
        "max_reports",
        "epsilon_per_report",
        "reports_per_task",
        *names,
        "constant",
    )
    columns = {name: list(column) for name, column in zip(header, zip(*rows, strict=True), strict=True)}
    measure = (
        "share of labels wrong" if count else "mean absolute error" + (" in powers of ten" if log else "")
    )
    notes = [f"Figures are the {measure}. `constant` is the best single answer for all tasks."]
    if own is not None:
        notes += [*left_out, "Not private: these figures come from your clear readings and truths."]
    elif subject.scale is not None:
        notes.append(f"Generated truths have a standard deviation of an eighth of {subject.scale}.")
    return Simulation(columns, [*names, "constant"], measure, varied, notes)


def collect(crowd: Crowd, campaign: Campaign, generator: np.random.Generator) -> tuple[Graph, Ints]:
    """The reports that devices would send: each worker's random subset, through the channel."""
    graph, channel = crowd.graph, campaign.channel
    order = np.argsort(graph.worker + generator.random(len(graph.worker)) / 2)
    ranks = np.arange(len(order)) - np.repeat(
        np.cumsum(graph.per_worker) - graph.per_worker, graph.per_worker
    )
    sent = np.sort(order[ranks < campaign.max_reports])
    values = crowd.values[sent]
    levels = campaign.levels(values if campaign.scale is None else campaign.scale.from_unit(values))
    columns = channel.column_at(levels, generator.integers(channel.total, size=len(sent)))
    if crowd.forgers is not None:
        # A forger sends the middle one of the reports that speak most for their reading.
        odds = channel.weights / channel.weights.max(axis=0)
        best = np.cumsum(odds >= (1 - 1e-9) * odds.max(axis=1, keepdims=True), axis=1)
        forged = (2 * best >= best[:, -1:]).argmax(axis=1)
        columns = np.where(crowd.forgers[graph.worker[sent]], forged[levels], columns)
    return graph.select(sent), columns


def _trial(
    crowd: Crowd, campaign: Campaign, methods: list[str], generator: np.random.Generator
) -> list[float]:
    """Reports per task, each method's error, and the constant's."""
    graph, columns = collect(crowd, campaign, generator)
    known = ~np.isnan(crowd.truths)
    truths, estimates = crowd.truths[known], []
    for method in methods:
        estimates.append(solve_private(method, graph, columns, campaign).tasks["truth"][known])
    if campaign.scale is None:
        constant = np.bincount(truths.astype(np.int64)).argmax()
        errors = [np.mean(estimate != truths) for estimate in (*estimates, constant)]
    else:
        errors = [
            np.abs(each - truths).mean() * campaign.scale.span for each in (*estimates, np.median(truths))
        ]
    return [len(columns) / graph.tasks, *errors]


def _campaign(
    terms: dict[str, Any],
    varied: str,
    amount: Amount,
    reports: int | None,
    tasks: int,
    workers: int,
    most: int,
) -> Campaign:
    """What `crowd new` would choose, but with no more reports than a worker has readings."""
    if reports is None and varied == "epsilon":
        whole = Campaign(**terms, epsilon=amount)
        count = None if whole.labels is None else len(whole.labels)
        total = whole.micro_epsilon * whole.max_reports
        most = min(most, planning.reports_for_crowd(total, count, whole.mechanism, tasks, workers))
    arguments = {**terms, varied: amount, "max_reports": most if reports is None else reports}
    return Campaign(**arguments)


def own_crowd(table: Table, truth: object, subject: Campaign) -> tuple[Crowd, list[str]]:
    """The crowd, and notes on the truths that could not be used."""
    scale = subject.scale
    readings = readings_of(table.read("value", as_text=scale is None), subject)
    position = None if scale else subject.label_position
    truths, notes = read_known(truth, readings.items, table.layout, table.options, position)
    if unknown := int(np.isnan(truths).sum()):
        notes.append(
            f"The errors leave out {unknown:,} of {counted(len(truths), 'task')} for want of a truth."
        )
    graph = Graph(readings.worker, readings.item, len(readings.workers), len(readings.items))
    if scale is None:
        return Crowd(graph, readings.values, truths), notes
    return Crowd(graph, scale.to_unit(readings.values), scale.to_unit(truths)), notes


def _some_workers(crowd: Crowd, size: int, generator: np.random.Generator) -> Crowd:
    worker = generator.permutation(crowd.graph.workers)[crowd.graph.worker]
    kept = worker < size
    return Crowd(
        Graph(worker[kept], crowd.graph.task[kept], size, crowd.graph.tasks), crowd.values[kept], crowd.truths
    )


def _listed(given: Any, default: Sequence[object]) -> list[Any]:
    listed = list(default) if given is None else np.atleast_1d(np.array(given, dtype=object)).tolist()
    if not listed:
        raise InputError("A list of epsilons, crowd sizes or methods cannot be empty.")
    return listed
