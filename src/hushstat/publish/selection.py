"""Which groups may be named, when the user gives no list of them."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hushstat.engines.cells import Cells
from hushstat.engines.totals import WEIGHT, selection_weights
from hushstat.kinds import Kind
from hushstat.noise.laplace import selection_threshold
from hushstat.publish.spender import Spender
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys, key_order

Key = tuple[Value, ...]

_LOOK = 0.02
_LEAST, _MOST = 0.1, 0.4


def select_groups(
    spender: Spender, cells: Cells, kinds: Sequence[Kind], delta_part: float, most: int
) -> tuple[list[Key], float]:
    """The selected groups in the order of their keys, and how many people a group needed to be among them."""
    columns, weights = selection_weights(cells)
    delta = spender.delta_left * Fraction(delta_part)
    epsilon = spender.share(_part_needed(spender, weights))
    chosen, noisy = spender.select("choosing the groups", weights, WEIGHT, epsilon, delta)
    keys = zip(*(canonical_keys(c[chosen], kind) for c, kind in zip(columns, kinds, strict=True)), strict=True)
    # The engine's order says something about the data, so ties and the result go by the keys.
    found = sorted(zip(keys, noisy.tolist(), strict=True), key=lambda group: key_order(group[0]))
    if len(found) > most:
        largest = sorted(range(len(found)), key=lambda i: -found[i][1])[:most]
        found = [found[i] for i in sorted(largest)]
    return [key for key, _ in found], selection_threshold(WEIGHT, WEIGHT / epsilon, delta) / WEIGHT


def _part_needed(spender: Spender, weights: np.ndarray) -> float:
    """Spend more on selection only if there are groups that little would miss.

    Privacy: a group scores its weight up to a peak and falls back to zero as fast, so the sum of the scores
    moves by no more than the weights do.
    """
    epsilon = float(spender.cost.epsilon)
    peak = min(int(WEIGHT * (1 + 20 / (_LEAST * epsilon))), 2**60)
    small = np.minimum(weights, 2 * peak - weights).clip(0).sum(keepdims=True)
    people = spender.laplace("looking for small groups", small, WEIGHT, spender.share(_LOOK))[0] / WEIGHT
    return float(np.interp(people * epsilon, [50, 300], [_LEAST, _MOST]))
