"""Where each group's quantile lies on the ruler, given rounds of noisy histograms. Noisy figures only.

At the true quantile, the rows below it less `level` times all rows come to zero. So a place is as likely
as that balance is near zero there, for its noise. How far groups tend to lie from the whole is learnt from
the groups themselves (empirical Bayes), which matters only for those that the noise drowns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.estimate.pooling import Estimate
from hushstat.estimate.profile import profile

_ENDS = np.array([0.5, 0.015, 0.985])  # wider than 95%, for what the model leaves out
_OFFSETS = np.sinh(np.linspace(-4, 4, 201)) / 2  # in log odds, where the priors are tabulated
_CELLS = 48
_GROUPS_AT_ONCE = 1500
_BEYOND_DOUBT = 5  # standard deviations
_TAILS = 12  # degrees of freedom, since a sum of few Laplace draws has heavier tails than a normal
# Logistic priors for the log odds of a place, less those of the level: centre, width and imagined groups.
_PRIORS = np.array(
    [(centre, 0.08, 0.1) for centre in (-0.8, -0.4, -0.2, 0, 0.2, 0.4, 0.8)]
    + [(centre, 0.25, 0.5) for centre in (-1.2, -0.5, 0, 0.5, 1.2)]
    + [(0, 0.7, 1.5), (0, 2, 1), (-2, 1, 0.1)]
)


@dataclass(frozen=True)
class Round:
    """A histogram for each group. Edges that a group does not use are 1, and come last."""

    edges: Floats  # places, by group
    noisy: Floats  # people, by group, bin and tier; zero in unused bins
    variance: float  # of each entry

    @property
    def bins(self) -> Floats:
        bins: Floats = 1.0 + (self.edges < 1).sum(axis=1)
        return bins


@dataclass(frozen=True)
class Blend:
    """What a person in each tier of each group counts for, in rows."""

    weights: Floats
    variance: Floats  # of a balance at the median, times 4, from leaning on some tiers to speak for others
    rows: Floats


def blend(rounds: Sequence[Round], limits: Floats, surveyed: Estimate, scaled_away: float) -> Blend:
    """A tier that stands out of its noise counts in full. The others are made up from those that do.

    `surveyed` is the people in each tier over all groups, and `scaled_away` the share of an average person
    that the user's limits take.
    """
    precisions = [1 / (r.variance * r.bins[:, None]) for r in rounds]
    noise = 1 / sum(precisions, np.zeros(1))
    seen = noise * sum(p * r.noisy.sum(axis=1) for p, r in zip(precisions, rounds, strict=True))
    variance = 1 / (1 / surveyed.variance + 1 / noise.sum())
    merged = variance * (surveyed.value / surveyed.variance + seen.sum(axis=0) / noise.sum())
    overall = profile(merged, variance, int(merged.argmax())).people
    size = np.maximum(seen @ overall, np.sqrt(noise[:, 0] * (overall @ overall))) / (overall @ overall)
    usual = size[:, None] * overall
    spread = 0.5 * usual + (0.3 * usual) ** 2
    unusual = seen - usual > (4 + np.log(seen.size) / 3) * np.sqrt(spread + noise)
    people = np.where(unusual, seen, usual + (seen - usual) * spread / (spread + noise)).clip(1e-12)
    # How a tier may differ from its group: by the chance of who came, and because heavy people differ.
    own = 0.2 * people + np.where(unusual, 4, 0.04) * people**2
    own *= people / (people + 0.3)  # a tier that is most likely empty
    gain = 1 / (own + noise)
    missing = (limits * noise * gain * people).sum(axis=1) / (people**2 * gain).sum(axis=1)
    weights = (limits * own + missing[:, None] * people) * gain
    rows = people @ limits
    return Blend(weights, ((weights - limits) ** 2 * own).sum(axis=1) + (scaled_away * rows) ** 2, rows)


@dataclass(frozen=True)
class _Counts:
    """A round with its tiers blended into rows."""

    knots: Floats
    below: Floats
    variance: Floats
    bins: Floats
    rows: Floats

    @cached_property
    def doubt(self) -> Floats:
        """Within a bin rows are taken to follow the ruler, the less surely the less the bins' totals do."""
        held, slack = np.diff(self.below).clip(0), 2 * np.sqrt(self.variance) + 1e-9
        unlike = np.log((held + slack) / (self.rows * np.diff(self.knots) + slack)) ** 2
        bulk = np.minimum(held / self.rows, 1) ** 2 * unlike.max(axis=1, keepdims=True)
        doubt: Floats = np.minimum(0.003 + 0.25 * unlike + bulk + 2 / (held + 1), 4)
        return doubt

    def balance(self, places: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        """The rows below each place less `level` times all rows; its variance from noise, and from bins."""
        index = np.zeros(places.shape, np.intp)
        for edge in self.knots[:, 1:-1].T:
            index += edge[:, None] < places
        (start, stop), (before, through) = _ends(self.knots, index), _ends(self.below, index)
        part = ((places - start) / np.maximum(stop - start, 1e-300)).clip(0, 1)
        noise = index * (1 - level) ** 2 + (part - level) ** 2 + (self.bins - index - 1) * level**2
        doubt = np.take_along_axis(self.doubt, index, axis=1)
        within = (through - before) ** 2 * doubt * (part * (1 - part)) ** (1 / (1 + doubt))
        return before + part * (through - before) - level * self.below[:, -1:], self.variance * noise, within


class Locator:
    def __init__(self, rounds: Sequence[Round], blended: Blend, ruler_noise: float) -> None:
        self.rounds, self.blend, self._ruler_noise = rounds, blended, ruler_noise

    def noise(self, variance: float) -> Floats:
        """What noise of this variance on each tier comes to in a bin, as a share of each group."""
        share: Floats = np.sqrt(variance * (self.blend.weights**2).sum(axis=1)) / self.blend.rows
        return share

    def estimate(self, level: float, anchor: float | None) -> Floats:
        """By group, a place and its interval. A group with too thin a tail leans on the level `anchor`."""
        if anchor is None:
            return self._to_whole_bins(level, self.places(level, _ENDS))
        inner = self.estimate(anchor, None)
        found = self.places(level, _ENDS, log_odds(inner[:, :1]) - log_odds(anchor))
        unsure = (self._say(level) < 0.9) | (self.coarseness(level, found[:, 0]) > level * (1 - level))
        end, widest = (1, np.minimum) if level > anchor else (2, np.maximum)
        found[:, end] = np.where(unsure, widest(found[:, end], inner[:, end]), found[:, end])
        return found

    def places(self, level: float, chances: Floats, shifts: Floats | float = 0) -> Floats:
        """By group, the places that its quantile stays under with each of the chances."""
        groups = len(self.blend.rows)
        spaced = slice(None, None, -(-groups // _GROUPS_AT_ONCE))
        centres = np.zeros((groups, 1)) + log_odds(level) + shifts
        priors = _PRIORS.copy()
        priors[:, 1] = np.hypot(priors[:, 1], min(self._ruler_noise / (level * (1 - level)), 1))
        densities = _densities(priors)
        sample = grid, likelihood = self._likelihood(spaced, level)
        evidence = [(likelihood * _masses(grid, centres[spaced], one)).sum(axis=1) for one in densities.T]
        prior = densities @ _learnt(np.transpose(evidence), self._say(level)[spaced])
        found = []
        for start in range(0, groups, _GROUPS_AT_ONCE):
            some = slice(start, start + _GROUPS_AT_ONCE)
            grid, likelihood = sample if groups <= _GROUPS_AT_ONCE else self._likelihood(some, level)
            masses = likelihood * _masses(grid, centres[some], prior)
            below = np.pad((masses + 1e-300).cumsum(axis=1), ((0, 0), (1, 0)))
            found.append(inverted(grid, below / below[:, -1:], chances[None]))
        return np.concatenate(found)

    def coarseness(self, level: float, places: Floats) -> Floats:
        """The share of each group by which the width of bins, not noise, leaves its place in doubt."""
        within = [self._counts(one, slice(None)).balance(places[:, None], level)[2] for one in self.rounds]
        share: Floats = np.sqrt(np.min(within, axis=0)[:, 0]) / self.blend.rows
        return share

    def _to_whole_bins(self, level: float, found: Floats) -> Floats:
        """Where the rounds ran out before the bins were fine, the quantile may be anywhere in its bin."""
        coarse = self.coarseness(level, found[:, 0]) > 2 * self.noise(self.rounds[-1].variance)
        edges = np.hstack([one.edges for one in self.rounds])
        low = np.where(edges <= found[:, 1:2], edges, np.minimum(found[:, 1:2], 1e-3)).max(axis=1)
        high = np.where((edges >= found[:, 2:]) & (edges < 1), edges, np.maximum(found[:, 2:], 0.999))
        whole = np.stack([found[:, 0], low + 1e-15, high.min(axis=1) - 1e-15], axis=1)
        return np.where(coarse[:, None], whole, found)

    def _say(self, level: float) -> Floats:
        """From 0 to 1. A group whose tail is lost in the noise shows only the quirks of the likelihood."""
        return 1 / (1 + (self.noise(self.rounds[-1].variance) / (level * (1 - level))) ** 4)

    def _likelihood(self, some: slice, level: float) -> tuple[Floats, Floats]:
        """A grid of places for each group, and the likelihood between its lines."""
        counts = [self._counts(one, some) for one in self.rounds]
        rows, blending = self.blend.rows[some, None], self.blend.variance[some, None] * level * (1 - level)
        # Where single rows can be told apart, aim at the middle of the first one that reaches the level.
        aim = np.ceil(level * np.rint(rows) - 1e-7) - 0.5
        exact = (counts[-1].variance * counts[-1].bins + blending < 0.02) & (
            np.abs(rows - np.rint(rows)) < 0.3
        )
        onto_a_row = np.where(exact, level * rows - aim, 0)

        def scores(places: Floats) -> Floats:
            balances, noise, within = np.stack([one.balance(places, level) for one in counts], axis=1)
            precision = 1 / (noise + within)
            variance = 1 / precision.sum(axis=0)
            balance = variance * (balances * precision).sum(axis=0) + onto_a_row
            score: Floats = balance / np.sqrt(variance + blending + 0.5 * ~exact)
            return score

        knots = np.concatenate([one.knots for one in counts], axis=1)
        at_knots = scores(knots)
        high = np.where((at_knots > _BEYOND_DOUBT) & (knots > 0), knots, 1).min(axis=1)
        low = np.where((at_knots < -_BEYOND_DOUBT) & (knots < high[:, None]), knots, 0).max(axis=1)
        grid = _grid(low, high, level)
        at_lines = scores(grid)
        smooth = (1 + ((at_lines[:, 1:] + at_lines[:, :-1]) / 2) ** 2 / _TAILS) ** (-(_TAILS + 1) / 2)
        # A tie that the ruler does not know makes the balance jump over zero within one cell.
        deviation = np.sqrt(counts[-1].variance + blending + 0.5)
        distinct = rows * level * (1 - level) > 20 * deviation
        crossed = distinct * np.diff(logistic(1.7 * at_lines)) * deviation / rows
        return grid, np.maximum(smooth, crossed / (np.diff(grid) + 1e-18))

    def _counts(self, one: Round, some: slice) -> _Counts:
        weights = self.blend.weights[some]
        below = np.einsum("gbt,gt->gb", one.noisy[some], weights).cumsum(axis=1)
        knots = np.pad(one.edges[some], ((0, 0), (1, 1)), constant_values=(0, 1))
        variance = one.variance * (weights**2).sum(axis=1, keepdims=True)
        below = np.pad(below, ((0, 0), (1, 0)))
        return _Counts(knots, below, variance, one.bins[some, None], self.blend.rows[some, None])


def _ends(array: Floats, index: NDArray[np.intp]) -> tuple[Floats, Floats]:
    return np.take_along_axis(array, index, axis=1), np.take_along_axis(array, index + 1, axis=1)


def log_odds(places: Floats | float) -> Floats:
    inside = np.clip(places, 1e-15, 1 - 1e-15)
    odds: Floats = np.log(inside) - np.log1p(-inside)
    return odds


def logistic(odds: Floats) -> Floats:
    places: Floats = 1 / (1 + np.exp(-odds.clip(-700, 700)))
    return places


def _grid(low: Floats, high: Floats, level: float) -> Floats:
    """Finest near the level, where most groups lie."""
    start, stop = np.arcsinh(2 * (log_odds(np.clip([low, high], 1e-6, 1 - 1e-6)) - log_odds(level)))
    grid = logistic(np.sinh(np.linspace(start, stop, _CELLS + 1, axis=1)) / 2 + log_odds(level))
    return np.clip(grid, low[:, None], high[:, None])


def _densities(priors: Floats) -> Floats:
    """By _OFFSETS and prior."""
    falls = np.exp(-np.abs(_OFFSETS[:, None] - priors[:, 0]) / priors[:, 1])
    densities: Floats = falls / (1 + falls) ** 2 / priors[:, 1]
    return densities


def _masses(grid: Floats, centres: Floats, density: Floats) -> Floats:
    odds = log_odds(grid) - centres
    return np.interp((odds[:, 1:] + odds[:, :-1]) / 2, _OFFSETS, density) * (np.diff(odds) + 1e-18)


def _learnt(likelihood: Floats, say: Floats) -> Floats:
    """The weight of each prior, by EM."""
    likelihood = likelihood / (likelihood.max(axis=1, keepdims=True) + 1e-300) + 1e-12
    weights = _PRIORS[:, 2]
    for _ in range(30):
        weights = weights * ((say / (likelihood @ weights)) @ likelihood) + _PRIORS[:, 2]
    return weights


def inverted(grid: Floats, below: Floats, chances: Floats) -> Floats:
    """Row by row, where along `grid` the rising `below` reaches each chance."""
    below = np.broadcast_to(below, grid.shape)
    index = (below[:, None, 1:-1] < chances[:, :, None]).sum(axis=2)
    (start, stop), (before, through) = _ends(grid, index), _ends(below, index)
    places: Floats = start + (stop - start) * ((chances - before) / (through - before + 1e-300)).clip(0, 1)
    return places
