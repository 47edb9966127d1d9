"""Measuring how many different values a column has in each group."""

import math
from fractions import Fraction

import numpy as np

from hushstat.estimate.totals.measurement import Measurement
from hushstat.measure.measured import Measured, Slots
from hushstat.measure.needs import Distinct
from hushstat.privacy.bounding import Contribution, Ladder, size_histogram
from hushstat.privacy.cells import People
from hushstat.privacy.distinct import distinct_totals
from hushstat.privacy.spender import Spender, Stage

_LOOK = Fraction(1, 16)
_UNSEEN_LEVELS = 4  # that the interval allows for, if too few people tell how many values each has


def measure_distinct(
    spender: Spender, rows: People, need: Distinct, name: str, groups: int, epsilon: Fraction
) -> Measured:
    """The entries that are `expected` are the levels up to which people were seen."""
    column, subject = f"d{need.value}", f"different values of {name}"
    totals, ladder = distinct_totals(rows, column, groups)
    reached = 1
    if not rows.one_each:
        pairs = rows.derived("person", "g", where=f"{column} IS NOT NULL", group_by=["person", "g", column])
        sizes = size_histogram(pairs, Contribution(("1",)), Ladder(1.5, ladder.count, ladder.ratio))
        look = spender.add_noise(Stage.TUNING, f"sizing up {subject}", sizes, epsilon * _LOOK)
        heights = look.values / max(1 / float(epsilon * _LOOK), 2e-4)
        # Noise in one of the many far levels would widen every interval, so those need more evidence.
        is_near = np.arange(len(heights)) <= np.flatnonzero(heights > 6)[:1].sum() + _UNSEEN_LEVELS
        seen = np.flatnonzero(heights > np.where(is_near, 6, 14))
        reached, epsilon = seen[-1] + 1 if seen.size else _UNSEEN_LEVELS, epsilon * (1 - _LOOK)
    noisy = spender.add_noise(Stage.MEASUREMENT, f"measuring {subject}", totals, epsilon)
    variance, expected = max(noisy.variance, 1e-18), np.arange(ladder.count)[:, None] < reached
    measurement = Measurement(
        noisy.values, np.full(groups, variance), math.sqrt(variance / 2), ladder.levels, expected
    )
    return Measured(
        subject, measurement, Slots(("values",), {need: np.ones(1)}, np.ones(1, bool)), not rows.one_each
    )
