"""`bayes` for randomised numbers: each worker's own error, pushed through the known channel.

Everything here is on the campaign's scale from 0 to 1.
"""

import numpy as np
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.messages import Network, propagate, quantiles
from hushstat.crowd.methods.model import Estimate, Graph, TruthPrior
from hushstat.crowd.methods.truth_prior import learn_prior

WIDTHS = np.geomspace(0.004, 0.256, 7)  # one class of worker for each, and a last one for the careless
CLASS_PRIOR = np.array([0.1, 0.13, 0.17, 0.17, 0.15, 0.12, 0.06, 0.1])
TAIL_SHARE, TAIL_WIDTH, STRAY_SHARE = 0.08, 3, 0.01


def bayes_private(graph: Graph, columns: Ints, channel: Floats, prior: TruthPrior | None = None) -> Estimate:
    levels = np.linspace(0, 1, len(channel))
    grid = np.linspace(0, 1, _cells(graph, len(levels)))
    readings = reading_chances(grid, levels)
    network = Network(graph, columns, (readings @ channel).transpose(2, 0, 1))
    reported = graph.per_task > 0
    # The products are many and small. On a busy machine, threads would mostly wait for each other.
    with threadpool_limits(1, "blas"):
        truths, classes, _ = propagate(
            network,
            CLASS_PRIOR,
            prior or (lambda evidence: learn_prior(evidence if reported.all() else evidence[reported])),
        )
    truth, low, high = quantiles(truths, _edges(grid, 0, 1))
    class_errors = (readings * np.abs(levels - grid[:, None])).sum(axis=2) @ truths.mean(axis=0)
    error = classes @ class_errors
    return Estimate(
        {"truth": truth, "truth_low": low, "truth_high": high},
        {"quality": np.clip(1 - error / class_errors[-1], 0, 1), "error": error},
    )


def reading_chances(grid: Floats, levels: Floats) -> Floats:
    """The chance of each level by class and truth. Readings beyond the range land on its ends."""
    distances = _edges(levels, -np.inf, np.inf) - grid[:, None]

    def bell(width: float) -> Floats:
        below: Floats = ndtr(distances / width)
        return np.diff(below, axis=1)

    careless = np.full((len(grid), len(levels)), 1 / len(levels))
    core = 1 - TAIL_SHARE - STRAY_SHARE
    careful = [core * bell(w) + TAIL_SHARE * bell(TAIL_WIDTH * w) + STRAY_SHARE * careless for w in WIDTHS]
    return np.array([*careful, careless])


def _cells(graph: Graph, levels: int) -> int:
    """Many reports on a task can place its truth between two levels."""
    return 2 * levels - 1 if len(graph.task) > 100 * graph.tasks and levels < 200 else min(levels, 257)


def _edges(points: Floats, first: float, last: float) -> Floats:
    return np.concatenate([[first], (points[1:] + points[:-1]) / 2, [last]])
