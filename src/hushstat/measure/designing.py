"""From a plan's targets to designs, fitted to the data by the tuner's looks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from hushstat.measure import designs
from hushstat.measure.choosing import (
    KNOT_RATIO,
    LEVEL_RATIO,
    Histogram,
    finer_knots,
    inner_knots,
    lowest_level,
)
from hushstat.measure.designs import Design
from hushstat.measure.knots import Knots
from hushstat.measure.needs import ALL_ROWS, PEOPLE, Count, Product, Sum, Value
from hushstat.measure.plan import Joint, Plan, RowCounts, Target
from hushstat.measure.tuning import Tuner
from hushstat.measure.values import Column, located, product, regridded
from hushstat.privacy.bounding import Contribution, Ladder
from hushstat.privacy.cells import Grid, People
from hushstat.privacy.totals import Norm

_FARTHEST_VALUE = 1e6  # times the width of the inner knots, or the size of the centre
_FARTHEST_SIZE = 1e4  # times the first level
_BEYOND_SEEN = 64  # times the farthest that a look saw
_MOST_ENTRIES = 4_000_000  # in one measurement, over all groups
_SPREAD = 2.5  # mean distances from the centre that weigh as much as a row
_WITHIN = 10  # spreads, beyond which a cell goes onto knots
_SIZE = 1.0
_ANY_SUM = Ladder(2.0**-24, 125, 2**0.5)


@dataclass
class Designer:
    plan: Plan
    tuner: Tuner
    rows: People
    cells: People
    grids: Mapping[int, Grid]
    groups: int
    noise: float  # about the variance that an entry will have
    norm: Norm = Norm.L1
    seen: dict[Value, Histogram] = field(default_factory=dict)  # the last look at each value
    centres: dict[int, float] = field(default_factory=dict)  # that products were taken about
    _factors: dict[int, tuple[Column, float, float] | None] = field(default_factory=dict)
    _columns: dict[Value, Column] = field(default_factory=dict)

    def design(self, target: Target) -> Design | None:
        """None if too few people tell where a product's factors lie."""
        if isinstance(target, Joint):
            return self._joint(target)
        if isinstance(target, Sum):
            return self._sum(target)
        if isinstance(target, RowCounts):
            return self._row_counts(target)
        subject, counted = "people", "t"
        if target.value is not None:
            subject, counted = f"people with {self.plan.name(target.value)}", f"LEAST(n{target.value}, 1)"
        design = designs.one_count(subject, self.cells, counted, target)
        return self._laddered(design, self._most("t"), name="t")

    def _row_counts(self, target: RowCounts) -> Design:
        parts = {part: self._counted(part) for part in target.parts}
        if parts:
            design = designs.row_counts(self.cells, parts, target.all_rows)
        else:
            design = designs.one_count("rows", self.cells, "n", ALL_ROWS)
        slots = len(design.slots.labels)
        if self.plan.one_row_each and len(parts) <= 1 and (target.all_rows or slots == 2):
            design = replace(
                design, whole_slot=f"CASE WHEN {design.contribution.amounts[0]} > 0 THEN 0 ELSE 1 END"
            )
        # A row that meets several conditions weighs more than 1.
        weight = 2 * len(parts) - 1 if target.all_rows else len(parts)
        return self._laddered(
            design, self._most("n") * max(weight, 1), name="n" if target.all_rows and weight <= 1 else None
        )

    def _counted(self, part: Count | Sum) -> tuple[str, str]:
        column = self._column(part.value)
        assert column is not None
        ones = f"({column.total} * {self.cells.session.dialect.double(column.unit)})"
        return column.name, column.count if isinstance(part, Count) else ones

    def _sum(self, target: Sum) -> Design | None:
        if (column := self._column(target.value)) is None:
            return None
        known = self.plan.range(target.value)
        most = min(
            self._most("n") * max(-known.low, known.high),
            self.plan.settings.max_total.get(column.number, math.inf),
        )

        def sized(column: Column) -> tuple[Design, float, Histogram | None]:
            design = self._limited(designs.one_sum(column, target), column)
            top = most / float(np.abs(design.slots.worths[target]).max())
            if (known.only_ends and self.plan.one_row_each) or (math.isfinite(top) and self.tuner.is_dear):
                return design, top, None
            look = partial(
                self.tuner.sizes, column.name, column.cells, design.contribution, self.norm, _ANY_SUM
            )
            return design, top, look() or (look(keen=True) if self.tuner.is_cheap else None)

        design, top, sizes = sized(column)
        is_resolved = math.isfinite(top) if sizes is None else 2.0**-10 <= sizes.held[-1] <= 2.0**28
        if not is_resolved and (better := regridded(self.tuner, column)) is not column:
            design, top, sizes = sized(better)
        if sizes is None and not math.isfinite(top):  # a minority may still show in the measurement itself
            ladder = Ladder(2.0**-12, self._affordable(25, len(design.slots.labels)), LEVEL_RATIO)
            return replace(design, ladder=ladder, is_tuned=False, clips=True)
        return self._on_ladder(design, top, sizes, whole=False)

    def _joint(self, target: Joint) -> Design | None:
        mean = target.mean
        if (column := self._column(mean.value)) is None:
            return None
        per, counted = ("t", "t") if mean.per == PEOPLE else (column.count, "n")
        mean = replace(mean, per=self.plan.plainest(mean.per))
        most, known = self._most(counted), self.plan.range(mean.value)
        if per == "t":  # a cell then holds a total, not a mean
            rows = self._most("n")
            known = replace(
                known,
                low=min(known.low, 0) and known.low * rows,
                high=max(known.high, 0) and known.high * rows,
                only_ends=False,
            )
        sizes = self._sizes(counted, most)
        bulk = None
        if known.is_finite and (known.only_ends or known.low == known.high or self.tuner.is_dear):
            ends = known.low, known.high
        else:
            column, bulk = located(self.tuner, column, per)
            self._columns[mean.value] = column
            bulk, ends = self._narrowed(column, per, bulk) if bulk else (None, (known.low, known.high))
        if bulk and per != "t":
            self.seen[mean.value] = bulk

        held = known if per == "t" else column.reach
        low, high = (
            min(max(end, held.low, -1e140), held.high, 1e140) if math.isfinite(end) else end for end in ends
        )
        varies = bulk is not None and low < high and sizes is not None and sizes.usual_size is None
        if bulk and varies:
            spread = _SPREAD * bulk.mean(np.abs(bulk.knots - bulk.mean()))
            knots = self._reaching(
                Knots(bulk.mean(), _WITHIN * spread, 1, KNOT_RATIO), column, per == "t", bulk
            )
            design, most = designs.about_centre(column, mean, per, knots, spread), most * (1 + _WITHIN)
        elif math.isfinite(high - low) and low < high:
            knots = self._reaching(
                Knots((low + high) / 2, (high - low) / 2, 1, KNOT_RATIO), column, per == "t", bulk
            )
            design = designs.on_knots(column, mean, per, knots, slice(knots.below, knots.below + 2))
        else:
            # One value, or none that is known. Powers of the ratio put a knot at a distance of exactly 1.
            centre = low if low == high else min(max(0, known.low), known.high)
            near = float(KNOT_RATIO) ** math.floor(
                math.log(max(abs(centre) * 1e-12, 16 * column.unit), KNOT_RATIO)
            )
            knots = self._reaching(Knots(centre, near, 2, KNOT_RATIO), column, per == "t", None)
            design = designs.on_knots(column, mean, per, knots, slice(knots.below + 1, knots.below + 2))
            design = replace(design, is_tuned=low == high)
        ends_at = knots.values[[0, -1]]
        last = len(design.slots.labels) - 1 - varies
        clips = [
            slot for slot, short in ((0, ends_at[0] > known.low), (last, ends_at[1] < known.high)) if short
        ]
        seen = (max(bulk.held[0], known.low), min(bulk.held[-1], known.high)) if bulk else None
        design = replace(design, slots=replace(design.slots, clips=tuple(clips), usual=seen))
        if target.all_rows:
            design = designs.with_missing_rows(design, column, mean.per)
        design = self._limited(design)
        if self.norm is Norm.L2:
            sizes = self.tuner.sizes(column.name, column.cells, design.contribution, self.norm)
        return self._on_ladder(design, most, sizes, whole=self.norm is Norm.L1, middle=varies)

    def _narrowed(self, column: Column, per: str, bulk: Histogram) -> tuple[Histogram, tuple[float, float]]:
        """The inner knots, after finer looks where they are cheap or where steps of 2 are too coarse."""
        low, high = inner_knots(bulk, self.groups, self.noise)
        ends_sharply = (
            bulk.people[bulk.knots >= high].sum() > 0.2 * bulk.people.sum() and bulk.held[-1] <= 2 * high
        )
        again = self.tuner.is_cheap or ends_sharply or high - low <= 1.5 * abs(high + low) / 2
        for _ in range(5):
            if not again or high - low < 16 * column.unit:
                break
            knots = finer_knots(low, high)
            if not (
                finer := self.tuner.values(
                    column.name, column.cells, column.mean(per), per, knots, column.unit
                )
            ):
                break
            bulk, (low, high) = finer, inner_knots(finer, self.groups, self.noise)
            again = high - low <= 5 * knots.half_width / knots.steps
        return bulk, (low, high)

    def _reaching(self, knots: Knots, column: Column, of_totals: bool, seen: Histogram | None) -> Knots:
        """With outer knots all the way out, or as many as the number of groups leaves room for."""
        reach = column.reach
        low, high = reach.low, reach.high
        if of_totals:
            most = 2.0**62 * column.unit
            low, high = -most * (low < 0), most * (high > 0)
        if seen is not None:
            farthest = max(
                _FARTHEST_VALUE * knots.half_width,
                1e4 * abs(knots.centre),
                _BEYOND_SEEN * np.abs(seen.held).max(),
            )
            low, high = max(low, knots.centre - farthest), min(high, knots.centre + farthest)
        knots = knots.reaching(low, high)
        levels = 1 if self.plan.one_row_each else 3
        room = max((self._affordable(200, levels) - 5) // 2, 1)
        # Where there is no room for them all, they stand farther apart.
        ratio = knots.ratio ** max(max(knots.below, knots.above) / room, 1) ** 0.5
        knots = replace(knots, ratio=ratio).reaching(low, high)
        return replace(knots, below=min(knots.below, room), above=min(knots.above, room))

    def _laddered(self, design: Design, most: float, name: str | None) -> Design:
        design = self._limited(design, scaled_by_rows=name != "t")
        if name and self.norm is Norm.L1:
            sizes = self._sizes(name, most)
        else:
            subject = f"the {design.subject} counted"
            sizes = (
                None
                if self._is_not_worth_a_look(most)
                else self.tuner.sizes(subject, design.cells, design.contribution, self.norm)
            )
        return self._on_ladder(design, most, sizes, whole=self.norm is Norm.L1)

    def _sizes(self, counted: str, most: float) -> Histogram | None:
        if self._is_not_worth_a_look(most):
            return None
        limits = self._limits(scaled_by_rows=counted == "n")
        name = "rows for each person" if counted == "n" else "groups for each person"
        return self.tuner.sizes(name, self.cells, Contribution((counted,), limits=limits))

    def _is_not_worth_a_look(self, most: float) -> bool:
        return most == 1 or (math.isfinite(most) and self.tuner.is_dear)

    def _on_ladder(
        self, design: Design, most: float, sizes: Histogram | None, *, whole: bool, middle: bool = False
    ) -> Design:
        if sizes is None:
            base = (
                most
                if math.isfinite(most) and (self.plan.one_row_each or self._is_given(design) or most <= 4)
                else 1
            )
            design = replace(design, is_tuned=design.is_tuned and base == most)
            farthest = base * _FARTHEST_SIZE * 100
        else:
            usual = sizes.usual_size
            base = usual or (
                _SIZE * sizes.middle_size if middle else lowest_level(sizes, self.groups, self.noise)
            )
            base = min(max(round(base), 1) if whole and usual else base, most)
            # Large people may all be in a few groups. A level for the others costs little, and spares those.
            while base > 3 * sizes.quantile(0.9):
                base /= LEVEL_RATIO
            # The last level then shows which groups hold the people whom the limits scale down.
            base = min(base, most / 2) if design.lost > 0.005 else base
            farthest = max(base * _FARTHEST_SIZE, _BEYOND_SEEN * sizes.held[-1])
        count = 1 + max(math.ceil(math.log(min(farthest, most) / base, LEVEL_RATIO) - 1e-9), 0)
        count = min(count, self._affordable(count, len(design.slots.labels)))
        # A known limit is the last level, since one above it would add noise for nothing.
        ratio = (
            (most / base) ** (1 / (count - 1))
            if count > 1 and most <= base * LEVEL_RATIO ** (count - 1)
            else LEVEL_RATIO
        )
        ladder = Ladder(most) if ratio < 1.5 else Ladder(base, count, ratio)
        return replace(design, ladder=ladder, clips=ladder.levels[-1] < most * (1 - 1e-9))

    @staticmethod
    def _is_given(design: Design) -> bool:
        return bool(design.contribution.limits)

    def _affordable(self, wanted: int, others: int) -> int:
        return min(wanted, max(_MOST_ENTRIES // (self.groups * others), 2))

    def _most(self, counted: str) -> float:
        """How many rows (n) or groups (t) one person can count for, as far as is known without looking."""
        if self.plan.one_row_each:
            return 1
        settings = self.plan.settings
        return (
            settings.max_rows or math.inf
            if counted == "n"
            else min(self.groups, settings.max_groups or math.inf)
        )

    def _limits(self, *, scaled_by_rows: bool = True) -> dict[str, float]:
        given = {
            "n": self.plan.settings.max_rows if scaled_by_rows else None,
            "t": self.plan.settings.max_groups,
        }
        return {} if self.plan.one_row_each else {counted: most for counted, most in given.items() if most}

    def _limited(
        self, design: Design, total_of: Column | None = None, *, scaled_by_rows: bool = True
    ) -> Design:
        limits = self._limits(scaled_by_rows=scaled_by_rows)
        if total_of and (total := self.plan.settings.max_total.get(total_of.number)):
            # PostgreSQL fails on a quotient that underflows.
            limits[f"ABS(s{total_of.number})"] = min(max(total / total_of.unit, 2.0**-100), 2.0**100)
        kept = math.prod(1 - self._lost(design.cells, counted, most) for counted, most in limits.items())
        return replace(design, contribution=replace(design.contribution, limits=limits), lost=1 - kept)

    def _lost(self, cells: People, counted: str, limit: float) -> float:
        """The share of what a limit counts that lies beyond it."""
        if self.tuner.is_dear:
            return 0
        amount = f"{cells.session.dialect.as_double(counted)} / {cells.session.dialect.double(limit)}"
        sizes = self.tuner.sizes(
            "what the limits take", cells, Contribution((amount,)), ladder=Ladder(1, 30, 2), keen=True
        )
        return 1 - 1 / sizes.mean() if sizes else 0

    def _column(self, value: Value | None) -> Column | None:
        assert value is not None
        if value not in self._columns and isinstance(value, int):
            self._columns[value] = Column(
                self.plan.name(value), value, self.rows, self.cells, self.grids[value]
            )
        if value not in self._columns and isinstance(value, Product):
            for factor in (value.first, value.second):  # all products of a value share one centre
                self._factors[factor] = self._factors.get(factor) or self._factor(factor)
            first, second = self._factors[value.first], self._factors[value.second]
            if first is None or second is None:
                return None
            number = len(self.plan.query.values)
            self._columns[value] = product(
                self.plan.name(value), number, [first, second], self.plan.range(value)
            )
        return self._columns[value]

    def _factor(self, value: int) -> tuple[Column, float, float] | None:
        """A column with its centre and its spread."""
        column, seen, known = self._column(value), self.seen.get(value), self.plan.range(value)
        assert column is not None
        if not seen and not known.is_finite:
            column, seen = located(self.tuner, column, column.count)
        if seen:
            centre, spread = seen.mean(), seen.mean(np.abs(seen.knots - seen.mean()))
        elif known.is_finite:
            centre, spread = (known.low + known.high) / 2, (known.high - known.low) / 2
        else:
            return None
        self.centres[value] = (
            round(min(max(centre, column.reach.low), column.reach.high) / column.unit) * column.unit
        )
        return column, self.centres[value], spread or abs(centre) or 1
