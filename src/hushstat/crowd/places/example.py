"""Made-up readings for a map. Nothing is private, so a seed is fine."""

from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.clock import Clock, as_time
from hushstat.crowd.grid import Grid

AREA = ((52.45, 52.57), (13.3, 13.5))
PHONES, FIRST_HOUR, HOURS = 40_000, 6, 12


def city_noise() -> tuple[dict[str, Any], dict[str, Any]]:
    """Readings and truths as tables, in decibels. Each phone takes one reading, more often near the centre.

    The truths are for cells of 500 m, by the hour.
    """
    generator, ((south, north), (west, east)) = np.random.default_rng(0), AREA
    up, across = generator.beta(1.4, 1.4, (2, PHONES))
    hours, midnight = FIRST_HOUR + HOURS * generator.random(PHONES), as_time("2024-05-14")
    errors = generator.normal(0, generator.uniform(1, 4, PHONES))
    readings = {
        "worker": [f"phone-{number + 1:05}" for number in range(PHONES)],
        "lat": (south + up * (north - south)).round(5),
        "lon": (west + across * (east - west)).round(5),
        "time": Clock(60).round_names((midnight + 3_600 * hours).astype(np.int64)),
        "value": (_decibels(up, across, hours) + errors).round(1),
    }
    grid = Grid.covering(AREA, 500)
    hour, cell = np.divmod(np.arange(HOURS * grid.cells), grid.cells)
    lat, lon = grid.centres(cell)
    levels = _decibels((lat - south) / (north - south), (lon - west) / (east - west), FIRST_HOUR + hour + 0.5)
    truths = {
        "task": list(map(grid.name, cell.tolist())),
        "round": Clock(3_600).round_names((FIRST_HOUR + hour) * 3_600 + int(midnight)),
        "truth": levels.round(1),
    }
    return readings, truths


def _decibels(up: Floats, across: Floats, hours: Floats) -> Floats:
    """A busy centre, a main road with two rush hours, an airport and a park. Positions are from 0 to 1."""

    def near(distances: Floats, width: float) -> Floats:
        return np.exp(-0.5 * (distances / width) ** 2)

    rush = 0.5 + 0.5 * (near(hours - 8, 1.2) + near(hours - 17, 1.5))
    road = 17 * rush * near(up - 0.25 - 0.45 * across - 0.07 * np.sin(6 * across), 0.07)
    centre = 10 * near(np.hypot(up - 0.5, across - 0.5), 0.2)
    airport = 22 * near(np.hypot(up - 0.8, (across - 0.22) / 1.4), 0.08)
    park = 10 * near(np.hypot(up - 0.22, across - 0.72), 0.12)
    return 46 + 6 * rush + road + centre + airport - park
