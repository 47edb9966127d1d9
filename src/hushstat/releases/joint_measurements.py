"""The noisy tables behind figures that were measured together, each with the keys of its cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from hushstat.joint.layout import Layout
from hushstat.joint.marginals import Axes
from hushstat.joint.mechanism import JointOutcome
from hushstat.joint.wanted import Population
from hushstat.kinds import Kind
from hushstat.measure.measured import Measurements
from hushstat.measure.measuring import measured
from hushstat.privacy.spender import Noisy
from hushstat.query.expressions import describe
from hushstat.query.keys import as_kind, remainder_label
from hushstat.releases.facts import filter_of, method_facts
from hushstat.releases.stored_measurements import MOST_ENTRIES_KEPT, Coded, MeasuredTable


def measured_tables(
    populations: Sequence[Population], outcomes: Sequence[JointOutcome]
) -> tuple[MeasuredTable, ...]:
    entries = (table.values.size for outcome in outcomes for one in outcome.covered for table in one.tables)
    if sum(entries) > MOST_ENTRIES_KEPT:
        return ()
    return tuple(table for pair in zip(populations, outcomes, strict=True) for table in _of_population(*pair))


def _of_population(population: Population, outcome: JointOutcome) -> Iterator[MeasuredTable]:
    layout = outcome.chosen.layout
    scope = f" where {condition}" if (condition := filter_of(population.query.relation)) else ""

    def labelled(subjects: Sequence[str], axes: Axes, found: Measurements) -> MeasuredTable:
        keys = {describe(population.query.keys[key]): coded for key, coded in _keys(layout, axes)}
        by = f" by {', '.join(keys)}" if keys else ""
        return MeasuredTable(tuple(subject + by + scope for subject in subjects), keys, found)

    for covered in outcome.covered:
        for table in covered.tables:
            entries = table.values.reshape(-1, *table.values.shape[-2:])[layout.is_used(table.axes).ravel()]
            one = measured(covered.design, Noisy(entries, table.variance, not table.tail))
            yield labelled([one.subject], table.axes, Measurements(population.rows.one_row_each, (one,)))
    for axes, found in outcome.apart.items():
        described = method_facts(outcome.division.apart[axes][0], found, ())["measurements"]
        yield labelled([entry["of"] for entry in described], axes, found)


def _keys(layout: Layout, axes: Axes) -> Iterator[tuple[int, Coded]]:
    """The remainder's place is -1, so its label comes last."""
    for number in axes:
        axis, places = layout.axes[number], layout.places(number, axes)[layout.is_used(axes)]
        for i, key in enumerate(axis.keys[: axis.own_keys]):
            labels = [as_kind(group[i], Kind.TEXT) for group in axis.groups]
            yield key, (np.array([*labels, remainder_label(labels)], object), places)
