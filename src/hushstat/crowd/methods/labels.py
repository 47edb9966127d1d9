"""Majority vote and Dawid-Skene, and what they share with `bayes`. A tie goes to the first label."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.model import Estimate, Graph, Labels
from hushstat.crowd.methods.proportions import HitRates, hit_rates

MAX_ROUNDS = 100
SETTLED = 1e-4  # the mean change in a task's probabilities


class Votes:
    """Reports as a sparse table of tasks by answers. An answer is a worker and a label that they reported."""

    def __init__(self, data: Labels, weights: Floats | None = None) -> None:
        self.graph, self.labels, self.gold = data.graph, len(data.channel), data.gold
        self.weights = np.ones(len(data.columns)) if weights is None else weights  # by report
        answers, self.answer = np.unique(data.graph.worker * self.labels + data.columns, return_inverse=True)
        self.worker, self.label = np.divmod(answers, self.labels)
        self.table = csr_array(
            (self.weights, (data.graph.task, self.answer)), (data.graph.tasks, len(answers))
        )
        self.by_answer = self.table.T
        self.by_worker = _adder(self.worker, data.graph.workers)
        self.by_label = _adder(self.label, self.labels)

    def counts(self) -> Floats:
        """By task and label."""
        counts: Floats = (self.table @ self.by_label.T).toarray()
        return counts

    def shares(self) -> Floats:
        return normalised(self.counts() + 1e-12)

    def with_gold(self, truths: Floats) -> Floats:
        if self.gold is None:
            return truths
        return np.where(np.isnan(self.gold)[:, None], truths, self.gold[:, None] == np.arange(self.labels))

    def solve(self, chances: Callable[[Floats], Floats], prior_tasks: float) -> Floats:
        """Expectation-maximisation. `chances` turns counts by answer and truth into probabilities.

        Gold teaches the counts. The truths that come back are those of the reports, for gold tasks too.
        """
        truths, reported = self.shares(), (self.graph.per_task > 0).astype(np.float64)
        for _ in range(MAX_ROUNDS):
            taught = self.with_gold(truths)
            logs = self.table @ np.log(chances(self.by_answer @ taught))
            logs += np.log(reported @ taught + prior_tasks)
            before, truths = truths, from_logs(logs)
            if np.abs(truths - before).sum() < SETTLED * len(truths):
                break
        return truths


def majority(data: Labels) -> Estimate:
    return estimate_from(data, Votes(data).shares())


def dawid_skene(data: Labels) -> Estimate:
    """Dawid and Skene (1979): a free confusion table for each worker."""
    votes = Votes(data)

    def chances(counts: Floats) -> Floats:
        counts = np.maximum(counts, 1e-10)
        confusions: Floats = counts / (votes.by_worker @ counts)[votes.worker]
        return confusions

    return estimate_from(data, votes.solve(chances, 1e-10))


def estimate_from(data: Labels, truths: Floats, probabilities: Floats | None = None) -> Estimate:
    """`truths` is by task and label. The `probabilities`, if given, are more careful ones."""
    graph, winners = data.graph, truths.round(9).argmax(axis=1)
    sure = (truths if probabilities is None else probabilities)[np.arange(graph.tasks), winners]
    right = truths[graph.task, data.columns]
    if data.gold is not None:
        right = np.where(np.isnan(data.gold[graph.task]), right, data.gold[graph.task] == data.columns)
    hits = (data.columns == winners[graph.task]) + 0.0
    return label_estimate(graph, winners, sure, hits, right, hit_rates(data.channel))


def label_estimate(
    graph: Graph, winners: Ints, sure: Floats, hits: Floats, right: Floats, rates: HitRates
) -> Estimate:
    """By report: `hits` is whether it favours the winner, and `right` its chance to favour the truth."""
    agreement = rates.share(graph.task_sums(hits), graph.per_task).clip(0, 1).round(4)
    matches = graph.worker_sums(right)
    low, high = rates.interval(matches, graph.per_worker)
    return Estimate(
        {"truth": winners, "probability": sure.round(9), "agreement": agreement},
        {
            "quality": rates.share(matches, graph.per_worker).clip(0, 1),
            "quality_low": low,
            "quality_high": high,
        },
    )


def from_logs(logs: Floats) -> Floats:
    """Probabilities by row, in place."""
    logs -= np.ascontiguousarray(logs.T).max(axis=0)[:, None]
    return normalised(np.exp(np.maximum(logs, -200, out=logs), out=logs))


def _adder(groups: np.ndarray, count: int) -> csr_array:
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))


def normalised(rows: Floats) -> Floats:
    rows /= (rows @ np.ones(rows.shape[1]))[:, None]
    return rows
