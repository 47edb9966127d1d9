"""Columns between Python lists and the arrays of `Session`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def fetched(values: Sequence[Any], is_bigint: bool) -> NDArray[Any]:
    is_int64 = is_bigint and None not in values
    return np.fromiter(values, np.int64 if is_int64 else object, len(values))


def as_list(values: Sequence[Any] | NDArray[Any]) -> list[Any]:
    return list(values.tolist() if isinstance(values, np.ndarray) else values)
