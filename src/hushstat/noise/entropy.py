"""Random integers from the operating system. Nothing is buffered, so nothing survives a fork."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray


def random_bytes(size: int) -> NDArray[np.uint8]:
    return np.frombuffer(os.urandom(size), dtype=np.uint8)


def random_bits(size: int) -> NDArray[np.bool_]:
    return np.unpackbits(random_bytes(-(-size // 8)), count=size).view(np.bool_)


def uniform_below(bound: int, size: int) -> NDArray[np.int64]:
    """Exactly uniform integers in [0, bound), for a bound up to 2**63."""
    if not 1 <= bound <= 2**63:
        raise ValueError("The bound must be from 1 to 2**63.")
    return narrow_uniform_below(bound, size).astype(np.int64)


def narrow_uniform_below(bound: int, size: int) -> NDArray[np.unsignedinteger[Any]]:
    """Each value owns the same number of words. A word that is left over is drawn again."""
    width = next(width for width in (1, 2, 4, 8) if bound < 256**width)
    words_per_value = (256**width - 1) // bound
    values: NDArray[np.unsignedinteger[Any]] = random_bytes(size * width).view(f"u{width}") // words_per_value
    left_over = (values >= bound).nonzero()[0]
    if left_over.size:
        values[left_over] = narrow_uniform_below(bound, left_over.size)
    return values
