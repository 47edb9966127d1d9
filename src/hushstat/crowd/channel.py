"""The one mechanism: a table of integer weights, with its exact privacy check and its exact sampler.

A reading on level i is sent as column j with probability weights[i, j] / total. If every row has the same
total, the ratio of two readings' probabilities for a column is the ratio of two weights in that column. So
the table is epsilon-private exactly when no column's largest weight exceeds e^epsilon times its smallest.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushstat.errors import InputError
from hushstat.noise.entropy import uniform_below

MICRO = 10**6  # epsilons are whole millionths, so that they add up exactly in any language
MAX_LEVELS = 1024
MAX_COLUMNS = 4096
MAX_TOTAL = 2**53 - 1  # exact in JavaScript, and MAX_LEVELS rows laid end to end fit in an int64
ONE = 2**80
SPANS = 2048


def exp_floor(micro_epsilon: int) -> int:
    """At most e^epsilon * ONE: the series has only positive terms, and each is rounded down."""
    micro_epsilon = min(micro_epsilon, 40 * MICRO)  # e^40 is above any ratio of two weights
    total, term, k = 0, ONE, 0
    while term:
        total += term
        k += 1
        term = term * micro_epsilon // (MICRO * k)
    return total


class Channel:
    """A table that passed the check. There is no other way to make one, so nothing unchecked is sampled."""

    def __init__(self, weights: ArrayLike, micro_epsilon: int) -> None:
        table = _integer_table(weights)
        totals = {sum(row) for row in table.tolist()}  # Python integers cannot wrap
        if len(totals) != 1:
            raise InputError("The channel is not private: its rows do not all have the same sum.")
        self.total: int = totals.pop()
        if not 0 < self.total <= MAX_TOTAL:
            raise InputError("Each row of the channel must add up to between 1 and 2^53 - 1.")
        bound = exp_floor(micro_epsilon)
        extremes = zip(table.max(axis=0).tolist(), table.min(axis=0).tolist(), strict=True)
        for column, (largest, smallest) in enumerate(extremes):
            if smallest == 0 or largest * ONE > smallest * bound:
                raise InputError(
                    f"The channel is not private at epsilon {micro_epsilon / MICRO:g}: column {column} has "
                    f"weights from {smallest} to {largest}."
                )
        table.flags.writeable = False
        self.weights = table
        self.levels, self.columns = table.shape
        self._ends = np.cumsum(table)

    def sample(self, levels: NDArray[np.int64]) -> NDArray[np.int64]:
        """One column for each level, drawn with fresh entropy from the operating system."""
        return self.column_at(levels, uniform_below(self.total, len(levels)))

    def column_at(self, levels: NDArray[np.int64], draws: NDArray[np.int64]) -> NDArray[np.int64]:
        """Of the draws 0 .. total - 1, exactly weights[level, j] give column j."""
        rows = self.levels
        check_levels(levels, rows)
        if len(levels) < rows * SPANS:
            return self._search(levels, draws)
        # The column rises with the draw, so a span of draws whose ends share a column needs no search.
        shift = (self.total // SPANS).bit_length()
        edges = np.minimum(np.arange(SPANS + 1) << shift, self.total - 1)
        ends = self._search(np.arange(rows)[:, None], edges)
        known = np.where(ends[:, :-1] == ends[:, 1:], ends[:, 1:], -1).astype(np.int16)
        columns = known.take(levels * SPANS + (draws >> shift)).astype(np.int64)
        rest = np.flatnonzero(columns < 0)
        columns[rest] = self._search(levels[rest], draws[rest])
        return columns

    def _search(self, levels: NDArray[np.int64], draws: NDArray[np.int64]) -> NDArray[np.int64]:
        cells = np.searchsorted(self._ends, levels * self.total + draws, side="right")
        return np.asarray(cells - levels * self.weights.shape[1], np.int64)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """For inference only: sampling never touches a float."""
        return self.weights / self.total

    def expected(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """The chance of each column, given the share of readings on each level (along the last axis)."""
        return shares @ self.probabilities

    def likelihood_sums(self, by_column: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each level i, the sum over columns j of by_column[j] P(j | i)."""
        return by_column @ self.probabilities.T


def check_levels(levels: NDArray[np.int64], count: int) -> None:
    if len(levels) and not 0 <= levels.min() <= levels.max() < count:
        raise InputError(f"A level must be between 0 and {count - 1}.")


def _integer_table(weights: ArrayLike) -> NDArray[np.int64]:
    try:
        table = np.array(weights)
    except ValueError:
        raise InputError("The channel's rows must all have the same length.") from None
    if table.ndim != 2 or table.dtype.kind != "i" or (table < 0).any():
        raise InputError("The channel must be a table of whole numbers, none of them negative.")
    if not (2 <= table.shape[0] <= MAX_LEVELS and table.shape[1] <= MAX_COLUMNS):
        raise InputError(f"The channel must have 2 to {MAX_LEVELS} rows and at most {MAX_COLUMNS} columns.")
    return table.astype(np.int64)
