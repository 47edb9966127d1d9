"""From a plan's targets to designs, fitted to the data by the tuner's looks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from hushstat.measure import designs
from hushstat.measure.choosing import Histogram, Outlook
from hushstat.measure.designs import Design
from hushstat.measure.ladders import LEVEL_RATIO, Sizes, on_ladder
from hushstat.measure.limits import GROUPS, ROWS, Limits
from hushstat.measure.needs import ALL_ROWS, Count, People, Product, Sum, Value
from hushstat.measure.placing import Placer
from hushstat.measure.plan import Joint, Plan, RowCounts, Target
from hushstat.measure.tuning import Tuner
from hushstat.measure.values import Column, Factor, located, product, regridded
from hushstat.privacy import cells as private
from hushstat.privacy.bounding import Contribution, Ladder
from hushstat.privacy.totals import Norm
from hushstat.query.ranges import Range

_ANY_SUM = Ladder(2.0**-24, 125, 2**0.5)
_RESOLVED_SUMS = (2.0**-10, 2.0**28)
_USUAL_LEVELS = 8


@dataclass
class Designer:
    plan: Plan
    tuner: Tuner
    rows: private.People
    cells: private.People
    grids: Mapping[int, private.Grid]
    groups: int
    noise: float  # about the variance that an entry will have
    norm: Norm = Norm.L1
    _columns: dict[Value, Column] = field(default_factory=dict)
    _seen: dict[Value, Histogram] = field(default_factory=dict)  # the last look at each value
    _factors: dict[int, Factor | None] = field(
        default_factory=dict
    )  # all products of a value share its centre

    @property
    def centres(self) -> dict[int, float]:
        """That products were taken about."""
        return {value: factor.centre for value, factor in self._factors.items() if factor}

    @property
    def _limits(self) -> Limits:
        return Limits(self.plan.settings, self.plan.one_row_each, self.tuner)

    @property
    def _outlook(self) -> Outlook:
        return Outlook(self.groups, self.noise)

    def design(self, target: Target) -> Design | None:
        """None if too few people tell where a product's factors lie."""
        if isinstance(target, Joint):
            return self._joint(target)
        if isinstance(target, Sum):
            return self._sum(target)
        return self._row_counts(target) if isinstance(target, RowCounts) else self._people(target)

    def _people(self, target: People) -> Design:
        subject, counted = "people", GROUPS
        if target.value is not None:
            subject, counted = f"people with {self.plan.name(target.value)}", f"LEAST(n{target.value}, 1)"
        design = self._limits.applied(designs.one_count(subject, self.cells, counted, target), GROUPS)
        return self._on_ladder(design, self._sizes(GROUPS))

    def _row_counts(self, target: RowCounts) -> Design:
        parts = {part: self._counted(part) for part in target.parts}
        design = (
            designs.row_counts(self.cells, parts, target.all_rows)
            if parts
            else designs.one_count("rows", self.cells, ROWS, ALL_ROWS)
        )
        design = self._limits.applied(design)
        if target.all_rows and len(parts) <= 1:
            whole_slot = f"CASE WHEN {design.contribution.amounts[0]} > 0 THEN 0 ELSE 1 END"
            return self._on_ladder(
                replace(design, whole_slot=whole_slot if self.plan.one_row_each else None), self._sizes(ROWS)
            )
        # A row that meets several conditions weighs more than 1.
        most = self._limits.most(ROWS, self.groups) * (2 * len(parts) - 1 if target.all_rows else len(parts))
        return self._on_ladder(design, self._looked_at("the rows counted", design.contribution, most))

    def _counted(self, part: Count | Sum) -> tuple[str, str]:
        """A condition's name, and SQL for the rows of a cell that meet it."""
        assert isinstance(part.value, int)
        column = self._read(part.value)
        ones = f"({column.total} * {self.cells.session.dialect.double(column.unit)})"
        return column.name, column.count if isinstance(part, Count) else ones

    def _sum(self, target: Sum) -> Design | None:
        if (column := self._column(target.value)) is None:
            return None
        design, sizes = self._sized_sum(column, target)
        least, most = _RESOLVED_SUMS
        is_resolved = least <= sizes.seen.largest <= most if sizes.seen else math.isfinite(sizes.most)
        if not is_resolved and (better := regridded(self.tuner, column)) is not column:
            design, sizes = self._sized_sum(better, target)
        if sizes.seen or math.isfinite(sizes.most):
            return self._on_ladder(design, sizes, sizes_are_own=True)
        # A minority may still show in the measurement itself.
        ladder = Ladder(2.0**-12, min(25, self._outlook.room(len(design.slots.labels))), LEVEL_RATIO)
        return replace(design, ladder=ladder, is_tuned=False, clips=True)

    def _sized_sum(self, column: Column, target: Sum) -> tuple[Design, Sizes]:
        design, known = (
            self._limits.applied(designs.one_sum(column, target), total_of=column),
            self.plan.range(target.value),
        )
        most = self._limits.most(ROWS, self.groups) * max(-known.low, known.high, column.unit)
        most = min(most, self.plan.settings.max_total.get(column.number, math.inf)) / (
            designs.SUM_UNIT * column.unit
        )
        if (known.only_ends and self.plan.one_row_each) or (math.isfinite(most) and self.tuner.is_dear):
            return design, Sizes(most, None)
        look = partial(self.tuner.sizes, column.name, column.cells, design.contribution, self.norm, _ANY_SUM)
        return design, Sizes(most, look() or (look(keen=True) if self.tuner.is_cheap else None))

    def _joint(self, target: Joint) -> Design | None:
        if (column := self._column(target.mean.value)) is None:
            return None
        mean, of_totals = (
            replace(target.mean, per=self.plan.plainest(target.mean.per)),
            isinstance(target.mean.per, People),
        )
        known, sizes = self.plan.range(mean.value), self._sizes(GROUPS if of_totals else ROWS)
        if of_totals:
            rows = self._limits.most(ROWS, self.groups)
            known = Range(
                known.low * rows if known.low < 0 else 0, known.high * rows if known.high > 0 else 0
            )
        levels = 1 if sizes.most == 1 else _USUAL_LEVELS
        placer = Placer(
            self.tuner, self._outlook, mean, GROUPS if of_totals else column.count, known, of_totals, levels
        )
        placed = placer.placed(column, sizes_vary=sizes.seen is not None and sizes.seen.usual_size is None)
        self._columns[mean.value] = placed.column
        if placed.seen and not of_totals:
            self._seen[mean.value] = placed.seen
        design = placed.design
        if target.all_rows:
            design = designs.with_missing_rows(design, placed.column, mean.per)
        sizes = replace(sizes, most=sizes.most * placed.swell)
        return self._on_ladder(self._limits.applied(design), sizes)

    def _sizes(self, counted: str) -> Sizes:
        name = "rows for each person" if counted == ROWS else "groups for each person"
        most = self._limits.most(counted, self.groups)
        return self._looked_at(name, Contribution((counted,), limits=self._limits.on(counted)), most)

    def _looked_at(self, name: str, contribution: Contribution, most: float) -> Sizes:
        is_needless = most == 1 or (math.isfinite(most) and self.tuner.is_dear)
        seen = None if is_needless else self.tuner.sizes(name, self.cells, contribution)
        return Sizes(most, seen, are_whole=not self.plan.query.weight)

    def _on_ladder(self, design: Design, sizes: Sizes, *, sizes_are_own: bool = False) -> Design:
        if self.norm is Norm.L2 and sizes.seen and not sizes_are_own:  # people are smaller in that norm
            sizes = Sizes(
                sizes.most,
                self.tuner.sizes(design.subject, design.cells, design.contribution, Norm.L2) or sizes.seen,
            )
        is_limited = self.plan.one_row_each or bool(design.contribution.limits)
        return on_ladder(design, sizes, self._outlook, is_limited=is_limited)

    def _read(self, value: int) -> Column:
        """With its own columns alone, so that the SQL for each of many values stays short."""
        if value not in self._columns:
            rows = self.rows.derived(*self.rows.carried, f"v{value}")
            own = (*self.cells.identity, ROWS, GROUPS, f"n{value}", f"s{value}")
            # The very same cells need no second sample for tuning.
            cells = self.cells if set(own) == set(self.cells.select.columns) else self.cells.derived(*own)
            self._columns[value] = Column(self.plan.name(value), value, rows, cells, self.grids[value])
        return self._columns[value]

    def _column(self, value: Value) -> Column | None:
        if not isinstance(value, Product):
            return self._read(value)
        if value not in self._columns:
            first, second = self._factor(value.first), self._factor(value.second)
            if first is None or second is None:
                return None
            number = len(self.plan.query.values)
            self._columns[value] = product(
                self.plan.name(value), number, self.rows, first, second, self.plan.range(value)
            )
        return self._columns[value]

    def _factor(self, value: int) -> Factor | None:
        if value not in self._factors:
            column, seen, known = self._read(value), self._seen.get(value), self.plan.range(value)
            if not seen and not known.is_finite:
                column, seen = located(self.tuner, column, column.count)
            middle = (known.low + known.high) / 2, (known.high - known.low) / 2
            about = (seen.mean(), seen.spread) if seen else middle if known.is_finite else None
            self._factors[value] = about and Factor.about(column, *about)
        return self._factors[value]
