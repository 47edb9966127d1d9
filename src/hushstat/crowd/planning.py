"""How many reports each worker should send, and the error to expect, before anything is collected."""

import math
from dataclasses import dataclass

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.channel import MICRO
from hushstat.crowd.mechanisms import build_table
from hushstat.crowd.simulation.generate import TRUTH_SPREAD

TRIALS = 2_000
WORKER_ACCURACY = 0.8  # for labels


@dataclass(frozen=True)
class Forecast:
    """Errors are mean absolute errors as a share of the range or, for labels, the share that is wrong."""

    reports_per_task: float
    error: float
    constant_error: float


def reports_from_epsilon(micro_epsilon: int, labels: int | None) -> int:
    """Split epsilon into parts near the size at which a report tells the most for what it costs."""
    best_part = 3.5 if labels is None else 2.2 + 0.7 * math.log(labels - 1)
    return max(1, round(micro_epsilon / MICRO / best_part))


def reports_for_crowd(
    micro_epsilon: int, labels: int | None, mechanism: str, tasks: int, workers: int
) -> int:
    """The fewest reports whose forecast is close to the best."""
    usual = reports_from_epsilon(micro_epsilon, labels)
    counts = {max(1, round(usual * factor)) for factor in (0.25, 0.5, 0.7, 1, 1.4, 2, 3, 4)}
    errors = {}
    for count in sorted({min(count, tasks, micro_epsilon) for count in counts}):
        weights = build_table(mechanism, micro_epsilon // count, labels)[1].weights
        errors[count] = forecast(
            weights / weights[0].sum(), labels is not None, workers * count / tasks
        ).error
    return min(count for count, error in errors.items() if error <= 1.03 * min(errors.values()) + 1e-6)


def forecast(channel: Floats, categorical: bool, reports_per_task: float) -> Forecast:
    """The error of the best estimate for one task, in a typical crowd. No private data is involved."""
    from hushstat.crowd.methods.bayes_private import CLASS_PRIOR, reading_chances

    levels = len(channel)
    if categorical:
        grid, prior = np.arange(levels, dtype=np.float64), np.full(levels, 1 / levels)
        readings = np.where(np.eye(levels), WORKER_ACCURACY, (1 - WORKER_ACCURACY) / (levels - 1))
        losses = 1 - np.eye(levels)
    else:
        grid = np.linspace(0, 1, 401)
        prior = np.exp(-0.5 * ((grid - 0.5) / TRUTH_SPREAD) ** 2)
        prior /= prior.sum()
        readings = np.tensordot(CLASS_PRIOR, reading_chances(grid, np.linspace(0, 1, levels)), 1)
        losses = np.abs(grid - grid[:, None])
    chances = readings @ channel
    generator = np.random.default_rng(0)
    truths = generator.choice(len(grid), TRIALS, p=prior)
    logs = generator.poisson(reports_per_task * chances[truths]) @ np.log(chances).T + np.log(prior)
    posteriors = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60))
    risks = (posteriors @ losses).min(axis=1) / posteriors.sum(axis=1)
    rounding = 0 if categorical else grid[1] / 4
    return Forecast(reports_per_task, math.hypot(risks.mean(), rounding), float((prior @ losses).min()))
