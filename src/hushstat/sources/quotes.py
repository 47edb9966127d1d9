"""Quotes by which one person's text could swallow rows, or make them up.

A program that joins cells without quoting them writes one person's " as it is. If a later row has one too,
the file is valid CSV in which all the rows between the two are a single cell.
"""

import re
from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path

from hushstat.errors import InputError
from hushstat.sources.connection import Connection
from hushstat.sources.header import Header
from hushstat.sources.table import shown
from hushstat.sources.text import open_text

_ROWS_SAMPLED = 1000
_MANY_LINES = 10


def refuse_backslash_escapes(path: Path, header: Header, label: str) -> None:
    r"""Spark writes a quote inside a cell as \", which in standard CSV ends the cell.

    A standard file can hold those two characters too, but is then seldom valid by Spark's rules throughout.
    """
    inside, separator = r'(?:[^"\\]++|\\.)*+', f"[{header.separator}]"
    cell = f'(?:"{inside}"|[^"{header.separator}]*+)'
    by_spark = re.compile(f'(?:{cell}{separator})*+(?:{cell}\r?\n?|(?P<open>"{inside}))', re.DOTALL)
    opening, escapes = "", False
    with open_text(path) as text:
        for line in islice(text, header.lines, None):
            if '"' in line:
                if not (found := by_spark.fullmatch(opening + line)):
                    return
                opening = '"' if found["open"] else ""
                escapes = escapes or '\\"' in line.replace("\\\\", "")
    if escapes and not opening:
        raise InputError(
            f'{label} writes a quote inside a cell as \\", so its text could be read as rows. Save it as '
            "Parquet, or with such quotes doubled: in Spark, option('escape', '\"')."
        )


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
