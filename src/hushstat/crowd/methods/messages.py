"""Belief propagation between tasks, whose truths lie on a grid, and workers, who each belong to a class.

The model is one table: likelihood[column, class, cell] is the chance of a report given the worker's class and
the task's truth. Each message leaves out the report that it travels along. Otherwise a worker would be
judged by a truth that their own report had pulled towards them.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.model import Graph

BLOCK = 16_384  # reports handled at once: their likelihoods stay in the processor's cache
TINY = np.float32(1e-18)  # a floor that keeps products clear of slow subnormal numbers
SETTLED = 0.02  # stop when truths move by this share of their own uncertainty in a round
MAX_ROUNDS = 12


class Network:
    """The reports, in blocks of neighbouring tasks, and within a block by column for one product each."""

    def __init__(self, graph: Graph, columns: Ints, likelihood: Floats) -> None:
        self.graph = graph
        self.likelihood = np.maximum(likelihood, TINY, dtype=np.float32, order="C")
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
        self.add_by_worker = _adder(self.worker)

    def _chances(self, classes: Floats) -> Iterator[Floats]:
        """For each block: each report's chance under each truth, given the beliefs about its worker."""
        buffer = np.empty((BLOCK, self.likelihood.shape[2]), np.float32)
        for span, runs, tasks, _ in self.blocks:
            beliefs = classes[span]
            for column, (start, stop) in runs:
                np.dot(beliefs[start:stop], self.likelihood[column], out=buffer[start:stop])
            yield buffer[: len(tasks)]

    def task_evidence(self, classes: Floats) -> Floats:
        """The likelihood of each task's reports for each cell, scaled to a largest value of 1."""
        logs = np.zeros((self.graph.tasks, self.likelihood.shape[2]), np.float32)
        for (_, _, tasks, adder), chances in zip(self.blocks, self._chances(classes), strict=True):
            first = tasks.min()
            logs[first : first + adder.shape[0]] += adder @ np.log(chances, out=chances)
        return _relative(logs)

    def report_evidence(self, classes: Floats, truths: Floats) -> Floats:
        """The log chance of each report under each class, judged by the other reports on its task."""
        evidence = np.empty_like(classes)
        for (span, runs, tasks, _), chances in zip(self.blocks, self._chances(classes), strict=True):
            others = np.divide(truths[tasks], chances, out=chances)
            block = evidence[span]
            for column, (start, stop) in runs:
                np.dot(others[start:stop], self.likelihood[column].T, out=block[start:stop])
        return np.log(evidence, out=evidence)


def propagate(
    network: Network, class_prior: Floats, truth_prior: Callable[[Floats], Floats]
) -> tuple[Floats, Floats, Floats]:
    """Posteriors of the truths and of the workers' classes, and the class beliefs sent along each report."""
    graph = network.graph
    beliefs = np.tile(class_prior.astype(np.float32), (len(graph.task), 1))
    cells = np.arange(network.likelihood.shape[2], dtype=np.float32)
    before = np.full(graph.tasks, np.inf)
    for round_ in range(1, MAX_ROUNDS + 1):
        truths = network.task_evidence(beliefs)
        truths *= truth_prior(truths).astype(np.float32)
        _normalise(truths)
        evidence = network.report_evidence(beliefs, truths)
        totals = network.add_by_worker @ evidence
        totals += np.log(_class_priors(_relative(totals.copy()), graph.per_worker, class_prior))
        means = truths @ cells
        spread = np.sqrt(np.maximum(truths @ cells**2 - means**2, 0.1))
        if round_ == MAX_ROUNDS or np.mean(np.abs(means - before) / spread) < SETTLED:
            break
        before = means
        beliefs = _normalise(_relative(np.subtract(totals[network.worker], evidence, out=evidence)))
    return truths, _normalise(_relative(totals)), beliefs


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


def _class_priors(evidence: Floats, reports: Ints, start: Floats) -> Floats:
    """Each worker's prior: the crowd's mix of classes, then the mix among workers about as active."""
    crowd = _mixing_shares(evidence, start)
    activity = np.log2(np.maximum(reports, 1)).astype(np.int64) // 2
    priors = np.empty_like(evidence)
    for level in np.unique(activity):
        priors[activity == level] = _mixing_shares(evidence[activity == level], crowd)
    return priors


def _mixing_shares(evidence: Floats, prior: Floats) -> Floats:
    """Expectation-maximisation, with a few imaginary workers drawn from the prior."""
    evidence = np.ascontiguousarray(evidence[:: len(evidence) // 10_000 + 1])
    shares = prior
    for _ in range(30):
        counts = shares * ((1 / (evidence @ shares.astype(np.float32))) @ evidence) + 4 * prior
        shares = counts / counts.sum()
    return shares


def _adder(groups: Ints) -> csc_array:
    """A matrix that sums rows by group."""
    size = len(groups)
    return csc_array((np.ones(size, np.float32), groups, np.arange(size + 1)), shape=(groups.max() + 1, size))


def _relative(logs: Floats) -> Floats:
    logs -= logs.max(axis=1, keepdims=True)
    np.exp(np.maximum(logs, np.log(TINY), out=logs), out=logs)
    return logs


def _normalise(rows: Floats) -> Floats:
    rows /= (rows @ np.ones(rows.shape[1], rows.dtype))[:, None]
    return rows
