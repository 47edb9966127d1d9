"""From a table of reports, randomised or clear, to truths and the quality of each worker."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.campaign import Campaign, CampaignLike, as_campaign
from hushstat.crowd.collect.known_truths import Known, read_known
from hushstat.crowd.collect.measures import by_measure, stacked
from hushstat.crowd.collect.notes import is_informative, meaning_notes
from hushstat.crowd.collect.result import SURVEY, Inference
from hushstat.crowd.collect.surveys import clear_table, label_table, private_table
from hushstat.crowd.device.batch import Reports
from hushstat.crowd.device.readings import Item, Readings
from hushstat.crowd.methods.many_labels import LabelSets
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.solve import (
    FOR_NUMBERS,
    label_sets,
    method_name,
    solve_labels,
    solve_numbers,
    solve_private,
)
from hushstat.crowd.places.layout import Locating, Places
from hushstat.crowd.places.solve import solve_clear_places, solve_places
from hushstat.crowd.rows import Layout, Rows, Table, check_reports, item_columns, reports_of
from hushstat.crowd.scale import LARGEST, Scale
from hushstat.errors import InputError
from hushstat.sources.options import ReadOptions
from hushstat.wording import counted

ReadGold = Callable[..., Known]  # `read_known`, once it has been given its table


def infer(
    reports: object,
    campaign: CampaignLike | None = None,
    *,
    method: str = "bayes",
    categorical: bool = False,
    gold: object = None,
    survey: bool = False,
    places: object = None,
    latest: int | None = None,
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
    and `log` puts on a log scale. `gold` is a table of known truths, with the columns task and truth. With
    `survey` the result is the spread of each task's answers instead of one truth.

    `places` is a table of task, lat, lon and time, by which neighbours inform each other; a map needs none.
    `latest` keeps only so many rounds.
    """
    layout = Layout(worker, task, value, round)
    if survey and (gold is not None or method_name(method) != "bayes"):
        raise InputError(
            "A survey has no one truth and counts everybody alike. Leave out --gold and --method."
        )
    if places is not None and (survey or method_name(method) != "bayes"):
        raise InputError("Only the default method learns from places. Leave out --survey and --method.")
    where = Locating(places, latest, task, options)
    known = None if gold is None else partial(read_known, gold, layout=layout, options=options)
    if isinstance(reports, Reports):
        fields = [name for name in ("worker", "task", "report", "round") if name in reports.columns]
        reports = list(zip(*(reports.columns[name] for name in fields), strict=True))
    if campaign is None:
        if isinstance(reports, list):
            raise InputError("Randomised reports can only be read with their campaign. Give it as well.")
        method = method_name(method, categorical or None)
        table = Table(reports, layout, options)
        return _infer_clear(table, method, categorical, range, log, known, survey, where)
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
    if campaign.location and (survey or method != "bayes"):
        raise InputError("Only the default method allows for hidden places. Leave out --survey and --method.")
    checked = where.latest_rounds(checked)
    located = None if survey else where.places(checked, campaign)

    def solve(own: Readings, view: Campaign, read_gold: ReadGold | None) -> Inference:
        return _survey_private(own, view) if survey else infer_private(own, view, method, read_gold, located)

    if campaign.measures is None:
        return solve(checked, campaign, known)
    parts = by_measure(checked, campaign)
    return stacked(
        {name: solve(own, view, known and partial(known, column=name)) for name, own, view in parts}, campaign
    )


def infer_private(
    checked: Readings, campaign: Campaign, method: str, read_gold: ReadGold | None, places: Places | None
) -> Inference:
    """From checked reports of one measure, whose values are the columns of the campaign's channels."""
    scale, checked = campaign.scale, checked if places else _with_all_tasks(checked, campaign)
    items = (places or checked).items
    gold = read_gold and read_gold(items, position=None if scale else campaign.label_position)
    if places and method == "bayes":
        checked, estimate = solve_places(checked, campaign, places, _on_scale(gold, scale))
    else:
        checked = places.holding(checked) if places else checked
        columns = checked.values.astype(np.int64)
        estimate = solve_private(method, checked.graph, columns, campaign, gold=_on_scale(gold, scale))
    graph = checked.graph
    informative = is_informative(estimate, graph, method, campaign)
    if scale is not None:
        estimate.convert(scale.rounded_from_unit, scale.span)
    return _result(checked, graph, estimate, method, gold, campaign.labels, campaign, informative, places)


def _infer_clear(
    table: Table,
    method: str,
    categorical: bool,
    bounds: tuple[float, float] | None,
    log: bool,
    read_gold: ReadGold | None,
    survey: bool,
    where: Locating,
) -> Inference:
    if table.layout.value in (None, "report") and table.has("report"):
        raise InputError(f"{table.label} holds randomised reports. Give their campaign with --campaign.")
    categorical = categorical or method not in FOR_NUMBERS
    if (categorical and bounds is not None) or (log and bounds is None):
        raise InputError("--range is for numbers, and --log needs a range such as --range=1:1e8.")
    scale = None if bounds is None else Scale.of(bounds, log)
    rows = table.read("value", as_text=categorical)
    if categorical:
        return _infer_clear_labels(rows, method, read_gold, survey, where)
    if scale is None:
        rows.refuse(np.isinf(rows.values), lambda _: "the value is infinite. Remove it, or give a --range.")
    checked = where.latest_rounds(rows.readings(np.clip(rows.values, -LARGEST, LARGEST)))
    graph = checked.graph
    if survey:
        return _survey_result(checked, clear_table(checked.items, graph, checked.values, scale))
    places = where.places(checked, None)
    gold = read_gold and read_gold((places or checked).items)
    checked = replace(checked, values=scale.to_unit(checked.values)) if scale else checked
    if places is None:
        estimate = solve_numbers(method, graph, checked.values, _on_scale(gold, scale))
    else:
        checked, estimate = solve_clear_places(checked, places, scale is not None, _on_scale(gold, scale))
    if scale is not None:
        estimate.convert(scale.from_unit, scale.span)
    return _result(checked, checked.graph, estimate, method, gold, places=places)


