"""Tables of readings and reports, checked row by row."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from hushstat.backends.columns import Coded, column_names, read_columns
from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.clock import day_of_round
from hushstat.crowd.device.readings import Item, Readings, describe
from hushstat.crowd.names import as_name, composed, natural_key
from hushstat.crowd.plain_frames import plain_names, plain_text
from hushstat.errors import InputError
from hushstat.records import record
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import is_path
from hushstat.sources.table import match

MAX_ROWS = 100_000_000
_REPORT = re.compile(r"(c[0-9a-f]{9}):[0-9:-]+")


@record
class Layout:
    """The names of a table's columns. `value` and `round` are found under their usual names if left out."""

    worker: str = "worker"
    task: str = "task"
    value: str | None = None
    round: str | None = None


@record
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
        refuse(self.label, faulty, explain)

    def readings(self, values: Floats) -> Readings:
        """Sorted, so that neither the output nor any sum depends on the order of the rows."""
        order = self.order
        return Readings(self.workers, self.items, self.worker[order], self.item[order], values[order])


class Table:
    """A source whose header has been read."""

    def __init__(self, source: object, layout: Layout, options: ReadOptions | None) -> None:
        self.source, self.layout, self.options = source, layout, options
        self.label = str(source) if is_path(source) else "the table"
        self._plain_names = plain_names(source) if options in (None, ReadOptions()) else None
        self._names = self._plain_names or column_names(source, options, [layout.worker])

    def has(self, name: str) -> bool:
        return match(name, self._names) is not None

    def round_column(self, *values: str) -> str | None:
        taken = (self.layout.worker, self.layout.task, *values)
        return self.layout.round or ("round" if self.has("round") and "round" not in taken else None)

    def columns(self, text: Sequence[str], numbers: Sequence[str]) -> dict[str, Any]:
        if len({match(name, self._names) or name for name in (*text, *numbers)}) < len(text) + len(numbers):
            raise InputError("The worker, the task, the value and the round must be different columns.")
        worker = self.layout.worker if self.layout.worker in text and is_path(self.source) else None
        plain = not numbers and set(text) <= set(self._plain_names or ())
        columns: dict[str, Any] = (plain and plain_text(self.source, text)) or read_columns(
            self.source, text=text, numbers=numbers, options=self.options, person=worker
        )
        if not (count := len(columns[text[0]])):
            raise InputError(f"There are no rows in {self.label}.")
        if count > MAX_ROWS:
            raise InputError(f"There are over {MAX_ROWS:,} rows in {self.label}. Split the tasks up.")
        return columns | {name: with_composed_labels(columns[name]) for name in text}

    def read(self, usual_name: str, *, as_text: bool) -> Rows:
        value = self.layout.value or usual_name
        keys = [self.layout.worker, self.layout.task, *filter(None, [self.round_column(value)])]
        columns = self.columns([*keys, value], []) if as_text else self.columns(keys, [value])
        return checked_rows(self.label, columns[value], *(columns[key] for key in keys))


def refuse(label: str, faulty: Mask, explain: Callable[[int], str]) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        raise InputError(f"In row {row + 1} of {label} (not counting the header), {explain(row)}")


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
    return reports_of(checked_rows("the reports", report, worker, task, *rounds), campaign)


def readings_of(rows: Rows, campaign: Campaign) -> Readings:
    """Clear values: numbers as they are, labels by their position in the campaign."""
    check_tasks(rows.label, rows.item, [item[0] for item in rows.items], campaign.accepts)
    return rows.readings(
        label_positions(rows.label, rows.values, campaign) if campaign.labels else rows.values
    )


def label_positions(label: str, coded: Coded, campaign: Campaign) -> Floats:
    positions = np.array([campaign.label_position(text) for text in coded.labels])[coded.codes]
    listed = ", ".join(campaign.labels or ())
    refuse(
        label,
        positions < 0,
        lambda row: (
            f"{coded.labels[coded.codes[row]]!r:.60} is not one of the campaign's labels: {listed!r:.200}."
        ),
    )
    return np.asarray(positions, np.float64)


