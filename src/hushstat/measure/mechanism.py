"""One release, from private rows to noisy estimates. Each step reaches the data only through the spender."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.estimate.families import families_of
from hushstat.estimate.figures import Figure
from hushstat.measure.measuring import Groups, Measured, Noise, measure_all
from hushstat.measure.plan import Amount, Count, Plan
from hushstat.measure.probes import Prober, Seen
from hushstat.measure.selecting import Selection, select_groups
from hushstat.measure.tuning import first_grids
from hushstat.privacy.cells import People, cells_of, people_of
from hushstat.privacy.selection import Key
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import Value, describe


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


def run(
    session: Session,
    rows: Rows,
    plan: Plan,
    groups: Sequence[Key] | None,
    spender: Spender,
    listed: Mapping[int, Sequence[Value]],
) -> Outcome:
    """Without `groups`, the keys that are not `listed` are selected privately, which needs a delta."""
    people = people_of(session, rows)
    grids = first_grids(
        sorted({need.value for need in plan.needs if need.value is not None}), plan.settings.bounds
    )
    cells = None
    if groups is None:
        found, cells = select_groups(
            spender, people, rows, grids, listed, plan.settings.noise, totals_follow=bool(plan.needs)
        )
        outcome = Outcome(found.groups, found)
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
