"""Charts as SVG text, to save or to place in a page. Text is escaped, and undrawable values are left out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hushstat.pages.escaping import escaped

WIDTH, HEIGHT = 720, 360
TOP, BOTTOM = 40, 50
ROW = 22
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#555555")
Values = Sequence[float | None]


@dataclass(frozen=True)
class Series:
    name: str
    x: Values
    y: Values
    dashed: bool = False


class _Axis:
    """Round ticks around some values, and each value's place between two pixel positions."""

    def __init__(self, values: Iterable[float | None], start: float, stop: float, log: bool = False) -> None:
        self.start, self.stop, self.log = start, stop, log
        shown = [value for value in values if value is not None and self.shows(value)] or [1.0]
        low, high = min(shown), max(shown)
        if log:
            powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
            steps = (1, 2, 5) if len(powers) <= 7 else (1,)
            ticks = [step * 10.0**power for power in powers for step in steps]
            first, last = max(t for t in ticks if t <= low), min(t for t in ticks if t >= high and t > low)
            ticks = [tick for tick in ticks if first <= tick <= last]
        else:
            rough = max((high - low) / 5, abs(high) * 1e-5) if high > low else abs(high) / 5
            rough = rough if rough > 1e-300 else 1
            power = 10.0 ** math.floor(math.log10(rough))
            step = power * min(size for size in (1, 2, 5, 10, 20) if size * power >= rough)
            bottom = math.floor(low / step)
            ticks = [index * step for index in range(bottom, max(math.ceil(high / step), bottom + 1) + 1)]
        self._low, self._high = self._scaled(ticks[0]), self._scaled(ticks[-1])
        self.ticks = ticks[:: len(ticks) // 13 + 1]

    def shows(self, value: float) -> bool:
        return (1e-300 if self.log else -1e300) < value < 1e300

    def place(self, value: float | None) -> float | None:
        if value is None or not self.shows(value):
            return None
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(float(self.start + share * (self.stop - self.start)), 1)

    def _scaled(self, value: float) -> float:
        return math.log10(value) if self.log else value


def line_chart(
    series: Sequence[Series],
    *,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    log_x: bool = False,
    log_y: bool = False,
) -> str:
    height = max(HEIGHT, TOP + BOTTOM + ROW * len(series))
    across = _Axis((x for line in series for x in line.x), 80, WIDTH - 150, log_x)
    up = _Axis((y for line in series for y in line.y), height - BOTTOM, TOP, log_y)
    parts = _x_axis(across, height, x_label)
    for tick in up.ticks:
        level = up.place(tick) or 0
        parts += [
            _line(across.start, level, across.stop, level),
            _text(across.start - 8, level + 4, _figure(tick), "end"),
        ]
    parts.append(
        f'<g transform="translate(16 {height / 2}) rotate(-90)">{_text(0, 0, y_label, "middle")}</g>'
    )
    for index, line in enumerate(series):
        colour = COLOURS[-1 if line.dashed else index % len(COLOURS)]
        placed = ((across.place(x), up.place(y)) for x, y in zip(line.x, line.y, strict=True))
        points = sorted((x, y) for x, y in placed if x is not None and y is not None)
        stroke = f'fill="none" stroke="{colour}" stroke-width="2"' + ' stroke-dasharray="6 4"' * line.dashed
        parts.append(f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" {stroke}/>')
        parts += [_dot(x, y, colour) for x, y in points]
        key = TOP + 6 + ROW * index
        parts += [
            f'<path d="M{WIDTH - 136} {key}h22" {stroke}/>',
            _text(WIDTH - 108, key + 4, line.name, longest=16),
        ]
    return _svg(parts, height, title)


def bar_chart(
    labels: Sequence[object],
    values: Values,
    low: Values | None = None,
    high: Values | None = None,
    *,
    title: str = "",
    value_label: str = "",
) -> str:
    """A bar from zero for each label, with an error bar if `low` and `high` are given."""
    return _rows_chart(labels, values, low, high, title, value_label, bars=True)


def error_bar_chart(
    labels: Sequence[object],
    values: Values,
    low: Values,
    high: Values,
    *,
    title: str = "",
    value_label: str = "",
) -> str:
    """A dot and its interval for each label, on an axis that need not start at zero."""
    return _rows_chart(labels, values, low, high, title, value_label, bars=False)


def stacked(charts: Sequence[str]) -> str:
    """Charts from this module as one picture, each below the last."""
    parts, top = [], 0
    for chart in charts:
        parts.append(f'<g transform="translate(0 {top})">{chart}</g>')
        top += int(chart.partition(' height="')[2].partition('"')[0])
    return _svg(parts, top, "")


def _rows_chart(
    labels: Sequence[object],
    values: Values,
    low: Values | None,
    high: Values | None,
    title: str,
    value_label: str,
    bars: bool,
) -> str:
    nothing = [None] * len(labels)
    low, high = nothing if low is None else low, nothing if high is None else high
    height = TOP + BOTTOM + ROW * len(labels)
    axis = _Axis([*values, *low, *high, 0 if bars else None], 200, WIDTH - 40)
    parts = _x_axis(axis, height, value_label)
    for index, (label, *figures) in enumerate(zip(labels, values, low, high, strict=True)):
        middle = TOP + ROW * index + ROW / 2
        value, start, stop = map(axis.place, figures)
        parts.append(_text(axis.start - 8, middle + 4, label, "end", longest=28))
        if value is not None and bars:
            left, right = sorted((axis.place(0) or 0, value))
            size = f'width="{right - left:.1f}" height="16"'
            parts.append(f'<rect x="{left}" y="{middle - 8}" {size} fill="{COLOURS[5]}"/>')
        if start is not None and stop is not None:
            parts.append(f'<path d="M{start} {middle - 4}v8m0 -4H{stop}m0 -4v8" fill="none" stroke="#222"/>')
        if value is not None and not bars:
            parts.append(_dot(value, middle, COLOURS[0]))
    return _svg(parts, height, title)


def _x_axis(axis: _Axis, height: int, label: str) -> list[str]:
    parts = [_text((axis.start + axis.stop) / 2, height - 10, label, "middle")]
    for tick in axis.ticks:
        x = axis.place(tick) or 0
        parts += [_line(x, TOP, x, height - BOTTOM), _text(x, height - BOTTOM + 18, _figure(tick), "middle")]
    return parts


def _svg(parts: list[str], height: int, title: str) -> str:
    heading = (
        f'<title>{escaped(title)}</title><g font-size="15" font-weight="bold">{_text(16, 24, title)}</g>'
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="12" fill="#222">'
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>'
        f"{heading if title else ''}{''.join(parts)}</svg>"
    )


def _text(x: float, y: float, content: object, anchor: str = "start", longest: int = 80) -> str:
    text = str(content)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escaped(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="#e3e3e3"/>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="3.5" fill="{colour}"/>'


def _figure(value: float) -> str:
    return f"{value:,.7g}"
