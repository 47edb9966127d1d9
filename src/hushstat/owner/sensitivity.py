"""`hs.local_sensitivity`: the farthest that one person moves a statistic of the values at hand."""

import math
import statistics
from collections.abc import Callable, Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushstat.errors import InputError
from hushstat.estimate.figures import Floats
from hushstat.measure.settings import LARGEST_BOUND, checked_bounds
from hushstat.owner.influence import Influence, Integers, Members, Newcomer, influence, influence_on_quantile
from hushstat.owner.rows import ExactRows
from hushstat.query.expressions import Column
from hushstat.query.model import Query, Statistic
from hushstat.query.ordering import numbered
from hushstat.query.relations import Table
from hushstat.releases.local_sensitivity import LocalSensitivity
from hushstat.statistics.kinds import estimand

Function = Callable[[Floats], Any]

MAX_BRUTE_FORCE = 10**10  # people times values
_TRIALS = 101  # values for a newcomer, evenly spread over the bounds
_SAME_AS: dict[str, tuple[Any, ...]] = {
    "count": (len, np.size),
    "people": (),
    "sum": (sum, np.sum, math.fsum),
    "mean": (np.mean, np.average, statistics.mean, statistics.fmean),
    "mean_per_person": (),
    "std": (np.std, statistics.pstdev),
    "variance": (np.var, statistics.pvariance),
    "median": (statistics.median_low,),
    "midpoint": (np.median, statistics.median),
}
_EXTREMES = ((min, np.min), 1e-300), ((max, np.max), 1.0)


def local_sensitivity(
    values: ArrayLike,
    statistic: Function | str,
    *,
    bounds: tuple[float, float] | None = None,
    people: Sequence[Hashable] | None = None,
) -> LocalSensitivity:
    """How far the statistic can move when one person leaves or, with `bounds`, when one joins.

    NOT PRIVATE: the result depends on the people in the data. It is a diagnosis, never a scale for noise.

    `statistic` is a function from an array to a number, or the name of a statistic such as "mean". Each
    value is one person's, unless `people` names the owner of each. Values are clamped to `bounds`, and a
    newcomer brings one value. Names and the usual NumPy functions are solved exactly in n log n time. Any
    other function is called once for each person, and for 101 newcomers spread over the bounds.
    """
    numbers = _numbers(values)
    person = _people(people, len(numbers))
    limits = None if bounds is None else checked_bounds("the values", bounds)
    if person.max() == 0:
        raise InputError("With one person, any statistic is simply theirs. Give values of two or more.")
    if known := _known(statistic):
        kind, level = known
        members = Members.of(ExactRows([()], None, np.zeros_like(person), person, []))
        found = influence_by_name(members, kind, numbers, Newcomer(1, limits), level)
        return LocalSensitivity(np.append(found.leaving, found.joining if limits else []).max())
    if not callable(statistic):
        names = ", ".join(name for name in _SAME_AS if name != "midpoint")
        raise InputError(f"The statistic must be a function, or one of {names}; got {statistic!r:.40}.")
    numbers = numbers.clip(*limits) if limits else numbers
    value = _evaluated(statistic, numbers.copy())
    return LocalSensitivity(
        max(abs(_evaluated(statistic, other) - value) for other in _neighbours(numbers, person, limits))
    )


def influence_by_name(
    members: Members, kind: str, values: Floats, newcomer: Newcomer, level: float | None
) -> Influence:
    """`kind` is that of a statistic, or "midpoint"."""
    if kind == "midpoint" or level is not None:
        return influence_on_quantile(members, values, newcomer, level)
    asked = Statistic(kind, None if kind == "people" else Column("values"))
    return influence(
        members, estimand(asked, Query(Table("values"), (), (asked,))), [values] * len(asked.values), newcomer
    )


def _known(statistic: object) -> tuple[str, float | None] | None:
    for kind, functions in _SAME_AS.items():
        if (isinstance(statistic, str) and statistic == kind) or any(statistic is f for f in functions):
            return kind, 0.5 if kind == "median" else None
    return next((("quantile", level) for same, level in _EXTREMES if any(statistic is f for f in same)), None)


def _neighbours(numbers: Floats, person: Integers, bounds: tuple[float, float] | None) -> Iterator[Floats]:
    people = int(person.max()) + 1
    if people * len(numbers) > MAX_BRUTE_FORCE:
        raise InputError(
            f"Calling the function without each of {people:,} people would take too long. "
            "Pass fewer values, or a built-in statistic such as 'mean'."
        )
    yield from (numbers[person != leaver] for leaver in range(people))
    if bounds:
        yield from (np.append(numbers, value) for value in np.linspace(*bounds, _TRIALS))


def _evaluated(statistic: Function, numbers: Floats) -> float:
    value = statistic(numbers)
    if not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
        raise InputError(
            f"The statistic must give one finite number, but on {len(numbers):,} values gave {value!r:.40}."
        )
    return float(value)


def _numbers(values: ArrayLike) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError("values must be a list or a column of numbers.") from None
    if numbers.ndim != 1 or numbers.size == 0 or not (np.abs(numbers) <= LARGEST_BOUND).all():
        raise InputError("values must be one list of numbers between -1e150 and 1e150, with none missing.")
    return numbers


def _people(people: Sequence[Hashable] | None, count: int) -> Integers:
    if people is None:
        return np.arange(count)
    if isinstance(people, str) or len(people) != count:
        raise InputError(f"people must name the owner of each of the {count:,} values.")
    return numbered(list(people))
