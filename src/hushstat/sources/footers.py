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
_MOST_NOTES = 10
# How the label of a row under a total may begin.
_SUMMARY = re.compile(r"(?i)(average|avg|mean|median|min|minimum|max|maximum|count|sd|std|stdev|standard)\b")


def totals_rows(path: Path, header: Header, label: str) -> list[TotalsRow]:
    """The last rows that are labelled as totals, and the averages under them. A note is refused."""
    above, totals, summaries = last_rows(path, header), list[TotalsRow](), list[TotalsRow]()
    is_at_the_end = True  # until a row is met that seems to be someone's
    for below in range(min(_MOST_NOTES + 1, len(above))):
        row = above.pop()
        cells = list(filter(None, row))
        is_full = len(cells) >= len(header.names)
        # Above such a row, which may be one more summary, only a label that no other row has is a total.
        is_sole = row[0].casefold() in TOTAL_WORDS and all(other[0] != row[0] for other in above)
        if (is_at_the_end or (is_sole and below < len(above))) and (
            found := _as_totals(row, above, header, label)
        ):
            totals += [found, *summaries]
            summaries = []
        elif len(cells) > 1 and _SUMMARY.match(cells[0]):
            summaries.append(TotalsRow(label, header.names[row.index(cells[0])], cells[0]))
        elif totals or (is_full and not (len(cells) > 1 and _starts_a_note(cells, above))):
            is_at_the_end = False
        elif (
            is_at_the_end
            and not is_full
            and ((above and _starts_a_note(cells, above)) or _is_a_sentence(row))
        ):
            raise InputError(
                f"{label} ends in {shown(cells[0])!r}, which looks like a note. Remove it or, if it is "
                "someone's row, move it up."
            )
    return totals


def _starts_a_note(cells: list[str], above: list[list[str]]) -> bool:
    """As "Source: payroll" does, unless the other rows start so too."""
    is_usual = len(cells) > 1 and bool(above) and _NOTE.match(above[0][0])
    return bool(_NOTE.match(cells[0])) and not is_usual


def _is_a_sentence(row: list[str]) -> bool:
    """Alone in the first cell. Further right, many words may be someone's comment."""
    return not any(row[1:]) and len(row[0].split()) > _MOST_WORDS


def _as_totals(last: list[str], above: list[list[str]], header: Header, label: str) -> TotalsRow | None:
    for i, (column, text) in enumerate(zip(header.names, last, strict=False)):
        if text.casefold() in TOTAL_WORDS and text != column:
            # It may be a category, as for a total or partial loss. Unlike subtotals, those come in runs.
            has_runs = any(one[i : i + 1] == other[i : i + 1] == [text] for one, other in pairwise(above))
            if not (has_runs and (i or (len(last) >= len(header.names) and all(last)))):
                return TotalsRow(label, column, text)
    return None
