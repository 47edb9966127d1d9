"""Tables already in memory, cut down to the columns that are needed, in a form that DuckDB can scan."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.cell_text import cell_text
from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.identity import library_of, unknown_source


def frame_header(frame: Any) -> list[object]:
    library = library_of(frame)
    if library == "pandas" and hasattr(frame, "columns"):
        return [*frame.columns, *_index_names(frame)]
    if library == "polars" and hasattr(frame, "collect_schema"):
        return list(frame.collect_schema())
    if library == "pyarrow" and hasattr(frame, "column_names"):
        return list(frame.column_names)
    if not isinstance(frame, Mapping):
        raise unknown_source(frame)
    lengths = {
        len(v) if isinstance(v, Sized) and not isinstance(v, str | bytes) else -1 for v in frame.values()
    }
    if len(lengths) > 1 or -1 in lengths:
        raise InputError("Every column of the table must be a list, and all of the same length.")
    return list(frame)


def frame_columns(frame: Any, positions: list[int], decimal: str | None) -> Any:
    """The columns at these places of the header. Python objects become text, so no value decides a type."""
    header = frame_header(frame)
    names = [f"c{position}" for position in positions]
    library = library_of(frame)
    if library == "polars":
        require("pyarrow", "frames")
        chosen = require("polars", "frames").nth(positions)
        return frame.lazy().select(chosen).collect().to_arrow().rename_columns(names)
    if library == "pyarrow":
        return require("pyarrow", "frames").table(frame.select(positions)).rename_columns(names)
    if library == "pandas":
        width = len(frame.columns)
        columns = (
            frame.iloc[:, p] if p < width else frame.index.get_level_values(header[p]) for p in positions
        )
        arrow = require("pyarrow", "frames")
        return arrow.table([_from_pandas(column, decimal) for column in columns], names=names)
    return {name: _from_sequence(frame[header[p]], decimal) for name, p in zip(names, positions, strict=True)}


def _index_names(frame: Any) -> list[object]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _from_pandas(column: Any, decimal: str | None) -> Any:
    arrow, pandas = require("pyarrow", "frames"), require("pandas", "frames")
    if column.dtype == object and pandas.api.types.infer_dtype(column) == "string":
        return arrow.array(column, arrow.large_string(), from_pandas=True)
    values = column.dtype.categories.dtype if column.dtype == "category" else column.dtype
    is_typed = values.kind in "iubfM" or values.name in ("string", "str", "string[pyarrow]")
    if is_typed and values.name != "float16" and not isinstance(values, pandas.SparseDtype):
        return arrow.array(column, from_pandas=True)
    return arrow.array(_texts(column, decimal), arrow.large_string())


def _from_sequence(values: Any, decimal: str | None) -> NDArray[Any]:
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iufb":
        return np.ascontiguousarray(values, np.float64 if values.dtype == np.float16 else None)
    return _texts(values, decimal)


def _texts(values: Iterable[object], decimal: str | None) -> NDArray[Any]:
    return np.array([cell_text(value, decimal) for value in values], dtype=object)
