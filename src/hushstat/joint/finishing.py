"""From a population's measurements to the rows of each table.

A figure comes from the agreed totals, with remainders that nobody showed in taken to be empty. Its interval
assumes neither: it comes from least squares on all the measurements, and is stretched to reach the figure.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from hushstat.estimate.figures import Figure, Floats, to_resolution
from hushstat.joint.agreeing import agreed_totals
from hushstat.joint.estimating import JointEstimates, TableEstimates
from hushstat.joint.layout import REMAINDER, Mask
from hushstat.joint.marginals import Axes
from hushstat.joint.mechanism import JointOutcome
from hushstat.joint.people import agreed_people
from hushstat.joint.remainders import empty_remainders
from hushstat.joint.targets import is_joint, needs_of, quantities_of
from hushstat.joint.wanted import Population, WantedTable
from hushstat.kinds import Kind
from hushstat.measure.needs import ALL_ROWS, Count, Mean, People, Quantity, Sum
from hushstat.query.expressions import Value
from hushstat.query.keys import as_kind, remainder_label
from hushstat.query.model import Statistic
from hushstat.records import record
from hushstat.statistics.kinds import estimand


@record
class FinishedTable:
    keys: list[list[Value]]
    figures: list[Figure]
    spans: list[float]


def finished_tables(population: Population, outcome: JointOutcome) -> list[FinishedTable]:
    finisher = _Finisher(population, outcome)
    return [
        finisher.table(table, axes)
        for table, axes in zip(population.tables, outcome.chosen.axes, strict=True)
    ]


class _Finisher:
    def __init__(self, population: Population, outcome: JointOutcome) -> None:
        self.population, self.plan, self.outcome = population, outcome.division.plan, outcome
        layout = outcome.chosen.layout
        self.full = JointEstimates(self.plan, outcome.covered, outcome.centres, layout)
        self.apart = {
            axes: TableEstimates.of(outcome.division.apart[axes][0], found, layout, axes)
            for axes, found in outcome.apart.items()
        }
        people: dict[Statistic, dict[Axes, Figure]] = defaultdict(dict)
        for table, axes in zip(population.tables, outcome.chosen.axes, strict=True):
            for asked in table.statistics:
                if asked.kind == "people" and not is_joint(asked, population):
                    people[asked][axes] = self.apart[axes].figure(estimand(asked, population.query).estimate)
        counted = [pair for tables in people.values() for pair in tables.items()]
        self.trimmed = self.full.without_remainders(empty_remainders(self.full, counted))
        self.layout = self.trimmed.layout
        self.totals = agreed_totals(self.trimmed, self._wanted_totals())
        rows = self.totals.get(ALL_ROWS, {})
        self.people = {
            asked: agreed_people({axes: self._own(asked, axes) for axes in tables}, self.layout, rows)
            for asked, tables in people.items()
        }

    def table(self, table: WantedTable, axes: Axes) -> FinishedTable:
        shown = self._shown(table, axes)
        figures, spans = [], []
        for asked in table.statistics:
            one, own = estimand(asked, self.population.query), self._own(asked, axes)
            agreed = self._agreed(asked, axes, own)
            value = own.value if agreed is None else agreed
            if agreed is None and is_joint(asked, self.population):
                value = self.trimmed.table(axes).figure(one.estimate).value
            value, low, high = (np.asarray(x)[shown] for x in (value, own.low, own.high))
            rounded = one.rounded(Figure(value, np.minimum(low, value), np.maximum(high, value)))
            value = rounded.value if agreed is None else value
            figure = Figure(value, np.minimum(rounded.low, value), np.maximum(rounded.high, value))
            # An agreed total must stay, so that its table adds up, even if nothing bounds it.
            ends = (
                np.where(np.isnan(x) & ~np.isnan(value), end, x)
                for x, end in ((figure.low, -math.inf), (figure.high, math.inf))
            )
            figures.append(Figure(value, *ends))
            spans.append(one.span(self._estimates(asked, axes).found))
        return FinishedTable([self._labels(key, axes, shown) for key in table.keys], figures, spans)

    def _estimates(self, asked: Statistic, axes: Axes) -> TableEstimates:
        return self.full.table(axes) if is_joint(asked, self.population) else self.apart[axes]

    def _own(self, asked: Statistic, axes: Axes) -> Figure:
        figure = self._estimates(asked, axes).figure(estimand(asked, self.population.query).estimate)
        kept: Any = (*map(slice, self.layout.shape(axes)), ...)
        return Figure(figure.value[kept], figure.low[kept], figure.high[kept])

    def _agreed(self, asked: Statistic, axes: Axes, own: Figure) -> Floats | None:
        if not is_joint(asked, self.population):
            return self.people[asked][axes] if asked in self.people else None
        match [self.totals[quantity][axes] for quantity in self._quantities(asked)]:
            case [total]:
                return total
            case [total, count]:
                mean = total / np.where(count > 0, count, np.nan)
                # With enough digits that the mean times the count gives the sum back.
                return to_resolution(
                    mean,
                    np.fmax(np.fmin((own.high - own.low) / 200, np.abs(mean) / 1e5), np.abs(mean) / 1e11),
                )
        return None

    def _quantities(self, asked: Statistic) -> list[Quantity]:
        """The total that a statistic is, or the two that it is the quotient of."""
        match needs_of([asked], self.population):
            case [Mean(value, per)] if asked.kind in ("mean", "mean_per_person"):
                return [Sum(value), self.plan.plainest(per)]
            case [Count() | People() | Sum() as need] if estimand(asked, self.population.query).is_total:
                return [self.plan.plainest(need)]
        return []

    def _wanted_totals(self) -> dict[Quantity, set[Axes]]:
        """With the counts that were measured beside them, so that a group without rows has no sum."""
        wanted: dict[Quantity, set[Axes]] = defaultdict(set)
        for table, axes in zip(self.population.tables, self.outcome.chosen.axes, strict=True):
            for asked in table.statistics:
                for quantity in self._quantities(asked) if is_joint(asked, self.population) else ():
                    wanted[quantity].add(axes)
        for target, tables in self.outcome.division.joint.items():
            for count in quantities_of(target):
                if isinstance(count, Count) and (count.value is None or Sum(count.value) in wanted):
                    wanted[count].update(tables)
        return wanted

    def _shown(self, table: WantedTable, axes: Axes) -> Mask:
        """A remainder, or a combination of selected values, is left out where it comes to nothing."""
        layout = self.layout
        shown, is_remainder = layout.is_used(axes).copy(), np.zeros(layout.shape(axes), bool)
        for axis in axes:
            is_remainder |= layout.places(axis, axes) == REMAINDER
        for key, value in table.where:
            axis, place = self._axis_of(key, axes)
            matches = [group[place] == value for group in layout.axes[axis].groups]
            shown &= np.array([*matches, False, False])[layout.places(axis, axes)]
        shown &= table.shows_remainder | ~is_remainder
        totals = [some[axes] for some in (*self.totals.values(), *self.people.values()) if axes in some]
        is_made_up = sum(layout.axes[axis].is_selected and not layout.axes[axis].parents for axis in axes) > 1
        if totals and table.keys:
            shown &= ~((is_remainder | is_made_up) & np.all([total == 0 for total in totals], axis=0))
        return shown

    def _axis_of(self, key: int, axes: Axes) -> tuple[int, int]:
        own = ((axis, self.layout.axes[axis]) for axis in axes)
        return next((number, one.keys.index(key)) for number, one in own if key in one.keys[: one.own_keys])

    def _labels(self, key: int, axes: Axes, shown: Mask) -> list[Value]:
        """A column that has a remainder is text throughout."""
        axis, place = self._axis_of(key, axes)
        values, places = (
            [group[place] for group in self.layout.axes[axis].groups],
            self.layout.places(axis, axes)[shown],
        )
        if (places == REMAINDER).any():
            values = [*(as_kind(value, Kind.TEXT) for value in values), remainder_label(values)]
        return [values[i] for i in places.tolist()]
