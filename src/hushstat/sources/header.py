"""Where a delimited file's header is and what separates its cells. Types are never looked at."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import islice, pairwise
from typing import Any, NamedTuple

from hushstat.cell_text import GUARDED
from hushstat.errors import InputError
from hushstat.records import record
from hushstat.sources.options import ReadOptions
from hushstat.wording import counted

MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 2_000_000
ROWS_SEARCHED = 50
SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"\W*[0-9][\W0-9]*")  # with any signs around it, or a date
_NO_NAME = re.compile("(?:unnamed:[0-9]+)?")  # as a loose key, also once pandas has saved it
_NO_SEPARATOR = "\x1f"  # for a single column, whose values may hold any of those


class RowLikeHeader(Enum):
    """What becomes of a row whose cells are the header's."""

    DROPPED = auto()  # it is the header again, of a file that was appended
    KEPT = auto()  # it is someone's answers, such as boxes that are ticked with their column's name
    REFUSED = auto()  # it could be either


@record
class Header:
    names: tuple[str, ...]
    separator: str
    lines: int  # above the first row of data
    line_end: str | None  # None if those lines are too irregular for the engine to skip
    written: tuple[str, ...]  # the file's own names, if it has any
    row_like_it: RowLikeHeader
    is_of_copy: bool = False  # whether the file is our own copy, with tidied lines


class _Row(NamedTuple):
    line: int  # its last
    cells: list[str]
    skipped: int  # empty rows just above it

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
    """Lets `net_pay` find `Net Pay` when no column is closer. But `_id` is a store's own number for a row."""
    key = name_key(name)
    return "_" * key.startswith("_") + re.sub("[ _-]", "", key)


def find_header(
    start: str,
    wanted: Collection[str],
    options: ReadOptions,
    label: str,
    *,
    person: str | None = None,
    only_counted: bool = False,
    separators: str = SEPARATORS,
) -> Header:
    """Privacy: the rows below a header may get a file refused, but never make another row the header.

    Where rows are `only_counted`, no column is `wanted` by which to know it.
    """
    tables = {separator: rows for separator in separators if (rows := _rows(start, separator))}
    if not tables:
        raise InputError(f"{label} is empty. It needs a header row that names its columns.")
    if options.names:
        separator = _only_separator(tables, options, label)
        rows, height = tables[separator], options.header_rows or 0
        written = max(rows[:height], key=lambda row: row.filled).cells if height else []
        _require_clear_height(rows[:height], label, has_title=False)
    else:
        separator, position = _first_naming(tables, wanted, person, label) or _first_spanning(tables)
        if only_counted:
            _require_plain_titles(tables, separator, position, label)
        rows, height = tables[separator][position:], options.header_rows or 1
        written = rows[0].cells
        _require_clear_height(rows[:height], label, has_title=position > 0)
        _refuse_heading(rows[:ROWS_SEARCHED], person, label)
    if options.header_rows is None:
        _refuse_survey_header(rows, label)
    names, lines = options.names or tuple(written), rows[:height][-1].line if height else 0
    separator = separator if len(names) > 1 else _NO_SEPARATOR
    line_end = _line_end(start, lines or rows[0].line, separator)
    alike = _row_like_header(
        written, rows[height:], options, has_person=bool(person), only_counted=only_counted
    )
    return Header(names, separator, lines, line_end, tuple(written), alike)


def _require_clear_height(header: list[_Row], label: str, *, has_title: bool) -> None:
    """If the owner has counted other rows into --header-rows, someone's row would be skipped."""
    if len(header) > 1 and any(row.skipped for row in header):
        raise InputError(
            f"{label} has an empty row in its header or above it, which --header-rows may or may not count. "
            "Delete it."
        )
    if has_title and len(header) > 1:
        raise InputError(
            f"The names in {label} are on line {header[0].line}, and --header-rows may or may not count the "
            "rows above. Delete those or, if the data begins right under the names, leave the option out."
        )


