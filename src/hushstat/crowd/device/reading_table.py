"""A table of clear readings, as `randomize` takes it."""

import numpy as np

from hushstat.crowd.campaign import Campaign
from hushstat.crowd.coordinates import check_positions, times_of, usual_column
from hushstat.crowd.device.readings import Named, Readings, is_sensed, one_of_each, rounds_at
from hushstat.crowd.grid import OUTSIDE
from hushstat.crowd.rows import Table, check_tasks, checked_rows, label_positions
from hushstat.errors import InputError
from hushstat.records import record


@record
class Whereabouts:
    """The names of the columns for place and time. Those left out are found under their usual names."""

    lat: str | None = None
    lon: str | None = None
    time: str | None = None


def read_readings(table: Table, campaign: Campaign, names: Whereabouts) -> tuple[Readings, int]:
    """And how many lay outside the campaign's area."""
    layout, grid, clock = table.layout, campaign.grid, campaign.clock
    if campaign.measures and layout.value:
        raise InputError("Each measure's column has the measure's name. Leave out --value-column.")
    measures = list(campaign.measures or [layout.value or "value"])
    position = [
        names.lat or usual_column(table, "lat") or "lat",
        names.lon or usual_column(table, "lon") or "lon",
    ]
    turn, time = table.round_column(*measures), (names.time or usual_column(table, "time")) if clock else None
    if clock.every:
        turn, time = None, time or turn or "time"
    elif turn:
        time = None
    text = [layout.worker, *[layout.task] * (not grid), *filter(None, [turn, time])]
    numbers = position * bool(grid)
    (text if campaign.labels else numbers).extend(measures)
    columns = table.columns(text, numbers)
    if campaign.labels:
        values = label_positions(table.label, columns[measures[0]], campaign)
    else:
        values = np.column_stack([columns[name] for name in measures])
    worker, rounds = columns[layout.worker], columns.get(turn or "")
    if not grid:
        task = columns[layout.task]
        if campaign.places:
            check_tasks(table.label, task.codes, task.labels, campaign.accepts)
    if not is_sensed(campaign):
        return checked_rows(table.label, values, worker, task, rounds).readings(values), 0
    if turn is None:
        rounds = rounds_at(campaign, times_of(table.label, columns[time]) if time else None, len(values))
    inside = np.arange(len(values))
    if grid:
        check_positions(table.label, *(columns[name] for name in position))
        cells = grid.cell_at(*(columns[name] for name in position))
        if not len(inside := np.flatnonzero(cells != OUTSIDE)):
            raise InputError(
                f"No reading in {table.label} lies in the campaign's area, of latitudes {grid.south:g}:"
                f"{grid.north:g} and longitudes {grid.west:g}:{grid.east:g}. Check that they are not swapped."
            )
        visited, codes = np.unique(cells, return_inverse=True)
        task = Named(codes, [grid.name(cell) for cell in visited.tolist()])
    worker, task = (Named(each.codes[inside], each.labels) for each in (worker, task))
    rounds = None if rounds is None else Named(rounds.codes[inside], rounds.labels)
    return one_of_each(campaign, worker, task, rounds, values[inside]), len(values) - len(inside)
