"""Limit each person, and add people up. Everything that crosses people is an integer.

A measure gives each cell a value, and so each person a vector over the groups. A person's size X is the
norm of that vector, times the factor that the user's own limits leave. Tier j of the ladder has the limit
L(j) = base * 4^j. Someone between L(j) and L(j + 1) gives their unit vector the weight u in tier j and
1 - u in tier j + 1, where u L(j) + (1 - u) L(j + 1) = X. So the sum of L(j) times the totals of tier j
is the true total, with nobody clipped.

Privacy: the two weights are never negative and add up to 1 at most. Each contribution is WEIGHT times a
weight times an entry of a unit vector, rounded toward zero. One person therefore moves the totals of all
tiers and groups together by at most WEIGHT, in the norm that was used. Float rounding can add only parts
in 10^14: less than one unit in L1, and covered by the one unit that Gaussian noise allows on top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.dialects import Dialect
from hushstat.dialects.dialect import Output
from hushstat.dialects.words import whole
from hushstat.privacy.cells import LARGEST, Cells

WEIGHT = 2**30
RATIO = 4
TIERS = 32
ROW = 2**20  # what one row or one person counts for, so that rounding a norm up costs nothing
_SQUARE = 2.0**24  # squares are added in these units, which fit 38 digits
_MEASURES_IN_A_PASS = 3


@dataclass(frozen=True)
class Measure:
    """`total` less `centre` times `count`, where both name columns of the cells.

    It has two parts that are never negative. They are what lies above and below zero; or, where `rest`
    names a larger count, `total` and what `rest` has beyond it.
    """

    total: str
    unit: float = 1
    centre: float = 0
    count: str = "n"
    rest: str | None = None
    max_rows: float | None = None
    max_groups: float | None = None
    max_norm: float | None = None  # in L1, and in the measure's units
    complement: bool = False  # measure what the limits take away, instead of what they leave
    base: float = 1

    def parts(self, sql: Dialect) -> tuple[str, str]:
        if self.rest:
            return (
                f"{self.total} * {sql.double(self.unit)}",
                f"({self.rest} - {self.total}) * {sql.double(self.unit)}",
            )
        return f"GREATEST({self._value(sql)}, 0)", f"GREATEST(-{self._value(sql)}, 0)"

    def size(self, sql: Dialect) -> str:
        """The sum of the parts: a whole number, held in a double."""
        return f"{self.rest} * {sql.double(self.unit)}" if self.rest else f"ABS({self._value(sql)})"

    def _value(self, sql: Dialect) -> str:
        value = f"{self.total} * {sql.double(self.unit)}"
        if self.centre:
            value = sql.clamped(
                f"{value} - {sql.double(round(self.centre))} * {self.count}", -LARGEST, LARGEST
            )
        return f"({value})"


@dataclass(frozen=True)
class Totals:
    """Entry i adds `amounts[i]` (one number for each part) to tier `tiers[i]` of group `groups[i]`."""

    groups: NDArray[np.int64]
    tiers: NDArray[np.int64]
    amounts: NDArray[np.int64]


def tier_under(size: str, sql: Dialect) -> str:
    """The lower of a person's two tiers, for a size in units of the ladder's base."""
    return f"LEAST(FLOOR(LN(GREATEST({size}, 1)) * {sql.double(1 / math.log(RATIO))}), {TIERS - 2})"


def tier_weights(height: str, sql: Dialect) -> tuple[str, str]:
    """A person's weights in that tier and the next. `height` is their size over the lower one's limit."""
    upper = sql.clamped(f"({height} - 1) / {sql.double(RATIO - 1)}", 0, 1)
    return f"LEAST({height}, 1 - {upper})", upper


def ladder_totals(cells: Cells, measures: Sequence[Measure], *, euclidean: bool = False) -> list[Totals]:
    passes = (measures[i : i + _MEASURES_IN_A_PASS] for i in range(0, len(measures), _MEASURES_IN_A_PASS))
    return [totals for some in passes for totals in _one_pass(cells, some, euclidean)]


def _one_pass(cells: Cells, measures: Sequence[Measure], euclidean: bool) -> list[Totals]:
    table, sql = cells.table, cells.table.session.dialect
    aggregates: dict[str, tuple[str, str]] = {}
    layers: list[list[Output]] = [[], [], [], []]
    sizes, limits, rates, weights = layers
    sums = {}
    for i, measure in enumerate(measures):
        norm, factor = _norm_and_factor(measure, i, aggregates, sql, euclidean)
        sizes.append({f"norm{i}": norm, f"x{i}": f"{norm} * {factor}"})
        limits += [f"norm{i}", f"x{i}", {f"tier{i}": tier_under(f"x{i} / {sql.double(measure.base)}", sql)}]
        height = f"x{i} / ({sql.double(measure.base)} * POWER({sql.double(RATIO)}, tier{i}))"
        rates.append({f"tier{i}": f"CAST(tier{i} AS BIGINT)", f"height{i}": height})
        rates.append({f"rate{i}": f"{sql.double(WEIGHT)} / GREATEST(norm{i}, 1)"})
        lower, upper = tier_weights(f"height{i}", sql)
        weights += [f"tier{i}", {f"lower{i}": f"rate{i} * {lower}", f"upper{i}": f"rate{i} * {upper}"}]
        sums |= {
            f"{side}{i}_{p}": f"CAST(SUM({whole(f'{part} * {side}{i}')}) AS BIGINT)"
            for side in ("lower", "upper")
            for p, part in enumerate(measure.parts(sql))
        }
    slots = [*table.keys, *(f"tier{i}" for i in range(len(measures)))]
    found = table.beside_person(aggregates, *layers).fetch(*slots, sums, group_by=slots)
    return [_totals(found, i) for i in range(len(measures))]


def _norm_and_factor(
    measure: Measure, i: int, aggregates: dict[str, tuple[str, str]], sql: Dialect, euclidean: bool
) -> tuple[str, str]:
    """Adds to `aggregates` the sums that they need, which are of integers and so exact in any order."""
    size = measure.size(sql)
    aggregates[f"mass{i}"] = ("SUM", sql.wide(f"CAST({size} AS BIGINT)"))
    norm = mass = sql.as_double(f"mass{i}")
    if euclidean:
        square = f"{size} * {size} / {sql.double(_SQUARE)} + {sql.double(0.5)} * SIGN({size})"
        aggregates[f"square{i}"] = ("SUM", f"CAST({square} AS DECIMAL(38, 0))")
        norm = f"SQRT({sql.as_double(f'square{i}')} * {sql.double(_SQUARE)})"
    factors = []
    for column, limit in (("n", measure.max_rows), ("t", measure.max_groups)):
        if limit is not None:
            aggregates[f"all_{column}"] = ("SUM", column)
            factors.append(f"{sql.double(limit)} / {sql.as_double(f'all_{column}')}")
    if measure.max_norm is not None:
        factors.append(f"{sql.double(measure.max_norm)} / GREATEST({mass}, 1)")
    factor = f"LEAST(1, {', '.join(factors)})" if factors else "1"
    return norm, f"(1 - {factor})" if measure.complement else factor


def _totals(found: dict[str, NDArray[Any]], i: int) -> Totals:
    tiers = found[f"tier{i}"].astype(np.int64)
    groups = found["g"].astype(np.int64) if "g" in found else np.zeros_like(tiers)
    amounts = [np.concatenate([found[f"lower{i}_{p}"], found[f"upper{i}_{p}"]]) for p in (0, 1)]
    return Totals(
        np.concatenate([groups, groups]),
        np.concatenate([tiers, tiers + 1]),
        np.stack(amounts, axis=1).astype(np.int64),
    )
