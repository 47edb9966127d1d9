"""Which measurements a query needs. Statistics share them: one gives a count, a sum and a mean together."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from hushstat.measure.needs import (
    ALL_ROWS,
    PEOPLE,
    Count,
    Distinct,
    Mean,
    Need,
    People,
    Product,
    Quantile,
    Sum,
    Value,
)
from hushstat.measure.settings import LARGEST_BOUND, Settings
from hushstat.query.expressions import Call, describe
from hushstat.query.model import Query
from hushstat.query.ranges import INDICATOR, Range, range_of
from hushstat.records import record


@record
class Joint:
    """A sum together with the count that it is a mean over. `all_rows` counts those without the value too."""

    mean: Mean
    all_rows: bool = False


@record
class RowCounts:
    """The rows that meet each of some conditions, and with `all_rows` the rest, so that they add up."""

    parts: tuple[Count | Sum, ...]
    all_rows: bool


Target = Joint | RowCounts | People | Sum
N = TypeVar("N", bound=Need)


class Plan:
    def __init__(
        self, query: Query, needs: Iterable[Need], settings: Settings, *, one_row_each: bool
    ) -> None:
        # A weighted row stands for many, so people differ in size as if they had several rows.
        self.query, self.settings, self.one_row_each = query, settings, one_row_each and not query.weight
        # Privacy: expressions can be large, so all that reads them is done here, ahead of any deadline.
        self.names, self.key_names = [*map(describe, query.values)], [*map(describe, query.keys)]
        self._ranges = [*map(range_of, query.values)]
        places = {value: position for position, value in enumerate(query.values)}
        self._presence_of = {
            position: places[value.arguments[0]]
            for position, value in enumerate(query.values)
            if isinstance(value, Call) and value.function == "present" and value.arguments[0] in places
        }
        # Of equal needs the first is kept, so those that are wanted for themselves come first.
        needs = sorted(needs, key=lambda need: isinstance(need, Mean) and need.is_aside)
        wanted = [*dict.fromkeys(map(self.plainest, needs))]
        self.quantiles: dict[int, list[float]] = {}
        for need in wanted:
            if isinstance(need, Quantile):
                self.quantiles.setdefault(need.value, []).append(need.level)
        self.distinct = [need for need in wanted if isinstance(need, Distinct)]
        self.targets = self._targets([need for need in wanted if not isinstance(need, Quantile | Distinct)])

    @property
    def apart(self) -> int:
        """How many measurements follow the targets, each with as much epsilon as a mean."""
        return len(self.quantiles) + len(self.distinct)

    def plainest(self, need: N) -> N | Count:
        """COUNT(x) reads whether x is present, which a measurement of x itself counts too."""
        if isinstance(need, Count) and isinstance(need.value, int) and need.value in self._presence_of:
            return Count(self._presence_of[need.value])
        if isinstance(need, People) and self.one_row_each:
            return self.plainest(Count(need.value))
        return need

    def range(self, value: Value) -> Range:
        """What is known without looking, from the query and from the user's bounds."""
        if isinstance(value, Product):
            return Range(0) if value.first == value.second else Range()
        known = self._ranges[value]
        known = known.clamped(*self.settings.bounds[value]) if value in self.settings.bounds else known
        # Privacy: no grid tells such an end from 0, and PostgreSQL would fail on a row if it underflowed.
        low, high = (0.0 if abs(end) < 1 / LARGEST_BOUND else end for end in (known.low, known.high))
        return replace(known, low=low, high=high)

    def name(self, value: Value) -> str:
        if isinstance(value, int):
            return self.names[value]
        first, second = self.name(value.first), self.name(value.second)
        return f"the spread of {first}" if value.first == value.second else f"{first} against {second}"

    @property
    def columns(self) -> list[int]:
        """The values that are read into cells, be it only to find a centre."""
        values: list[Value | None] = []
        for target in self.targets:
            parts = target.parts if isinstance(target, RowCounts) else [getattr(target, "mean", target)]
            values += [getattr(part, "value", None) for part in parts]
        pairs = [(v.first, v.second) if isinstance(v, Product) else (v,) for v in values if v is not None]
        return sorted({value for pair in pairs for value in pair})

    def _targets(self, needs: list[Need]) -> list[Target]:
        means = [need for need in needs if isinstance(need, Mean) and self._scales_alike(need)]
        for need in needs:
            if isinstance(need, Mean) and need not in means:
                needs = [*needs, Sum(need.value), self.plainest(need.per)]
        counts = [need for need in dict.fromkeys(needs) if isinstance(need, Count)]
        sums = [need for need in dict.fromkeys(needs) if isinstance(need, Sum)]
        sums = [one for one in sums if all(mean.value != one.value for mean in means)]
        # The sum of a condition is a count of rows.
        conditions = [
            one for one in sums if self.range(one.value) == INDICATOR and self._is_unlimited(one.value)
        ]
        conditions = conditions if counts or len(conditions) > 1 else []
        alone: list[Target] = []
        for one in (one for one in sums if one not in conditions):
            if self._is_unlimited(one.value) and {ALL_ROWS, Count(one.value)} & {*counts}:
                means.append(Mean(one.value, Count(one.value)))
            else:
                alone.append(one)

        per = [self.plainest(mean.per) for mean in means]
        parts: tuple[Count | Sum, ...] = (
            *(count for count in counts if count != ALL_ROWS and count not in per),
            *conditions,
        )
        over_rows = any(isinstance(one, Count) and not isinstance(one.value, Product) for one in per)
        if parts or (ALL_ROWS in counts and not over_rows):
            alone.append(RowCounts(parts, ALL_ROWS in counts))
        alone += [need for need in dict.fromkeys(needs) if isinstance(need, People) and need not in per]
        summed = {need.value for need in needs if isinstance(need, Sum)}
        means = [replace(mean, is_aside=False) if mean.value in summed else mean for mean in means]
        # A product is taken about centres that the looks at its factors find.
        means.sort(key=lambda mean: isinstance(mean.value, Product))
        shared = ALL_ROWS in counts and not parts
        joint = [Joint(mean, shared and isinstance(mean.value, int) and mean.per != PEOPLE) for mean in means]
        return [*joint, *alone]

    def _is_unlimited(self, value: Value) -> bool:
        return value not in self.settings.max_total

    def _scales_alike(self, mean: Mean) -> bool:
        """Whether the user's limits scale a person's part of the count just as their part of the sum."""
        by_rows = mean.per == PEOPLE and self.settings.max_rows is not None and not self.one_row_each
        return self._is_unlimited(mean.value) and not by_rows
