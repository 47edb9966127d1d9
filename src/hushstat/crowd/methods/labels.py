"""Methods for labels: majority vote, Dawid-Skene and `bayes`. A tie goes to the first label."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.model import Estimate, Labels
from hushstat.errors import InputError

MAX_ROUNDS = 100
SETTLED = 1e-4  # the mean change in a task's probabilities
MAX_CELLS = 200_000_000
SKILL_REPORTS = 12  # how many clear reports it takes for a worker's skill to count as much as the crowd's
CONFUSION_REPORTS = 1.5  # the same for their own confusions, per label
CROWD_REPORTS = 50  # the same for the crowd's confusions, against a worker who is right three times in four
PRIOR_TASKS = 5  # imaginary tasks with each label, against a lopsided prior learnt from noise


class Votes:
    """Reports as a sparse table of tasks by answers. An answer is a worker and a label that they reported."""

    def __init__(self, data: Labels) -> None:
        self.graph, self.labels = data.graph, len(data.channel)
        answers, positions = np.unique(data.graph.worker * self.labels + data.columns, return_inverse=True)
        if (len(answers) + data.graph.tasks) * self.labels > MAX_CELLS:
            raise InputError("There are too many labels for this many workers and tasks. Split the tasks up.")
        self.worker, self.label = np.divmod(answers, self.labels)
        self.table = csr_array(
            (np.ones(len(positions)), (data.graph.task, positions)), (data.graph.tasks, len(answers))
        )
        self.by_worker = _adder(self.worker, data.graph.workers)
        self.by_label = _adder(self.label, self.labels)

    def shares(self) -> Floats:
        return _normalised((self.table @ self.by_label.T).toarray() + 1e-12)

    def solve(self, chances: Callable[[Floats], Floats], prior_tasks: float) -> Floats:
        """Expectation-maximisation. `chances` turns counts by answer and truth into probabilities."""
        truths, reported = self.shares(), (self.graph.per_task > 0).astype(np.float64)
        for _ in range(MAX_ROUNDS):
            logs = self.table @ np.log(chances(self.table.T @ truths))
            logs += np.log(reported @ truths + prior_tasks)
            logs -= np.ascontiguousarray(logs.T).max(axis=0)[:, None]
            before, truths = truths, _normalised(np.exp(np.maximum(logs, -200, out=logs), out=logs))
            if np.abs(truths - before).sum() < SETTLED * len(truths):
                break
        return truths

    def agreement(self, truths: Floats) -> Floats:
        """The share of each worker's reports that match the truth."""
        counts = self.table.T @ truths
        matches: Floats = self.by_worker @ counts[np.arange(len(counts)), self.label]
        return matches / self.graph.per_worker


def majority(data: Labels) -> Estimate:
    votes = Votes(data)
    return _estimate(votes, votes.shares(), data.channel)


def dawid_skene(data: Labels) -> Estimate:
    """Dawid and Skene (1979): a free confusion table for each worker."""
    votes = Votes(data)

    def chances(counts: Floats) -> Floats:
        counts = np.maximum(counts, 1e-10)
        confusions: Floats = counts / (votes.by_worker @ counts)[votes.worker]
        return confusions

    return _estimate(votes, votes.solve(chances, 1e-10), data.channel)


def bayes_labels(data: Labels) -> Estimate:
    """Each worker's confusions, through the known channel, lean on their skill and on the crowd's."""
    votes, channel = Votes(data), data.channel
    labels, answers = votes.labels, np.arange(len(votes.label))
    least, most = channel.min(axis=0), channel.max(axis=0)  # no worker can make a report rarer or commoner
    dilution = 1 / max(float(np.mean(most - least)), 1e-6) ** 2  # reports that tell as much as one clear one
    start = np.where(np.eye(labels), 0.75, 0.25 / (labels - 1))
    crowd = start

    def chances(counts: Floats) -> Floats:
        nonlocal crowd
        totals, pooled = votes.by_worker @ counts, (votes.by_label @ counts).T  # [truth, report]
        for _ in range(5):
            crowd = _normalised(
                crowd * ((pooled / (crowd @ channel)) @ channel.T) + CROWD_REPORTS * dilution * start
            )
        usual = crowd @ channel
        right = np.diagonal(usual)
        matches = votes.by_worker @ counts[answers, votes.label]
        skill = (matches - totals @ right) / (data.graph.per_worker + SKILL_REPORTS * dilution)
        hits = np.clip(right + skill[:, None], least + 0.01 * (most - least), most - 0.01 * (most - least))
        expected = usual.T[votes.label] * ((1 - hits) / (1 - right))[votes.worker]
        expected[answers, votes.label] = hits[votes.worker, votes.label]
        weight = CONFUSION_REPORTS * labels * dilution
        own = (counts + weight * expected) / (totals + weight)[votes.worker]
        possible: Floats = np.clip(own, least[votes.label, None], most[votes.label, None])
        return possible

    prior_tasks = 1 + PRIOR_TASKS * (dilution - 1) / float(data.graph.per_task.mean())
    return _estimate(votes, votes.solve(chances, prior_tasks), channel)


def _estimate(votes: Votes, truths: Floats, channel: Floats) -> Estimate:
    """A worker's quality is how often their own reading is right, with the channel's lies taken out."""
    kept = float(np.trace(channel)) / len(channel)
    lie = (1 - kept) / (len(channel) - 1)
    quality = np.clip((votes.agreement(truths) - lie) / max(kept - lie, 1e-9), 0, 1)
    winners = truths.round(9).argmax(axis=1)
    return Estimate({"truth": winners, "probability": truths.max(axis=1).round(9)}, {"quality": quality})


def _adder(groups: np.ndarray, count: int) -> csr_array:
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))


def _normalised(rows: Floats) -> Floats:
    rows /= (rows @ np.ones(rows.shape[1]))[:, None]
    return rows
