"""Learn where the truths lie from all tasks together, in no more detail than the reports support."""

import numpy as np

from hushstat.crowd.arrays import Floats

FEWEST_TASKS = 8  # with fewer, a learnt prior would mostly count each task's own reports twice
MOST_TASKS = 4_000  # more would add time and no detail that matters
MOST_STEPS = 40


def learn_prior(evidence: Floats) -> Floats:
    """From likelihoods by task and cell: a bell, reshaped for as long as that helps on held-out tasks."""
    tasks, cells = evidence.shape
    flat = np.full(cells, 1 / cells, np.float32)
    if tasks < FEWEST_TASKS:
        return flat
    evidence = np.ascontiguousarray(evidence[:: tasks // MOST_TASKS + 1])
    grid = np.linspace(0, 1, cells)
    bell = _average_bell(evidence, grid)
    smoother = _bells(grid, grid, 0.01)

    def reshape(rows: Floats, steps: int) -> Floats:
        priors = [bell]
        for _ in range(steps):
            priors.append((priors[-1] * ((1 / (rows @ priors[-1])) @ rows) / len(rows)) @ smoother)
        return np.array(priors)

    even, odd = evidence[::2], evidence[1::2]
    held_out = sum(
        np.log(test @ reshape(train, MOST_STEPS).T).sum(axis=0, dtype=np.float64)
        for train, test in ((even, odd), (odd, even))
    )
    prior: Floats = reshape(evidence, int(np.argmax(held_out)))[-1] + flat / len(evidence)
    return prior


def _average_bell(evidence: Floats, grid: Floats) -> Floats:
    """Bells of every centre and width, weighted by how well each explains all the tasks."""
    centres, widths = np.linspace(0, 1, 65), np.geomspace(0.015, 1, 13)
    bells = np.concatenate([_bells(grid, centres, width) for width in widths])
    bells = 0.99 * bells + np.float32(0.01 / len(grid))
    scores = np.log(evidence @ bells.T).sum(axis=0, dtype=np.float64)
    # Noisy reports can never rule out a narrow bell. Unless it starts unlikely, intervals come out too short.
    weights = np.exp(scores - scores.max()) * np.repeat(np.minimum(widths, 0.2) ** 1.5, len(centres))
    average: Floats = (weights @ bells / weights.sum()).astype(np.float32)
    return average


def _bells(grid: Floats, centres: Floats, width: float) -> Floats:
    heights = np.exp(-0.5 * np.minimum(((grid - centres[:, None]) / width) ** 2, 50))
    bells: Floats = (heights / heights.sum(axis=1, keepdims=True)).astype(np.float32)
    return bells
