"""Quantiles of one value in every group, from a few rounds of noisy histograms that close in on them.

Privacy: the data is reached only through histograms that one person moves by WEIGHT at most, and each gets
its noise from the spender. Every edge, and every round's epsilon, follows from the noisy rounds before it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hushstat.estimate.figures import Figure, Floats, to_resolution
from hushstat.estimate.pooling import Estimate
from hushstat.measure.ladder import folded, limits_of
from hushstat.measure.plan import Plan
from hushstat.measure.quantiles_locating import Locator, Round, blend, inverted, log_odds, logistic
from hushstat.measure.quantiles_ruler import Ruler, common_step, first_ruler
from hushstat.measure.survey import Survey, survey
from hushstat.privacy.cells import People
from hushstat.privacy.histograms import WeightedValues, weighted_values
from hushstat.privacy.spender import Integers, Spender
from hushstat.privacy.tiers import TIERS, WEIGHT, Measure
from hushstat.query.expressions import describe

_MOST_EDGES = 15  # for each level in a round
_MOST_ROUNDS = 12
_TOO_WEAK_TO_LOOK_TWICE = 5  # people, in noise scales
_THINNEST_TAIL = 14  # likewise
_CHANCES = logistic(np.sinh(np.linspace(-2.7, 2.7, 25)))
_TUNING_CAP = 0.45
_LEAST_VARIANCE = 1e-16  # what rounding the weights leaves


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
    rising = sorted(set(levels))
    search = _Search(spender, values, describe(plan.query.values[value]), rising, epsilon)
    ruler, tiers = search.tune(bounds)
    if ruler is None:
        return [Figure.unknown(groups) for _ in levels]
    # A level further in shows where a group's tail lies, and is all there is to see if noise drowns the tail.
    thinnest = min(max(_THINNEST_TAIL / search.strength(groups), 0.04), 0.15)
    tail = min(3 * thinnest, 0.25)
    anchors = {q: min(max(q, tail), 1 - tail) for q in rising if min(q, 1 - q) < thinnest}
    locator = search.close_in(ruler, tiers, sorted({*rising, *anchors.values()}), groups)
    places = [locator.estimate(level, anchors.get(level)) for level in rising]
    # Sorting keeps the levels in order, and brings no figure further from the truth.
    found = ruler.value(np.sort(np.sort(places, axis=2), axis=0))
    finest = np.diff(found).min(axis=(0, 2))[:, None] / 100
    low, middle, high = np.moveaxis(to_resolution(found, np.maximum(finest, np.abs(found) * 1e-11)), 2, 0)
    return [Figure(middle[i], low[i], high[i]) for i in map(rising.index, levels)]


class _Search:
    def __init__(
        self, spender: Spender, values: WeightedValues, name: str, levels: list[float], epsilon: Fraction
    ) -> None:
        self.spender, self.values, self.name, self.levels = spender, values, name, levels
        self.epsilon = self.left = epsilon
        self.people, self.scaled_away = 1.0, 0.0

    def tune(self, bounds: tuple[float, float]) -> tuple[Ruler | None, Survey | None]:
        """Look at all groups together. The more people there are, the less of epsilon it takes."""
        overview, name = self.values.overview(), self.name
        everyone = overview.sizes.sum(keepdims=True)
        for part in (0.005, 0.03):
            counted = self._in_scales(f"counting people with {name}", everyone, cost := self._take(part))
            self.people = max(float(counted[0] / cost), 1)
            if counted[0] > 6:
                break
        scales = max(130, 12 / min(self.levels[0], 1 - self.levels[-1]))
        part = max(self._part(130, 0.1 if np.isfinite(bounds).all() else 0.35), self._part(scales, 0.1))
        sizes = self._in_scales(f"finding the magnitude of {name}", overview.sizes, self._take(part))
        step, tiers = 0.0, None
        if self.people * self.epsilon > 800:
            step = common_step(self._in_scales(f"finding the step of {name}", overview.steps, self._look(70)))
        if not self.values.table.one_each:
            cost = self._look(80)
            tiers = survey(self.spender, f"sizing up rows with {name}", Measure("n"), overview.tiers, cost)
        if overview.scaled_away is not None:
            cost = self._look(40)
            lost = self._in_scales(f"checking the limits on {name}", overview.scaled_away, cost)[0] / float(
                cost
            )
            self.scaled_away = min(max(float(lost) / self.people, 0), 0.5)
        ruler = first_ruler(sizes, step, bounds)
        if ruler is None:
            return None, tiers
        for _ in range(6):
            part = self._part(scales, 0.1)
            noise = 1 / (self.people * float(self.epsilon) * part)
            cuts = ruler.cuts(self.levels, noise)
            if cuts.size == 0 or self.left < self.epsilon * (1 - _TUNING_CAP + part):
                break
            exact = self.values.overall(cuts)
            ruler = ruler.refined(
                cuts, self._in_scales(f"finding the shape of {name}", exact, self._take(part))
            )
        return ruler.with_tails(), tiers

    def strength(self, groups: int) -> float:
        """The people in an average group, in scales of the least noise that can still be bought."""
        return self.people * float(self.left) / groups

    def close_in(self, ruler: Ruler, seen: Survey | None, levels: list[float], groups: int) -> Locator:
        """The last round takes all that is left. It comes once bins are fine enough for the noise."""
        tiers, surveyed = _ladder(seen)
        most = min(4 + int(math.log(max(float(self.left), 1), 3)), _MOST_ROUNDS)
        cost = self.left if self.strength(groups) < _TOO_WEAK_TO_LOOK_TWICE else self.left * Fraction(3, 10)
        places = np.tile(_first_places(levels, self.people * float(cost) / groups), (groups, 1))
        rounds: list[Round] = []
        while True:
            self.left -= cost
            rounds.append(self._round(ruler, places, tiers, cost))
            locator = Locator(
                rounds, blend(rounds, limits_of(1, tiers), surveyed, self.scaled_away), ruler.noise
            )
            if self.left == 0:
                return locator
            places, again = _next_places(locator, ruler, levels, float(self.left))
            cost = self.left / max(most - len(rounds), 3) if again and len(rounds) < most - 1 else self.left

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
        return Round(ruler.place(edges), noisy, max(float(2 / epsilon**2), _LEAST_VARIANCE))

    def _part(self, scales: float, most: float) -> float:
        """The part of epsilon at which all people together come to this many noise scales."""
        strength = self.people * float(self.epsilon)
        return min(max(scales / strength, min(8 * scales / strength, 0.015), 0.004), most)

    def _look(self, scales: float) -> Fraction:
        return self._take(self._part(scales, 0.05))

    def _take(self, part: float) -> Fraction:
        epsilon = self.epsilon * Fraction(round(part * 4096), 4096)
        self.left -= epsilon
        return epsilon

    def _in_scales(self, purpose: str, totals: Integers, epsilon: Fraction) -> Floats:
        return self.spender.laplace(purpose, totals, WEIGHT, epsilon) / WEIGHT * float(epsilon)


def _ladder(seen: Survey | None) -> tuple[range, Estimate]:
    """The tiers to measure, and the people in each. High ones catch heavy people who share a group."""
    if seen is None:
        return range(1), Estimate(np.zeros(1), np.full(1, np.inf))
    tiers = range(5)
    if seen.found:
        tiers = range(max(seen.tiers.start, seen.peak - 1), min(seen.tiers[-1] + 4, TIERS))
    variance = max(2 * seen.scale**2, _LEAST_VARIANCE)
    return tiers, Estimate(seen.people[tiers.start : tiers.stop, 0], np.full(len(tiers), variance))


def _first_places(levels: list[float], strength: float) -> Floats:
    """`strength` is the people in a group, in noise scales."""
    count = int(np.clip(math.sqrt(strength) / 2.5, 2, _MOST_EDGES))
    offsets = np.linspace(-1, 1, count) * 1.1 * math.log(count)
    places = np.sort(logistic(log_odds(np.array(levels))[:, None] + offsets), axis=None)
    return _thinned(places[None], places[None], np.array([min(4 / strength, 0.2)]))


def _next_places(locator: Locator, ruler: Ruler, levels: list[float], epsilon: float) -> tuple[Floats, bool]:
    """More edges where bins leave more doubt than noise will; and whether one more round is too few."""
    noise = locator.noise(max(2 / epsilon**2, _LEAST_VARIANCE))
    most = max(min(_MOST_EDGES, 48 // len(levels)), 3)
    places, ranks, wanting = [], [], []
    for level in levels:
        found = locator.places(level, _CHANCES)
        settled = ruler.value(found[:, 1]) == ruler.value(found[:, -2])
        coarseness = locator.coarseness(level, found[:, len(_CHANCES) // 2]) * ~settled
        excess = coarseness / (noise * math.sqrt(4 * level * (1 - level)))
        counts = np.clip(np.rint(1.5 + np.sqrt(excess)), 2, most)[:, None]
        positions = (2 * np.arange(most) + 1) / counts - 1  # from -1 to 1, and beyond where not needed
        chances = logistic(np.sinh(positions * 2) / math.sinh(2) * (2.5 + 1.3 * np.log(counts)))
        places.append(np.where(positions < 1, inverted(found, _CHANCES[None], chances), 1))
        ranks.append(level + positions * 2 * (noise + coarseness)[:, None])
        wanting.append(excess > 8)
    order = np.argsort(np.hstack(places), axis=1)
    merged, ranked = (np.take_along_axis(np.hstack(x), order, axis=1) for x in (places, ranks))
    # Where noise is far below one row, another round costs no accuracy.
    again = np.mean(wanting) > (0.2 if np.median(noise * locator.blend.rows) > 0.1 else 0)
    return _thinned(merged, ranked, noise if len(levels) > 1 else 0 * noise), bool(again)


def _thinned(places: Floats, ranks: Floats, gaps: Floats) -> Floats:
    """Drops edges that have next to no rows between them, since every bin adds its noise."""
    places, last = places.copy(), ranks[:, 0]
    for i in range(1, places.shape[1]):
        near = np.abs(ranks[:, i] - last) < gaps
        places[near, i] = 1
        last = np.where(near, last, ranks[:, i])
    return places