def reports_of(rows: Rows, campaign: Campaign) -> Readings:
    """The values are the channel's columns: with one for each part, if a report has several."""
    coded = rows.values
    parts = [campaign.text.read(label.lower()) for label in coded.labels]

    def explain(row: int) -> str:
        report = coded.labels[coded.codes[row]]
        if (found := _REPORT.fullmatch(report)) and found[1] != campaign.id:
            return (
                f"the report is from campaign {found[1]}, not {campaign.id}. Give the campaign that made it."
            )
        return f"{report!r:.60} is not a report that the campaign's channel can produce. Remove the row."

    rows.refuse(np.array([each is None for each in parts])[coded.codes], explain)
    check_tasks(rows.label, rows.item, [item[0] for item in rows.items], campaign.accepts_report_on)
    if campaign.clock.every:
        fitting = {name: campaign.clock.is_round(name) for name in {item[-1] for item in rows.items}}
        rows.refuse(
            np.array([not fitting[item[-1]] for item in rows.items])[rows.item],
            lambda _: "the `round` is not one of the campaign's clock, such as 2024-03-04T00:00Z.",
        )
    counts = _counts_by_period(rows, campaign)
    rows.refuse(
        counts > campaign.max_reports,
        lambda row: (
            f"worker {rows.workers[rows.worker[row]]!r:.60} has {counts[row]:,} reports, but the campaign "
            f"allows {campaign.max_reports:,}. Keep those from one device."
        ),
    )
    columns = np.array(parts)[coded.codes]
    return rows.readings(columns if columns.shape[1] > 1 else columns[:, 0])


def _counts_by_period(rows: Rows, campaign: Campaign) -> Ints:
    """For each row, its worker's reports in its period. It is 0 if the round does not tell the period."""
    if campaign.clock.per is None:
        return np.bincount(rows.worker)[rows.worker]
    days = {name: day_of_round(name) for name in {item[-1] for item in rows.items}}
    dated = np.array([days[item[-1]] is not None for item in rows.items])[rows.item]
    firsts = campaign.clock.periods(np.array([days[item[-1]] or 0 for item in rows.items]))[0][rows.item]
    _, group, counts = np.unique((rows.worker << 32) + firsts, return_inverse=True, return_counts=True)
    return np.where(dated, counts[group], 0)


def read_tasks(source: object, options: ReadOptions | None = None) -> list[str]:
    """The column `task` of a table."""
    tasks: Coded = read_columns(source, text=["task"], options=options)["task"]
    return [tasks.labels[code] for code in tasks.codes.tolist()]


def with_composed_labels(column: Coded) -> Coded:
    if (
        all(map(str.isascii, column.labels))
        or (labels := list(map(composed, column.labels))) == column.labels
    ):
        return column
    merged = _coded(labels)
    return Coded(np.append(merged.codes, -1)[column.codes], merged.labels)


def item_columns(items: Sequence[Item], positions: Ints) -> dict[str, Any]:
    fields = zip(("task", "round"), zip(*items, strict=True), strict=False)
    return {name: np.array(field, dtype=object)[positions] for name, field in fields}


def check_tasks(label: str, codes: Ints, tasks: Sequence[str], accepts: Callable[[str], bool]) -> None:
    if refused := {task for task in set(tasks) if not accepts(task)}:
        refuse(
            label,
            np.array([task in refused for task in tasks])[codes],
            lambda row: f"{describe((tasks[codes[row]],))} is not one of the campaign's tasks.",
        )


def checked_rows(label: str, values: Any, worker: Coded, task: Coded, rounds: Coded | None = None) -> Rows:
    items: list[Item]
    if rounds is None:
        items, item = [(name,) for name in task.labels], task.codes
    else:
        in_turn = sorted(range(len(rounds.labels)), key=[*map(natural_key, rounds.labels)].__getitem__)
        rounds = Coded(np.argsort(in_turn)[rounds.codes], [rounds.labels[position] for position in in_turn])
        pairs, item = np.unique(task.codes * len(rounds.labels) + rounds.codes, return_inverse=True)
        tasks, turns = np.divmod(pairs, len(rounds.labels))
        items = [
            (task.labels[t], rounds.labels[r]) for t, r in zip(tasks.tolist(), turns.tolist(), strict=True)
        ]
    cells = worker.codes * len(items) + item
    order, rising = _sorted(cells)
    rows = Rows(label, worker.labels, items, worker.codes, item, order, values)
    if (rising[1:] == rising[:-1]).any():
        _, firsts, positions = np.unique(cells, return_index=True, return_inverse=True)
        rows.refuse(
            firsts[positions] != np.arange(len(cells)),
            lambda row: (
                f"worker {worker.labels[worker.codes[row]]!r:.60} is on {describe(items[item[row]])} again, "
                f"after row {firsts[positions[row]] + 1}. Keep one, or tell them apart in a `round` column."
            ),
        )
    return rows


def _sorted(numbers: Ints) -> tuple[Ints, Ints]:
    """Their order, and themselves in it. If each has room for its position, a plain sort is faster."""
    bits = len(numbers).bit_length()
    if int(numbers.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(numbers)
        return order, numbers[order]
    both = numbers << bits
    both += np.arange(len(numbers))
    both.sort()
    order = both & (1 << bits) - 1
    both >>= bits
    return order, both


def _coded(names: list[str]) -> Coded:
    positions = {name: position for position, name in enumerate(sorted(set(names)))}
    return Coded(np.array([positions[name] for name in names], np.int64), list(positions))
