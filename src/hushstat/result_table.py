"""A table of results that knows what each of its columns is for."""

from collections.abc import Mapping
from dataclasses import asdict, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.records import record


class Role(StrEnum):
    KEY = "key"  # says which group a row is about
    FIGURE = "figure"  # a noisy number
    LABEL = "label"  # anything else about a row, such as text that was worked out from its figures
    MARKS = "marks"  # names a row's too noisy statistics, for files and frames


@record
class Field:
    """A column, or a figure's column together with the two that hold its interval."""

    name: str
    role: Role
    title: str  # in plain words
    low: str | None = None
    high: str | None = None
    is_total: bool = False  # a count or a sum, whose size is read from zero
    confidence: float = 0.95  # of its interval
    blank: str | None = None  # what an empty key stands for, where that may be a total

    @property
    def interval_title(self) -> str:
        return f"{self.confidence * 100:g}% interval"


@record
class ResultTable:
    columns: dict[str, Any]  # each a list or an array, as files and frames show them
    fields: tuple[Field, ...] = ()
    too_noisy: dict[str, NDArray[np.intp]] = field(default_factory=dict)  # row numbers, by a figure's name

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def keys(self) -> list[Field]:
        return [one for one in self.fields if one.role is Role.KEY]

    def key_cells(self, key: Field, most_rows: int) -> list[Any]:
        return [key.blank if cell is None else cell for cell in self.columns[key.name][:most_rows]]

    @property
    def figures(self) -> list[Field]:
        return [one for one in self.fields if one.role is Role.FIGURE]

    def layout(self) -> dict[str, Any]:
        """All but the columns, as JSON."""
        marked = {name: rows.tolist() for name, rows in self.too_noisy.items()}
        return {"fields": [asdict(one) for one in self.fields], "too_noisy": marked}

    @classmethod
    def with_layout(cls, columns: dict[str, Any], layout: Mapping[str, Any]) -> "ResultTable":
        fields = tuple(Field(**one | {"role": Role(one["role"])}) for one in layout["fields"])
        marked = {name: np.asarray(rows, np.intp) for name, rows in layout["too_noisy"].items()}
        return cls(columns, fields, marked)


def title_of(name: str) -> str:
    """A column's name as a heading: `unit_price` becomes "Unit price"."""
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]
