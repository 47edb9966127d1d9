"""Quantiles of one value in every group, from a few rounds of noisy histograms that close in on them.

Every edge, every limit and every round's epsilon follows from the noisy figures before it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hushstat.estimate.quantiles.histograms import Histograms, QuantileMeasurements
from hushstat.measure.distribution import Looks
from hushstat.measure.quantile_edges import NextRound, first_edges
from hushstat.measure.quantile_limits import HeavyPeople, first_limit, usually_clipped
from hushstat.measure.settings import Settings
from hushstat.privacy.bounding import Ladder
from hushstat.privacy.cells import People
from hushstat.privacy.histograms import ScaledValues, scaled_values
from hushstat.privacy.spender import Spender, Stage

_ROWS, _WEIGHTS = Ladder(1, 32, 2), Ladder(2.0**-16, 56, 2)
_MIDDLE_ROUND = 0.15  # of the epsilon that is left
_MOST_ROUNDS = 12
_LEAST_VARIANCE = 1e-14  # what rounding people's shares leaves


def measure_quantiles(
    spender: Spender,
    people: People,
    settings: Settings,
    value: int,
    name: str,
    levels: Sequence[float],
    groups: int,
    epsilon: Fraction,
) -> QuantileMeasurements | None:
    """Costs `epsilon` at most. None if there are too few people to tell even the value's magnitude."""
    levels, bounds = sorted(set(levels)), settings.bounds.get(value, (-math.inf, math.inf))
    looks = Looks(spender, _scaled(people, settings, value, bounds), name, epsilon)
    pooled = looks.distribution(levels, bounds)
    if pooled is None:
        return None
    sizes, taken = looks.sizes()
    ladder = looks.values.ladder.levels
    limit = first_limit(sizes, groups / float(epsilon))
    size = float(sizes @ (ladder / ladder[limit] * (ladder <= ladder[limit]))) / groups

    # The first round need only be strong enough to aim the next, and the last takes all that is left.
    cost = looks.take(looks.left, float(np.clip(120 / max(size * float(looks.left), 1), 0.05, 0.25)))
    edges = np.tile(first_edges(pooled, levels, size, float(cost)), (groups, 1))
    limits, rounds = np.full(groups, limit), list[Histograms]()
    most = min(4 + int(math.log(max(float(epsilon), 1), 3)), _MOST_ROUNDS)
    while True:
        cuts, finite = edges.copy(), np.isfinite(edges)
        cuts[finite] = pooled.edge(edges[finite])
        totals, used = looks.values.by_group(cuts, limits), looks.values.entries_in_use(cuts)
        noisy = spender.add_noise(Stage.MEASUREMENT, f"measuring quantiles of {name}", totals, cost)
        entries = np.zeros(used.shape)
        entries[used] = noisy.values
        counts, beyond = np.split(entries, [edges.shape[1] + 1], axis=1)
        variance, units = max(noisy.variance, _LEAST_VARIANCE), ladder[limits]
        heavy = HeavyPeople.among(counts, beyond, units, variance, taken)
        clipped = heavy.rows_above(units)
        # Whom this round finds above its limits, the earlier ones lacked too.
        rounds = [replace(one, clipped=np.maximum(one.clipped, clipped)) for one in rounds]
        rounds.append(Histograms(edges, counts, units, beyond, variance, clipped))
        measured = QuantileMeasurements(pooled, tuple(rounds))
        if looks.left == 0:
            return measured
        spender.before_aiming(len(levels), groups)
        limits = (limits + heavy.levels_to_add(float(looks.left))).clip(None, len(ladder) - 1)
        # The next round is stronger, and may find the heavy people whom the pooled look foretells.
        foretold = usually_clipped(sizes)[limits] * rounds[-1].size[:, 0] * units
        missing = np.maximum(heavy.rows_above(ladder[limits]), foretold)
        following = NextRound(measured, levels, ladder[limits], missing)
        again = len(rounds) < most - 1 and following.is_too_coarse(float(looks.left))
        cost = looks.take(looks.left, _MIDDLE_ROUND if again else 1)
        edges = following.edges(float(cost), last=not again)


def _scaled(people: People, settings: Settings, value: int, bounds: tuple[float, float]) -> ScaledValues:
    """The user's limits scale a person down as they do in a count."""
    sql, x = people.session.dialect, f"v{value}"
    low, high = np.clip(bounds, -1e308, 1e308)
    columns = {"x": f"CASE WHEN {x} IS NOT NULL THEN {sql.clamped(x, low, high)} END"}
    is_weighted = "weight" in people.carried
    if people.one_each and not is_weighted:
        return scaled_values(people.derived("g", columns), "x", "1", Ladder(), {})
    limits: dict[str, float] = {"1": settings.max_rows} if settings.max_rows else {}
    if settings.max_groups and not people.one_each:
        columns["t"] = "CASE WHEN ROW_NUMBER() OVER (PARTITION BY person, g ORDER BY g) = 1 THEN 1 ELSE 0 END"
        limits["t"] = settings.max_groups
    carried = [name for name in people.carried if name != "g"]
    rows = people.derived(*carried, {"g": "CAST(g AS INTEGER)"}, columns)
    amount, ladder = ("weight", _WEIGHTS) if is_weighted else ("1", _ROWS)
    return scaled_values(rows, "x", amount, ladder, limits)
