"""Results on their way out: to a file, a terminal, a pipe or a frame."""

import io
import json
import math
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

from hushstat.cell_text import cell_text
from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.output.csv_text import write_csv
from hushstat.sources.paths import PathName, is_path, matching_files, would_match
from hushstat.sources.remote import home_engine

if TYPE_CHECKING:  # it needs NumPy, which a listing does not
    from hushstat.result_table import Field

Columns: TypeAlias = Mapping[str, Any]  # each a list or an array

TABLE_SUFFIXES = (".csv", ".parquet", ".json", ".xlsx")
FORMAT_VERSION = 1
_ROWS_ON_A_TERMINAL = 1_000


def check_writable(
    path: PathName,
    inputs: Iterable[object] = (),
    suffixes: tuple[str, ...] = TABLE_SUFFIXES,
    within: Path | None = None,
) -> None:
    """Call it before anything is spent. Among the `inputs`, whatever is not a file is passed over.

    `within` is the folder to try, where that of the file is still to be made in it.
    """
    target = Path(path).expanduser()
    if target.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    local = [source for source in inputs if is_path(source) and not home_engine(source)]
    with _reported(path):
        if target.exists():
            if not target.is_file() or not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {path}: it is a folder or is read-only. Choose another name.")
            if any(target.samefile(file) for source in local for file in matching_files(source)):
                raise InputError(f"Cannot write {path}: it is one of the inputs. Choose another name.")
        for source in local:
            if would_match(source, target):
                raise InputError(
                    f"Cannot write {path}: it would become a part of the source {source}. Choose a place "
                    "outside it."
                )
        tempfile.TemporaryFile(dir=within or target.resolve().parent).close()


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or delete it first.")
    check_writable(path)


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole."""
    target = Path(path).expanduser().resolve()
    with _reported(path), tempfile.TemporaryDirectory(prefix=".hushstat-", dir=target.parent) as folder:
        scratch = Path(folder, "partial")
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)


def write_table(columns: Columns, path: PathName, metadata: Mapping[str, Any] | None = None) -> None:
    """Metadata stands beside `rows` in JSON, under the key `hushstat` in Parquet and on a workbook's last
    sheet. CSV has none."""
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        write_workbook({"Result": columns}, path, metadata)
        return
    check_writable(path)
    about = {"format_version": FORMAT_VERSION, **(metadata or {})}
    with replacing(path) as scratch:
        if suffix == ".parquet":
            from hushstat.output.parquet import write_parquet

            write_parquet(columns, scratch, json.dumps(about, default=str))
            return
        with scratch.open("w", encoding="utf-8", newline="") as file:
            if suffix == ".csv":
                write_csv(columns, file)
            else:
                _write_json(columns, file, about)


def write_workbook(
    sheets: Mapping[str, Columns], path: PathName, metadata: Mapping[str, Any] | None = None
) -> None:
    """One sheet for each table, and a last one, About. Names are cut and changed as far as Excel demands."""
    from hushstat.output.workbook import write_sheets

    check_writable(path, suffixes=(".xlsx",))
    plain = {name: {title: _values(c) for title, c in columns.items()} for name, columns in sheets.items()}
    with replacing(path) as scratch:
        write_sheets(plain, scratch, {"format_version": FORMAT_VERSION, **(metadata or {})})


def show_table(columns: Columns, file: TextIO | None = None, fields: Iterable["Field"] = ()) -> None:
    """A table on a terminal, CSV in a pipe. `fields` say which columns are intervals and marks."""
    file = file or sys.stdout
    if isinstance(file, io.TextIOWrapper):  # a pipe gets what a file would, whatever the locale
        file.reconfigure(encoding=None if file.isatty() else "utf-8", errors="backslashreplace")
    if not file.isatty():
        write_csv(columns, file)
        return
    print_aligned(columns, file, fields, _ROWS_ON_A_TERMINAL, "Use --out or a pipe to get them all.")


def print_aligned(
    columns: Columns, file: TextIO, fields: Iterable["Field"], rows: int, for_more: str
) -> None:
    """The first rows, for a person to read."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        text = "" if value is None else str(value)
        return Text(text if text.isprintable() else repr(text)[1:-1])  # neither markup nor escape codes

    shown = _compact({name: _printed(column[:rows]) for name, column in columns.items()}, fields)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, values in shown:
        table.add_column(cell(name), justify="left" if any(isinstance(v, str) for v in values) else "right")
    for row in zip(*(values for _, values in shown), strict=True):
        table.add_row(*map(cell, row))
    # Wider than any terminal, since a figure cut short would be a wrong figure.
    Console(file=file, width=100_000, force_jupyter=False).print(table)
    if (hidden := max(map(len, columns.values()), default=0) - rows) > 0:
        print(f"... and {hidden:,} more rows. {for_more}", file=file)


