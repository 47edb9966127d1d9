"""Groups that differ in one key only, such as the years of a city, often hold the same people."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.query.expressions import Value
from hushstat.records import record


@record
class Families:
    family: NDArray[np.intp]  # of each group
    member: NDArray[np.intp]  # its value of the key in which a family's groups differ

    def summed(self, by_group: Floats) -> Floats:
        order = np.argsort(self.family, kind="stable")
        starts = np.flatnonzero(np.diff(self.family[order], prepend=-1))
        return np.add.reduceat(by_group[order], starts)

    def shares(self, sizes: Floats) -> Floats:
        """Each group's part of its family, if all families were split alike."""
        usual = (np.bincount(self.member, sizes) / np.bincount(self.member))[self.member]
        shares: Floats = usual / self.summed(usual)[self.family]
        return shares


def families_of(keys: Sequence[Sequence[Value]]) -> Families | None:
    """From the columns of keys. Members differ in the key that has the fewest values."""
    codes = [column for column in map(_coded, keys if len(keys) > 1 else ()) if column.any()]
    if len(codes) < 2:
        return None
    member, *others = sorted(codes, key=lambda column: int(column.max()))
    family = others[0]
    for other in others[1:]:
        family = np.unique(family * (other.max() + 1) + other, return_inverse=True)[1]
    return Families(family, member) if len(family) > 1.5 * (family.max() + 1) else None


def _coded(column: Sequence[Value]) -> NDArray[np.intp]:
    codes = {value: code for code, value in enumerate(dict.fromkeys(column))}
    return np.fromiter(map(codes.__getitem__, column), np.intp, len(column))
