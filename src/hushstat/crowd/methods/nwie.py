"""Noise-aware weight and importance estimation, after Zhang et al., Journal of Software 36(7), 2025.

docs/crowd-methods.md gives the model, and says where and why this departs from the printed formulas.
"""

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.model import Estimate, Numbers
from hushstat.crowd.methods.weighted import FLOOR, log_weights, medians, summarise, typical_size, undo_lean
from hushstat.records import record

CORNER = 0.3  # in widths: the Laplace term is rounded within this, since no worker is perfect
PEAKS = np.sqrt(2 / np.pi)  # the height of the Gaussian density over the Laplace one
MAX_ROUNDS = 30


@record
class Fit:
    truths: Floats
    weights: Floats  # by worker; exp(-weights) adds up to 1
    importances: Floats  # by task; likewise
    gaussian_share: float
    width: float


def nwie(data: Numbers) -> Estimate:
    return estimate_from(data, fit(data))


def fit(data: Numbers) -> Fit:
    graph, values = data.graph, data.values
    bounds = data.bounds if data.symmetric else (-np.inf, np.inf)
    truths, share = np.clip(medians(graph, values), *bounds), 0.5
    width = data.laplace_scale or typical_size(values - truths[graph.task]) / np.log(2)
    reporting, reported = graph.per_worker > 0, graph.per_task > 0
    weights, importances = np.zeros(graph.workers), np.ones(graph.tasks)
    for _ in range(MAX_ROUNDS):
        losses, pulls, gaussian = mixture((values - truths[graph.task]) / width, share)
        weights[reporting] = log_weights(graph.worker_means(losses * importances[graph.task])[reporting])
        by_report = weights[graph.worker]
        importances[reported] = log_weights(
            graph.task_sums(losses * by_report)[reported] / graph.per_task[reported]
        )
        share = float(np.clip(gaussian.mean(), 0.02, 0.98))
        before, truths = truths, np.clip(graph.task_means(values, pulls * by_report), *bounds)
        if np.mean(np.abs(truths - before)) < 1e-4 * width:
            break
    return Fit(truths, weights, importances, share, width)


def mixture(residuals: Floats, share: float) -> tuple[Floats, Floats, Floats]:
    """For residuals in widths: the loss, its slope over the residual, and the chance of the Gaussian part.

    The loss is the negative logarithm of the mixture's density, counted from its peak.
    """
    size = np.abs(residuals)
    outer = np.maximum(size, CORNER)
    laplace = (size**2 / outer + outer - CORNER) / 2
    prior_odds = PEAKS * share / (1 - share)
    odds = prior_odds * np.exp(np.maximum(laplace - size**2 / 2, -60))
    gaussian = odds / (1 + odds)
    return laplace - np.log1p(odds) + np.log1p(prior_odds), gaussian + (1 - gaussian) / outer, gaussian


def estimate_from(data: Numbers, found: Fit) -> Estimate:
    weights = np.maximum(found.weights, FLOOR)[data.graph.worker]
    estimate = summarise(data.graph, data.values, found.truths, weights)
    undo_lean(estimate, data, lambda r: r * mixture(r / found.width, found.gaussian_share)[1])
    estimate.tasks = {name: np.clip(column, *data.bounds) for name, column in estimate.tasks.items()}
    estimate.tasks["importance"] = found.importances
    estimate.workers["weight"] = found.weights
    return estimate
