"""The spread of the answers on each task, where there is no one truth. Every worker counts the same."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.deconvolution import deconvolve
from hushstat.crowd.methods.label_shares import label_shares
from hushstat.crowd.methods.many_labels import CELLS_AT_ONCE, LabelSets
from hushstat.crowd.methods.model import Z95, Graph
from hushstat.crowd.methods.proportions import HitRates
from hushstat.crowd.methods.worker_classes import bells

QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
SMOOTHNESS = (0.02, 0.06)  # widths of the bells from which a smooth distribution is built
ROUGHNESS = 0.1  # the variance of a level's share before any report is seen, as a multiple of that share
TASKS_AT_ONCE = 64


class Figures(NamedTuple):
    """Estimates with their 95% intervals, each by task and statistic."""

    estimate: Floats
    low: Floats
    high: Floats


def survey_labels(data: LabelSets) -> Figures:
    """By task and label. An interval rests on its own label's count alone."""
    graph, found = data.graph, np.empty((3, data.graph.tasks, data.labels))
    for first, counts in graph.counts_in_blocks(data.columns, data.width, CELLS_AT_ONCE // data.width + 1):
        for task, hits in enumerate(data.hits(counts.astype(np.float64)), first):
            reports = graph.per_task[task : task + 1]
            found[:, task] = label_shares(hits, reports[0], data.rates), *data.rates.interval(hits, reports)
    return _figures(found)


def survey_clear(graph: Graph, values: Floats, edges: Floats) -> Figures:
    """The mean, the `QUANTILES`, and the share in each bin. A value on an edge belongs to the bin above."""
    count, ones = graph.per_task[:, None], np.ones_like(values)
    mean = graph.task_means(values, ones)[:, None]
    squares = graph.task_sums((values - mean[graph.task, 0]) ** 2)[:, None]
    freedom = np.maximum(count - 1, 1)
    half = np.where(count > 1, stdtrit(freedom, 0.975) * np.sqrt(squares / freedom / count), np.nan)

    ordered, starts = values[np.lexsort((values, graph.task))], np.cumsum(count)[:, None] - count
    reach = Z95 * np.sqrt(count * QUANTILES * (1 - QUANTILES)) + 0.5
    ranks = np.ceil([count * QUANTILES + step - 1e-9 for step in (0, -reach, reach)])
    quantiles = ordered[starts + np.clip(ranks, 1, count).astype(np.int64) - 1]

    hits = graph.counts(_bins(values, edges), len(edges) - 1).astype(np.float64)
    shares = [hits / count, *HitRates().interval(hits, count)]
    return _figures(np.concatenate([[mean, mean - half, mean + half], quantiles, shares], axis=2))


def survey_private(
    graph: Graph, columns: Ints, channel: Floats, values: Floats, edges: Floats, usual: list[Ints]
) -> Figures:
    """The same from randomised numbers. `values` is by level; `usual` holds sets of levels, such as the whole
    numbers, to which the answers may be confined."""
    levels = np.linspace(0, 1, len(channel))
    bases = [bells(np.linspace(0, 1, round(1 / width) + 1), levels, width) for width in SMOOTHNESS]
    bases += [np.eye(len(levels))[each] for each in usual]
    bins = _bins(values, edges) == np.arange(len(edges) - 1)[:, None]
    # Each figure is a weighted sum of the levels' shares. Quantiles follow from the share up to each level.
    sums = np.vstack([values, bins, np.tri(len(levels))])
    found = np.empty((3, graph.tasks, 1 + len(QUANTILES) + len(bins)))
    for first, counts in graph.counts_in_blocks(columns, channel.shape[1], TASKS_AT_ONCE):
        for task, shares in enumerate(deconvolve(counts, channel, bases).shares, first):
            centres = sums @ shares
            steps, errors = _posterior(sums - centres[:, None], shares, channel, counts[task - first])
            centres[0] += steps[0]  # smoothing helps a histogram, but would bias the mean
            mean, in_bins, up_to = np.split(centres + Z95 * errors * np.c_[[0, -1, 1]], [1, 1 + len(bins)], 1)
            # The quantile is lowest when the share up to each level is highest.
            rising = [up_to[0], np.maximum.accumulate(up_to[2]), np.minimum.accumulate(up_to[1, ::-1])[::-1]]
            quantiles = [values.take(np.searchsorted(each, QUANTILES), mode="clip") for each in rising]
            found[:, task] = np.hstack([mean.clip(values[0], values[-1]), quantiles, in_bins.clip(0, 1)])
    return _figures(found)


def _posterior(sums: Floats, shares: Floats, channel: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """For weighted sums of the shares: how far a normal approximation to the posterior moves each, and its
    standard error.

    The prior lets every level's share be far off, so detail that the reports cannot show widens the interval.
    """
    prior, ratios = ROUGHNESS * (shares + 0.2 / len(shares)), channel / (shares @ channel)
    information = counts.sum() * ratios @ channel.T + np.diag(1 / prior)
    solved = np.linalg.solve(information, sums.T).T
    return solved @ (ratios @ counts - counts.sum()), np.sqrt((sums * solved).sum(axis=1).clip(0))


def _bins(values: Floats, edges: Floats) -> Ints:
    return np.searchsorted(edges[1:-1] - 1e-9 * np.diff(edges)[1:], values, side="right")


def _figures(found: Floats) -> Figures:
    estimate, low, high = found
    return Figures(estimate, np.minimum(low, estimate), np.maximum(high, estimate))
