"""A listed group is published as its text, so a record in place of its value would show a whole row."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import is_dataclass
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from hushstat.errors import InputError
from hushstat.sources.identity import is_lazy, library_of
from hushstat.sources.table import match


def require_plain_values(column: Any) -> None:
    if getattr(getattr(column, "dtype", None), "kind", "O") not in "OV":  # NumPy's objects and records
        return
    for own in set(map(type, column.to_pylist() if hasattr(column, "to_pylist") else column)):
        is_record = is_dataclass(own) or issubclass(own, Iterable | SimpleNamespace | np.void | MethodType)
        if is_record and not issubclass(own, str | bytes | bytearray):
            raise InputError(
                f"A public group holds a {own.__name__} in place of a value. Give a list of values, a list "
                "of tuples, or a table with one value in each cell."
            )


def require_plain_columns(table: Any, names: Collection[str]) -> None:
    """Of a table in memory. Files are left to their readers."""
    from hushstat.sources.frames import frame_header  # which a replay of listed values does not need

    if library_of(table) or isinstance(table, Mapping):
        header = {str(name).strip(): name for name in frame_header(table)}
        table = table.collect() if is_lazy(table) else table
        for own in filter(None, (match(name, header) for name in names)):
            is_index = hasattr(table, "iloc") and header[own] not in table.columns
            require_plain_values(
                table.index.get_level_values(header[own]) if is_index else table[header[own]]
            )
