"""Where a delimited file's header is and what separates its cells. Types are never looked at."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from hushstat.errors import InputError
from hushstat.records import record
from hushstat.sources.options import ReadOptions

MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 2_000_000
ROWS_SEARCHED = 50
_SEPARATORS = ",;\t|"


@record
class Header:
    names: tuple[str, ...]
    separator: str
    lines: int  # above the first row of data
    has_line_breaks: bool  # inside a cell of those lines


class _Row(NamedTuple):
    line: int  # its last
    record: int  # less than `line` once a cell has held a line break
    cells: list[str]


def name_key(name: str) -> str:
    """Names that differ only in letter case or stray spaces are one name."""
    return " ".join(name.split()).casefold()


def loose_key(name: str) -> str:
    """Lets `net_pay` find `Net Pay` when no column is closer."""
    return re.sub("[ _-]", "", name_key(name))


def find_header(
    start: str, wanted: Collection[str], options: ReadOptions, label: str, *, only_counted: bool = False
) -> Header:
    """The row at the start of a file that names most wanted columns, or else the first that spans the table.

    A wrong choice cannot be silent, since the columns asked for would then be missing. Where rows are
    `only_counted`, none is asked for, so a doubt is refused.
    """
    tables = {separator: _rows(start, separator) for separator in _SEPARATORS}
    if not any(tables.values()):
        raise InputError(f"{label} is empty. It needs a header row that names its columns.")
    if names := options.names:
        separator = _only_separator(tables, options, label)
        rows, height = tables[separator], options.header_rows or 0
    else:
        keys = {loose_key(name) for name in wanted}
        best = {separator: _likeliest_header(rows, keys) for separator, rows in tables.items() if rows}
        separator = max(best, key=lambda separator: best[separator][0])
        rows = tables[separator][best[separator][1] :]
        names, height = tuple(rows[0].cells), options.header_rows or 1
        # In a file of one column, values such as a|b could pass for a header under a title.
        first = tables[separator][0]
        could_be_one_column = all(len(row.cells) == 1 for row in (first, *tables[","]))
        if only_counted and could_be_one_column and rows[0] is not first:
            raise InputError(
                f"The header of {label} could be on line {first.line} or {rows[0].line}. Remove any title "
                "above it, or give --column-names and --header-rows."
            )
    if options.header_rows is None:
        _refuse_survey_header(rows, label)
    last = rows[:height][-1] if height else _Row(0, 0, [])
    return Header(names, separator, last.line, last.line != last.record)


def _only_separator(tables: dict[str, list[_Row]], options: ReadOptions, label: str) -> str:
    """Without a header, rows must show the separator. A doubt is refused, since one row could tip a vote."""
    count, no_comma = len(options.names), options.decimal == ","
    widths = {
        separator: [len(row.cells) for row in rows]
        for separator, rows in tables.items()
        if rows and not (no_comma and separator == ",")
    }
    splitting = {s: max(own) for s, own in widths.items() if 2 * sum(width > 1 for width in own) > len(own)}
    if count == 1:  # all that leave the rows whole read them alike
        return min(widths, key=lambda separator: max(widths[separator]))
    fitting = [separator for separator, width in splitting.items() if width == count]
    if len(fitting) > 1:
        raise InputError(
            f"The cells of {label} could be separated by {fitting[0]!r} or by {fitting[1]!r}. Add a header "
            f"row{', or give --decimal , if that is its decimal mark' if ',' in fitting else ''}."
        )
    if not fitting:
        raise InputError(
            f"--column-names gives {count} names, but {label} has {max(splitting.values(), default=1)} "
            f"columns.{' With --decimal , commas separate cells only under a header.' if no_comma else ''}"
        )
    return fitting[0]


def _likeliest_header(rows: list[_Row], keys: set[str]) -> tuple[tuple[int, ...], int]:
    """Its score and its position."""
    scored = []
    for i in range(len(rows)):
        scored.append((_score(rows[i : i + 11], keys, len(rows) == 1), i))
        if scored[-1][0][:3] == (len(keys), True, True):  # no later row can beat this one
            break
    return max(scored)


def _score(rows: list[_Row], keys: set[str], is_only_row: bool) -> tuple[int, ...]:
    """How much the first of these rows looks like their header."""
    (line, _, cells), below = rows[0], [row.cells for row in rows[1:11]]
    named = [cell for cell in cells if cell]
    is_alone = bool(below) and rows[1].line > line + 1 and len(named) == 1
    # Rows may leave off their empty last cells.
    fitting = sum(min(2, len(cells)) <= len(row) <= len(cells) for row in below)
    fits = 2 * fitting > len(below) or is_only_row
    widest = max((sum(map(bool, row)) for row in below), default=0)
    spans = fits and 2 * (len(named) + (not cells[0])) > widest and not is_alone
    matches = len(keys.intersection(map(loose_key, named))) if keys else 0
    return matches, spans and len(cells) > 1, spans, -line, len(cells)


def _refuse_survey_header(rows: list[_Row], label: str) -> None:
    """Qualtrics ends its header with a row of import ids. Those rows would count as people."""
    for height, row in enumerate(rows[:3], 1):
        if row.cells[0].startswith('{"ImportId"'):
            raise InputError(f"{label} has {height} header rows. Give --header-rows {height}.")


def records(lines: Iterable[str], separator: str) -> Any:
    """Python's CSV reader, set to split lines as the engine does."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(start: str, separator: str) -> list[_Row]:
    """The first rows that hold anything."""
    reader = records(io.StringIO(start, newline=""), separator)
    found = (_Row(reader.line_num, n, [cell.strip() for cell in row]) for n, row in enumerate(reader, 1))
    rows: list[_Row] = []
    with suppress(csv.Error):  # a very long cell ends the search; the reader proper will judge it
        rows.extend(islice((row for row in found if any(row.cells)), ROWS_SEARCHED))
    return rows
