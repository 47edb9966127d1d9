"""What every method takes and returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.records import record

Z95 = 1.96  # standard errors on each side of a 95% interval
CONTESTED_SHARE = 0.2  # of a task's reports, in a second camp

# From the likelihood of each task's reports, by task and by cell of an even grid from 0 to 1, to the prior on
# the truths: one row for all tasks, or a row for each that leaves out the task's own reports.
TruthPrior = Callable[[Floats], Floats]


@record
class Graph:
    """Who reported on what: one entry per report. Every worker has a report; a task may have none."""

    worker: Ints
    task: Ints
    workers: int
    tasks: int

    @cached_property
    def per_worker(self) -> Ints:
        return np.bincount(self.worker, minlength=self.workers)

    @cached_property
    def per_task(self) -> Ints:
        return np.bincount(self.task, minlength=self.tasks)

    def worker_sums(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.worker, values, self.workers), np.float64)

    def worker_means(self, values: Floats) -> Floats:
        return self.worker_sums(values) / np.maximum(self.per_worker, 1)

    def task_sums(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.task, values, self.tasks), np.float64)

    def task_means(self, values: Floats, weights: Floats) -> Floats:
        return self.task_sums(values * weights) / np.maximum(self.task_sums(weights), 1e-300)

    def task_medians(self, values: Floats) -> tuple[Floats, Floats]:
        """The two middle values of each task, which are the same one when its count is odd."""
        order = np.argsort(values)
        ordered = values[order[np.argsort(self.task[order], kind="stable")]]
        starts = np.cumsum(self.per_task) - self.per_task
        lower, upper = starts + (self.per_task - 1) // 2, starts + self.per_task // 2
        return ordered.take(lower, mode="clip"), ordered.take(upper, mode="clip")

    def counts(self, columns: Ints, width: int) -> Floats:
        """The number of reports by task and column."""
        counts = np.zeros(self.tasks * width, np.float32)
        np.add.at(counts, self.task * width + columns, np.float32(1))
        return counts.reshape(self.tasks, width)

    def counts_in_blocks(self, columns: Ints, width: int, tasks: int) -> Iterator[tuple[int, Floats]]:
        """The same for so many tasks at a time, each block with its first task."""
        order = np.argsort(self.task, kind="stable")
        ends = np.append(0, np.cumsum(self.per_task))
        for first in range(0, self.tasks, tasks):
            last = min(first + tasks, self.tasks)
            rows = order[ends[first] : ends[last]]
            block = Graph(self.worker[rows], self.task[rows] - first, self.workers, last - first)
            yield first, block.counts(columns[rows], width)

    def select(self, keep: Mask | Ints) -> "Graph":
        return Graph(self.worker[keep], self.task[keep], self.workers, self.tasks)

    def without_idle_workers(self) -> "Graph":
        active = self.per_worker > 0
        return Graph((np.cumsum(active) - 1)[self.worker], self.task, int(active.sum()), self.tasks)


@dataclass
class Estimate:
    """Columns of figures by task (`truth` first) and by worker (`quality` first, from 0 to 1)."""

    tasks: dict[str, Any]
    workers: dict[str, Any]
    dropped: Mask | None = None  # by report
    notes: list[str] = field(default_factory=list)

    def convert(self, truths: Callable[[Floats], Floats], error_unit: float) -> None:
        """Put an estimate of numbers on another scale."""
        for name in ("truth", "truth_low", "truth_high"):
            self.tasks[name] = truths(self.tasks[name])
        for name in self.workers.keys() & {"error", "offset"}:
            self.workers[name] = self.workers[name] * error_unit


@record
class Numbers:
    """Numeric reports. Randomised ones are read on the campaign's scale from 0 to 1; clear ones are
    standardised."""

    graph: Graph
    values: Floats
    columns: Ints | None = None  # with the channel's probabilities, if the reports were randomised
    channel: Floats | None = None
    laplace_scale: float | None = None  # if the channel adds Laplace noise
    prior: TruthPrior | None = None  # for `bayes`, in place of the one that it learns from all tasks alike
    column_values: Floats | None = None  # the unbiased reading that each column of the channel stands for

    @property
    def symmetric(self) -> bool:
        """Whether the noise, if there is any, is as likely upwards as downwards."""
        return self.channel is None or self.laplace_scale is not None

    @property
    def bounds(self) -> tuple[float, float]:
        """Where the truths are known to lie."""
        return (-np.inf, np.inf) if self.channel is None else (0, 1)


@record
class Labels:
    """Reported labels by position. For clear ones the channel is the identity."""

    graph: Graph
    columns: Ints
    channel: Floats
    gold: Floats | None = None  # by task: the position of its known label, or NaN
