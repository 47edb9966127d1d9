"""From a table of reports, randomised or clear, to truths and the quality of each worker."""

from dataclasses import replace

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.campaign import Campaign, CampaignLike, as_campaign
from hushstat.crowd.collect.result import Inference
from hushstat.crowd.device.batch import Reports
from hushstat.crowd.device.readings import Item, Readings
from hushstat.crowd.mechanisms import MOST_LABELS_IN_A_TABLE
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.solve import FOR_NUMBERS, method_name, solve_labels, solve_numbers, solve_private
from hushstat.crowd.methods.truth_prior import FEWEST_TASKS
from hushstat.crowd.rows import Layout, Table, check_reports, item_columns, reports_of
from hushstat.crowd.scale import LARGEST, Scale
from hushstat.errors import InputError
from hushstat.sources.options import ReadOptions

LITTLE = 0.15  # a smaller share of the constant's error removed is worth a warning


def infer(
    reports: object,
    campaign: CampaignLike | None = None,
    *,
    method: str = "bayes",
    categorical: bool = False,
    range: tuple[float, float] | None = None,
    log: bool = False,
    worker: str = "worker",
    task: str = "task",
    value: str | None = None,
    round: str | None = None,
    options: ReadOptions | None = None,
) -> Inference:
    """`reports` is a path, a frame, what `randomize` returned, or a list of (worker, task, report) rows.

    Without a campaign it holds clear values: labels if `categorical`, or else numbers, which `range` clamps
    and `log` puts on a log scale.
    """
    layout = Layout(worker, task, value, round)
    if isinstance(reports, Reports):
        fields = [name for name in ("worker", "task", "report", "round") if name in reports.columns]
        reports = list(zip(*(reports.columns[name] for name in fields), strict=True))
    if campaign is None:
        if isinstance(reports, list):
            raise InputError("Randomised reports can only be read with their campaign. Give it as well.")
        method = method_name(method, categorical or None)
        return _infer_clear(Table(reports, layout, options), method, categorical, range, log)
    campaign = as_campaign(campaign)
    if range is not None or log or (categorical and campaign.labels is None):
        raise InputError(
            "The campaign fixes the range or labels. Leave out --range, --log and --categorical."
        )
    method = method_name(method, campaign.labels is not None)
    if isinstance(reports, list):
        checked = check_reports(campaign, reports)
    else:
        table = Table(reports, layout, options)
        if value is None and table.has("value") and not table.has("report"):
            raise InputError(f"{table.label} holds clear values. Randomise them, or leave out the campaign.")
        checked = reports_of(table.read("report", as_text=True), campaign)
    checked = _with_all_tasks(checked, campaign)
    graph = _graph(checked)
    estimate = solve_private(method, graph, checked.values.astype(np.int64), campaign)
    gain = _gain(estimate, graph, method, campaign)
    if campaign.scale is not None:
        estimate.convert(campaign.scale.rounded_from_unit, campaign.scale.span)
    return _result(checked, graph, estimate, method, campaign.labels, campaign, gain >= LITTLE)


def _infer_clear(
    table: Table, method: str, categorical: bool, bounds: tuple[float, float] | None, log: bool
) -> Inference:
    if table.layout.value in (None, "report") and table.has("report"):
        raise InputError(f"{table.label} holds randomised reports. Give their campaign with --campaign.")
    categorical = categorical or method not in FOR_NUMBERS
    if (categorical and bounds is not None) or (log and bounds is None):
        raise InputError("--range is for numbers, and --log needs a range such as --range=1:1e8.")
    scale = None if bounds is None else Scale.of(bounds, log)
    rows = table.read("value", as_text=categorical)
    if categorical:
        labels = tuple(rows.values.labels)
        if len(labels) > MOST_LABELS_IN_A_TABLE:
            raise InputError(
                f"There are {len(labels):,} different labels; at most {MOST_LABELS_IN_A_TABLE} are supported."
            )
        checked = rows.readings(rows.values.codes)
        estimate = solve_labels(method, _graph(checked), checked.values.astype(np.int64), len(labels))
        if len({label.casefold() for label in labels}) < len(labels):
            estimate.notes.append("Some labels differ only in letter case. They were kept apart.")
        return _result(checked, _graph(checked), estimate, method, labels)
    if scale is None:
        rows.refuse(np.isinf(rows.values), lambda _: "the value is infinite. Remove it, or give a --range.")
    checked = rows.readings(scale.to_unit(rows.values) if scale else np.clip(rows.values, -LARGEST, LARGEST))
    estimate = solve_numbers(method, _graph(checked), checked.values)
    if scale is not None:
        estimate.convert(scale.from_unit, scale.span)
    return _result(checked, _graph(checked), estimate, method)


