"""Notes and totals at the end of a text file or a sheet, which would count as people."""

import re
from itertools import pairwise
from pathlib import Path

from hushstat.errors import InputError
from hushstat.sources.header import Header
from hushstat.sources.table import TOTAL_WORDS, TotalsRow, shown
from hushstat.sources.text import last_rows

_NOTE = re.compile(r"(?i)(sources?|notes?) ?:|(generated|exported|printed|downloaded) (on|at|by)\b")
_MOST_WORDS = 5  # in a name
_MOST_NOTES = 5
_SUMMARIES = ("average", "avg", "mean", "median", "min", "max", "count")  # that may stand under a total


def totals_row(path: Path, header: Header, label: str) -> TotalsRow | None:
    """One that says so, with only averages and partly filled rows below it. A note is refused."""
    rows = last_rows(path, header)
    for _ in range(min(_MOST_NOTES + 1, len(rows))):
        last = rows.pop()
        if found := _as_totals(last, rows, header, label):
            return found
        text, *others = filter(None, last)
        is_noted = _NOTE.match(text) and not (others and rows and _NOTE.match(rows[0][0]))  # unless all are
        if 1 + len(others) >= len(header.names):
            # A full row is taken for someone's, but such a one may stand under a total.
            if others and (is_noted or text.casefold().rstrip(":") in _SUMMARIES):
                continue
            break
        # Further right, many words may be someone's comment.
        if (is_noted and rows) or (last[0] and not others and len(text.split()) > _MOST_WORDS):
            raise InputError(
                f"{label} ends in {shown(text)!r}, which looks like a note. Remove it or, if it is someone's "
                "row, move it up."
            )
    return None


def _as_totals(last: list[str], above: list[list[str]], header: Header, label: str) -> TotalsRow | None:
    for i, (column, text) in enumerate(zip(header.names, last, strict=False)):
        if text.casefold() in TOTAL_WORDS and text != column:
            # It may be a category, as for a total or partial loss. Unlike subtotals, those come in runs.
            has_runs = any(one[i : i + 1] == other[i : i + 1] == [text] for one, other in pairwise(above))
            if not (has_runs and (i or (len(last) >= len(header.names) and all(last)))):
                return TotalsRow(label, column, text)
    return None
