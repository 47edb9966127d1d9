"""From a measurement to each group's entries: a best estimate, and what its interval may rest on.

The estimate borrows from other groups. The interval does not, except for entries in which the group is
expected to hold less than its noise: those few people are allowed for as a count that varies by chance.
"""

from dataclasses import replace

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.evidence import Evidence, evidence_in
from hushstat.estimate.totals.families import Families
from hushstat.estimate.totals.fit import Fit
from hushstat.estimate.totals.hints import hints_in
from hushstat.estimate.totals.measurement import Array, Measurement, Places
from hushstat.estimate.totals.pooling import outlying
from hushstat.estimate.totals.profile import LEAST_SIZE, Profile, profile_of
from hushstat.estimate.totals.shrinkage import FREE_SIZE, KNOWN_SIZE, shrunk

_UNLIKELY = 0.3  # people; an entry that usually holds nobody of a group should not widen its interval
_DISPERSION = 0.7  # how far, relatively, an interval lets a group differ from what is expected
_ROUNDING = 2e-7  # relative, of people's weights
_SUSPECT = 1.7  # standard deviations, which noise passes once in 20 times


def fitted(measured: Measurement, families: Families | None = None, *, direct: bool = False) -> Fit | None:
    """With `direct`, each figure comes from its group's own entries alone. None if nothing can be told."""
    evidence = evidence_in(measured)
    if not (evidence.seeds.any() or measured.expected.any()):
        return None
    if families is None or direct or measured.expected.size == 1:
        profile = _sharpened(profile_of(measured, evidence, np.zeros_like(measured.expected)), measured)
    else:
        profile = _by_families(measured, evidence, families)
    entries, noise, best = profile.entries, measured.variance[:, None], profile.best
    noisy = _at(measured.noisy, entries)

    # How much of an entry's interval rests on the group's own measurement.
    people = np.maximum(best, profile.feared)
    people = people**2 / (people + _UNLIKELY)
    doubt = people + (_DISPERSION * people) ** 2
    is_own = profile.outliers | measured.expected[entries]
    if measured.is_about_one_value:  # then the few who differ are all that a sum or a mean has to tell
        is_own = is_own | ((profile.settled | profile.outliers.any(axis=0)) & (entries[0] == 0))
    own = np.where(is_own, 1, doubt / (doubt + noise))
    centre, perhaps = best + own * (noisy - best), profile.perhaps * (1 - own)
    # In a long tail, it takes little for one group to hold what all others lack.
    in_tail = _beside(measured, entries, best * (profile.settled & ~measured.expected[entries]))
    is_suspect = (noisy - centre > _SUSPECT * np.sqrt(noise)) & (noisy < 2 * in_tail)
    perhaps += is_suspect * (noisy - centre + np.sqrt(noise)) * (1 - own)
    if direct:
        taken = profile.settled | (profile.people > 2 * np.sqrt(noise.sum())) | profile.outliers
        own, perhaps = np.where(taken, 1, own), ~taken * (perhaps + centre.clip(0))
        best = centre = noisy * taken
    variance = own * noise + (_ROUNDING * best) ** 2
    hints, slots = hints_in(measured, evidence, entries, centre, own), measured.noisy.shape[2]
    held = profile.settled, profile.outliers
    return Fit(measured.levels, slots, entries, best, centre, variance, perhaps, hints, *held)


def _sharpened(profile: Profile, measured: Measurement) -> Profile:
    """The entries that many groups fill are estimated together, so that each informs the others."""
    full = profile.settled
    if np.count_nonzero(full) < 2:
        return profile
    entries = (profile.entries[0][full], profile.entries[1][full])
    noisy, alone, people = _at(measured.noisy, entries), profile.alone[:, full], profile.people[full]
    # The noise of many empty groups can cancel the people of a few, who must not be shrunk to nothing.
    people = np.maximum(people, np.sqrt(measured.variance.sum()))
    known = ~alone @ people
    sizes = (noisy * ~alone).sum(axis=1).clip(LEAST_SIZE * np.sqrt(measured.variance))
    usual = (sizes / np.maximum(known, 0.1 * people.sum() + 1e-300))[:, None] * people
    extra = alone * 1e4 * (noisy**2 + measured.variance[:, None])
    best = profile.best.copy()
    best[:, full] = np.where(
        alone, best[:, full], shrunk(noisy, measured.variance, usual, extra, entries, FREE_SIZE).clip(0)
    )
    feared = profile.feared.copy()
    feared[:, full] = np.maximum(feared[:, full], usual)
    return replace(profile, best=best, feared=feared)


def _by_families(measured: Measurement, evidence: Evidence, families: Families) -> Profile:
    """A family is estimated as one group, and then shared out."""
    summed = replace(
        measured, noisy=families.summed(measured.noisy), variance=families.summed(measured.variance)
    )
    whole = _sharpened(profile_of(summed, evidence_in(summed), evidence.seeds), summed)
    noisy = _at(measured.noisy, whole.entries)
    sizes = noisy[:, whole.settled].sum(axis=1).clip(LEAST_SIZE * np.sqrt(measured.variance))
    shares = families.shares(sizes)[:, None]
    usual, feared, perhaps = (
        one[families.family] * shares for one in (whole.best, whole.feared, whole.perhaps)
    )
    columns = zip(noisy.T.copy(), usual.T.copy(), _beside(measured, whole.entries, usual).T, strict=True)
    outliers = np.stack([outlying(measured, *one, evidence.in_any_group) for one in columns], axis=1)
    extra = outliers * 1e4 * noisy**2
    best = shrunk(noisy, measured.variance, usual, extra, whole.entries, KNOWN_SIZE).clip(0)
    return replace(whole, best=best, feared=np.maximum(feared, usual), perhaps=perhaps, outliers=outliers)


def _beside(measured: Measurement, entries: tuple[Places, Places], people: Floats) -> Floats:
    """By group and entry: the most `people` in any of the entries next to it."""
    places = {(level, slot): i for i, (level, slot) in enumerate(np.transpose(entries).tolist())}
    columns, found = np.ascontiguousarray(people.T), np.zeros(people.shape[::-1])
    for entry, place in places.items():
        for near in places.keys() & measured.beside(entry):
            np.maximum(found[place], columns[places[near]], out=found[place])
    return found.T


def _at(by_group: Array, entries: tuple[Places, Places]) -> Array:
    """`take` keeps a group's entries together in memory, as the other arrays have them."""
    return by_group.reshape(len(by_group), -1).take(np.ravel_multi_index(entries, by_group.shape[1:]), axis=1)
