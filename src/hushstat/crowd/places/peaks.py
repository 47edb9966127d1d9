"""A sharp local peak, which smoothing would flatten and then call certain.

Perhaps the truths around a task all lie some distance d from their predictions. The neighbours' exact
likelihoods say how probable each d is, and the task's prior gets a second bell there with that probability.
"""

import numpy as np
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.places.kernels import Kernels
from hushstat.crowd.places.spread import bells

SHIFTS = np.concatenate([-np.arange(12, 1, -1), np.arange(2, 13)]) * 0.05
PRIOR_ODDS = 0.05
# A missed peak is a confident wrong figure. So once the neighbours favour one, the odds rise far faster.
FAVOURED, ALARM = 1.5, 2
ROUGHNESS = 0.05  # the truths on one peak may differ by this much
MOST_SHARE = 0.7  # a task beside a peak need not be on it
MOST_FROM_ONE = 6  # in log likelihood: one task's reports are no proof about its neighbours
ON_PEAK = 0.5  # the chance that a neighbour is on it too; at 1, those beyond its edge would hide it
FAINT = 0.001


def peak_shares(
    kernels: Kernels, sources: Ints, targets: Ints, evidence: Floats, means: Floats, scale: float
) -> csr_array:
    """By target and shift, the chance that the target's truth is shifted so. The rest is by source."""
    grid = np.linspace(0, 1, evidence.shape[1])
    logs = np.log(evidence @ bells(grid, np.array(max(scale, ROUGHNESS)), grid).T + np.float32(1e-30))
    cells = np.rint((means[:, None] + np.append(SHIFTS, 0)).clip(0, 1) * (len(grid) - 1)).astype(np.int64)
    shifted = np.take_along_axis(logs, cells, axis=1)
    ratios = (shifted[:, :-1] - shifted[:, -1:]).clip(-MOST_FROM_ONE, MOST_FROM_ONE)
    ratios = np.log1p(np.float32(ON_PEAK) * np.expm1(ratios))
    windows = kernels.some([0, 1], [0, 1, 2, 3]) | kernels.some([0], [-1]) | kernels.some([2], [0, 1])
    odds = np.zeros((len(targets), len(SHIFTS)), np.float32)
    for sums in kernels.sums(ratios, sources, targets, windows):
        odds += np.exp(sums.clip(-30, 30, out=sums), out=sums)
    odds /= windows.sum()
    odds = (PRIOR_ODDS * odds + ALARM * np.maximum(odds - FAVOURED, 0)) / len(SHIFTS)
    odds *= MOST_SHARE / (1 + odds.sum(axis=1, keepdims=True))
    # The task may as well lie on a flank of its neighbours' peak, or be its summit.
    flanks = (SHIFTS / SHIFTS[:, None] > 0) & (SHIFTS / SHIFTS[:, None] < 1.6)
    odds = (odds + odds @ (flanks / flanks.sum(axis=1, keepdims=True)).astype(np.float32)) / 2
    return csr_array(np.where(odds > FAINT, odds, 0))


def add_peaks(prior: Floats, shares: csr_array, means: Floats, scales: Floats, grid: Floats) -> None:
    found = shares.tocoo()
    peaked, position = np.unique(found.row, return_inverse=True)
    adding = csr_array((found.data, (position, np.arange(found.nnz))), shape=(len(peaked), found.nnz))
    prior[peaked] *= 1 - adding.sum(axis=1)[:, None]
    prior[peaked] += adding @ bells(
        means[found.row] + SHIFTS[found.col], scales[found.row].clip(ROUGHNESS), grid
    )
