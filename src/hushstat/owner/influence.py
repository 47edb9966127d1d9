"""Each built-in statistic exactly, without each person in turn, and with a newcomer, in n log n time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.owner.rows import ExactRows

Integers = NDArray[np.int64]
Position = Callable[[Integers], Integers]  # in a sorted list, from its length


@dataclass(frozen=True)
class Members:
    """A member is one person in one group. They are ordered by group, and then by person."""

    groups: int
    group: Integers
    person: Integers
    of_row: Integers

    @classmethod
    def of(cls, rows: ExactRows) -> "Members":
        people = int(rows.person.max(initial=0)) + 1
        pairs, of_row = np.unique(rows.group * people + rows.person, return_inverse=True)
        return cls(len(rows.groups), *np.divmod(pairs, people), of_row)

    @cached_property
    def headcounts(self) -> Integers:
        return np.bincount(self.group, minlength=self.groups)

    def sums(self, by_row: Floats) -> Floats:
        """By member. Missing values add nothing."""
        return np.bincount(self.of_row, np.where(np.isnan(by_row), 0, by_row), len(self.group)).astype(float)

    def totals(self, by_member: Floats) -> Floats:
        return np.bincount(self.group, by_member, self.groups).astype(float)


@dataclass(frozen=True)
class Newcomer:
    """Someone who brings this many rows, all with one value within the bounds."""

    rows: int = 1
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Influence:
    """NaN stands where a statistic has no rows to go on, and for `joining` where a value has no bounds."""

    value: Floats  # by group
    leaving: Floats  # by member: how far the value moves without them
    joining: Floats  # by group: the farthest that a newcomer moves it


def influence(
    members: Members, kind: str, values: Floats | None, newcomer: Newcomer, level: float | None = None
) -> Influence:
    """`kind` is that of a Statistic, or "midpoint" for the median that averages the two middle values."""
    if values is None:
        values = np.ones(len(members.of_row))
    elif newcomer.bounds:
        values = values.clip(*newcomer.bounds)
    low, high = newcomer.bounds or (math.nan, math.nan)
    with np.errstate(all="ignore"):
        if kind == "midpoint":
            positions: list[Position] = [lambda n: (n - 1) // 2, lambda n: n // 2]
            return _ranked(members, values, positions, newcomer.rows, low, high)
        if level is not None:
            positions = [lambda n: np.ceil(level * n - 1e-9).astype(np.int64).clip(1) - 1]
            return _ranked(members, values, positions, newcomer.rows, low, high)
        if kind in ("std", "variance"):
            return _spread(members, values, 0.5 if kind == "std" else 1, newcomer.rows, low, high)
        return _additive(members, kind, values, newcomer.rows, low, high)


def _additive(members: Members, kind: str, values: Floats, rows: int, low: float, high: float) -> Influence:
    counts, everyone = members.sums(~np.isnan(values) * 1.0), np.ones(len(members.group))
    parts, most = {
        "count": (counts, rows),
        "people": (counts.clip(0, 1), 1),
    }.get(kind, (members.sums(values), rows * max(abs(low), abs(high))))
    totals = members.totals(parts)
    if kind in ("count", "people", "sum"):
        return Influence(totals, np.abs(parts), np.full(members.groups, float(most)))
    weights, weight = (counts, rows) if kind == "mean" else (everyone, 1)
    sizes = members.totals(weights)
    means, others = totals / sizes, sizes[members.group] - weights
    leaving = np.abs(parts - weights * means[members.group]) / np.where(others > 0, others, np.nan)
    farthest = np.maximum(*(np.abs(rows * end - weight * means) for end in (low, high)))
    return Influence(means, leaving, farthest / (sizes + weight))


def _spread(members: Members, values: Floats, power: float, rows: int, low: float, high: float) -> Influence:
    group, counts = members.group, members.sums(~np.isnan(values) * 1.0)
    sizes = members.totals(counts)
    means = members.totals(members.sums(values)) / sizes
    gaps = values - means[group[members.of_row]]  # so that a large offset cannot swallow the spread
    sums, squares = members.sums(gaps), members.sums(gaps**2)
    variance = members.totals(squares) / sizes
    others = np.where(sizes[group] > counts, sizes[group] - counts, np.nan)
    without = ((variance * sizes)[group] - squares) / others - (sums / others) ** 2
    # A newcomer lowers it most from the mean, and raises it most from a bound.
    kept = sizes / (sizes + rows)
    joined = np.array([kept * (variance + (1 - kept) * (at - means) ** 2) for at in (low, high, means)])
    value = variance**power
    return Influence(
        value, np.abs(without.clip(0) ** power - value[group]), np.abs(joined**power - value).max(axis=0)
    )


def _ranked(
    members: Members, values: Floats, positions: list[Position], rows: int, low: float, high: float
) -> Influence:
    """For the mean of the values that stand at some positions in their sorted group."""
    present = np.flatnonzero(~np.isnan(values))
    order = present[np.lexsort((values[present], members.group[members.of_row[present]]))]
    ordered, member = np.append(values[order], np.nan), members.of_row[order]
    sizes = np.bincount(members.group[member], minlength=members.groups)
    counts = np.bincount(member, minlength=len(members.group))
    starts = sizes.cumsum() - sizes
    # For each row, how many rows of other people stand before it in its group.
    by_member = np.argsort(member, kind="stable")
    owner = member[by_member]
    own_before = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    others_before = by_member - starts[members.group[owner]] - own_before

    def at(group: Integers, position: Integers) -> Floats:
        inside = (position >= 0) & (position < sizes[group])
        found: Floats = ordered[np.where(inside, starts[group] + position, -1)]
        return found

    def figures(position: Position) -> tuple[Floats, ...]:
        groups, others = np.arange(members.groups), sizes[members.group] - counts
        target, joined = position(others), position(sizes + rows)
        skipped = np.bincount(owner[others_before <= target[owner]], minlength=len(counts))
        return (
            at(groups, position(sizes)),
            np.where(others > 0, at(members.group, target + skipped), np.nan),
            np.where(joined < rows, low, at(groups, joined - rows)),
            np.where(joined >= sizes, high, at(groups, joined)),
        )

    value, without, *ends = (np.mean(same, axis=0) for same in zip(*map(figures, positions), strict=True))
    joining = np.abs(np.array(ends) - value).max(axis=0) if low <= high else np.full(len(value), np.nan)
    return Influence(value, np.abs(without - value[members.group]), joining)
