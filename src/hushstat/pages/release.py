"""A release as a page to hand on, and as a notebook shows it. Both hold released figures only."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushstat.pages.charts import bar_chart, error_bar_chart
from hushstat.pages.page import Html, Part, chart, facts, joined, page, section, table, warning

Columns = Mapping[str, Any]
Lines = Sequence[tuple[str, str]]  # of the receipt

MOST_CHARTED = 30
_MOST_CHARTS = 12
_ROWS_IN_A_NOTEBOOK = 20
_ENDS = ("", "_low", "_high")
_MARKS = "too_noisy"
_TOTALS = ("count", "people", "sum")


def release_page(question: str, columns: Columns, receipt: Lines) -> Html:
    figures = _figures(columns)
    charts = [_chart(columns, name) for name in figures[:_MOST_CHARTS]]
    hidden = len(figures) - len(charts)
    return page(
        question,
        "These figures carry random noise, so that they give away next to nothing about any one person. "
        "Each comes with an interval that holds the true figure about 19 times in 20.",
        *_warnings(columns, receipt),
        section("Charts", *charts, f"{hidden} more statistics are in the table." if hidden else None)
        if any(charts)
        else None,
        section("Figures", table(_shown(columns))),
        section("Receipt", _receipt(receipt)),
    )


def release_summary(columns: Columns, receipt: Lines) -> Html:
    parts = joined(table(_shown(columns), _ROWS_IN_A_NOTEBOOK), *_warnings(columns, receipt))
    lines = {"Receipt": [heading for heading, _ in receipt], "": [text for _, text in receipt]}
    # Notebooks set all cells to the right, and drop a page's own styles.
    left = table(lines).markup.replace("<td>", '<td style="text-align: left">')
    return joined(parts, Html(left))


def group_labels(keys: Sequence[Sequence[object]], rows: Sequence[int]) -> list[str]:
    return [", ".join(_key(column[row]) for column in keys) or "all" for row in rows]


def _key(value: object) -> str:
    return "(missing)" if value is None else str(value)


def _figures(columns: Columns) -> list[str]:
    return [name for name in columns if all(isinstance(columns.get(name + e), np.ndarray) for e in _ENDS)]


def _keys(columns: Columns) -> list[str]:
    """The marks come last, under another name if a key has taken theirs."""
    names = [name for name, column in columns.items() if isinstance(column, list)]
    return names[:-1] if names and names[-1].startswith(_MARKS) else names


def _marks(columns: Columns) -> Sequence[str]:
    last = list(columns)[-1]
    marks: Sequence[str] = columns[last] if last.startswith(_MARKS) else []
    return marks


def _shown(columns: Columns) -> dict[str, Any]:
    shown = dict(columns) | {name: list(map(_key, columns[name])) for name in _keys(columns)}
    if (marks := _marks(columns)) and not any(marks):
        shown.popitem()
    return shown


def _warnings(columns: Columns, receipt: Lines) -> list[Part]:
    marks = _marks(columns)
    noisy = sum(map(bool, marks))
    text = f"In {noisy:,} of {len(marks):,} rows a figure is too noisy to use; the last column names it."
    return [warning(text) if noisy else None, *(warning(note) for h, note in receipt if h == "Note")]


def _chart(columns: Columns, name: str) -> Part:
    value, low, high = (columns[name + end].astype(float) for end in _ENDS)
    known = np.flatnonzero(np.isfinite(value))
    if known.size == 0:
        return None
    with np.errstate(all="ignore"):
        vagueness = (high - low)[known] / np.abs(value[known])
    rows = np.sort(known[np.argsort(vagueness, kind="stable")[:MOST_CHARTED]]).tolist()
    labels = group_labels([columns[key] for key in _keys(columns)], rows)
    draw = bar_chart if name.partition("_")[0] in _TOTALS else error_bar_chart
    shown, lows, highs = (column[rows].tolist() for column in (value, low, high))
    return chart(
        draw(labels, shown, lows, highs, title=name, value_label="with 95% intervals"),
        f"The {len(rows)} most precise of {len(value):,} rows." if len(rows) < len(value) else "",
    )


def _receipt(receipt: Lines) -> Html:
    merged: dict[str, list[str]] = {}
    for heading, text in receipt:
        merged.setdefault(heading, []).append(text)
    return facts({heading: "; ".join(texts) for heading, texts in merged.items() if heading != "Note"})
