"""Stored results of earlier formats, brought to the current one as they are read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hushstat.result_table import Field, ResultTable, Role, title_of


def table_of_format_1(columns: dict[str, Any]) -> ResultTable:
    """Format 1 kept no roles, so they are recovered from how its columns were named and stored."""
    fields = tuple(_fields_of_format_1(columns))
    marks: list[str] = next((columns[one.name] for one in fields if one.role is Role.MARKS), [])
    too_noisy = {
        one.name: np.flatnonzero([f" {one.name} " in f" {mark} " for mark in marks])
        for one in fields
        if one.role is Role.FIGURE
    }
    return ResultTable(columns, fields, too_noisy)


def _fields_of_format_1(columns: dict[str, Any]) -> Iterator[Field]:
    """Only figures were arrays, each followed by the ends of its interval. The marks came last."""
    names = list(columns)
    while names:
        name = names.pop(0)
        if isinstance(columns[name], np.ndarray):
            low, high = names[:2] or (None, None)  # `hs.laplace` stored its values without an interval
            del names[:2]
            is_total = name.partition("_")[0] in ("count", "people", "sum")
            yield Field(name, Role.FIGURE, title_of(name), low, high, is_total)
        else:
            is_marks = not names and name.rstrip("_") == "too_noisy"
            yield Field(name, Role.MARKS if is_marks else Role.KEY, title_of(name))
