"""From a measurement to each group's entries: a best estimate, and what its interval may rest on.

The estimate borrows from other groups. The interval does not, except for entries in which the group is
expected to hold less than its noise: those few people are allowed for as a count that varies by chance.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.evidence import HINT, Evidence, evidence_in
from hushstat.estimate.totals.families import Families
from hushstat.estimate.totals.fit import Fit, Hints, Places
from hushstat.estimate.totals.measurement import Array, Measurement
from hushstat.estimate.totals.profile import Profile, outlying, profile_of
from hushstat.estimate.totals.shrinkage import FREE_SIZE, KNOWN_SIZE, shrunk

_RARE = 0.015  # people; an entry that usually holds nobody of a group should not move its figure
_UNLIKELY = 0.3  # people; nor should it widen its interval
_DISPERSION = 0.7  # how far, relatively, an interval lets a group differ from what is expected
_LEANING = 2.5
_SPILL = 0.15  # of an outlier, which may stand in an entry beside it
_ROUNDING = 2e-7  # relative, of people's weights


def fitted(measured: Measurement, families: Families | None = None, *, direct: bool = False) -> Fit | None:
    """With `direct`, each figure comes from its group's own entries alone. None if nothing can be told."""
    evidence = evidence_in(measured)
    if not (evidence.seen or measured.expected.any()):
        return None
    profile, best, usual = _estimated(
        measured, evidence, None if direct or measured.expected.size == 1 else families
    )
    entries, noise = profile.entries, measured.variance[:, None]
    noisy, share = _at(measured.noisy, entries), profile.sizes[:, None]

    # How much of an entry's interval rests on the group's own measurement.
    people = _damped(np.maximum(np.maximum(best, usual), _leaning(measured, profile, best)), _UNLIKELY)
    doubt = people + (_DISPERSION * people) ** 2 + share**2 * profile.variance
    doubt += (_SPILL * profile.beside_outliers) ** 2
    own = np.where(profile.outliers | measured.expected[entries], 1, doubt / (doubt + noise))
    centre, perhaps = best + own * (noisy - best), share * profile.perhaps * (1 - own)
    if direct:
        taken = evidence.occupied[entries] | _at(evidence.found, entries)
        own, perhaps = np.where(taken, 1, own), ~taken * (perhaps + centre.clip(0))
        best = centre = noisy * taken
    variance = own * noise + (_ROUNDING * best) ** 2
    hints = _hints(measured, evidence, profile, centre, own)
    slots, occupied = measured.noisy.shape[2], evidence.occupied[entries]
    return Fit(
        measured.levels, slots, entries, best, centre, variance, perhaps, hints, occupied, profile.outliers
    )


def _estimated(
    measured: Measurement, evidence: Evidence, families: Families | None
) -> tuple[Profile, Floats, Floats]:
    """The profile, and by group and entry the estimate and what was expected before the group was seen."""
    nothing = np.zeros_like(measured.expected)
    if families is None:
        profile = profile_of(measured, evidence, nothing)
        return profile, *_shrunk_to(profile, measured)
    # A family is estimated as one group, and then shared out.
    summed = replace(
        measured, noisy=families.summed(measured.noisy), variance=families.summed(measured.variance)
    )
    whole = profile_of(summed, evidence_in(summed), evidence.found_anywhere)
    noisy, found = _at(measured.noisy, whole.entries), _at(evidence.found, whole.entries)
    parents = _shrunk_to(whole, summed)[0]
    sizes = noisy[:, evidence.occupied[whole.entries]].sum(axis=1).clip(np.sqrt(measured.variance) / 3)
    shares = families.shares(sizes)
    usual = parents[families.family] * shares[:, None]
    outliers = outlying(found, noisy, usual, measured.variance)
    extra = outliers * 1e4 * noisy**2
    best = shrunk(noisy, measured.variance, usual, extra, whole.entries, KNOWN_SIZE).clip(0)
    beside = whole.beside_outliers[families.family] * shares[:, None]
    sizes = whole.sizes[families.family] * shares
    return replace(whole, sizes=sizes, outliers=outliers, beside_outliers=beside), best, usual


