"""The profile of a measurement: what share of a typical group each entry holds.

Group g is expected to hold size(g) * share(e) in entry e. Shares are fitted by weighted least squares over
the groups, leaving out outliers: entries of one group that are far from what is expected. An entry that is
too thin to stand out of the noise is given a prior, which continues the fall of the entries before it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.evidence import Evidence
from hushstat.estimate.totals.measurement import Mask, Measurement, largest_neighbour

_OUTLYING = 4  # standard deviations
_DISPERSION = 0.5  # how far, relatively, ordinary groups differ in an entry
_NEGLIGIBLE = 0.3  # standard deviations of one entry's noise
_FEW = 3  # people in a whole table, who are too few to widen any interval for
_SLOWER = 1.3
_HEAVY = 0.75
_POWER, _NONE, _QUANTILE, _SURE, _BEYOND = 1, 0.2, 0.5, 0.95, 2

# The prior of a thin entry, as a part of the most that it is likely to hold.
_PARTS = np.concatenate([[0], np.geomspace(1e-3, 30, 60)])


@dataclass(frozen=True)
class Profile:
    """Only for the entries that may hold anyone. Arrays go by those entries, or by group and entry."""

    entries: tuple[NDArray[np.intp], ...]  # their levels and slots
    sizes: Floats  # by group; they add up to 1
    people: Floats  # in all groups together, without outliers
    variance: Floats  # of that
    perhaps: Floats  # how many more a heavy tail could hide
    outliers: Mask
    beside_outliers: Floats  # the most that an outlier of the same group holds, one step away


def profile_of(measured: Measurement, evidence: Evidence, also: Mask) -> Profile:
    """`also` are entries to be included whatever they hold."""
    included = evidence.occupied | evidence.found.any(axis=0) | also
    # The noise of the largest groups could show a tail that their sum hides, so look a few steps on.
    for _ in range(4):
        included = included | largest_neighbour(included)
    levels, slots = (np.flatnonzero(included.any(axis=axis)) for axis in (1, 0))
    box = np.s_[..., levels[0] : levels[-1] + 1, slots[0] : slots[-1] + 1]
    noisy, found, occupied = measured.noisy[box], evidence.found[box], evidence.occupied[box]
    noise = measured.variance[:, None, None]

    bulk = occupied & (measured.expected[box] if measured.expected.any() else True)
    least = 0.3 * np.sqrt(measured.variance)
    sizes = np.maximum(
        noisy[:, occupied].sum(axis=1) if occupied.any() else (noisy * found).sum((1, 2)), least
    )
    ordinary, people = ~(found & ~occupied), (noisy.sum(axis=0) * occupied).clip(0)
    for _ in range(3):
        share = (sizes / sizes.sum())[:, None, None]
        weights = (
            (ordinary + 1e-9) * share / (noise + people * share * (1 + 0.25 * people * (share**2).sum()))
        )
        weights /= (weights * share).sum(axis=0)
        fitted, variance = (weights * noisy).sum(axis=0), (weights**2 * noise).sum(axis=0)
        people = (fitted * occupied).clip(0)
        usual = share * people
        gap = noisy - usual
        outliers = (gap**2 > _OUTLYING**2 * (noise + usual + (_DISPERSION * usual) ** 2)) & found & (gap > 0)
        outliers |= found & ~occupied & (gap**2 > 4 * (noise + usual))
        beside = largest_neighbour(gap * outliers)
        ordinary = ~outliers & ((beside == 0) | bulk | (usual > beside))
        known = (ordinary * people).sum(axis=(1, 2))
        own = (ordinary * occupied * noisy).sum(axis=(1, 2)) * people.sum() / np.maximum(known, 1e-300)
        sizes = np.where(known > 0.1 * people.sum(), np.maximum(own, least), sizes)

    clear = measured.surprise(fitted, variance, weights.max(axis=0)) > evidence.anywhere
    settled = clear | measured.expected[box]
    people, variance, perhaps = _with_tails(measured, fitted, variance, weights.max(axis=0), settled)
    used = (people + perhaps > 0) | settled | outliers.any(axis=0) | (beside > 0).any(axis=0) | also[box]
    level, slot = np.nonzero(used)
    return Profile(
        (level + levels[0], slot + slots[0]),
        sizes / sizes.sum(),
        people[used],
        variance[used],
        perhaps[used],
        outliers[:, used],
        beside[:, used],
    )


def _with_tails(
    measured: Measurement, fitted: Floats, variance: Floats, weight: Floats, settled: Mask
) -> tuple[Floats, Floats, Floats]:
    """Works outward from the settled entries: one prior gives an estimate, a heavier one its limit."""
    likely, heavy = (fitted * settled).clip(0), (fitted * settled).clip(0)
    doubt, perhaps, done = variance * settled, np.zeros_like(fitted), settled.copy()
    negligible = _NEGLIGIBLE * max(np.sqrt(measured.variance.min()), 1)

    def posterior(entry: tuple[np.intp, ...], inner: Floats, prior: Floats) -> tuple[Floats, Floats]:
        ceiling = min(_ceiling(inner, *entry), 300 * np.sqrt(variance[entry]))
        people = np.minimum(_PARTS * ceiling, beside[entry])
        misfit = measured.chernoff(people - fitted[entry], variance[entry], weight[entry])
        chances = prior * np.exp(misfit.min() - misfit)
        return people, chances / chances.sum()

    usual, heavier = _prior(_POWER, _NONE), _prior(1, 0.1)
    while (beside := largest_neighbour(heavy) * ~done).max() > negligible:
        entry = np.unravel_index(beside.argmax(), beside.shape)
        people, chances = posterior(entry, likely, usual)
        likely[entry] = np.interp(_QUANTILE, chances.cumsum() - chances / 2, people)
        doubt[entry] = chances @ (people - likely[entry]) ** 2 * (likely[entry] > _FEW / 2)
        people, chances = posterior(entry, heavy, heavier)
        heavy[entry], most = np.interp([_HEAVY, _SURE], chances.cumsum(), people)
        perhaps[entry], done[entry] = max(most - likely[entry], 0) * (most > _FEW), True
    return likely, doubt, perhaps


def _prior(power: float, none: float) -> Floats:
    """Over _PARTS: nobody with the chance `none`, and a tail that falls like a power beyond the ceiling."""
    prior: Floats = np.minimum(_PARTS, 1) ** power / np.maximum(_PARTS, 1) ** _BEYOND
    prior *= (1 - none) / prior.sum()
    prior[0] = none
    return prior


def _ceiling(people: Floats, level: np.intp, slot: np.intp) -> float:
    """The most that an entry is likely to hold, if the entries beside it go on falling as they do."""
    near = np.pad(people, 2)[level : level + 5, slot : slot + 5]
    up, right = (1 if near[3, 2] > near[1, 2] else -1), (1 if near[2, 3] > near[2, 1] else -1)
    along_levels, along_slots = near[2 + up, 2], near[2, 2 + right]
    inner, corner = max(along_levels, along_slots), near[2 + up, 2 + right]
    if corner > inner and along_levels and along_slots:
        fall = min(along_levels, along_slots) / corner
    else:
        before = near[2 + 2 * up, 2] if along_levels > along_slots else near[2, 2 + 2 * right]
        fall = inner / max(before, inner, 1e-300)
    return float(inner * min(_SLOWER * fall, 1))