def _refuse_heading(rows: list[_Row], person: str | None, label: str) -> None:
    """Over several columns, the person's name would stand for the first, which may hold no ids."""
    names = [*map(loose_key, rows[0].cells)]
    for i, (name, following) in enumerate(pairwise(names), start=1):
        is_wide = person and name == loose_key(person) and _NO_NAME.fullmatch(following)
        if is_wide and any(any(row.cells[i : i + 1]) for row in rows[1:]):
            raise InputError(
                f"In {label}, {person!r} could be a heading over several columns, since the next one has no "
                "name. Give each column a name of its own, in one row."
            )


def _row_like_header(
    names: Sequence[str], rows: list[_Row], options: ReadOptions, *, has_person: bool, only_counted: bool
) -> RowLikeHeader:
    """Files that were joined end to end repeat their header. So do ticked boxes, in a table without numbers.

    The rows may turn either reading into a refusal, but never one into the other.
    """
    if has_person:
        return RowLikeHeader.DROPPED
    has_numbers = any(
        _heads_numbers(name, [row.cells[i : i + 1] for row in rows]) for i, name in enumerate(names)
    )
    if options.names:
        return RowLikeHeader.REFUSED if has_numbers else RowLikeHeader.KEPT
    # A header that no name has confirmed could be a person's row.
    is_confirmed = options.header_rows or not only_counted
    return RowLikeHeader.DROPPED if has_numbers and is_confirmed else RowLikeHeader.REFUSED


def _heads_numbers(name: str, cells: list[list[str]]) -> bool:
    """Then the name is surely no value of its column."""
    numbers = sum(bool(_NUMBER.fullmatch("".join(cell))) for cell in cells)
    return bool(name) and not _NUMBER.fullmatch(name) and 2 * numbers >= max(len(cells), 1)


def _line_end(start: str, lines: int, separator: str) -> str | None:
    """That of the first lines, if they share one and their quotes enclose whole cells within a line.

    In other lines the engine loses its place, and then gives no rows and no error.
    """
    first = list(islice(io.StringIO(start, newline=""), lines))
    cell = f'(?:"(?:[^"]|"")*+"|[^"{separator}]*+)'
    is_plain = all(re.fullmatch(f"{cell}(?:[{separator}]{cell})*+", line.rstrip("\r\n")) for line in first)
    end, *others = {line[len(line.rstrip("\r\n")) :] for line in first}
    return end if is_plain and end and not others else None


def _first_naming(
    tables: _Tables, wanted: Collection[str], person: str | None, label: str
) -> tuple[str, int] | None:
    """The separator and position of the first row that names the person column, or else any wanted one."""
    if not (keys := set(map(loose_key, wanted))):
        return None
    rows = {(s, i): row for s, split in tables.items() for i, row in enumerate(split[:ROWS_SEARCHED])}
    named = {place: keys.intersection(map(loose_key, filter(None, row.cells))) for place, row in rows.items()}
    naming = [place for place in rows if person and loose_key(person) in named[place]]
    if not (naming := naming or [place for place in rows if named[place]]):
        return None
    first = min(naming, key=lambda place: (rows[place].line, -len(named[place]), -len(rows[place].cells)))
    # A title may hold the name of a column.
    for place in naming:
        rank, first_rank = ((len(named[one]), rows[one].span) for one in (place, first))
        own, chosen = ([loose_key(cell) for cell in rows[one].cells] for one in (place, first))
        is_moved = any(own.index(key) != chosen.index(key) for key in named[place] & named[first])
        is_rival = is_moved and place[0] == first[0] and len(named[place]) == len(named[first])
        if rank > first_rank or (is_rival and _could_follow_title(tables[first[0]], first[1], place[1])):
            raise _two_headers(rows[first], rows[place], label)
    return first


