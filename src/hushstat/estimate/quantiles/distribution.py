"""A rough distribution of a value over all groups. It places bins, and no interval depends on its truth.

Where most values are multiples of a step, a *position* stands in for the value: each multiple is stretched
over nearly half a step on either side, and the values between two multiples are squeezed into what is left.
Ties can then be interpolated like anything else. Without a step, a position is the value itself.
"""

from functools import cached_property

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.records import record

ZERO = 4.0**-479.75  # anything smaller counts as zero
_STRETCH = 0.4999  # in steps


@record
class Distribution:
    knots: Floats  # positions
    people: Floats  # between the knots, spread evenly
    step: float

    @cached_property
    def ranks(self) -> Floats:
        """The share of everyone below each knot. It rises strictly, so that a search can reach any value."""
        below = np.append(0, (self.people / self.people.sum() + 1e-10).cumsum())
        ranks: Floats = below / below[-1]
        return ranks

    def rank(self, positions: Floats) -> Floats:
        return np.interp(positions, self.knots, self.ranks)

    def position(self, ranks: Floats) -> Floats:
        return np.interp(ranks, self.ranks, self.knots)

    def beside_ties(self, positions: Floats, sides: Floats) -> Floats:
        """Each position on zero or a multiple of the step, moved just below (-1) or above (1) it.

        A side of 0 takes the nearer one.
        """
        multiple, offset = self._parts(positions) if self.step else (positions, positions)
        sides = np.where(sides == 0, np.where(offset < 0, -1, 1), sides)
        if not self.step:
            return np.where(np.abs(positions) < ZERO, sides * ZERO, positions)
        beside = (multiple + sides * (2 * _STRETCH - 0.5)) * self.step
        return np.where(np.abs(offset) < _STRETCH, beside, positions)

    def value(self, positions: Floats) -> Floats:
        if not self.step:
            return np.where(np.abs(positions) <= ZERO, 0, positions)
        multiple, offset = self._parts(positions)
        between = np.sign(offset) * (np.abs(offset) - _STRETCH).clip(0) / (1 - 2 * _STRETCH)
        values: Floats = (multiple + between) / round(1 / self.step) + 0.0
        return values

    def edge(self, positions: Floats) -> Floats:
        """The number to compare values with. Beside a multiple, it allows for their rounding errors."""
        if not self.step:
            return positions
        values = self.value(positions)
        slack = np.maximum(1e-9 * self.step, 1e-15 * np.abs(np.nan_to_num(values)))
        edges: Floats = values + np.sign(self._parts(positions)[1]) * slack
        return edges

    def _parts(self, positions: Floats) -> tuple[Floats, Floats]:
        steps = positions / self.step
        finite = np.where(np.isfinite(steps), steps, 0)
        return np.rint(steps), finite - np.rint(finite)
