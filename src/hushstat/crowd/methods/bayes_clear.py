"""`bayes` for clear numbers: Student's t errors with a width for each worker, fitted by variational Bayes.

Without noise to blur them, truths need no grid. How heavy the tails are is chosen from the residuals.
"""

import numpy as np
from scipy.special import stdtrit

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.baselines import catd
from hushstat.crowd.methods.model import Estimate, Graph, Numbers
from hushstat.crowd.methods.weighted import FLOOR, summarise, typical_size

PRIOR_REPORTS = 2  # a worker's width leans this much on those of workers about as active
LIGHT_TAILS, HEAVY_TAILS = 30, 2  # degrees of freedom
KURTOSES = (10, 20)  # of the residuals: light tails up to the first, heavy ones from the second
MAX_ROUNDS = 30


def bayes_clear(graph: Graph, values: Floats) -> Estimate:
    # Between a task's two middle values a heavy-tailed fit would take a side by chance: track records decide.
    lower, upper = graph.task_medians(values)
    start = np.clip(catd(Numbers(graph, values)).tasks["truth"], lower, upper)
    truths, variances, weights = _fit(graph, values, start, LIGHT_TAILS)
    # Gross errors stand out either from all the residuals, or from those of their own worker.
    shared = graph.per_task[graph.task] > 1
    middles = (lower + upper) / 2
    residuals = values - middles[graph.task], (values - truths[graph.task]) / np.sqrt(variances[graph.worker])
    kurtosis = max(_kurtosis(each[shared]) for each in residuals)
    freedom = float(np.exp(np.interp(kurtosis, KURTOSES, np.log([LIGHT_TAILS, HEAVY_TAILS]))))
    if kurtosis > KURTOSES[0]:
        truths, variances, weights = _fit(graph, values, start, freedom)
    estimate = summarise(graph, values, truths, weights)
    if shared.any():
        # Widths learnt from few reports leave the truth less sure than the weights alone say.
        evidence = np.round(graph.task_means(graph.per_worker[graph.worker] + PRIOR_REPORTS + 0.0, weights))
        degrees, positions = np.unique(np.clip(evidence, 1, freedom), return_inverse=True)
        half = stdtrit(degrees, 0.975)[positions] / np.sqrt(graph.task_sums(weights))
        estimate.tasks |= {"truth_low": truths - half, "truth_high": truths + half}
    return estimate


def _fit(graph: Graph, values: Floats, truths: Floats, freedom: float) -> tuple[Floats, Floats, Floats]:
    """Truths, each worker's variance and each report's weight."""
    activity = np.unique(np.log2(graph.per_worker).astype(np.int64) // 2, return_inverse=True)[1]
    prior = variances = np.full(graph.workers, (2 * typical_size(values - truths[graph.task])) ** 2)
    doubts = np.zeros(graph.tasks)
    for _ in range(MAX_ROUNDS):
        # The truth's own variance counts, or one worker could agree with it ever better by dominating it.
        squares = (values - truths[graph.task]) ** 2 + doubts[graph.task]
        sums = graph.worker_sums(squares * (freedom + 1) / (freedom + squares / variances[graph.worker]))
        variances = (sums + PRIOR_REPORTS * prior) / (graph.per_worker + PRIOR_REPORTS) + FLOOR
        prior = (np.bincount(activity) / np.bincount(activity, 1 / variances))[activity]
        weights = (freedom + 1) / (freedom * variances[graph.worker] + squares)
        doubts = 1 / graph.task_sums(weights)
        before, truths = truths, graph.task_sums(weights * values) * doubts
        if np.mean(np.abs(truths - before) / np.sqrt(doubts)) < 0.002:
            break
    return truths, variances, weights


def _kurtosis(residuals: Floats) -> float:
    squares = residuals**2
    return float(np.mean((squares / squares.mean()) ** 2)) if squares.sum() > FLOOR else 0.0