def _could_follow_title(rows: list[_Row], title: int, header: int) -> bool:
    """Unlike most rows, a header is set off by an empty one, or holds no digit. A title often has a year."""

    def have_number(some: list[_Row]) -> bool:
        return any(_NUMBER.fullmatch(cell) for row in some for cell in row.cells)

    is_unlike = rows[title].span != rows[header].span
    is_set_off = any(rows[header].skipped > below.skipped for below in rows[header + 1 : header + 2])
    if is_set_off and (is_unlike or not have_number([rows[header]])):
        return True
    # A row with a gap is no header, unless it is fuller than some row above it.
    is_fuller = any(row.span < rows[header].span for row in rows[title:header])
    is_full = is_fuller or all(below.span <= rows[header].span for below in rows[header + 1 : header + 2])
    is_near = header == title + 1 or (is_unlike and is_full and have_number(rows[title:header]))
    return is_near and not re.search("[0-9]", "".join(rows[header].cells))


def _first_spanning(tables: _Tables) -> tuple[str, int]:
    """For a file of which no column is known: a public one, or one whose rows are only counted."""
    best = {separator: _likeliest_header(rows) for separator, rows in tables.items()}
    separator = max(best, key=lambda separator: best[separator][0])
    return separator, best[separator][1]


def _require_plain_titles(tables: _Tables, separator: str, position: int, label: str) -> None:
    """The header must be the first row of several cells. Under a title, every row must have several."""
    rows = tables[separator]
    header = rows[position]
    wide = min((row for split in tables.values() for row in split if row.span > 1), default=rows[0])
    # In a file of one column, values such as a|b could pass for a header under a title.
    could_be_one_column = all(len(row.cells) == 1 for row in (rows[0], *tables.get(",", ())))
    if wide.line != header.line:
        raise _two_headers(min(wide, header), max(wide, header), label)
    if len(header.cells) == 1 < wide.span:  # or a few short rows would decide where the others' quotes open
        raise InputError(
            f"The header of {label} has several cells, but most rows have one. Fill them out, or give "
            "--column-names and --header-rows."
        )
    for below in rows[position + 1 : position + 2]:
        if below.filled > header.span:
            raise _two_headers(header, below, label)
    if position and (could_be_one_column or any(row.span == 1 for row in rows[position:])):
        raise _two_headers(rows[0], header, label)


def _two_headers(one: _Row, other: _Row, label: str) -> InputError:
    return InputError(
        f"The header of {label} could be on line {one.line} or {other.line}. Remove any title above it, or "
        "give --column-names and --header-rows."
    )


def _only_separator(tables: _Tables, options: ReadOptions, label: str) -> str:
    """The one that gives as many cells as there are names: in the header or, without one, in some row.

    A row may end in its separator. No row can make that another, since a file without a header must have
    all its cells in every row.
    """
    count, height = len(options.names), options.header_rows
    no_comma = options.decimal == "," and not height and len(tables) > 1
    widths = {
        separator: {len(row.cells) - (row.cells[count:] == [""]) for row in rows[: height or None]}
        for separator, rows in tables.items()
        if not (no_comma and separator == ",")
    }
    fitting = [
        separator for separator, own in widths.items() if count in own and (height or min(own) >= count)
    ]
    if count == 1:  # then no separator may split the header, or every row
        fitting = list(widths)[:1] if all(min(own) == 1 for own in widths.values()) else []
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise InputError(
            f"The cells of {label} could be separated by {fitting[0]!r} or by {fitting[1]!r}. Add a header "
            f"row{', or give --decimal , if that is its decimal mark' if ',' in fitting else ''}."
        )
    found = " or ".join(map(str, sorted(max(widths.values(), key=max))))
    raise InputError(
        f"--column-names gives {counted(count, 'name')}, but {label} has {found} columns."
        f"{' With --decimal , commas separate cells only under a header.' if no_comma else ''}"
    )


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
    rows, skipped = list[_Row](), 0
    with suppress(csv.Error):  # a very long cell ends the search; the reader proper will judge it
        for row in reader:
            if not any(cells := [re.sub(GUARDED, r"\1", cell.strip()) for cell in row]):
                skipped += 1
                continue
            rows.append(_Row(reader.line_num, cells, skipped))
            skipped = 0
            if len(rows) == 2 * ROWS_SEARCHED:
                break
    return rows
