"""Tables of readings and reports, checked row by row."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushstat.backends.columns import Coded, column_names, read_columns
from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.sending import Item, Readings, describe
from hushstat.crowd.names import as_name, composed
from hushstat.errors import InputError
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import is_path
from hushstat.sources.table import match

MAX_ROWS = 100_000_000
_REPORT = re.compile(r"(c[0-9a-f]{9}):[0-9]+")


@dataclass(frozen=True)
class Layout:
    """The names of a table's columns. `value` and `round` are found under their usual names if left out."""

    worker: str = "worker"
    task: str = "task"
    value: str | None = None
    round: str | None = None


@dataclass(frozen=True)
class Rows:
    """A table in which no worker has two rows for one item. Workers and items are sorted."""

    label: str
    workers: Sequence[str]
    items: Sequence[Item]
    worker: Ints
    item: Ints
    order: Ints  # sorts the rows by worker and item
    values: Any  # Coded text, or numbers

    def refuse(self, faulty: Mask, explain: Callable[[int], str]) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise InputError(f"In row {row + 1} of {self.label} (not counting the header), {explain(row)}")

    def readings(self, values: Floats) -> Readings:
        """Sorted, so that neither the output nor any sum depends on the order of the rows."""
        order = self.order
        return Readings(self.workers, self.items, self.worker[order], self.item[order], values[order])


class Table:
    """A source whose header has been read."""

    def __init__(self, source: object, layout: Layout, options: ReadOptions | None) -> None:
        self.source, self.layout, self.options = source, layout, options
        self.label = str(source) if is_path(source) else "the table"
        self._names = column_names(source, options)

    def has(self, name: str) -> bool:
        return match(name, self._names) is not None

    def read(self, usual_name: str, *, as_text: bool) -> Rows:
        layout, value = self.layout, self.layout.value or usual_name
        keys = [layout.worker, layout.task]
        if layout.round or (self.has("round") and "round" not in (*keys, value)):
            keys.append(layout.round or "round")
        if len({match(name, self._names) or name for name in (*keys, value)}) <= len(keys):
            raise InputError("The worker, the task, the value and the round must be different columns.")
        text, numbers = ([*keys, value], []) if as_text else (keys, [value])
        columns = read_columns(self.source, text=text, numbers=numbers, options=self.options)
        columns |= {name: with_composed_labels(columns[name]) for name in text}
        return _rows(self.label, columns[value], *(columns[key] for key in keys))


def check_reports(campaign: Campaign, reports: Iterable[Sequence[object]]) -> Readings:
    """Check (worker, task, report) rows, all with a round as a fourth field or all without.

    The values of the result are the channel's columns. `infer` takes the same rows.
    """
    rows = list(reports)
    sizes = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if sizes not in ({3}, {4}):
        raise InputError("Give one or more rows of worker, task and report, all with a round or all without.")
    fields = zip(zip(*rows, strict=True), ("worker", "task", "report", "round"), strict=False)
    worker, task, report, *rounds = (_coded([as_name(x, what) for x in field]) for field, what in fields)
    return reports_of(_rows("the reports", report, worker, task, *rounds), campaign)


def readings_of(rows: Rows, campaign: Campaign) -> Readings:
    """Clear values: numbers as they are, labels by their position in the campaign."""
    _check_tasks(rows, campaign)
    if campaign.labels is None:
        return rows.readings(rows.values)
    coded, listed = rows.values, ", ".join(campaign.labels)
    positions = np.array([campaign.label_position(label) for label in coded.labels])[coded.codes]
    rows.refuse(
        positions < 0,
        lambda row: (
            f"{coded.labels[coded.codes[row]]!r:.60} is not one of the campaign's labels: {listed!r:.200}."
        ),
    )
    return rows.readings(positions.astype(np.float64))


def reports_of(rows: Rows, campaign: Campaign) -> Readings:
    coded, known = rows.values, {report: column for column, report in enumerate(campaign.reports)}

    def explain(row: int) -> str:
        report = coded.labels[coded.codes[row]]
        if (found := _REPORT.fullmatch(report)) and found[1] != campaign.id:
            return (
                f"the report is from campaign {found[1]}, not {campaign.id}. Give the campaign that made it."
            )
        return f"{report!r:.60} is not a report that the campaign's channel can produce. Remove the row."

    columns = np.array([known.get(label.lower(), -1) for label in coded.labels])[coded.codes]
    rows.refuse(columns < 0, explain)
    _check_tasks(rows, campaign)
    counts = np.bincount(rows.worker)[rows.worker]
    rows.refuse(
        counts > campaign.max_reports,
        lambda row: (
            f"worker {rows.workers[rows.worker[row]]!r:.60} has {counts[row]:,} reports, but the campaign "
            f"allows {campaign.max_reports:,}. Keep those from one device."
        ),
    )
    return rows.readings(columns)


def read_tasks(source: object, options: ReadOptions | None = None) -> list[str]:
    """The column `task` of a table."""
    tasks: Coded = read_columns(source, text=["task"], options=options)["task"]
    return [tasks.labels[code] for code in tasks.codes.tolist()]


def with_composed_labels(column: Coded) -> Coded:
    if (labels := list(map(composed, column.labels))) == column.labels:
        return column
    merged = _coded(labels)
    return Coded(np.append(merged.codes, -1)[column.codes], merged.labels)


def item_columns(items: Sequence[Item], positions: Ints) -> dict[str, Any]:
    fields = zip(("task", "round"), zip(*items, strict=True), strict=False)
    return {name: np.array(field, dtype=object)[positions] for name, field in fields}


def _check_tasks(rows: Rows, campaign: Campaign) -> None:
    if campaign.tasks is not None:
        rows.refuse(
            np.array([not campaign.accepts(item[0]) for item in rows.items])[rows.item],
            lambda row: f"{describe(rows.items[rows.item[row]][:1])} is not one of the campaign's tasks.",
        )


def _rows(label: str, values: Any, worker: Coded, task: Coded, rounds: Coded | None = None) -> Rows:
    if not len(worker):
        raise InputError(f"There are no rows in {label}.")
    if len(worker) > MAX_ROWS:
        raise InputError(f"There are over {MAX_ROWS:,} rows in {label}. Split the tasks up.")
    items: list[Item]
    if rounds is None:
        items, item = [(name,) for name in task.labels], task.codes
    else:
        pairs, item = np.unique(task.codes * len(rounds.labels) + rounds.codes, return_inverse=True)
        tasks, turns = np.divmod(pairs, len(rounds.labels))
        items = [
            (task.labels[t], rounds.labels[r]) for t, r in zip(tasks.tolist(), turns.tolist(), strict=True)
        ]
    cells = worker.codes * len(items) + item
    rows = Rows(label, worker.labels, items, worker.codes, item, np.argsort(cells), values)
    if not np.diff(cells[rows.order]).all():
        _, firsts, positions = np.unique(cells, return_index=True, return_inverse=True)
        rows.refuse(
            firsts[positions] != np.arange(len(cells)),
            lambda row: (
                f"worker {worker.labels[worker.codes[row]]!r:.60} is on {describe(items[item[row]])} again, "
                f"after row {firsts[positions[row]] + 1}. Keep one, or tell them apart in a `round` column."
            ),
        )
    return rows


def _coded(names: list[str]) -> Coded:
    positions = {name: position for position, name in enumerate(sorted(set(names)))}
    return Coded(np.array([positions[name] for name in names], np.int64), list(positions))
