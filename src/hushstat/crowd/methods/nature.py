"""NWIE, then pruning, then NWIE on what is left. The outline is the paper's; the pruning rule is our own."""

import numpy as np

from hushstat.crowd.arrays import Floats, Mask
from hushstat.crowd.methods.model import Estimate, Graph, Numbers
from hushstat.crowd.methods.nwie import Fit, estimate_from, fit, mixture
from hushstat.crowd.methods.weighted import summarise

MAX_PASSES = 4
MAX_STEPS = 12
DOUBT = 2  # standard errors by which a worker must differ from the typical one before that counts


def nature(data: Numbers) -> Estimate:
    graph, values = data.graph, data.values
    keep = np.ones(len(values), np.bool_)
    found = fit(graph, values, data.laplace_scale)
    for _ in range(MAX_PASSES):
        pruned = _prune(graph, values, found)
        if (pruned == keep).all():
            break
        keep = pruned
        found = fit(graph.select(keep), values[keep], data.laplace_scale)
    estimate = estimate_from(graph.select(keep), values[keep], found)
    # Dropped workers are judged too, on everything that they sent.
    estimate.workers |= summarise(graph, values, found.truths, np.ones_like(values)).workers
    estimate.workers["dropped"] = np.bincount(graph.worker[~keep], minlength=graph.workers)
    estimate.dropped = ~keep
    whole = int((estimate.workers["dropped"] == graph.per_worker).sum())
    estimate.notes.append(
        f"Pruning dropped {(~keep).sum():,} report(s), including all of {whole:,} worker(s)."
    )
    return estimate


def _prune(graph: Graph, values: Floats, found: Fit) -> Mask:
    """Drop whole workers, then single values, greedily and only while the estimated error falls."""
    residuals = (values - found.truths[graph.task]) / found.width
    pulls = mixture(residuals, found.gaussian_share)[1]
    biases, variances = _worker_errors(graph, residuals * pulls, residuals)
    keep = np.ones(len(values), np.bool_)
    for _ in range(MAX_STEPS):
        gains = graph.worker_sums(_gains(graph, keep, biases, variances, found.importances))
        if not (gains > 0).any():
            break
        # Each gain assumes that the others stay, so take only the better half before looking again.
        keep = _without(graph, keep, (gains >= np.median(gains[gains > 0]))[graph.worker])
    # Laplace noise passes this many widths about once in all the reports, so a value beyond is suspect.
    suspect = np.abs(residuals) > np.log(len(values)) + 2
    variances = np.where(suspect, np.maximum(variances, residuals**2), variances)
    return _without(graph, keep, suspect & (_gains(graph, keep, biases, variances, found.importances) > 0))


def _worker_errors(graph: Graph, pushes: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """By report: the bias and the variance of its worker, where they stand out from the typical worker's."""

    def excess(figures: Floats) -> tuple[float, Floats]:
        means = graph.worker_means(figures)
        typical = float(np.median(means[graph.worker]))
        spread = np.sqrt(
            np.mean((figures - means[graph.worker]) ** 2)
            * len(figures)
            / max(len(figures) - graph.workers, 1)
        )
        doubt = DOUBT * spread / np.sqrt(graph.per_worker)
        gaps = means - typical
        return typical, np.where(np.abs(gaps) > doubt, gaps, 0)[graph.worker]

    size, wider = excess(np.log1p(np.abs(residuals)))
    power = max(float(np.mean(pushes**2)), 1e-12)
    # A worker whose errors are k times as wide pushes as hard, but tells 1/k as much.
    widths = np.expm1(size + np.maximum(wider, 0)) / max(np.expm1(size), 1e-12)
    return excess(pushes)[1], power * np.clip(widths, 1, 1e6) ** 2


def _gains(graph: Graph, keep: Mask, biases: Floats, variances: Floats, importances: Floats) -> Floats:
    """By report: how far dropping it lowers its task's estimated squared error, times its importance."""
    count, bias, variance = (
        graph.task_sums(keep * x)[graph.task] for x in (np.ones(len(keep)), biases, variances)
    )
    now = (bias**2 + variance) / count**2
    after = ((bias - biases) ** 2 + variance - variances) / np.maximum(count - 1, 1) ** 2
    return np.where(keep & (count > 1), importances[graph.task] * (now - after), 0)


def _without(graph: Graph, keep: Mask, drop: Mask) -> Mask:
    """A task that would lose all its reports loses none."""
    left = np.bincount(graph.task[keep & ~drop], minlength=graph.tasks)
    return keep & ~(drop & (left > 0)[graph.task])
