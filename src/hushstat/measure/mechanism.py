"""One release, from private rows to noisy measurements. Each step reaches the data through the spender."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.measure.designing import Designer
from hushstat.measure.distinct import measure_distinct
from hushstat.measure.measured import Measurements
from hushstat.measure.measuring import chosen_norm, importance, measure_all
from hushstat.measure.plan import Plan
from hushstat.measure.selecting import Room, Selection, select_groups
from hushstat.measure.tuning import Tuner
from hushstat.measure.values import first_grid
from hushstat.privacy.cells import Grid, People, cells_of, people_of
from hushstat.privacy.selection import Key
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import Value
from hushstat.records import record


@record
class Outcome:
    """All of it is noisy or public."""

    groups: list[Key]
    selection: Selection | None
    measurements: Measurements


def run(
    session: Session,
    rows: Rows,
    plan: Plan,
    groups: Sequence[Key] | None,
    spender: Spender,
    listed: Mapping[int, Sequence[Value]],
    room: Room = Room(),  # noqa: B008
) -> Outcome:
    """Without `groups`, the keys that are not `listed` are selected privately, which needs a delta."""
    people, grids = weighted(people_of(session, rows), plan), first_grids(plan)
    selection, cells, found = None, None, Measurements(plan.one_row_each)
    if groups is None:
        noise = plan.settings.noise
        selection, cells = select_groups(
            spender, people, rows, grids, listed, noise, totals_follow=bool(plan.targets), room=room
        )
        groups = selection.groups
    if groups:
        people = people.within(rows, groups)
        if plan.targets:
            cells = cells or cells_of(people, grids, ungrouped=len(groups) == 1)
            found = _totals(plan, spender, people, cells.table, len(groups))
        found = _with_distinct(found, plan, spender, people, len(groups))
        found = _with_quantiles(found, plan, spender, people, len(groups))
    return Outcome(list(groups), selection, found)


def weighted(rows: People, plan: Plan) -> People:
    if not plan.query.weight:
        return rows
    known = plan.range(number := len(plan.query.values) - 1)
    return rows.weighted(f"v{number}", known.low, known.high)


def first_grids(plan: Plan) -> dict[int, Grid]:
    return {value: first_grid(plan.range(value)) for value in plan.columns}


def designer_for(plan: Plan, spender: Spender, rows: People, cells: People, groups: int) -> Designer:
    """It takes no look until a design needs one."""
    tuner = Tuner(spender, cells, looks=1 + 2 * len(plan.targets))
    norm = chosen_norm(plan, spender, tuner, cells, groups)
    noise = 2 * float((len(plan.targets) + plan.apart) / spender.epsilon_left) ** 2
    return Designer(plan, tuner, rows, cells, first_grids(plan), groups, max(noise, 1e-12), norm)


def _totals(plan: Plan, spender: Spender, rows: People, cells: People, groups: int) -> Measurements:
    """Leaves the quantiles their part of epsilon."""
    designer = designer_for(plan, spender, rows, cells, groups)
    designs = {target: design for target in plan.targets if (design := designer.design(target))}
    claims = [importance(target) for target in designs]
    apart = plan.apart * max([Fraction(1), *claims])  # a quantile is as hard as the hardest of them
    epsilon = spender.epsilon_left * sum(claims) / (sum(claims) + apart or Fraction(1))
    found = (
        measure_all(spender, [*designs.values()], claims, groups, epsilon, designer.norm) if designs else []
    )
    return Measurements(plan.one_row_each, tuple(found), centres=designer.centres)


def _with_distinct(
    found: Measurements, plan: Plan, spender: Spender, rows: People, groups: int
) -> Measurements:
    each = spender.epsilon_left / max(plan.apart, 1)
    counts = [
        measure_distinct(spender, rows, need, plan.name(need.value), groups, each) for need in plan.distinct
    ]
    return replace(found, totals=(*found.totals, *counts))


def _with_quantiles(
    found: Measurements, plan: Plan, spender: Spender, rows: People, groups: int
) -> Measurements:
    if not plan.quantiles:
        return found
    from hushstat.measure.quantiles import measure_quantiles

    each = spender.epsilon_left / len(plan.quantiles)
    quantiles = {
        value: measured
        for value, levels in plan.quantiles.items()
        if (
            measured := measure_quantiles(
                spender, rows, plan.settings, value, plan.name(value), levels, groups, each
            )
        )
    }
    return replace(found, quantiles=quantiles)
