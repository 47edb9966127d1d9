"""Contribution bounding: scale each person to a weight of 1, and add people up as integers.

A person's cells give a vector x of amounts, by group and slot. Its size is X = f |x|, where |x| is its L1 or
L2 norm and f <= 1 is what the user's own limits leave. A ladder has rising clipping levels L(0), L(1), ...
Someone with L(j) <= X <= L(j + 1) adds their unit vector x / |x| to level j with the weight 1 - u and to
level j + 1 with the weight u, where (1 - u) L(j) + u L(j + 1) = X. So the sum over j of L(j) times the totals
of level j is the true total. Only people beyond the last level are clipped.

Privacy: a person's weights are never negative and add up to 1 at most. Each term is WEIGHT times a weight
times an entry of a unit vector, rounded toward zero, and the norm is an exact sum of the same integers as the
entries. One person therefore moves all levels, groups and slots together by at most WEIGHT, whatever the
amounts, the ladder and the limits are. Floating point can add only parts in 10^14: less than one unit in L1,
and covered by one more unit of sensitivity in L2.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.dialects import Dialect
from hushstat.dialects.dialect import Output
from hushstat.dialects.words import whole
from hushstat.privacy.cells import LARGEST, People
from hushstat.privacy.totals import WEIGHT, Norm, Totals
from hushstat.records import record

_UNIT = 2.0**24  # amounts are rounded to multiples of 1 / _UNIT
_TERMS_IN_A_SUM = 4  # since each SUM takes time and memory
_SIDES = ("lower", "upper")  # the two levels that a person is shared between


@record
class Ladder:
    """The clipping levels base * ratio^j."""

    base: float = 1
    count: int = 1
    ratio: float = 3

    @property
    def levels(self) -> NDArray[np.float64]:
        return self.base * self.ratio ** np.arange(self.count, dtype=np.float64)


EQUAL_WEIGHTS = Ladder(1 / _UNIT)  # everyone who adds anything weighs exactly 1


@record
class Contribution:
    """What one cell adds, as SQL over its own columns that is never null and cannot fail.

    The amounts go to consecutive slots from `slot` on, and the `fixed` amounts to slots that follow all
    others.
    """

    amounts: tuple[str, ...]
    slot: str = "0"
    slots: int = 0  # how many there are before the fixed ones; by default, one for each amount
    fixed: tuple[str, ...] = ()
    signed: bool = False  # otherwise a negative amount counts as 0
    # Columns that the SQL above reads, computed in turn. Their names must be new to the cells.
    prepared: tuple[Mapping[str, str], ...] = ()
    # A person is scaled down until their sum of each of these whole numbers is within its limit.
    limits: Mapping[str, float] = field(default_factory=dict)

    @property
    def moving_slots(self) -> int:
        return self.slots or len(self.amounts)


def scaled_cells(
    cells: People, contribution: Contribution, ladder: Ladder, norm: Norm, carried: Sequence[str] = ()
) -> People:
    """Each cell's terms (`term0`, ...), beside what they are multiplied by in the two levels of its person.

    Those factors are `lower` at level `rung` and `upper` at the next. `kept` is what the user's limits leave.
    """
    sql = cells.session.dialect
    aggregates, sizing = _sizing(contribution, norm, sql)
    size = _size(sql)
    sized = {
        "size": f"{size} / {sql.double(ladder.base)}",
        "rate": f"{sql.double(WEIGHT)} / GREATEST(magnitude, 1)",
        "kept": f"{size} * {sql.double(_UNIT)} / GREATEST(magnitude, 1)",
    }
    return _in_units(cells, contribution, carried).beside_person(
        aggregates, [sizing], [sized], *_between_levels(ladder, sql)
    )


def _between_levels(ladder: Ladder, sql: Dialect) -> list[list[Output]]:
    """From a person's `size`, in units of the lowest level, to their `rung` and its two factors."""
    if ladder.count == 1:
        return [["kept", {"rung": "CAST(0 AS BIGINT)", "lower": "rate * LEAST(size, 1)"}]]
    lowest = f"FLOOR(LN(GREATEST(size, 1)) * {sql.double(1 / math.log(ladder.ratio))})"
    upper = sql.clamped(f"(height - 1) / {sql.double(ladder.ratio - 1)}", 0, 1)
    weights = {"lower": f"rate * LEAST(height, 1 - {upper})", "upper": f"rate * {upper}"}
    return [
        ["size", "rate", "kept", {"rung": f"LEAST({lowest}, {ladder.count - 2})"}],
        ["rate", "kept", "rung", {"height": f"size / POWER({sql.double(ladder.ratio)}, rung)"}],
        ["kept", {"rung": "CAST(rung AS BIGINT)"}, weights],
    ]


