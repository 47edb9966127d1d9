"""Quantiles of one value in every group, from a few rounds of noisy histograms that close in on them.

Privacy: the data is reached only through histograms that one person moves by WEIGHT at most, and each gets
its noise from the spender. Every edge, and every round's epsilon, follows from the noisy rounds before it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hushstat.engines.cells import People
from hushstat.engines.histograms import WeightedValues, weighted_values
from hushstat.engines.totals import TIERS, WEIGHT, Measure
from hushstat.publish.figures import Figure, Floats
from hushstat.publish.ladder import folded, limits_of
from hushstat.publish.plan import Plan
from hushstat.publish.profile import profile
from hushstat.publish.quantiles_locating import Locator, Round, blend, log_odds, logistic
from hushstat.publish.quantiles_ruler import Ruler, common_step, first_ruler
from hushstat.publish.spender import Integers, Spender
from hushstat.publish.survey import Survey, survey
from hushstat.query.expressions import describe

_ENDS = np.array([0.5, 0.02, 0.98])
_MOST_EDGES = 15  # for each level in a round
_MOST_ROUNDS = 12
_TUNING_CAP = 0.45


def measure_quantiles(
    spender: Spender,
    people: People,
    plan: Plan,
    value: int,
    levels: Sequence[float],
    groups: int,
    epsilon: Fraction,
) -> list[Figure]:
    """A figure for each level. Together they cost `epsilon` at most."""
    settings = plan.settings
    bounds = settings.bounds.get(value, (-math.inf, math.inf))
    values = weighted_values(people, value, bounds, settings.max_rows, settings.max_groups)
    search = _Search(spender, values, describe(plan.query.values[value]), epsilon)
    ruler, tiers = search.tune(bounds)
    if ruler is None:
        return [Figure.unknown(groups) for _ in levels]
    rising = sorted(set(levels))
    locator = search.close_in(ruler, tiers, rising, groups)
    # Sorting keeps the levels in order, and brings no figure further from the truth.
    found = ruler.value(np.sort([locator.places(level, _ENDS) for level in rising], axis=0))
    return [Figure(*found[rising.index(level)].T) for level in levels]


class _Search:
    def __init__(self, spender: Spender, values: WeightedValues, name: str, epsilon: Fraction) -> None:
        self.spender, self.values, self.name = spender, values, name
        self.epsilon = self.left = epsilon
        self.people = 1.0

    def tune(self, bounds: tuple[float, float]) -> tuple[Ruler | None, Survey | None]:
        """Look at all groups together. The more people there are, the less of epsilon it takes."""
        overview, name = self.values.overview(), self.name
        everyone = overview.sizes.sum(keepdims=True)
        for part in (0.005, 0.03):
            counted = self._in_scales(f"counting people with {name}", everyone, cost := self._take(part))
            self.people = max(float(counted[0] / cost), 1)
            if counted[0] > 6:
                break
        most = 0.1 if np.isfinite(bounds).all() else 0.35
        sizes = self._in_scales(f"finding the magnitude of {name}", overview.sizes, self._look(130, most))
        step, tiers = 0.0, None
        if self.people * self.epsilon > 800:
            step = common_step(self._in_scales(f"finding the step of {name}", overview.steps, self._look(70)))
        if not self.values.table.one_each:
            cost = self._look(80)
            tiers = survey(self.spender, f"sizing up rows with {name}", Measure("n"), overview.tiers, cost)
        ruler = first_ruler(sizes, step, bounds)
        for _ in range(6):
            part = self._part(130, 0.1)
            if ruler is None or self.left < self.epsilon * (1 - _TUNING_CAP + part):
                break
            strength = self.people * float(self.epsilon) * part
            if (cuts := ruler.cuts(strength)).size == 0:
                break
            noisy = self._in_scales(
                f"finding the shape of {name}", self.values.overall(cuts), self._take(part)
            )
            ruler = ruler.refined(cuts, noisy / strength)
        return ruler, tiers

    def close_in(self, ruler: Ruler, seen: Survey | None, levels: list[float], groups: int) -> Locator:
        tiers, overall = _ladder(seen)
        strength = self.people * float(self.left) / groups
        parts = _parts_of_rounds(strength, float(self.left))
        costs = [self.left * part / sum(parts) for part in parts]
        places = np.tile(_first_places(levels, strength * parts[0] / sum(parts)), (groups, 1))
        rounds: list[Round] = []
        for cost, coming in zip(costs, [*costs[1:], None], strict=True):
            rounds.append(self._round(ruler, places, tiers, cost))
            locator = Locator(rounds, blend(rounds, limits_of(1, tiers), overall))
            if coming:
                places = _next_places(locator, levels, float(coming))
        return locator

    def _round(self, ruler: Ruler, places: Floats, tiers: range, epsilon: Fraction) -> Round:
        edges = np.where(places < 1, ruler.edge(places), np.inf)
        edges[:, 1:][edges[:, 1:] == edges[:, :-1]] = np.inf
        edges.sort(axis=1)
        edges[ruler.place(edges) >= 1] = np.inf
        edges = edges[:, : max(np.isfinite(edges).sum(axis=1).max(), 1)]
        groups, bins = len(edges), edges.shape[1] + 1
        exact = folded(self.values.by_group(edges), groups * bins, tiers)[:, :, 0].reshape(groups, bins, -1)
        used = np.pad(np.isfinite(edges), ((0, 0), (1, 0)), constant_values=True)
        noisy = np.zeros(exact.shape)
        purpose = f"measuring quantiles of {self.name}"
        noisy[used] = self.spender.laplace(purpose, exact[used], WEIGHT, epsilon) / WEIGHT
        return Round(ruler.place(edges), noisy, max(float(2 / epsilon**2), 1e-16))

    def _part(self, scales: float, most: float) -> float:
        """The part of epsilon at which all people together come to this many noise scales."""
        strength = self.people * float(self.epsilon)
        return min(max(scales / strength, min(8 * scales / strength, scales / 8000), 0.004), most)

    def _look(self, scales: float, most: float = 0.05) -> Fraction:
        return self._take(self._part(scales, most))

    def _take(self, part: float) -> Fraction:
        epsilon = self.epsilon * Fraction(round(part * 4096), 4096)
        self.left -= epsilon
        return epsilon

    def _in_scales(self, purpose: str, totals: Integers, epsilon: Fraction) -> Floats:
        return self.spender.laplace(purpose, totals, WEIGHT, epsilon) / WEIGHT * float(epsilon)


def _ladder(seen: Survey | None) -> tuple[range, Floats]:
    """The tiers to measure, and the people in each. High ones catch heavy people who share a group."""
    if seen is None:
        return range(1), np.ones(1)
    if not seen.found:
        return range(5), 0.4 ** np.arange(5.0)
    tiers = range(max(seen.tiers.start, seen.peak - 1), min(seen.tiers[-1] + 4, TIERS))
    people = seen.people[tiers.start : tiers.stop, 0]
    return tiers, profile(people, np.full(len(tiers), 2 * seen.scale**2), seen.peak - tiers.start).people


def _parts_of_rounds(strength: float, epsilon: float) -> list[int]:
    """`strength` is the people in a group over the noise scale. Weak groups cannot afford to look twice."""
    rounds = 1 + (strength > 20) + (strength > 2000) + int(math.log(max(epsilon, 1), 3))
    return [*[1] * (min(rounds, _MOST_ROUNDS) - 1), 2]


def _first_places(levels: list[float], strength: float) -> Floats:
    count = int(np.clip(math.sqrt(strength) / 3, 2, _MOST_EDGES))
    offsets = np.linspace(-1, 1, count) * 1.3 * math.log(count) * 0.8
    places = np.sort(logistic(log_odds(np.array(levels))[:, None] + offsets), axis=None)
    return _thinned(places[None], places[None], np.array([min(4 / strength, 0.2)]))[0]


def _next_places(locator: Locator, levels: list[float], epsilon: float) -> Floats:
    """More edges where the doubt that is left is large beside the coming noise."""
    mix = locator.blend
    noise = np.sqrt(2 * (mix.weights**2).sum(axis=1)) / epsilon / mix.rows  # as a share of the group
    before = math.sqrt(locator.rounds[-1].variance / 2) * epsilon
    most = max(min(_MOST_EDGES, 48 // len(levels)), 3)
    counts = np.clip(np.rint(1.5 + 0.15 / np.sqrt(noise * before)), 2, most)[:, None]
    positions = (2 * np.arange(counts.max()) + 1) / counts - 1  # from -1 to 1, and beyond if not needed
    chances = logistic(np.sinh(positions * 2) / math.sinh(2) * (2.5 + 1.3 * np.log(counts)))
    places = [np.where(positions < 1, locator.places(level, chances), 1) for level in levels]
    if len(levels) == 1:
        return places[0]
    ranks = [level + positions.clip(None, 1) * np.maximum(2 * noise[:, None], 0) * counts for level in levels]
    order = np.argsort(np.hstack(places), axis=1)
    return _thinned(*(np.take_along_axis(np.hstack(x), order, axis=1) for x in (places, ranks)), noise)


def _thinned(places: Floats, ranks: Floats, gaps: Floats) -> Floats:
    """Drops edges that have next to no rows between them, since every bin adds its noise."""
    places, last = places.copy(), ranks[:, 0]
    for i in range(1, places.shape[1]):
        near = np.abs(ranks[:, i] - last) < gaps
        places[near, i] = 1
        last = np.where(near, last, ranks[:, i])
    return places
