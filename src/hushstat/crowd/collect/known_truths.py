"""A table of known truths (task, truth), for `infer --gold` and `simulate --truth`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hushstat.backends.columns import read_columns
from hushstat.crowd.arrays import Floats
from hushstat.crowd.device.readings import Item
from hushstat.crowd.rows import Layout, Table, refuse, with_composed_labels
from hushstat.errors import InputError
from hushstat.sources.options import ReadOptions
from hushstat.wording import counted


class Known(NamedTuple):
    truths: Floats  # by item: a number or a label's position, and NaN where none is known
    notes: list[str]


def read_known(
    source: object,
    items: Sequence[Item],
    layout: Layout,
    options: ReadOptions | None,
    position: Callable[[str], int] | None = None,
    column: str = "truth",
) -> Known:
    """For labels, `position` finds a label, and gives -1 for one that cannot be a truth."""
    table = Table(source, layout, options)
    keys = [layout.task if table.has(layout.task) else "task"]
    if len(items[0]) > 1:
        keys.append(layout.round if layout.round and table.has(layout.round) else "round")
    text, numbers = (keys, [column]) if position is None else ([*keys, column], [])
    given = read_columns(source, text=text, numbers=numbers, options=options, allow_missing=[column])
    given |= {name: with_composed_labels(given[name]) for name in text}
    if position is None:
        values = given[column]
        refuse(
            table.label, np.isinf(values), lambda _: "the truth is infinite. Correct it or remove the row."
        )
    else:
        values = np.array([*map(position, given[column].labels), np.nan])[given[column].codes]
        refuse(table.label, values < 0, lambda _: "the truth is not one of the labels. Check its spelling.")
    by_item = dict(
        zip(zip(*(given[key].tolist() for key in keys), strict=True), values.tolist(), strict=True)
    )
    if len(by_item) < len(values):
        raise InputError(f"The truths in {table.label} name a task twice. Keep one row for each.")
    truths = np.array([by_item.get(item, np.nan) for item in items], np.float64)
    found, empty = int(np.sum(~np.isnan(truths))), int(np.isnan(values).sum())
    if not found:
        raise InputError(
            f"No task has a truth in {table.label}. Check that both tables spell the tasks alike."
        )
    notes = [f"Left out {counted(empty, 'row')} of {table.label} with an empty truth."] if empty else []
    if unmatched := len(values) - empty - found:
        notes.append(f"Left out {counted(unmatched, 'row')} of {table.label} whose task has no reports.")
    return Known(truths, notes)
