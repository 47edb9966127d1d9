"""A distinct count from its noisy entries by clipping level.

No entry is truly negative, so the levels up to any point give a lower bound. The figure and the low end use
the levels in which values show. The high end adds every level that people reach: a value that only one
person has, among their many others, can hide in the noise there.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Figure, Floats
from hushstat.estimate.totals.measurement import Measurement

_STANDS_OUT = 7  # scales of noise, for an entry on its own; an empty one does so once in 2,000 times


def distinct_count(measurement: Measurement, confidence: float, *, direct: bool = False) -> Figure:
    noisy, levels, scale = measurement.noisy[:, :, 0], measurement.levels, measurement.tail
    groups, reached = len(noisy), measurement.expected[:, 0]
    own = noisy > scale * (_STANDS_OUT + ~reached * (3 + math.log(groups)))
    # Over all groups, a level may show although it does in no single one.
    mean = noisy.mean(axis=0)
    overall = mean > scale * (4 * math.sqrt(2 / groups) + np.where(reached, 0, _STANDS_OUT) / groups)
    shown = _up_to_last(own | (overall & (mean > scale) & (not direct)))
    possible = _up_to_last(shown | overall | reached)

    def total(used: NDArray[np.bool_], side: int) -> Floats:
        deviation = np.sqrt(used @ levels**2 * measurement.variance)
        # Noise is mostly that of the top level, so it has the tails of one Laplace draw.
        end: Floats = (noisy * used) @ levels - side * math.log(1 - confidence) * deviation / math.sqrt(2)
        return end

    value = total(shown, 0)
    high = np.where(own[:, -1] & (len(levels) > 1), math.inf, np.maximum(total(possible, 1), total(shown, 1)))
    return Figure(value, total(shown, -1), high)


def _up_to_last(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    found = np.logical_or.accumulate(flags[:, ::-1], axis=1)[:, ::-1]
    found[:, 0] = True
    return found
