"""A cheap first look at a measure: how many people stand in each tier, over all groups together."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.profile import profile
from hushstat.measure.ladder import folded, limits_of
from hushstat.privacy.spender import Spender
from hushstat.privacy.tiers import TIERS, WEIGHT, Measure, Totals

Floats = NDArray[np.float64]

# In noise scales. Of 64 empty entries, one passes the first with chance 1 in 700, the second 1 in 40,000.
_FOUND = 10
_STANDS_ALONE = 14
_CONTINUES = 3


@dataclass(frozen=True)
class Survey:
    people: Floats  # noisy, by tier and part
    scale: float  # of the noise, in people
    base: float

    @property
    def found(self) -> bool:
        return bool(self.people.max() > max(_FOUND * self.scale, 1e-6))

    @property
    def peak(self) -> int:
        return int(self.people.max(axis=1).argmax())

    @property
    def tiers(self) -> range:
        """From the lowest to the highest tier that clearly holds people."""
        heights = self.people.max(axis=1)
        clear = [self.peak, *np.flatnonzero(heights > max(_STANDS_ALONE * self.scale, 1e-6)).tolist()]
        top, bottom = max(clear), min(clear)
        while top + 1 < TIERS and heights[top + 1] > max(_CONTINUES * self.scale, 1e-6):
            top += 1
        while bottom > 0 and heights[bottom - 1] > max(_CONTINUES * self.scale, 1e-6):
            bottom -= 1
        return range(bottom, top + 1)

    @cached_property
    def sums(self) -> Floats:
        """The total of each part, in the measure's units."""
        sums: Floats = limits_of(self.base, self.tiers) @ self._steadied
        return sums

    @cached_property
    def _steadied(self) -> Floats:
        """The people in `tiers`, without the noise that would swamp the highest."""
        tiers = self.tiers
        noisy, variance = self.people[tiers.start : tiers.stop], np.full(len(tiers), 2 * self.scale**2)
        return np.stack([profile(part, variance, self._peak_of(part)).people for part in noisy.T], axis=1)

    def _peak_of(self, part: Floats) -> int:
        return int(part.argmax()) if part.max() > _FOUND * self.scale else 0

    @property
    def sign(self) -> int:
        """1 if nobody shows below zero, -1 if nobody shows above it, and otherwise 0."""
        above, below = self.people.max(axis=0) > max(_FOUND * self.scale, 1e-6)
        return int(above) - int(below)

    @property
    def typical_limit(self) -> float:
        """The size of the person who holds the middle of the total, roughly."""
        limits = limits_of(self.base, self.tiers)
        held = limits * self._steadied.sum(axis=1) + 1e-300
        return float(np.exp(np.average(np.log(limits), weights=held)))


def survey(spender: Spender, purpose: str, measure: Measure, totals: Totals, epsilon: Fraction) -> Survey:
    """`totals` must be limited in L1: adding up groups then leaves a person's norm within WEIGHT."""
    together = folded(Totals(np.zeros_like(totals.groups), totals.tiers, totals.amounts), 1, range(TIERS))[0]
    return Survey(
        spender.laplace(purpose, together, WEIGHT, epsilon) / WEIGHT, float(1 / epsilon), measure.base
    )
