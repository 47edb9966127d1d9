"""Partition selection: the weights by which groups may be named, when the user gives no list of them.

Privacy: someone in t groups gives each WEIGHT / t in L1. In L2 they give each WEIGHT / sqrt(t), or less where
that would add up to over SPREAD times WEIGHT. Both are rounded down, and the float quotient of integers below
2^31 never rounds up to the next integer. `Spender.select` has the rest of the argument.
"""

from dataclasses import field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.dialects.words import whole
from hushstat.privacy.cells import People
from hushstat.privacy.spender import SPREAD, Spender
from hushstat.privacy.totals import WEIGHT, Integers, Norm, Totals
from hushstat.query.expressions import Value
from hushstat.records import record

Key = tuple[Value, ...]

MOST_DOUBLINGS = 8  # of a person's groups, that `headcount` tells apart


@record
class GroupWeights:
    """Of every group in the data, in the engine's order. Only what the spender lets through may leave."""

    _keys: list[NDArray[Any]] = field(repr=False)
    _weights: dict[str, Integers] = field(repr=False)

    def headcount(self) -> Totals:
        """Everyone, in two parts. A person in t groups is in the second by log2(t) / MOST_DOUBLINGS."""
        everyone, second = (self._weights[name].sum() for name in ("l1", "doublings"))
        return Totals(np.array([everyone - second, second]), WEIGHT)

    def light(self, peak: float) -> Totals:
        """The sum of the L1 weights, in which a group's rises up to `peak` people and then falls to nothing.

        Privacy: a group's term moves by no more than its weight does, and is 0 if it has none.
        """
        weights, top = self._weights["l1"], min(int(peak * WEIGHT), 2**60)
        return Totals(np.minimum(weights, 2 * top - weights).clip(0).sum(keepdims=True), WEIGHT)

    def named(
        self, spender: Spender, norm: Norm, epsilon: Fraction, delta: Fraction, more_gaussian: bool
    ) -> tuple[list[NDArray[Any]], Integers, float]:
        """The keys that pass, in the engine's order; their noisy weights; and the threshold in people."""
        totals = Totals(self._weights[norm.name.lower()], WEIGHT + (norm is Norm.L2), norm)
        chosen, noisy, threshold = spender.select(
            "choosing the groups", totals, epsilon, delta, more_gaussian
        )
        return [column[chosen] for column in self._keys], noisy, threshold / WEIGHT


def group_weights(cells: People) -> GroupWeights:
    sql = cells.session.dialect
    if not (cells.reduced or cells.one_each):
        cells = cells.derived(*cells.identity, group_by=cells.identity).kept()
    t, weight = sql.as_double("touched"), sql.double(WEIGHT)
    shares = {"l1": whole(f"{weight} / {t}")}
    if not cells.one_each:
        shares["l2"] = whole(f"{weight} / GREATEST(SQRT({t}), {t} / {SPREAD})")
        shares["doublings"] = whole(
            f"{weight} / {t} * LEAST(LN({t}) / LN({sql.double(2**MOST_DOUBLINGS)}), 1)"
        )
    shared = cells.beside_person({"touched": ("SUM", "1")}, [shares])
    sums = {name: f"CAST(SUM({name}) AS BIGINT)" for name in shares}
    found = shared.fetch(*cells.keys, sums, group_by=cells.keys)
    weights = {name: found[name].astype(np.int64) for name in shares}
    return GroupWeights([found[key] for key in cells.keys], {"doublings": np.zeros(1, np.int64), **weights})
