"""Which groups may be named, when the user gives no list of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hushstat.estimate.pooling import Estimate
from hushstat.kinds import Kind
from hushstat.privacy.cells import Cells
from hushstat.privacy.spender import Integers, Spender, selection_threshold
from hushstat.privacy.tiers import WEIGHT, selection_weights
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys
from hushstat.query.ordering import sorting_order

Key = tuple[Value, ...]

_LOOK = 0.02
_LEAST, _MOST = 0.1, 0.45


@dataclass(frozen=True)
class Selected:
    groups: list[Key]  # in the order of their keys
    weights: Estimate  # in people, each shared among their groups
    threshold: float


def select_groups(
    spender: Spender, cells: Cells, kinds: Sequence[Kind], delta_part: float, most: int
) -> Selected:
    columns, weights = selection_weights(cells)
    delta = spender.delta_left * Fraction(delta_part)
    epsilon = spender.share(_part_needed(spender, weights))
    chosen, noisy = spender.select("choosing the groups", weights, WEIGHT, epsilon, delta)
    keys = [canonical_keys(column[chosen], kind) for column, kind in zip(columns, kinds, strict=True)]
    # The engine's order says something about the data, so ties and the result go by the keys.
    order = sorting_order(keys)
    order = order[np.sort(np.argsort(-noisy[order], kind="stable")[:most])]
    groups = list(zip(*keys, strict=True))
    return Selected(
        [groups[i] for i in order.tolist()],
        Estimate(noisy[order] / WEIGHT, np.full(len(order), float(2 / epsilon**2))),
        selection_threshold(WEIGHT, epsilon, delta) / WEIGHT,
    )


def _part_needed(spender: Spender, weights: Integers) -> float:
    """Spend more on selection only if there are groups that little would miss.

    Privacy: a group scores its weight up to a peak and falls back to zero as fast, so the sum of the scores
    moves by no more than the weights do.
    """
    epsilon = float(spender.cost.epsilon)
    peak = min(int(WEIGHT * (2 + 11 / (_LEAST * epsilon))), 2**60)
    small = np.minimum(weights, 2 * peak - weights).clip(0).sum(keepdims=True)
    people = spender.laplace("looking for small groups", small, WEIGHT, spender.share(_LOOK))[0] / WEIGHT
    return float(np.interp(people * epsilon, [60, 200], [_LEAST, _MOST]))
