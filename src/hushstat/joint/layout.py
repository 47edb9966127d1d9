"""Where each group stands in a table's array, and the rows with their positions in place of their keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from hushstat.compile.groups import with_positions
from hushstat.joint.marginals import Axes, spread
from hushstat.joint.wanted import Keys
from hushstat.kinds import Kind
from hushstat.privacy.cells import People
from hushstat.privacy.selection import Key
from hushstat.records import record

Mask = NDArray[np.bool_]
UNUSED, REMAINDER = -2, -1


@record
class Axis:
    """The values of one key, or groups of several. Its last position may hold the remainder: all other rows.

    A nested axis, such as the counties of each state, counts positions afresh in each cell of its parents.
    """

    keys: Keys  # its own, and then those of its parents
    groups: Sequence[Key]
    places: NDArray[np.intp]  # over its parents and itself: the number of a group, REMAINDER or UNUSED
    parents: Axes = ()
    own_keys: int = 1
    has_remainder: bool = True
    is_selected: bool = False

    @property
    def size(self) -> int:
        return int(self.places.shape[-1])


@dataclass
class Layout:
    axes: list[Axis] = field(default_factory=list)

    @property
    def sizes(self) -> list[int]:
        return [axis.size for axis in self.axes]

    def shape(self, axes: Axes) -> tuple[int, ...]:
        return tuple(self.axes[axis].size for axis in axes)

    def cells(self, axes: Axes) -> int:
        return math.prod(self.shape(axes))

    def places(self, axis: int, axes: Axes) -> NDArray[np.intp]:
        """Which of the axis's groups each cell of a table belongs to."""
        own = self.axes[axis]
        return np.broadcast_to(spread(own.places, (*own.parents, axis), axes), self.shape(axes))

    def is_used(self, axes: Axes) -> Mask:
        """Without its parents, every position of a nested axis counts as used."""
        whole = [axis for axis in axes if set(self.axes[axis].parents) <= set(axes)]
        used = (self.places(axis, axes) != UNUSED for axis in whole)
        return np.asarray(reduce(np.logical_and, used, np.ones(self.shape(axes), bool)))

    def without_remainders(self, empty: set[int]) -> "Layout":
        axes = []
        for number, axis in enumerate(self.axes):
            kept = tuple(slice(-1 if one in empty else None) for one in (*axis.parents, number))
            has_remainder = axis.has_remainder and number not in empty
            axes.append(replace(axis, places=axis.places[kept], has_remainder=has_remainder))
        return Layout(axes)

    def positioned(self, rows: People, kinds: Sequence[Kind], wanted: Axes) -> People:
        """With a column a0, a1, ... for each wanted axis.

        Privacy: each row stays one row, and its positions follow from its own keys and the public layout.
        """
        select = rows.select
        for number in wanted:
            axis = self.axes[number]
            listed = np.nonzero(axis.places >= 0)
            groups = [axis.groups[i] for i in axis.places[listed].tolist()]
            keys = {f"k{key}": kinds[key] for key in axis.keys}
            positions = listed[-1].tolist()
            select = with_positions(
                rows.session, select, keys, groups, positions, f"a{number}", axis.size - 1
            )
        others = [name for name in select.columns if name not in rows.keys]
        return replace(rows, select=select.select(*others), keys=tuple(f"a{number}" for number in wanted))

    def cell_number(self, axes: Axes) -> str:
        """SQL for a row's cell of a table, counted as NumPy counts them."""
        terms = (f"CAST(a{axis} AS BIGINT) * {self.cells(axes[i + 1 :])}" for i, axis in enumerate(axes))
        return " + ".join(terms) or "CAST(0 AS BIGINT)"
