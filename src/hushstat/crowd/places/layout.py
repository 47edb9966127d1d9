"""Where and when each task is: from a map's grid and clock, or from a table of places."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.clock import DAY, as_time
from hushstat.crowd.coordinates import check_positions, times_of, usual_column
from hushstat.crowd.device.readings import Item, Readings, describe
from hushstat.crowd.names import natural_key, whole_number
from hushstat.crowd.rows import Layout, Table, refuse
from hushstat.errors import InputError
from hushstat.records import record
from hushstat.sources.options import ReadOptions

if TYPE_CHECKING:
    from hushstat.crowd.places.kernels import Kernels

MAX_ITEMS = 5_000_000
LONGEST_SILENCE = 48  # rounds; a longer time without any report is left off the map


@record
class Places:
    """Every task, in every round, that gets an estimate. Each array is by item."""

    items: Sequence[Item]
    lat: Floats | None
    lon: Floats | None
    times: Floats
    in_seconds: bool  # or else the times are in an unknown unit

    def columns(self) -> dict[str, Any]:
        """What the result says of each item, beside its task and round."""
        found: dict[str, Any] = {}
        if self.lat is not None and self.lon is not None:
            found = {"lat": self.lat.round(7), "lon": self.lon.round(7)}
        if len(self.items[0]) == 1 and self.times.any():
            found["time"] = self.time_texts(self.times) if self.in_seconds else self.times
        return found

    def time_texts(self, times: Floats) -> Any:
        distinct, position = np.unique(times, return_inverse=True)
        unit: Any = "s" if (distinct % 60).any() else "m"
        return np.datetime_as_string(distinct.astype("datetime64[s]"), unit, "UTC").astype(object)[position]

    def holding(self, readings: Readings) -> Readings:
        """The readings, by these items."""
        return replace(readings, items=self.items, item=self.positions_of(readings.items)[readings.item])

    def positions_of(self, items: Sequence[Item]) -> Ints:
        try:
            return np.array([self._positions[item] for item in items], np.int64)
        except KeyError as error:
            raise InputError(f"The places do not list {describe(error.args[0])}. Add a row for it.") from None

    @cached_property
    def _positions(self) -> dict[Item, int]:
        return dict(zip(self.items, range(len(self.items)), strict=True))

    @cached_property
    def kernels(self) -> "Kernels":
        from hushstat.crowd.places.kernels import Kernels

        positions: Floats | Ints
        if self.lat is not None and self.lon is not None:
            east = (self.lon - self.lon[0] + 180) % 360  # so that the 180th meridian cuts no map in two
            positions = np.column_stack([self.lat, east * np.cos(np.radians(np.median(self.lat)))])
        elif len(self.items[0]) > 1:  # a task is one place through all its rounds
            names: dict[str, int] = {}
            positions = np.array([[names.setdefault(item[0], len(names))] for item in self.items])
        else:
            positions = np.zeros((len(self.items), 1), np.int64)
        return Kernels(positions, self.times, DAY if self.in_seconds else None)


@record
class Locating:
    """What the user said of places and rounds."""

    source: object
    latest: int | None
    task: str  # the column's name
    options: ReadOptions | None

    def latest_rounds(self, readings: Readings) -> Readings:
        if self.latest is None or len(readings.items[0]) == 1:
            return readings
        rounds = list({item[-1] for item in readings.items})
        order = np.argsort(_round_times(rounds)[0])[-whole_number(self.latest, "--latest", 10**9) :]
        kept = {rounds[position] for position in order}
        return readings.only(np.array([item[-1] in kept for item in readings.items])[readings.item])

    def places(self, readings: Readings, campaign: Campaign | None) -> Places | None:
        if self.source is None:
            return (
                campaign_places(campaign, readings.items)
                if campaign and (campaign.grid or campaign.location)
                else None
            )
        if campaign and campaign.grid:
            raise InputError("A map campaign knows where its cells are. Leave out --places.")
        return read_places(self.source, readings.items, campaign, self.task, self.options)


def campaign_places(campaign: Campaign, reported: Sequence[Item]) -> Places:
    """A map's cells, or else the listed tasks, in every round."""
    if (grid := campaign.grid) is None:
        return _in_every_round(sorted(campaign.tasks or ()), None, None, reported, campaign)
    names = [grid.name(cell) for cell in range(grid.cells)]
    return _in_every_round(names, *grid.centres(np.arange(grid.cells)), reported, campaign)


