"""How many people a thin entry holds, over all groups, from its noisy sum and the entries before it.

The prior has a chance of nobody. Otherwise the number u lies mostly below a ceiling c, which continues the
fall of the entries before it: P(at most u) = 0.8 (u / c)^0.7 up to c, and 1 - 0.2 (c / u)^2 beyond.
"""

from collections.abc import Collection, Mapping

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import Entry, Measurement, chernoff
from hushstat.estimate.totals.pooling import Pooled
from hushstat.records import record

_NOBODY, _RARELY_NOBODY = 0.4, 0.1
_ONE_ROW_EACH = 0.7  # where all people seem to have one row, they usually do
_NONE_MISSING = 0.7
_SLOWER = 1.3  # a tail may fall this much more slowly than before
_WARY = 2  # and an interval lets a long tail of values fall this much more slowly again
_USUAL_FALL, _THIN_FALL = 0.15, 0.35  # the ratio if none is known, and the most beyond a thin entry
_CEILINGS = (0.01, 300)  # standard deviations of the noisy sum
_PARTS = np.geomspace(1e-3, 1, 64)  # of the most that the noisy sum allows


@record
class Prior:
    ceiling: float
    nobody: float

    def quantiles(self, pooled: Pooled, *levels: float) -> list[float]:
        """Of the posterior number of people."""
        deviation = pooled.variance**0.5
        edges = _PARTS * (max(pooled.people, 0) + 6 * deviation)
        parts = edges / min(max(self.ceiling, _CEILINGS[0] * deviation), _CEILINGS[1] * deviation)
        somebody = np.where(parts < 1, 0.8 * parts**0.7, 1 - 0.2 / parts**2)
        people = np.append(0, (edges[1:] + edges[:-1]) / 2)
        misfit = chernoff(people - pooled.people, pooled.variance, pooled.tail)
        prior = np.diff(self.nobody + (1 - self.nobody) * somebody, prepend=0)
        chances = (prior * np.exp(misfit.min() - misfit)).cumsum()
        found: Floats = np.interp(levels, chances / chances[-1], np.append(0, edges[1:]))
        return [float(one) for one in found]


def prior_for(
    entry: Entry,
    measured: Measurement,
    people: Mapping[Entry, float],
    settled: Collection[Entry],
    *,
    gloomy: bool,
) -> Prior:
    """From the `people` in the entries before it. Figures are sceptical, and intervals `gloomy`."""
    parent = max((at for at in measured.beside(entry) if at in people), key=people.__getitem__, default=None)
    if parent is None:  # the slot for missing values
        return Prior(_USUAL_FALL * sum(people.values()), _NONE_MISSING)
    step = _Step(entry, parent, people, parent in settled)
    inner, nobody = people[parent], _RARELY_NOBODY if gloomy else _NOBODY
    if (fall := step.fall_elsewhere()) is not None:
        return Prior(inner * min(fall, step.slowest), nobody)
    fall = step.fall_before()
    if step.is_to_next_level and parent[0] == 0:
        fall, nobody = _USUAL_FALL, _ONE_ROW_EACH if measured.levels[0] == 1 else nobody
    elif measured.expected[parent]:
        nobody = _NOBODY  # the expected entries often hold everybody
    elif gloomy and not step.is_to_next_level:
        shows = inner > np.sqrt(measured.variance.sum())  # or else one guess would feed the next
        fall = max(_WARY * fall if shows else fall, _USUAL_FALL)
    return Prior(inner * min(fall, step.slowest), nobody)


@record
class _Step:
    """From the fullest neighbour to an entry. Its fall is the entry's people over the neighbour's."""

    entry: Entry
    parent: Entry
    people: Mapping[Entry, float]
    is_from_settled: bool

    @property
    def is_to_next_level(self) -> bool:
        return self.entry[0] != self.parent[0]

    @property
    def slowest(self) -> float:
        """Beyond an entry that is itself a guess, the tail must fall."""
        if self.is_from_settled:
            return 1
        return _USUAL_FALL if self.is_to_next_level else _THIN_FALL

    def fall_elsewhere(self) -> float | None:
        """That of the same step in other slots, or at other levels, if those hold more people.

        It tells most, as if level and slot were independent.
        """
        axis = 0 if self.is_to_next_level else 1
        alike = [at for at in self.people if at[axis] == self.entry[axis] and self._back(at) in self.people]
        before = sum(self.people[self._back(at)] for at in alike)
        if before <= self.people[self.parent]:
            return None
        return _SLOWER * sum(self.people[at] for at in alike) / before

    def fall_before(self) -> float:
        """That of the step which led to the parent, if that was a fall."""
        inner, earlier = self.people[self.parent], self.people.get(self._back(self.parent), 0)
        if earlier > inner:
            return _SLOWER * inner / earlier
        return 1 if self.is_from_settled else _USUAL_FALL

    def _back(self, at: Entry) -> Entry:
        return at[0] - self.entry[0] + self.parent[0], at[1] - self.entry[1] + self.parent[1]
