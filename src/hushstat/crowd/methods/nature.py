"""NWIE, then pruning, then NWIE on what is left. The outline is the paper's; the pruning rule is our own.

A task's truth settles where the pushes of its reports (the slopes of their losses) cancel. Its squared error
is about (bias^2 + variance) / grip^2, with each of the three summed over its reports. A report's grip is how
fast its push changes as the truth moves, so one that lies far off adds variance and hardly any grip.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushstat.crowd.arrays import Floats, Mask
from hushstat.crowd.methods.model import Estimate, Graph, Numbers
from hushstat.crowd.methods.nwie import Fit, estimate_from, fit, mixture
from hushstat.crowd.methods.weighted import FLOOR, summarise
from hushstat.wording import counted

MAX_PASSES = 4
MAX_STEPS = 12
DOUBT = 2  # standard errors taken off a worker's difference from the typical one


class Effects(NamedTuple):
    """What each report is expected to add to its task."""

    bias: Floats
    variance: Floats
    grip: Floats


def nature(data: Numbers) -> Estimate:
    graph, values = data.graph, data.values
    keep, kept = np.ones(len(values), np.bool_), data
    found = fit(data)
    for _ in range(MAX_PASSES):
        pruned = _prune(graph, values, found)
        if (pruned == keep).all():
            break
        keep, kept = pruned, replace(data, graph=graph.select(pruned), values=values[pruned])
        found = fit(kept)
    estimate = estimate_from(kept, found)
    # Dropped workers are judged too, on everything that they sent.
    estimate.workers |= summarise(graph, values, found.truths, np.ones_like(values)).workers
    estimate.workers["dropped"] = np.bincount(graph.worker[~keep], minlength=graph.workers)
    estimate.dropped = ~keep
    whole = int((estimate.workers["dropped"] == graph.per_worker).sum())
    estimate.notes.append(
        f"Pruning dropped {counted((~keep).sum(), 'report')}, including all of {counted(whole, 'worker')}."
    )
    return estimate


def _prune(graph: Graph, values: Floats, found: Fit) -> Mask:
    """Drop whole workers, then single values, greedily and only while the estimated error falls."""
    residuals = (values - found.truths[graph.task]) / found.width
    effects = _effects(graph, residuals, residuals * mixture(residuals, found.gaussian_share)[1])
    keep = np.ones(len(values), np.bool_)
    for _ in range(MAX_STEPS):
        gains = graph.worker_sums(_gains(graph, keep, effects, found.importances))
        if not (gains > 0).any():
            break
        # Each gain assumes that the others stay, so take only the better half before looking again.
        keep = _without(graph, keep, (gains >= np.median(gains[gains > 0]))[graph.worker])
    # Laplace noise passes this many widths about once in all the reports, so a value beyond is suspect.
    suspect = np.abs(residuals) > np.log(len(values)) + 2
    effects = effects._replace(grip=np.where(suspect, 0, effects.grip))
    return _without(graph, keep, suspect & (_gains(graph, keep, effects, found.importances) > 0))


def _effects(graph: Graph, residuals: Floats, pushes: Floats) -> Effects:
    """Judged by worker. A bias of b leaves 1 - |b| of the grip, and errors k times as wide leave 1 / k."""
    power = max(float(np.mean(pushes**2)), FLOOR)
    bias = np.clip(_excess(graph, pushes / np.sqrt(power))[1], -1, 1)
    size, wider = _excess(graph, np.log1p(np.abs(residuals)))
    narrowness = max(np.expm1(size), FLOOR) / np.maximum(np.expm1(size + np.maximum(wider, 0)), FLOOR)
    return Effects(bias, 1 - bias**2, np.minimum(1 - np.abs(bias), narrowness))


def _excess(graph: Graph, figures: Floats) -> tuple[float, Floats]:
    """The typical worker's mean figure and, by report, how far its own worker's surely differs from that."""
    means = graph.worker_means(figures)[graph.worker]
    typical = float(np.median(means))
    freedom = len(figures) - graph.workers
    variance = np.sum((figures - means) ** 2) / freedom if freedom >= graph.workers else figures.var()
    doubt = DOUBT * np.sqrt(variance / graph.per_worker)[graph.worker]
    return typical, means - typical - np.clip(means - typical, -doubt, doubt)


def _gains(graph: Graph, keep: Mask, effects: Effects, importances: Floats) -> Floats:
    """By report: how far dropping it lowers its task's estimated squared error, times its importance."""

    def error(bias: Floats, variance: Floats, grip: Floats) -> Floats:
        errors: Floats = (bias**2 + variance) / grip.clip(0.1) ** 2
        return errors

    sums = [graph.task_sums(keep * effect)[graph.task] for effect in effects]
    gains = error(*sums) - error(*(total - own for total, own in zip(sums, effects, strict=True)))
    return np.where(keep & (graph.task_sums(keep + 0.0) > 1)[graph.task], importances[graph.task] * gains, 0)


def _without(graph: Graph, keep: Mask, drop: Mask) -> Mask:
    """A task that would lose all its reports loses none."""
    left = np.bincount(graph.task[keep & ~drop], minlength=graph.tasks)
    return keep & ~(drop & (left > 0)[graph.task])
