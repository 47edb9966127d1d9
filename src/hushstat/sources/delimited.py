"""CSV and workbooks. Every value is read as text, so that no row decides the type of another."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import duckdb

from hushstat.cell_text import GUARDED, SPACES
from hushstat.dialects.words import between, call, case
from hushstat.errors import InputError
from hushstat.sources.binding import listed, literal, quoted
from hushstat.sources.footers import totals_rows
from hushstat.sources.formats import compression_of
from hushstat.sources.header import MAX_LINE_BYTES, SEPARATORS, Header, find_header
from hushstat.sources.lines import lines_below
from hushstat.sources.parts import Column, Part, Reading, combined
from hushstat.sources.quotes import refuse_backslash_escapes, refuse_swallowed_rows
from hushstat.sources.repeated_headers import REFUSAL, header_tests
from hushstat.sources.table import OpenTable
from hushstat.sources.text import copy_as_utf8, copy_with_tidy_lines, open_text, too_wide

_LINES_SEARCHED = 1000
_NO_SPACES = (("!", "~"), ("\u00a1", "\u167f"), ("\u3001", "\ufefe"))  # a cell that begins so is not blank
# Given as the text for null, since no file holds it. By default the engine reads an empty cell as null, and
# lets a row have too many cells if the surplus ones are null.
_NO_CELL = "\x1e"


class _Untidy(InputError):
    """The engine would misread the file as it is, though perhaps not a tidied copy."""


def open_delimited(reading: Reading, files: list[Path]) -> OpenTable:
    def readable(path: Path) -> Path:
        if reading.options.encoding or compression_of(path) not in (None, ".gz"):
            return copy_as_utf8(path, reading.options.encoding, reading.connection.new_path())
        return path

    return _open_utf8(reading, {readable(path): reading.label_of(path, files) for path in files})


def open_workbooks(reading: Reading, files: list[Path]) -> OpenTable:
    from hushstat.sources.workbooks import DOUBTS, copy_sheet_as_csv

    labels = {copy_sheet_as_csv(reading, path): reading.label_of(path, files) for path in files}
    table = _open_utf8(reading, labels, is_ours=True)
    for name, (mark, doubt) in product(table.chosen, DOUBTS.items()):
        if reading.connection.has_row(f"({table.query.text})", f"{quoted(name)} = {literal(mark)}"):
            raise InputError(f"In {table.label}, column {name!r} {doubt}")
    return table


def _open_utf8(reading: Reading, labels: dict[Path, str], *, is_ours: bool = False) -> OpenTable:
    """Files that are our own copies are known to have commas, and no stray quotes."""
    headers = {path: _header(reading, path, label, is_ours) for path, label in labels.items()}
    # The engine refuses short and long rows, mixed line ends and lines of spaces. Those files, and those
    # with an irregular header, are read from a tidied copy.
    if all(header.line_end for header in headers.values()):
        with suppress(duckdb.InvalidInputException, _Untidy):
            return _load(reading, headers, labels, is_ours)
    copies = {
        copy_with_tidy_lines(path, header, reading.connection.new_path(), labels[path]): path
        for path, header in headers.items()
    }
    labels = {copy: labels[path] for copy, path in copies.items()}
    headers = {copy: replace(headers[path], line_end="\n", is_of_copy=True) for copy, path in copies.items()}
    try:
        return _load(reading, headers, labels, is_ours)
    except duckdb.InvalidInputException as error:
        raise _explain(str(error), labels) from None


def _header(reading: Reading, path: Path, label: str, is_ours: bool) -> Header:
    lines, room = list[str](), 2 * MAX_LINE_BYTES
    with open_text(path) as text:
        while len(lines) < _LINES_SEARCHED and (line := text.readline(room)):
            lines.append(line)
            room -= len(line)
    start = "".join(lines)
    if "\0" in start:
        raise InputError(
            f"{label} holds NUL bytes. If it is UTF-16, give --encoding utf-16. Otherwise remove them, or "
            "give a file in another format its usual suffix."
        )
    only_counted = reading.wanted is not None and not reading.wanted and not reading.names_only
    return find_header(
        start,
        reading.wanted or (),
        reading.options,
        label,
        person=reading.person,
        only_counted=only_counted,
        separators="," if is_ours else SEPARATORS,
    )


def _load(reading: Reading, headers: dict[Path, Header], labels: dict[Path, str], is_ours: bool) -> OpenTable:
    if reading.names_only:
        table = _parsed(reading, headers, labels, in_parallel=False)
    else:
        table = _with_every_row(reading, headers, labels, is_ours)
    # A person column shows most such rows too, so a compressed file is not read again for them.
    ends = [p for p in headers if not reading.names_only and not (reading.person and compression_of(p))]
    totals = tuple(row for path in ends for row in totals_rows(path, headers[path], labels[path]))
    separators = frozenset(header.separator for header in headers.values())
    return replace(table, totals_rows=() if reading.person else totals, separators=separators)


def _with_every_row(
    reading: Reading, headers: dict[Path, Header], labels: dict[Path, str], is_ours: bool
) -> OpenTable:
    """Privacy: where the engine splits a file among threads, it guesses where a row begins.

    Beside quotes it can guess wrong without a word, and so lose rows or take one person's text for many.
    So only files without quotes are split, and that reading is kept only if each line has become a row.
    """
    connection, lines, quoting = reading.connection, {}, set()
    for path, header in headers.items():
        lines[path], has_quotes, may_mislead, has_backslash_quote = lines_below(path, header)
        if has_backslash_quote and not is_ours:
            refuse_backslash_escapes(path, header, labels[path])
        if has_quotes:
            quoting.add(path)
        if may_mislead and not header.is_of_copy:
            raise _Untidy(f"{labels[path]} has empty lines, or space before a quote.")

    def count(rows: str | None) -> int:
        with connection.working():
            return int(connection.database.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0])

    if not quoting:
        with suppress(duckdb.NotImplementedException):  # it has noticed a wrong guess, as at an empty line
            table = _parsed(reading, headers, labels, in_parallel=True)
            if count(table.query.table) == sum(lines.values()):
                return table
            connection.database.execute(f"DROP TABLE {table.query.table}")
    table = _parsed(reading, headers, labels, in_parallel=False)
    missing = sum(lines.values()) - count(table.query.table)
    if is_ours or not missing:
        return table
    records = {path: _records([path], header, in_parallel=False) for path, header in headers.items()}
    continued = {
        path: refuse_swallowed_rows(
            connection, records[path], len(header.names), header.separator, labels[path]
        )
        for path, header in headers.items()
        if path in quoting
    }
    # A single thread drops all that follows a quote left open, or a very long last line, and says nothing.
    for path in headers if missing != sum(continued.values()) else ():
        if count(records[path]) + continued.get(path, 0) < lines[path]:
            raise _Untidy(f"{labels[path]} ends inside a cell. Look for a quote left open or not doubled.")
    return table


def _parsed(
    reading: Reading, headers: dict[Path, Header], labels: dict[Path, str], *, in_parallel: bool
) -> OpenTable:
    alike: dict[tuple[Header, str | None], list[Path]] = defaultdict(list)
    for path, header in headers.items():
        alike[header, compression_of(path)].append(path)
    parts = [
        _part(reading, _records(paths, header, in_parallel=in_parallel), header, labels[paths[0]])
        for (header, _), paths in alike.items()
    ]
    return combined(reading, parts, store=True)


def _part(reading: Reading, records: str, header: Header, label: str) -> Part:
    choice = reading.choose(header.names, label)
    cells = [f"c{position}" for position in range(len(header.names))]
    columns = {name: Column(_value(f"c{position}")) for name, position in choice.chosen.items()}
    person = reading.person_in(choice)
    has_more_than_dashes = f"trim(concat({', '.join(cells)}), '-+ ') <> ''"  # sqlcmd underlines a header
    is_row = case(
        *header_tests(header, cells, f"c{choice.named[person] if person else 0}", label),
        (call("starts_with", "c0", "'--'"), has_more_than_dashes),
        *((between("c0", literal(low), literal(high)), "true") for low, high in _NO_SPACES),
        default=f"trim(concat({', '.join(cells)}), {literal(SPACES)}) <> ''",
    )
    return Part(label, f"(SELECT * FROM {records} WHERE {is_row})", choice, columns)


def _value(cell: str) -> str:
    """Without our guard against formulas."""
    unguarded = call("regexp_replace", cell, literal(GUARDED), r"'\1'")
    return case(
        (f"{cell} >= '('", cell),
        (f"{cell} = ''", "NULL"),
        (f"{cell} >= ''''", unguarded),
        default=cell,
    )


def _records(paths: list[Path], header: Header, *, in_parallel: bool) -> str:
    types = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(header.names)))
    compression = "gzip" if compression_of(paths[0]) else "none"
    return (
        f"read_csv({listed(paths)}, auto_detect = false, header = false, parallel = {in_parallel}, "
        f"skip = {header.lines}, delim = {literal(header.separator)}, quote = '\"', escape = '\"', "
        f"columns = {{{types}}}, max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false, "
        f"compression = '{compression}', new_line = {header.line_end!r}, nullstr = {literal(_NO_CELL)})"
    )


def _explain(message: str, labels: dict[Path, str]) -> Exception:
    if own := message.partition(REFUSAL)[2]:
        return InputError(own)
    if "Invalid unicode" in message:
        return UnicodeError()
    label = next(
        (label for path, label in labels.items() if f"{path}\n" in message), next(iter(labels.values()))
    )
    line = re.search(r"Error on Line: ([0-9]+)", message)
    place = f"Line {line[1]} of {label}" if line else label
    widths = re.search(r"Expected Number of Columns: ([0-9]+) Found: ([0-9]+)", message)
    if widths and int(widths[2]) > int(widths[1]):
        return too_wide(place, int(widths[1]))
    if "Maximum line size" in message:
        return InputError(f"{place} is longer than {MAX_LINE_BYTES:,} bytes. Look for a quote left open.")
    return InputError(f"{place} is not valid CSV. Look for a quote left open or not doubled.")
