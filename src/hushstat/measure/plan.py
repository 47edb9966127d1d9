"""Which measurements a query needs. Related statistics share them: a sum is a mean times a count."""

import math
from dataclasses import dataclass
from typing import Literal

from hushstat.measure.ladder import base_under
from hushstat.measure.settings import Settings
from hushstat.privacy.tiers import ROW, Measure
from hushstat.query.model import Query, Statistic


@dataclass(frozen=True)
class Count:
    """Of people, or of rows: all of them, or those that have the value."""

    of: Literal["rows", "people"]
    value: int | None = None

    @property
    def column(self) -> str:
        return "t" if self.of == "people" else "n" if self.value is None else f"n{self.value}"


@dataclass(frozen=True)
class Amount:
    """The total of a value or of its squares. With `per`, as distances from a centre for each one counted."""

    value: int
    per: Count | None = None
    squared: bool = False


_FEW_GROUPS = 256
PEOPLE, ALL_ROWS = Count("people"), Count("rows")


class Plan:
    def __init__(self, query: Query, settings: Settings, *, one_row_each: bool) -> None:
        self.query, self.settings, self.one_row_each = query, settings, one_row_each
        self.people = ALL_ROWS if one_row_each else PEOPLE
        self._asked = {(s.kind, self.value_of(s)) for s in query.statistics}
        # How much the statistics lean on each measurement, which guides the split of epsilon.
        self.needs: dict[Count | Amount, float] = {}
        for statistic in query.statistics:
            for need, weight in self._needs_of(statistic):
                self.needs[need] = self.needs.get(need, 0) + weight
        present = [need for need in self.needs if isinstance(need, Count) and need.value is not None]
        # One measurement counts the rows with a value and those without, which gives all rows for free.
        self.counts_all_rows = present[0] if present and ALL_ROWS in self.needs else None
        if self.counts_all_rows:
            self.needs[self.counts_all_rows] += self.needs.pop(ALL_ROWS)
        self.counts = [need for need in self.needs if isinstance(need, Count)]
        self.amounts = [need for need in self.needs if isinstance(need, Amount)]
        self.quantiles: dict[int, list[float]] = {}
        for s in query.statistics:
            if s.value is not None and s.quantile is not None:
                self.quantiles.setdefault(query.values.index(s.value), []).append(s.quantile)

    def value_of(self, statistic: Statistic) -> int | None:
        return None if statistic.value is None else self.query.values.index(statistic.value)

    def amount_of(self, statistic: Statistic) -> Amount:
        """The measurement behind a sum, a mean, or the mean that a spread is taken about."""
        value = self.value_of(statistic)
        assert value is not None
        limits_total = value in self.settings.max_total
        if statistic.kind == "mean_per_person":
            # A centre would make a limit pull people toward it, instead of scaling their totals.
            scaled = limits_total or (self.settings.max_rows is not None and not self.one_row_each)
            return Amount(value, None if scaled else self.people)
        by_row = Amount(value, None if limits_total else Count("rows", value))
        if statistic.kind != "sum" or any(
            (kind, value) in self._asked for kind in ("mean", "std", "variance")
        ):
            return by_row
        if ("mean_per_person", value) in self._asked:
            return self.amount_of(Statistic("mean_per_person", statistic.value))
        return by_row if {("count", None), ("count", value)} & self._asked else Amount(value)

    def _needs_of(self, statistic: Statistic) -> list[tuple[Count | Amount, float]]:
        kind, value = statistic.kind, self.value_of(statistic)
        if kind == "quantile":
            return []
        if kind in ("count", "people") or value is None:
            return [(self.people if kind == "people" else Count("rows", value), 1)]
        amount = self.amount_of(statistic)
        if kind == "sum":
            return [(amount.per, 1), (amount, 1)] if amount.per else [(amount, 1)]
        count = self.people if kind == "mean_per_person" else Count("rows", value)
        mean: list[tuple[Count | Amount, float]] = [(count, 0.1 if amount.per else 1), (amount, 1)]
        if kind in ("std", "variance"):
            return [(count, 0.1), (amount, 0.3), (Amount(value, count, squared=True), 0.5)]
        return mean

    def count_top(self, count: Count, groups: int) -> float | None:
        """The most that one person can count for, where that is known without looking."""
        if self.one_row_each:
            return ROW
        if count.of == "people":
            return ROW * min(groups, self.settings.max_groups or math.inf)
        return self.settings.max_rows and ROW * self.settings.max_rows

    def count_measure(self, count: Count, groups: int) -> Measure:
        # A tier above what anyone can reach would add its noise for nothing.
        ends_at_top = self.limits(count) or (count.of == "people" and groups <= _FEW_GROUPS)
        return Measure(
            count.column,
            unit=ROW,
            rest="n" if count == self.counts_all_rows else None,
            max_rows=self.settings.max_rows if count.of == "rows" else None,
            max_groups=self.settings.max_groups,
            base=base_under(self.count_top(count, groups)) if ends_at_top else 1,
        )

    def limits(self, count: Count) -> bool:
        return (self.settings.max_groups if count.of == "people" else self.settings.max_rows) is not None

    def amount_top(self, amount: Amount, step: float, centre: float) -> float | None:
        """The most that one person can move the amount, in steps, where that is known without looking."""
        tops = []
        rows = 1 if self.one_row_each else self.settings.max_rows
        if not amount.squared and amount.value in self.settings.max_total:
            tops.append(self.settings.max_total[amount.value] / step)
        if not amount.squared and rows and (bounds := self.settings.bounds.get(amount.value)):
            ends = [*bounds, 0] if amount.per and amount.per.value is None else bounds
            tops.append(rows * max(abs(end / step - centre) for end in ends))
        return min(tops, default=None)

    def amount_measure(self, amount: Amount, step: float, centre: float) -> Measure:
        total = None if amount.squared else self.settings.max_total.get(amount.value)
        return Measure(
            f"s{amount.value}",
            centre=centre,
            count=amount.per.column if amount.per else "n",
            max_rows=self.settings.max_rows,
            max_groups=self.settings.max_groups,
            max_norm=total and min(max(total / step, 2.0**-100), 2.0**100),  # PostgreSQL fails on underflow
            base=base_under(self.amount_top(amount, step, centre)),
        )
