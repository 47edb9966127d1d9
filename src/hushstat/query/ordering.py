"""The order of groups, which follows from their keys alone."""

from collections.abc import Hashable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from hushstat.query.expressions import Value
from hushstat.query.keys import value_order


def sorting_order(keys: Sequence[Sequence[Value]]) -> NDArray[np.intp]:
    """The positions that sort groups by their first key, then their second, and so on."""
    return np.lexsort([_ranks(column) for column in reversed(keys)]) if len(keys) else np.arange(1)


def _ranks(column: Sequence[Value]) -> NDArray[np.int64]:
    """Integers in the order of the values."""
    if set(map(type, column)) == {int}:
        with suppress(OverflowError):
            return np.array(column, np.int64)
    rank = {value: i for i, value in enumerate(sorted(dict.fromkeys(column), key=value_order))}
    return np.fromiter(map(rank.__getitem__, column), np.int64, len(column))


def numbered(values: Sequence[Hashable]) -> NDArray[np.int64]:
    """Equal values get one number, counted from 0 in the order in which they first appear."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
