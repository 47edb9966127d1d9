"""The steps around `hidden.fit_hidden`. Labels on a map take the same road, whether or not it is hidden."""

from dataclasses import replace

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.cyclic import CyclicChannel
from hushstat.crowd.device.readings import Item, Readings
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.solve import solve_private
from hushstat.crowd.methods.worker_classes import WIDTHS, Families
from hushstat.crowd.places import hidden
from hushstat.crowd.places.blur import allow_for_blur
from hushstat.crowd.places.field import Field
from hushstat.crowd.places.figures import Figures, label_figures, number_figures, spread_over
from hushstat.crowd.places.kernels import Kernels
from hushstat.crowd.places.label_field import LabelField
from hushstat.crowd.places.layout import Places
from hushstat.crowd.places.spread import bells
from hushstat.errors import InputError

CELLS = 101
SKILLS = np.array([0.3, 0.6, 0.85, 1])  # the chance that a worker knows the label, and does not guess
MOST_LABELS = 256
LEVEL_REPORTS = 50_000  # enough to find the whole area's level in each round


def solve_hidden(reports: Readings, campaign: Campaign, places: Places) -> tuple[Readings, Estimate]:
    if len(campaign.labels or ()) > MOST_LABELS:
        raise InputError(f"Places and hidden tasks can be worked out for at most {MOST_LABELS} labels.")
    if (channel := campaign.location) is None:  # the channel that always tells the truth, over one long round
        columns, located = reports.values.astype(np.int64), places.holding(reports).item
        turn, table = 0 * located, np.arange(len(places.items))[None]
        found = hidden.tally_in_place(located, columns)
    else:
        columns, located = reports.values.astype(np.int64).T
        turn, table = _items_by_round(reports, campaign, places)
        shares = hidden.density(channel, located)
        found = hidden.tally(channel, shares, bool(campaign.grid), turn, located, columns)
    sources = table.ravel()[found.sources]
    blurred = bool(campaign.grid and channel and len(channel.offsets) > 1)
    field: Field | LabelField
    if campaign.labels:
        classes, mix = _label_classes(campaign)
        field, shapes = LabelField(places.kernels, sources), np.tile(classes[-1], (len(table), 1, 1))
    else:
        classes, mix = _number_classes(campaign, columns)
        baseline = _area_levels(turn, columns, campaign, places, table)
        shared = found.count.sum() > len(columns)
        field = Field(
            places.kernels,
            sources,
            found.reports * found.local,
            baseline,
            found.round if shared else None,
            smooth=blurred,
        )
        shapes = _number_shapes(baseline[table[:, 0]], classes)
    anywhere = hidden.round_mixtures(shapes.swapaxes(1, 2), turn, columns)
    fit = hidden.fit_hidden(found, classes, mix, anywhere, field)
    figures = label_figures if campaign.labels else number_figures
    tasks = spread_over(len(places.items), figures([fit.posterior]), field, figures)
    notes = []
    if channel is not None:
        cells = tasks["truth"] if campaign.labels else np.rint(tasks["truth"] * (CELLS - 1)).astype(np.int64)
        located = hidden.draw_places(
            channel,
            shares,
            located,
            lambda tried: fit.table[cells[table[turn[:, None], tried]], columns[:, None]],
        )
        tasks["reports"] = np.zeros(len(places.items), np.int64)
        tasks["reports"][table] = np.rint(np.bincount(turn)[:, None] * shares)
        notes.append("The reports hide their places, so the number of reports in each is an estimate.")
        if blurred:
            notes.append(_blur_note(campaign, channel))
            if not campaign.labels:
                allow_for_blur(tasks, table, places.times[table[:, 0]], channel, found, fit)
    reports = replace(
        reports, items=places.items, item=table[turn, located], values=columns.astype(np.float64)
    )
    return reports, Estimate(tasks, _workers(reports, campaign, tasks), notes=notes)


