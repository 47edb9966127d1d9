"""A rough distribution of a value over all groups, along which each group's quantiles are then sought.

It is made of noisy histograms alone. Its errors cost accuracy, but cannot bias a quantile.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushstat.engines.histograms import SIZE_EDGES, STEPS
from hushstat.publish.figures import Floats

# In noise scales. One of the empty sizes passes the first once in 500 releases.
_STANDS_ALONE = 13
_CONTINUES = 3
_ZERO = len(SIZE_EDGES) // 2 - 1
_CROWDED = 1 / 6  # of everyone, in one stretch
_PIECES = 32


@dataclass(frozen=True)
class Ruler:
    """A value's place runs from 0 to 1, and is about the share of people below it.

    Where values are multiples of `step`, each one stands for the stretch of half a step on either side.
    """

    knots: Floats
    shares: Floats  # between the knots, all above zero
    step: float

    @cached_property
    def _places(self) -> Floats:
        places: Floats = np.append(0, self.shares.cumsum()) / self.shares.sum()
        return places

    def place(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, self._places)

    def edge(self, places: Floats) -> Floats:
        """Somewhere to cut, which parts no tie."""
        return _between_steps(np.interp(places, self._places, self.knots), self.step)

    def value(self, places: Floats) -> Floats:
        values = np.interp(places, self._places, self.knots)
        if self.step:
            return np.rint(values / self.step) / round(1 / self.step) + 0.0
        return np.where(np.abs(values) <= SIZE_EDGES[_ZERO + 1], 0.0, values)

    def cuts(self, people: float) -> Floats:
        """Edges that divide the crowded stretches, if there are any. `people` is in noise scales."""
        wide = np.diff(self.knots) > np.maximum(1.5 * self.step, 1e-12 * np.abs(self.knots[1:]))
        shares = self.shares * (wide & (self.knots[1:] != SIZE_EDGES[_ZERO + 1]))
        if shares.max() < _CROWDED:
            return np.zeros(0)
        pieces = np.ceil(shares * min(people / 5, _PIECES)).astype(int)
        cuts = [np.linspace(*self.knots[i : i + 2], pieces[i] + 1) for i in np.flatnonzero(pieces > 1)]
        ends = [cut[[0, -1]] for cut in cuts]
        return np.unique(np.concatenate([[], *ends, *(_between_steps(c[1:-1], self.step) for c in cuts)]))

    def refined(self, cuts: Floats, noisy_shares: Floats) -> "Ruler":
        """Each stretch that was cut keeps its share, and divides it as the histogram says."""
        knots = np.union1d(self.knots, cuts)
        parents = np.searchsorted(self.knots, knots[1:]) - 1
        shares, seen = self.shares[parents], noisy_shares[np.searchsorted(cuts, knots[1:])]
        for parent in np.flatnonzero(np.bincount(parents) > 1):
            pieces, share = parents == parent, self.shares[parent]
            shares[pieces] = 0.95 * _nearest_division(seen[pieces], share) + 0.05 * share / pieces.sum()
        return replace(self, knots=knots, shares=shares)


def first_ruler(sizes: Floats, step: float, bounds: tuple[float, float]) -> Ruler | None:
    """From a histogram between SIZE_EDGES, in noise scales. None if nothing stands out of the noise."""
    low, high = max(bounds[0], SIZE_EDGES[0]), min(bounds[1], SIZE_EDGES[-1])
    clear = sizes > _STANDS_ALONE
    if not clear.any():
        return Ruler(np.array([low, high]), np.ones(1), 0) if np.isfinite(bounds).all() else None
    for _ in range(8):
        clear |= (sizes > _CONTINUES) & (np.roll(clear, 1) | np.roll(clear, -1))
    # A small group may lie where the overview saw nobody: next to the others, at zero, or across it.
    distance = np.abs(np.arange(len(sizes))[:, None] - np.flatnonzero(clear)).min(axis=1)
    distance = np.minimum(distance, distance[::-1] + 4)
    distance[_ZERO] = min(distance[_ZERO], 3)
    shares = sizes * clear / sizes[clear].sum() + np.maximum(0.02 * 0.3**distance, 1e-9)

    # A bound is a tie too, since the values beyond it were moved there.
    margin = step or 1e-9 * (high - low) * np.isfinite(bounds).all()
    knots = _between_steps(SIZE_EDGES.clip(low - margin, high + step / 2), step)
    knots, ends = np.unique(knots, return_inverse=True)
    merged = np.bincount((ends[1:] - 1).clip(0), shares)
    return Ruler(knots, merged / merged.sum(), step)


def common_step(steps: Floats) -> float:
    """What next to all values are a multiple of, or 0. The histogram is by STEPS, in noise scales."""
    for i, step in enumerate(STEPS[:-1]):
        if steps[: i + 1].sum() > 40 and steps[i + 1 :].max() < 4:
            return step
    return 0.0


def _between_steps(values: Floats, step: float) -> Floats:
    return (np.floor(values / step) + 0.5) * step if step else values


def _nearest_division(noisy: Floats, total: float) -> Floats:
    """The nearest parts that are not negative and add up to `total` (projection onto the simplex)."""
    excess = (np.sort(noisy)[::-1].cumsum() - total) / np.arange(1, len(noisy) + 1)
    parts: Floats = (noisy - excess.max()).clip(0)
    return parts
