"""Where a delimited file's header is and what separates its cells. Types are never looked at."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from hushstat.errors import InputError

MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 2_000_000
ROWS_SEARCHED = 50
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str
    lines: int  # up to and including the header's own


def name_key(name: str) -> str:
    """Names that differ only in letter case or stray spaces are one name."""
    return " ".join(name.split()).casefold()


def loose_key(name: str) -> str:
    """Lets `net_pay` find `Net Pay` when no column is closer."""
    return re.sub("[ _-]", "", name_key(name))


def find_header(start: str, wanted: Collection[str], label: str) -> Header:
    """The row at the start of a file that names most wanted columns, or else the first that spans the table.

    A wrong choice cannot be silent, since the columns asked for would then be missing.
    """
    keys = {loose_key(name) for name in wanted}
    best: tuple[tuple[int, ...], Header] | None = None
    for separator in _SEPARATORS:
        rows = _rows(start, separator)
        for index, (line, cells) in enumerate(rows):
            below = [len(row) for _, row in rows[index + 1 : index + 11]]
            named = [cell for cell in cells if cell]
            is_alone = index + 1 < len(rows) and rows[index + 1][0] > line + 1 and len(named) == 1
            fits = 2 * sum(width == len(cells) for width in below) > len(below) or len(rows) == 1
            widest = max((sum(map(bool, row)) for _, row in rows[index + 1 : index + 11]), default=0)
            spans = fits and 2 * (len(named) + (not cells[0])) > widest and not is_alone
            matches = len(keys.intersection(map(loose_key, named))) if keys else 0
            score = (matches, spans and len(cells) > 1, spans, -line, len(cells))
            if best is None or score > best[0]:
                best = score, Header(tuple(cells), separator, line)
    if best is None:
        raise InputError(f"{label} is empty. It needs a header row that names its columns.")
    return best[1]


def _rows(start: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, each with the number of its last line."""
    reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
    stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows: list[tuple[int, list[str]]] = []
    try:
        rows.extend(islice((row for row in stripped if any(row[1])), ROWS_SEARCHED))
    except csv.Error:
        return rows  # a very long cell ends the search; the reader proper will judge it
    return rows
