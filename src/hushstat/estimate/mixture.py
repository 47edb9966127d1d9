"""The weights of a mixture whose components are known, by expectation-maximisation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


def mixture_weights(
    likelihood: Floats,
    *,
    steps: int,
    start: Floats | None = None,
    imagined: Floats | float = 0.0,
    counts: Floats | None = None,
) -> Floats:
    """Climb towards the w that maximises sum_i counts_i log(likelihood_i . w) + sum_k imagined_k log w_k.

    `likelihood[i, k]` is the chance of observation i under component k; a row may carry any positive factor.
    `imagined` adds that many observations to each component (a Dirichlet prior), which keeps all of them
    possible. The weights start equal unless `start` is given. Each row of `counts` is fitted apart.
    """
    components = likelihood.shape[1]
    weights = np.full(components, 1 / components) if start is None else start
    for _ in range(steps):
        chances = weights.astype(likelihood.dtype, copy=False) @ likelihood.T
        weights = weights * (((1 if counts is None else counts) / chances) @ likelihood) + imagined
        weights = weights / weights.sum(axis=-1, keepdims=True)
    return weights