def _graph(checked: Readings) -> Graph:
    return Graph(checked.worker, checked.item, len(checked.workers), len(checked.items))


def _with_all_tasks(checked: Readings, campaign: Campaign) -> Readings:
    if campaign.tasks is None or len(checked.items[0]) > 1:
        return checked
    positions: dict[Item, int] = {(name,): position for position, name in enumerate(sorted(campaign.tasks))}
    moved = np.array([positions[item] for item in checked.items])
    return replace(checked, items=list(positions), item=moved[checked.item])


def _gain(estimate: Estimate, graph: Graph, method: str, campaign: Campaign) -> float:
    """The share of the one-constant guess's error that the estimate removes, by its own account."""
    reported = graph.per_task > 0
    truths, few = estimate.tasks["truth"][reported], reported.sum() < FEWEST_TASKS
    if campaign.labels is not None:
        sure, others = estimate.tasks["probability"][reported], len(campaign.labels) - 1
        constant = np.where(truths == np.bincount(truths).argmax(), sure, (1 - sure) / others).mean()
        constant = 1 / (others + 1) if few else constant
        return float((sure.mean() - constant) / max(1 - constant, 1e-9))
    widths: Floats = (estimate.tasks["truth_high"] - estimate.tasks["truth_low"])[reported]
    noise = float(np.mean((widths / 3.92) ** 2))
    # Posterior medians vary less than the truths do, and the other estimates vary more.
    spread = 1 / 12 if few else truths.var() + (noise if method == "bayes" else -noise)
    return float(1 - np.sqrt(noise / max(spread, 1e-12)))


def _result(
    checked: Readings,
    graph: Graph,
    estimate: Estimate,
    method: str,
    labels: tuple[str, ...] | None = None,
    campaign: Campaign | None = None,
    informative: bool = True,
) -> Inference:
    tasks, names = dict(estimate.tasks), np.array(checked.workers, dtype=object)
    reported = tasks["truth"][graph.per_task > 0]
    constant: float | str
    if labels is None:
        constant = float(np.median(reported))
    else:
        constant = labels[np.bincount(reported).argmax()]
        tasks["truth"] = np.array(labels, dtype=object)[tasks["truth"]]
    extra = {name: tasks.pop(name) for name in ("importance", "contested", "agreement") if name in tasks}
    truths = item_columns(checked.items, np.arange(graph.tasks)) | tasks | {"reports": graph.per_task} | extra
    workers = {"worker": names, "quality": None, "reports": graph.per_worker} | estimate.workers
    workers["quality"] = estimate.workers["quality"].astype(np.float64).round(4)
    rows = np.flatnonzero(False if estimate.dropped is None else estimate.dropped)
    dropped = {"worker": names[checked.worker[rows]]} | item_columns(checked.items, checked.item[rows])
    notes = list(estimate.notes)
    if campaign is not None:
        notes.append(
            f"The one-constant guess for every task is {constant!r:.60}."
            if labels
            else f"The one-constant guess for every task is {constant:.4g}."
        )
    if not informative:
        notes.append(
            "The reports tell little more than that constant. Collect more reports for each task, or raise "
            "epsilon per report; `hushstat crowd simulate` shows how far."
        )
    if campaign is None and graph.per_task.max() == 1:
        notes.append("No task has two reports, so errors cannot be judged. Each truth is its one report.")
    if unreported := int((graph.per_task == 0).sum()):
        notes.append(f"{unreported:,} task(s) had no report, so their truth is a guess from the other tasks.")
    return Inference(truths, workers, dropped, method, campaign, constant, informative, notes)
