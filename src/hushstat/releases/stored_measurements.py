"""A release's noisy measurements: as the ledger keeps them, and as a table for a statistician."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.quantiles.distribution import Distribution
from hushstat.estimate.quantiles.histograms import Histograms, QuantileMeasurements
from hushstat.estimate.totals.measurement import Measurement
from hushstat.measure import needs
from hushstat.measure.measured import Measured, Measurements, Slots
from hushstat.query.expressions import Value
from hushstat.query.keys import TOTAL_LABEL
from hushstat.records import record

MOST_ENTRIES_KEPT = 5_000_000  # of tables that were measured together, which is 40 MB of the ledger
Coded = tuple[NDArray[Any], NDArray[np.intp]]  # a key's values, and which of them each group has


@record
class MeasuredTable:
    """One of several that were measured together."""

    subjects: tuple[str, ...]
    keys: Mapping[str, Coded]
    found: Measurements


# The names and fields of these records are part of the stored format.
_RECORDS = {
    record.__name__: record
    for record in (
        *(Measurements, Measured, Measurement, Slots, QuantileMeasurements, Histograms, Distribution),
        *(MeasuredTable, needs.Count, needs.People, needs.Sum, needs.Product, needs.Distinct),
    )
}
_WORTH_CUTTING = 10_000  # values


def packed(item: Any, place: Callable[[Any], int]) -> Any:
    """As JSON. `place` stores an array's numbers, and says where."""
    if isinstance(item, np.ndarray) and item.dtype == object:
        return {"texts": place(item.tolist())}
    if isinstance(item, np.ndarray) and (cut := _without_padding(item)):
        return {"padded": packed(cut, place), "shape": item.shape}
    if isinstance(item, np.ndarray):
        return {"array": place(item.ravel()), "shape": item.shape, "mask": item.dtype == bool}
    if is_dataclass(item):
        own = {one.name: packed(getattr(item, one.name), place) for one in fields(item)}
        return {"record": type(item).__name__, "fields": own}
    if isinstance(item, Mapping):
        return {"pairs": packed([*item.items()], place)}
    if isinstance(item, tuple | list):
        return [packed(part, place) for part in item]
    return item.item() if isinstance(item, np.generic) else item


def _without_padding(rows: NDArray[Any]) -> tuple[NDArray[Any], ...] | None:
    """If rows mostly end in repeats of one value: the values before those, their counts, and that value."""
    if rows.ndim != 2 or rows.dtype != np.float64 or rows.size < _WORTH_CUTTING:
        return None
    lengths = rows.shape[1] - (rows[:, ::-1] != rows[:, -1:]).argmax(axis=1)
    if lengths.sum() + 2 * len(rows) > rows.size / 2:
        return None
    return rows[np.arange(rows.shape[1]) < lengths[:, None]], lengths, rows[:, -1]


def unpacked(item: Any, columns: Sequence[Any]) -> Any:
    match item:
        case {"array": place, "shape": shape, "mask": is_mask}:
            return columns[place].reshape(shape).astype(bool if is_mask else columns[place].dtype, copy=False)
        case {"texts": place}:
            return np.array(columns[place], object)
        case {"padded": cut, "shape": (_, width)}:
            values, lengths, padding = unpacked(cut, columns)
            whole = padding.repeat(width).reshape(-1, width)
            whole[np.arange(width) < lengths[:, None]] = values
            return whole
        case {"record": name, "fields": own}:
            return _RECORDS[name](**{field: unpacked(part, columns) for field, part in own.items()})
        case {"pairs": pairs}:
            return dict(unpacked(pairs, columns))
        case list():
            return tuple(unpacked(part, columns) for part in item)
    return item


def measurement_table(
    found: Measurements, keys: Mapping[str, Sequence[Value]], subjects: Sequence[str]
) -> dict[str, Any]:
    """A row for each group and entry. `subjects` name the measurements, those of totals first.

    Over a group's rows of one measurement, the sum of noisy * count_weight estimates its count without bias,
    and the sum of noisy * sum_weight its sum. The rows' noises are independent.
    """
    parts: list[dict[str, Any]] = [
        {"measurement": [subject] * len(part["group"])} | part
        for subject, parts in zip(
            subjects, [*map(_totals, found.totals), *map(_rounds, found.quantiles.values())], strict=True
        )
        for part in parts
    ]
    names = ("measurement", "round", "level", "slot", "count_weight", "sum_weight", "noisy", "variance")
    groups = [group for part in parts for group in part["group"].tolist()]
    table: dict[str, Any] = {name: [column[group] for group in groups] for name, column in keys.items()}
    for name in names:
        pieces = [part[name] for part in parts]
        is_text = name in ("measurement", "slot")
        unused = name + "_" * sum(name == key.casefold() for key in keys)
        table[unused] = (
            [text for piece in pieces for text in piece]
            if is_text
            else np.concatenate([np.zeros(0, int), *pieces])
        )
    return table


def joint_measurement_table(tables: Sequence[MeasuredTable]) -> dict[str, Any]:
    """Their rows one after another. A key by which a table is not split has the label of a total."""
    names = dict.fromkeys(name for table in tables for name in table.keys)
    parts = []
    for table in tables:
        own = {name: labels[codes].tolist() for name, (labels, codes) in table.keys.items()}
        groups = max(map(len, own.values()), default=1)
        keys = {name: own.get(name, [TOTAL_LABEL] * groups) for name in names}
        parts.append(measurement_table(table.found, keys, table.subjects))
    return {
        name: np.concatenate([part[name] for part in parts])
        if isinstance(first, np.ndarray)
        else [cell for part in parts for cell in part[name]]
        for name, first in parts[0].items()
    }


def _totals(one: Measured) -> Iterator[dict[str, Any]]:
    measurement, worths = one.measurement, one.slots.worths
    group, level, slot = np.indices(measurement.noisy.shape).reshape(3, -1)
    sums = [worth for quantity, worth in worths.items() if isinstance(quantity, needs.Sum)]
    counts = [worth for quantity, worth in worths.items() if not isinstance(quantity, needs.Sum)]
    weights = [
        measurement.levels[level] * (some[0][slot] if some else np.nan)
        for some in (
            [worths[needs.ALL_ROWS]] if needs.ALL_ROWS in worths and not one.slots.is_on_knots else counts,
            sums,
        )
    ]
    yield {
        "group": group,
        "round": np.ones_like(group),
        "level": measurement.levels[level],
        "slot": [one.slots.labels[i] for i in slot.tolist()],
        "count_weight": weights[0],
        "sum_weight": weights[1],
        "noisy": measurement.noisy.ravel(),
        "variance": measurement.variance[group],
    }


def _rounds(found: QuantileMeasurements) -> Iterator[dict[str, Any]]:
    for number, one in enumerate(found.rounds, 1):
        group, place = np.nonzero(np.arange(one.counts.shape[1]) < one.bins)
        edges = np.pad(found.pooled.edge(one.edges), ((0, 0), (0, 1)), constant_values=np.inf)[group, place]
        yield {
            "group": group,
            "round": np.full(len(group), number),
            "level": one.limits[group],
            "slot": [
                f"up to {edge:.12g}" if np.isfinite(edge) else "above the others" for edge in edges.tolist()
            ],
            "count_weight": one.limits[group],
            "sum_weight": np.full(len(group), np.nan),
            "noisy": one.counts[group, place],
            "variance": np.full(len(group), one.variance),
        }