def _items_by_round(reports: Readings, campaign: Campaign, places: Places) -> tuple[Ints, Ints]:
    """Each report's round, and the item of each round and level of the location's channel."""
    rounds: dict[tuple[str, ...], int] = {}
    turn = np.array([rounds.setdefault(item[1:], len(rounds)) for item in reports.items])[reports.item]
    tasks = [campaign.grid.name(cell) for cell in range(campaign.places)] if campaign.grid else campaign.tasks
    items: list[Item] = [(task, *name) for name in rounds for task in tasks or ()]  # type: ignore[misc]
    used, turn = np.unique(turn, return_inverse=True)
    return turn, places.positions_of(items).reshape(len(rounds), -1)[used]


def _area_levels(turn: Ints, columns: Ints, campaign: Campaign, places: Places, table: Ints) -> Floats:
    """By item, the level of the whole area in its round. Every report tells of that, wherever it was made."""
    if len(table) == 1:
        return np.full(len(places.items), np.asarray(campaign.report_values)[columns].mean().clip(0, 1))
    times, rounds = places.times[table[:, 0]], np.arange(len(table))
    share = max(LEVEL_REPORTS / len(table), 100) / np.bincount(turn)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(turn)) < share[turn])
    graph = Graph(np.arange(len(rows)), turn[rows], len(rows), len(table))
    field = Field(Kernels(0 * rounds[:, None], times), rounds, graph.per_task)
    levels = solve_private("bayes", graph, columns[rows], campaign, field).tasks["truth"]
    order = np.argsort(times)
    baseline: Floats = np.interp(places.times, times[order], levels[order])
    baseline[table] = levels[:, None]
    return baseline


def _number_classes(campaign: Campaign, columns: Ints) -> tuple[Floats, Floats]:
    """Sensors, and colluders who all read one value or all send one column."""
    channel = campaign.channel.probabilities
    families, counts = (
        Families(np.linspace(0, 1, CELLS), channel),
        np.bincount(columns, minlength=channel.shape[1]),
    )
    spikes = np.argsort(counts - np.convolve(counts, np.ones(5) / 5, "same"))[-3:]
    classes = families.sensors().joined(families.stuck(np.linspace(0, 1, 34), 0.015), 0.002)
    classes = classes.joined(families.forging(spikes, spikes / len(counts)), 0.002)
    return classes.reports, classes.prior


def _number_shapes(levels: Floats, classes: Floats) -> Floats:
    """By round, shape and column: readings at and around the round's level, and those that ignore it."""
    cells = np.rint((levels[:, None] + np.linspace(-0.3, 0.3, 13)).clip(0, 1) * (CELLS - 1)).astype(np.int64)
    around = np.concatenate([classes[3][cells], classes[: len(WIDTHS), cells[:, 6]].swapaxes(0, 1)], axis=1)
    return np.concatenate([around, np.tile(classes[len(WIDTHS) :, 0], (len(levels), 1, 1))], axis=1)


def _label_classes(campaign: Campaign) -> tuple[Floats, Floats]:
    channel = campaign.channel.probabilities.astype(np.float32)
    classes = [skill * channel + (1 - skill) * channel.mean(axis=0) for skill in SKILLS.tolist()]
    return np.array(classes), np.full(len(SKILLS), 1 / len(SKILLS))


def _blur_note(campaign: Campaign, channel: CyclicChannel) -> str:
    metres = np.sqrt(len(channel.offsets) * np.prod(campaign.grid.cell_metres if campaign.grid else 0))
    rounded = float(f"{metres:.2g}")
    return f"Hiding the location blurs the map over about {rounded:,.0f} m. A smaller spot may not show."


def _workers(reports: Readings, campaign: Campaign, tasks: Figures) -> Figures:
    """They are judged as if each report's place were known, against the truths that were found."""
    sources, task = np.unique(reports.item, return_inverse=True)
    truths = tasks["truth"][sources]

    def prior(evidence: Floats) -> Floats:
        scales = (tasks["truth_high"] - tasks["truth_low"])[sources] / 4
        return bells(truths, scales, np.linspace(0, 1, evidence.shape[1]))

    graph = Graph(reports.worker, task, len(reports.workers), len(sources))
    return solve_private("bayes", graph, reports.values.astype(np.int64), campaign, prior).workers
