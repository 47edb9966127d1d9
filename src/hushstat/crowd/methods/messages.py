"""Belief propagation between tasks, whose truths lie on a grid, and workers, who each belong to a class.

The model is one table: likelihood[column, class, cell] is the chance of a report given the worker's class and
the task's truth. Each message leaves out the report that it travels along. Otherwise a worker would be
judged by a truth that their own report had pulled towards them.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.model import Graph, TruthPrior
from hushstat.crowd.methods.worker_classes import Classes
from hushstat.estimate.mixture import mixture_weights

BLOCK = 16_384  # reports handled at once: their likelihoods stay in the processor's cache
TINY = np.float32(1e-18)  # a floor that keeps products clear of slow subnormal numbers
SETTLED = 0.02  # stop when truths move by this share of their own uncertainty in a round
TRIAL_REPORTS = 50_000


class Network:
    """The reports, in blocks of neighbouring tasks, and within a block by column for one product each.

    `other` is by report: a chance that is added under every class and truth, for a report that may be a lie.
    """

    def __init__(self, graph: Graph, columns: Ints, other: Floats) -> None:
        self.graph, self.columns = graph, columns
        self.order = np.argsort(graph.task, kind="stable")
        self.blocks = []
        for start in range(0, len(columns), BLOCK):
            rows = self.order[start : start + BLOCK]
            rows[:] = rows[np.argsort(columns[rows].astype(np.int16), kind="stable")]
            present, firsts = np.unique(columns[rows], return_index=True)
            runs = list(zip(present.tolist(), pairwise([*firsts.tolist(), len(rows)]), strict=True))
            tasks = graph.task[rows]
            self.blocks.append((slice(start, start + BLOCK), runs, tasks, _adder(tasks - tasks.min())))
        self.worker = graph.worker[self.order]
        self.other = other[self.order, None].astype(np.float32)
        self.add_by_worker = _adder(self.worker, graph.workers)

    def _chances(self, likelihood: Floats, beliefs: Floats) -> Iterator[Floats]:
        """For each block: each report's chance under each truth, given the beliefs about its worker."""
        buffer = np.empty((min(BLOCK, len(beliefs)), likelihood.shape[2]), np.float32)
        for span, runs, tasks, _ in self.blocks:
            block, chances = beliefs[span], buffer[: len(tasks)]
            for column, (start, stop) in runs:
                np.dot(block[start:stop], likelihood[column], out=chances[start:stop])
            if self.other[span].any():
                chances += self.other[span]
            yield chances

    def task_evidence(self, likelihood: Floats, beliefs: Floats) -> Floats:
        """The likelihood of each task's reports for each cell, scaled to a largest value of 1."""
        logs = np.zeros((self.graph.tasks, likelihood.shape[2]), np.float32)
        for (_, _, tasks, adder), chances in zip(
            self.blocks, self._chances(likelihood, beliefs), strict=True
        ):
            first = tasks.min()
            logs[first : first + adder.shape[0]] += adder @ np.log(chances, out=chances)
        return relative(logs)

    def report_evidence(self, likelihood: Floats, beliefs: Floats, truths: Floats, judged: Floats) -> Floats:
        """The log chance of each report under each class of the table `judged`, by the others on its task."""
        evidence = np.empty((len(beliefs), judged.shape[1]), np.float32)
        for (span, runs, tasks, _), chances in zip(
            self.blocks, self._chances(likelihood, beliefs), strict=True
        ):
            others = np.divide(truths[tasks], chances, out=chances)
            block = evidence[span]
            for column, (start, stop) in runs:
                np.dot(others[start:stop], judged[column].T, out=block[start:stop])
            if self.other[span].any():
                block += self.other[span] * others.sum(axis=1, keepdims=True)
        return np.log(evidence, out=evidence)


