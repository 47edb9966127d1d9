"""What a receipt says about how a release was made. All of it is public or already noisy."""

import math
from typing import Any

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.measure.mechanism import Outcome
from hushstat.measure.plan import Amount, Plan
from hushstat.measure.probes import Seen
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import describe
from hushstat.releases.chosen_groups import selection_facts


def facts_of(plan: Plan, outcome: Outcome, spender: Spender, figures: list[Figure]) -> dict[str, Any]:
    settings, names = plan.settings, [describe(value) for value in plan.query.values]
    return {
        "noise": "gaussian" if outcome.gaussian else "laplace",
        "groups": len(outcome.groups),
        **selection_facts(outcome.selection, plan.query),
        "bounds": {names[i]: list(bounds) for i, bounds in settings.bounds.items()},
        "max_rows": settings.max_rows,
        "max_groups": settings.max_groups,
        "max_total": {names[i]: total for i, total in settings.max_total.items()},
        "measurements": [_measurement(probe, outcome) for probe in outcome.probes if probe.measurable],
        "steps": [
            {"purpose": s.purpose, "noise": s.noise, "epsilon": float(s.epsilon), "delta": float(s.delta)}
            | ({"rho": float(s.rho)} if s.rho else {})
            for s in spender.steps
        ],
        "notes": _notes(plan, outcome, figures),
    }


def _measurement(probe: Seen, outcome: Outcome) -> dict[str, Any]:
    measured = outcome.measured[probe.need]
    centred = isinstance(probe.need, Amount) and probe.need.per is not None
    return {
        "of": probe.label,
        "limit": _short(measured.limit),
        "typical": probe.survey and _short(min(probe.survey.typical_limit * probe.step, measured.limit)),
        "centre": float(f"{measured.centre:.8g}") if centred else None,
        "chosen_privately": probe.survey is not None
        and measured.limit < (probe.top or math.inf) * probe.step,
        "lost_share": round(outcome.lost.get(probe.need, 0), 3),
    }


def _short(number: float) -> float:
    return float(f"{number:.3g}")


def _notes(plan: Plan, outcome: Outcome, figures: list[Figure]) -> list[str]:
    notes = []
    if not outcome.groups and outcome.selection:
        notes.append(
            "No group had enough people to be named. List public groups, use fewer keys, or raise epsilon."
        )
    for probe in outcome.probes:
        if probe.only_zeros and not probe.measurable:
            notes.append(f"Next to nobody has a value other than 0 for {probe.label}; no interval is known.")
        if share := outcome.lost.get(probe.need):
            notes.append(
                f"Your limits scale away about {share:.0%} of {probe.label}; intervals allow for it."
            )
    unknown = [s.name for s, f in zip(plan.query.statistics, figures, strict=True) if np.isnan(f.value).any()]
    if unknown:
        notes.append(
            f"Too few people to estimate {', '.join(unknown)} at this epsilon, so it is left empty. "
            "Raise epsilon, or give bounds and max-rows."
        )
    return notes
