"""Whether anybody shows in an axis's remainder. It is measured like any group, so telling costs nothing."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.joint.estimating import JointEstimates
from hushstat.joint.marginals import Axes
from hushstat.statistics.estimates import Estimates

# The half-widths of its interval that a remainder must reach. People beyond a list are more of a surprise.
_BEYOND_SELECTED, _BEYOND_LISTED = 1.75, 3


def empty_remainders(estimates: JointEstimates, people: Sequence[tuple[Axes, Figure]]) -> set[int]:
    """`people` are the counts that were measured apart."""
    empty: set[int] = set()
    for number, axis in enumerate(estimates.layout.axes):
        if not axis.has_remainder:
            continue
        evidence = [*_evidence(estimates, people, number)]
        needed = _BEYOND_SELECTED if axis.is_selected else _BEYOND_LISTED
        is_seen = max(evidence) > needed if evidence else axis.is_selected
        # A cell of its parents that has no group within it needs the remainder to hold its people.
        firsts = estimates.layout.without_remainders(empty).axes[number].places[..., 0]
        if not is_seen and (firsts >= 0).all():
            empty.add(number)
    return empty


def _evidence(estimates: JointEstimates, people: Sequence[tuple[Axes, Figure]], axis: int) -> Iterator[float]:
    measured = {
        total for one in estimates.covered if one.covers((axis,)) for total in one.design.slots.worths
    }
    totals = (estimates.table((axis,)).figure(partial(Estimates.total, quantity=total)) for total in measured)
    for axes, figure in (*(((axis,), figure) for figure in totals), *people):
        if axis in axes:
            value, low, high = (x.take(-1, axes.index(axis)) for x in (figure.value, figure.low, figure.high))
            scores = np.abs(value) / np.maximum(np.where(value > 0, high - value, value - low), 1e-9)
            # The more cells there are, the farther the largest of them reaches by chance.
            yield float(np.nan_to_num(scores * (np.abs(value) > 1e-3)).max()) - math.log(scores.size) / 3
