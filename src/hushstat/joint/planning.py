"""Which tables to measure, and with what share of epsilon, so that the wanted ones have the least error.

Measuring a table M with variance v tells the interaction of every set of axes R within M, with the precision
1 / (v * cells of M outside R). Precisions p(R) add up over measurements, and least squares gives a cell of
the table T the variance

    sum over R within T of  (product over R of (1 - 1/n)) * (product over T outside R of 1/n^2) / p(R),

where n is an axis's size (Xiao, He, Zhang and Kifer's ResidualPlanner has the same decomposition).
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.joint.marginals import Axes, union
from hushstat.records import record

_MOST_CANDIDATES = 600
_STARTS, _STEPS, _MOST_ROUNDS = 24, 60, 12
_WORK = 1e5  # candidates times interactions times rounds
_LEAST_SHARE = 0.02  # of the smallest share that a table would get alone


@record
class Demand:
    weight: float  # of the variance of one of its cells, in what is made small
    share: float  # of epsilon, that it would get as a release of its own


@record
class Covering:
    shares: dict[Axes, float]  # of epsilon, or of rho for Gaussian noise; they add up to 1
    variance: float  # of a wanted cell on average, where a table that got everything would have 1


def plan_covering(
    wanted: Mapping[Axes, Demand],
    sizes: Sequence[int],
    fits: Callable[[Axes], bool],
    *,
    gaussian: bool = False,
) -> Covering:
    """No wanted table gets more variance than from its own share alone. Any other must fit in memory."""
    if len(wanted) == 1:
        return Covering(dict.fromkeys(wanted, 1.0), 1)
    candidates = _candidates(list(wanted), sizes, fits)
    errors = _Errors(list(wanted), candidates, sizes, power=1 if gaussian else 2)
    weights, alone = np.array([(demand.weight, demand.share) for demand in wanted.values()]).T
    weights, alone = weights / weights.sum(), alone / alone.sum()
    separate = np.append(alone, np.zeros(len(candidates) - len(wanted)))

    random = np.random.default_rng(0)  # it breaks ties between plans, and touches no noise
    starts = np.vstack([separate, *_starts([_cells(axes, sizes) for axes in candidates], random)])
    best, rounds = separate, min(max(int(_WORK / errors.tells.size), 1), _MOST_ROUNDS)
    for _ in range(rounds):
        found = errors.improved(starts, weights, alone)
        found *= found > _LEAST_SHARE * alone.min()
        found = np.vstack([best, found / found.sum(axis=1, keepdims=True)])
        variances = errors.variances(found)
        is_fair = (variances * alone**errors.power < 1 + 1e-6).all(axis=1)
        losses = np.where(is_fair, variances @ weights, np.inf)
        best, starts = found[losses.argmin()], _shaken(found[np.argsort(losses)[:4]], random)
    shares = {axes: share for axes, share in zip(candidates, best.tolist(), strict=True) if share}
    return Covering(shares, float(losses.min()))


class _Errors:
    """A measurement's precision is its share to this power."""

    def __init__(self, wanted: list[Axes], candidates: list[Axes], sizes: Sequence[int], power: int) -> None:
        interactions = sorted({part for axes in wanted for part in _subsets(axes)})
        inner, tables, measured = (
            np.array([[axis in axes for axis in range(len(sizes))] for axes in family], float)
            for family in (interactions, wanted, candidates)
        )
        n = np.array(sizes, float)
        inner_cells = inner @ np.log(n)

        def per_cell_outside(outer: Floats) -> Floats:
            is_within = (1 - outer) @ inner.T == 0
            found: Floats = is_within * np.exp((inner_cells - (outer @ np.log(n))[:, None]).clip(max=0))
            return found

        self.power = power
        self.tells = per_cell_outside(measured)
        self.needs = per_cell_outside(tables) ** 2 * np.prod(1 - inner / n, axis=1)

    def variances(self, shares: Floats) -> Floats:
        variances: Floats = 1 / self._precisions(shares) @ self.needs.T
        return variances

    def improved(self, shares: Floats, weights: Floats, alone: Floats) -> Floats:
        """Each share grows by what it is worth, and a table's weight grows while it is worse off than alone.

        Under Laplace noise a large share is worth more than two halves, so each start ends at a few tables.
        """
        boosts = np.ones((len(shares), len(weights)))
        for step in range(_STEPS):
            precisions = self._precisions(shares)
            if step > _STEPS // 4:
                excess = (1 / precisions @ self.needs.T) * alone**self.power
                boosts = (boosts * (1.05 * excess).clip(0.5, 2)).clip(1, 1e9)
            gains = ((weights * boosts) @ self.needs / precisions**2) @ self.tells.T
            shares = shares * np.sqrt(gains * shares ** (self.power - 1)) ** (1 / self.power**0.5)
            shares /= shares.sum(axis=1, keepdims=True)
            shares *= shares > 1e-30  # smaller floats are slow
        return shares

    def _precisions(self, shares: Floats) -> Floats:
        precisions: Floats = shares**self.power @ self.tells + 1e-60
        return precisions


def _candidates(wanted: list[Axes], sizes: Sequence[int], fits: Callable[[Axes], bool]) -> list[Axes]:
    """The wanted tables first, and then their unions, from the smallest."""
    # A table that is added up from k cells has k times the variance, which sharing must be able to win back.
    most_cells = len(wanted) ** 2 * max(_cells(axes, sizes) for axes in wanted)
    found, new = dict.fromkeys(wanted), wanted
    while new and (room := len(wanted) + _MOST_CANDIDATES - len(found)) > 0:
        unions = {union(a, b) for a in new for b in wanted} - found.keys()
        fitting = sorted(
            (cells, axes) for axes in unions if (cells := _cells(axes, sizes)) <= most_cells and fits(axes)
        )
        new = [axes for _, axes in fitting[: max(room * 2 // 3, 1)]]
        found |= dict.fromkeys(new)
    return list(found)


def _shaken(plans: Floats, random: np.random.Generator) -> Floats:
    """Each plan without some of its tables, and with a few others that may take their place."""
    shares = plans.repeat(_STARTS // len(plans), axis=0)
    usual = (shares**2).sum(axis=1, keepdims=True)
    shares = shares * (random.random(shares.shape) > 0.3) + usual * 0.7 * random.random(shares.shape) ** 8
    shaken: Floats = shares / shares.sum(axis=1, keepdims=True)
    return shaken


def _starts(cells: Sequence[int], random: np.random.Generator) -> Iterator[Floats]:
    """Each favours tables of another size."""
    size = np.log(np.array(cells, float))
    for favoured in np.linspace(size.min(), size.max(), _STARTS):
        shares = np.exp(random.normal(0, 0.5, len(size)) - np.abs(size - favoured))
        yield shares / shares.sum()


def _cells(axes: Axes, sizes: Sequence[int]) -> int:
    return math.prod(sizes[axis] for axis in axes)


def _subsets(axes: Axes) -> Iterator[Axes]:
    return (part for count in range(len(axes) + 1) for part in combinations(axes, count))
