"""Entries that are too thin to stand out of the noise, even over all groups.

Each has a prior that continues the fall of the entries before it: with r the ratio of the last two and n the
last, it is even between 0 and 1.3 r n, with some chance of nobody and a tail beyond. The estimate is the
median of the posterior. A second, gloomier chain of the same kind says how many people an interval must allow
for.
"""

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import Mask, Measurement

_SLOWER = 1.3  # times the last ratio
_FIRST_FALL, _THIN_FALL = 0.1, 0.35  # beyond a thin entry: the ratio if none is known, and the most
_NOBODY = 0.2
_GLOOMY, _SURE = 0.75, 0.95  # the quantiles that the second chain goes on from, and that it allows for
_NEGLIGIBLE = 0.3  # people, or standard deviations of one entry's noise
_FEW = 3  # people in a whole table, who are too few to widen any interval for

_PARTS = np.append(0, np.geomspace(1e-3, 30, 60))  # of the ceiling
_PRIOR = np.minimum(_PARTS, 1 / np.maximum(_PARTS, 1) ** 2)
_PRIOR = np.append(_NOBODY, (1 - _NOBODY) * _PRIOR[1:] / _PRIOR.sum())


def with_tails(
    measured: Measurement, fitted: Floats, variance: Floats, weight: Floats, settled: Mask
) -> tuple[Floats, Floats, Floats]:
    """By entry: the people, the variance of that, and how many more there may be.

    `fitted` are weighted sums over the groups, with this `variance` and this largest `weight`.
    """
    likely, gloomy = (fitted * settled).clip(0), (fitted * settled).clip(0)
    doubt, perhaps, done = variance * settled, np.zeros_like(fitted), settled.copy()
    negligible = _NEGLIGIBLE * max(np.sqrt(measured.variance.min()), 1)

    def posterior(entry: tuple[np.intp, ...], before: Floats) -> tuple[Floats, Floats]:
        ceiling = min(_ceiling(before, settled, *entry), 300 * np.sqrt(variance[entry]))
        people = np.minimum(_PARTS * ceiling, beside[entry])
        misfit = measured.chernoff(people - fitted[entry], variance[entry], weight[entry])
        chances = _PRIOR * np.exp(misfit.min() - misfit)
        return people, chances / chances.sum()

    while (beside := measured.largest_neighbour(gloomy) * ~done).max() > negligible:
        entry = np.unravel_index(beside.argmax(), beside.shape)
        people, chances = posterior(entry, likely)
        likely[entry] = np.interp(0.5, chances.cumsum() - chances / 2, people)
        doubt[entry] = chances @ (people - likely[entry]) ** 2 * (likely[entry] > _FEW / 2)
        people, chances = posterior(entry, gloomy)
        gloomy[entry], most = np.interp([_GLOOMY, _SURE], chances.cumsum(), people)
        perhaps[entry], done[entry] = max(most - likely[entry], 0) * (most > _FEW), True
    return likely, doubt, perhaps


def _ceiling(people: Floats, settled: Mask, level: np.intp, slot: np.intp) -> float:
    """The most that an entry is likely to hold, if the entries beside it go on falling as they do."""
    near = np.pad(people, 2)[level : level + 5, slot : slot + 5]
    up, right = (1 if near[3, 2] > near[1, 2] else -1), (1 if near[2, 3] > near[2, 1] else -1)
    along_levels, along_slots = near[2 + up, 2], near[2, 2 + right]
    inner, corner = max(along_levels, along_slots), near[2 + up, 2 + right]
    is_settled = inner > 0 and inner in people[settled]
    if corner > inner and along_levels and along_slots:  # as if level and slot were independent
        fall = min(along_levels, along_slots) / corner
    else:
        before = near[2 + 2 * up, 2] if along_levels > along_slots else near[2, 2 + 2 * right]
        fall = inner / before if before > inner else 1 if is_settled else _FIRST_FALL
    return float(inner * min(_SLOWER * fall, 1 if is_settled else _THIN_FALL))
