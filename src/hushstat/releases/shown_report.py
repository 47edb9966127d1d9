"""A report's tables as they are shown. It is stored, so the report can be written without its source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushstat.cell_text import cell_text
from hushstat.records import record
from hushstat.result_table import Field, ResultTable, Role


@record
class ShownTable:
    name: str
    title: str | None  # the owner's own
    filter: str | None
    table: ResultTable


@record
class ShownReport:
    title: str
    tables: Sequence[ShownTable]

    def as_one_table(self) -> ResultTable:
        """Every table's rows, under its name, as text."""
        names, tables = [one.name for one in self.tables], [one.table for one in self.tables]
        columns: dict[str, Any] = {name: [] for table in tables for name in table.columns}
        for name, cells in columns.items():
            parts = [table.columns.get(name, np.full(len(table), np.nan)) for table in tables]
            if all(isinstance(part, np.ndarray) for part in parts):
                columns[name] = np.concatenate(parts)
                continue
            for part in parts:
                values = part.tolist() if isinstance(part, np.ndarray) else part
                texts = {value: cell_text(value) if value == value else None for value in set(values)}
                cells += map(texts.get, values)
        title = "table" + "_" * sum(name.casefold().rstrip("_") == "table" for name in columns)
        labels = [name for name, table in zip(names, tables, strict=True) for _ in range(len(table))]
        fields = [Field(title, Role.KEY, "Table"), *(Field(name, Role.LABEL, name) for name in columns)]
        return ResultTable({title: labels, **columns}, tuple(fields))
