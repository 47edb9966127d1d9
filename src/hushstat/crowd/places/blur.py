"""Intervals on a map whose locations are hidden. The estimate is for a disc of cells, and the interval must
hold the cell in the middle.

A disc's cells differ a little, which cannot be told from the workers' own errors. Also, one
cell may stand far apart: it then sends a share w of the disc's reports, which makes each of them

    1 + w (L(column | disc's truth + d) - L(column | disc's truth)) / P(column)

times as likely, if the cell is d away. That is multiplied over the disc and over stretches of time.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.cyclic import CyclicChannel
from hushstat.crowd.methods.worker_classes import WIDTHS
from hushstat.crowd.places.figures import Figures
from hushstat.crowd.places.hidden import BLOCK, Fit, Tally
from hushstat.crowd.places.kernels import Axis
from hushstat.crowd.places.peaks import SHIFTS
from hushstat.crowd.places.spread import bells

WITHIN = 0.25  # of the variance between discs: the most that is allowed for within one
PRIOR_ODDS = 0.04
DESERTED = 0.15  # a disc whose own share of the reports that name it is below this may be like no other
STEP = SHIFTS[-1] - SHIFTS[-2]


def allow_for_blur(
    tasks: Figures, table: Ints, times: Floats, channel: CyclicChannel, found: Tally, fit: Fit
) -> None:
    """In place. `table` has the item of each round and cell, and `times` are by round."""
    truths, careful = tasks["truth"][table], fit.mix[: len(WIDTHS)]
    own = truths.ravel()[found.sources]
    levels = np.bincount(found.round, found.reports * own) / np.bincount(found.round, found.reports)
    between = np.average((own - levels[found.round]) ** 2, weights=found.reports)
    within: Any = min(float(np.exp(2 * careful @ np.log(WIDTHS) / careful.sum())), WITHIN * between)
    local = np.zeros(table.shape[1])
    local[found.sources % len(local)] = found.local
    within += 2 * between * (1 - local / DESERTED).clip(0)
    odds = _odds_of_standing_apart(truths, times, channel, found, fit)
    chances = odds / (1 + odds.sum(axis=-1, keepdims=True))
    for name, side in (("truth_low", -1), ("truth_high", 1)):
        outward = np.flatnonzero(side * SHIFTS > 0)[::-side]  # the farthest first
        beyond = np.cumsum(chances[..., outward], axis=-1) > 0.025
        apart = np.where(beyond[..., -1], np.abs(SHIFTS[outward])[beyond.argmax(axis=-1)] + STEP, 0)
        reach = np.sqrt((tasks[name][table] - truths) ** 2 + 1.96**2 * within)
        tasks[name][table] = (truths + side * np.maximum(reach, apart)).clip(0, 1)


def _odds_of_standing_apart(
    truths: Floats, times: Floats, channel: CyclicChannel, found: Tally, fit: Fit
) -> Floats:
    """By round, cell and shift."""
    grid = np.linspace(0, 1, len(fit.table))
    chances = bells(grid, np.array(STEP / 2), grid) @ fit.table
    logs = np.zeros((truths.size, len(SHIFTS)), np.float32)
    for first in range(0, len(found.item), BLOCK):
        rows = slice(first, first + BLOCK)
        source, local = found.sources[found.item[rows]], found.local[found.item[rows], None]
        cells = np.rint((truths.ravel()[source, None] + np.append(SHIFTS, 0)).clip(0, 1) * (len(grid) - 1))
        shifted = chances[cells.astype(np.int64), found.column[rows, None]] * local
        gains = (shifted[:, :-1] - shifted[:, -1:]) / (shifted[:, -1:] + fit.other[rows, None])
        adding = csr_array((found.count[rows], (source - source[0], np.arange(len(source)))))
        logs[source[0] : source[-1] + 1] += adding @ np.log1p(gains / len(channel.offsets))
    logs = logs.reshape(*truths.shape, -1)
    for each in logs:
        each[:] = channel.favoured_sums(each.T).T
    logs = logs.reshape(len(times), -1)
    axis = Axis(times[:, None])
    stretches = [basis[axis.node] for basis in axis.bases]
    odds = np.zeros_like(logs)
    for basis in stretches:
        odds += np.exp((basis @ (basis.T @ logs)).clip(-30, 30))
    return np.asarray(odds.reshape(*truths.shape, -1) * (PRIOR_ODDS / len(stretches) / len(SHIFTS)))
