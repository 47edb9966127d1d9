"""Bringing a value onto a grid that suits it, and finding where most of it lies."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from hushstat.measure.choosing import Histogram
from hushstat.measure.knots import Knots
from hushstat.measure.tuning import Tuner
from hushstat.privacy.cells import LARGEST, Grid, People, cells_of
from hushstat.query.ranges import Range
from hushstat.records import record

_USUAL_STEP = 2.0**-24
_STEPS = (2.0**-400, 2.0**400)  # so that a product still fits in a float
_FINEST, _COARSEST = 2.0**14, 2.0**48  # in steps: the sizes that a grid resolves, with room above them
_MAGNITUDES = Knots(0, 2.0**-500, 2, 16, 250, 250)


def first_grid(known: Range) -> Grid:
    """The usual step suits values from about 0.001 to 10 million. Others take a second pass."""
    largest, least = max(-known.low, known.high), max(known.low, -known.high)
    step = _step_for(least) if least > 1e6 else _step_for(largest) if 0 < largest < 1 else _USUAL_STEP
    step = max(step, _step_for(largest / 2**12)) if 1 < largest < math.inf else step
    return Grid(step, known.low, known.high)


def _step_for(size: float) -> float:
    return float(np.clip(2.0 ** math.floor(math.log2(size)) / 2**40, *_STEPS))


@record
class Column:
    """A value in rows and in cells. A step of its grid is worth `grid.step * scale` in the user's units."""

    name: str
    number: int
    rows: People
    cells: People
    grid: Grid
    scale: float = 1
    usual: float = 0  # for a product: about how large it is, going by its factors

    @property
    def unit(self) -> float:
        return self.grid.step * self.scale

    @property
    def reach(self) -> Range:
        """What its cells can hold."""
        most = LARGEST * self.grid.step
        return Range(max(self.grid.low, -most) * self.scale, min(self.grid.high, most) * self.scale)

    @property
    def count(self) -> str:
        return f"n{self.number}"

    @cached_property
    def total(self) -> str:
        return self.cells.session.dialect.as_double(f"s{self.number}")

    @property
    def steps(self) -> str:
        """In each of its rows."""
        sql = self.rows.session.dialect
        return sql.as_double(self.grid.steps(f"v{self.number}", sql))

    def mean(self, per: str) -> str:
        return f"({self.total} / GREATEST({per}, {self.cells.session.dialect.double(1e-9)}))"

    def look(self, tuner: Tuner, per: str, knots: Knots, *, keen: bool = False) -> Histogram | None:
        """At its cells' means over `per`."""
        return tuner.values(self.name, self.cells, self.mean(per), per, knots, self.unit, keen=keen)

    def on(self, grid: Grid) -> "Column":
        cells = cells_of(self.rows, {self.number: grid}, ungrouped=self.cells.one_each)
        return replace(self, cells=cells.table, grid=grid)


def located(tuner: Tuner, column: Column, per: str) -> tuple[Column, Histogram | None]:
    """A column that resolves the cells' means over `per`, and their histogram on powers of 2 or 8."""

    def look(column: Column) -> Histogram | None:
        knots = Knots(0, column.unit, 2, 8, 21, 21) if tuner.is_weak else Knots(0, column.unit, 2, 2, 62, 62)
        found = column.look(tuner, per, knots)
        return found and found.without_dust(_FINEST * column.unit)

    found = look(column)
    if found is None or _is_resolved(found, column.unit):
        return column, found
    better = regridded(tuner, column)
    if better is not column:
        return better, look(better)
    return column, found


def regridded(tuner: Tuner, column: Column) -> Column:
    """After a look at the rows themselves, on no grid. It also finds a minority among zeros."""
    sql, value, grid = column.rows.session.dialect, f"v{column.number}", column.grid
    clamped = sql.clamped(f"COALESCE({value}, 0)", max(grid.low, -1e308), min(grid.high, 1e308))
    has_value = f"(CASE WHEN {value} IS NULL THEN 0 ELSE 1 END)"
    found = tuner.values(column.name, column.rows, clamped, has_value, _MAGNITUDES, 1, keen=True)
    if found is None or found.largest == 0 or _is_resolved(found, grid.step):
        return column
    return column.on(replace(grid, step=_step_for(found.largest)))


def _is_resolved(found: Histogram, step: float) -> bool:
    return bool(_FINEST <= found.largest / step <= _COARSEST)


@record
class Factor:
    """A column's distance from a centre, which lies on its grid."""

    column: Column
    steps: int  # to the centre
    spread: float  # a usual distance, in steps

    @classmethod
    def about(cls, column: Column, centre: float, spread: float) -> "Factor":
        centre = min(max(centre, column.reach.low), column.reach.high)
        usual = (spread or abs(centre) or 1) / column.unit
        return cls(column, round(centre / column.unit), min(max(usual, 2**12), 2**52))

    @property
    def centre(self) -> float:
        return self.steps * self.column.unit


def product(name: str, number: int, rows: People, first: Factor, second: Factor, known: Range) -> Column:
    """In whole steps, whose product can neither overflow nor underflow."""
    sql = rows.session.dialect
    gaps = {
        f"gap{i}": f"{one.column.steps} - {sql.double(one.steps)}" for i, one in enumerate((first, second))
    }
    rows = rows.derived(*rows.carried, gaps).derived(*rows.carried, {f"v{number}": "gap0 * gap1"})
    # Coarser than a value's grid, since the products of a far minority are farther still.
    grid = Grid(_step_for(first.spread * second.spread) * 2**26, known.low, known.high)
    scale = first.column.unit * second.column.unit
    usual = first.spread * second.spread * scale
    return Column(name, number, rows, first.column.cells, grid, scale, usual).on(grid)
