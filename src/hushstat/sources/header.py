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
_NO_SEPARATOR = "\x1f"  # for a single column, whose values may hold any of those


@record
class Header:
    names: tuple[str, ...]
    separator: str
    lines: int  # above the first row of data
    has_line_breaks: bool  # inside a cell of those lines
    written: tuple[str, ...]  # the file's own names, if it has any
    is_assumed: bool = False  # nothing shows that those are not someone's row


class _Row(NamedTuple):
    line: int  # its last
    record: int  # less than `line` once a cell has held a line break
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def span(self) -> int:
        """Its filled cells, and a first one in any case, since pandas leaves its index without a name."""
        return self.filled + (not self.cells[0])


_Tables = dict[str, list[_Row]]  # a file's first rows, as each separator splits them


def name_key(name: str) -> str:
    """Names that differ only in letter case or stray spaces are one name."""
    return " ".join(name.split()).casefold()


def loose_key(name: str) -> str:
    """Lets `net_pay` find `Net Pay` when no column is closer."""
    return re.sub("[ _-]", "", name_key(name))


def find_header(
    start: str, wanted: Collection[str], options: ReadOptions, label: str, *, only_counted: bool = False
) -> Header:
    """Privacy: the rows below a header may get a file refused, but never make another row the header.

    Where rows are `only_counted`, no column is `wanted` by which to know it.
    """
    tables = {separator: _rows(start, separator) for separator in _SEPARATORS}
    if not any(tables.values()):
        raise InputError(f"{label} is empty. It needs a header row that names its columns.")
    if options.names:
        separator = _only_separator(tables, options, label)
        rows, height = tables[separator], options.header_rows or 0
        written = max(rows[:height], key=lambda row: row.filled).cells if height else []
    else:
        separator, position = _first_naming(tables, wanted, label) or _first_spanning(tables)
        if only_counted:
            _require_plain_titles(tables, separator, position, label)
        rows, height = tables[separator][position:], options.header_rows or 1
        written = rows[0].cells
    if options.header_rows is None:
        _refuse_survey_header(rows, label)
    names, last = options.names or tuple(written), rows[:height][-1] if height else _Row(0, 0, [])
    return Header(
        names,
        separator if len(names) > 1 else _NO_SEPARATOR,
        last.line,
        last.line != last.record,
        tuple(written),
        only_counted and options.header_rows is None,
    )


def _first_naming(tables: _Tables, wanted: Collection[str], label: str) -> tuple[str, int] | None:
    """The separator and position of the first row that names the most wanted columns, if any names one."""
    if not (keys := set(map(loose_key, wanted))):
        return None
    matches = {
        (separator, i): len(keys.intersection(map(loose_key, filter(None, row.cells))))
        for separator, rows in tables.items()
        for i, row in enumerate(rows[:ROWS_SEARCHED])
    }
    if not (most := max(matches.values())):
        return None
    naming = {(separator, i): tables[separator][i] for (separator, i), n in matches.items() if n == most}
    first = min(naming, key=lambda place: (naming[place].line, -len(naming[place].cells)))
    # A title may be the name of a column.
    if fuller := [row for row in naming.values() if row.filled > naming[first].filled]:
        raise _two_headers(naming[first], fuller[0], label)
    return first


def _first_spanning(tables: _Tables) -> tuple[str, int]:
    """For a file of which no column is known: a public one, or one whose rows are only counted."""
    best = {separator: _likeliest_header(rows) for separator, rows in tables.items() if rows}
    separator = max(best, key=lambda separator: best[separator][0])
    return separator, best[separator][1]


def _require_plain_titles(tables: _Tables, separator: str, position: int, label: str) -> None:
    """The header must be the first row of several cells. Under a title, every row must have several."""
    rows = tables[separator]
    header = rows[position]
    wide = min((row for split in tables.values() for row in split if row.span > 1), default=rows[0])
    # In a file of one column, values such as a|b could pass for a header under a title.
    could_be_one_column = all(len(row.cells) == 1 for row in (rows[0], *tables[","]))
    if wide.line != header.line:
        raise _two_headers(min(wide, header), max(wide, header), label)
    if position and (could_be_one_column or any(row.span == 1 for row in rows[position:])):
        raise _two_headers(rows[0], header, label)


def _two_headers(one: _Row, other: _Row, label: str) -> InputError:
    return InputError(
        f"The header of {label} could be on line {one.line} or {other.line}. Remove any title above it, or "
        "give --column-names and --header-rows."
    )


def _only_separator(tables: _Tables, options: ReadOptions, label: str) -> str:
    """Without a header, rows must show the separator. A doubt is refused, since one row could tip a vote."""
    count, no_comma = len(options.names), options.decimal == ","
    if count == 1:
        return next(separator for separator, rows in tables.items() if rows)
    widths = {
        separator: sorted(len(row.cells) for row in rows)
        for separator, rows in tables.items()
        if rows and not (no_comma and separator == ",")
    }
    splitting = {separator: own for separator, own in widths.items() if own[(len(own) - 1) // 2] > 1}
    # A row with too many cells must not rule out the separator that suits the others.
    fitting = [separator for separator, own in splitting.items() if count in own]
    if len(fitting) > 1:
        raise InputError(
            f"The cells of {label} could be separated by {fitting[0]!r} or by {fitting[1]!r}. Add a header "
            f"row{', or give --decimal , if that is its decimal mark' if ',' in fitting else ''}."
        )
    if not fitting:
        widest = max((own[-1] for own in splitting.values()), default=1)
        raise InputError(
            f"--column-names gives {count} names, but {label} has {widest} "
            f"columns.{' With --decimal , commas separate cells only under a header.' if no_comma else ''}"
        )
    return fitting[0]


def _likeliest_header(rows: list[_Row]) -> tuple[tuple[int, ...], int]:
    """Its score and its position."""
    return max((_score(rows[i : i + 11], len(rows) == 1), i) for i in range(len(rows[:ROWS_SEARCHED])))


def _score(rows: list[_Row], is_only_row: bool) -> tuple[int, ...]:
    """How much the first of these rows looks like their header."""
    first, *below = rows
    width = len(first.cells)
    is_alone = bool(below) and below[0].line > first.line + 1 and first.filled == 1
    # Rows may leave off their empty last cells.
    fitting = sum(min(2, width) <= len(row.cells) <= width for row in below)
    fits = 2 * fitting > len(below) or is_only_row
    widest = max((row.filled for row in below), default=0)
    spans = fits and 2 * first.span > widest and not is_alone
    return spans and width > 1, spans, -first.line, width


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
    """The first rows that hold anything: those that are searched, and as many below them."""
    reader = records(io.StringIO(start, newline=""), separator)
    found = (_Row(reader.line_num, n, [cell.strip() for cell in row]) for n, row in enumerate(reader, 1))
    rows: list[_Row] = []
    with suppress(csv.Error):  # a very long cell ends the search; the reader proper will judge it
        rows.extend(islice((row for row in found if any(row.cells)), 2 * ROWS_SEARCHED))
    return rows
