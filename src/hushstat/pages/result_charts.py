"""The chart that suits a figure: a histogram over bins, lines over time, or else a row for each group.

Which rows are drawn never depends on their figures, since a choice by size or precision would mislead.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from hushstat.pages.charts import Row, row_chart, value_axis
from hushstat.pages.drawing import COLOURS, heading
from hushstat.pages.keys import Order, Scale, key_words, order_of
from hushstat.pages.page import Html, chart
from hushstat.pages.plots import Series, histogram, line_plot
from hushstat.pages.result_tables import figure_rows
from hushstat.result_table import Field, ResultTable

MOST_ROWS = 60
MOST_POINTS = 5_000
MOST_PANELS = 12
_MOST_NUMBERED_ROWS = 31  # a key with more numbers than a month has days goes along an axis


def figure_chart(table: ResultTable, figure: Field) -> Html | None:
    """None where a chart would add nothing to the table."""
    if not table.keys or len(table) < 2:
        return None
    rows = figure_rows(table, figure, MOST_POINTS)
    if all(row.value is None for row in rows):
        return None
    keys = {key: table.key_cells(key, len(rows)) for key in table.keys}
    ordered = [(key, order) for key, cells in keys.items() if (order := order_of(cells)) and _suits(order)]
    caption = f"Each figure is drawn with its {figure.interval_title}."
    # A query can leave a key out of its result, and then one place would have several figures.
    if ordered and len(set(zip(*keys.values(), strict=True))) == len(rows):
        along, order = min(ordered, key=lambda pair: pair[1].scale.value)
        places = [order.places.get(cell) for cell in keys.pop(along)]
        markup, drawn = _along_an_axis(figure, along, order, rows, places, _labels(keys.values(), len(rows)))
        if order.scale is Scale.BINS:
            caption += " Bins are drawn equally wide, whatever range they cover."
        if None in places:
            caption += " Rows without a place on the axis, such as those with a missing key, are not drawn."
        is_cut = len(drawn) + places.count(None) < len(table)
    else:
        is_cut = len(table) > MOST_ROWS
        drawn = rows[:MOST_ROWS]
        markup = _in_rows(figure, drawn, [cells[:MOST_ROWS] for cells in keys.values()])
    if any(row.too_noisy for row in drawn):
        caption += " Pale or hollow marks are too noisy to use."
    if is_cut:
        caption += f" The chart shows {len(drawn):,} of the {len(table):,} rows, taken in the table's order."
    return chart(markup, caption)


def _suits(order: Order) -> bool:
    return order.scale is not Scale.NUMBERS or len(order.places) > _MOST_NUMBERED_ROWS


def _labels(keys: Iterable[Sequence[object]], size: int) -> list[str]:
    return [", ".join(words) for words in zip(*map(key_words, keys), strict=True)] or [""] * size


def _in_rows(figure: Field, rows: list[Row], keys: list[list[object]]) -> str:
    """With several keys, the last names and colours the rows, under headings made of the others."""
    labels, headings = key_words(keys[-1]), _labels(keys[:-1], len(rows))
    series = list(dict.fromkeys(labels))
    is_grouped = len(keys) > 1 and sum(a != b for a, b in pairwise(headings)) < len(set(headings)) < len(rows)
    has_colours = len(keys) > 1 and len(series) <= len(COLOURS)
    named = [
        replace(
            row,
            label=label if is_grouped or not above else f"{above}, {label}",
            heading=above if is_grouped else None,
            series=series.index(label) if has_colours else 0,
        )
        for row, label, above in zip(rows, labels, headings, strict=True)
    ]
    return row_chart(named, bars=figure.is_total, title=figure.title)


def _along_an_axis(
    figure: Field, along: Field, order: Order, rows: list[Row], places: list[float | None], labels: list[str]
) -> tuple[str, list[Row]]:
    """One plot with a series for each label, or a panel for each where they would hide one another."""
    points: dict[str, list[tuple[float, Row]]] = {}
    for label, place, row in zip(labels, places, rows, strict=True):
        if place is not None and (label in points or len(points) < MOST_PANELS):
            points.setdefault(label, []).append((place, row))
    drawn = [row for placed in points.values() for _, row in placed]
    up = value_axis(drawn, from_zero=figure.is_total)
    series = [_series(label, placed, order) for label, placed in points.items()]

    def plot(shown: list[Series], title: str) -> str:
        if order.scale is Scale.BINS and figure.is_total:
            return histogram(shown[0], order.axis, up, title=title, x_label=along.title).html()
        joined = order.scale is not Scale.NUMBERS
        return line_plot(
            shown, title=title, x_label=along.title, across=order.axis, up=up, joined=joined
        ).html()

    if len(series) <= (1 if order.scale is Scale.BINS and figure.is_total else len(COLOURS)):
        return plot(series, figure.title), drawn
    panels = (f"<div>{plot([replace(one, name='')], one.name)}</div>" for one in series)
    return f'{heading(figure.title)}<div class="panels">{"".join(panels)}</div>', drawn


def _series(name: str, placed: list[tuple[float, Row]], order: Order) -> Series:
    """A line breaks where a period is absent, rather than pass over it."""
    steps = [b - a for a, b in pairwise(sorted(set(order.places.values())))]
    longest_step = 1.5 * statistics.median_low(steps) if steps else math.inf
    placed = sorted(placed, key=lambda point: point[0])
    gaps = [((a + b) / 2, Row("", None)) for (a, _), (b, _) in pairwise(placed) if b - a > longest_step]
    places, rows = zip(*placed, *gaps, strict=True)
    lows, highs = zip(*(row.interval or (row.value, row.value) for row in rows), strict=True)
    return Series(name, places, [r.value for r in rows], False, lows, highs, [r.too_noisy for r in rows])
