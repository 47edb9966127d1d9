"""A workbook's sheet as CSV."""

import csv
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from hushstat.cell_text import cell_text, guard_formula
from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.header import ROWS_SEARCHED, loose_key, name_key
from hushstat.sources.ids import EXACT_IN_A_DOUBLE
from hushstat.sources.parts import Reading

_UNCALCULATED, _MERGED, _HEADER = "#UNCALCULATED!", "#MERGED!", "#HEADER!"
# What stands in the copy for a cell that cannot be read, and what to say if its column is used.
DOUBTS = {
    _UNCALCULATED: "has formulas that were saved without their results. Open the workbook in a spreadsheet, "
    "recalculate it and save it.",
    _MERGED: "has a number merged over several rows, which could count once or for each. Unmerge it, and "
    "repeat it if it is a label.",
    _HEADER: "has its name merged over several rows. Give their number with --header-rows, and remove "
    "any repeated header.",
}
_Merge = tuple[tuple[int, int], tuple[int, int]]  # its first cell and one in its last row, as row and column
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def copy_sheet_as_csv(reading: Reading, path: Path) -> Path:
    """An error cell keeps its text, such as #DIV/0!, as it does when a spreadsheet saves CSV."""
    calamine, options = require("python_calamine", "excel"), reading.options
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            asked = options.sheet
            names = [n for n in book.sheet_names if name_key(n) == name_key(asked)] if asked else visible
            is_ods = path.suffix.lower() == ".ods"
            sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names]
            sheets = [sheet for sheet in sheets if sheet.height] or sheets[:1]
            if len(sheets) > 1:
                person = [reading.person] if reading.person else []
                reading.note_rivals([sheet.name for sheet in sheets if _has_header(sheet, person)])
                sheets = [sheet for sheet in sheets if _has_header(sheet, reading.wanted or ())]
            if len(sheets) != 1:
                raise InputError(
                    f"Say which sheet of {path.name} to read with --sheet: {', '.join(visible)}. For a "
                    "list of groups, save that sheet alone."
                )
            rows = sheets[0].to_python(skip_empty_area=False, preserve_errors=True)
            if path.suffix.lower() in (".xlsx", ".xlsm"):
                _mark_uncalculated(rows, path, sheets[0].name)
            merges = _ods_merges(path, sheets[0].name) if is_ods else sheets[0].merged_cell_ranges
            _fill_merges(rows, merges, reading.wanted or (), reading.person)
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise InputError(
            f"Cannot read {path.name} as a workbook: {error}. Save it again, or as CSV."
        ) from None

    def text(cell: Any) -> str:
        value = cell.value if isinstance(cell, calamine.CellError) else cell
        if type(value) in (int, float) and abs(value) >= EXACT_IN_A_DOUBLE:  # shown as a float, to be no id
            return repr(float(value)).replace(".", options.decimal or ".")
        return guard_formula(cell_text(value, options.decimal) or "")

    width, target = max(map(len, rows), default=0), reading.connection.new_path()
    with target.open("w", encoding="utf-8", newline="") as copy:
        csv.writer(copy).writerows([*map(text, row), *[""] * (width - len(row))] for row in rows)
    return target


def _has_header(sheet: Any, wanted: Collection[str]) -> bool:
    keys = set(map(loose_key, wanted))
    return any(keys <= {loose_key(str(cell)) for cell in row} for row in sheet.to_python(nrows=ROWS_SEARCHED))


def _fill_merges(
    rows: list[list[Any]], merges: Iterable[_Merge], wanted: Collection[str], person: str | None
) -> None:
    """A label merged down its column belongs to each of those rows. A number may be a label or an amount."""
    is_own = [any(cell != "" for cell in row) for row in rows]  # or else it only makes the row above taller
    header = _first_naming(rows, [person] if person else wanted)
    for (top, left), (bottom, _) in merges:
        if top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            above = rows[header][left : left + 1] if top > header and value != "" else []
            is_name_again = any(loose_key(str(name)) == loose_key(str(value)) for name in above)
            for i in filter(is_own.__getitem__, range(top + 1, min(bottom + 1, len(rows)))):
                rows[i].extend([""] * (left + 1 - len(rows[i])))
                is_of_header = top <= header < i or is_name_again
                rows[i][left] = _HEADER if is_of_header else _MERGED if type(value) in (int, float) else value


def _first_naming(rows: list[list[Any]], names: Collection[str]) -> int:
    """Past the last row if there is none."""
    keys = set(map(loose_key, names))
    naming = (i for i, row in enumerate(rows[:ROWS_SEARCHED]) if keys & {loose_key(str(one)) for one in row})
    return next(naming, len(rows))


def _ods_merges(path: Path, sheet: str) -> Iterator[_Merge]:
    """calamine does not give these."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"number-rows-spanned" not in content:
        return

    def number(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    tables = {
        table.get(f"{_ODS}name"): table for table in ElementTree.fromstring(content).iter(f"{_ODS}table")
    }
    top = 0
    for row in tables[sheet].iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            if (height := number(cell, "rows-spanned")) > 1:
                yield (top, left), (top + height - 1, left)
            left += number(cell, "columns-repeated")
        top += number(row, "rows-repeated")


def _mark_uncalculated(rows: list[list[Any]], path: Path, sheet: str) -> None:
    for reference in _uncalculated(path, sheet):
        if place := re.fullmatch("([A-Z]{1,3})([1-9][0-9]{0,6})", reference):
            row = int(place[2]) - 1
            column = sum(26**i * (ord(letter) - 64) for i, letter in enumerate(reversed(place[1]))) - 1
            rows.extend([] for _ in range(row + 1 - len(rows)))
            rows[row].extend([""] * (column + 1 - len(rows[row])))
            rows[row][column] = _UNCALCULATED


def _uncalculated(path: Path, sheet: str) -> Iterator[str]:
    """The cells, such as B2, whose formula has no result. calamine gives them as blank or as 0.

    Libraries that write workbooks calculate nothing. Some leave the result out. Others put 0 there, and ask
    the spreadsheet to calculate everything on loading.
    """
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = {entry.get("name"): entry for entry in book.iterfind(".//{*}sheet")}[sheet]
        link = next((value for name, value in entry.items() if name.endswith("}id")), None)
        part = {each.get("Id"): each.get("Target", "") for each in links}[link]
        part = part[1:] if part.startswith("/") else f"xl/{part}"
        if not re.search(rb"[<:]f[ >]", archive.read(part)):
            return
        is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
        with archive.open(part) as cells:
            for _, element in ElementTree.iterparse(cells):
                if element.tag.endswith("}c") and element.find("{*}f") is not None:
                    result = element.findtext("{*}v") or ""
                    if (not result and element.get("t") != "str") or (is_stale and result in ("", "0")):
                        yield element.get("r", "")
                elif element.tag.endswith("}row"):
                    element.clear()
