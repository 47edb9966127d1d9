"""Histograms of one value, in which each person's rows share that person's place on the ladder of totals.py.

Privacy: someone with n values gives each of them WEIGHT / n, split between two tiers and rounded down.
Every row falls in exactly one bin, so one person moves all bins, tiers and groups of a histogram together
by at most WEIGHT in L1, wherever the edges are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.dialects.words import whole
from hushstat.kinds import Kind
from hushstat.privacy.cells import People
from hushstat.privacy.tiers import RATIO, WEIGHT, Totals, tier_under, tier_weights

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_POWERS = 480  # of 4, on each side of 1
# The quarter keeps round numbers off the edges, where engines could round a logarithm differently.
_SIZES = 4.0 ** (np.arange(-_POWERS, _POWERS + 1) + 0.25)
SIZE_EDGES = np.concatenate([-_SIZES[::-1], _SIZES])  # the middle bin holds zero
STEPS = (1.0, 0.1, 0.01, 0.0)  # what a value is a multiple of; the last is for all other values
_SIDES = ("lower", "upper")
_FARTHEST = float(_SIZES[-1] / 2)


@dataclass(frozen=True)
class Overview:
    """Histograms of all groups together."""

    sizes: Integers  # between SIZE_EDGES
    steps: Integers  # by STEPS, leaving out zeros
    tiers: Totals
    scaled_away: Integers | None  # the people, in WEIGHT, whom the user's limits take, if there are any


@dataclass(frozen=True)
class WeightedValues:
    """Columns: group `g`, value `v`, and the row's weights `lower` in its `tier` and `upper` in the next."""

    table: People
    limited: bool = False  # then `cut` is the row's share of what the limits take from its person

    def overview(self) -> Overview:
        sql = self.table.session.dialect
        power = f"FLOOR(LN(ABS(v)) * {sql.double(1 / math.log(4))} + {sql.double(_POWERS + 0.75)})"
        size = f"CASE WHEN ABS(v) < {sql.double(_SIZES[0])} THEN 0 ELSE {whole(f'SIGN(v) * {power}')} END"
        cents = f"CASE WHEN ABS(v) < {sql.double(1e10)} THEN ABS(v) * 100 ELSE {sql.double(0.5)} END"
        step = (
            f"CASE WHEN cents = 0 THEN {len(STEPS)} "
            f"WHEN nearest = 0 OR ABS(cents - nearest) * {sql.double(1e14)} > nearest THEN 3 "
            "WHEN nearest % 100 = 0 THEN 0 WHEN nearest % 10 = 0 THEN 1 ELSE 2 END"
        )
        weights = ("lower", "upper", "cut") if self.limited else _SIDES
        rows = self.table.derived("tier", *weights, {"size": size, "cents": cents})
        rows = rows.derived(*rows.select.columns, {"nearest": whole(f"cents + {sql.double(0.5)}")})
        rows = rows.derived(*rows.select.columns, {"step": step})
        found = self._summed(rows, ["size", "step", "tier"], weights)
        bins = len(SIZE_EDGES) - 1
        return Overview(
            _by_person(found, (found["size"] + bins // 2).clip(0, bins - 1), bins),
            _by_person(found, found["step"], len(STEPS) + 1)[:-1],
            _by_tier(found, np.zeros_like(found["tier"])),
            found["cut"].sum(keepdims=True) if self.limited else None,
        )

    def overall(self, edges: Floats) -> Integers:
        """All groups and tiers together. Bin i ends with edge i, and the last is open."""
        sql = self.table.session.dialect
        rows = self.table.derived(*_SIDES, {"bin": _bin([sql.double(edge) for edge in edges])})
        found = self._summed(rows, ["bin"])
        return _by_person(found, found["bin"], len(edges) + 1)

    def by_group(self, edges: Floats) -> Totals:
        """With a row of edges for each group. The totals go by `group * bins + bin`."""
        table, (groups, count) = self.table, edges.shape
        sql = table.session.dialect
        edges = edges.clip(SIZE_EDGES[0], SIZE_EDGES[-1])
        if (edges == edges[0]).all():
            names = [sql.double(edge) for edge in edges[0]]
        else:
            names = [f"e{i}" for i in range(count)]
            columns = {name: (Kind.NUMBER, edges[:, i]) for i, name in enumerate(names)}
            listed = table.session.upload({"g": (Kind.INTEGER, range(groups)), **columns})
            both = f"{table.select.aliased('source')} JOIN {listed.aliased('listed')} USING (g)"
            table = replace(table, select=sql.select(both, *table.select.columns, *names))
        slot = f"CAST(g AS BIGINT) * {count + 1} + {_bin(names)}"
        found = self._summed(table.derived("tier", *_SIDES, {"slot": slot}), ["slot", "tier"])
        return _by_tier(found, found["slot"])

    @staticmethod
    def _summed(rows: People, keys: list[str], weights: Sequence[str] = _SIDES) -> dict[str, Integers]:
        sums = {name: f"CAST(SUM({name}) AS BIGINT)" for name in weights}
        found = rows.fetch({key: f"CAST({key} AS BIGINT)" for key in keys}, sums, group_by=keys)
        return {name: column.astype(np.int64) for name, column in found.items()}


def weighted_values(
    rows: People, value: int, bounds: tuple[float, float], max_rows: int | None, max_groups: int | None
) -> WeightedValues:
    """`rows` have group numbers. The user's limits scale a person down as they do in a count."""
    ends = (min(max(end, -_FARTHEST), _FARTHEST) for end in bounds)
    sql, people = rows.session.dialect, rows.identity[:-1]
    v = f"CASE WHEN v{value} IS NOT NULL THEN {sql.clamped(f'v{value}', *ends)} END"
    columns = {"g": "CAST(g AS INTEGER)", "v": v}
    if rows.one_each:
        weighted = {"tier": "0", "lower": str(WEIGHT), "upper": "0"}
        return WeightedValues(rows.derived(columns).kept().derived("g", "v", weighted, where="v IS NOT NULL"))

    aggregates, factors = {"n": ("COUNT", "v")}, [sql.double(1)]
    if max_rows:
        aggregates["all_n"] = ("COUNT", "g")
        factors.append(f"{sql.double(max_rows)} / {sql.as_double('all_n')}")
    if max_groups:
        columns["t"] = "CASE WHEN ROW_NUMBER() OVER (PARTITION BY person, g ORDER BY g) = 1 THEN 1 END"
        aggregates["all_t"] = ("COUNT", "t")
        factors.append(f"{sql.double(max_groups)} / {sql.as_double('all_t')}")
    limited = len(factors) > 1
    factor = f"LEAST({', '.join(factors)})" if limited else factors[0]
    # Stored first, so that a person's count and their rows come from one reading of the source.
    stored = rows.derived(*people, columns).kept()
    tier = tier_under("n * factor", sql)
    weights = dict(zip(_SIDES, tier_weights("height", sql), strict=True))
    weights |= {"cut": "(1 - factor)"} if limited else {}
    shares = {
        name: f"CAST(FLOOR({sql.double(WEIGHT)} / GREATEST(n, 1) * {weight}) AS INTEGER)"
        for name, weight in weights.items()
    }
    source = stored.beside_person(
        aggregates,
        ["n", {"factor": factor}],
        ["n", "factor", {"tier": tier}],
        ["n", "factor", "tier", {"height": f"n * factor / POWER({sql.double(RATIO)}, tier)"}],
        [{"tier": "CAST(tier AS SMALLINT)"}, shares],
    )
    return WeightedValues(source.derived("g", "v", "tier", *weights, where="v IS NOT NULL").kept(), limited)


def _bin(edges: Sequence[str], first: int = 0) -> str:
    """A binary search, written out."""
    if not edges:
        return str(first)
    middle = len(edges) // 2
    below, above = _bin(edges[:middle], first), _bin(edges[middle + 1 :], first + middle + 1)
    return f"CASE WHEN v <= {edges[middle]} THEN {below} ELSE {above} END"


def _by_person(found: dict[str, Integers], bins: NDArray[Any], count: int) -> Integers:
    totals = np.zeros(count, np.int64)
    np.add.at(totals, bins, found["lower"] + found["upper"])
    return totals


def _by_tier(found: dict[str, Integers], slots: Integers) -> Totals:
    amounts = np.concatenate([found["lower"], found["upper"]])
    return Totals(
        np.concatenate([slots, slots]),
        np.concatenate([found["tier"], found["tier"] + 1]),
        np.stack([amounts, np.zeros_like(amounts)], axis=1),
    )
