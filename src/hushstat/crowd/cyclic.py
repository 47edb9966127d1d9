"""A channel too large to write out: each row of its table is the row above, turned by one column.

Level i has the weight `high` in the columns (i + offset) mod size, and `low` in all others. So all rows have
the same sum, every weight is `high` or `low`, and the table is epsilon-private if high <= e^epsilon * low.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.channel import MAX_TOTAL, MICRO, ONE, check_levels, exp_floor
from hushstat.crowd.names import whole_number
from hushstat.errors import InputError
from hushstat.noise.entropy import uniform_below

MAX_SIZE = 2**21


class CyclicChannel:
    """One that passed the check. There is no other way to make one, so nothing unchecked is sampled."""

    def __init__(
        self, levels: int, micro_epsilon: int, *, size: int, offsets: ArrayLike, high: int, low: int
    ) -> None:
        self.levels, self.columns = levels, whole_number(size, "The channel's size", MAX_SIZE)
        self.high, self.low = (whole_number(x, "A channel's weight", MAX_TOTAL) for x in (high, low))
        listed = np.array(offsets)
        if not 2 <= levels <= self.columns:
            raise InputError("The channel must have at least two levels, and a column for each.")
        if listed.ndim != 1 or listed.dtype.kind != "i" or not 0 <= listed.min() <= listed.max() < size:
            raise InputError("The channel's offsets must be whole numbers below its size.")
        if (np.diff(listed) <= 0).any():
            raise InputError("The channel is not private: its offsets must rise, with none repeated.")
        if self.high < self.low or self.high * ONE > self.low * exp_floor(micro_epsilon):
            raise InputError(
                f"The channel is not private at epsilon {micro_epsilon / MICRO:g}: it has the weights {low} "
                f"and {high}."
            )
        self.offsets: Ints = listed.astype(np.int64)
        self.offsets.flags.writeable = False
        self.total = self.columns * self.low + len(listed) * (self.high - self.low)
        if self.total > MAX_TOTAL:
            raise InputError("Each row of the channel must add up to between 1 and 2^53 - 1.")

    def to_dict(self) -> dict[str, Any]:
        return {"size": self.columns, "offsets": self.offsets.tolist(), "high": self.high, "low": self.low}

    def sample(self, levels: Ints) -> Ints:
        """One column for each level, drawn with fresh entropy from the operating system."""
        return self.column_at(levels, uniform_below(self.total, len(levels)))

    def column_at(self, levels: Ints, draws: Ints) -> Ints:
        """Every column owns `low` of the draws 0 .. total - 1, and a favoured one `high - low` more."""
        check_levels(levels, self.levels)
        beyond = draws - self.columns * self.low
        offsets = self.offsets.take(beyond // max(self.high - self.low, 1), mode="clip")
        return np.where(beyond < 0, draws // self.low, (levels + offsets) % self.columns)

    # The rest is for inference.

    @property
    def weights(self) -> Ints:
        """The whole table. Avoid it when there are thousands of levels."""
        return self._first_row[(np.arange(self.columns) - np.arange(self.levels)[:, None]) % self.columns]

    @property
    def probabilities(self) -> Floats:
        return self.weights / self.total

    def favouring(self, columns: Ints) -> Ints:
        """For each column, the levels that favour it. One of `levels` or more stands for none."""
        return (columns[:, None] - self.offsets) % self.columns

    def expected(self, shares: Floats) -> Floats:
        """The chance of each column, given the share of readings on each level (along the last axis)."""
        return np.fft.irfft(np.fft.rfft(shares, self.columns) * self._spectrum, self.columns)

    def likelihood_sums(self, by_column: Floats) -> Floats:
        """For each level i, the sum over columns j of by_column[j] P(j | i)."""
        return np.fft.irfft(np.fft.rfft(by_column) * self._spectrum.conj(), self.columns)[..., : self.levels]

    def favoured_sums(self, by_column: Floats) -> Floats:
        """For each level, the plain sum over the columns that it favours."""
        everywhere = self.low * by_column.sum(axis=-1, keepdims=True, dtype=np.float64)
        sums = self.likelihood_sums(by_column.astype(np.float64)) * self.total - everywhere
        return np.asarray(sums / max(self.high - self.low, 1))

    @cached_property
    def _first_row(self) -> Ints:
        row = np.full(self.columns, self.low, np.int64)
        row[self.offsets] = self.high
        return row

    @cached_property
    def _spectrum(self) -> Any:
        return np.fft.rfft(self._first_row / self.total)


def share_error(levels: int, size: int, favoured: int, ratio: float) -> float:
    """The summed variance of the unbiased estimates of all levels' shares, from one report.

    It holds if the offsets are a difference set: any two levels then share the same number of favoured
    columns. A report lands in a level's favoured columns with chance p from that level, and q from another.
    """
    shared, total = favoured * (favoured - 1) / (size - 1), size + favoured * (ratio - 1)
    p, q = favoured * ratio / total, (favoured + shared * (ratio - 1)) / total
    return (p * (1 - p) + (levels - 1) * q * (1 - q)) / (p - q) ** 2
