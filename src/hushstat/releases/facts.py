"""What a receipt says about how a release was made. All of it is public or already noisy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.estimate.quantiles.histograms import QuantileMeasurements
from hushstat.measure.measured import Measured, Measurements
from hushstat.measure.needs import People, Product, Sum
from hushstat.measure.plan import Plan
from hushstat.measure.settings import Settings
from hushstat.pages.numbers import number
from hushstat.privacy.spender import Stage, Step
from hushstat.query.expressions import describe
from hushstat.query.model import Query
from hushstat.query.relations import Filter, Join, Relation, Table


def method_facts(plan: Plan, found: Measurements, steps: Sequence[Step]) -> dict[str, Any]:
    settings, names = plan.settings, plan.names
    gaussian = any(step.noise == "gaussian" and step.stage is Stage.MEASUREMENT for step in steps)
    return {
        "noise": "gaussian" if gaussian else "laplace",
        "bounds": {names[i]: list(bounds) for i, bounds in settings.bounds.items()},
        "weight": settings.weight,
        "max_rows": settings.max_rows,
        "max_groups": settings.max_groups,
        "max_total": {names[i]: total for i, total in settings.max_total.items()},
        "measurements": [
            *(_of_totals(one, found) for one in found.totals),
            *(_of_quantiles(names[value], one, found.one_row_each) for value, one in found.quantiles.items()),
        ],
        "steps": [
            {"stage": str(s.stage), "purpose": s.purpose, "noise": s.noise}
            | {"epsilon": float(s.epsilon), "delta": float(s.delta)}
            | ({"rho": float(s.rho)} if s.rho else {})
            for s in steps
        ],
    }


def estimate_facts(
    query: Query, settings: Settings, found: Measurements, figures: Sequence[Figure]
) -> dict[str, Any]:
    """The part that changes when the same measurements are estimated in another way."""
    notes, advice = loss_notes(found.totals), []
    if not len(figures[0].value):
        notes.append("No group had enough people to be named.")
        advice.append("List public groups, use fewer keys, or raise epsilon.")
    empty = [asked for asked, one in zip(query.statistics, figures, strict=True) if np.isnan(one.value).any()]
    if empty:
        notes.append("Too few people stand out of the noise at this epsilon, so some figures are left empty.")
    if unknown := [asked for asked in empty if np.isnan(figures[query.statistics.index(asked)].value).all()]:
        unbounded = any(
            query.values.index(value) not in settings.bounds for one in unknown for value in one.values
        )
        missing = ["bounds"] * unbounded + ["max-rows"] * (not found.one_row_each and not settings.max_rows)
        advice.append(f"Raise epsilon{', or give ' if missing else ''}{' and '.join(missing)}.")
    estimator = "direct" if settings.direct else "shrinkage"
    return {"estimator": estimator, "confidence": settings.confidence, "notes": notes, "advice": advice}


def loss_notes(measurements: Sequence[Measured]) -> list[str]:
    return [
        f"Your limits scale away about {one.lost:.0%} of {one.subject}; intervals allow for it."
        for one in measurements
        if one.lost >= 0.005
    ]


def filter_of(relation: Relation) -> str | None:
    """Every condition that rows must meet, in subqueries too."""
    if isinstance(relation, Table):
        return None
    inner = (relation.left, relation.right) if isinstance(relation, Join) else (relation.source,)
    conditions = [*filter(None, map(filter_of, inner))]
    conditions += [describe(relation.condition)] if isinstance(relation, Filter) else []
    return " AND ".join(f"({one})" if len(conditions) > 1 else one for one in conditions) or None


def _of_totals(one: Measured, found: Measurements) -> dict[str, Any]:
    entry, parts = design_facts(one, found.one_row_each)
    deviation = math.sqrt(one.measurement.variance[0])
    parts.append(noise_words(number(deviation, 3)))
    return entry | {"noise_deviation": deviation, "words": "; ".join(parts)}


def noise_words(deviation: str) -> str:
    return f"each count behind the figures has noise of about {deviation} people (standard deviation)"


def design_facts(one: Measured, one_row_each: bool) -> tuple[dict[str, Any], list[str]]:
    """The clipping levels and the knots, in the column's own units, and the same in words."""
    measurement, worths = one.measurement, one.slots.worths
    counted = next((worth for quantity, worth in worths.items() if not isinstance(quantity, Sum)), None)
    total = next((quantity for quantity in worths if isinstance(quantity, Sum)), None)
    levels, what = measurement.levels, "group" if any(isinstance(one, People) for one in worths) else "row"
    if counted is None and total and len(worths) == 1:
        levels, what = levels * np.abs(worths[total]).max(), ""

    def amount(level: float) -> str:
        return (
            f"{number(level, 3)} {what}{'' if level == 1 else 's'}"
            if what
            else f"a total of {number(level, 3)}"
        )

    parts = []
    if len(levels) > 1:
        last = "larger ones are scaled down" if one.clips else "nobody is larger"
        parts.append(
            f"people with up to {amount(levels[0])} are measured most exactly, "
            f"those with up to {amount(levels[-1])} count in full, and {last}"
        )
    elif not (one_row_each and what):
        parts.append(f"each person counts for {amount(levels[0])} at most")
    entry: dict[str, Any] = {"of": one.subject, "levels": levels.tolist(), "lost_share": round(one.lost, 3)}
    if total and counted is not None and one.slots.is_on_knots:
        knots = worths[total][worths[next(iter(worths))] > 0]
        inner = worths[total][one.slots.expected & (counted > 0)]
        what_is = "squares and products" if isinstance(total.value, Product) else "values"
        if measurement.expected.any():
            where = f"{'from' if len(inner) > 1 else 'near'} {' to '.join(map(number, inner))}"
            outer = ", and the others count in full too" if len(knots) > len(inner) else ""
            parts.append(f"{what_is} {where} are measured most exactly{outer}")
            if (distances := worths[total][one.slots.expected & (counted == 0)]).size:
                parts.append(
                    f"each {number(distances.max())} of distance from there weighs like one more {what}"
                )
        else:
            parts.append(f"{what_is} of any size are measured alike, since too few people showed their range")
        entry["knots"] = knots.tolist()
    return entry, parts


def _of_quantiles(name: str, found: QuantileMeasurements, one_row_each: bool) -> dict[str, Any]:
    last = found.rounds[-1]
    least, most = (number(float(limit), 3) for limit in (last.limits.min(), last.limits.max()))
    limits = f"each person counts for {least if least == most else f'{least} to {most}'} rows at most; "
    deviation = math.sqrt(last.variance)
    words = (
        f"{len(found.rounds)} rounds of histograms; {'' if one_row_each else limits}in the last, "
        f"{noise_words(number(deviation, 3))}"
    )
    return {"of": f"quantiles of {name}", "noise_deviation": deviation, "words": words}
