"""Getting names, paths and values into DuckDB as data."""

import glob
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hushstat.dialects import DUCKDB

quoted = DUCKDB.quoted


def literal(text: object) -> str:
    return DUCKDB.text(str(text))


def listed(paths: Iterable[Path]) -> str:
    """Exactly these files, even if a name looks like a pattern."""
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def packed(values: Any) -> str:
    """A whole column as one parameter. DuckDB binds a Python list value by value, which is far slower."""
    plain = values.tolist() if hasattr(values, "tolist") else list(values)
    return json.dumps(plain, default=lambda value: value.item() if hasattr(value, "item") else str(value))


def unpacked(sql_type: str) -> str:
    """The rows of the next packed parameter."""
    return f"""unnest(from_json(?, '["{sql_type}"]'))"""
