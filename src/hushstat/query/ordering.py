"""The order of groups, which follows from their keys alone."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hushstat.query.expressions import Value
from hushstat.query.keys import value_order

V = TypeVar("V", bound=Value)
_Order = Callable[[Any], Any]


def sorting_order(keys: Sequence[Sequence[Value]]) -> NDArray[np.intp]:
    """The positions that sort groups by their first key, then their second, and so on."""
    return np.lexsort([_ranks(column) for column in reversed(keys)]) if len(keys) else np.arange(1)


def distinct_sorted(keys: Sequence[Sequence[V]], order: _Order = value_order) -> list[list[V]]:
    """The same columns with each group once, sorted by the `order` of its values."""
    if not keys:
        return []
    ranks = np.array([_ranks(column, order) for column in reversed(keys)])
    rows = np.lexsort(ranks)
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (ranks[:, rows[1:]] != ranks[:, rows[:-1]]).any(axis=0)
    return [np.fromiter(column, object, len(column))[rows[is_new]].tolist() for column in keys]


def _ranks(column: Sequence[Value], order: _Order = value_order) -> NDArray[np.int64]:
    """Integers in the order of the values."""
    if order is value_order and set(map(type, column)) == {int}:
        with suppress(OverflowError):
            return np.array(column, np.int64)
    if order is value_order and set(map(type, column)) <= {int, float, type(None)}:
        # By sorting, since numbers can be chosen to crowd a dict.
        values = np.fromiter(column, object, len(column))
        ranks, known = np.full(len(column), len(column), np.int64), np.not_equal(values, np.array(None))
        ranks[known] = np.unique(values[known], return_inverse=True)[1]
        return ranks
    rank = {value: i for i, value in enumerate(sorted(dict.fromkeys(column), key=order))}
    return np.fromiter(map(rank.__getitem__, column), np.int64, len(column))


def numbered(values: Sequence[Hashable]) -> NDArray[np.int64]:
    """Equal values get one number, counted from 0 in the order in which they first appear."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
