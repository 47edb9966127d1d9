"""Which readings are sent, when a worker has more than the campaign takes."""

import numpy as np
from numpy.typing import NDArray

from hushstat.crowd.arrays import Ints
from hushstat.noise.entropy import random_bytes


def random_subset(group: Ints, allowed: Ints) -> Ints:
    """The positions of at most allowed[g] readings of each group g. It is not shown the values."""
    counts = np.bincount(group, minlength=len(allowed))
    if (counts <= allowed).all():
        return np.arange(len(group))
    ranks = np.arange(len(group)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(shuffled(group)[ranks < np.repeat(allowed, counts)])


def shuffled(group: Ints) -> Ints:
    """An order by group, and then at random. A tie must not fall back on one that may follow the values."""
    shift = np.uint64(int(group.max(initial=1)).bit_length() or 1)
    tickets = group.astype(np.uint64) << (np.uint64(64) - shift) | _random_words(len(group)) >> shift
    order = np.argsort(tickets)
    while (ties := np.flatnonzero(np.diff(tickets[order]) == 0)).size:
        tied = order[np.union1d(ties, ties + 1)]
        tickets[tied] ^= _random_words(len(tied)) >> shift
        order = np.argsort(tickets)
    return order


def _random_words(size: int) -> NDArray[np.uint64]:
    return random_bytes(8 * size).view(np.uint64)