def _shrunk_to(profile: Profile, measured: Measurement) -> tuple[Floats, Floats]:
    noisy, share = _at(measured.noisy, profile.entries), profile.sizes[:, None]
    usual = np.where(
        measured.expected[profile.entries], share * profile.people, _damped(share * profile.people, _RARE)
    )
    if noisy.shape[1] == 1:
        return noisy.clip(0), usual
    extra = (
        share**2 * profile.variance
        + (_SPILL * profile.beside_outliers) ** 2
        + profile.outliers * 1e4 * noisy**2
    )
    return shrunk(noisy, measured.variance, usual, extra, profile.entries, FREE_SIZE).clip(0), usual


def _leaning(measured: Measurement, profile: Profile, best: Floats) -> Floats:
    """What a group may hold just beyond the expected entries, if it leans toward that end more than others.

    A tail grows much faster than the bulk shifts: here as a power of the odds of the last two entries.
    """
    people, columns = np.zeros_like(best), _columns(measured, profile)
    expected, everyone = np.flatnonzero(measured.expected[0]), best.sum(axis=0) + 1e-9
    in_line = measured.expected.shape[1] - measured.has_slot_apart
    for outer, last, before in (
        ((expected[0] - 1, *expected[:2]), (expected[-1] + 1, *expected[:-3:-1])) if len(expected) > 1 else ()
    ):
        if 0 <= outer < in_line and (column := columns[0, outer]) >= 0:
            last, before = columns[0, [last, before]]
            blur = np.sqrt(measured.variance)
            odds = best[:, last] / (best[:, before] + blur) * (everyone[before] + blur) / everyone[last]
            usual = (profile.people[column] + profile.perhaps[column] / 4 + 1) * profile.sizes
            people[:, column] = np.minimum(usual * odds.clip(0, 1e3) ** _LEANING, best[:, last] / 4)
    return people


def _columns(measured: Measurement, profile: Profile) -> Places:
    """By level and slot: the entry's position in the profile, or -1."""
    columns = np.full(measured.expected.shape, -1)
    columns[profile.entries] = range(len(profile.people))
    return columns


def _at(by_group: Array, entries: tuple[Places, Places]) -> Array:
    """`take` keeps a group's entries together in memory, as the other arrays have them."""
    return by_group.reshape(len(by_group), -1).take(np.ravel_multi_index(entries, by_group.shape[1:]), axis=1)


def _damped(people: Floats, least: float) -> Floats:
    return people**2 / (people + least)


def _hints(measured: Measurement, evidence: Evidence, profile: Profile, centre: Floats, own: Floats) -> Hints:
    """Entries that show more than the intervals allow for, though not enough to be believed."""
    group, level, slot = evidence.places
    column = _columns(measured, profile)
    at, used = (group, column[level, slot]), column[level, slot] >= 0
    excess = (measured.noisy[evidence.places] - used * centre[at]).clip(0)
    of_one = [part[~used | (own[at] < 0.7)] for part in (group, level, slot, excess, evidence.surprise)]

    # What shows only over all groups may be in any of them: more than its share, as chance has it.
    level, slot = np.nonzero((evidence.overall > HINT) & (column < 0))
    share = profile.sizes[:, None] * measured.noisy[:, level, slot].sum(axis=0)
    group, entry = np.indices(share.shape).reshape(2, -1)
    excess = (1.5 * share + np.minimum(2 * np.sqrt(share), 4 * share)).ravel()
    of_all = group, level[entry], slot[entry], excess, evidence.overall[level, slot][entry]
    hints: list[Any] = [np.concatenate(parts) for parts in zip(of_one, of_all, strict=True)]
    # A false hint for all groups spoils the whole table, so it must be rarer than one for a single group.
    enough = evidence.anywhere - np.repeat([4, 1], [len(of_one[0]), len(of_all[0])])
    return Hints(*[*hints, enough])
