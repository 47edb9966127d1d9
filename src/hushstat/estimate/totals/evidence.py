"""Which entries hold people beyond doubt, over all groups and in each one.

Evidence is measured as surprise, -ln P(noise alone reaches this). A false finding in a far entry would ruin a
figure, so the farther an entry lies from the occupied ones, the more evidence it needs.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import Mask, Measurement, grown

HINT = 4.5  # the least surprise that is worth a thought
_NEAR = 7.5  # to believe an entry beside occupied ones
_ONE_GROUP = 1.5  # more, for an entry of a single group, of which there are many
_EACH_STEP = 3
_ANYWHERE = 12  # beyond the log of the number of entries: noise passes this once in 160,000 times
_BY_CHANCE = 3  # what the likeliest of an entry's neighbours shows when all are empty


@dataclass(frozen=True)
class Evidence:
    occupied: Mask  # entries that are expected to hold people, or clearly do over all groups
    overall: Floats  # each entry's surprise, over all groups
    seen: bool  # whether anybody was seen at all
    found: Mask  # by group: the entries in which its own measurement clearly shows people
    anywhere: float  # the surprise that is believed wherever it stands
    # The entries of single groups that are surprising at all, as (group, level, slot), and their surprise.
    places: tuple[NDArray[np.intp], ...]
    surprise: Floats

    @property
    def found_anywhere(self) -> Mask:
        return np.asarray(self.found.any(axis=0))


def evidence_in(measured: Measurement) -> Evidence:
    noisy, variance = measured.noisy, measured.variance
    anywhere = math.log(measured.expected.size) + _ANYWHERE
    alone = measured.surprise(noisy.sum(axis=0), variance.sum())
    # A slot that stands apart, such as that of missing values, is as likely to be filled as a near one.
    apart, near = measured.has_slot_apart, measured.expected.copy()
    near[0, -1] |= apart
    needed = np.where(near, _NEAR, anywhere)
    occupied = grown(measured.expected | (alone > needed), alone > _NEAR, apart)
    overall = _together(measured, alone, occupied)
    occupied |= grown(overall > anywhere, alone > HINT, apart)

    reached = occupied
    for steps in range(3):
        reached = reached | measured.largest_neighbour(reached)
        needed[reached] = np.minimum(needed[reached], _NEAR + _EACH_STEP * steps)

    places = np.nonzero(noisy > 2 * np.sqrt(variance)[:, None, None])
    single = np.zeros(noisy.shape)
    single[places] = measured.surprise(noisy[places], variance[places[0]])
    hinted = single > HINT
    together = _together(measured, single, occupied)
    in_any_group = anywhere + math.log(len(noisy))  # every group is another chance of a false finding
    found = together > np.where(needed < anywhere, needed + _ONE_GROUP, in_any_group)
    # A finding vouches for a hint beside it, unless it is only the bulk that every group has.
    found |= grown(found & ~measured.expected, hinted & ~measured.expected, apart)
    seen = bool((alone > needed).any() or (overall > anywhere).any() or (together > in_any_group).any())
    places = np.nonzero(hinted)
    return Evidence(occupied, overall, seen, found, anywhere, places, together[places])


def _together(measured: Measurement, surprise: Floats, occupied: Mask) -> Floats:
    """People are split between neighbouring entries, so the evidence of two is added up."""
    beside = (measured.largest_neighbour(surprise * ~occupied) - _BY_CHANCE).clip(0)
    together: Floats = surprise + beside * (surprise > HINT)
    return together
