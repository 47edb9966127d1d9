"""Entries that show more than the intervals allow for, though not enough to be believed."""

from typing import Any

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.evidence import HINT, Evidence
from hushstat.estimate.totals.measurement import Measurement, Places
from hushstat.records import record

# Surprise that is taken off far from everybody. A false hint for all groups spoils the whole table.
_FAR, _FAR_IN_ALL_GROUPS = 3, 4


@record
class Hints:
    group: Places
    level: Places
    slot: Places
    excess: Floats  # people
    surprise: Floats

    def moves(self, levels: Floats, worth: Floats, half_width: Floats) -> Floats:
        """What each would add to its group's total. The more that is, the more evidence it needs."""
        moves = self.excess * levels[self.level] * worth[self.slot]
        width = half_width[self.group] + 1e-300
        counts = self.surprise > HINT + np.log(width + np.abs(moves)) - np.log(width)
        counted: Floats = moves * counts
        return counted


def hints_in(
    measured: Measurement, evidence: Evidence, entries: tuple[Places, Places], centre: Floats, own: Floats
) -> Hints:
    """`centre` and `own` say, by group, what intervals take each of the `entries` to hold, and how firmly."""
    column = np.full(measured.expected.shape, -1)
    column[entries] = range(centre.shape[1])
    group, level, slot = evidence.places
    at, is_near = (group, column[level, slot]), column[level, slot] >= 0
    excess = (measured.noisy[evidence.places] - is_near * centre[at]).clip(0)
    surprise, is_hint = evidence.surprise - _FAR * ~is_near, ~is_near | (own[at] < 0.7)
    of_one = [part[is_hint] for part in (group, level, slot, excess, surprise)]

    # What shows only over all groups may be in any of them: more than its share, as chance has it.
    overall, sizes = evidence.overall - _FAR_IN_ALL_GROUPS, centre.sum(axis=1, keepdims=True).clip(1e-9)
    level, slot = np.nonzero((overall > HINT) & (column < 0))
    share = sizes / sizes.sum() * measured.noisy[:, level, slot].sum(axis=0)
    group, entry = np.indices(share.shape).reshape(2, -1)
    excess = (1.5 * share + np.minimum(2 * np.sqrt(share), 4 * share)).ravel()
    of_all = group, level[entry], slot[entry], excess, overall[level, slot][entry]
    both: list[Any] = [np.concatenate(parts) for parts in zip(of_one, of_all, strict=True)]
    return Hints(*both)
