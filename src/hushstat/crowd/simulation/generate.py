"""Made-up crowds with known truths, for planning and benchmarks. Nothing is private, so seeds are fine."""

from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.methods.model import Graph
from hushstat.records import record

TRUTH_SPREAD = 1 / 8  # standard deviations, as shares of the range
BEST_ERROR, WORST_ERROR = 0.01, 0.08


@record
class Crowd:
    """Readings and truths on the scale from 0 to 1, or labels by position. An unknown truth is NaN."""

    graph: Graph
    values: Floats
    truths: Floats
    forgers: Mask | None = None  # by worker: those who skip the randomiser


def generate(
    workers: int,
    tasks: int,
    readings: int,
    *,
    labels: int | None = None,
    careless: float = 0.2,
    seed: int = 0,
) -> Crowd:
    """Each worker reads `readings` tasks. The careless answer at random; the rest differ in precision."""
    generator = np.random.default_rng(seed)
    readings = min(readings, tasks)
    worker = np.repeat(np.arange(workers), readings)
    task = _distinct_tasks(generator, workers, tasks, readings)
    guesses = (generator.permutation(workers) < careless * workers)[worker]
    truths: Floats
    if labels is None:
        truths = np.clip(generator.normal(0.5, TRUTH_SPREAD, tasks), 0, 1)
        errors = BEST_ERROR * (WORST_ERROR / BEST_ERROR) ** generator.random(workers)
        careful = np.clip(generator.normal(truths[task], errors[worker]), 0, 1)
        values = np.where(guesses, generator.random(len(task)), careful)
    else:
        truths = generator.integers(labels, size=tasks).astype(np.float64)
        guesses |= generator.random(len(task)) > generator.uniform(0.5, 1, workers)[worker]
        values = np.where(guesses, generator.integers(labels, size=len(task)), truths[task])
    return Crowd(Graph(worker, task, workers, tasks), values, truths)


def with_colluders(crowd: Crowd, *, share: float, lies: Floats, forged: bool) -> tuple[Crowd, Mask]:
    """The crowd with a share of its workers reading each task's lie, and which workers those are."""
    graph = crowd.graph
    cheats = np.random.default_rng(0).permutation(graph.workers) < share * graph.workers
    values = np.where(cheats[graph.worker], lies[graph.task], crowd.values)
    return Crowd(graph, values, crowd.truths, cheats & forged), cheats


def with_raid(crowd: Crowd, *, share: float, lie: float, forged: bool) -> tuple[Crowd, Mask]:
    """The same with new workers, who read the lie on the first task and make up a share of its readings."""
    graph = crowd.graph
    count = round(graph.per_task[0] * share / (1 - share))
    everyone = np.arange(graph.workers + count)
    cheats = everyone >= graph.workers
    raided = Graph(
        np.append(graph.worker, everyone[cheats]), np.pad(graph.task, (0, count)), len(everyone), graph.tasks
    )
    return Crowd(raided, np.append(crowd.values, [lie] * count), crowd.truths, cheats & forged), cheats


def street_noise() -> tuple[dict[str, Any], dict[str, Any]]:
    """Readings and truths as tables, in decibels: 2,000 phones that each heard five of 20 streets."""
    crowd = generate(workers=2_000, tasks=20, readings=5)
    streets = np.array([f"street-{task + 1:02}" for task in range(crowd.graph.tasks)], dtype=object)
    phones = [f"phone-{worker + 1:04}" for worker in crowd.graph.worker.tolist()]
    values, truths = ((30 + 80 * unit).round(1) for unit in (crowd.values, crowd.truths))
    readings = {"worker": phones, "task": streets[crowd.graph.task], "value": values}
    return readings, {"task": streets, "truth": truths}


def _distinct_tasks(generator: np.random.Generator, workers: int, tasks: int, readings: int) -> Ints:
    """Sorted draws, each raised by its position, never repeat. A random turn evens out the tasks."""
    draws = np.sort(generator.integers(tasks - readings + 1, size=(workers, readings)), axis=1)
    turned = (draws + np.arange(readings) + generator.integers(tasks, size=(workers, 1))) % tasks
    return generator.permutation(tasks).take(turned.ravel())
