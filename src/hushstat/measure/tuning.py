"""Buying, from the release's own epsilon, what the user left out: the scale of each value and its centre.

Every choice here follows from noisy figures that the spender has been paid for.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from hushstat.measure.survey import Survey, survey
from hushstat.privacy.cells import MAGNITUDES, ONE_IN, Cells, Grid, People, magnitudes
from hushstat.privacy.spender import Spender
from hushstat.privacy.tiers import Measure, Totals, ladder_totals

USUAL_STEP = 1e-7
_WELL_RESOLVED = range(8, 26)  # tiers far from both the grid's step and its end
_STEPS = (1e-160, 1e140)  # so that a variance fits in a float
_SAMPLE_SUFFICES = 50_000  # people in it, times epsilon
_TUNING_CAP = 0.6  # of the epsilon that is left when tuning starts


def step_for(magnitude: float) -> float:
    return float(np.clip(10.0 ** (math.floor(math.log10(magnitude)) - 10), *_STEPS))


class Tuner:
    """Spends less on each look the more people there are."""

    def __init__(self, spender: Spender, cells: Cells, looks: int) -> None:
        self.spender = spender
        epsilon, left = float(spender.cost.epsilon), float(spender.epsilon_left / spender.cost.epsilon)
        self._floor = spender.epsilon_left * (1 - Fraction(_TUNING_CAP))
        self._most = 0.6 * _TUNING_CAP * left / looks
        self.sampled, people = self._count_people(cells, left)
        strength = max(people * epsilon, 1)
        self.enough_people = strength * min(self._most, 0.2) > 12
        self._part = min(max(min(400 / strength, 0.035), 70 / strength, 0.002), 0.2)

    def _count_people(self, cells: Cells, left: float) -> tuple[bool, float]:
        """Whether a sample will do for rough looks, which saves a pass; and how many people they see."""
        epsilon = float(self.spender.cost.epsilon)

        def count(some: Cells, part: float) -> float:
            exact = np.array([some.headcount()])
            return float(self.spender.laplace("counting people", exact, 1, self.spender.share(part))[0])

        if not cells.table.one_each:
            people = count(cells.sample, 0.0005)
            if people * min(epsilon, 2) > _SAMPLE_SUFFICES:
                return True, people
        people = count(cells, 0.005)
        return False, people if people * 0.005 * epsilon > 6 else count(cells, 0.04 * left)

    def afford(self, at_least: float = 0.0) -> Fraction | None:
        epsilon = self.spender.share(min(max(self._part, at_least), self._most))
        return epsilon if self.enough_people and self.spender.epsilon_left - epsilon >= self._floor else None

    def look(self, purpose: str, measure: Measure, totals: Totals, at_least: float = 0.0) -> Survey | None:
        """None if too few people stand out of the noise."""
        epsilon = self.afford(at_least)
        found = epsilon and survey(self.spender, purpose, measure, totals, epsilon)
        return found if isinstance(found, Survey) and found.found else None

    def look_overall(self, cells: Cells, looks: Sequence[tuple[str, Measure, float]]) -> list[Survey | None]:
        """At people's totals over all groups. Each look is a purpose, a measure and a least share."""
        totals = ladder_totals(cells.sample if self.sampled else cells.overall, [m for _, m, _ in looks])
        found = [self.look(p, m, t, least) for (p, m, least), t in zip(looks, totals, strict=True)]
        times = ONE_IN if self.sampled else 1
        return [f and Survey(f.people * times, f.scale * times, f.base) for f in found]

    def better_step(self, purpose: str, rows: People, value: int, grid: Grid) -> float | None:
        """A step that suits the value's size; zero if nearly all values are; None if too few people tell."""
        if (epsilon := self.afford()) is None:
            return None
        noisy = self.spender.laplace(purpose, magnitudes(rows, value, grid.low, grid.high), 1, epsilon)
        # An empty magnitude passes for a full one in one look of 5,000 at 14 scales, and of 5 million at 21.
        clear = np.flatnonzero(
            (noisy > float(21 / epsilon)) | (noisy >= max(noisy.max(), float(14 / epsilon)))
        )
        sized = clear[clear < len(MAGNITUDES)]
        if sized.size == 0:
            return 0.0 if clear.size else None
        return step_for(16.0 ** MAGNITUDES[int(sized[-1])])


def is_resolved(found: Survey | None) -> bool:
    return found is not None and found.peak >= _WELL_RESOLVED.start and found.tiers[-1] in _WELL_RESOLVED


def first_grids(values: Sequence[int], bounds: Mapping[int, tuple[float, float]]) -> dict[int, Grid]:
    """The usual step suits values from about 0.01 to a billion; others take a second pass."""
    grids = {value: Grid(USUAL_STEP) for value in values}
    for value in grids.keys() & bounds.keys():
        low, high = bounds[value]
        step = USUAL_STEP if max(-low, high) >= 1 else step_for(max(-low, high))
        grids[value] = Grid(max(step, step_for(max(low, -high, 1e-160))), low, high)
    return grids


def recentred(
    centre: float, count: float, found: Survey | None, look: Callable[[float], Survey | None]
) -> float:
    """Move the centre while nearly everyone lies to one side of it, as with years or other offset values."""
    for _ in range(6):
        if found is None or not is_lopsided(found):
            break
        above, below = found.sums
        centre = round(centre + (above - below) / count)
        found = look(centre)
    return centre


def is_lopsided(found: Survey) -> bool:
    above, below = found.sums
    return bool(abs(above - below) > max(0.6 * (above + below), 8 * found.scale * found.typical_limit))
