"""Stored results of earlier formats, brought to the current one as they are read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hushstat.result_table import Field, ResultTable, Role, title_of

_FROM_FORMAT_1 = (
    "hushstat 0.1.0 made these figures, and read some files and conditions otherwise: see the changelog. "
    "A new version name gives new figures, for a new charge."
)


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


def facts_of_format_1(facts: dict[str, Any]) -> dict[str, Any]:
    """Format 1 told a step's stage by its wording, and gave each measurement's limits without words."""

    def stage(purpose: str) -> str:
        if purpose in ("choosing the groups", "looking for small groups"):
            return "selection"
        return "measurement" if purpose.startswith("measuring") else "tuning"

    def words(one: dict[str, Any]) -> str:
        about = "" if one["centre"] is None else f", as a distance from {one['centre']:.6g}"
        return f"nobody counts for more than {one['limit']:g}{about}"

    migrated = {"steps": [step | {"stage": stage(step["purpose"])} for step in facts.get("steps", ())]}
    if "measurements" in facts:
        migrated["measurements"] = [one | {"words": words(one)} for one in facts["measurements"]]
    migrated["notes"] = [*facts.get("notes", ()), _FROM_FORMAT_1]
    return facts | {name: entry for name, entry in migrated.items() if name in facts}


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
