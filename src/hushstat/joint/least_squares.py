"""The best linear unbiased estimate of a table from all the noisy tables that overlap it.

Along each axis, a table is rewritten in an orthonormal basis whose first vector is constant. Its noise stays
uncorrelated and of equal variance, and a margin becomes the slice at index 0 of the axes that it adds up. So
each coefficient is estimated alone, as the mean of its measurements weighted by their precisions.
"""

import math
from collections.abc import Sequence

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.joint.marginals import Axes, margin, shared
from hushstat.records import record


@record
class NoisyTable:
    axes: Axes
    values: Floats  # dimensions after the axes, such as clipping levels, are estimated one by one
    variance: float  # of each value
    tail: float  # the largest scale of any Laplace noise in a value; 0 for Gaussian noise


def least_squares(measured: Sequence[NoisyTable], axes: Axes, sizes: Sequence[int]) -> NoisyTable:
    """One of the measured tables must have all of these axes."""
    shape = tuple(sizes[axis] for axis in axes)
    rest = measured[0].values.shape[len(measured[0].axes) :]
    unit = min(table.variance for table in measured)  # keeps precisions in range
    weighted, precision, places = np.zeros(shape + rest), np.zeros(shape), []
    for table in measured:
        common = shared(table.axes, axes)
        added = math.prod(sizes[axis] for axis in table.axes if axis not in common)
        divided = math.prod(sizes[axis] for axis in axes if axis not in common)
        place = (*(slice(None) if axis in common else 0 for axis in axes), ...)
        own = unit / table.variance * divided / added
        coefficients = _reflected(margin(table.values, table.axes, common), len(common))
        weighted[place] += own / math.sqrt(divided) * coefficients
        precision[place] += own
        places.append((place, own / divided, table.tail))
    values = _reflected(weighted / precision.reshape(shape + (1,) * len(rest)), len(axes))
    # No draw of noise weighs more in a cell than one from the cell's own place in a measured table.
    tail = max(scale * weight * float(np.mean(1 / precision[place])) for place, weight, scale in places)
    return NoisyTable(axes, values, unit * float(np.mean(1 / precision)), tail)


def _reflected(table: Floats, dimensions: int) -> Floats:
    """Householder's reflection that swaps the first unit vector with the constant one. It undoes itself."""
    table = np.array(table, np.float64)
    for dimension in range(dimensions):
        lines = np.moveaxis(table, dimension, 0)
        root = math.sqrt(len(lines))
        if len(lines) > 1:
            first = lines.sum(axis=0) / root
            lines[1:] += (lines[0] - first) / (root - 1)
            lines[0] = first
    return table