class Propagation:
    """The beliefs so far."""

    truths: Floats  # [task, cell]
    workers: Floats  # [worker, class]
    sent: Floats  # the beliefs by report from which the truths were worked out
    settled: bool

    def __init__(self, network: Network, classes: Classes, prior: TruthPrior) -> None:
        self.network, self.prior = network, prior
        self.classes, self.likelihood = classes, _by_column(classes)
        self.beliefs = np.tile(classes.prior.astype(np.float32), (len(network.order), 1))  # by report
        self._means: Floats = np.full(network.graph.tasks, np.inf)

    def settle(self, rounds: int) -> None:
        cells = np.arange(self.likelihood.shape[2], dtype=np.float32)
        for _ in range(rounds):
            truths = self.network.task_evidence(self.likelihood, self.beliefs)
            truths *= np.maximum(self.prior(truths), TINY, dtype=np.float32)
            self.truths = normalise(truths)
            means = truths @ cells
            spread = np.sqrt(np.maximum(truths @ cells**2 - means**2, 0.1))
            self.settled = bool(np.mean(np.abs(means - self._means) / spread) < SETTLED)
            self.sent, self._means = self.beliefs, means
            self.judge_workers(self.classes)
            if self.settled:
                break

    def judge_workers(self, classes: Classes) -> None:
        """Sort the workers into these classes, which may be new, by the present truths."""
        network = self.network
        judged = self.likelihood if classes is self.classes else _by_column(classes)
        evidence = network.report_evidence(self.likelihood, self.sent, self.truths, judged)
        totals = network.add_by_worker @ evidence
        totals += np.log(_class_priors(relative(totals.copy()), network.graph.per_worker, classes))
        self.beliefs = normalise(relative(np.subtract(totals[network.worker], evidence, out=evidence)))
        self.workers, self.classes, self.likelihood = normalise(relative(totals)), classes, judged

    def trial(self, classes: Classes) -> Floats:
        """The log likelihood of some of the workers under each of these classes, by the present truths."""
        network, graph = self.network, self.network.graph
        stride = min(len(network.order) // TRIAL_REPORTS + 1, max(graph.workers // 50, 1))
        rows = np.flatnonzero(network.worker % stride == 0)
        chosen = network.order[rows]
        part = Network(graph.select(chosen), network.columns[chosen], network.other[rows, 0])
        beliefs = self.sent[rows[part.order]]
        evidence = part.report_evidence(self.likelihood, beliefs, self.truths, _by_column(classes))
        totals: Floats = (part.add_by_worker @ evidence)[::stride]
        return totals


def quantiles(truths: Floats, edges: Floats, shares: tuple[float, ...] = (0.5, 0.025, 0.975)) -> list[Floats]:
    """Posterior quantiles, with each cell's mass spread evenly between its edges."""
    found = np.empty((len(shares), len(truths)))
    for start in range(0, len(truths), BLOCK):
        masses = truths[start : start + BLOCK]
        below, rows = np.cumsum(masses, axis=1), np.arange(len(masses))
        for result, share in zip(found, shares, strict=True):
            cell = (below >= share).argmax(axis=1)
            unused = np.clip((below[rows, cell] - share) / masses[rows, cell], 0, 1)
            result[start : start + BLOCK] = edges[cell + 1] - unused * np.diff(edges)[cell]
    return list(found)


def class_mix(evidence: Floats, offsets: Floats, prior: Floats) -> Floats:
    """The share of workers in each class, with a few imaginary ones drawn from the prior.

    Reports cannot tell an offset that all workers share from a change in every truth. So the consensus is
    the value around which offsets are balanced: a class and its mirror image get the same share.
    """
    evidence = np.ascontiguousarray(evidence[:: len(evidence) // 10_000 + 1])
    shares = mixture_weights(evidence, steps=30, start=prior, imagined=4 * prior)
    high, low = offsets > 0, offsets < 0
    shares[high] = shares[low] = (shares[high] + shares[low]) / 2
    return shares


def _class_priors(evidence: Floats, reports: Ints, classes: Classes) -> Floats:
    """Each worker's prior: the crowd's mix of classes, then the mix among workers about as active."""
    crowd = class_mix(evidence, classes.offset, classes.prior)
    activity = np.log2(np.maximum(reports, 1)).astype(np.int64) // 2
    priors = np.empty_like(evidence)
    for level in np.unique(activity):
        priors[activity == level] = class_mix(evidence[activity == level], classes.offset, crowd)
    return priors


def _by_column(classes: Classes) -> Floats:
    return np.maximum(classes.reports.transpose(2, 0, 1), TINY, dtype=np.float32, order="C")


def _adder(groups: Ints, count: int | None = None) -> csc_array:
    """A matrix that sums rows by group."""
    size = len(groups)
    shape = (count or groups.max() + 1, size)
    return csc_array((np.ones(size, np.float32), groups, np.arange(size + 1)), shape=shape)


def relative(logs: Floats) -> Floats:
    logs -= logs.max(axis=1, keepdims=True)
    np.exp(np.maximum(logs, np.log(TINY), out=logs), out=logs)
    return logs


def normalise(rows: Floats) -> Floats:
    rows /= (rows @ np.ones(rows.shape[1], rows.dtype))[:, None]
    return rows
