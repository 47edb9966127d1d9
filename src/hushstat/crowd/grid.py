"""A map's public grid: an area in latitude and longitude, cut into equal cells. Row 0 is the southernmost."""

import math
import re
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.names import whole_number
from hushstat.errors import InputError
from hushstat.records import record

MAX_CELLS = 1_000_000
METRES_PER_DEGREE = 111_195  # of latitude, on a sphere of the Earth's mean radius
OUTSIDE = -1
Area = tuple[tuple[float, float], tuple[float, float]]  # (south, north), (west, east)
_CELL = re.compile(r"r(0|[1-9][0-9]{0,6})c(0|[1-9][0-9]{0,6})")


@record
class Grid:
    """An area whose west is above its east crosses the 180th meridian."""

    south: float
    north: float
    west: float
    east: float
    rows: int
    columns: int

    @classmethod
    def of(cls, south: Any, north: Any, west: Any, east: Any, rows: object, columns: object) -> "Grid":
        edges = [float(edge) + 0.0 for edge in (south, north, west, east)]
        if not -90 <= edges[0] <= edges[1] - 1e-6 <= 90 - 1e-6:
            raise InputError(
                f"The area's latitudes come first, and must rise within -90:90; got {south:g}:{north:g}."
            )
        if not (abs(edges[2]) <= 180 and abs(edges[3]) <= 180 and abs(edges[3] - edges[2]) >= 1e-6):
            raise InputError(f"The area's longitudes must differ, within -180:180; got {west:g}:{east:g}.")
        rows, columns = (whole_number(n, "A grid's rows and columns", MAX_CELLS) for n in (rows, columns))
        grid = cls(edges[0], edges[1], edges[2], edges[3], rows, columns)
        if edges[2] > edges[3] and grid.width > 180:
            raise InputError(f"The area's longitudes go from west to east: {east:g}:{west:g}.")
        if grid.cells > MAX_CELLS:
            raise InputError(f"The grid has {grid.cells:,} cells, over {MAX_CELLS:,}. Make --cell larger.")
        return grid

    @classmethod
    def covering(cls, area: Area, metres: float) -> "Grid":
        """Cells as near to `metres` a side, at the middle latitude, as fit the area exactly."""
        try:
            edges, metres = np.asarray(area, np.float64).reshape(4).tolist(), float(metres)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                "Give the area as ((south, north), (west, east)), and --cell in metres."
            ) from None
        if not 1 <= metres < math.inf:
            raise InputError(f"--cell is the side of a cell in metres, at least 1; got {metres:g}.")
        south, north, west, east = edges
        sides = cls.of(south, north, west, east, 1, 1).cell_metres
        rows, columns = (min(max(round(side / metres), 1), MAX_CELLS) for side in sides)
        return cls.of(south, north, west, east, rows, columns)

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def width(self) -> float:
        return (self.east - self.west) % 360 or 360

    @property
    def cell_degrees(self) -> tuple[float, float]:
        return (self.north - self.south) / self.rows, self.width / self.columns

    @property
    def cell_metres(self) -> tuple[float, float]:
        high, wide = self.cell_degrees
        shrinking = math.cos(math.radians((self.south + self.north) / 2))
        return high * METRES_PER_DEGREE, wide * METRES_PER_DEGREE * shrinking

    def cell_at(self, lat: Floats, lon: Floats) -> Ints:
        """row * columns + column, or OUTSIDE."""
        up, across = (lat - self.south) / (self.north - self.south), (lon - self.west) % 360 / self.width
        row = np.minimum(np.floor(up * self.rows), self.rows - 1)
        column = np.minimum(np.floor(across * self.columns), self.columns - 1)
        inside = (up >= 0) & (up <= 1) & (across <= 1)
        return np.where(inside, row * self.columns + column, OUTSIDE).astype(np.int64)

    def centres(self, cells: Ints) -> tuple[Floats, Floats]:
        (row, column), (high, wide) = np.divmod(cells, self.columns), self.cell_degrees
        return self.south + (row + 0.5) * high, (self.west + (column + 0.5) * wide + 180) % 360 - 180

    def name(self, cell: int) -> str:
        return f"r{cell // self.columns}c{cell % self.columns}"

    def cell_named(self, task: str) -> int:
        found = _CELL.fullmatch(task)
        if found and int(found[1]) < self.rows and int(found[2]) < self.columns:
            return int(found[1]) * self.columns + int(found[2])
        return OUTSIDE