def _infer_clear_labels(
    rows: Rows, method: str, read_gold: ReadGold | None, survey: bool, where: Locating
) -> Inference:
    if where.source is not None:
        raise InputError("--places takes numbers, or labels from a campaign. Leave it out for clear labels.")
    checked = where.latest_rounds(rows.readings(rows.values.codes))
    graph, codes = checked.graph, checked.values.astype(np.int64)
    positions = {label: position for position, label in enumerate(rows.values.labels)}
    # A true label that no worker chose is still a label.
    gold = read_gold and read_gold(checked.items, position=lambda x: positions.setdefault(x, len(positions)))
    if gold and (gold.truths[~np.isnan(gold.truths)] >= len(rows.values.labels)).all():
        raise InputError(
            "No worker gave any of the gold labels. Check that both tables spell the labels alike."
        )
    labels = tuple(positions)
    if survey:
        found = _survey_result(
            checked, label_table(checked.items, LabelSets(graph, codes, max(len(labels), 2)), labels)
        )
    else:
        estimate = solve_labels(method, graph, codes, len(labels), _on_scale(gold, None))
        found = _result(checked, graph, estimate, method, gold, labels)
    if len({label.casefold() for label in labels}) < len(labels):
        found.notes.append("Some labels differ only in letter case. They were kept apart.")
    return found


def _survey_private(checked: Readings, campaign: Campaign) -> Inference:
    graph, columns = checked.graph, checked.values.astype(np.int64)
    if campaign.scale is None:
        table = label_table(checked.items, label_sets(graph, columns, campaign), campaign.labels or ())
    else:
        table = private_table(checked.items, graph, columns, campaign, campaign.scale)
    return _survey_result(checked, table, campaign)


def _survey_result(checked: Readings, table: dict[str, Any], campaign: Campaign | None = None) -> Inference:
    workers = {"worker": np.array(checked.workers, dtype=object), "reports": checked.graph.per_worker}
    notes = ["Every worker counts the same. The intervals take the workers as a random sample."]
    return Inference(table, workers, {"worker": []}, SURVEY, campaign, None, True, notes)


def _on_scale(gold: Known | None, scale: Scale | None) -> Floats | None:
    if gold is None:
        return None
    return scale.to_unit(gold.truths) if scale else gold.truths.clip(-LARGEST, LARGEST)


def _with_all_tasks(checked: Readings, campaign: Campaign) -> Readings:
    if campaign.tasks is None or len(checked.items[0]) > 1:
        return checked
    positions: dict[Item, int] = {(name,): position for position, name in enumerate(sorted(campaign.tasks))}
    moved = np.array([positions[item] for item in checked.items])
    return replace(checked, items=list(positions), item=moved[checked.item])


def _result(
    checked: Readings,
    graph: Graph,
    estimate: Estimate,
    method: str,
    gold: Known | None,
    labels: tuple[str, ...] | None = None,
    campaign: Campaign | None = None,
    informative: bool = True,
    places: Places | None = None,
) -> Inference:
    tasks, names = dict(estimate.tasks), np.array(checked.workers, dtype=object)
    if gold is not None:
        known = ~np.isnan(gold.truths)
        shown = dict.fromkeys(("truth", "truth_low", "truth_high"), gold.truths[known]) | {"probability": 1}
        for name in shown.keys() & tasks.keys():
            tasks[name][known] = shown[name]
    reported = tasks["truth"][graph.per_task > 0]
    constant: float | str
    if labels is None:
        constant = float(np.median(reported))
    else:
        constant = labels[np.bincount(reported).argmax()]
        tasks["truth"] = np.array(labels, dtype=object)[tasks["truth"]]
    extra = {name: tasks.pop(name) for name in ("importance", "contested", "agreement") if name in tasks}
    counts = tasks.pop("reports", graph.per_task)  # estimated, if the reports hide their tasks
    keys = item_columns(checked.items, np.arange(graph.tasks)) | (places.columns() if places else {})
    truths = keys | tasks | {"reports": counts} | extra
    workers: dict[str, Any] = {
        "worker": names,
        "quality": None,
        "reports": graph.per_worker,
    } | estimate.workers
    workers |= {name: workers[name].astype(np.float64).round(4) for name in workers if "quality" in name}
    rows = np.flatnonzero(False if estimate.dropped is None else estimate.dropped)
    dropped = {"worker": names[checked.worker[rows]]} | item_columns(checked.items, checked.item[rows])
    notes = [
        *estimate.notes,
        *(gold.notes if gold else ()),
        *meaning_notes(estimate, graph, gold and gold.truths),
    ]
    if not informative:
        guess = f"{constant!r:.60}" if labels else f"{constant:.4g}"
        notes.append(
            f"The reports tell little more than guessing {guess} for every task. Collect more reports for "
            "each task, or raise epsilon per report; `hushstat crowd simulate` shows how far."
        )
    if campaign is None and graph.per_task.max() == 1:
        notes.append("No task has two reports, so errors cannot be judged. Each truth is its one report.")
    if "reports" not in estimate.tasks and (unreported := int((counts == 0).sum())):
        notes.append(f"{counted(unreported, 'task')} had no report, and got a guess from the other tasks.")
    return Inference(truths, workers, dropped, method, campaign, constant, informative, notes, places)
