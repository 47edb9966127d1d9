"""Exact totals, sealed with the most that one person can move them."""

from dataclasses import field, replace
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from hushstat.records import record

Integers = NDArray[np.int64]

WEIGHT = 2**30  # one person, in the units of a total


class Norm(Enum):
    L1 = 1  # gets Laplace noise
    L2 = 2  # gets Gaussian noise


@record
class Totals:
    """Adding or removing one person moves the array by at most `sensitivity`, in this `norm`.

    Only this package makes totals, and only the spender reads them.
    """

    _exact: Integers = field(repr=False)
    sensitivity: int
    norm: Norm = Norm.L1

    def __post_init__(self) -> None:
        if self._exact.dtype != np.int64:
            raise TypeError("Noise is added to 64-bit integers only.")

    def summed(self, *axes: int) -> "Totals":
        """Privacy: adding entries together cannot lengthen a move in L1, though it can in L2."""
        if self.norm is not Norm.L1:
            raise ValueError("Only totals that are bounded in L1 can be added together.")
        return replace(self, _exact=np.atleast_1d(self._exact.sum(axis=axes)))

    def capped(self, people: float) -> "Totals":
        """Privacy: an entry that is cut off at so many people moves by no more than it did before."""
        return replace(self, _exact=np.minimum(self._exact, min(int(people * self.sensitivity), 2**60)))

    def with_groups_as(self, shape: tuple[int, ...]) -> "Totals":
        """The same entries, with the first dimension split into several."""
        return replace(self, _exact=self._exact.reshape(*shape, *self._exact.shape[1:]))

    def in_l2(self) -> "Totals":
        """Privacy: no move is longer in L2 than in L1."""
        return replace(self, norm=Norm.L2)
