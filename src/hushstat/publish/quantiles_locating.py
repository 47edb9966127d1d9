"""Where each group's quantile lies on the ruler, given rounds of noisy histograms. Noisy figures only.

At the true quantile, the rows below it less `level` times all rows come to zero. So a place is as likely
as that balance is near zero there, for its noise. How far groups tend to lie from the whole is learnt from
the groups themselves (empirical Bayes), which matters only for those that the noise drowns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushstat.publish.figures import Floats

_CELLS = 48
_GROUPS_AT_ONCE = 1500
_BEYOND_DOUBT = 6  # standard deviations
_TAILS = 12  # degrees of freedom, since a sum of few Laplace draws has heavier tails than a normal
# Logistic priors for the log odds of a place, less those of the level: centre, width and imagined groups.
_PRIORS = np.array(
    [(centre, 0.08, 0.1) for centre in (-0.8, -0.4, -0.2, 0, 0.2, 0.4, 0.8)]
    + [(centre, 0.25, 0.5) for centre in (-1.2, -0.5, 0, 0.5, 1.2)]
    + [(0, 0.7, 1.5), (0, 2, 1)]
)


@dataclass(frozen=True)
class Round:
    """A histogram for each group. Edges that a group does not use are 1, and come last."""

    edges: Floats  # places, by group
    noisy: Floats  # people, by group, bin and tier; zero in unused bins
    variance: float  # of each entry

    @property
    def bins(self) -> Floats:
        return 1.0 + (self.edges < 1).sum(axis=1)


@dataclass(frozen=True)
class Blend:
    """What a person in each tier of each group counts for, in rows."""

    weights: Floats
    variance: Floats  # of a balance at the median, times 4, from leaning on some tiers to speak for others
    rows: Floats


def blend(rounds: Sequence[Round], limits: Floats, overall: Floats) -> Blend:
    """A tier that stands out of its noise counts in full. The others are made up from those that do.

    `overall` is the people in each tier over all groups.
    """
    precisions = [1 / (r.variance * r.bins[:, None]) for r in rounds]
    noise = 1 / sum(precisions, np.zeros(1))
    seen = noise * sum(p * r.noisy.sum(axis=1) for p, r in zip(precisions, rounds, strict=True))
    size = np.maximum(seen @ overall, np.sqrt(noise[:, 0] * (overall @ overall))) / (overall @ overall)
    usual = size[:, None] * overall
    spread = 0.5 * usual + (0.3 * usual) ** 2
    unusual = seen - usual > (4 + np.log(seen.size) / 3) * np.sqrt(spread + noise)
    people = np.where(unusual, seen, usual + (seen - usual) * spread / (spread + noise)).clip(1e-12)
    # How a tier may differ from its group: by the chance of who came, and because heavy people differ.
    own = 0.2 * people + np.where(unusual, 4, 0.04) * people**2
    gain = 1 / (own + noise)
    missing = (limits * noise * gain * people).sum(axis=1) / (people**2 * gain).sum(axis=1)
    weights = (limits * own + missing[:, None] * people) * gain
    return Blend(weights, ((weights - limits) ** 2 * own).sum(axis=1), people @ limits)


@dataclass(frozen=True)
class _Counts:
    """A round with its tiers blended into rows."""

    knots: Floats
    below: Floats
    variance: Floats
    bins: Floats

    def balance(self, places: Floats, level: float, rows: Floats) -> tuple[Floats, Floats]:
        """The rows below each place less `level` times all rows, and the variance of that."""
        index = np.zeros(places.shape, np.intp)
        for edge in self.knots[:, 1:-1].T:
            index += edge[:, None] < places
        start, stop, before, through = (
            np.take_along_axis(array, index + i, axis=1) for array in (self.knots, self.below) for i in (0, 1)
        )
        width, held = np.maximum(stop - start, 1e-300), np.abs(through - before)
        part = ((places - start) / width).clip(0, 1)
        noise = index * (1 - level) ** 2 + (part - level) ** 2 + (self.bins - index - 1) * level**2
        # Within a bin rows are taken to follow the ruler, the less surely the less the bin's total does.
        slack = 3 * np.sqrt(self.variance) + 1e-9
        unlike = np.log((held + slack) / (rows * width + slack)) ** 2
        doubt = np.minimum(0.01 + 0.3 * unlike + 2 / (held + 1), 1)
        within = held**2 * doubt * (part * (1 - part)) ** (1 - doubt / 2)
        balance = before + part * (through - before) - level * self.below[:, -1:]
        return balance, self.variance * noise + within


class Locator:
    def __init__(self, rounds: Sequence[Round], blended: Blend) -> None:
        self.rounds, self.blend = rounds, blended

    def places(self, level: float, chances: Floats) -> Floats:
        """By group, the places that its quantile stays under with each of its chances."""
        groups = len(self.blend.rows)
        chances = np.broadcast_to(chances, (groups, chances.shape[-1]))
        sample = self._likelihood(slice(None, None, -(-groups // _GROUPS_AT_ONCE)), level)
        prior = _learnt(np.einsum("gc,gck->gk", sample[1], _prior_masses(sample[0], level, _PRIORS)))
        found = []
        for start in range(0, groups, _GROUPS_AT_ONCE):
            some = slice(start, start + _GROUPS_AT_ONCE)
            grid, likelihood = sample if groups <= _GROUPS_AT_ONCE else self._likelihood(some, level)
            masses = likelihood * (_prior_masses(grid, level, _PRIORS) @ prior)
            found.append(_inverted(grid, masses, chances[some]))
        return np.concatenate(found)

    def _likelihood(self, some: slice, level: float) -> tuple[Floats, Floats]:
        """A grid of places for each group, and the likelihood between its lines."""
        counts = [self._counts(one, some) for one in self.rounds]
        rows, blending = self.blend.rows[some, None], self.blend.variance[some, None] * level * (1 - level)

        def scores(places: Floats) -> Floats:
            found = [one.balance(places, level, rows) for one in counts]
            variance = 1 / sum((1 / v for _, v in found), np.zeros(1))
            # A balance of exactly zero belongs to the lower value, whichever way the weights were rounded.
            balance = variance * sum(b / v for b, v in found) + np.minimum(1e-6 * rows, 1e-3)
            score: Floats = balance / np.sqrt(variance + blending)
            return score

        knots = np.concatenate([one.knots for one in counts], axis=1)
        at_knots = scores(knots)
        high = np.where((at_knots > _BEYOND_DOUBT) & (knots > 0), knots, 1).min(axis=1)
        low = np.where((at_knots < -_BEYOND_DOUBT) & (knots < high[:, None]), knots, 0).max(axis=1)
        grid = _grid(low, high, level)
        return grid, (1 + scores((grid[:, 1:] + grid[:, :-1]) / 2) ** 2 / _TAILS) ** (-(_TAILS + 1) / 2)

    def _counts(self, one: Round, some: slice) -> _Counts:
        weights = self.blend.weights[some]
        below = np.einsum("gbt,gt->gb", one.noisy[some], weights).cumsum(axis=1)
        knots = np.pad(one.edges[some], ((0, 0), (1, 1)), constant_values=(0, 1))
        variance = one.variance * (weights**2).sum(axis=1, keepdims=True)
        return _Counts(knots, np.pad(below, ((0, 0), (1, 0))), variance, one.bins[some, None])


def log_odds(places: Floats | float) -> Floats:
    inside = np.clip(places, 1e-15, 1 - 1e-15)
    odds: Floats = np.log(inside) - np.log1p(-inside)
    return odds


def logistic(odds: Floats) -> Floats:
    places: Floats = 1 / (1 + np.exp(-odds.clip(-700, 700)))
    return places


def _grid(low: Floats, high: Floats, level: float) -> Floats:
    """Finest near the level, where most groups lie."""
    ends = (np.arcsinh(2 * (log_odds(end.clip(1e-6, 1 - 1e-6)) - log_odds(level))) for end in (low, high))
    grid = logistic(np.sinh(np.linspace(*ends, _CELLS + 1, axis=1)) / 2 + log_odds(level))
    return np.clip(grid, low[:, None], high[:, None])


def _prior_masses(grid: Floats, level: float, priors: Floats) -> Floats:
    """By group, cell and prior."""
    odds = log_odds(grid) - log_odds(level)
    middles = (odds[:, 1:, None] + odds[:, :-1, None]) / 2
    falls = np.exp(-np.abs(middles - priors[:, 0]) / priors[:, 1])
    masses: Floats = falls / (1 + falls) ** 2 / priors[:, 1] * (np.diff(odds)[:, :, None] + 1e-18)
    return masses


def _learnt(likelihood: Floats) -> Floats:
    """The weight of each prior, by EM."""
    likelihood = likelihood / (likelihood.max(axis=1, keepdims=True) + 1e-300) + 1e-12
    weights = _PRIORS[:, 2]
    for _ in range(30):
        weights = weights * ((1 / (likelihood @ weights)) @ likelihood) + _PRIORS[:, 2]
    return weights


def _inverted(grid: Floats, masses: Floats, chances: Floats) -> Floats:
    masses = masses + 1e-300
    below = np.pad((masses / masses.sum(axis=1, keepdims=True)).cumsum(axis=1), ((0, 0), (1, 0)))
    index = (below[:, None, 1:-1] < chances[:, :, None]).sum(axis=2)
    start, stop, before, through = (
        np.take_along_axis(array, index + i, axis=1) for array in (grid, below) for i in (0, 1)
    )
    places: Floats = start + (stop - start) * ((chances - before) / (through - before + 1e-300)).clip(0, 1)
    return places
