"""Tables already in memory. Python objects become text, so that no value decides a column's type."""

from collections.abc import Callable, Iterable, Mapping, Set, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.cell_text import cell_text
from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.arrow import arrow_part
from hushstat.sources.identity import library_of, unknown_source
from hushstat.sources.ids import id_objects
from hushstat.sources.parquet import refuse_periods
from hushstat.sources.parts import Column, Part, Reading, stored_part
from hushstat.sources.table import Choice

# Value by value, a series gives narrow floats as wide ones, and Polars drops nanoseconds.
_LOST_ONE_BY_ONE: dict[str, Any] = {
    **dict.fromkeys(("float32", "float", "f"), np.float32),
    **dict.fromkeys(("float16", "halffloat"), np.float16),
    "datetime(time_unit='ns'": "M8[ns]",
}
_WIDE_INTEGERS = {"Int128": "HUGEINT", "UInt128": "UHUGEINT"}  # of Polars. Arrow has none
_Spelling = Callable[[Iterable[object]], NDArray[Any]]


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
    if any(isinstance(column, Mapping | Set) for column in frame.values()):
        raise InputError("Every column of the table must be a list. From pandas, give the frame itself.")
    lengths = {
        len(v) if isinstance(v, Sized) and not isinstance(v, str | bytes) else -1 for v in frame.values()
    }
    if len(lengths) > 1 or -1 in lengths:
        raise InputError("Every column of the table must be a list, and all of the same length.")
    indexes = [column.index for column in frame.values() if hasattr(column, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "These Series have different indexes, so a row could mix two people's values. Give "
            "pandas.DataFrame(columns) to match them by index, or lists to match them by position."
        )
    return list(frame)


def frame_part(reading: Reading, frame: Any, label: str) -> Part:
    header, library = frame_header(frame), library_of(frame)
    choice = reading.choose(header, label)
    if library == "pyarrow":
        refuse_periods((frame.schema.metadata or {}).get(b"pandas", b"{}"), choice, label)
        return arrow_part(reading, label, choice, frame.select(choice.positions).columns)
    if library == "polars":
        return _polars_part(reading, frame, label, choice)
    if library == "pandas":
        columns = []
        for p in choice.positions:
            column = frame.iloc[:, p] if p < len(frame.columns) else frame.index.get_level_values(header[p])
            columns.append(_from_pandas(column, _spelling(reading, label, choice, p)))
        return arrow_part(reading, label, choice, columns)
    return lists_part(reading, label, choice, [frame[header[p]] for p in choice.positions])


def lists_part(reading: Reading, label: str, choice: Choice, lists: list[Any]) -> Part:
    """`lists` are the columns at `choice.positions`, as sequences or NumPy arrays."""
    arrays, masks, widened = {}, {}, []
    for p, given in zip(choice.positions, lists, strict=True):
        narrow = _LOST_ONE_BY_ONE.get(_value_type(given))
        values = np.asanyarray(given, narrow) if narrow else given
        if narrow is np.float16:
            widened.append(f"c{p}")
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iufb":
            native = np.float64 if values.dtype == np.float16 else values.dtype.newbyteorder("=")
            arrays[f"c{p}"] = np.ascontiguousarray(values, native)
            if hasattr(values, "mask"):
                masks[f"masked_{p}"] = np.ascontiguousarray(np.ma.getmaskarray(values))
        else:
            arrays[f"c{p}"] = _spelling(reading, label, choice, p)(values)
    reading.connection.database.execute("SET pandas_analyze_sample = 0")  # what is left as objects is text
    part = stored_part(reading, label, choice, reading.connection.register(arrays | masks), widened)
    for name, p in choice.chosen.items():
        if f"masked_{p}" in masks:
            part.columns[name] = replace(part.columns[name], sql=f"CASE WHEN NOT masked_{p} THEN c{p} END")
    return part


def _value_type(series: Any) -> str:
    """Its name, also behind categories or another encoding."""
    own: Any = getattr(series, "dtype", getattr(series, "type", getattr(series, "typecode", "")))
    own = getattr(own, "pyarrow_dtype", own.categories.dtype if str(own) == "category" else own)
    is_encoded = str(own).startswith(("dictionary", "run_end_encoded"))
    return str(own.value_type if is_encoded else own).lower().partition(",")[0]


def _polars_part(reading: Reading, frame: Any, label: str, choice: Choice) -> Part:
    arrow, polars = require("pyarrow", "frames"), require("polars", "frames")
    series = frame.lazy().select(polars.nth(choice.positions)).collect().get_columns()
    columns = []
    for p, own in zip(choice.positions, series, strict=True):
        if own.dtype == polars.Object:  # Arrow would get their addresses
            texts = _spelling(reading, label, choice, p)(own.to_list())
            columns.append(arrow.array(texts, arrow.large_string()))
        else:
            plain = own.cast(polars.String) if str(own.dtype) in _WIDE_INTEGERS else own
            columns.append(plain.to_frame().to_arrow()[0])
    part = arrow_part(reading, label, choice, columns)
    for name, own in zip(choice.chosen, series, strict=False):
        if wide := _WIDE_INTEGERS.get(str(own.dtype)):
            part.columns[name] = Column(f"CAST({part.columns[name].sql} AS {wide})", wide)
    return part


def _index_names(frame: Any) -> list[object]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _from_pandas(column: Any, spell: _Spelling) -> Any:
    arrow, pandas = require("pyarrow", "frames"), require("pandas", "frames")
    if column.dtype == object and pandas.api.types.infer_dtype(column) == "string":
        return arrow.array(column, arrow.large_string(), from_pandas=True)
    values = column.dtype.categories.dtype if column.dtype == "category" else column.dtype
    is_typed = values.kind in "iubfM" or values.name in ("string", "str", "string[pyarrow]")
    if is_typed and not isinstance(values, pandas.SparseDtype):
        return arrow.array(column, from_pandas=True)
    return arrow.array(spell(column), arrow.large_string())


def _spelling(reading: Reading, label: str, choice: Choice, position: int) -> _Spelling:
    def spell(values: Any) -> NDArray[Any]:
        objects = values.to_pylist() if hasattr(values, "to_pylist") else values
        if (person := reading.person_in(choice)) and choice.named[person] == position:
            objects = id_objects(objects, person, label)
        return np.array([cell_text(value, reading.options.decimal) for value in objects], dtype=object)

    return spell
