"""Charts to place in a page. They fill its width, and their labels are whole at any width."""

from collections.abc import Iterable, Sequence
from typing import Any

from hushstat.pages import drawing as draw
from hushstat.pages.axes import Axis
from hushstat.pages.escaping import escaped
from hushstat.pages.numbers import number
from hushstat.pages.plots import Series as Series
from hushstat.pages.plots import Values, line_plot
from hushstat.records import record

_STRIP = 'width="100%" height="22" overflow="visible"'


@record
class Row:
    label: str
    value: float | None
    interval: tuple[float | None, float | None] | None = None
    text: str = ""  # the value in words, beside its mark
    too_noisy: bool = False
    series: int = 0  # picks its colour
    heading: str | None = None  # shown above it, where it differs from that of the row before

    @property
    def marked_text(self) -> str:
        return '<span class="mark">too noisy</span> ' * self.too_noisy + escaped(self.text)


def line_chart(series: Sequence[Series], **options: Any) -> str:
    """The options are those of `line_plot`."""
    return line_plot(series, **options).html()


def bar_chart(labels: Sequence[object], values: Values, *, title: str = "", value_label: str = "") -> str:
    """A bar from zero for each label."""
    rows = [
        Row(str(label), value, text="" if value is None else number(value))
        for label, value in zip(labels, values, strict=True)
    ]
    return row_chart(rows, bars=True, title=title, value_label=value_label)


def value_axis(rows: Iterable[Row], *, from_zero: bool) -> Axis:
    """Figures that are too noisy do not stretch it, unless there are no others."""
    rows = list(rows)
    deciding = [row for row in rows if not row.too_noisy] or rows
    values = [value for row in deciding for value in (row.value, *(row.interval or ()))]
    # A noisy total is still of the right order, while a noisy mean can be anything.
    return Axis.around([0, *values, *(row.value for row in rows)] if from_zero else values)


def row_chart(rows: Sequence[Row], *, bars: bool, title: str = "", value_label: str = "") -> str:
    """For each row a bar from zero, or else a dot, with its interval."""
    axis = value_axis(rows, from_zero=bars)
    grid = "".join(draw.grid_line(x, 0, x, 100) for x in (axis.clipped(tick, tick) for tick, _ in axis.ticks))
    parts, heading = [], None
    for row in rows:
        if row.heading != heading:
            parts.append(f"<h4>{escaped(heading := row.heading)}</h4>")
        parts.append(
            f'<span class="label">{escaped(row.label)}</span>'
            f'<svg {_STRIP} aria-hidden="true">{grid}{_mark(row, axis, bars)}</svg>'
            f'<span class="value">{row.marked_text}</span>'
        )
    scale = f'<svg class="scale" {_STRIP}>{draw.tick_labels(axis, "0")}</svg>'
    return (
        f'{draw.heading(title)}<div class="rows">{"".join(parts)}{scale}{draw.axis_title(value_label)}</div>'
    )


def _mark(row: Row, axis: Axis, bars: bool) -> str:
    colour, x, marks = draw.colour(row.series), axis.place(row.value), []
    if bars and x is not None:
        left, right = sorted((axis.clipped(0, 0), x))
        marks.append(draw.box(left, 15, right - left, 70, colour, faint=row.too_noisy))
    if row.interval:
        low, high = axis.span(*row.interval)
        marks.append(draw.line(low, 50, high, 50, opacity=0.4 if row.too_noisy else 1))
        caps = (place for place in map(axis.place, row.interval) if place is not None)
        marks += [draw.line(cap, 32, cap, 68, opacity=0.4 if row.too_noisy else 1) for cap in caps]
    if not bars and x is not None:
        marks.append(draw.dot(x, 50, colour, hollow=row.too_noisy))
    return "".join(marks)
