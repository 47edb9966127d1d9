"""A listed group is published as its text, so a record in place of its value would show a whole row."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import is_dataclass
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from hushstat.cell_text import MISSING_TYPE_NAMES
from hushstat.errors import InputError
from hushstat.sources.identity import is_lazy, library_of
from hushstat.sources.table import match

_PRINTED_RECORD = re.compile(r"""\[?\{\s*['"].*?['"]\s*:""")


def require_plain_values(column: Any) -> None:
    if getattr(getattr(column, "dtype", None), "kind", "O") not in "OV":  # NumPy's objects and records
        return
    for own in set(map(type, column.to_pylist() if hasattr(column, "to_pylist") else column)):
        is_record = is_dataclass(own) or issubclass(own, Iterable | SimpleNamespace | np.void | MethodType)
        if (
            is_record
            and not issubclass(own, str | bytes | bytearray)
            and own.__name__ not in MISSING_TYPE_NAMES
        ):
            raise InputError(
                f"A public group holds a {own.__name__} in place of a value. Give a list of values, a list "
                "of tuples, or a table with one value in each cell."
            )


def require_plain_columns(table: Any, names: Collection[str]) -> None:
    """Of a table in memory."""
    from hushstat.sources.frames import frame_header  # which a replay of listed values does not need

    if library_of(table) or isinstance(table, Mapping):
        header = {str(name).strip(): name for name in frame_header(table)}
        for own in (header[found] for name in names if (found := match(name, header))):
            if hasattr(table, "iloc") and own not in table.columns:
                require_plain_values(table.index.get_level_values(own))
            else:
                require_plain_values((table.select(own).collect() if is_lazy(table) else table)[own])


def require_no_printed_record(texts: Iterable[str | None]) -> None:
    """Of a file's column, since readers give a struct or an object as text."""
    if any(text and text[0] in "{[" and _PRINTED_RECORD.match(text) for text in texts):
        raise InputError(
            "A public group holds a record in place of a value. Save one value in each cell or, if such text "
            "is meant, give the groups as a list."
        )
