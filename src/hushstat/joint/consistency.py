"""Estimates of overlapping tables, made into whole numbers that agree on every margin that they share.

The total is settled first, and then ever finer tables, each as the nearest one that has the margins settled
before it and no cell beyond its limits. Empty cells therefore never push a total up, as clipping them would.
"""

from collections.abc import Mapping

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.joint.marginals import Axes, is_within, largest, margin, spread
from hushstat.joint.repair import without_negatives
from hushstat.joint.rounding import Margins, Whole, rounded_to_margins
from hushstat.records import record

_MOST_SWEEPS = 60


@record
class Wish:
    """A table's estimates. A lower limit of 0 is always kept, and other limits as far as margins allow."""

    values: Floats
    low: Floats
    high: Floats
    give: Floats  # how readily each cell moves, such as its variance


def consistent(wishes: Mapping[Axes, Wish]) -> dict[Axes, Whole]:
    """The total, and whatever margin two of the tables share, must be among them."""
    settled: dict[Axes, Whole] = {}
    for axes in sorted(wishes, key=len):
        wish = wishes[axes]
        margins = {kept: settled[kept] for kept in largest(k for k in settled if is_within(k, axes))}
        if margins:
            nearest = _projected(wish, axes, margins)
            settled[axes] = np.array(rounded_to_margins(nearest, axes, margins, wish.low, wish.high))
        else:
            settled[axes] = np.array(np.rint(np.clip(wish.values, wish.low, wish.high)), np.int64)
    if all((wish.low >= 0).all() for wish in wishes.values()):
        without_negatives(settled, {axes: wish.values for axes, wish in wishes.items()})
    return settled


def _projected(wish: Wish, axes: Axes, margins: Margins) -> Floats:
    """Weighted least squares within the limits: clip(values + give * the sum of a shift for each margin).

    Each sweep takes a Newton step for the shifts of one margin after another.
    """
    shifted = wish.values.astype(np.float64)
    for _ in range(_MOST_SWEEPS):
        worst = 0.0
        for kept, totals in margins.items():
            gap = totals - margin(shifted.clip(wish.low, wish.high), axes, kept)
            rises = spread(gap > 0, kept, axes)
            can_move = np.where(rises, shifted < wish.high, shifted > wish.low) & (wish.low < wish.high)
            moves = can_move & (shifted >= wish.low) & (shifted <= wish.high)
            free, every = (margin(wish.give * cells, axes, kept) for cells in (moves, can_move))
            # Cells at a limit may come free on the way, so a little of their give counts too.
            slope = np.where(free > 0, 0.9 * free + 0.1 * every, every)
            step = np.divide(gap, slope, out=np.zeros(gap.shape), where=slope > 0)
            shifted += wish.give * spread(step, kept, axes)
            worst = max(worst, float(np.abs(gap * (slope > 0)).max()))
        if worst < 0.25:
            break
    nearest: Floats = shifted.clip(wish.low, wish.high)
    return nearest
