"""The totals that a release hands to the noise, so that two runs can be compared step by step."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from hushstat.privacy.spender import Spender


@contextmanager
def watched(earlier=None):
    """No noise is added. A run that follows `earlier` is given its totals, and so makes the same choices."""
    seen = []

    def noisy(spender, step, totals):
        spender.steps.append(step)
        seen.append((step, totals))
        return totals if earlier is None else earlier[len(seen) - 1][1]

    def passing(spender, step, weights, threshold):
        spender.steps.append(step)
        seen.append((step, np.sort(weights)))  # they come in the engine's own order
        return np.flatnonzero(weights >= threshold), weights[weights >= threshold]

    with patch.multiple(Spender, noisy=noisy, passing=passing):
        yield seen


def largest_difference(first, second):
    """In units of the grid, of which one person has about 2^30."""
    assert [step for step, _ in first] == [step for step, _ in second]
    return max(int(np.abs(a - b).max(initial=0)) for (_, a), (_, b) in zip(first, second, strict=True))
