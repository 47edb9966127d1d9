"""Histograms of one value, for quantiles. People are scaled once, and each histogram is then one pass.

Privacy: `scaled_cells` shares a person's WEIGHT among their rows and two clipping levels, and each share is
rounded down. Every share, or a smaller part of it, goes to exactly one entry of a histogram. So one person
moves a histogram by at most WEIGHT in L1, wherever its edges and limits are.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushstat.dialects.words import whole
from hushstat.estimate.figures import Floats
from hushstat.kinds import Kind
from hushstat.privacy.bounding import Contribution, Ladder, scaled_cells
from hushstat.privacy.cells import People
from hushstat.privacy.totals import WEIGHT, Integers, Norm, Totals

_POWERS = 480  # of 4, on each side of 1
# The quarter keeps round numbers off the edges, where engines could round a logarithm differently.
_SIZES = 4.0 ** (np.arange(-_POWERS, _POWERS + 1) + 0.25)
MAGNITUDE_EDGES = np.concatenate([-_SIZES[::-1], _SIZES])  # the middle bin holds zero
STEPS = (1.0, 0.1, 0.01, 0.0)  # what a value is a multiple of; the last is for all other values
LEVELS_BEYOND = 10  # that are counted above a group's limit; the last takes in all higher ones


@dataclass(frozen=True)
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
        return _summed(rows, [(slot, "lower + upper")], (bins, len(STEPS)))

    def sizes(self) -> Totals:
        """People by clipping level: the part of them that the user's limits leave, and the part they take."""
        terms = [
            (f"(rung + {up}) * 2 + {i}", whole(f"{side} * {part}"))
            for up, side in enumerate(("lower", "upper"))
            for i, part in enumerate(("kept", "(1 - kept)"))
        ]
        return _summed(self.rows, terms, (self.ladder.count, 2))

    def pooled(self, edges: Floats) -> Totals:
        """All groups together. Bin i ends with edge i, and the last is open."""
        slot = _bin([self.rows.session.dialect.double(edge) for edge in edges])
        return _summed(self.rows, [(slot, "lower + upper")], (len(edges) + 1,))

    def by_group(self, edges: Floats, limits: Integers) -> Totals:
        """With a row of edges and a level of the ladder for each group.

        Rows up to that level go to the bins, in units of it. Higher levels follow, each in one entry.
        """
        rows, sql, (groups, count) = self.rows, self.rows.session.dialect, edges.shape
        table = np.column_stack([edges.clip(*MAGNITUDE_EDGES[[0, -1]]), limits])
        # Only the groups that differ from the commonest row are sent to the engine.
        _, firsts, repeats = np.unique(np.arcsinh(table).sum(axis=1), return_index=True, return_counts=True)
        usual = table[firsts[repeats.argmax()]]
        slot, top = _bin([sql.double(edge) for edge in usual[:-1]]), str(int(usual[-1]))
        if (own := np.flatnonzero((table != usual).any(axis=1))).size:
            columns = {f"e{i}": (Kind.NUMBER, one) for i, one in enumerate(table[own].T)}
            listed = rows.session.upload({"g": (Kind.INTEGER, own), **columns}).aliased("listed")
            both = f"{rows.select.aliased('source')} LEFT JOIN {listed} USING (g)"
            rows = replace(rows, select=sql.select(both, *rows.select.columns, *columns))
            *cuts, last = columns
            slot, top = (
                f"CASE WHEN {last} IS NULL THEN {slot} ELSE {_bin(cuts)} END",
                f"COALESCE({last}, {top})",
            )
        width = count + 1 + LEVELS_BEYOND * (self.ladder.count > 1)
        placed = {"start": f"CAST(g AS BIGINT) * {width}", "bin": slot, "above": whole(f"rung - {top}")}
        terms = [
            (
                f"start + CASE WHEN {above} > 0 THEN {count} + LEAST({above}, {LEVELS_BEYOND}) ELSE bin END",
                whole(f"{side} * POWER({sql.double(self.ladder.ratio)}, LEAST({above}, 0))")
                if self.ladder.count > 1
                else side,
            )
            for side, above in (("lower", "above"), ("upper", "above + 1"))[: self.ladder.count]
        ]
        return _summed(rows.derived("lower", "upper", placed), terms, (groups, width))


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
    stored = scaled.derived(
        {"g": "CAST(g AS INTEGER)", "v": "v", "rung": "CAST(rung AS SMALLINT)"},
        {"kept": sql.clamped("kept", 0, 1) if limits else "1"},
        {side: f"CAST({whole(f'term0 * {factor}')} AS INTEGER)" for side, factor in shares.items()},
        where="v IS NOT NULL",
    )
    return ScaledValues(stored.kept(), ladder, bool(limits))


def _summed(rows: People, terms: Sequence[tuple[str, str]], shape: tuple[int, ...]) -> Totals:
    """Each row adds each term's amount to that term's slot in the flattened totals."""
    slots = {f"slot{i}": f"CAST({slot} AS BIGINT)" for i, (slot, _) in enumerate(terms)}
    amounts = {f"amount{i}": amount for i, (_, amount) in enumerate(terms)}
    sums = {name: f"CAST(SUM({name}) AS BIGINT)" for name in amounts}
    found = rows.derived(slots, amounts).fetch(*slots, sums, group_by=list(slots))
    exact = np.zeros(math.prod(shape), np.int64)
    for slot, amount in zip(slots, amounts, strict=True):
        np.add.at(exact, found[slot].astype(np.int64), found[amount].astype(np.int64))
    return Totals(exact.reshape(shape), WEIGHT)


def _bin(edges: Sequence[str], first: int = 0) -> str:
    """A binary search, written out."""
    if not edges:
        return str(first)
    middle = len(edges) // 2
    below, above = _bin(edges[:middle], first), _bin(edges[middle + 1 :], first + middle + 1)
    return f"CASE WHEN v <= {edges[middle]} THEN {below} ELSE {above} END"
