"""Correct an estimate by the tasks whose truths are known.

Reports cannot show an error that all workers share. Gold can. Each correction is judged on gold tasks that it
was not fitted to, and so is the width of the intervals.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, stdtrit

from hushstat.crowd.arrays import Floats, Mask
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.shrinkage import shrink
from hushstat.crowd.methods.weighted import FLOOR, typical_size

FOLDS = 10
FEWEST = 5  # gold tasks; fewer can widen intervals, but cannot be trusted to correct anything
PRIOR_REPORTS = 3  # a worker's variance around their line leans this much on the crowd's


def calibrate_numbers(estimate: Estimate, graph: Graph, values: Floats, gold: Floats) -> None:
    """In place. `values` are unbiased readings by report, and `gold` a truth or NaN for each task."""
    tasks = estimate.tasks
    consensus, known = tasks["truth"], ~np.isnan(gold)
    below, above = consensus - tasks["truth_low"], tasks["truth_high"] - consensus
    truths, misses = consensus, (gold - consensus)[known]
    if known.sum() >= FEWEST:
        # Each correction maps the gold tasks that it may learn from to a truth for every task.
        corrections: list[Callable[[Mask], Floats]] = [
            lambda _: consensus,
            lambda taught: consensus + np.median((gold - consensus)[taught]),
            lambda taught: _along_line(consensus, gold, taught),
            lambda taught: _along_line(_by_worker(graph, values, consensus, gold, taught), gold, taught),
        ]
        fold = np.where(known, np.cumsum(known) % FOLDS, -1)
        held_out = np.zeros((len(corrections), graph.tasks))
        for each in np.unique(fold[known]):
            held_out[:, fold == each] = [f(known & (fold != each))[fold == each] for f in corrections]
        errors = np.abs(held_out - gold)[:, known].mean(axis=1) + FLOOR
        # The likelihood of Laplace errors, with a charge for each step away from the consensus.
        scores = -known.sum() * np.log(errors) - np.arange(len(corrections))
        weights = np.exp(scores - scores.max()) / np.exp(scores - scores.max()).sum()
        truths = weights @ [correct(known) for correct in corrections]
        misses = (gold - weights @ held_out)[known]
    extra = _extra_width(misses, np.where(misses < 0, below[known], above[known]))
    tasks |= {
        "truth": truths,
        "truth_low": truths - np.hypot(below, extra),
        "truth_high": truths + np.hypot(above, extra),
    }
    best = np.where(known, gold, truths)
    centre = float(np.median(best))
    level, gain, _ = _worker_lines(graph, values - centre, best[graph.task] - centre)
    estimate.workers |= {"offset": level, "gain": gain}


def calibrate_labels(estimate: Estimate, gold: Floats) -> None:
    """In place: shift the log odds of all tasks, so that the gold ones are right as often as they claim."""
    tasks, known = estimate.tasks, ~np.isnan(gold)
    odds = logit(tasks["probability"].clip(1e-3, 1 - 1e-3))
    shifts = np.linspace(-6, 3, 91)
    signs = np.where(tasks["truth"] == gold, 1, -1)[known]
    scores = np.log(expit(signs * (odds[known] + shifts[:, None]))).sum(axis=1) - shifts**2 / 4
    tasks["probability"] = expit(odds + shifts[scores.argmax()]).round(9)


def _extra_width(misses: Floats, widths: Floats) -> float:
    """What must be added to the widths, in squares, to hold 95% of further misses."""
    count, needed = len(misses), np.sqrt(np.maximum(misses**2 - widths**2, 0))
    rank = int(np.ceil(0.95 * (count + 1)))
    # The rank needs no assumption (conformal prediction), but it takes many misses to pin it down.
    by_rank = np.sort(needed)[min(rank + int(np.sqrt(count) / 5), count) - 1]
    by_spread = np.sqrt(max(np.mean((stdtrit(count, 0.975) * misses) ** 2 - widths**2), 0))
    return float(by_rank if count >= 60 else max(by_rank, by_spread))


def _along_line(estimates: Floats, gold: Floats, taught: Mask) -> Floats:
    """The line from estimates to gold with the least absolute error, near enough."""
    centre = np.median(estimates[taught])
    terms, targets = (
        np.column_stack([np.ones(taught.sum()), estimates[taught] - centre]),
        (gold - estimates)[taught],
    )
    line = np.array([np.median(targets), 0])
    for _ in range(8):
        misses = targets - terms @ line
        roots = np.maximum(np.abs(misses), typical_size(misses)) ** -0.5
        line = np.linalg.lstsq(terms * roots[:, None], targets * roots, rcond=None)[0]
    corrected: Floats = estimates + line[0] + line[1] * (estimates - centre)
    return corrected


def _by_worker(graph: Graph, values: Floats, consensus: Floats, gold: Floats, taught: Mask) -> Floats:
    """Read each report back along its worker's line, and weigh it by how closely they keep to that line."""
    rows, centre = taught[graph.task], float(np.median(gold[taught]))
    if rows.sum() < FEWEST:
        return consensus
    lines = _worker_lines(graph.select(rows), values[rows] - centre, gold[graph.task[rows]] - centre)
    level, gain, variance = (each[graph.worker] for each in lines)
    precision = graph.task_sums(gain**2 / variance)
    found = centre + graph.task_sums(gain * (values - centre - level) / variance) / np.maximum(
        precision, 1e-200
    )
    return np.where(precision > 0, found, consensus)


def _worker_lines(graph: Graph, values: Floats, truths: Floats) -> tuple[Floats, Floats, Floats]:
    """Each worker's level, gain and variance in `value = level + gain * truth`, shrunk to the crowd's."""
    worker, active = graph.worker, graph.per_worker > 0
    level, gain = np.zeros(graph.workers), np.ones(graph.workers)
    for _ in range(4):
        for figure, term in ((gain, truths), (level, np.ones_like(truths))):
            misses = values - level[worker] - gain[worker] * truths
            squares = graph.worker_sums(misses**2) + PRIOR_REPORTS * np.mean(misses**2)
            variance = squares / (graph.per_worker + PRIOR_REPORTS) + FLOOR
            leverage = graph.worker_sums(term**2) + FLOOR
            own, doubt = figure + graph.worker_sums(misses * term) / leverage, variance / leverage
            crowd = np.average(own[active], weights=1 / (doubt[active] + np.median(doubt[active])))
            figure[:] = crowd
            figure[active] += shrink(own[active] - crowd, doubt[active])[0]
    return level, gain, variance
