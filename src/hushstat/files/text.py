"""Text files and workbooks, brought to the UTF-8 that the engine reads."""

import csv
import gzip
import shutil
from pathlib import Path
from typing import TextIO

from hushstat.errors import InputError
from hushstat.files.cells import cell_text, guard_formula
from hushstat.files.extras import require
from hushstat.files.options import ReadOptions
from hushstat.files.paths import is_gzip


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    if is_gzip(path):
        return gzip.open(path, "rt", encoding=encoding or "utf-8-sig")
    return path.open(encoding=encoding or "utf-8-sig")


def copy_as_utf8(path: Path, encoding: str | None, target: Path) -> Path:
    """Line ends become LF on the way."""
    with open_text(path, encoding) as text, target.open("w", encoding="utf-8", newline="") as copy:
        shutil.copyfileobj(text, copy, 1 << 20)
    return target


def copy_sheet_as_csv(path: Path, options: ReadOptions, target: Path) -> Path:
    calamine = require("python_calamine", "excel")
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            if options.sheet is None:
                sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
            else:
                asked = options.sheet.strip().casefold()
                sheets = [
                    book.get_sheet_by_name(n) for n in book.sheet_names if n.strip().casefold() == asked
                ]
            if len(sheets) != 1:
                raise InputError(
                    f"Say which sheet of {path.name} to read with --sheet: {', '.join(visible)}."
                )
            with target.open("w", encoding="utf-8", newline="") as copy:
                csv.writer(copy).writerows(
                    [guard_formula(cell_text(value, options.decimal) or "") for value in row]
                    for row in sheets[0].to_python(skip_empty_area=False)
                )
    except calamine.CalamineError as error:
        raise InputError(
            f"Cannot read {path.name} as a workbook: {error}. Save it again, or as CSV."
        ) from None
    return target
