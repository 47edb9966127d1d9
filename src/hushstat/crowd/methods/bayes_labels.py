"""`bayes` for labels: each worker's confusions, through the known channel, lean on the crowd's."""

from collections.abc import Iterator

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.ambiguity import with_ambiguity
from hushstat.crowd.methods.forgery import find_forgery
from hushstat.crowd.methods.labels import Votes, estimate_from, from_logs, normalised
from hushstat.crowd.methods.model import Estimate, Labels

SKILL_REPORTS = 12  # how many clear reports it takes for a worker's skill to count as much as the crowd's
CONFUSION_REPORTS = 1.5  # the same for their own confusions, per label
CROWD_REPORTS = 50  # the same for the crowd's confusions, against a worker who is right three times in four
PRIOR_TASKS = 5  # imaginary tasks with each label, against a lopsided prior learnt from noise
MODEL_DOUBT = 0.3  # the chance that the fitted confusions mislead, and equal votes are the better guide
CELLS_AT_ONCE = 200_000


class Confusions:
    """The chance of each answer under each truth, from the counts of answers by truth."""

    def __init__(self, votes: Votes, channel: Floats) -> None:
        self.votes, self.channel = votes, channel
        # No worker can make a report rarer or commoner than the channel does.
        self.least, self.most = channel.min(axis=0), channel.max(axis=0)
        # How many reports tell as much as one clear one.
        self.dilution = 1 / max(float(np.mean(self.most - self.least)), 1e-6) ** 2
        self.start = np.where(np.eye(votes.labels), 0.75, 0.25 / (votes.labels - 1))
        self.crowd = self.start  # [truth, reading]

    def __call__(self, counts: Floats) -> Floats:
        votes, channel = self.votes, self.channel
        pooled, imagined = (votes.by_label @ counts).T, CROWD_REPORTS * self.dilution * self.start
        for _ in range(5):
            self.crowd = normalised(self.crowd * ((pooled / (self.crowd @ channel)) @ channel.T) + imagined)
        self.counts, self.totals = counts, votes.by_worker @ counts
        self.matches = votes.by_worker @ counts[np.arange(len(counts)), votes.label]
        return self._chances(votes.label, counts, self.totals[votes.worker], self.matches[votes.worker])

    def without_own(self, rows: Ints, truths: Floats) -> Floats:
        """The same by report, as the worker's other reports have it. No report vouches for itself."""
        votes, answer = self.votes, self.votes.answer[rows]
        own = truths[votes.graph.task[rows]] * votes.weights[rows, None]
        label, worker = votes.label[answer], votes.worker[answer]
        matches = self.matches[worker] - own[np.arange(len(rows)), label]
        return self._chances(label, (self.counts[answer] - own).clip(0), self.totals[worker] - own, matches)

    def _chances(self, label: Ints, counts: Floats, totals: Floats, matches: Floats) -> Floats:
        least, most, usual = self.least, self.most, self.crowd @ self.channel
        right, rows, labels = np.diagonal(usual), np.arange(len(label)), len(usual)
        skill = (matches - totals @ right) / (totals @ np.ones(labels) + SKILL_REPORTS * self.dilution)
        hits = np.clip(right + skill[:, None], least + 0.01 * (most - least), most - 0.01 * (most - least))
        expected = usual.T[label] * ((1 - hits) / (1 - right))
        expected[rows, label] = hits[rows, label]
        weight = CONFUSION_REPORTS * labels * self.dilution
        own = (counts + weight * expected) / (totals + weight)
        possible: Floats = np.clip(own, least[label, None], most[label, None])
        return possible


def bayes_labels(data: Labels) -> Estimate:
    graph, most = data.graph, data.channel.max(axis=0)
    honest = (
        np.ones(graph.workers) if most.min() == 1 else 1 - find_forgery(graph, data.columns, most).workers
    )
    votes = Votes(data, honest[graph.worker])
    confusions = Confusions(votes, data.channel)
    prior_tasks = 1 + PRIOR_TASKS * (confusions.dilution - 1) / float(graph.per_task.mean())
    truths = votes.solve(confusions, prior_tasks)
    taught = votes.with_gold(truths)
    confusions(votes.by_answer @ taught)
    prior = taught[graph.per_task > 0].sum(axis=0) + prior_tasks

    def chances(rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        size = CELLS_AT_ONCE // votes.labels
        for start in range(0, len(rows), size):
            yield rows[start : start + size], confusions.without_own(rows[start : start + size], taught)

    careful = with_ambiguity(data, votes.weights, chances, prior / prior.sum(), confusions.crowd)
    # Under noise a vote is a poor judge, and the known channel makes most of the errors.
    doubt = MODEL_DOUBT / confusions.dilution
    careful = np.minimum(careful, (1 - doubt) * careful + doubt * _by_equal_votes(votes))
    estimate = estimate_from(data, truths, careful)
    estimate.workers = {name: column * honest for name, column in estimate.workers.items()}
    return estimate


def _by_equal_votes(votes: Votes) -> Floats:
    """Probabilities if all workers were equally good, and all labels equally common and equally mistaken.

    Fitted confusions can feed on themselves, until a few workers outvote the rest on a whole class of tasks.
    """
    counts = votes.counts()
    right = (counts.max(axis=1).sum() + 1) / (counts.sum() + votes.labels)
    return from_logs(counts * np.log(right * (votes.labels - 1) / (1 - right)))
