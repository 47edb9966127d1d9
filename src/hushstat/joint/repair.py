"""The last resort against negative cells, where margins of three or more axes leave no other way.

Adding a made-up row to every table keeps them consistent and lowers no cell, so it can always fill a negative
one. A similar row is then taken out of every table, where one can be spared, to keep the totals in place.
"""

from collections.abc import Mapping

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.joint.marginals import Axes, union
from hushstat.joint.rounding import Whole

Row = dict[int, int]  # a position on each axis


def without_negatives(tables: Mapping[Axes, Whole], targets: Mapping[Axes, Floats]) -> None:
    """In place. The tables must agree on their shared margins, and still do afterwards."""
    mover = _Mover(tables, targets)
    for axes in sorted(tables, key=len, reverse=True):
        for cell in np.argwhere(tables[axes] < 0).tolist():
            if (amount := -int(tables[axes][tuple(cell)])) > 0:
                mover.fill(dict(zip(axes, cell, strict=True)), amount)


class _Mover:
    def __init__(self, tables: Mapping[Axes, Whole], targets: Mapping[Axes, Floats]) -> None:
        self.tables, self.targets = tables, targets
        self.having = {axis: [axes for axes in tables if axis in axes] for axis in union(*tables)}

    def fill(self, row: Row, amount: int) -> None:
        for axis in self.having:
            if axis not in row:
                row[axis] = int(self._costs(row, axis, amount).argmin())
        self._add(row, amount)
        for _ in range(2 * len(self.having) + 1):
            if self._can_spare(row, amount):
                self._add(row, -amount)
                return
            row = self._best_change(row, -amount)

    def _best_change(self, row: Row, amount: int) -> Row:
        """The row with the one position changed that helps most."""
        options = []
        for axis in self.having:
            costs = self._costs(row, axis, amount)
            options.append((float((costs - costs[row[axis]]).min()), axis, int(costs.argmin())))
        _, axis, position = min(options)
        return row | {axis: position}

    def _costs(self, row: Row, axis: int, amount: int) -> Floats:
        """For each position on the axis, how much adding there harms the tables that the row can reach."""
        sizes = (self.tables[axes].shape[axes.index(axis)] for axes in self.having[axis])
        costs = np.zeros(next(sizes))
        scale = 1e6 * abs(amount) ** 2
        for axes in self.having[axis]:
            if all(other == axis or other in row for other in axes):
                line = tuple(slice(None) if other == axis else row[other] for other in axes)
                cells, target = self.tables[axes][line], self.targets[axes][line]
                deeper = (cells + amount).clip(max=0) - cells.clip(max=0)
                harm = amount * (2 * (cells - target) + amount) + (cells == 0) * amount**2
                costs += harm - scale * np.sign(deeper)
        return costs

    def _can_spare(self, row: Row, amount: int) -> bool:
        return all(table[tuple(row[axis] for axis in axes)] >= amount for axes, table in self.tables.items())

    def _add(self, row: Row, amount: int) -> None:
        for axes, table in self.tables.items():
            table[tuple(row[axis] for axis in axes)] += amount
