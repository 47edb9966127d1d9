"""What the methods that average reports share: when to stop, intervals and worker quality."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaincinv, stdtrit

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.model import Estimate, Graph, Numbers

FLOOR = 1e-12  # no worker is perfect, so unanimous ones keep finite weights
DEVIATIONS_IN_A_MEDIAN = 1.4826  # normal errors have this many times their median size as standard deviation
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
    # Where one report has all the weight its residual is zero, and only the others show the size of errors.
    lacking = float(np.sum((1 - freedom).clip(0)[graph.per_task > 1]))
    pooled = max(float(values.var()), 1)
    if graph.per_task.max() > 1:
        typical = DEVIATIONS_IN_A_MEDIAN * typical_size(
            residuals[(shares < 0.9) & (graph.per_task > 1)[graph.task]]
        )
        pooled = (squares.sum() + lacking * typical**2) / (freedom.sum() + lacking)
    variance = (squares + BORROWED_REPORTS * pooled) / (freedom + BORROWED_REPORTS)
    rounded, positions = np.unique(np.round(freedom), return_inverse=True)
    half = widen * stdtrit(rounded + 2 * BORROWED_REPORTS, 0.975)[positions] * np.sqrt(variance / effective)
    return Estimate(
        {"truth": truths, "truth_low": truths - half, "truth_high": truths + half},
        _workers(graph, np.abs(residuals), _distance_apart(values)),
    )


def undo_lean(estimate: Estimate, data: Numbers, pull: Callable[[Floats], Floats]) -> None:
    """For a method that puts a truth where the `pull` of its reports' residuals adds up to zero.

    A wave channel's reports are right on average, but their peak lies further out than the reading. A method
    that seeks the peak leans outwards. Work out where it would put each level, and read that backwards.
    """
    if data.symmetric or data.channel is None or data.column_values is None:
        return
    values = data.column_values
    low, high = np.full(len(data.channel), values.min()), np.full(len(data.channel), values.max())
    for _ in range(24):
        middle = (low + high) / 2
        above = (data.channel * pull(values - middle[:, None])).sum(axis=1) > 0
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    places, level = np.unique(np.maximum.accumulate(low).round(5), return_inverse=True)
    truths = np.bincount(level, np.linspace(0, 1, len(level))) / np.bincount(level)
    for name in ("truth", "truth_low", "truth_high"):
        estimate.tasks[name] = np.interp(estimate.tasks[name], places, truths, left=0, right=1)


def quality(error: Floats, apart: float) -> Floats:
    """1 for a worker without error, 0 for one as far from the truths as two random readings are `apart`."""
    return np.clip(1 - error / max(apart, FLOOR), 0, 1)


def _workers(graph: Graph, sizes: Floats, apart: float) -> dict[str, Floats]:
    """The mean of n errors is taken as gamma, with a shape of n if errors are exponential or lighter."""
    error = graph.worker_means(sizes)
    variation = graph.worker_means((sizes / np.maximum(error, FLOOR)[graph.worker]) ** 2) - 1
    shapes, positions = np.unique(np.ceil(graph.per_worker.clip(1) / variation.clip(1)), return_inverse=True)
    # A report that is alone on its task has no residual, and says nothing of its worker.
    judged = graph.worker_sums(graph.per_task[graph.task] - 1.0) > 0
    most, least = (error * (shapes / gammaincinv(shapes, share))[positions] for share in (0.025, 0.975))
    return {
        "quality": quality(error, apart),
        "error": error,
        "quality_low": quality(most, apart) * judged,
        "quality_high": quality(least, apart),
    }


def _distance_apart(values: Floats) -> float:
    ordered = np.sort(values)
    ranks = np.arange(len(ordered))
    return 2 * float(ordered @ (2 * ranks - ranks[-1])) / len(ordered) ** 2
