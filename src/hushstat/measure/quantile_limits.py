"""How many rows of one person a group's histograms take in, and how many rows that leaves out.

Limits are levels of a ladder that doubles. People above a group's limit are counted by level instead.
"""

import math

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.privacy.totals import Integers
from hushstat.records import record

_WORTH_A_LEVEL = 13  # people in a group, times epsilon, who repay the doubled noise of a doubled limit


def first_limit(people: Floats, groups_per_epsilon: float) -> int:
    """The level at which all groups start. A few heavy people do not raise it: their groups rise later."""
    below = people.cumsum() / people.sum()
    clipped = min(_WORTH_A_LEVEL * groups_per_epsilon / people.sum(), 0.2)
    within_reach = below[: np.searchsorted(below, 0.75) + 3].max()
    return int(np.searchsorted(below, min(1 - clipped, within_reach) - 1e-9))


def usually_clipped(people: Floats) -> Floats:
    """For each level as a limit: the rows of the next two levels, for each row within it."""
    rows = np.append(people * 2.0 ** np.arange(len(people)), [0, 0])
    shares: Floats = (rows[1:-1] + rows[2:]) / rows[:-2].cumsum().clip(1e-9)
    return shares


@record
class HeavyPeople:
    people: Floats  # by group, and by level above its limit
    rows_each: Floats
    scaled_away: Floats  # by group: the rows that the user's own limits take
    scale: float

    @classmethod
    def among(
        cls, counts: Floats, beyond: Floats, limits: Floats, variance: float, taken: float
    ) -> "HeavyPeople":
        """A count is believed if it stands out of the noise; the higher its level, the further it must.

        The other groups each get their mean at that level, if their sum stands out.
        """
        scale, levels = math.sqrt(variance / 2), np.arange(beyond.shape[1])
        clear = scale * np.minimum(3 + 2 * levels, 11)
        others = beyond <= clear
        count, total = others.sum(axis=0).clip(1), (beyond * others).sum(axis=0)
        shared = np.where(total > clear + 4 * np.sqrt(variance * (count - 1)), total / count, 0)
        people, rows_each = np.where(others, shared, beyond), limits[:, None] * 2.0 ** (levels + 1)
        kept = counts.sum(axis=1).clip(scale) * limits + (people * rows_each).sum(axis=1)
        return cls(people, rows_each, taken * kept, scale)

    def rows_above(self, limits: Floats) -> Floats:
        rows: Floats = (self.people * self.rows_each * (self.rows_each > limits[:, None])).sum(axis=1)
        return rows + self.scaled_away

    def levels_to_add(self, epsilon: float) -> Integers:
        from_there_up = self.people[:, ::-1].cumsum(axis=1)
        added: Integers = (from_there_up > max(_WORTH_A_LEVEL / epsilon, 5 * self.scale)).sum(axis=1)
        return added
