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
    inner, is_higher = people[parent], entry[0] != parent[0]

    def before(at: Entry) -> Entry:
        return at[0] - entry[0] + parent[0], at[1] - entry[1] + parent[1]

    # The same step in other slots, or at other levels, tells most: as if level and slot were independent.
    alike = [at for at in people if at[not is_higher] == entry[not is_higher] and before(at) in people]
    nobody, slowest = (
        _RARELY_NOBODY if gloomy else _NOBODY,
        1 if parent in settled else _USUAL_FALL if is_higher else _THIN_FALL,
    )
    if (others := sum(people[before(at)] for at in alike)) > inner:
        return Prior(inner * min(_SLOWER * sum(people[at] for at in alike) / others, slowest), nobody)
    earlier = people.get(before(parent), 0)
    fall = _SLOWER * inner / earlier if earlier > inner else 1 if parent in settled else _USUAL_FALL
    if is_higher and parent[0] == 0:
        fall, nobody = _USUAL_FALL, _ONE_ROW_EACH if measured.levels[0] == 1 else nobody
    elif measured.expected[parent]:
        nobody = _NOBODY  # the expected entries often hold everybody
    elif gloomy and not is_higher:
        shows = inner > np.sqrt(measured.variance.sum())  # or else one guess would feed the next
        fall = max(_WARY * fall if shows else fall, _USUAL_FALL)
    return Prior(inner * min(fall, slowest), nobody)
