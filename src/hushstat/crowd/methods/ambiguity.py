"""Probabilities that allow for workers going wrong together.

If errors were independent, ten votes would make any label all but certain. But some photos look like either
of two breeds. On such an ambiguous task each worker sees the rival label with a chance d, and the task's true
label is as uncertain as that:

    P(answer) = (1 - d) P(answer | label) + d P(answer | rival)        P(truth = rival) = d

The share of ambiguous tasks is fitted, and is near zero for a crowd whose errors are independent.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.labels import from_logs, normalised
from hushstat.crowd.methods.model import Labels

SHARES = np.array([0.001, 0.03, 0.07, 0.12, 0.2, 0.3, 0.45])  # of the tasks that are ambiguous
DOUBTS = (0.2, 0.4)  # d
RIVALS = 2  # for each label: those that it is most often taken for
LEANINGS = (0, 0.2, 0.45)  # of each worker's confusions towards the crowd's, if records promise too much
TRIAL_CELLS = 40_000
# Tasks that mislead nearly everybody leave no trace in the reports. Their share is assumed, from the shares
# of wrong readings and of ambiguous tasks that do show. Gold replaces the assumption with a measurement.
UNSEEN_BY_WRONG, UNSEEN_BY_AMBIGUOUS = 0.06, 0.25

# For some reports in the order of their tasks, in blocks: their positions, and their chances under each
# truth.
Blocks = Iterable[tuple[Ints, Floats]]


def with_ambiguity(
    data: Labels, weights: Floats, chances: Callable[[Ints], Blocks], prior: Floats, crowd: Floats
) -> Floats:
    """Probabilities by task and label. `weights` is by report, and `crowd` holds the crowd's confusions."""
    graph, labels, plain = data.graph, len(prior), np.eye(len(prior))
    mistakes, usual = crowd * (1 - plain), (crowd @ data.channel).T
    rivals = np.argsort(-mistakes, axis=1)[:, : min(RIVALS, labels - 1)]
    odds = normalised(np.take_along_axis(mistakes, rivals, axis=1))
    # A row for each kind of task, clear ones first: the chance that it is seen as each label.
    kinds = csr_array(np.vstack([plain, *((1 - d) * plain + d * plain[r] for r in rivals.T for d in DOUBTS)]))
    ambiguous = np.concatenate([prior * each / len(DOUBTS) for each in odds.T for _ in DOUBTS])

    def likelihood(blocks: Blocks, leaning: float, stride: int) -> Floats:
        """By task and kind, as logarithms."""
        logs = np.zeros(((graph.tasks - 1) // stride + 1, kinds.shape[0]))
        for rows, table in blocks:
            table = (1 - leaning) * table + leaning * usual[data.columns[rows]]
            task = graph.task[rows] // stride
            starts = np.append(0, np.cumsum(np.bincount(task - task[0])))
            adder = csr_array((weights[rows], np.arange(len(rows)), starts))
            logs[task[0] : task[-1] + 1] += adder @ np.log(kinds @ table.T).T
        return logs

    def kind_prior(share: float) -> Floats:
        return np.append((1 - share) * prior, share * ambiguous)

    order = np.argsort(graph.task, kind="stable")
    stride = min(len(order) * labels // TRIAL_CELLS + 1, graph.tasks // 100 + 1)
    sample = list(chances(order[graph.task[order] % stride == 0]))
    priors, scores = np.column_stack([kind_prior(share) for share in SHARES]), []
    for leaning in LEANINGS:
        logs = likelihood(sample, leaning, stride)
        peaks = logs.max(axis=1, keepdims=True)
        scores.append((np.log(np.exp(logs - peaks) @ priors) + peaks).sum(axis=0))
    belief = from_logs(np.reshape(scores, (1, -1))).reshape(len(LEANINGS), -1)
    leaning, share = float(belief.sum(axis=1) @ LEANINGS), float(belief.sum(axis=0) @ SHARES)
    logs = likelihood(sample if stride == 1 else chances(order), leaning, 1)
    seen = from_logs(logs + np.log(kind_prior(share))) @ kinds
    unseen = UNSEEN_BY_WRONG * float(prior @ mistakes.sum(axis=1)) + UNSEEN_BY_AMBIGUOUS * share
    probabilities: Floats = (1 - unseen) * seen + unseen * seen @ normalised(mistakes)
    return probabilities
