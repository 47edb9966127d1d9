"""Where to cut each group's next histogram. Every bin adds its noise, so edges are few and aimed."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.quantiles.distribution import Distribution
from hushstat.estimate.quantiles.histograms import Histograms, QuantileMeasurements
from hushstat.estimate.quantiles.posterior import (
    WIDE_PRIOR,
    Evidence,
    Posterior,
    before_measuring,
    fitted_priors,
    logistic,
    logit,
)
from hushstat.records import record

_WORTH_A_ROUND = 80  # the error that wide bins leave, in scales of the next round's noise
_FEW_GROUPS = 0.005  # of all, for whose sake the others pay for no further round
_VERY_MANY = 5000
# How far a typical group's bins lie from the median ones: in mean square, in variances of their noise, and
# in total, in standard deviations. The last round's edges matter most.
_TYPICAL, _TYPICAL_AT_LAST = (4, 3), (2, 1.5)
_FARTHEST = 2.5  # in log odds from the estimate, for an edge that is to close the interval
_TAIL = 0.15  # the levels within this of 0 or 1
_FALLBACKS = (4, 8, 20)  # noises from the estimate, for edges that close one end of a tail's interval
_DEEPEST = 0.8  # of the way to the other end, for those edges
_LEAST_GAP = 3  # scales of noise between the edges of different levels


def first_edges(pooled: Distribution, levels: Sequence[float], size: float, epsilon: float) -> Floats:
    """One row of edges for all groups, which hold `size` people on average."""
    scale = np.full((1, 1), 1 / epsilon)
    aimed = [_aimed(before_measuring(q, size), q, size, scale, levels, None) for q in levels]
    return _merged(pooled, aimed)


@record
class NextRound:
    """`limits` are those of the next round, by group, and `clipped` the rows that they will leave out."""

    measured: QuantileMeasurements
    levels: Sequence[float]
    limits: Floats
    clipped: Floats

    def is_too_coarse(self, epsilon: float) -> bool:
        """Whether, as the last round, it would leave enough groups with bins far coarser than the noise."""
        measured, excesses = self.measured, np.zeros(len(self.levels))
        priors = fitted_priors(measured, self.levels)
        for groups, some in measured.in_parts(np.unique(_leaders(measured, last=False))):
            latest, evidence, scale = some.rounds[-1], Evidence(some), self.limits[groups, None] / epsilon
            unit = latest.limits[:, None]
            # A group whose limit has just risen was hardly in the bins.
            has_risen = _rows(latest) - self.clipped[groups, None] > 5 * latest.size * unit
            for i, level in enumerate(self.levels):
                error = evidence.posterior(level, priors[i]).error
                low, high = map(some.pooled.value, some.interval(level, 0.95))
                settled = np.isclose(low, high, rtol=1e-9, atol=0)[:, None] | (
                    error < 5 * latest.scale * unit
                )
                excess = np.maximum(error / scale / _WORTH_A_ROUND, has_risen & (error > 5 * scale))
                excesses[i] += excess[(excess >= 1) & ~settled].sum()
        return bool(excesses.max() > _FEW_GROUPS * measured.groups)

    def edges(self, epsilon: float, *, last: bool) -> Floats:
        """By group. A round before the last is for the groups that are unlike the others."""
        measured, levels = self.measured, self.levels
        priors = fitted_priors(measured, levels) if last else [WIDE_PRIOR] * len(levels)
        leaders, places, done = _leaders(measured, last), np.zeros(measured.groups, np.intp), 0
        aimed = [list[Floats]() for _ in levels]
        for groups, some in measured.in_parts(np.unique(leaders)):
            places[groups] = np.arange(done, done := done + len(groups))
            evidence, size, scale = (
                Evidence(some),
                _rows(some.rounds[-1]),
                self.limits[groups, None] / epsilon,
            )
            clipped = self.clipped[groups, None] if last else None
            for parts, level, prior in zip(aimed, levels, priors, strict=True):
                parts.append(_aimed(evidence.posterior(level, prior), level, size, scale, levels, clipped))
        return _merged(measured.pooled, [np.concatenate(parts, axis=1) for parts in aimed])[places[leaders]]


def _rows(one: Histograms) -> Floats:
    return one.size * one.limits[:, None] + one.clipped[:, None]


def _leaders(measured: QuantileMeasurements, last: bool) -> NDArray[np.intp]:
    """Whose edges each group takes. To save time, of very many groups the typical ones share theirs."""
    own = np.arange(measured.groups)
    if measured.groups < _VERY_MANY:
        return own
    farthest, largest = _TYPICAL_AT_LAST if last else _TYPICAL
    typical, distances = own, np.zeros(measured.groups)
    for one in measured.rounds:
        # Those that were typical in the round before shared their edges in this one.
        counts = one.counts[typical, : int(one.bins[typical[0], 0])]
        excess = counts - np.median(counts[:: 1 + len(counts) // _VERY_MANY], axis=0)
        distance = (excess**2).mean(axis=1) / one.variance
        distances[typical] += distance
        leader = typical[distances[typical].argmin()]
        alike = (one.clipped[typical] == one.clipped[leader]) & (one.limits[typical] == one.limits[leader])
        alike &= (distance < farthest) & (
            excess.sum(axis=1) < largest * np.sqrt(one.variance * excess.shape[1])
        )
        typical = typical[alike | (typical == leader)]
    own[typical] = leader
    return own


def _aimed(
    posterior: Posterior,
    level: float,
    size: Floats | float,
    scale: Floats,
    levels: Sequence[float],
    clipped: Floats | None,
) -> Floats:
    """For each edge: its pooled rank or NaN, its side of a tie, and the scales of rows below it.

    Edges spread over the posterior, and there are more where its error is large for the noise. In the last
    round, for which `clipped` is given, two more stand where the balance should be just significant.
    """
    noise, error = 2 * math.hypot(level, 1 - level) * scale, posterior.error
    most, last = max(min(16, 48 // len(levels)), 1), clipped is not None
    count = np.rint(1.2 * np.sqrt(error / noise) + (not last)).clip(min(2 - last, most), most)
    spread = (2 * np.arange(most) + 1) / count - 1  # from -1 to 1, and beyond for edges that are not needed
    needed = int(count.max())
    ranks = np.full(spread.shape, np.nan)
    ranks[:, :needed] = posterior.ranks(logistic(spread[:, :needed] * (1.5 + np.log(count) / (1 + last))))
    ranks[spread > 1], sides, offsets = np.nan, 0 * spread, 2 * error * spread
    if clipped is not None:
        margin, middle = 2.4 * noise + 1.2 * np.sqrt(posterior.variance), logit(posterior.median)
        ends = [
            posterior.crossing(-margin - (1 - level) * clipped),
            posterior.crossing(margin + level * clipped),
        ]
        outer = logistic(logit(np.hstack(ends)).clip(middle - _FARTHEST, middle + _FARTHEST))
        both = np.tile([-1.0, 1.0], (len(outer), 1))
        ranks, sides = np.hstack([ranks, outer]), np.hstack([sides, both])
        offsets = np.hstack([offsets, both * (2.4 * noise + 2 * error)])
        if side := _side_of_the_bulk(level, levels):
            bulk = max(level, 1 - level) * size
            away = np.minimum(noise * np.array(_FALLBACKS) / bulk, _DEEPEST)
            inner = posterior.median * (1 - away) + away * (side > 0)
            ranks, sides = np.hstack([ranks, inner]), np.hstack([sides, np.full(inner.shape, side)])
            offsets = np.hstack([offsets, side * away * bulk])
    return np.array([ranks, sides, (level * size + offsets).clip(0, size) / scale])


def _side_of_the_bulk(level: float, levels: Sequence[float]) -> int:
    """Where most rows lie, below (-1) or above (1), if the level is in a tail and no other has edges there.

    A bin on that side hardly weighs in the level's balance, so edges there close its interval for nothing.
    """
    if level > 1 - _TAIL and not any(_TAIL <= other < level for other in levels):
        return -1
    return int(level < _TAIL and not any(level < other <= 1 - _TAIL for other in levels))


def _merged(pooled: Distribution, aimed: Sequence[Floats]) -> Floats:
    """The edges of all levels in order, without those that have next to no rows between them."""
    used = [one[:, :, ~np.isnan(one[0]).all(axis=0)] for one in aimed]
    ranks, sides, below = np.concatenate(used, axis=2)
    edges = np.where(np.isnan(ranks), np.inf, pooled.beside_ties(pooled.position(ranks), sides))
    order = np.argsort(edges, axis=1)
    edges, stretch = (np.take_along_axis(one, order, axis=1) for one in (edges, below // _LEAST_GAP))
    dropped = edges[:, 1:] == edges[:, :-1]
    if len(aimed) > 1:
        dropped[:, :-1] |= (stretch[:, 1:-1] == stretch[:, :-2]) & np.isfinite(edges[:, 2:])
    edges[:, 1:][dropped] = np.inf
    edges.sort(axis=1)
    return edges[:, : np.isfinite(edges).sum(axis=1).max()]
