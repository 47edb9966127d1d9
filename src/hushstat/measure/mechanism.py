"""One release, from private rows to noisy estimates. Each step reaches the data only through the spender."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product

from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.estimate.families import families_of
from hushstat.estimate.figures import Figure
from hushstat.measure.measuring import Groups, Measured, Noise, measure_all
from hushstat.measure.plan import Amount, Count, Plan
from hushstat.measure.probes import Prober, Seen
from hushstat.measure.selecting import Selection, choose_groups
from hushstat.measure.tuning import first_grids
from hushstat.privacy.cells import Cells, Grid, People, cells_of, people_of
from hushstat.privacy.selection import Key
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import describe, public_values
from hushstat.query.keys import canonical_keys


@dataclass
class Outcome:
    """All of it is noisy or public."""

    groups: list[Key]
    selection: Selection | None = None
    probes: list[Seen] = field(default_factory=list)
    measured: dict[Count | Amount, Measured] = field(default_factory=dict)
    quantiles: dict[tuple[int, float], Figure] = field(default_factory=dict)
    lost: dict[Count | Amount, float] = field(default_factory=dict)
    gaussian: bool = False


def run(session: Session, rows: Rows, plan: Plan, groups: Sequence[Key] | None, spender: Spender) -> Outcome:
    """Without `groups` they are selected privately, which needs a delta."""
    people = people_of(session, rows)
    grids = first_grids(
        sorted({need.value for need in plan.needs if need.value is not None}), plan.settings.bounds
    )
    cells = None
    if groups is None:
        outcome, cells = _select(people, rows, plan, spender, grids)
    else:
        outcome = Outcome(list(groups))
    count = len(outcome.groups)
    if count == 0:
        return outcome
    people = people.within(rows, outcome.groups)
    if not plan.needs:
        return _with_quantiles(outcome, spender, people, plan, spender.epsilon_left / len(plan.quantiles))
    cells = cells or cells_of(people, grids, ungrouped=count == 1)

    prober = Prober(plan, spender, people, cells, count)
    probes = prober.probes(grids)
    outcome.lost = prober.lost_to_limits(probes)
    outcome.probes = [Seen(**{name: getattr(p, name) for name in Seen.__annotations__}) for p in probes]
    probes = [probe for probe in probes if probe.measurable]
    noise = _noise(plan, spender, prober, len(probes)) if probes else Noise()
    outcome.gaussian = noise.gaussian

    # A value's quantiles get as much as a mean, which takes two measurements.
    for_each_quantile = 2 * spender.epsilon_left / max(2 * len(plan.quantiles) + len(probes), 1)
    if probes:
        epsilon = spender.epsilon_left - for_each_quantile * len(plan.quantiles)
        layout = Groups(count, families_of(outcome.groups), None)
        outcome.measured = measure_all(spender, probes, plan.needs, layout, epsilon, noise)
    return _with_quantiles(outcome, spender, people, plan, for_each_quantile)


def _with_quantiles(
    outcome: Outcome, spender: Spender, people: People, plan: Plan, each: Fraction
) -> Outcome:
    for value, levels in plan.quantiles.items():
        from hushstat.estimate.quantiles.figures import quantile_figures
        from hushstat.measure.quantiles import measure_quantiles

        name, groups = describe(plan.query.values[value]), len(outcome.groups)
        if found := measure_quantiles(spender, people, plan.settings, value, name, levels, groups, each):
            figures = quantile_figures(found, levels)
            outcome.quantiles |= {(value, level): f for level, f in zip(levels, figures, strict=True)}
    return outcome


def _select(
    people: People, rows: Rows, plan: Plan, spender: Spender, grids: dict[int, Grid]
) -> tuple[Outcome, Cells | None]:
    """Keys whose values the query lists, such as bins, are not selected: every group gets them all."""
    spelled = {i: values for i, key in enumerate(plan.query.keys) if (values := public_values(key))}
    choices = (canonical_keys(values, rows.key_kinds[i]) for i, values in spelled.items())
    listed = dict(zip(spelled, zip(*product(*choices), strict=True), strict=True))
    keys = tuple(key for i, key in enumerate(people.keys) if i not in listed)
    cells = cells_of(replace(people, keys=keys), {} if listed else grids, ungrouped=False)
    found = choose_groups(
        spender, cells.table, rows.key_kinds, listed, plan.settings.noise, totals_follow=bool(plan.needs)
    )
    if listed or not found.groups:
        return Outcome(found.groups, found), None
    return Outcome(found.groups, found), Cells(cells.table.within(rows, found.groups).kept(), cells.values)


def _noise(plan: Plan, spender: Spender, prober: Prober, measurements: int) -> Noise:
    """Gaussian noise wins where people touch many groups, or where many figures share the epsilon."""
    epsilon = spender.epsilon_left
    rho = Fraction(0) if plan.settings.noise == "laplace" else spender.rho_within_reach(epsilon)
    if rho == 0:
        return Noise()
    needed = math.sqrt(measurements / (2 * rho)) / (math.sqrt(2) * measurements / epsilon)
    wanted = plan.settings.noise == "gaussian"
    if not wanted and math.sqrt(prober.groups) < 1.2 * needed:
        return Noise()
    spread = max(0.8 * math.sqrt(prober.groups_per_person()), 1)
    # Laplace noise is more often small than Gaussian noise of the same variance.
    return Noise(True, spread) if wanted or spread > 1.3 * needed else Noise()
