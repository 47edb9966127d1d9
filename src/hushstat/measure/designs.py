"""A design says how one measurement is taken: what each cell adds to which slot, and what a slot is worth."""

from collections.abc import Mapping
from dataclasses import field, replace

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.measure.knots import Knots
from hushstat.measure.measured import Slots
from hushstat.measure.needs import ALL_ROWS, Count, Mean, Quantity, Sum
from hushstat.measure.values import Column
from hushstat.privacy.bounding import Contribution, Ladder, bounded_totals, whole_counts
from hushstat.privacy.cells import People
from hushstat.privacy.totals import Norm, Totals
from hushstat.records import record

SUM_UNIT = 2.0**24  # steps; a sum counts in these, so that its amounts stay exact


@record
class Design:
    subject: str
    cells: People = field(repr=False)
    contribution: Contribution
    slots: Slots
    ladder: Ladder = field(default_factory=Ladder)
    is_tuned: bool = True  # false if nothing tells where people are, so that none is expected anywhere
    clips: bool = False  # whether people can be larger than the last level
    lost: float = 0  # the share that the user's own limits scale away
    whole_slot: str | None = None  # where each person adds exactly 1 to one slot: which

    def totals(self, groups: int, norm: Norm) -> Totals:
        if self.whole_slot is None or norm is Norm.L2:
            return bounded_totals(self.cells, self.contribution, self.ladder, groups, norm)
        return whole_counts(self.cells, self.whole_slot, len(self.slots.labels), groups)


def one_count(subject: str, cells: People, column: str, quantity: Quantity) -> Design:
    slots = Slots((subject,), {quantity: np.ones(1)}, np.ones(1, bool))
    return Design(subject, cells, Contribution((column,)), slots)


def row_counts(cells: People, parts: Mapping[Count | Sum, tuple[str, str]], all_rows: bool) -> Design:
    """Each part has a label and its SQL. All rows are the parts, plus the rest, less those counted twice."""
    labels, amounts = ([*column] for column in zip(*parts.values(), strict=True))
    signs, rest = [1.0] * len(parts), f"(n - ({' + '.join(amounts)}))"
    if all_rows:
        labels, amounts, signs = [*labels, "other rows"], [*amounts, rest], [*signs, 1]
    if all_rows and len(parts) > 1:
        labels, amounts, signs = [*labels, "rows counted twice"], [*amounts, f"-{rest}"], [*signs, -1]
    worths: dict[Quantity, Floats] = dict(zip(parts, np.eye(len(labels)), strict=False))
    worths |= {ALL_ROWS: np.array(signs)} if all_rows else {}
    slots = Slots(tuple(labels), worths, np.arange(len(labels)) < len(parts))
    return Design("rows", cells, Contribution(tuple(amounts)), slots)


def one_sum(column: Column, quantity: Sum) -> Design:
    """What lies above zero and what lies below it, unless the bounds rule one out."""
    sides = [side for side, end in ((-1, column.reach.low), (1, column.reach.high)) if side * end > 0] or [1]
    sql = column.cells.session.dialect
    amounts = tuple(f"{column.total} * {sql.double(side / SUM_UNIT)}" for side in sides)
    labels = tuple("above zero" if side > 0 else "below zero" for side in sides)
    slots = Slots(labels, {quantity: np.array(sides) * SUM_UNIT * column.unit}, np.zeros(len(sides), bool))
    return Design(column.name, column.cells, Contribution(amounts), slots)


def on_knots(column: Column, mean: Mean, per: str, knots: Knots, inner: slice) -> Design:
    """Each cell's count is split between the two knots around its mean. `inner` are the knots expected."""
    values, sql = knots.values, column.cells.session.dialect
    contribution = Contribution(
        (f"{per} * (1 - upper)", f"{per} * upper"),
        "knot",
        len(values),
        prepared=knots.placing(column.mean(per), sql, column.unit),
    )
    expected = np.zeros(len(values), bool)
    expected[inner] = True
    worths: dict[Quantity, Floats] = {mean.per: np.ones(len(values)), Sum(mean.value): values}
    labels = tuple(f"at {value:.12g}" for value in values)
    return Design(column.name, column.cells, contribution, Slots(labels, worths, expected, is_on_knots=True))


def about_centre(column: Column, mean: Mean, per: str, knots: Knots, spread: float) -> Design:
    """As `on_knots`, but a cell between the inner knots adds its count and its distance apart.

    Distances from the centre count in units of `spread`. They largely cancel among the many rows of a large
    person, so such people need less noise than on knots, which must be wide enough for those with one row.
    """
    plain, sql, middle = (
        on_knots(column, mean, per, knots, slice(0)),
        column.cells.session.dialect,
        knots.below,
    )
    distance = f"gap * {sql.double(knots.half_width / spread)}"
    shares = ((f"-{distance}", "1 - upper"), ("1", "upper"), (distance, "0"))
    contribution = replace(
        plain.contribution,
        amounts=tuple(
            f"{per} * CASE WHEN knot = {middle} THEN {inside} ELSE {outside} END"
            for inside, outside in shares
        ),
        slot=f"CASE WHEN knot < {middle} THEN knot WHEN knot = {middle} THEN knot + 1 ELSE knot + 3 END",
        slots=len(knots.values) + 4,  # the last is empty: it only leaves room for the third amount
    )

    def widened(outer: Floats, inner: list[float]) -> Floats:
        return np.append(np.insert(outer, middle + 1, inner), 0)

    worths: dict[Quantity, Floats] = {
        mean.per: widened(plain.slots.worths[mean.per], [0, 1, 0]),
        Sum(mean.value): widened(knots.values, [-spread, knots.centre, spread]),
    }
    below, above = plain.slots.labels[: middle + 1], plain.slots.labels[middle + 1 :]
    labels = (
        *below,
        "distance below the centre",
        f"about {knots.centre:.12g}",
        "distance above the centre",
        *above,
        "unused",
    )
    slots = Slots(labels, worths, widened(np.zeros(len(knots.values)), [1, 1, 1]) > 0, is_on_knots=True)
    return replace(plain, contribution=contribution, slots=slots)


def with_missing_rows(design: Design, column: Column, counted: Quantity) -> Design:
    """One more slot, for the rows without the value, gives the count of all rows at no cost."""
    slots = design.slots
    worths = {quantity: np.append(worth, 0) for quantity, worth in slots.worths.items()}
    worths[ALL_ROWS] = np.append(slots.worths[counted], 1)
    return replace(
        design,
        contribution=replace(design.contribution, fixed=(f"n - {column.count}",)),
        slots=replace(
            slots, labels=(*slots.labels, "missing"), worths=worths, expected=np.append(slots.expected, False)
        ),
    )
