"""Make the private estimate answer the same question as the clear one.

When answers are skewed or split, their mean, their median and the clear method's estimate all differ. So draw
the reading that may lie behind each report, run the clear method on those, and move each truth towards its
result by as much as the difference exceeds chance.
"""

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.bayes_clear import fit_clear
from hushstat.crowd.methods.messages import Propagation
from hushstat.crowd.methods.shrinkage import shrink

BLOCK = 8_192
DOUBT = 0.3  # the drawn readings lean on the model, so a move may be off by this share of itself


def towards_clear(
    fitted: Propagation, channel: Floats, truths: Floats, lying: Floats
) -> tuple[Floats, Floats]:
    """How far each truth should move, and the variance of that. `lying` is a chance for each report."""
    generator = np.random.default_rng(0)
    order, classes, beliefs = fitted.network.order, fitted.classes, fitted.beliefs
    graph, columns = fitted.network.graph.select(order), fitted.network.columns[order]
    cells = np.rint(truths * (classes.readings.shape[1] - 1)).astype(np.int64)[graph.task]
    chances = np.ascontiguousarray(channel.T, np.float32)
    kinds, levels = np.empty_like(columns), np.empty_like(columns)
    for start in range(0, len(columns), BLOCK):
        rows = slice(start, start + BLOCK)
        kinds[rows] = _draw(beliefs[rows] * classes.reports[:, cells[rows], columns[rows]].T, generator)
        levels[rows] = _draw(classes.readings[kinds[rows], cells[rows]] * chances[columns[rows]], generator)
    kept = ~classes.blind[kinds] & (generator.random(len(order)) > lying[order])
    part = graph.select(kept).without_idle_workers()
    moved, doubts = np.zeros(graph.tasks), np.zeros(graph.tasks)
    if (judged := part.per_task > 1).any():
        found = fit_clear(part, levels[kept] / (len(channel) - 1))
        rounding = 1 / (len(channel) - 1) ** 2 / 12
        chance = 1 / part.task_sums(found.weights)[judged] + rounding
        moved[judged], doubts[judged] = shrink((found.truths - truths)[judged], chance)
    return moved, doubts + (DOUBT * moved) ** 2


def _draw(weights: Floats, generator: np.random.Generator) -> Ints:
    """One position from each row."""
    below = np.cumsum(weights, axis=1)
    drawn: Ints = (below >= below[:, -1:] * generator.random((len(below), 1), np.float32)).argmax(axis=1)
    return drawn