def _compact(columns: dict[str, list[Any]], fields: Iterable["Field"]) -> list[tuple[str, list[Any]]]:
    """To fit a terminal: the ends of an interval share a column, and marks are left out if there are none."""
    shown = {name: (name, values) for name, values in columns.items()}
    for field in fields:
        if field.low and field.high:
            triples = zip(columns[field.name], columns[field.low], columns[field.high], strict=True)
            rows = [
                [_shortened(one, low, high) for one in (value, low, high)] for value, low, high in triples
            ]
            shown[field.name] = (field.name, [value for value, _, _ in rows])
            shown[field.low] = (
                field.interval_title,
                [None if None in (a, b) else f"{a} to {b}" for _, a, b in rows],
            )
            del shown[field.high]
        elif field.role == "marks" and not any(columns[field.name]):
            del shown[field.name]
    return list(shown.values())


def _shortened(value: Any, low: Any, high: Any) -> Any:
    """Without digits below a thousandth of the interval, which arithmetic on figures leaves behind."""
    if not (isinstance(value, float) and 0 < abs(value) < 1e15):
        return value
    if None not in (low, high) and 0 < high - low < math.inf:
        value = round(value, max(3 - math.floor(math.log10(min(high - low, abs(value)))), 0))
    return int(value) if value.is_integer() else value


def plain_rows(columns: Columns) -> list[dict[str, Any]]:
    """Python values, with None for NaN."""
    lists = map(_values, columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def json_rows(columns: Columns) -> list[dict[str, Any]]:
    """JSON has no infinity either, so that becomes text."""
    infinities = (math.inf, -math.inf)
    return plain_rows(
        {name: [str(v) if v in infinities else v for v in _values(c)] for name, c in columns.items()}
    )


def to_pandas(columns: Columns) -> Any:
    return require("pandas", "frames").DataFrame(_for_frames(columns))


def to_polars(columns: Columns) -> Any:
    return require("polars", "frames").DataFrame(_for_frames(columns), strict=False, nan_to_null=True)


def to_arrow(columns: Columns) -> Any:
    arrow = require("pyarrow", "frames")
    return arrow.table({name: arrow.array(c, from_pandas=True) for name, c in _for_frames(columns).items()})


def _for_frames(columns: Columns) -> dict[str, Any]:
    return {
        name: c if hasattr(c, "dtype") and c.dtype.kind in "iufb" else _values(c)
        for name, c in columns.items()
    }


@contextmanager
def _reported(path: PathName) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(f"Cannot write {path}: {reason or error}. Choose another place.") from None


def _values(column: Any) -> list[Any]:
    """Plain Python values, with None for NaN."""
    values = column.tolist() if hasattr(column, "tolist") else column
    return [value if value == value else None for value in values]


def _printed(column: Any) -> list[Any]:
    """True and false are spelled as a key in a text file or in JSON is."""
    values = _values(column)
    is_boolean = isinstance(next((value for value in values if value is not None), None), bool)
    return list(map(cell_text, values)) if is_boolean else values


def _write_json(columns: Columns, file: TextIO, about: Mapping[str, Any]) -> None:
    file.write(json.dumps({**about, "rows": json_rows(columns)}, ensure_ascii=False, default=str) + "\n")
