"""Where people stand beyond doubt, however far from the rest: over all groups, or in a single one.

Evidence is measured as surprise, -ln P(noise alone reaches this). There are hundreds of far entries, and a
false finding in one would ruin a figure, so they need much of it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import Mask, Measurement
from hushstat.records import record

HINT = 4.5  # the least surprise that is worth a thought
_ANYWHERE = 12  # beyond the log of the number of entries: noise passes this once in 160,000 times
_BY_CHANCE = 3  # what the likeliest of an entry's neighbours shows when all are empty


@record
class Evidence:
    anywhere: float  # the surprise that is believed wherever it stands
    in_any_group: float  # the same for a single group, since each is another chance of a false finding
    overall: Floats  # each entry's surprise, over all groups
    # The entries of single groups that are surprising at all, as (group, level, slot), and their surprise.
    places: tuple[NDArray[np.intp], ...]
    surprise: Floats
    found: Mask  # by group and entry: believed on the group's own evidence

    @property
    def seeds(self) -> Mask:
        """The entries in which somebody surely stands."""
        return np.asarray((self.overall > self.anywhere) | self.found.any(axis=0))


def evidence_in(measured: Measurement) -> Evidence:
    noisy, variance = measured.noisy, measured.variance
    anywhere = math.log(measured.expected.size) + _ANYWHERE
    overall = _together(measured, measured.surprise(noisy.sum(axis=0), variance.sum()))

    places = np.nonzero(noisy > 2 * np.sqrt(variance)[:, None, None])
    single: NDArray[Any] = np.zeros(noisy.shape, np.float32)
    single[places] = measured.surprise(noisy[places], variance[places[0]])
    together = _together(measured, single)
    places = np.nonzero(single > HINT)
    in_any_group = anywhere + math.log(len(noisy))
    return Evidence(anywhere, in_any_group, overall, places, together[places], together > in_any_group)


def _together(measured: Measurement, surprise: Floats) -> Floats:
    """People are split between neighbouring entries, so one adds its evidence to a stronger one beside it."""
    beside = measured.largest_neighbour(surprise * ~measured.expected)
    together: Floats = surprise + (beside - _BY_CHANCE).clip(0) * ((surprise > HINT) & (beside <= surprise))
    return together
