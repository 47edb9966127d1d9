"""Each built-in statistic exactly, without each person in turn, and with a newcomer, in n log n time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.owner.rows import ExactRows
from hushstat.statistics.estimand import Estimand
from hushstat.statistics.quantile import Quantile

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

    def clamped(self, values: Floats) -> Floats:
        return values.clip(*self.bounds) if self.bounds else values


@dataclass(frozen=True)
class Influence:
    """NaN stands where a statistic has no rows to go on, and for `joining` where a value has no bounds."""

    value: Floats  # by group
    leaving: Floats  # by member: how far the value moves without them
    joining: Floats  # by group: the farthest that a newcomer moves it


def influence(
    members: Members, statistic: Estimand, values: Sequence[Floats], newcomer: Newcomer
) -> Influence:
    """`values` are the columns that the statistic reads. The newcomer's bounds are those of the first."""
    first, *others = values or [np.ones(len(members.of_row))]
    if isinstance(statistic, Quantile):
        return influence_on_quantile(members, first, newcomer, statistic.level)
    with np.errstate(all="ignore"):
        return _of_totals(members, statistic, [newcomer.clamped(first), *others], newcomer)


@np.errstate(all="ignore")
def influence_on_quantile(
    members: Members, values: Floats, newcomer: Newcomer, level: float | None
) -> Influence:
    """Without a `level`, for the median that averages the two middle values."""
    positions: list[Position] = [lambda n: (n - 1) // 2, lambda n: n // 2]
    if level is not None:
        positions = [lambda n: np.ceil(level * n - 1e-9).astype(np.int64).clip(1) - 1]
    return _ranked(members, newcomer.clamped(values), positions, newcomer)


def _of_totals(
    members: Members, statistic: Estimand, values: Sequence[Floats], newcomer: Newcomer
) -> Influence:
    """The statistic's own formula, on each group's totals less a member's, or with a newcomer's."""
    group, groups = members.group, members.groups
    # A count of people leaves out those who have no row with its value.
    counted = members.sums(~np.isnan(values[0]) * 1.0) > 0 if statistic.counts else np.ones(len(group))
    people = members.totals(counted.astype(float))

    def in_groups(by_row: Floats) -> Floats:
        return members.totals(members.sums(by_row))

    def without(by_row: Floats) -> Floats:
        own = members.sums(by_row)
        rest: Floats = members.totals(own)[group] - own
        return rest

    def with_newcomer(by_row: Floats) -> Floats:
        """Each group's newcomer stands in one more row at the end."""
        return in_groups(by_row[:-groups]) + newcomer.rows * by_row[-groups:]

    means = [in_groups(column) / in_groups(~np.isnan(column) * 1.0) for column in values]
    # Taken off where that changes nothing, so that a large offset cannot swallow the spread.
    shifts = [mean if statistic.ignores_shifts else np.zeros(groups) for mean in means]
    values = [column - shift[group[members.of_row]] for column, shift in zip(values, shifts, strict=True)]
    value = statistic.exact(in_groups, people, *values)
    others = statistic.exact(without, people[group] - counted, *values)
    leaving = np.where(np.isfinite(others), np.abs(others - value[group]), np.nan)

    def joined(at: Floats) -> Floats:
        return statistic.exact(with_newcomer, people + 1, np.append(values[0], at - shifts[0]))

    # A newcomer moves it most from a bound, or from the mean, which lowers a spread.
    ends = (0.0, 0.0) if statistic.counts else newcomer.bounds
    if ends is None or len(values) > 1:
        return Influence(value, leaving, np.full(groups, np.nan))
    places = [*(np.full(groups, end) for end in ends), np.nan_to_num(means[0]).clip(*ends)]
    return Influence(value, leaving, np.abs([joined(at) - value for at in places]).max(axis=0))


def _ranked(members: Members, values: Floats, positions: list[Position], newcomer: Newcomer) -> Influence:
    """For the mean of the values that stand at some positions in their sorted group."""
    rows, (low, high) = newcomer.rows, newcomer.bounds or (math.nan, math.nan)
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
