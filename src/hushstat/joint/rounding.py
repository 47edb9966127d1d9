"""Whole numbers near a table's estimates that add up exactly to margins that are already fixed."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.joint.marginals import Axes, largest, margin, shared, union

Whole: TypeAlias = NDArray[np.int64]
Margins: TypeAlias = Mapping[Axes, Whole]

UNLIMITED = 2.0**62


def rounded_to_margins(target: Floats, axes: Axes, margins: Margins, low: Floats, high: Floats) -> Whole:
    """The margins must agree with each other, and are always met.

    Cells stay from `low` to `high` where that is easy: always for one margin that allows it, and for two
    margins that leave `high` open. With more, no such table need exist.
    """
    margins = {kept: margins[kept] for kept in largest(margins)}
    if axes in margins:
        return margins[axes]
    if len(margins) == 1:
        ((kept, totals),) = margins.items()
        order = sorted(range(len(axes)), key=lambda i: axes[i] not in kept)
        lines = (x.transpose(order).reshape(totals.size, -1) for x in (target, low, high))
        found = _apportioned(totals.ravel(), *lines)
        return found.reshape([target.shape[i] for i in order]).transpose(np.argsort(order))

    def coarser(kept: Axes) -> Whole:
        theirs = {shared(own, kept): margin(totals, own, kept) for own, totals in margins.items()}
        wish, least, most = (margin(x, axes, kept) for x in (target, low, high))
        return rounded_to_margins(wish, kept, theirs, least, most)

    if (fixed := union(*margins)) != axes:
        return rounded_to_margins(target, axes, {fixed: coarser(fixed)}, low, high)

    # Slice by slice along one axis, each taking its part of what the others have left. The largest goes last.
    common = set(axes).intersection(*margins)
    along = min((axis for axis in axes if axis not in common), key=lambda a: target.shape[axes.index(a)])
    others = tuple(axis for axis in axes if axis != along)
    table, left = np.zeros(target.shape, np.int64), coarser(others)
    slices, targets, lows, highs = (np.moveaxis(x, axes.index(along), 0) for x in (table, target, low, high))
    sizes = np.abs(targets) + 1e-9 * (highs > lows) + 1e-18
    order = np.argsort(sizes.reshape(len(sizes), -1).sum(axis=1), kind="stable").tolist()
    wished, size, least, most = (
        np.cumsum(x[order[::-1]], axis=0)[::-1] for x in (targets, sizes, lows, highs)
    )
    for turn, i in enumerate(order[:-1]):
        own = {shared(k, others): m.take(i, k.index(along)) for k, m in margins.items() if along in k}
        wish = targets[i] + (left - wished[turn]) * sizes[i] / size[turn]
        upper = np.clip(left - least[turn + 1], lows[i], highs[i])
        lower = np.clip(left - most[turn + 1], lows[i], upper)
        slices[i] = rounded_to_margins(wish, others, {k: np.asarray(m) for k, m in own.items()}, lower, upper)
        left = left - slices[i]
    slices[order[-1]] = left
    return table


def _apportioned(totals: Whole, target: Floats, low: Floats, high: Floats) -> Whole:
    """Each line adds up to its total, by largest remainders. Its largest cell takes what no limit allows."""
    least, most = (np.clip(x, -UNLIMITED / 2, UNLIMITED / 2).astype(np.int64) for x in (low, high))
    found = np.clip(np.rint(target).astype(np.int64), least, most)
    while True:
        missing = totals - found.sum(axis=1)
        sign = np.sign(missing)[:, None]
        room = np.where(sign > 0, most - found, found - least) * np.abs(sign)
        if not room.any():
            break
        # Cells that are meant to be empty come last.
        takers = (room > 0) & (target != 0)
        takers = np.where(takers.any(axis=1, keepdims=True), takers, room > 0)
        each, extra = np.divmod(np.abs(missing), np.maximum(takers.sum(axis=1), 1))
        turn = np.argsort(np.where(takers, sign * (found - target), np.inf), axis=1, kind="stable")
        gets_extra = np.argsort(turn, axis=1) < extra[:, None]
        found += sign * np.minimum((each[:, None] + gets_extra) * takers, room)
    found[np.arange(len(found)), np.abs(target).argmax(axis=1)] += missing
    return found
