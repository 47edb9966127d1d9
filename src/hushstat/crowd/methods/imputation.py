"""Make the private estimate answer the same question as the clear one.

When answers are skewed or split, their mean, their median and the clear method's estimate all differ. So draw
the reading that may lie behind each report, run the clear method on those, and move each truth towards its
result by as much as the difference exceeds chance.
"""

import numpy as np

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.methods.bayes_clear import fit_clear
from hushstat.crowd.methods.messages import Propagation
from hushstat.crowd.methods.shrinkage import shrink

BLOCK = 8_192
TRIAL_REPORTS, TRIAL_TASKS = 100_000, 50
WEIGHING = 0.08  # of the answers' spread: how far the clear weights of workers, hidden by noise, move a truth
DOUBT = 0.3  # the drawn readings lean on the model, so a move may be off by this share of itself


def towards_clear(
    fitted: Propagation, channel: Floats, truths: Floats, lying: Floats, opinions: bool
) -> tuple[Floats, Floats]:
    """How far each truth should move, and the variance of that. `lying` is a chance for each report."""
    graph = fitted.network.graph
    if (stride := min(len(lying) // TRIAL_REPORTS, graph.tasks // TRIAL_TASKS)) > 1:
        # Most crowds need no move. A large one shows that on a few of its tasks.
        tried = np.flatnonzero(graph.per_task)[::stride]
        chosen = np.isin(graph.task[fitted.network.order], tried)
        moved = _moves(fitted, channel, truths, lying, opinions, chosen)[0][tried]
        if np.abs(moved).mean() < 0.02 / len(channel):
            return np.zeros(graph.tasks), np.zeros(graph.tasks)
    return _moves(fitted, channel, truths, lying, opinions, slice(None))


def _moves(
    fitted: Propagation, channel: Floats, truths: Floats, lying: Floats, opinions: bool, chosen: Mask | slice
) -> tuple[Floats, Floats]:
    generator = np.random.default_rng(0)
    order, classes, beliefs = fitted.network.order[chosen], fitted.classes, fitted.beliefs[chosen]
    graph, columns = fitted.network.graph.select(order), fitted.network.columns[order]
    cells = np.rint(truths * (classes.readings.shape[1] - 1)).astype(np.int64)[graph.task]
    chances = np.ascontiguousarray(channel.T, np.float32)

    def draw(rows: slice) -> tuple[Ints, Floats]:
        """A class and a reading for each report."""
        kinds = _draw(beliefs[rows] * classes.reports[:, cells[rows], columns[rows]].T, generator)
        levels = _draw(classes.readings[kinds, cells[rows]] * chances[columns[rows]], generator)
        return kinds, levels / (len(channel) - 1)

    drawn = (draw(slice(start, start + BLOCK)) for start in range(0, len(columns), BLOCK))
    kinds, readings = map(np.concatenate, zip(*drawn, strict=True))
    kept = ~classes.blind[kinds] & (generator.random(len(order)) > lying[order])
    part = graph.select(kept).without_idle_workers()
    moved, doubts = np.zeros(graph.tasks), np.zeros(graph.tasks)
    if (judged := part.per_task > 1).any():
        found = fit_clear(part, readings[kept])
        rounding = 1 / (len(channel) - 1) ** 2 / 12
        chance = 1 / part.task_sums(found.weights)[judged] + rounding
        moves = (found.truths - truths)[judged]
        if opinions:
            # Sensors have a truth of their own, which the model knows best. Opinions have only the clear
            # estimate, so here chance is only the part that a second draw would change.
            redrawn = np.mean((draw(slice(BLOCK))[1] - readings[:BLOCK]) ** 2) / 2
            spread = np.mean((readings - truths[graph.task]) ** 2) + rounding
            unknown = min((redrawn + rounding) / spread, 1)
            moved[judged], doubts[judged] = shrink(moves, chance * unknown)
            doubts[judged] += chance + WEIGHING**2 * spread * np.sqrt(unknown)
        else:
            moved[judged], doubts[judged] = shrink(moves, chance)
    return moved, doubts + (DOUBT * moved) ** 2


def _draw(weights: Floats, generator: np.random.Generator) -> Ints:
    """One position from each row."""
    below = np.cumsum(weights, axis=1)
    drawn: Ints = (below >= below[:, -1:] * generator.random((len(below), 1), np.float32)).argmax(axis=1)
    return drawn
