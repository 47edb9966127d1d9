"""The distribution of the readings behind a set of randomised numbers.

Expectation-maximisation from a flat start adds detail with every step: first the broad shape, then peaks such
as whole stars, and last the noise. So it stops at the step that predicts held-out reports best.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.estimate.mixture import mixture_weights

STEPS = (1, 1, 2, 4, 8, 16, 32, 64, 128, 256)  # between one look at the held-out reports and the next
FOLDS = 4
HOPELESS = 3  # in log likelihood: once every task has fallen this far below its best, more steps are wasted


class Deconvolved(NamedTuple):
    shares: Floats  # by task and level
    optimism: (
        Floats  # how much better, in log likelihood, they explain these reports than they would new ones
    )


def deconvolve(counts: Floats, channel: Floats, bases: Sequence[Floats] = ()) -> Deconvolved:
    """`counts` holds the number of reports by task and column.

    Each of `bases` is another way to build a distribution: as a mixture of its rows rather than of single
    levels. The results are averaged, by how well each predicts.
    """
    folds = np.moveaxis(
        np.random.default_rng(0).multinomial(counts.astype(np.int64), np.full(FOLDS, 1 / FOLDS)), -1, 0
    )
    fitted = np.concatenate([counts[None], counts - folds]).reshape(-1, counts.shape[1]).astype(np.float32)
    found, scores = [], []
    for basis in (np.eye(len(channel)), *bases):
        likelihood, weights = np.ascontiguousarray((basis @ channel).T, np.float32), None
        best = np.full(len(counts), -np.inf)
        for steps in STEPS:
            weights = mixture_weights(likelihood, steps=steps, start=weights, counts=fitted, imagined=1e-6)
            whole, *parts = weights.reshape(FOLDS + 1, len(counts), -1)
            found.append(whole @ basis)
            scores.append((np.log(np.array(parts) @ likelihood.T) * folds).sum(axis=(0, 2)))
            best = np.maximum(best, scores[-1])
            if (scores[-1] < best - HOPELESS).all():
                break
    best = np.max(scores, axis=0)
    trust = np.exp(np.array(scores) - best)
    shares = np.einsum("ft,ftl->tl", trust / trust.sum(axis=0), np.array(found))
    return Deconvolved(shares, ((np.log(shares @ channel) * counts).sum(axis=1) - best).clip(0))
