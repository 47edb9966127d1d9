"""Counts and sums for all the tables: each thing is tuned once, and measured in a few covering tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hushstat.joint.layout import Layout
from hushstat.joint.least_squares import NoisyTable
from hushstat.joint.marginals import Axes, is_within, union
from hushstat.joint.planning import Covering, Demand, plan_covering
from hushstat.measure.designing import Designer
from hushstat.measure.designs import Design
from hushstat.measure.mechanism import first_grids
from hushstat.measure.plan import Plan, Target
from hushstat.measure.tuning import Tuner
from hushstat.privacy.bounding import bounded_tables
from hushstat.privacy.cells import People, cells_of
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import Norm, Totals
from hushstat.records import record

Demands = Mapping[Axes, Demand]

_ENTRIES_IN_A_TABLE = 1_000_000  # that is measured but not wanted
_ENTRIES_IN_A_PASS, _CELLS_IN_A_PASS = 16_000_000, 200_000
_MANY_CELLS = 10_000  # from here on, memory limits a design
_LAPLACE_MARGIN = 1.3**2  # Laplace noise is more often small than Gaussian noise of the same variance


@record
class Covered:
    """One design's noisy tables. Their last two dimensions are its clipping levels and slots."""

    design: Design
    tables: list[NoisyTable]
    shares: list[Fraction]  # each table's epsilon, or its rho

    def covers(self, axes: Axes) -> bool:
        return any(is_within(axes, table.axes) for table in self.tables)


def measure_jointly(
    plan: Plan, demands: Mapping[Target, Demands], rows: People, layout: Layout, spender: Spender
) -> tuple[list[Covered], dict[int, float]]:
    """Spends all that is left. Also gives the centres that products were taken about."""
    claims = {target: sum(one.share for one in wanted.values()) for target, wanted in demands.items()}
    planner = _Planner(layout, demands)
    coverings, parts, gaussian = planner.best(claims, plan.settings.noise, spender)
    cells = cells_of(rows, first_grids(plan), ungrouped=False).table
    designer = Designer(
        plan, Tuner(spender, cells, 1 + 2 * len(demands)), rows, cells, first_grids(plan), 1, 1
    )
    designs = {}
    for target, wanted in demands.items():
        designer.groups = _usual_cells(wanted, layout)
        designer.noise = max(_variance(coverings[target], parts[target], spender, gaussian), 1e-12)
        if design := designer.design(target):
            designs[target] = design
    if not designs:
        return [], designer.centres

    allowance = spender.buy_rho(spender.epsilon_left) if gaussian else spender.epsilon_left
    shares = {}
    for target, design in designs.items():
        entries = design.ladder.count * len(design.slots.labels)
        covering = planner.within_memory(target, coverings[target], entries, gaussian)
        shares[target] = {
            axes: Fraction(round(2**40 * parts[target] * s) + 1) for axes, s in covering.shares.items()
        }
    allowance /= sum(sum(some.values()) for some in shares.values())
    exact = {target: {axes: allowance * s for axes, s in some.items()} for target, some in shares.items()}
    return [_measured(designs[t], exact[t], layout, spender, gaussian) for t in designs], designer.centres


class _Planner:
    def __init__(self, layout: Layout, demands: Mapping[Target, Demands]) -> None:
        self.layout, self.demands = layout, demands
        # A remainder is usually empty, and then adds no noise to a margin.
        self.sizes = [max(axis.size - axis.has_remainder, 2) for axis in layout.axes]

    def best(
        self, claims: Mapping[Target, float], noise: str, spender: Spender
    ) -> tuple[dict[Target, Covering], dict[Target, float], bool]:
        """Each target's covering and its part of the whole, and whether Gaussian noise serves them better."""
        parts = {target: claim / sum(claims.values()) for target, claim in claims.items()}
        can_be_gaussian = noise != "laplace" and spender.rho_within_reach(spender.epsilon_left) > 0
        options = []
        for gaussian in (False, True) if can_be_gaussian else (False,):
            coverings = {target: self._covering(target, 1, gaussian) for target in claims}
            loss = sum(parts[t] ** 3 * _variance(coverings[t], parts[t], spender, gaussian) for t in claims)
            options.append(
                (loss * (_LAPLACE_MARGIN * (noise != "gaussian") if gaussian else 1), gaussian, coverings)
            )
        _, gaussian, coverings = min(options, key=lambda option: option[0])
        return coverings, parts, gaussian

    def within_memory(self, target: Target, covering: Covering, entries: int, gaussian: bool) -> Covering:
        if all(axes in self.demands[target] or self._fits(axes, entries) for axes in covering.shares):
            return covering
        return self._covering(target, entries, gaussian)

    def _covering(self, target: Target, entries: int, gaussian: bool) -> Covering:
        return plan_covering(
            self.demands[target], self.sizes, lambda a: self._fits(a, entries), gaussian=gaussian
        )

    def _fits(self, axes: Axes, entries: int) -> bool:
        return self.layout.cells(axes) * entries <= _ENTRIES_IN_A_TABLE


