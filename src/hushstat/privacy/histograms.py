"""Histograms of one value, for quantiles. People are scaled once, and each histogram is then one pass.

Privacy: `scaled_cells` shares a person's WEIGHT among their rows and two clipping levels, and each share is
rounded down. Every share, or a smaller part of it, goes to exactly one entry of a histogram. So one person
moves a histogram by at most WEIGHT in L1, wherever its edges and limits are.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hushstat.dialects.words import whole
from hushstat.estimate.figures import Floats
from hushstat.kinds import Kind
from hushstat.privacy.bounding import Contribution, Ladder, scaled_cells
from hushstat.privacy.cells import People
from hushstat.privacy.totals import WEIGHT, Integers, Norm, Totals
from hushstat.records import record

_POWERS = 480  # of 4, on each side of 1
# The quarter keeps round numbers off the edges, where engines could round a logarithm differently.
_SIZES = 4.0 ** (np.arange(-_POWERS, _POWERS + 1) + 0.25)
MAGNITUDE_EDGES = np.concatenate([-_SIZES[::-1], _SIZES])  # the middle bin holds zero
STEPS = (1.0, 0.1, 0.01, 0.0)  # what a value is a multiple of; the last is for all other values
LEVELS_BEYOND = 10  # that are counted above a group's limit; the last takes in all higher ones


@record
class ScaledValues:
    """Columns: group `g`, value `v`, and the row's shares `lower` at level `rung` and `upper` at the next."""

    rows: People
    ladder: Ladder
    limited: bool  # by the user, who leaves `kept` of the row's person

    def magnitudes(self) -> Totals:
        """All groups together, by the bins between MAGNITUDE_EDGES and by STEPS."""
        sql, bins = self.rows.session.dialect, len(MAGNITUDE_EDGES) - 1
        power = f"FLOOR(LN(ABS(v)) * {sql.double(1 / math.log(4))} + {sql.double(_POWERS + 0.75)})"
        size = f"CASE WHEN ABS(v) < {sql.double(_SIZES[0])} THEN 0 ELSE {whole(f'SIGN(v) * {power}')} END"
        cents = f"CASE WHEN ABS(v) < {sql.double(1e10)} THEN ABS(v) * 100 ELSE {sql.double(0.5)} END"
        step = (
            f"CASE WHEN ABS(cents - nearest) > nearest * {sql.double(1e-14)} THEN 3 "
            "WHEN nearest % 100 = 0 THEN 0 WHEN nearest % 10 = 0 THEN 1 ELSE 2 END"
        )
        rows = self.rows.derived("lower", "upper", {"size": size, "cents": cents})
        rows = rows.derived(*rows.select.columns, {"nearest": whole(f"cents + {sql.double(0.5)}")})
        slot = f"(size + {bins // 2}) * {len(STEPS)} + {step}"
        return Totals(_summed(rows, slot, ["lower + upper"], (bins, len(STEPS)))[0], WEIGHT)

    def sizes(self) -> Totals:
        """People by clipping level: the part of them that the user's limits leave, and the part they take."""
        parts = ("kept", "(1 - kept)")
        amounts = [
            amount
            for side in ("lower", "upper")
            for amount in ([whole(f"{side} * {part}") for part in parts] if self.limited else [side, "0"])
        ]
        lower, upper = np.reshape(_summed(self.rows, "rung", amounts, (self.ladder.count,)), (2, 2, -1))
        lower[:, 1:] += upper[:, :-1]
        return Totals(lower.T.copy(), WEIGHT)

    def pooled(self, edges: Floats) -> Totals:
        """All groups together. Bin i ends with edge i, and the last is open."""
        slot = _bin([self.rows.session.dialect.double(edge) for edge in edges])
        return Totals(_summed(self.rows, slot, ["lower + upper"], (len(edges) + 1,))[0], WEIGHT)

    def by_group(self, edges: Floats, limits: Integers) -> Totals:
        """With a row of edges and a level of the ladder for each group.

        Rows up to that level go to the bins, in units of it. Higher levels follow, each in one entry. The
        result lists the `entries_in_use`, since noise for the others would take most of the time.
        """
        return Totals(self._by_group(edges, limits)[self.entries_in_use(edges)], WEIGHT)

    def entries_in_use(self, edges: Floats) -> NDArray[np.bool_]:
        """By group and entry. An infinite edge starts no bin."""
        beyond = LEVELS_BEYOND * (self.ladder.count > 1)
        return np.pad(np.isfinite(edges), ((0, 0), (1, beyond)), constant_values=True)

    def _by_group(self, edges: Floats, limits: Integers) -> Integers:
        session, sql = self.rows.session, self.rows.session.dialect
        table = np.column_stack([edges.clip(*MAGNITUDE_EDGES[[0, -1]]), limits])
        # If most groups have the same row, it is written into the query, and only the others are looked up.
        usual = np.median(table[:: 1 + len(table) // 1001], axis=0)
        own = np.flatnonzero((table != usual).any(axis=1))
        if own.size < len(table) / 2:
            exact = self._binned(self.rows, [sql.double(one) for one in usual], len(table))
            if not own.size:
                return exact
        else:
            own, exact = np.arange(len(table)), None
        columns = {f"e{i}": (Kind.NUMBER, one) for i, one in enumerate(table[own].T)}
        listed = session.upload(
            {"g": (Kind.INTEGER, own), "place": (Kind.INTEGER, np.arange(own.size)), **columns}
        )
        same = " = ".join(sql.coded(f"{side}.g", Kind.INTEGER) for side in ("source", "listed"))
        both = f"{self.rows.select.aliased('source')} JOIN {listed.aliased('listed')} ON {same}"
        joined = sql.select(both, {"g": "place"}, "v", "rung", "lower", "upper", *columns)
        looked_up = self._binned(replace(self.rows, select=joined), list(columns), own.size)
        if exact is None:
            return looked_up
        exact[own] = looked_up  # Privacy: replaced and not added, so each row still counts once
        return exact

    def _binned(self, rows: People, cuts: Sequence[str], groups: int) -> Integers:
        """`cuts` are SQL for a row's edges, and last for its group's limit."""
        *edges, limit = cuts
        bins, ratio = len(edges) + 1, rows.session.dialect.double(self.ladder.ratio)
        if self.ladder.count == 1:
            return _summed(rows, f"CAST(g AS BIGINT) * {bins} + {_bin(edges)}", ["lower"], (groups, bins))[0]
        width = bins + LEVELS_BEYOND
        rows = rows.derived(
            "g", "lower", "upper", {"bin": _bin(edges), "above": f"rung - CAST({limit} AS INTEGER)"}
        )
        entry = f"CASE WHEN above > 0 THEN {bins - 1} + LEAST(above, {LEVELS_BEYOND}) ELSE bin END"
        within = whole(f"(lower + upper * {ratio}) * POWER({ratio}, above)")  # at most lower + upper
        amounts = [
            f"CASE WHEN above < 0 THEN {within} ELSE lower END",
            "CASE WHEN above < 0 THEN 0 ELSE upper END",
        ]
        exact, higher = _summed(rows, f"CAST(g AS BIGINT) * {width} + {entry}", amounts, (groups, width))
        # An upper share that is over the limit belongs one level above its row's entry.
        exact[:, bins] += higher[:, :bins].sum(axis=1)
        exact[:, bins + 1 :] += higher[:, bins:-1]
        exact[:, -1] += higher[:, -1]
        return exact


def scaled_values(
    rows: People, value: str, amount: str, ladder: Ladder, limits: Mapping[str, float]
) -> ScaledValues:
    """`rows` have group numbers. A row with a `value` counts for `amount`."""
    if not rows.one_each:  # so that a person's size and their rows come from one reading of the source
        rows = rows.kept()
    sql, farthest = rows.session.dialect, float(_SIZES[-1] / 2)
    clamped = {"v": f"CASE WHEN {value} IS NOT NULL THEN {sql.clamped(value, -farthest, farthest)} END"}
    counted = Contribution(
        (f"CASE WHEN v IS NULL THEN 0 ELSE {amount} END",), prepared=(clamped,), limits=limits
    )
    scaled = scaled_cells(rows, counted, ladder, Norm.L1, carried=["v"])
    shares = {"lower": "lower", "upper": "upper" if ladder.count > 1 else "0"}
    # A row without a value has no share. Filtering it out would make DuckDB join from the larger side.
    stored = scaled.derived(
        {"g": "CAST(g AS INTEGER)", "v": "COALESCE(v, 0)", "rung": "CAST(rung AS SMALLINT)"},
        {"kept": sql.clamped("kept", 0, 1)} if limits else {},
        {side: f"CAST({whole(f'term0 * {factor}')} AS INTEGER)" for side, factor in shares.items()},
    )
    return ScaledValues(stored.kept(), ladder, bool(limits))


def _summed(rows: People, slot: str, amounts: Sequence[str], shape: tuple[int, ...]) -> list[Integers]:
    """For each amount an array, to which each row adds it at the flat position `slot`."""
    named = {f"amount{i}": amount for i, amount in enumerate(amounts)}
    sums = {name: f"CAST(SUM({name}) AS BIGINT)" for name in named}
    found = rows.derived({"slot": f"CAST({slot} AS BIGINT)"}, named).fetch("slot", sums, group_by=["slot"])
    arrays = [np.zeros(shape, np.int64) for _ in named]
    for array, name in zip(arrays, named, strict=True):
        array.put(found["slot"].astype(np.int64), found[name].astype(np.int64))
    return arrays


def _bin(edges: Sequence[str], first: int = 0) -> str:
    """A binary search, written out."""
    if not edges:
        return str(first)
    middle = len(edges) // 2
    below, above = _bin(edges[:middle], first), _bin(edges[middle + 1 :], first + middle + 1)
    return f"CASE WHEN v <= {edges[middle]} THEN {below} ELSE {above} END"
