"""Empirical Bayes for a group's entries: believe what stands out of the noise, and expect the rest.

With m(e) expected in entry e, a group's true entries are modelled as

    m(e) (1 + size + a * level(e) + b * slot(e)) + d(e),    Var d(e) = c m(e) + (k m(e))^2.

The size and the tilts a and b are normal. How far groups vary in each way is learnt from the groups
themselves, as a mixture over a grid of variances. An outlier is believed as it stands.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.mixture import mixture_weights

_CHANCE = (0.04, 0.15, 0.6)  # c: a person adds 1 to the variance, or less if they are spread over groups
_SLOT_TILTS = (0.03, 0.15, 0.5, 1.5)
_LEVEL_TILTS = (0.03, 0.15, 0.6)
FREE_SIZE = (10.0,)
KNOWN_SIZE = (0.03, 0.2, 10.0)

# Laplace noise is mostly smaller than its variance says, so the median error is least with less shrinkage.
_USUAL_NOISE = 0.6

_GROUPS_TO_LEARN_FROM = 60
_MOST_KEPT = 10
_WORK = 8e6  # entries times components, beyond which fewer components are kept
_AT_ONCE = 1 << 16


def shrunk(
    noisy: Floats,
    noise: Floats,
    expected: Floats,
    extra: Floats,
    entries: tuple[NDArray[np.intp], ...],
    sizes: tuple[float, ...],
) -> Floats:
    """The posterior means. `noise` is each group's variance, and `extra` is added to that of d(e)."""
    everyone = expected.sum(axis=0) + 1e-300
    level, slot = (_centred(places, everyone) for places in entries)
    factors = np.stack([np.ones_like(level), level, slot], axis=1)
    tilts = [
        grid if np.ptp(axis) else grid[:1] for grid, axis in ((_LEVEL_TILTS, level), (_SLOT_TILTS, slot))
    ]
    components = np.array(list(product(_CHANCE, sizes, *tilts)))

    def solved(groups: slice | NDArray[np.intp], chosen: Floats) -> tuple[Floats, Floats]:
        return _solved(noisy[groups], noise[groups, None], expected[groups], extra[groups], factors, chosen)

    # Steps of the golden ratio, since even steps could meet the same year of every city.
    count = len(noisy)
    some = (np.arange(_GROUPS_TO_LEARN_FROM) * 0.6180339887 % 1 * count).astype(np.intp)
    likelihood, means = solved(some if count > len(some) else slice(None), components)
    chances = np.exp(likelihood - likelihood.max(axis=0))
    # One c serves all groups. A mixture over it would take the long tail of the noise for real differences.
    blocks = np.split(chances + 1e-300, len(_CHANCE))
    fits = [mixture_weights(block.T, steps=30, imagined=2 / len(block)) for block in blocks]
    support = np.array([np.log(fit @ block).sum() for fit, block in zip(fits, blocks, strict=True)])
    weights = np.concatenate(
        [fit * part for fit, part in zip(fits, np.exp(support - support.max()) + 1e-12, strict=True)]
    )
    if count <= len(some):
        return _averaged(weights, likelihood, means)
    # The widest component stays, for the rare group that is like no other.
    likeliest = np.argsort(-weights)[: min(max(int(_WORK / noisy.size), 1), _MOST_KEPT)]
    kept = sorted({*likeliest.tolist(), len(components) - 1})
    step = max(_AT_ONCE // (len(kept) * noisy.shape[1]), 1)
    parts = (solved(slice(start, start + step), components[kept]) for start in range(0, count, step))
    return np.concatenate([_averaged(weights[kept], *part) for part in parts])


def _centred(places: NDArray[np.intp], people: Floats) -> Floats:
    """Ranks rather than places, so that a far minority does not take up the whole tilt."""
    ranks = np.unique(places, return_inverse=True)[1].astype(np.float64)
    centred: Floats = (ranks - people @ ranks / people.sum()).clip(-3, 3)
    return centred


def _solved(
    noisy: Floats, noise: Floats, expected: Floats, extra: Floats, factors: Floats, components: Floats
) -> tuple[Floats, Floats]:
    """By component and group: the log likelihood, and each entry's posterior mean (Woodbury's identity)."""
    chance, slot_tilt = components[:, 0, None, None], components[:, 3, None, None]
    dispersion = 0.03 + 0.2 * np.minimum(slot_tilt, 1) * chance
    own = chance * expected + (dispersion * expected) ** 2 + extra
    precision = 1 / (own + noise)
    gap, prior = noisy - expected, components[:, None, 1:] ** 2
    pairs = (factors[:, :, None] * factors[:, None, :]).reshape(len(factors), 9)
    matrix = ((precision * expected**2) @ pairs).reshape(*precision.shape[:2], 3, 3)
    matrix[..., range(3), range(3)] = matrix[..., range(3), range(3)] * (1 + 1e-9) + 1 / prior
    pull = (precision * gap * expected) @ factors
    effects, log_determinant = _eliminated(matrix, pull)
    volume = log_determinant + np.log(prior).sum(axis=2) - np.log(precision).sum(axis=2)
    misfit = (precision * gap**2).sum(axis=2) - (pull * effects).sum(axis=2)
    residual = gap - expected * (effects @ factors.T)
    return -(volume + misfit) / 2, noisy - residual * _USUAL_NOISE * noise / (own + _USUAL_NOISE * noise)


def _eliminated(matrix: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The solutions and log determinants of positive definite 3 by 3 systems, by Gaussian elimination.

    LAPACK takes them one at a time, which is several times slower.
    """
    a, b, c, d, e, f = (matrix[..., i, j] for i in range(3) for j in range(i, 3))
    x, y, z = np.moveaxis(right, -1, 0)
    b_a, c_a = b / a, c / a
    d, e, y = d - b_a * b, e - b_a * c, y - b_a * x
    e_d = e / d
    f = f - c_a * c - e_d * e
    z = (z - c_a * x - e_d * y) / f
    y = y / d - e_d * z
    return np.stack([x / a - b_a * y - c_a * z, y, z], axis=-1), np.log(a) + np.log(d) + np.log(f)


def _averaged(weights: Floats, likelihood: Floats, means: Floats) -> Floats:
    chances = np.exp(likelihood - likelihood.max(axis=0)) * weights[:, None]
    averaged: Floats = np.einsum("cg,cge->ge", chances / chances.sum(axis=0), means)
    return averaged
