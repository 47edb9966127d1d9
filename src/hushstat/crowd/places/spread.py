"""How far a truth may lie from what its neighbours predict, learnt from how far the reports do.

The difference follows Student's t. The logarithm of its scale is linear in a task's features: how few reports
it has nearby, how much its neighbours differ from their own predictions, and its level.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.places.kernels import Kernels

FREEDOM = 5
SCALES = np.geomspace(0.002, 0.6, 14)
RIDGE = 2  # a feature's coefficient has the prior variance 1 / RIDGE
FOLDS = 5
LIFTS, DOUBT = np.linspace(0, 1.5, 31), 2  # of the log scale, and in log likelihood


class Trials(NamedTuple):
    """Tasks that were predicted without their own reports."""

    features: Floats
    scores: Floats  # the log likelihood of a task's reports, for each of SCALES
    reports: Floats


def bells(means: Floats, scales: Floats, grid: Floats) -> Floats:
    """Student's t on the grid, a row for each mean."""
    widths = np.hypot(scales, 0.3 * grid[1]).astype(np.float32) * np.float32(FREEDOM**0.5)
    heights: Floats = np.subtract(grid, means.clip(0, 1)[:, None], dtype=np.float32)
    heights /= widths[..., None]
    heights *= heights
    heights += 1
    heights = 1 / (heights * heights * heights)
    heights /= heights.sum(axis=1, keepdims=True)
    return heights


def features(
    kernels: Kernels, sources: Ints, targets: Ints, means: Floats, reports: Floats, surprises: Floats
) -> Floats:
    """By target. `surprises` are the sources' squared errors, which average 1."""
    values = np.column_stack([reports, np.ones(len(sources)), surprises - 1]).astype(np.float32)
    columns = [np.ones(len(targets)), means - 0.5, 4 * (means - 0.5) ** 2]
    for sums in kernels.sums(values, sources, targets, kernels.some([0, 1, 2, -1], [0, 1, 3, -1])):
        count, tasks, excess = sums.T
        columns += [1 / np.sqrt(1 + count.clip(0) / 2), np.log1p((excess / (10 + tasks)).clip(-0.9))]
    return np.array(columns, np.float32).T


def trials(found: Floats, means: Floats, evidence: Floats, reports: Floats, grid: Floats) -> Trials:
    chances = [np.einsum("ij,ij->i", bells(means, np.array(scale), grid), evidence) for scale in SCALES]
    return Trials(found, np.log(np.column_stack(chances) + 1e-30), reports)


def gaps(kernels: Kernels, sources: Ints, folds: int) -> Iterator[Mask]:
    """Sources to hide together: places, districts, moments and spans of time.

    A task without reports often lies in such a gap, and leaving out one task at a time never makes one.
    """
    generator = np.random.default_rng(0)
    for axis in (kernels.space, kernels.time):
        for block in axis.blocks():
            fold = generator.permutation(block.max() + 1)[block[axis.node[sources]]] % FOLDS
            yield from (hidden for n in range(folds) if 0 < (hidden := fold == n).sum() < len(hidden))


def fit_scales(tried: Trials, most_noise: float) -> Floats:
    """The coefficients of the log scale.

    The reports' own errors may be smaller than their likelihood assumes, which would pass for a small scale.
    So a share d of the squared scale may be missing from a single report's error, and d / n from that of n
    reports.
    """
    steps, rows = np.log(SCALES), np.arange(len(tried.scores))
    # The slopes of a cubic through the scores, so that the loss is smooth.
    slopes = np.gradient(tried.scores, axis=1)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        coefficients, missing = parameters[:-1], parameters[-1]
        whole = np.exp(2 * (tried.features @ coefficients).clip(steps[0] - 1, steps[-1]))
        part = missing * most_noise / tried.reports
        square = whole * whole / (whole + part)
        place = ((np.log(square) / 2 - steps[0]) / (steps[1] - steps[0])).clip(0, len(steps) - 1.001)
        left = place.astype(np.int64)
        past, start, rise = (
            place - left,
            slopes[rows, left],
            tried.scores[rows, left + 1] - tried.scores[rows, left],
        )
        bend = slopes[rows, left + 1] + start - 2 * rise
        score = tried.scores[rows, left] + past * (start + past * (rise - start - bend + past * bend))
        slope = (start + past * (2 * (rise - start - bend) + 3 * past * bend)) / (steps[1] - steps[0])
        by_feature = (slope * (2 - whole / (whole + part))).astype(np.float32) @ tried.features
        by_missing = -slope @ (most_noise / tried.reports / (whole + part)) / 2
        shrunk = np.append(0, coefficients[1:])
        return RIDGE * shrunk @ shrunk / 2 - score.sum(), np.append(RIDGE * shrunk - by_feature, -by_missing)

    start = np.zeros(tried.features.shape[1] + 1)
    start[0] = steps[tried.scores.sum(axis=0).argmax()].clip(np.log(0.02))
    bounds = [*[(None, None)] * (len(start) - 1), (0, 1)]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60})
    # Noisy reports leave the scale itself in doubt. Take one at the upper end of what they allow.
    raised = (found.x + np.eye(len(start))[0] * lift for lift in LIFTS)
    allowed = [each for each in raised if loss(each)[0] < found.fun + DOUBT]
    return np.asarray(allowed[-1][:-1])
