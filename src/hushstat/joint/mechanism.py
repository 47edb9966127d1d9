"""One population's tables, from private rows to noisy measurements. Data is reached through the spender."""

from fractions import Fraction

import numpy as np

from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.joint.choosing_axes import Chosen, choose_axes
from hushstat.joint.layout import Layout
from hushstat.joint.marginals import Axes, union
from hushstat.joint.measuring import Covered, measure_jointly
from hushstat.joint.targets import Division, divided
from hushstat.joint.wanted import Population
from hushstat.kinds import Kind
from hushstat.measure.measured import Measurements
from hushstat.measure.mechanism import run, weighted
from hushstat.measure.plan import Plan
from hushstat.privacy.cells import People, people_of
from hushstat.privacy.spender import Spender
from hushstat.records import record


@record
class JointOutcome:
    """All of it is noisy or public."""

    chosen: Chosen
    division: Division
    covered: list[Covered]
    centres: dict[int, float]
    apart: dict[Axes, Measurements]  # over each table's used cells


def run_jointly(session: Session, population: Population, spender: Spender) -> JointOutcome:
    rows = people_of(session, population.rows)
    chosen = choose_axes(population, rows, spender)
    layout, kinds, division = chosen.layout, population.rows.key_kinds, divided(population, chosen.axes)
    left, delta, apart = spender.epsilon_left, spender.delta_left, {}
    whole = Fraction(sum(table.share for table in population.tables)) * (1 + Fraction(1, 10**9))
    for axes, (plan, share) in division.apart.items():
        part = Fraction(int(Fraction(share) / whole * 2**50), 2**50)
        positioned = layout.positioned(rows, kinds, axes)
        apart[axes] = _measured_apart(plan, positioned, axes, layout, spender.part(left * part, delta * part))
    if not division.joint:
        return JointOutcome(chosen, division, [], {}, apart)
    positioned = layout.positioned(
        rows, kinds, union(*(axes for some in division.joint.values() for axes in some))
    )
    positioned = weighted(positioned, division.plan)
    rest = spender.part(spender.epsilon_left, spender.delta_left)
    return JointOutcome(
        chosen, division, *measure_jointly(division.plan, division.joint, positioned, layout, rest), apart
    )


def _measured_apart(plan: Plan, rows: People, axes: Axes, layout: Layout, spender: Spender) -> Measurements:
    """As a release of its own, whose one key is the number of the cell."""
    others = [name for name in rows.select.columns if name not in rows.keys]
    numbered = rows.derived(*others, {"k0": layout.cell_number(axes)})
    groups = [(cell,) for cell in np.flatnonzero(layout.is_used(axes)).tolist()]
    by_cell = Rows(numbered.select, (Kind.INTEGER,), rows.one_each)
    return run(rows.session, by_cell, plan, groups, spender, {}).measurements
