"""A total for each group from its noisy tiers. This reads noisy figures only, so it costs no privacy.

Where a tier of a group holds more than its noise, the measurement is believed. Where it holds less, the
group is expected to resemble the others: its share of the tier's people, raised or lowered by a level and
a tilt of its own, give or take the chance of who happened to come. How far groups differ in these three
ways is learnt from the groups themselves, as a mixture (empirical Bayes).
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.lumps import lump_chances

Floats = NDArray[np.float64]

_CHANCES = (0.03, 0.25, 1.0)
_LEVELS = (0.01, 0.06, 0.2, 0.6, 2.5)
_TILTS = (0.02, 0.15, 0.5, 1.5)
_DOUBT = 1.4  # real groups have heavier tails than the model
_GROUPS_TO_LEARN_FROM = 200
_ENTRIES_AT_ONCE = 1 << 15
_MOST_KEPT = 12
_WORK = 8e6  # entries times components, beyond which only the likeliest components are kept


@dataclass(frozen=True)
class Estimate:
    value: Floats
    variance: Floats


@dataclass(frozen=True)
class Tiers:
    """One measure, in people. Arrays go by tier, but `noisy` by group and tier."""

    noisy: Floats
    noise_variance: Floats  # by group
    surprise: float  # standard deviations that the noise reaches in no entry, almost surely
    limits: Floats
    net: Floats  # over all groups, signed
    net_variance: Floats
    gross: Floats  # over all groups, signs dropped


def pool(tiers: Tiers, shares: Estimate | None) -> Estimate:
    """`shares` is each group's part of all people, where another measure has shown it."""
    groups, count = tiers.noisy.shape
    known = shares is not None
    shares = shares or own_shares(tiers)
    tiers, unusual, unsure = _without_lumps(tiers, shares.value[:, None])
    unsure = unsure + _tail_doubt(tiers, shares.value)
    components = np.array(list(product(_CHANCES, _LEVELS if known else [0.0], _TILTS)))

    def solve(rows: slice | NDArray[np.intp], chosen: Floats) -> tuple[Floats, Floats, Floats]:
        some = replace(tiers, noisy=tiers.noisy[rows], noise_variance=tiers.noise_variance[rows])
        part = Estimate(shares.value[rows], shares.variance[rows])
        return _solve(some, part, unusual[rows], chosen, known)

    # Steps of the golden ratio, since even steps could meet the same year of every city.
    spread = (np.arange(_GROUPS_TO_LEARN_FROM) * 0.6180339887 % 1 * groups).astype(np.intp)
    sample = solve(spread if groups > len(spread) else slice(None), components)
    weights = _mixture(sample[0])
    if groups <= _GROUPS_TO_LEARN_FROM:
        found = _averaged(weights, *sample)
        return Estimate(found.value, found.variance + unsure)
    # The widest component stays, for the rare group that is like no other.
    likeliest = np.argsort(-weights)[: min(max(int(_WORK / tiers.noisy.size), 1), _MOST_KEPT)]
    kept = np.unique([*likeliest, len(components) - 1])
    step = max(_ENTRIES_AT_ONCE // (count * len(kept)), 1)
    parts = [
        _averaged(weights[kept], *solve(slice(start, start + step), components[kept]))
        for start in range(0, groups, step)
    ]
    return Estimate(
        np.concatenate([p.value for p in parts]), np.concatenate([p.variance for p in parts]) + unsure
    )


def _without_lumps(tiers: Tiers, share: Floats) -> tuple[Tiers, Floats, Floats]:
    """What is left for groups to share; how far each entry may stray as a lump; the doubt about that."""
    gap, usual, noise = tiers.noisy - share * tiers.net, share * tiers.gross, tiers.noise_variance[:, None]
    chance = lump_chances(gap, usual, noise, tiers.surprise, tiers.gross + np.sqrt(tiers.net_variance))
    hidden = noise / (noise + usual + (usual / 2) ** 2)  # the part of an entry that pooling would take back
    found = (chance * tiers.noisy * (hidden > 0.5)).sum(axis=0)
    aside = 0.97 * np.clip(found, np.minimum(tiers.net, 0), np.maximum(tiers.net, 0))
    unusual = np.where(chance > 0.999, 1e4 * gap**2, noise * chance / (1.001 - chance))
    unsure = (chance * (1 - chance) * (gap * hidden) ** 2) @ tiers.limits**2
    return replace(tiers, net=tiers.net - aside, gross=tiers.gross - np.abs(aside)), unusual, unsure


def _tail_doubt(tiers: Tiers, share: Floats) -> Floats | float:
    """What is unknown about the thin tiers falls mostly on the groups that fill the last full one."""
    full = np.flatnonzero(tiers.gross > 8 * np.sqrt(tiers.noise_variance.sum()))
    if full.size == 0:
        return 0.0
    last = full[-1]
    beyond_share = ((tiers.noisy[:, last] / tiers.gross[last]) ** 2 - share**2).clip(0)
    doubt: Floats = beyond_share * (tiers.net_variance @ tiers.limits**2) * _DOUBT
    return doubt


def own_shares(tiers: Tiers) -> Estimate:
    strength = max(float(tiers.gross @ tiers.gross), 1e-12)
    variance = tiers.noise_variance / strength
    return Estimate(np.maximum(np.abs(tiers.noisy @ tiers.gross) / strength, np.sqrt(variance) / 2), variance)


def _solve(
    tiers: Tiers, shares: Estimate, unusual: Floats, components: Floats, known: bool
) -> tuple[Floats, Floats, Floats]:
    """By component and group: the log likelihood, and the mean and variance of the total."""
    noisy, noise, limits, share = (
        tiers.noisy,
        tiers.noise_variance[:, None],
        tiers.limits,
        shares.value[:, None],
    )
    people = share * tiers.gross
    chance, level, tilt = (components[:, i, None] for i in range(3))
    # A tier that usually holds nobody of a group should not move its figure, or widen its interval.
    expected = share * tiers.net * people / (people + 0.05)
    gap = noisy - expected
    fixed = share**2 * tiers.net_variance + unusual + (0.02 * people) ** 2
    own = chance[:, :, None] * (people * people / (people + 0.05)) + fixed
    precision = 1 / (own + noise)

    # The level and the tilt are two factors; Woodbury's identity solves for them in closed form.
    position = np.arange(len(limits))
    first = tiers.gross
    second = first * (position - first @ position / max(first.sum(), 1e-12))
    level_variance = (level * shares.value) ** 2 + (shares.variance if known else 100 * shares.value**2)
    tilt_variance = (tilt * shares.value) ** 2
    a = precision @ (first * first) + 1 / (level_variance + 1e-100)
    b = precision @ (first * second)
    c = precision @ (second * second) + 1 / (tilt_variance + 1e-100)
    determinant = np.maximum(a * c - b * b, 1e-12 * a * c)
    weighted = precision * gap
    u, v = weighted @ first, weighted @ second
    found_level, found_tilt = (c * u - b * v) / determinant, (a * v - b * u) / determinant
    misfit = (weighted * gap).sum(axis=2) - u * found_level - v * found_tilt
    volume = np.log(determinant) + np.log(level_variance + 1e-100) + np.log(tilt_variance + 1e-100)
    likelihood = (np.log(precision).sum(axis=2) - volume - misfit) / 2

    doubted = noise * precision * limits  # the weight that the model gets, in each tier's units
    p, q = doubted @ first, doubted @ second
    total = noisy @ limits - (doubted * gap).sum(axis=2) + p * found_level + q * found_tilt
    variance = (doubted * own) @ limits + (c * p * p - 2 * b * p * q + a * q * q) / determinant
    return likelihood, total, variance


def _mixture(likelihood: Floats) -> Floats:
    """The weights of the components, by EM. A few imagined groups keep every component possible."""
    chances = np.exp(likelihood - likelihood.max(axis=0))
    count = len(chances)
    weights = np.full(count, 1 / count)
    for _ in range(40):
        weights = weights * (chances @ (1 / (weights @ chances))) + 2 / count
        weights /= weights.sum()
    return weights


def _averaged(weights: Floats, likelihood: Floats, totals: Floats, variances: Floats) -> Estimate:
    chances = np.exp(likelihood - likelihood.max(axis=0)) * weights[:, None]
    chances /= chances.sum(axis=0)
    value = (chances * totals).sum(axis=0)
    variance = (chances * (variances.clip(0) + (totals - value) ** 2)).sum(axis=0)
    return Estimate(value, variance * _DOUBT)
