"""What each epsilon would buy, found by making trial releases that nobody but the owner sees."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Figure, Floats
from hushstat.owner.exact import Exact, Table, owners_table, tidy
from hushstat.owner.influence import Newcomer
from hushstat.pages.protection import belief, belief_in_percent, verdict
from hushstat.privacy.spender import Spender
from hushstat.releases.computing import Opened
from hushstat.releases.presenting import span_of
from hushstat.releases.result import Result

EPSILONS = tuple(map(Fraction, ("0.1", "0.2", "0.5", "1", "2", "5", "10")))
_ENOUGH_FIGURES = 60
_ENOUGH_ROWS = 3_000_000  # read for each epsilon, over all its trials
_MOST_TRIALS = 12
LARGEST_GROUPS = 10
_USABLE_ERROR = 75  # percent, as far as the interval of a figure that is not marked may reach


@dataclass(frozen=True)
class Accuracy:
    """In percent, over the groups that were released. NaN if there were none."""

    error: float  # at the median, against the exact figure
    error_p90: float
    error_largest: float  # at the median of the largest groups, which are the same at every epsilon
    usable: float  # figures that are not empty, not marked as too noisy, and not far off


@dataclass(frozen=True)
class Forecast:
    epsilon: float
    groups: float  # that have rows and are released
    rows_pct: float  # that those groups hold
    accuracy: dict[str, Accuracy]


@dataclass(frozen=True)
class Forecasts:
    by_epsilon: list[Forecast]
    groups: int  # in the data
    trials: int
    delta: float
    concentrated: bool

    def table(self) -> Table:
        names = list(self.by_epsilon[0].accuracy)
        rows = self.by_epsilon * len(names)
        accuracies = [row.accuracy[name] for name in names for row in self.by_epsilon]
        figures: Table = {
            "statistic": [name for name in names for _ in self.by_epsilon],
            "epsilon": np.array([row.epsilon for row in rows]),
            "groups": np.array([round(row.groups) for row in rows]),
            "rows_pct": tidy([row.rows_pct for row in rows], 3),
        }
        for measure in Accuracy.__annotations__:
            figures[f"{measure}_pct"] = tidy([getattr(one, measure) for one in accuracies], 2)
        figures["belief_pct"] = np.round([100 * belief(0.5, row.epsilon) for row in rows], 1)
        return owners_table({}, figures)

    def caveats(self) -> list[str]:
        caveats = ["The epsilons of releases about the same people add up."]
        if self.concentrated:
            caveats = ["This budget accounts in zCDP, so take these limits on belief as a guide."]
        if self.delta:
            caveats.append(
                f"The limits on belief may fail with a chance of the order of delta, {self.delta:g}."
            )
        return caveats


def in_words(epsilon: float) -> str:
    return (
        f"epsilon {epsilon:g} ({verdict(epsilon)}): someone 50% sure that a person is in the data can become "
        f"{belief_in_percent(0.5, epsilon)} sure; someone 1% sure, {belief_in_percent(0.01, epsilon)}."
    )


def forecasts(
    source: Opened, epsilons: Iterable[Fraction], trials: int | None = None, *, concentrated: bool = False
) -> Forecasts:
    exact, job = Exact.of(source), source.job
    truths = {
        i: exact.influence(job.query.statistics[i], Newcomer()).value for i in exact.statistics.values()
    }
    sizes = np.bincount(exact.rows.group)
    large = np.isin(np.arange(len(sizes)), np.argsort(-sizes, kind="stable")[:LARGEST_GROUPS])
    numbers = {key: number for number, key in enumerate(exact.rows.groups)}
    wanted = min(max(_ENOUGH_FIGURES // len(sizes), 3), _MOST_TRIALS)
    trials = trials or max(min(wanted, _ENOUGH_ROWS // int(sizes.sum())), 1)
    cost, found = job.cost(concentrated=concentrated), []

    def groups_of(result: Result) -> list[int]:
        """-1 for a listed group that has no rows."""
        return [numbers.get(key, -1) for key in zip(*result.keys, strict=True)] if result.keys else [0]

    for epsilon in sorted(set(epsilons)):
        each = replace(cost, epsilon=epsilon)
        results = [source.compute(Spender(each, concentrated=concentrated)) for _ in range(trials)]
        groups = np.array([group for result in results for group in groups_of(result)], np.intp)
        real = groups >= 0
        accuracy = {
            name: _accuracy(
                np.hstack([r.figures[i] for r in results])[:, real],
                truths[i][groups[real]],
                large[groups[real]],
                np.concatenate([np.full(len(r.figures[i][0]), span_of(r, i)) for r in results])[real],
            )
            for name, i in exact.statistics.items()
        }
        rows_pct = 100 * sizes[groups[real]].sum() / sizes.sum() / trials
        found.append(Forecast(float(epsilon), real.sum() / trials, rows_pct, accuracy))
    return Forecasts(found, len(sizes), trials, float(cost.delta), concentrated)


def _accuracy(figures: Floats, truth: Floats, large: NDArray[np.bool_], span: Floats) -> Accuracy:
    """An empty figure counts as wrong by 100%, and so does any figure but 0 where the truth is 0."""
    defined = np.isfinite(truth)
    if not defined.any():
        return Accuracy(math.nan, math.nan, math.nan, math.nan)
    figure, truth, large = Figure(*figures[:, defined].astype(float)), truth[defined], large[defined]
    with np.errstate(all="ignore"):
        errors = np.where(figure.value == truth, 0, np.abs(figure.value / truth - 1))
    errors = 100 * np.nan_to_num(errors, nan=1, posinf=1)
    median, p90 = np.percentile(errors, [50, 90])
    usable = np.isfinite(figure.value) & ~figure.too_noisy(span[defined]) & (errors < _USABLE_ERROR)
    of_largest = float(np.median(errors[large])) if large.any() else math.nan
    return Accuracy(median, p90, of_largest, 100 * float(usable.mean()))