def bounded_totals(
    cells: People, contribution: Contribution, ladder: Ladder, groups: int | None, norm: Norm = Norm.L1
) -> Totals:
    """By group, level and slot. Without `groups`, all of them are added together as one."""
    if norm is Norm.L2 and not ((cells.reduced or cells.one_each) and groups):
        raise ValueError("The L2 norm needs each of a person's amounts in an entry of its own.")
    entries = _entries(contribution, ladder)
    exact = _added_up(scaled_cells(cells, contribution, ladder, norm), entries, contribution, ladder, groups)
    return Totals(exact, WEIGHT + (norm is Norm.L2), norm)


def bounded_tables(
    cells: People, contribution: Contribution, ladder: Ladder, groupings: Sequence[tuple[str, int]]
) -> Iterator[Totals]:
    """As `bounded_totals` in L1 for several tables, with people scaled only once.

    Each grouping is SQL over the cells' keys for a group's number, and how many groups there are.

    Privacy: in each table every cell goes to one group, and adding entries cannot lengthen a move in L1.
    """
    entries, scaled = _entries(contribution, ladder), scaled_cells(cells, contribution, ladder, Norm.L1)
    small = {name: f"CAST({name} AS SMALLINT)" for name in ("rung", "slot")}
    stored = scaled.derived(*cells.keys, small, entries)
    stored = stored.kept() if len(groupings) > 1 else stored
    for number, groups in groupings:
        numbered = stored.derived(
            {"g": number}, {name: f"CAST({name} AS BIGINT)" for name in small}, *entries
        )
        yield Totals(
            _added_up(numbered, {name: name for name in entries}, contribution, ladder, groups), WEIGHT
        )


def _entries(contribution: Contribution, ladder: Ladder) -> dict[str, str]:
    """What a scaled cell adds to each of its entries, rounded toward zero."""

    def toward_zero(term: str, side: str) -> str:
        size = whole(f"{_absolute(term, contribution)} * {side}", "INTEGER")  # none is over WEIGHT
        return f"CASE WHEN {term} < 0 THEN -{size} ELSE {size} END" if contribution.signed else size

    terms = _term_names(contribution)
    return {f"{side}_{term}": toward_zero(term, side) for side in _SIDES[: ladder.count] for term in terms}


def _added_up(
    scaled: People, entries: Mapping[str, str], contribution: Contribution, ladder: Ladder, groups: int | None
) -> NDArray[np.int64]:
    sums = {name: f"CAST(SUM({entry}) AS BIGINT)" for name, entry in entries.items()}
    places = [*(["g"] if groups else []), "rung", "slot"]
    found = scaled.fetch(*places, sums, group_by=places)
    return _arranged(found, contribution, _SIDES[: ladder.count], (groups or 1, ladder.count))


def size_histogram(cells: People, contribution: Contribution, ladder: Ladder, norm: Norm = Norm.L1) -> Totals:
    """How many people stand at each level, over all groups."""
    sql = cells.session.dialect
    aggregates, sizing = _sizing(contribution, norm, sql)
    people = _in_units(cells, contribution).by_person(aggregates).derived(sizing)
    return bounded_totals(people, Contribution((_size(sql),)), ladder, None).summed(0, 2)


def headcount(cells: People) -> Totals:
    found = cells.by_person({}).fetch({"people": "COUNT(*)"})
    return Totals(found["people"].astype(np.int64), 1)


def whole_counts(people: People, slot: str, slots: int, groups: int) -> Totals:
    """Where each row is a person: how many are in each group and slot. Whole numbers need less noise."""
    if not people.one_each:
        raise ValueError("People with several rows must be scaled.")
    placed = people.derived("g", {"slot": f"LEAST(GREATEST({slot}, 0), {slots - 1})"})
    found = placed.fetch("g", "slot", {"people": "COUNT(*)"}, group_by=["g", "slot"])
    exact = np.zeros((groups, 1, slots), np.int64)
    exact[found["g"].astype(np.int64), 0, found["slot"].astype(np.int64)] = found["people"]
    return Totals(exact, 1)


