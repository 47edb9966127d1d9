"""Any table's figures from all the noisy tables, before they are made to agree."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.joint.layout import Layout, Mask
from hushstat.joint.least_squares import least_squares
from hushstat.joint.marginals import Axes
from hushstat.joint.measuring import Covered
from hushstat.measure.measured import Measured, Measurements
from hushstat.measure.measuring import measured
from hushstat.measure.needs import ALL_ROWS, Count
from hushstat.measure.plan import Plan
from hushstat.privacy.spender import Noisy
from hushstat.records import record
from hushstat.statistics.estimates import Estimates


@record
class Missing(Count):
    """The rows that lack the value."""


@record
class TableEstimates:
    """`found` has the table's used cells as its groups."""

    found: Estimates
    used: Mask

    @classmethod
    def of(cls, plan: Plan, measurements: Measurements, layout: Layout, axes: Axes) -> "TableEstimates":
        used = layout.is_used(axes)
        # Groups at one position of a nested axis have nothing in common, so they must not borrow by it.
        is_nested = any(layout.axes[axis].parents for axis in axes)
        keys = np.flatnonzero(used)[None].tolist() if is_nested else np.argwhere(used).T.tolist()
        return cls(Estimates(plan, measurements, keys), used)

    def figure(self, estimate: Callable[[Estimates], Figure]) -> Figure:
        """In the table's shape, with 0 in unused cells."""
        with np.errstate(all="ignore"):  # what floats cannot hold ends as unknown
            figure = estimate(self.found)
        figure, shaped = figure.unknown_where(~np.isfinite(figure.value)), np.zeros((3, *self.used.shape))
        shaped.reshape(3, -1)[:, self.used.ravel()] = figure.value, figure.low, figure.high
        return Figure(shaped[0, ...], shaped[1, ...], shaped[2, ...])


@dataclass
class JointEstimates:
    plan: Plan
    covered: Sequence[Covered]
    centres: dict[int, float]
    layout: Layout
    _tables: dict[Axes, TableEstimates] = field(default_factory=dict, init=False)

    def table(self, axes: Axes) -> TableEstimates:
        if axes not in self._tables:
            used = self.layout.is_used(axes)
            totals = tuple(self._measured(one, axes, used) for one in self.covered if one.covers(axes))
            measurements = Measurements(self.plan.one_row_each, totals, centres=self.centres)
            self._tables[axes] = TableEstimates.of(self.plan, measurements, self.layout, axes)
        return self._tables[axes]

    def without_remainders(self, empty: Collection[int]) -> "JointEstimates":
        """Taking these axes' remainders to be empty keeps their noise out of every margin."""
        if not empty:
            return self
        covered = []
        for one in self.covered:
            kept = [
                tuple(slice(-1 if axis in empty else None) for axis in table.axes) for table in one.tables
            ]
            tables = [
                replace(table, values=table.values[part])
                for table, part in zip(one.tables, kept, strict=True)
            ]
            covered.append(replace(one, tables=tables))
        return replace(self, covered=covered, layout=self.layout.without_remainders(set(empty)))

    def _measured(self, covered: Covered, axes: Axes, used: Mask) -> Measured:
        table = least_squares(covered.tables, axes, self.layout.sizes)
        entries = table.values.reshape(used.size, *table.values.shape[-2:])[used.ravel()]
        one = measured(covered.design, Noisy(entries, table.variance, not table.tail))
        worths = dict(one.slots.worths)
        for counted, worth in one.slots.worths.items():
            if ALL_ROWS in worths and isinstance(counted, Count) and counted != ALL_ROWS:
                worths[Missing(counted.value)] = worths[ALL_ROWS] - worth
        tail = min(table.tail, one.measurement.tail)
        return replace(
            one, measurement=replace(one.measurement, tail=tail), slots=replace(one.slots, worths=worths)
        )
