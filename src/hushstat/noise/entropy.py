"""Random integers from the operating system. Nothing is buffered, so nothing survives a fork."""

import os

import numpy as np
from numpy.typing import NDArray


def random_words(size: int) -> NDArray[np.uint64]:
    return np.frombuffer(os.urandom(8 * size), dtype=np.uint64)


def uniform_below(bound: int, size: int) -> NDArray[np.int64]:
    """Exactly uniform integers in [0, bound), for a bound up to 2**63."""
    mask = np.uint64((1 << (bound - 1).bit_length()) - 1)
    values = random_words(size) & mask
    rejected = np.flatnonzero(values >= bound)
    while rejected.size:
        values[rejected] = random_words(rejected.size) & mask
        rejected = rejected[values[rejected] >= bound]
    return values.astype(np.int64)
