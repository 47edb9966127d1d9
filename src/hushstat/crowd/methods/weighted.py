"""What the methods that average reports share: when to stop, intervals and worker quality."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.model import Estimate, Graph

FLOOR = 1e-12  # no worker is perfect, so unanimous ones keep finite weights
MAX_ROUNDS = 50
BORROWED_REPORTS = 2  # a task's variance leans this much on the other tasks'


def settle(step: Callable[[Floats], Floats], truths: Floats, tolerance: float = 1e-5) -> Floats:
    for _ in range(MAX_ROUNDS):
        before, truths = truths, step(truths)
        if np.mean(np.abs(truths - before)) < tolerance:
            break
    return truths


def log_weights(losses: Floats) -> Floats:
    """The w that minimises sum(w * losses) subject to sum(exp(-w)) = 1."""
    losses = np.maximum(losses, FLOOR)
    weights: Floats = np.maximum(-np.log(losses / losses.sum()), FLOOR)
    return weights


def medians(graph: Graph, values: Floats) -> Floats:
    lower, upper = graph.task_medians(values)
    return (lower + upper) / 2


def typical_size(residuals: Floats) -> float:
    """The median size, leaving out zeros: each task's median report makes one."""
    sizes = np.abs(residuals[residuals != 0])
    return max(float(np.median(sizes)), FLOOR) if sizes.size else 1.0


def summarise(graph: Graph, values: Floats, truths: Floats, weights: Floats, widen: float = 1) -> Estimate:
    """Student's interval for a weighted mean, with `weights` by report. It treats the weights as known."""
    residuals = values - truths[graph.task]
    shares = weights / np.maximum(graph.task_sums(weights), 1e-300)[graph.task]
    effective = 1 / np.maximum(graph.task_sums(shares**2), FLOOR)
    freedom = np.where(graph.per_task > 0, np.maximum(effective - 1, 0), 0)
    squares = effective * graph.task_sums(shares * residuals**2)
    pooled = squares.sum() / freedom.sum() if freedom.sum() > 0.5 else max(float(values.var()), 1)
    variance = (squares + BORROWED_REPORTS * pooled) / (freedom + BORROWED_REPORTS)
    rounded, positions = np.unique(np.round(freedom), return_inverse=True)
    half = widen * stdtrit(rounded + 2 * BORROWED_REPORTS, 0.975)[positions] * np.sqrt(variance / effective)
    error = graph.worker_means(np.abs(residuals))
    return Estimate(
        {"truth": truths, "truth_low": truths - half, "truth_high": truths + half},
        {"quality": quality(error, values), "error": error},
    )


def quality(error: Floats, values: Floats) -> Floats:
    """1 for a worker without error, 0 for one as far from the truths as two random reports are apart."""
    ordered = np.sort(values)
    ranks = np.arange(len(ordered))
    chance = 2 * float(ordered @ (2 * ranks - ranks[-1])) / len(ordered) ** 2
    return np.clip(1 - error / max(chance, FLOOR), 0, 1)
