"""Text files and workbooks, brought to the UTF-8 that the engine reads."""

import csv
import gzip
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any, TextIO

from hushstat.cell_text import cell_text, guard_formula
from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.header import ROWS_SEARCHED, loose_key, name_key
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import is_gzip


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    if is_gzip(path):
        return gzip.open(path, "rt", encoding=encoding or "utf-8-sig", newline="")
    return path.open(encoding=encoding or "utf-8-sig", newline="")


def copy_as_utf8(path: Path, encoding: str | None, target: Path) -> Path:
    with open_text(path, encoding) as text, target.open("w", encoding="utf-8", newline="") as copy:
        copy.write(text.read(1).removeprefix("\ufeff"))
        shutil.copyfileobj(text, copy, 1 << 20)
    return target


def copy_with_tidy_lines(path: Path, target: Path) -> Path:
    """One kind of line end, and nothing on lines of only spaces. Cells and line numbers stay as they were."""
    in_quotes = False
    with open_text(path) as text, target.open("w", encoding="utf-8", newline="") as copy:
        for line in text:
            in_quotes ^= line.count('"') % 2 == 1
            copy.write(line if in_quotes else "\n" if line.isspace() else line.rstrip("\r\n") + "\n")
    return target


def copy_sheet_as_csv(path: Path, options: ReadOptions, wanted: Collection[str], target: Path) -> Path:
    calamine = require("python_calamine", "excel")
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            asked = options.sheet
            names = [n for n in book.sheet_names if name_key(n) == name_key(asked)] if asked else visible
            has_merges = path.suffix.lower() != ".ods"
            sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
            sheets = [sheet for sheet in sheets if sheet.height] or sheets[:1]
            if len(sheets) > 1:
                sheets = [sheet for sheet in sheets if _has_header(sheet, wanted)]
            if len(sheets) != 1:
                raise InputError(
                    f"Say which sheet of {path.name} to read with --sheet: {', '.join(visible)}."
                )
            rows = sheets[0].to_python(skip_empty_area=False)
            _repeat_merged_text(rows, sheets[0].merged_cell_ranges if has_merges else [])
    except calamine.CalamineError as error:
        raise InputError(
            f"Cannot read {path.name} as a workbook: {error}. Save it again, or as CSV."
        ) from None
    with target.open("w", encoding="utf-8", newline="") as copy:
        csv.writer(copy).writerows(
            [guard_formula(cell_text(value, options.decimal) or "") for value in row] for row in rows
        )
    return target


def _has_header(sheet: Any, wanted: Collection[str]) -> bool:
    keys = set(map(loose_key, wanted))
    return any(keys <= {loose_key(str(cell)) for cell in row} for row in sheet.to_python(nrows=ROWS_SEARCHED))


def _repeat_merged_text(rows: list[list[Any]], merges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """A label merged down its column belongs to each of those rows. A number would be counted again."""
    for (top, left), (bottom, right) in merges:
        if left == right and top < len(rows) and left < len(rows[top]) and isinstance(rows[top][left], str):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
