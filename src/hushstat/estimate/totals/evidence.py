"""Which entries hold people beyond doubt, over all groups and in each one.

Evidence is measured as surprise, -ln P(noise alone reaches this). A false finding in a far entry would ruin a
figure, so the farther an entry lies from the occupied ones, the more evidence it needs.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import Mask, Measurement, grown, largest_neighbour

HINT = 4.5  # the least surprise that is worth a thought
_NEAR = 7.5  # to believe an entry beside occupied ones
_EACH_STEP = 3
_ANYWHERE = 12  # beyond the log of the number of entries: noise passes this once in 160,000 times
_BY_CHANCE = 3  # what the likeliest of an entry's neighbours shows when all are empty


@dataclass(frozen=True)
class Evidence:
    occupied: Mask  # entries that are expected to hold people, or clearly do over all groups
    seen: bool  # whether anybody was seen at all
    found: Mask  # by group: the entries in which its own measurement clearly shows people
    anywhere: float  # the surprise that is believed wherever it stands
    # The entries of single groups that are surprising at all, as (group, level, slot), and their surprise.
    places: tuple[NDArray[np.intp], ...]
    surprise: Floats


def evidence_in(measured: Measurement) -> Evidence:
    noisy, variance = measured.noisy, measured.variance
    anywhere = math.log(measured.expected.size) + _ANYWHERE
    overall = measured.surprise(noisy.sum(axis=0), variance.sum())
    occupied = grown(measured.expected | (overall > anywhere), overall > _NEAR)

    needed, reached = np.full(occupied.shape, anywhere), occupied
    for steps in range(3):
        reached = reached | largest_neighbour(reached)
        needed[reached] = np.minimum(needed[reached], _NEAR + _EACH_STEP * steps)

    places = np.nonzero(noisy > 2 * np.sqrt(variance)[:, None, None])
    single = np.zeros(noisy.shape)
    single[places] = measured.surprise(noisy[places], variance[places[0]])
    hinted = single > HINT
    # People are split between neighbouring entries, so their evidence is added up.
    together = single + (largest_neighbour(single * ~occupied) - _BY_CHANCE).clip(0)
    found = grown(hinted & (together > needed), hinted)
    seen = bool((overall > needed).any() or (together > anywhere + math.log(len(noisy))).any())
    places = np.nonzero(hinted)
    return Evidence(occupied, seen, found, anywhere, places, together[places])