def _variance(covering: Covering, part: float, spender: Spender, gaussian: bool) -> float:
    """Of an entry of a wanted table, if the covering gets this part of what is left."""
    if gaussian:
        return covering.variance / (2 * part * float(spender.rho_within_reach(spender.epsilon_left)))
    return covering.variance * 2 / (part * float(spender.epsilon_left)) ** 2


def _usual_cells(wanted: Demands, layout: Layout) -> int:
    """The size of table that a design is tuned for."""
    if (cells := sum(map(layout.cells, wanted))) > _MANY_CELLS:
        return cells
    groups = [
        math.prod(max(layout.axes[i].size - layout.axes[i].has_remainder, 1) for i in axes) for axes in wanted
    ]
    return round(math.exp(np.average(np.log(groups), weights=[one.weight for one in wanted.values()])))


def _measured(
    design: Design, shares: Mapping[Axes, Fraction], layout: Layout, spender: Spender, gaussian: bool
) -> Covered:
    """Every table adds up the same bounded contributions, so their exact entries agree on all margins."""
    entries, tables = design.ladder.count * len(design.slots.labels), []
    passes = dict(_passes(list(shares), layout, min(_ENTRIES_IN_A_PASS // entries, _CELLS_IN_A_PASS)))
    for (together, members), flat in zip(passes.items(), _totals(design, [*passes], layout), strict=True):
        totals = flat.with_groups_as(layout.shape(together))
        for axes in members:
            own = totals.summed(*(i for i, axis in enumerate(together) if axis not in axes))
            own = own.in_l2() if gaussian else own
            noisy = spender.add_noise(Stage.MEASUREMENT, f"measuring {design.subject}", own, shares[axes])
            variance = max(noisy.variance, 1e-16)  # what rounding people's weights leaves
            tables.append(
                NoisyTable(axes, noisy.values, variance, 0 if gaussian else math.sqrt(variance / 2))
            )
    return Covered(design, tables, [shares[table.axes] for table in tables])


def _passes(tables: Sequence[Axes], layout: Layout, most_cells: int) -> list[tuple[Axes, list[Axes]]]:
    """Tables whose cross product is small enough are added up from one pass over the rows."""
    passes, left = [], sorted(tables, key=layout.cells, reverse=True)
    while left:
        together = left[0]
        while options := [
            (-sum(is_within(other, wider) for other in left), layout.cells(wider), wider)
            for wider in {union(together, axes) for axes in left} - {together}
            if layout.cells(wider) <= most_cells
        ]:
            together = min(options)[2]
        passes.append((together, [axes for axes in left if is_within(axes, together)]))
        left = [axes for axes in left if not is_within(axes, together)]
    return passes


def _totals(design: Design, tables: Sequence[Axes], layout: Layout) -> Iterator[Totals]:
    groupings = [(layout.cell_number(axes), layout.cells(axes)) for axes in tables]
    if design.whole_slot is None:
        yield from bounded_tables(design.cells, design.contribution, design.ladder, groupings)
        return
    for number, groups in groupings:
        numbered = design.cells.derived(*design.cells.select.columns, {"g": number})
        yield replace(design, cells=numbered).totals(groups, Norm.L1)
