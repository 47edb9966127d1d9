"""The distribution of the readings behind a set of randomised numbers.

Expectation-maximisation from a flat start adds detail with every step: first the broad shape, then peaks such
as whole stars, and last the noise. So it stops at the step that predicts held-out reports best.
"""

from typing import NamedTuple

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.estimate.mixture import mixture_weights

STEPS = (1, 1, 2, 4, 8, 16, 32, 64, 128, 256)  # between one look at the held-out reports and the next
FOLDS = 4


class Deconvolved(NamedTuple):
    shares: Floats  # by level
    optimism: float  # how much better, in log likelihood, they explain these reports than they would new ones


def deconvolve(counts: Floats, channel: Floats) -> Deconvolved:
    """`counts` is the number of reports in each column of the channel."""
    seen = counts > 0
    counts, likelihood = counts[seen], np.ascontiguousarray(channel.T[seen])
    folds = np.random.default_rng(0).multinomial(counts.astype(np.int64), np.full(FOLDS, 1 / FOLDS)).T

    def path(counts: Floats) -> Floats:
        shares = [np.full(len(channel), 1 / len(channel))]
        for steps in STEPS:
            shares.append(
                mixture_weights(likelihood, steps=steps, start=shares[-1], counts=counts, imagined=1e-6)
            )
        return np.array(shares)

    held_out = np.sum([np.log(path(counts - fold) @ likelihood.T) @ fold for fold in folds], axis=0)
    shares = path(counts)[held_out.argmax()]
    return Deconvolved(shares, max(float(np.log(likelihood @ shares) @ counts - held_out.max()), 0))
