"""What a receipt says about tables that were measured together. All of it is public or already noisy."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hushstat.joint.finishing import FinishedTable
from hushstat.joint.marginals import Axes
from hushstat.joint.measuring import Covered
from hushstat.joint.mechanism import JointOutcome
from hushstat.joint.wanted import Population
from hushstat.measure.measured import Measured, Measurements
from hushstat.measure.measuring import measured
from hushstat.pages.numbers import number
from hushstat.privacy.spender import Noisy, Step
from hushstat.query.expressions import describe
from hushstat.releases.facts import design_facts, filter_of, loss_notes, method_facts, noise_words
from hushstat.releases.joint_job import JointJob

_MOST_NAMED = 4  # covering tables, in a line of the receipt


def joint_facts(
    job: JointJob,
    populations: Sequence[Population],
    outcomes: Sequence[JointOutcome],
    tables: Sequence[FinishedTable],
    steps: Sequence[Step],
) -> dict[str, Any]:
    # A population's conditions are named only where they tell it from another.
    scopes = [_scope(population) if len(populations) > 1 else "" for population in populations]
    parts = list(zip(populations, outcomes, scopes, strict=True))
    each = [method_facts(outcome.division.plan, Measurements(True), steps) for outcome in outcomes]
    limits = {
        name: {k: v for facts in each for k, v in facts[name].items()} for name in ("bounds", "max_total")
    }
    selections = [entry for part in parts for entry in _selections(*part)]
    losses = [_first(one) for outcome in outcomes for one in outcome.covered]
    notes = loss_notes(
        [*losses, *(one for outcome in outcomes for some in outcome.apart.values() for one in some.totals)]
    )
    if any(np.isnan(figure.value).any() for table in tables for figure in table.figures):
        notes.append("Where a figure is empty, too few people show at this epsilon.")
    people = (table.person for one in job.jobs for table in one.tables.values() if not table.public)
    return {
        "person": next(people),
        "groups": sum(len(table.figures[0].value) for table in tables),
        "selections": selections,
        **each[0],
        **limits,
        "measurements": [entry for part in parts for entry in _measurements(*part)],
        "estimator": "direct" if job.options.direct else "shrinkage",
        "confidence": job.options.confidence,
        "notes": list(dict.fromkeys(notes)),
    }


def _selections(population: Population, outcome: JointOutcome, scope: str) -> Iterator[dict[str, Any]]:
    for keys, found in outcome.chosen.selections.items():
        names = " and ".join(describe(population.query.keys[key]) for key in keys)
        yield {"of": names + scope, "groups": len(found.groups), "threshold": found.threshold}


def _measurements(population: Population, outcome: JointOutcome, scope: str) -> Iterator[dict[str, Any]]:
    def by(axes: Axes) -> list[str]:
        own = (outcome.chosen.layout.axes[axis] for axis in axes)
        return [describe(population.query.keys[key]) for axis in own for key in axis.keys[: axis.own_keys]]

    for covered in outcome.covered:
        entry, words = design_facts(_first(covered), population.rows.one_row_each)
        tables = [
            {
                "by": by(table.axes),
                "epsilon" if table.tail else "rho": float(share),
                "noise_deviation": math.sqrt(table.variance),
            }
            for table, share in zip(covered.tables, covered.shares, strict=True)
        ]
        named = ", ".join(
            f"({', '.join(by(table.axes))})" if table.axes else "the total" for table in covered.tables
        )
        where = f"by {named}" if len(tables) <= _MOST_NAMED else f"in {len(tables)} tables"
        least, most = (
            number(math.sqrt(end(table.variance for table in covered.tables)), 3) for end in (min, max)
        )
        deviation = least if least == most else f"{least} to {most}"
        words = [where, *words, noise_words(deviation)]
        yield entry | {"of": entry["of"] + scope, "tables": tables, "words": "; ".join(words)}
    for axes, found in outcome.apart.items():
        for entry in method_facts(outcome.division.apart[axes][0], found, ())["measurements"]:
            keys = f" by {', '.join(by(axes))}" if axes else ""
            yield entry | {"of": f"{entry['of']}{keys}{scope}"}


def _first(covered: Covered) -> Measured:
    table = covered.tables[0]
    entries = table.values.reshape(-1, *table.values.shape[-2:])
    return measured(covered.design, Noisy(entries, table.variance, not table.tail))


def _scope(population: Population) -> str:
    return f" where {condition}" if (condition := filter_of(population.query.relation)) else ""
