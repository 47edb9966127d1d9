"""Results as an Excel workbook. Text is stored as text, so no cell can run as a formula."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any

import xlsxwriter

from hushstat.errors import InputError

_MAX_ROWS = 1_048_575  # below the header
_LONGEST_SHEET_NAME = 31
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_FIRST_DAY = date(1900, 3, 1)  # Excel has no earlier years, and believes in 29 February 1900
_ROWS_MEASURED = 100


def write_sheets(sheets: Mapping[str, Mapping[str, list[Any]]], path: Path, about: Mapping[str, Any]) -> None:
    """`about` goes on a last sheet, one line for each of its values."""
    facts = list(_flattened(json.loads(json.dumps(about, default=str))))
    tables = [*sheets.values(), {"fact": [name for name, _ in facts], "detail": [v for _, v in facts]}]
    try:
        with xlsxwriter.Workbook(path) as book:
            formats = {
                str: book.add_format({"bold": True}),
                date: book.add_format({"num_format": "yyyy-mm-dd"}),
                datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            }
            for name, columns in zip(_sheet_names([*sheets, "About"]), tables, strict=True):
                _fill(book.add_worksheet(name), columns, formats)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from None


def _fill(sheet: Any, columns: Mapping[str, list[Any]], formats: Mapping[type, Any]) -> None:
    sheet.freeze_panes(1, 0)
    for position, (name, values) in enumerate(columns.items()):
        if len(values) > _MAX_ROWS:
            raise InputError(f"A sheet holds at most {_MAX_ROWS:,} rows. Write CSV or Parquet instead.")
        longest = max(len(str(value)) for value in [name, *values[:_ROWS_MEASURED]])
        sheet.set_column(position, position, min(max(longest, 8), 60) + 2)
        sheet.write_string(0, position, _plain_text(name), formats[str])
        for row, value in enumerate(values, 1):
            if isinstance(value, bool):
                sheet.write_boolean(row, position, value)
            elif _is_exact_number(value):
                sheet.write_number(row, position, value)
            elif type(value) in (date, datetime) and value.toordinal() >= _FIRST_DAY.toordinal():
                sheet.write_datetime(row, position, value, formats[type(value)])
            elif value is not None:
                sheet.write_string(row, position, _plain_text(str(value)))


def _plain_text(text: str) -> str:
    """XlsxWriter copies a text of this form into the file as markup. A space keeps it text."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


def _is_exact_number(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < _EXACT_BELOW
    return isinstance(value, float) and math.isfinite(value)


def _sheet_names(names: Iterable[str]) -> Iterator[str]:
    """Within Excel's rules, and different in more than letter case."""
    taken = {"history"}  # which Excel keeps for itself
    for name in names:
        stem = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name) or "Sheet"
        allowed, number = stem[:_LONGEST_SHEET_NAME], 1
        while allowed.lower() in taken:
            number += 1
            allowed = f"{stem[: _LONGEST_SHEET_NAME - len(str(number)) - 1]} {number}"
        taken.add(allowed.lower())
        yield allowed


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _flattened(inner, f"{name}.{key}" if name else str(key))
    else:
        yield name, value
