"""Shrink many noisy estimates towards zero, by as much as they themselves show to be right.

The true values are taken to come from a mixture of normal distributions centred on zero, one of them without
width, whose weights are fitted (Stephens, "False discovery rates: a new deal", 2017). So the same rule serves
when none of them differs from zero, when all do, and when a few differ by a lot.
"""

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.estimate.mixture import mixture_weights

WIDTHS = 10
IMAGINED_ZEROS = 2  # so that chance alone seldom earns a correction
MOST_FITTED = 5_000


def shrink(estimates: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and variance of each true value."""
    smallest = float(np.median(variances)) / 4
    largest = float(np.clip(np.max(estimates**2), 4 * smallest, 1e8 * smallest))
    spreads = np.append(0, np.geomspace(smallest, largest, WIDTHS))[:, None]
    totals = spreads + variances
    logs = -0.5 * (estimates**2 / totals + np.log(totals))
    chances = np.exp(np.maximum(logs - logs.max(axis=0), -60))
    imagined = np.append(IMAGINED_ZEROS, np.full(WIDTHS, 0.01))
    sample = chances.T[:: len(estimates) // MOST_FITTED + 1]
    chances *= mixture_weights(sample, steps=60, imagined=imagined)[:, None]
    chances /= chances.sum(axis=0)
    kept = spreads / totals
    share, square = (chances * kept).sum(axis=0), (chances * kept**2).sum(axis=0)
    return share * estimates, share * variances + np.maximum(square - share**2, 0) * estimates**2
