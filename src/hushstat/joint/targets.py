"""Which tables lean on which measurement.

Counts of rows and sums add up over groups, so they are measured jointly, and means and spreads follow from
them. People who can be in several groups, and quantiles, are measured for each set of keys apart.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hushstat.joint.marginals import Axes, is_within
from hushstat.joint.planning import Demand
from hushstat.joint.wanted import Population
from hushstat.measure.measuring import importance
from hushstat.measure.needs import ALL_ROWS, PEOPLE, Count, Mean, Need, People, Product, Quantity, Sum
from hushstat.measure.plan import Joint, Plan, RowCounts, Target
from hushstat.query.model import Statistic
from hushstat.records import record
from hushstat.statistics.kinds import estimand


@record
class Division:
    plan: Plan  # of all that is measured jointly
    joint: dict[Target, dict[Axes, Demand]]
    apart: dict[Axes, tuple[Plan, float]]  # with its share of epsilon


def needs_of(statistics: Iterable[Statistic], population: Population) -> list[Need]:
    return [need for asked in statistics for need in estimand(asked, population.query).needs()]


def plan_of(statistics: Iterable[Statistic], population: Population) -> Plan:
    needs, one_row_each = needs_of(statistics, population), population.rows.one_row_each
    return Plan(population.query, needs, population.settings, one_row_each=one_row_each)


def is_joint(asked: Statistic, population: Population) -> bool:
    def adds_up(need: Need) -> bool:
        if isinstance(need, Mean):
            return adds_up(need.per)
        return isinstance(need, Count | Sum) or (isinstance(need, People) and population.rows.one_row_each)

    return all(map(adds_up, needs_of([asked], population)))


def quantities_of(target: Target) -> set[Quantity]:
    if isinstance(target, Joint):
        return {target.mean.per, Sum(target.mean.value), *[ALL_ROWS] * target.all_rows}
    return {*target.parts, *[ALL_ROWS] * target.all_rows} if isinstance(target, RowCounts) else {target}


def divided(population: Population, axes: Sequence[Axes]) -> Division:
    """Each table's share of epsilon goes to its measurements as it would in a release of its own."""
    wanted: list[tuple[Target, Axes, Demand]] = []
    apart: dict[Axes, list[Statistic]] = defaultdict(list)
    shares: dict[Axes, float] = defaultdict(float)
    for table, own in zip(population.tables, axes, strict=True):
        others = [asked for asked in table.statistics if not is_joint(asked, population)]
        joint = plan_of([asked for asked in table.statistics if asked not in others], population)
        alone = plan_of(others, population)
        claims = {target: float(importance(target)) for target in joint.targets}
        rest = float(sum(map(importance, alone.targets))) + alone.apart
        whole = sum(claims.values()) + rest
        wanted += [
            (t, own, Demand(table.weight * (c / whole) ** 3, table.share * c / whole))
            for t, c in claims.items()
        ]
        if others:
            apart[own] += others
            shares[own] += table.share * rest / whole
    everything = [asked for table in population.tables for asked in table.statistics]
    plan, merged = (
        plan_of([asked for asked in everything if is_joint(asked, population)], population),
        _merged(wanted),
    )
    plan.targets = list(merged)
    return Division(
        plan, merged, {own: (plan_of(some, population), shares[own]) for own, some in apart.items()}
    )


def _merged(wanted: list[tuple[Target, Axes, Demand]]) -> dict[Target, dict[Axes, Demand]]:
    """The measurement behind a mean also gives its sum, its count and the count of all rows."""
    counts_rows = any(ALL_ROWS in quantities_of(target) for target, _, _ in wanted)

    def with_all_rows(target: Target) -> Target:
        is_of_rows = (
            isinstance(target, Joint) and isinstance(target.mean.value, int) and target.mean.per != PEOPLE
        )
        return replace(target, all_rows=counts_rows) if isinstance(target, Joint) and is_of_rows else target

    wanted = [(with_all_rows(target), axes, demand) for target, axes, demand in wanted]
    means = [(target, axes) for target, axes, _ in wanted if isinstance(target, Joint)]
    merged: dict[Target, dict[Axes, Demand]] = defaultdict(dict)
    # A spread is taken about a centre that its mean has found, so means come first.
    for target, axes, demand in sorted(wanted, key=lambda one: not _is_plain_mean(one[0])):
        given = quantities_of(target)
        # A count of rows is sharper on its own, so it joins only a table that is measured anyway.
        hosts = (
            h
            for h, own in means
            if given <= quantities_of(h) and (given != {ALL_ROWS} or is_within(axes, own))
        )
        host = target if isinstance(target, Joint) else next(hosts, target)
        before = merged[host].get(axes, Demand(0, 0))
        merged[host][axes] = Demand(before.weight + demand.weight, before.share + demand.share)
    return dict(merged)


def _is_plain_mean(target: Target) -> bool:
    return isinstance(target, Joint) and not isinstance(target.mean.value, Product)
