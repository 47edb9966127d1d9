"""The usual methods for numbers, as published. They read each report as a noisy number."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.model import Estimate, Numbers
from hushstat.crowd.methods.weighted import FLOOR, log_weights, medians, settle, summarise, undo_lean

GTM_ALPHA, GTM_BETA = 10, 10  # the prior on a worker's variance; that on a standardised truth is N(0, 1)


def mean(data: Numbers) -> Estimate:
    return summarise(data.graph, data.values, _means(data), np.ones_like(data.values))


def median(data: Numbers) -> Estimate:
    truths = medians(data.graph, data.values)
    estimate = summarise(data.graph, data.values, truths, np.ones_like(data.values), widen=np.sqrt(np.pi / 2))
    undo_lean(estimate, data, np.sign)
    return estimate


def crh(data: Numbers) -> Estimate:
    """Li et al. (SIGMOD 2014), with the squared loss over each task's spread."""
    spread = _spreads(data)[data.graph.task]
    return _reweighted(
        data, _means(data), lambda squares: log_weights(data.graph.worker_means(squares / spread))
    )


def catd(data: Numbers) -> Estimate:
    """Li et al. (PVLDB 2014): trust a worker as far as the upper confidence limit of their variance."""
    quantiles = chdtri(data.graph.per_worker, 0.975)  # 2.5% of the distribution lies below
    start = medians(data.graph, data.values)  # from the means, wild values would taint the honest workers
    return _reweighted(
        data, start, lambda squares: quantiles / np.maximum(data.graph.worker_sums(squares), FLOOR)
    )


def gtm(data: Numbers) -> Estimate:
    """Zhao and Han (QDB 2012): Gaussian errors with one variance a worker, on tasks standardised apart."""
    graph, centres, spreads = data.graph, _means(data), _spreads(data)
    scores = (data.values - centres[graph.task]) / spreads[graph.task]

    def precisions(truths: Floats) -> Floats:
        squares = graph.worker_sums((scores - truths[graph.task]) ** 2)
        return (2 * (GTM_ALPHA + 1) + graph.per_worker) / (2 * GTM_BETA + squares)

    def step(truths: Floats) -> Floats:
        weights = precisions(truths)[graph.worker]
        return graph.task_sums(scores * weights) / (1 + graph.task_sums(weights))

    truths = settle(step, np.zeros(graph.tasks))
    return _with_weights(data, centres + truths * spreads, precisions(truths))


def _reweighted(data: Numbers, start: Floats, weigh: Callable[[Floats], Floats]) -> Estimate:
    """Alternate weighted means with weights by worker, which `weigh` gives from squared residuals."""
    graph = data.graph

    def weights(truths: Floats) -> Floats:
        return weigh((data.values - truths[graph.task]) ** 2)

    truths = settle(lambda truths: graph.task_means(data.values, weights(truths)[graph.worker]), start)
    return _with_weights(data, truths, weights(truths))


def _with_weights(data: Numbers, truths: Floats, weights: Floats) -> Estimate:
    estimate = summarise(data.graph, data.values, truths, weights[data.graph.worker])
    estimate.workers["weight"] = weights
    return estimate


def _means(data: Numbers) -> Floats:
    return data.graph.task_means(data.values, np.ones_like(data.values))


def _spreads(data: Numbers) -> Floats:
    squares = (data.values - _means(data)[data.graph.task]) ** 2
    return np.maximum(np.sqrt(data.graph.task_means(squares, np.ones_like(squares))), FLOOR)
