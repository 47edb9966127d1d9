"""The shapes that charts are made of. Places are percentages, and all text is escaped."""

import math
from collections.abc import Iterable, Sequence

from hushstat.pages.axes import Axis
from hushstat.pages.escaping import escaped

# Told apart with any colour vision, on white and on black (Okabe and Ito), and then two more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#9467bd", "#8c6d31")
GREY = "#888888"
LETTER = 7.5  # pixels
_LETTERS_ON_A_PHONE = 32


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def text(x: float | str, y: float | str, content: object, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="currentColor"{more}>{escaped(content)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, stroke: str = "currentColor", opacity: float = 1) -> str:
    ends = f'x1="{x1}%" y1="{y1}%" x2="{x2}%" y2="{y2}%"'
    return f'<line {ends} stroke="{stroke}" stroke-width="1.5" opacity="{opacity}"/>'


def grid_line(x1: float, y1: float, x2: float, y2: float) -> str:
    return line(x1, y1, x2, y2, GREY, 0.2)


def box(x: float, y: float, width: float, height: float, fill: str, *, faint: bool) -> str:
    place = f'x="{x:.2f}%" y="{y:.2f}%" width="{width:.2f}%" height="{height:.2f}%"'
    return f'<rect {place} fill="{fill}" opacity="{0.2 if faint else 0.7}"/>'


def dot(x: float, y: float, fill: str, *, hollow: bool = False, radius: float = 3.5) -> str:
    return f'<circle cx="{x}%" cy="{y}%" r="{radius}" stroke="{fill}" fill="{"none" if hollow else fill}"/>'


def path(points: Iterable[tuple[float, float]], style: str) -> str:
    """A path cannot take percentages, so it lies in a square that is stretched over the chart."""
    through = " ".join(f"{x},{y}" for x, y in points)
    return (
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none" overflow="visible">'
        f'<polyline points="{through}" vector-effect="non-scaling-stroke" {style}/></svg>'
    )


def tick_labels(axis: Axis, y: str) -> str:
    """Along a horizontal axis. Where there are many or long ones, a narrow page leaves some out."""
    longest = max((len(name) for _, name in axis.ticks), default=0)
    every = math.ceil(len(axis.ticks) * (longest + 2) / _LETTERS_ON_A_PHONE)
    labels = []
    for index, (tick, name) in enumerate(axis.ticks):
        x = axis.clipped(tick, tick)
        anchor = "middle" if len(name) < 4 or 6 < x < 94 else "start" if x < 50 else "end"
        labels.append(text(f"{x}%", y, name, anchor, ' dy="16"' + ' class="minor"' * bool(index % every)))
    return "".join(labels)


def legend(entries: Sequence[tuple[str, str]]) -> str:
    """From names with their colours."""
    swatch = '<svg width="12" height="12" aria-hidden="true"><rect width="12" height="12" fill="{}"/></svg>'
    items = (f"<li>{swatch.format(fill)}{escaped(name)}</li>" for name, fill in entries)
    return f'<ul class="legend">{"".join(items)}</ul>' if entries else ""


def heading(title: str) -> str:
    return f"<h3>{escaped(title)}</h3>" if title else ""


def axis_title(words: str) -> str:
    return f'<p class="axis-title">{escaped(words)}</p>' if words else ""