def read_places(
    source: object,
    reported: Sequence[Item],
    campaign: Campaign | None,
    task: str,
    options: ReadOptions | None,
) -> Places:
    """From the columns task, lat, lon, time and round. Either the position or the time may be left out."""
    table = Table(source, Layout(), options)
    task = task if table.has(task) else "task"
    lat, lon, time = (usual_column(table, role) for role in ("lat", "lon", "time"))
    in_rounds = len(reported[0]) > 1
    turn = "round" if in_rounds and table.has("round") else None
    if (lat is None) != (lon is None) or not (lat or time):
        raise InputError(f"The places in {table.label} need the columns lat and lon, or time, or all three.")
    columns = table.columns([task, *filter(None, [time, turn])], [lat, lon] if lat and lon else [])
    tasks, position = columns[task].tolist(), (columns.get(lat or ""), columns.get(lon or ""))
    if lat and lon:
        check_positions(table.label, columns[lat], columns[lon])
    if in_rounds and not (turn or time):
        _refuse_repeats(table.label, [(name,) for name in tasks])
        return _in_every_round(tasks, *position, reported, campaign)
    if time:
        times, in_seconds = _column_times(table.label, columns[time])
    elif turn:
        by_round, in_seconds = _round_times(columns[turn].labels)
        times = by_round[columns[turn].codes]
    else:
        times, in_seconds = np.zeros(len(tasks)), False
    items: list[Item] = [(name,) for name in tasks]
    if turn:
        items = list(zip(tasks, columns[turn].tolist(), strict=True))
    elif in_rounds:  # the rounds are the times, however each file spells them
        rounds = list({item[-1] for item in reported})
        spellings = dict(zip(_round_times(rounds)[0].tolist(), rounds, strict=True))
        written = zip(tasks, times.tolist(), columns[time or ""].tolist(), strict=True)
        items = [(name, spellings.get(moment, text)) for name, moment, text in written]
    _refuse_repeats(table.label, items)
    return Places(items, *position, times, in_seconds)


def _in_every_round(
    tasks: Sequence[str],
    lat: Floats | None,
    lon: Floats | None,
    reported: Sequence[Item],
    campaign: Campaign | None,
) -> Places:
    if len(reported[0]) == 1:
        return Places([(task,) for task in tasks], lat, lon, np.zeros(len(tasks)), False)
    rounds = sorted({item[-1] for item in reported}, key=natural_key)
    times, in_seconds = _round_times(rounds)
    if campaign is not None and (step := campaign.clock.every):
        lengths = np.append(np.diff(times) // step, 1).astype(np.int64)
        spans = zip(times.astype(np.int64), np.where(lengths <= LONGEST_SILENCE + 1, lengths, 1), strict=True)
        starts = np.concatenate([start + step * np.arange(length) for start, length in spans])
        rounds, times = campaign.clock.round_names(starts), starts.astype(np.float64)
    if len(tasks) * len(rounds) > MAX_ITEMS:
        raise InputError(
            f"{len(tasks):,} places in {len(rounds):,} rounds are over {MAX_ITEMS:,} figures. Take fewer "
            f"rounds at a time, as with --latest {max(MAX_ITEMS // len(tasks), 1)}."
        )
    items: list[Item] = [(task, turn) for turn in rounds for task in tasks]
    lat, lon = (None if each is None else np.tile(each, len(rounds)) for each in (lat, lon))
    return Places(items, lat, lon, times.repeat(len(tasks)), in_seconds)


def _round_times(rounds: Sequence[str]) -> tuple[Floats, bool]:
    """Rounds that are neither times nor numbers follow each other in their natural order."""
    with suppress(InputError):
        return np.array([as_time(name) for name in rounds]), True
    if (numbers := _numbers(rounds)) is not None:
        return numbers, False
    ranks = {name: rank for rank, name in enumerate(sorted(rounds, key=natural_key))}
    return np.array([ranks[name] for name in rounds], np.float64), False


def _column_times(label: str, column: Any) -> tuple[Floats, bool]:
    if _numbers(column.labels) is None:
        return times_of(label, column), True
    times, in_seconds = _round_times(column.labels)
    return times[column.codes], in_seconds


def _numbers(texts: Sequence[str]) -> Floats | None:
    with suppress(ValueError):
        if (np.abs(numbers := np.array(texts, np.float64)) < 1e18).all():
            return numbers
    return None


def _refuse_repeats(label: str, items: Sequence[Item]) -> None:
    firsts: dict[Item, int] = {}
    again = np.array([firsts.setdefault(item, row) != row for row, item in enumerate(items)])
    refuse(
        label, again, lambda row: f"{describe(items[row])} is listed again. A task has one place and time."
    )
