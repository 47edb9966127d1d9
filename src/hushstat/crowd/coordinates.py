"""Columns that say where and when: found under their usual names, and checked."""

import numpy as np

from hushstat.backends.columns import Coded
from hushstat.crowd.arrays import Floats
from hushstat.crowd.clock import as_time
from hushstat.crowd.rows import Table, refuse
from hushstat.errors import InputError

USUAL_NAMES = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "lng", "long", "longitude"),
    "time": ("time", "timestamp", "datetime", "date"),
}


def usual_column(table: Table, role: str) -> str | None:
    return next((name for name in USUAL_NAMES[role] if table.has(name)), None)


def check_positions(label: str, lat: Floats, lon: Floats) -> None:
    refuse(label, np.abs(lat) > 90, lambda _: "the latitude is outside -90:90. Give it in degrees, as `lat`.")
    refuse(label, np.abs(lon) > 180, lambda _: "the longitude is outside -180:180. Give it in degrees.")


def times_of(label: str, column: Coded) -> Floats:
    times = np.empty(len(column.labels))
    for code, text in enumerate(column.labels):
        try:
            times[code] = as_time(text)
        except InputError as error:
            refuse(label, column.codes == code, lambda _, error=error: str(error))  # type: ignore[misc]
    return times[column.codes]
