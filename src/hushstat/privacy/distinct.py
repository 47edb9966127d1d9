"""The number of different values in each group, as totals by clipping level.

A person shares their WEIGHT among their (group, value) pairs: a quarter in level 0, and the rest in the two
levels around their number of pairs, so that level times share comes to at least one person for each pair.
A value is filled from the lowest level up until it counts 1, and each level's entry is what it filled, over
its level. So the sum of level * entry is the true count, and values that many people have need low levels.

Privacy: a share s in level j raises that entry by at most s, and can only lower those of higher levels, by
s / RATIO in all. Dividing by the level rounds each entry once, which adds one unit for each entry.
"""

import math

import numpy as np

from hushstat.dialects.words import whole
from hushstat.privacy.bounding import Contribution, Ladder, scaled_cells
from hushstat.privacy.cells import People
from hushstat.privacy.totals import WEIGHT, Norm, Totals

_RATIO = 3
_IN_LEVEL_0 = 0.25


def distinct_totals(rows: People, column: str, groups: int) -> tuple[Totals, Ladder]:
    """By group, level and one slot; and what an entry of one sensitivity is worth at each level."""
    sql, count = rows.session.dialect, 1 if rows.one_each else 12
    pairs = rows.derived(*rows.identity, {"x": column}, where=f"{column} IS NOT NULL")
    if rows.one_each:
        base, shared, shares = 1, pairs, [str(WEIGHT)]
    else:
        base, pairs = 2, pairs.derived("person", "g", "x", group_by=["person", "g", "x"]).kept()
        ladder = Ladder(base * (1 - _IN_LEVEL_0), count, _RATIO)
        shared = scaled_cells(pairs, Contribution(("1",)), ladder, Norm.L1, carried=["x"])
        rest = sql.double(1 - _IN_LEVEL_0)
        shares = [
            f"CASE WHEN rung = {j} THEN lower WHEN rung = {j - 1} THEN upper ELSE 0 END * {rest}"
            for j in range(count)
        ]
        shares[0] += f" + (lower + upper) * {sql.double(_IN_LEVEL_0)}"
        shares = [whole(f"term0 * ({share})") for share in shares]
    levels = [base * _RATIO**j for j in range(count)]
    masses = {
        f"mass{j}": f"CAST(LEAST(SUM({share}), {WEIGHT}) AS BIGINT) * {level}"
        for j, (share, level) in enumerate(zip(shares, levels, strict=True))
    }
    names = list(masses)
    filled = {
        name: f"CAST(SUM(LEAST({' + '.join(names[: j + 1])}, {WEIGHT})) AS BIGINT)"
        for j, name in enumerate(names)
    }
    found = shared.derived("g", masses, group_by=["g", "x"]).fetch("g", filled, group_by=["g"])
    upto = np.zeros((groups, count), np.int64)
    upto[found["g"].astype(np.int64)] = np.column_stack([found[name].astype(np.int64) for name in names])
    exact = np.diff(upto, prepend=0) // levels
    sensitivity = WEIGHT if rows.one_each else math.ceil(WEIGHT * (1 + 1 / _RATIO)) + exact.size
    return Totals(exact[:, :, None], sensitivity), Ladder(base * sensitivity / WEIGHT, count, _RATIO)
