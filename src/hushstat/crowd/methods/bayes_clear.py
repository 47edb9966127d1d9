"""`bayes` for clear numbers, fitted by variational Bayes:

    reading = truth + the worker's offset + the worker's width * Student's t

Without noise to blur them, truths need no grid. How heavy the tails are is chosen from the residuals.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hushstat.crowd.arrays import Floats, Mask
from hushstat.crowd.methods.baselines import catd
from hushstat.crowd.methods.model import CONTESTED_SHARE, Estimate, Graph, Numbers
from hushstat.crowd.methods.shrinkage import shrink
from hushstat.crowd.methods.weighted import DEVIATIONS_IN_A_MEDIAN, FLOOR, summarise, typical_size

PRIOR_REPORTS = 2  # a worker's width leans this much on those of workers about as active
LIGHT_TAILS, HEAVY_TAILS = 30, 2  # degrees of freedom
KURTOSES = (10, 20)  # of the residuals: light tails up to the first, heavy ones from the second
MAX_ROUNDS = 30
NEWCOMER = 4  # reports
FAR = 6  # typical errors
STEADY = 0.15  # offsets are corrected if they make up this share of the typical squared residual


class Fit(NamedTuple):
    truths: Floats
    variances: Floats  # by worker
    offsets: Floats  # by worker
    weights: Floats  # by report
    freedom: float


def bayes_clear(graph: Graph, values: Floats) -> Estimate:
    found = fit_clear(graph, values)
    estimate = summarise(graph, values, found.truths, found.weights)
    estimate.workers["offset"] = found.offsets
    residuals = values - found.truths[graph.task]
    if graph.per_task.max() > 1:
        half = _half_widths(graph, residuals, found)
        estimate.tasks |= {"truth_low": found.truths - half, "truth_high": found.truths + half}
    estimate.tasks["contested"] = _contested(graph, residuals)
    return estimate


def fit_clear(graph: Graph, values: Floats) -> Fit:
    # Between a task's two middle values a heavy-tailed fit would take a side by chance: track records decide.
    lower, upper = graph.task_medians(values)
    start = np.clip(catd(Numbers(graph, values)).tasks["truth"], lower, upper)
    found = _fit(graph, values, start, LIGHT_TAILS)
    # Gross errors stand out either from all the residuals, or from those of their own worker.
    shared = graph.per_task[graph.task] > 1
    residuals = (
        values - ((lower + upper) / 2)[graph.task],
        (values - found.truths[graph.task]) / np.sqrt(found.variances[graph.worker]),
    )
    kurtosis = max(_kurtosis(each[shared]) for each in residuals)
    if kurtosis > KURTOSES[0]:
        freedom = float(np.exp(np.interp(kurtosis, KURTOSES, np.log([LIGHT_TAILS, HEAVY_TAILS]))))
        found = _fit(graph, values, start, freedom)
    offsets, doubts = _offsets(graph, values - found.truths[graph.task], found.weights)
    if np.mean(((offsets**2 + doubts) / found.variances).clip(0, 1)[graph.worker]) > STEADY:
        found = _fit(graph, values, found.truths, found.freedom, with_offsets=True)
    return found


def _fit(graph: Graph, values: Floats, truths: Floats, freedom: float, with_offsets: bool = False) -> Fit:
    activity = np.unique(np.log2(graph.per_worker.clip(1)).astype(np.int64) // 2, return_inverse=True)[1]
    prior = variances = np.full(graph.workers, (2 * typical_size(values - truths[graph.task])) ** 2)
    offsets: Floats = np.zeros(graph.workers)
    unsure: Floats | float = 0
    doubts, corrected = np.zeros(graph.tasks), values
    for _ in range(MAX_ROUNDS):
        # The truth's own variance counts, or one worker could agree with it ever better by dominating it.
        squares = (corrected - truths[graph.task]) ** 2 + doubts[graph.task] + unsure
        sums = graph.worker_sums(squares * (freedom + 1) / (freedom + squares / variances[graph.worker]))
        variances = (sums + PRIOR_REPORTS * prior) / (graph.per_worker + PRIOR_REPORTS) + FLOOR
        prior = (np.bincount(activity) / np.bincount(activity, 1 / variances))[activity]
        weights = (freedom + 1) / (freedom * variances[graph.worker] + squares)
        if with_offsets:
            offsets, offset_doubts = _offsets(graph, values - truths[graph.task], weights)
            corrected, unsure = values - offsets[graph.worker], offset_doubts[graph.worker]
        doubts = 1 / np.maximum(graph.task_sums(weights), 1e-200)
        before, truths = truths, graph.task_sums(weights * corrected) * doubts
        if np.mean(np.abs(truths - before) / np.sqrt(doubts)) < 0.002:
            break
    return Fit(truths, variances, offsets, weights, freedom)


def _offsets(graph: Graph, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each worker's steady offset, and the variance of that estimate."""
    variances = 1 / np.maximum(graph.worker_sums(weights), 1e-200)
    return shrink(graph.worker_sums(weights * residuals) * variances, variances)


def _half_widths(graph: Graph, residuals: Floats, found: Fit) -> Floats:
    """How far from each truth another crowd like this one might put it."""
    weights, errors = found.weights, np.abs(residuals - found.offsets[graph.worker])
    # Widths learnt from few reports leave the truth less sure than the weights alone say.
    evidence = np.round(graph.task_means(graph.per_worker[graph.worker] + PRIOR_REPORTS + 0.0, weights))
    degrees, positions = np.unique(np.clip(evidence, 1, found.freedom), return_inverse=True)
    # Workers who copy each other look more precise than they are, and on a hard task everyone is further off
    # than their record says. So claim no more than a plain mean of the task's typical errors would.
    plain = (DEVIATIONS_IN_A_MEDIAN * graph.task_medians(errors)[1]) ** 2 / graph.per_task
    shared = np.mean(_offsets(graph, residuals, weights)[0] ** 2) / graph.workers
    variances = np.maximum(1 / graph.task_sums(weights), plain) + shared
    half: Floats = stdtrit(degrees, 0.975)[positions] * np.sqrt(variances)
    # A newcomer's report that nobody checks may be as far off as other newcomers' are.
    new, alone = graph.per_worker[graph.worker] <= NEWCOMER, graph.per_task[graph.task] == 1
    if (new & ~alone).any():
        unchecked = graph.task[new & alone]
        half[unchecked] = np.maximum(half[unchecked], np.quantile(errors[new & ~alone], 0.95))
    return half


def _contested(graph: Graph, residuals: Floats) -> Mask:
    """The tasks on which a second camp stands far to one side, by the measure of the crowd's usual errors."""
    sides = np.sign(residuals) * (np.abs(residuals) > FAR * typical_size(residuals))
    camp = np.abs(graph.task_sums(sides))
    contested: Mask = camp > CONTESTED_SHARE * graph.per_task + np.sqrt(graph.per_task)
    return contested


def _kurtosis(residuals: Floats) -> float:
    squares = residuals**2
    return float(np.mean((squares / squares.mean()) ** 2)) if squares.sum() > FLOOR else 0.0
