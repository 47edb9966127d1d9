"""Quotes by which one person's text could swallow rows, or make them up.

A program that joins cells without quoting them writes one person's " as it is. If a later row has one too,
the file is valid CSV in which all the rows between the two are a single cell.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from hushstat.errors import InputError
from hushstat.sources.connection import Connection
from hushstat.sources.header import Header
from hushstat.sources.table import shown
from hushstat.sources.text import open_text

_ROWS_SAMPLED = 1000
_MANY_LINES = 10
_QUOTES = re.compile('(?<! )( *+)("+)(?= *+(.?))')  # with the spaces before them, and what follows any after


class _Reading(NamedTuple):
    """One way to read a file's quotes so far."""

    is_inside: bool = False  # a quoted cell
    has_escaped: bool = False  # it has taken some \" for a quote within a cell
    has_bare_quote: bool = False  # it has met one in an unquoted cell, which few writers leave there
    has_other_rows: bool = False  # than the standard reading has

    @property
    def is_a_rival(self) -> bool:
        return self.has_escaped and not self.is_inside and (self.has_other_rows or not self.has_bare_quote)


def refuse_backslash_escapes(path: Path, header: Header, label: str) -> None:
    r"""Spark, R and PHP can write a quote inside a cell as \", which in standard CSV ends the cell.

    A standard file can hold those two characters too. So every reading is followed, and the file is refused
    if one that takes any such pair for a quote holds to the end.
    """
    readings, edges = {_Reading()}, f"{header.separator}\r\n"
    with open_text(path) as text:
        for line in islice(text, header.lines, None):
            if '\\"' not in line and not line.count('"') % 2 and not any(one.is_inside for one in readings):
                continue
            for run in _QUOTES.finditer(line):
                spaces, quotes, after = run.groups()
                before = line[run.start() - 1 : run.start()]
                around = before == "\\" and not spaces, before in edges, after in edges
                readings = {new for old in readings for new in _after_quotes(old, len(quotes), *around)}
            standard = {one.is_inside for one in readings if not one.has_escaped}
            readings = {
                one if one.is_inside in standard else one._replace(has_other_rows=True) for one in readings
            }
    if any(one.is_a_rival for one in readings):
        raise InputError(
            f'{label} seems to write a quote inside a cell as \\", so that text could be read as rows. Save '
            "it as Parquet, or with such quotes doubled: in Spark with option('escape', '\"'), in R with "
            "write.csv, and in PHP with escape: ''."
        )


def _after_quotes(
    reading: _Reading, count: int, follows_backslash: bool, follows_edge: bool, precedes_edge: bool
) -> Iterator[_Reading]:
    """An edge is a separator or the end of a line."""
    if not (reading.is_inside or follows_edge):
        yield reading if follows_backslash and count == 1 else reading._replace(has_bare_quote=True)
        return
    if reading.is_inside:
        ways = [(count, reading.has_escaped), *[(count - 1, True)] * follows_backslash]
    else:
        ways = [(count - 1, reading.has_escaped)]
    for left, has_escaped in ways:  # of those left, each two are one quote, and a last one closes the cell
        if left % 2 == 0 or precedes_edge:
            yield reading._replace(is_inside=left % 2 == 0, has_escaped=has_escaped)


def refuse_swallowed_rows(connection: Connection, rows: str, width: int, separator: str, label: str) -> int:
    """`rows` has the cells c0, c1, ... Gives how many lines, other than empty ones, begin inside a cell."""
    text = f"concat({', '.join(f'c{i}' for i in range(width))})"
    is_broken = f"contains({text}, chr(10)) OR contains({text}, chr(13))"
    is_spaced = " OR ".join(f"c{i} LIKE ' %'" for i in range(1, width)) or "false"
    with connection.working():
        ((has_spaces,),) = connection.database.execute(
            f"SELECT 2 * count_if({is_spaced}) > count(*) FROM (FROM {rows} LIMIT {_ROWS_SAMPLED})"
        ).fetchall()
        found = connection.database.execute(f"SELECT * FROM {rows} WHERE {is_broken}")
        breaks = 0
        while some := found.fetchmany(1000):
            for cells in some:
                breaks += len(re.findall("[\r\n]+", separator.join(cell or "" for cell in cells)))
                if lines := _as_rows(cells, separator, has_spaces):
                    raise InputError(
                        f"In {label}, a quote in the row {shown(lines[0])!r} joins {len(lines):,} lines, "
                        "though they look like rows. Remove that quote, or export the table with quoting. "
                        "If they are one row, save the table as Parquet or a workbook."
                    )
    return breaks


def _as_rows(cells: Sequence[str | None], separator: str, has_spaces: bool) -> list[str]:
    """A record's lines, if without its quotes most of them would be whole rows that begin as it does.

    A space after a separator marks prose, unless the file's own rows have such spaces.
    """
    texts = [cell or "" for cell in cells]
    written = separator.join(
        text if re.search("[\r\n]", text) else text.replace(separator, "") for text in texts
    )
    lines = [line for line in re.split("[\r\n]+", written) if line.strip()]
    split = [line.split(separator) for line in lines if has_spaces or f"{separator} " not in line]
    whole = sum(
        len(row) == len(cells) and _could_follow(row[0], lines[0].split(separator)[0]) for row in split
    )
    return lines if whole > max(len(lines) / 2, 1) or _has_many_rows(lines, separator, len(cells)) else []


def _has_many_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whatever the record's other lines hold, since whoever wrote the quote chose those.

    Prose has few lines with no space after a separator, and few running that have as many separators.
    """
    bare = [line.rstrip(f" {separator}") for line in lines]
    tight = sum(separator in line and f"{separator} " not in line for line in bare)
    runs = groupby(line.count(separator) for line in bare)
    longest = max((len(list(run)) for count, run in runs if count or width == 1), default=0)
    return max(tight, longest) >= _MANY_LINES


def _could_follow(cell: str, above: str) -> bool:
    """Below an id or a date, the words of an address or a comment start no row."""
    has_digit, above_has_digit = (bool(re.search("[0-9]", text)) for text in (cell, above))
    return not above_has_digit or (has_digit and len(cell.split()) == len(above.split()))
