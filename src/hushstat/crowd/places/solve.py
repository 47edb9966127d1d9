"""Estimates for all the places, with or without reports. Randomised numbers are on the scale from 0 to 1."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.readings import Readings
from hushstat.crowd.methods.gold import calibrate_labels, calibrate_numbers
from hushstat.crowd.methods.messages import normalise
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.solve import solve_numbers, solve_private
from hushstat.crowd.methods.truth_prior import FEWEST_TASKS
from hushstat.crowd.places.field import REFITS, Field
from hushstat.crowd.places.figures import number_figures, spread_over
from hushstat.crowd.places.layout import Places
from hushstat.crowd.places.solve_hidden import solve_hidden
from hushstat.crowd.places.spread import bells
from hushstat.errors import InputError

CLEAR_CELLS = 301
MARGIN = 0.3  # of the truths' range: how far beyond it a task without readings may lie


def solve_places(
    reports: Readings, campaign: Campaign, places: Places, gold: Floats | None
) -> tuple[Readings, Estimate]:
    """The reports by the places' items, and the estimate. A hidden report gets a likely place."""
    # The products are many and small. On a busy machine, threads would mostly wait for each other.
    with threadpool_limits(1, "blas"):
        if campaign.location or campaign.labels:
            reports, estimate = solve_hidden(reports, campaign, places)
        else:
            reports, sources, graph = _reported(reports, places)
            field = Field(places.kernels, sources, graph.per_task)
            estimate = solve_private("bayes", graph, reports.values.astype(np.int64), campaign, field)
            estimate = _everywhere(estimate, field, places)
    if gold is not None and campaign.report_values is None:
        calibrate_labels(estimate, gold)
    elif gold is not None and campaign.report_values is not None:
        calibrate_numbers(
            estimate, reports.graph, campaign.report_values[reports.values.astype(np.int64)], gold
        )
        estimate.convert(lambda truths: truths.clip(0, 1), 1)
    return reports, estimate


def solve_clear_places(
    readings: Readings, places: Places, in_unit_range: bool, gold: Floats | None
) -> tuple[Readings, Estimate]:
    """Each task's own estimate, with its interval, stands for the likelihood of its readings."""
    readings, sources, graph = _reported(readings, places)
    if len(sources) < FEWEST_TASKS and not in_unit_range:
        raise InputError(
            f"With readings on fewer than {FEWEST_TASKS} tasks, nothing shows how far the others may differ. "
            "Give a --range, or leave out --places."
        )
    estimate = solve_numbers("bayes", graph, readings.values)
    tasks = estimate.tasks
    least, most = np.quantile(tasks["truth"], [0.002, 0.998])
    low, high = (0, 1) if in_unit_range else (least - MARGIN * (most - least), most + MARGIN * (most - least))
    span, grid = (high - low) or 1, np.linspace(0, 1, CLEAR_CELLS)
    centres, scales = (tasks["truth"] - low) / span, (tasks["truth_high"] - tasks["truth_low"]) / span / 4.5
    evidence = bells(centres, np.nan_to_num(scales).clip(0, 1), grid)
    field = Field(places.kernels, sources, graph.per_task)
    for _ in range(REFITS[1] + 1):
        prior = field(evidence)
    blurred = (scales > grid[1]) & (centres >= 0) & (centres <= 1)  # the others are finer than the grid
    for name, column in number_figures([normalise(evidence * prior)]).items():
        tasks[name] = np.where(blurred, column, (tasks[name] - low) / span)
    estimate = _everywhere(estimate, field, places)
    if gold is not None:
        calibrate_numbers(estimate, readings.graph, (readings.values - low) / span, (gold - low) / span)
        estimate.workers["offset"] *= span
    estimate.convert(lambda unit: low + span * unit, 1)
    return readings, estimate


def _reported(readings: Readings, places: Places) -> tuple[Readings, Ints, Graph]:
    """The readings by the places' items, the items that have any, and the graph of those alone."""
    readings = places.holding(readings)
    sources, task = np.unique(readings.item, return_inverse=True)
    return readings, sources, Graph(readings.worker, task, len(readings.workers), len(sources))


def _everywhere(estimate: Estimate, field: Field, places: Places) -> Estimate:
    return replace(estimate, tasks=spread_over(len(places.items), estimate.tasks, field, number_figures))
