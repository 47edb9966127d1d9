"""Choose how to read a crowd as a whole: as sensors around a truth, or as opinions with a mean.

Each candidate is a mixture of classes. It is fitted to the tasks' counts of reports, whoever sent them.
The one that explains them best wins, after a charge for what it took from these very reports.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.deconvolution import deconvolve
from hushstat.crowd.methods.raids import Lies, find_raids
from hushstat.crowd.methods.truth_prior import FEWEST_TASKS
from hushstat.crowd.methods.worker_classes import WIDTHS, Classes, Families, bells
from hushstat.estimate.mixture import mixture_weights
from hushstat.records import record

MOST_TASKS = 2_000
ROUNDS = 6
CHARGE = 5  # in log likelihood, for leaving the simplest model
# The share of the crowd that may give one answer to everything. Less is a raid on a few tasks, and an answer
# that more give is one of the crowd's usual ones.
STUCK = (0.08, 0.3)


@record
class CrowdModel:
    classes: Classes
    opinions: bool
    usual: Floats  # the share of all readings on each level


def choose_model(counts: Floats, families: Families, lies: Lies) -> CrowdModel:
    """`counts` is by task and column."""
    pooled = counts.sum(axis=0, dtype=np.float64)
    (usual,), (optimism,) = deconvolve(pooled[None], families.channel)
    reported = counts[counts.any(axis=1)]
    sample = reported[:: len(reported) // MOST_TASKS + 1]
    plain = families.sensors()
    sensors, score = _fit(sample, plain, usual)
    start = plain
    if len(reported) >= FEWEST_TASKS:
        with_stock, stock_score = _fit(
            sample, plain.joined(_stock_answers(pooled, usual, families), 0.1), usual
        )
        if stock_score - 2 * CHARGE > score and STUCK[0] < with_stock.prior[len(plain) :].sum() < STUCK[1]:
            start, sensors, score = with_stock, with_stock, stock_score - 2 * CHARGE
    opinions, rival = _fit(sample, families.opinions(usual), usual)
    rival -= CHARGE + optimism * sample.sum() / pooled.sum()
    if rival > score:
        # Two camps on a few tasks are a raid. Large ones on most tasks are how this crowd answers.
        raids, gain = find_raids(sample, start, lies)
        split = sum(raid.chance for raid in raids if raid.share > STUCK[1] and not raid.forged)
        if split <= max(len(sample) / 2, 1):
            score += gain
        if rival <= score:
            rival += find_raids(sample, opinions, lies)[1]  # opinions can be raided too
    return CrowdModel(opinions, True, usual) if rival > score else CrowdModel(sensors, False, usual)


def _stock_answers(pooled: Floats, usual: Floats, families: Families) -> Classes:
    """Workers who give the commonest reading, or send the most surprising column, whatever the task."""
    channel, levels = families.channel, families.levels
    peak = (usual - usual @ bells(levels, levels, 0.03)).argmax(axis=0, keepdims=True)
    column = (pooled / (usual @ channel) - 3 / np.sqrt(usual @ channel / pooled.sum())).argmax(
        axis=0, keepdims=True
    )
    meaning = levels[channel[:, column].argmax(axis=0)]
    return families.stuck(levels[peak], WIDTHS[0] / 8).joined(families.forging(column, meaning), 0.5)


def _fit(counts: Floats, classes: Classes, usual: Floats) -> tuple[Classes, float]:
    """The classes with their fitted mix, and the log likelihood. The truths' prior is fitted alongside."""
    start, cells = classes.prior, classes.reports.shape[1]
    grid = np.linspace(0, 1, cells)
    smoother = bells(grid, grid, 0.015)
    truths = 0.5 / cells + 0.5 * usual @ bells(np.linspace(0, 1, len(usual)), grid, 0.015)
    by_class = classes.reports.reshape(len(classes), -1)
    for _ in range(ROUNDS):
        logs = counts @ np.log(classes.typical_reports).T + np.log(truths).astype(np.float32)
        totals = logsumexp(logs, axis=1, keepdims=True)
        posterior = np.exp(np.maximum(logs - totals, -30))
        truths = posterior.sum(axis=0) @ smoother + FEWEST_TASKS / cells
        truths /= truths.sum()
        expected = (posterior.T @ counts).ravel()
        used = expected > 1e-3 * expected.mean()
        mix = mixture_weights(
            by_class[:, used].T, steps=12, start=classes.prior, counts=expected[used], imagined=4 * start
        )
        classes = replace(classes, prior=mix)
    return classes, float(totals.sum(dtype=np.float64))