def _term_names(contribution: Contribution) -> list[str]:
    return [f"term{i}" for i in range(len(contribution.amounts) + len(contribution.fixed))]


def _absolute(term: str, contribution: Contribution) -> str:
    return f"ABS({term})" if contribution.signed else term


def _in_units(cells: People, contribution: Contribution, carried: Sequence[str] = ()) -> People:
    """Each cell's slot and amounts, and what its limits count, as integers."""
    sql = cells.session.dialect
    for columns in contribution.prepared:
        cells = cells.derived(*cells.select.columns, columns)
    names, last = _term_names(contribution), contribution.moving_slots - len(contribution.amounts)
    most = math.nextafter(LARGEST if len(names) <= 2 else 2**63 / _TERMS_IN_A_SUM, 0)  # added in 64 bits
    least = -most if contribution.signed else 0
    amounts = zip(names, (*contribution.amounts, *contribution.fixed), strict=True)
    terms = {term: f"({amount}) * {sql.double(_UNIT)} + {sql.double(0.5)}" for term, amount in amounts}
    counted = {f"counted{i}": counted for i, counted in enumerate(contribution.limits)}
    return cells.derived(*cells.identity, *carried, {"slot": contribution.slot}, terms, counted).derived(
        *cells.identity,
        *carried,
        {"slot": f"CAST({sql.clamped('slot', 0, last)} AS BIGINT)"},
        {term: whole(sql.clamped(term, least, most)) for term in terms},
        *counted,
    )


def _sizing(
    contribution: Contribution, norm: Norm, sql: Dialect
) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """Sums over a person's cells, and from them their norm in units and the factor that the limits leave.

    The sums are of integers, so they are the same in whatever order an engine meets the cells.
    """
    terms = _term_names(contribution)
    if norm is Norm.L1:
        sizes, starts = (
            [_absolute(term, contribution) for term in terms],
            range(0, len(terms), _TERMS_IN_A_SUM),
        )
        parts = [sql.wide(" + ".join(sizes[i : i + _TERMS_IN_A_SUM])) for i in starts]
    else:  # squares are rounded up to units that fit 38 digits
        squares = (
            f"{sql.as_double(term)} * {term} / {sql.double(_UNIT)} + 0.5 * SIGN(ABS({term}))"
            for term in terms
        )
        parts = [f"CAST({square} AS DECIMAL(38, 0))" for square in squares]
    aggregates = {f"part{i}": ("SUM", part) for i, part in enumerate(parts)}
    total = " + ".join(map(sql.sum_as_double, aggregates))
    length = f"({total})" if norm is Norm.L1 else f"SQRT(({total}) * {sql.double(_UNIT)})"
    factors = [sql.double(1)]
    for i, limit in enumerate(contribution.limits.values()):
        aggregates[f"all{i}"] = ("SUM", sql.wide(f"counted{i}"))
        factors.append(f"{sql.double(limit)} / GREATEST({sql.sum_as_double(f'all{i}')}, 1)")
    factor = f"LEAST({', '.join(factors)})" if contribution.limits else factors[0]
    return aggregates, {"magnitude": length, "factor": factor}


def _size(sql: Dialect) -> str:
    return f"(magnitude * factor / {sql.double(_UNIT)})"


def _arranged(
    found: Mapping[str, NDArray[Any]],
    contribution: Contribution,
    sides: Sequence[str],
    shape: tuple[int, int],
) -> NDArray[np.int64]:
    moving, amounts = contribution.moving_slots, len(contribution.amounts)
    exact = np.zeros((*shape, moving + len(contribution.fixed)), np.int64)
    rung, slot = found["rung"].astype(np.int64), found["slot"].astype(np.int64)
    group = found["g"].astype(np.int64) if "g" in found else np.zeros_like(rung)
    for up, side in enumerate(sides):
        first = np.ravel_multi_index((group, rung + up, 0), exact.shape)  # one index is several times faster
        for i, term in enumerate(_term_names(contribution)):
            place = slot + i if i < amounts else moving + i - amounts
            np.add.at(exact.ravel(), first + place, np.asarray(found[f"{side}_{term}"], np.int64))
    return exact
