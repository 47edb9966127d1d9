"""The profile of a measurement: how many people each entry holds, over all groups.

Group g is expected to hold size(g) * people(e) in entry e. That is fitted by weighted least squares over the
groups, leaving out outliers: entries in which one group clearly holds far more than expected.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.evidence import HINT, Evidence
from hushstat.estimate.totals.measurement import Mask, Measurement, grown
from hushstat.estimate.totals.tails import with_tails

_OUTLYING = 4  # standard deviations
_DISPERSION = 0.5  # how far, relatively, ordinary groups differ in an entry
_LOOKS_AHEAD = 4  # steps beyond the entries that clearly hold people
_LEAST_SIZE = 0.3  # standard deviations of an entry's noise


@dataclass(frozen=True)
class Profile:
    """Only for the entries that may hold anyone. Arrays go by those entries, or by group and entry."""

    entries: tuple[NDArray[np.intp], NDArray[np.intp]]  # their levels and slots
    sizes: Floats  # by group; they add up to 1
    people: Floats  # in all groups together, without outliers
    variance: Floats  # of that
    perhaps: Floats  # how many more a heavy tail could hide
    outliers: Mask
    beside_outliers: Floats  # the most that an outlier of the same group holds, one step away


def outlying(found: Mask, noisy: Floats, usual: Floats, variance: Floats) -> Mask:
    """Those of the `found` entries that hold far more than usual. `variance` is each group's."""
    at, outliers = found.nonzero(), np.zeros_like(found)
    spread = np.sqrt(variance[at[0]] + usual[at] + (_DISPERSION * usual[at]) ** 2)
    outliers[at] = noisy[at] - usual[at] > _OUTLYING * spread
    return outliers


def profile_of(measured: Measurement, evidence: Evidence, also: Mask) -> Profile:
    """`also` are entries to be included whatever they hold."""
    levels, slots = _box(measured, evidence.occupied | evidence.found_anywhere | also)
    noisy = measured.noisy[:, levels[:, None], slots]
    found, occupied, expected, also = (
        mask[..., levels[:, None], slots]
        for mask in (evidence.found, evidence.occupied, measured.expected, also)
    )
    noise, least = measured.variance[:, None, None], _LEAST_SIZE * np.sqrt(measured.variance)
    bulk = expected if expected.any() else occupied
    sizes = np.maximum((noisy * (occupied if occupied.any() else found)).sum(axis=(1, 2)), least)
    ordinary, people = ~found | occupied, (noisy.sum(axis=0) * occupied).clip(0)
    for _ in range(3):
        share = (sizes / sizes.sum())[:, None, None]
        # Large groups count most in thin entries. In full ones all count alike, so none can skew them.
        chance = people * share * (1 + _DISPERSION**2 * people * (share**2).sum())
        weights = (ordinary + 1e-9) * share / (noise + chance)
        weights /= (weights * share).sum(axis=0)
        fitted, variance = (weights * noisy).sum(axis=0), (weights**2 * noise).sum(axis=0)
        people = (fitted * occupied).clip(0)
        usual = share * people
        outliers = (found & ~occupied) | outlying(found, noisy, usual, measured.variance)
        beside = measured.largest_neighbour((noisy - usual) * outliers)
        ordinary = ~outliers & ((beside <= usual) | bulk)
        known = (ordinary * people).sum(axis=(1, 2))
        own = (ordinary * occupied * noisy).sum(axis=(1, 2)) * people.sum() / np.maximum(known, 1e-300)
        sizes = np.where(known > 0.1 * people.sum(), np.maximum(own, least), sizes)

    surprise = measured.surprise(fitted, variance, weights.max(axis=0))
    # An occupied entry that lies apart from the others has no tail to be part of.
    is_far = occupied & ~grown(expected, occupied, measured.has_slot_apart)
    settled = expected | (surprise > np.where(is_far, HINT, evidence.anywhere))
    people, variance, perhaps = with_tails(measured, fitted, variance, weights.max(axis=0), settled)
    used = (
        (people + perhaps > 0)
        | settled
        | measured.largest_neighbour(expected)
        | also
        | (outliers | (beside > 0)).any(axis=0)
    )
    level, slot = np.nonzero(used)
    parts = (
        people[used],
        variance[used],
        perhaps[used],
        *(np.ascontiguousarray(x[:, used]) for x in (outliers, beside)),
    )
    return Profile((levels[level], slots[slot]), sizes / sizes.sum(), *parts)


def _box(measured: Measurement, included: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The levels and slots that are worth fitting."""
    for _ in range(_LOOKS_AHEAD):
        included = included | measured.largest_neighbour(included)
    in_line = included.shape[1] - measured.has_slot_apart
    levels, slots = np.flatnonzero(included.any(axis=1)), np.flatnonzero(included[:, :in_line].any(axis=0))
    slots = np.arange(slots[0], slots[-1] + 1) if len(slots) else slots
    return np.arange(levels[0], levels[-1] + 1), np.append(slots, np.arange(in_line, included.shape[1]))
