"""`bayes` for randomised numbers: each worker's own error, pushed through the known channel.

Everything here is on the campaign's scale from 0 to 1. docs/crowd-methods.md walks through the steps.
"""

from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.methods.crowd_model import choose_model
from hushstat.crowd.methods.extra_classes import add_families
from hushstat.crowd.methods.forgery import find_forgery
from hushstat.crowd.methods.imputation import towards_clear
from hushstat.crowd.methods.messages import Network, Propagation, quantiles
from hushstat.crowd.methods.model import CONTESTED_SHARE, Z95, Estimate, Graph, TruthPrior
from hushstat.crowd.methods.raids import Lies, Raid, find_raids, other_explanations
from hushstat.crowd.methods.truth_prior import learn_prior
from hushstat.crowd.methods.weighted import quality
from hushstat.crowd.methods.worker_classes import Families, cell_edges

FIRST_ROUNDS, MORE_ROUNDS = 3, 10
SUSPECT, LIKELY = 0.15, 0.8  # chances of a raid
POPULOUS = 50  # reports on a task; with fewer, the shape of sensors' errors is lost in chance
CLASS_STEP = 1.3  # a worker's error may differ by this factor from that of the nearest class


def bayes_private(graph: Graph, columns: Ints, channel: Floats, prior: TruthPrior | None = None) -> Estimate:
    grid = np.linspace(0, 1, _cells(graph, len(channel)))
    families = Families(grid, channel)
    lies = Lies(families)

    forgery = find_forgery(graph, columns, channel.max(axis=0))
    counted = forgery.odds <= max(forgery.odds.min(), 1)  # some are counted even if all look forged
    counts = graph.select(counted).counts(columns[counted], channel.shape[1])
    model = choose_model(counts, families, lies)
    raids = find_raids(counts, model.classes, lies)[0]
    del counts
    # Among opinions, a camp that used the randomiser may well be sincere. It is marked, and still counted.
    discounted = [raid for raid in raids if raid.forged or not model.opinions]
    other = forgery.odds * forgery.bets + other_explanations(discounted, graph, columns)

    reported = graph.per_task > 0
    beliefs = Propagation(
        Network(graph, columns, other),
        model.classes,
        prior or (lambda evidence: learn_prior(evidence if reported.all() else evidence[reported])),
    )
    beliefs.settle(FIRST_ROUNDS)
    if add_families(beliefs, families, model.opinions) or not beliefs.settled:
        beliefs.settle(MORE_ROUNDS)

    classes = beliefs.classes
    truth, low, high = quantiles(beliefs.truths, cell_edges(grid, 0, 1))
    cells = np.rint(truth * (len(grid) - 1)).astype(np.int64)
    lying = other / (other + classes.typical_reports[cells[graph.task], columns])
    moved: Floats = np.zeros(graph.tasks)
    doubts: Floats = np.zeros(graph.tasks)
    if prior is None and (model.opinions or len(columns) > POPULOUS * reported.sum()):
        moved, doubts = towards_clear(beliefs, channel, truth, lying, model.opinions)
    # The reports cannot show how far the offsets of these very workers are from balanced.
    doubts += np.mean(beliefs.workers @ classes.offset**2) / graph.workers
    below, above = (np.sqrt((end - truth) ** 2 + Z95**2 * doubts) for end in (low, high))
    truth, low, high = (np.clip(truth + moved + step, 0, 1) for step in (0, -below, above))
    tasks: dict[str, Any] = {"truth": truth, "truth_low": low, "truth_high": high}
    tasks["contested"] = _contest(low, high, beliefs.truths, raids, grid)
    cheating = np.maximum(forgery.workers, graph.worker_means(lying))
    return Estimate(tasks, _workers(beliefs, families, model.usual, cheating))


def _contest(low: Floats, high: Floats, truths: Floats, raids: list[Raid], grid: Floats) -> Mask:
    """Mark the tasks with a large second camp, and stretch intervals over the truths that a raid allows."""
    contested = np.zeros(len(truths), np.bool_)
    if not raids:
        return contested
    rows = [raid.task for raid in raids]
    either = np.array([r.suspicion * r.truths + (1 - r.suspicion) * truths[r.task] for r in raids])
    _, lowest, highest = quantiles(either, cell_edges(grid, 0, 1))
    # A raid that is barely suspected matters only if it would put the truth somewhere else entirely.
    elsewhere = np.maximum(low[rows] - lowest, highest - high[rows]) > 1.5 * (high - low)[rows]
    stretched = elsewhere | [raid.suspicion > SUSPECT for raid in raids]
    low[rows] = np.where(stretched, np.minimum(low[rows], lowest), low[rows])
    high[rows] = np.where(stretched, np.maximum(high[rows], highest), high[rows])
    contested[rows] = elsewhere | [r.suspicion > LIKELY and r.share > CONTESTED_SHARE for r in raids]
    return contested


def _workers(beliefs: Propagation, families: Families, usual: Floats, cheating: Floats) -> dict[str, Floats]:
    """`cheating` is the share of each worker's reports that are taken for lies, which have no quality."""
    chances, classes, levels = beliefs.workers, beliefs.classes, families.levels
    distances = np.abs(levels - families.grid[:, None])
    errors = (classes.readings * distances).sum(axis=2) @ beliefs.truths.mean(axis=0)
    apart = float(usual @ np.abs(levels - levels[:, None]) @ usual)
    order = np.argsort(errors)
    below = np.cumsum(chances[:, order], axis=1)
    least, most = (errors[order][(below >= share).argmax(axis=1)] for share in (0.025, 0.975))
    least = np.where(least > errors.min(), least, 0)  # errors smaller than the best class's do not show
    expected = chances @ quality(errors, apart) * (1 - cheating)
    return {
        "quality": expected,
        "error": chances @ errors,
        "quality_low": np.minimum(quality(most * CLASS_STEP, apart) * (1 - cheating), expected),
        "quality_high": np.maximum(quality(least / CLASS_STEP, apart) * (cheating < 0.975), expected),
        "offset": chances @ classes.offset,
    }


def _cells(graph: Graph, levels: int) -> int:
    """Many reports on a task can place its truth between two levels."""
    return 2 * levels - 1 if len(graph.task) > 100 * graph.tasks and levels < 200 else min(levels, 257)
