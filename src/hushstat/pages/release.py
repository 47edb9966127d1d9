"""A release as a page to hand on, and as a notebook shows it. Both hold released figures only."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushstat.pages.charts import bar_chart, error_bar_chart
from hushstat.pages.page import Html, Part, chart, facts, joined, page, section, table, warning
from hushstat.result_table import Field, ResultTable, Role

Lines = Sequence[tuple[str, str]]  # of the receipt

MOST_CHARTED = 30
_MOST_CHARTS = 12
_ROWS_IN_A_NOTEBOOK = 20


def release_page(question: str, shown: ResultTable, receipt: Lines) -> Html:
    figures = shown.figures
    charts = [_chart(shown, figure) for figure in figures[:_MOST_CHARTS]]
    hidden = len(figures) - len(charts)
    return page(
        question,
        "These figures carry random noise, so that they give away next to nothing about any one person. "
        "Each comes with an interval that holds the true figure about 19 times in 20.",
        *_warnings(shown, receipt),
        section("Charts", *charts, f"{hidden} more statistics are in the table." if hidden else None)
        if any(charts)
        else None,
        section("Figures", table(_columns(shown))),
        section("Receipt", _receipt(receipt)),
    )


def release_summary(shown: ResultTable, receipt: Lines) -> Html:
    parts = joined(table(_columns(shown), _ROWS_IN_A_NOTEBOOK), *_warnings(shown, receipt))
    lines = {"Receipt": [heading for heading, _ in receipt], "": [text for _, text in receipt]}
    # Notebooks set all cells to the right, and drop a page's own styles.
    left = table(lines).markup.replace("<td>", '<td style="text-align: left">')
    return joined(parts, Html(left))


def group_labels(keys: Sequence[Sequence[object]], rows: Sequence[int]) -> list[str]:
    return [", ".join(_key(column[row]) for column in keys) or "all" for row in rows]


def _key(value: object) -> str:
    return "(missing)" if value is None else str(value)


def _columns(shown: ResultTable) -> dict[str, Any]:
    columns = shown.columns | {key.name: list(map(_key, shown.columns[key.name])) for key in shown.keys}
    unused = {one.name for one in shown.fields if one.role is Role.MARKS and not any(columns[one.name])}
    return {name: cells for name, cells in columns.items() if name not in unused}


def _warnings(shown: ResultTable, receipt: Lines) -> list[Part]:
    noisy = len({row for rows in shown.too_noisy.values() for row in rows.tolist()})
    text = f"In {noisy:,} of {len(shown):,} rows a figure is too noisy to use; the last column names it."
    return [warning(text) if noisy else None, *(warning(note) for h, note in receipt if h == "Note")]


def _chart(result: ResultTable, figure: Field) -> Part:
    if not (figure.low and figure.high):
        return None
    value, low, high = (np.array(result.columns[n], float) for n in (figure.name, figure.low, figure.high))
    known = np.flatnonzero(np.isfinite(value))
    if known.size == 0:
        return None
    with np.errstate(all="ignore"):
        vagueness = (high - low)[known] / np.abs(value[known])
    rows = np.sort(known[np.argsort(vagueness, kind="stable")[:MOST_CHARTED]]).tolist()
    labels = group_labels([result.columns[key.name] for key in result.keys], rows)
    draw = bar_chart if figure.is_total else error_bar_chart
    shown, lows, highs = (column[rows].tolist() for column in (value, low, high))
    return chart(
        draw(labels, shown, lows, highs, title=figure.title, value_label="with 95% intervals"),
        f"The {len(rows)} most precise of {len(value):,} rows." if len(rows) < len(value) else "",
    )


def _receipt(receipt: Lines) -> Html:
    merged: dict[str, list[str]] = {}
    for heading, text in receipt:
        merged.setdefault(heading, []).append(text)
    return facts({heading: "; ".join(texts) for heading, texts in merged.items() if heading != "Note"})
