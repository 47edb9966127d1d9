"""Charts with two axes: lines, points and histograms."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hushstat.pages import drawing as draw
from hushstat.pages.axes import Axis
from hushstat.pages.escaping import escaped
from hushstat.records import record

Values = Sequence[float | None]

_HEIGHT = 240
_MOST_LARGE_DOTS = 60


@record
class Series:
    name: str
    x: Values
    y: Values  # None breaks the line
    dashed: bool = False
    low: Values = ()
    high: Values = ()
    too_noisy: Sequence[bool] = ()


@record
class Plot:
    marks: str
    across: Axis
    up: Axis
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    legend: Sequence[tuple[str, str]] = ()

    @property
    def gutter(self) -> int:
        """Pixels for the labels of the vertical axis."""
        return round(draw.LETTER * max(len(name) for _, name in self.up.ticks)) + 10

    def svg(self, size: str) -> str:
        """Its labels lie outside the given size, to the left and below."""
        parts = [draw.tick_labels(self.across, "100%")]
        for tick, name in self.up.ticks:
            y = _down(self.up.clipped(tick, tick))
            parts += [draw.grid_line(0, y, 100, y), draw.text(-8, f"{y}%", name, "end", ' dy="4"')]
        about = escaped(self.title or self.y_label or "Chart")
        opening = f'<svg {size} overflow="visible" role="img" aria-label="{about}">'
        return f"{opening}{''.join(parts)}{self.marks}</svg>"

    def html(self) -> str:
        gutter = f'<svg width="{self.gutter}" height="1" aria-hidden="true"></svg>'
        sized = self.svg(f'width="100%" height="{_HEIGHT}"')
        return (
            f"{draw.heading(self.title)}{draw.legend(self.legend)}"
            + (f'<p class="aside">{escaped(self.y_label)}</p>' if self.y_label else "")
            + f'<div class="plot">{gutter}{sized}</div>'
            + draw.axis_title(self.x_label)
        )


def line_plot(
    series: Sequence[Series],
    *,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    log_x: bool = False,
    log_y: bool = False,
    across: Axis | None = None,
    up: Axis | None = None,
    joined: bool = True,
) -> Plot:
    """Points with their intervals. If they are `joined`, the intervals make a band."""
    across = across or Axis.around((x for one in series for x in one.x), log=log_x)
    up = up or Axis.around((y for one in series for y in (*one.y, *one.low, *one.high)), log=log_y)
    colours = [draw.GREY if one.dashed else draw.colour(index) for index, one in enumerate(series)]
    marks = (_line(one, across, up, colour, joined) for one, colour in zip(series, colours, strict=True))
    named = [(one.name, colour) for one, colour in zip(series, colours, strict=True) if one.name]
    return Plot("".join(marks), across, up, title, x_label, y_label, named)


def histogram(bins: Series, across: Axis, up: Axis, *, title: str = "", x_label: str = "") -> Plot:
    """Each bin is one unit wide, around its x."""
    marks, base = [], _down(up.clipped(0, 0))
    for point in _points(bins, across, up):
        if point is not None:
            width = 100 / (across.high - across.low) * 0.94
            top, bottom = sorted((base, point.y))
            marks.append(
                draw.box(point.x - width / 2, top, width, bottom - top, draw.colour(0), faint=point.noisy)
            )
            marks.append(draw.line(point.x, point.low, point.x, point.high, opacity=0.7))
    return Plot("".join(marks), across, up, title, x_label)


def picture(plots: Sequence[Plot]) -> str:
    """An SVG file with each plot below the last."""
    width, panel, parts = 760, _HEIGHT + 130, []
    for index, plot in enumerate(plots):
        left, right = plot.gutter + 16, width - 160
        parts += [
            f'<g transform="translate(0 {index * panel})">',
            draw.text(16, 26, plot.title, more=' font-size="15" font-weight="bold"'),
            draw.text(16, 48, plot.y_label),
            plot.svg(f'x="{left}" y="68" width="{right - left}" height="{_HEIGHT}"'),
            draw.text((left + right) / 2, _HEIGHT + 106, plot.x_label, "middle"),
        ]
        for row, (name, colour) in enumerate(plot.legend):
            parts.append(f'<path d="M{right + 20} {72 + 20 * row}h18" stroke="{colour}" stroke-width="3"/>')
            parts.append(draw.text(right + 44, 76 + 20 * row, name))
        parts.append("</g>")
    size = f'width="{width}" height="{panel * len(plots)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {panel * len(plots)}" '
        f'font-family="sans-serif" font-size="12" color="#222">'
        f'<rect {size} fill="#fff"/>{"".join(parts)}</svg>'
    )


@record
class _Point:
    """In percent from the top left."""

    x: float
    y: float
    low: float
    high: float
    noisy: bool


def _points(series: Series, across: Axis, up: Axis) -> Iterator[_Point | None]:
    """From left to right, with None where there is nothing to draw."""
    placed = ((across.place(x), index) for index, x in enumerate(series.x))
    for x, index in sorted((x, index) for x, index in placed if x is not None):
        if (y := up.place(series.y[index])) is None:
            yield None
        else:
            low, high = up.span(series.low[index], series.high[index]) if series.low else (y, y)
            yield _Point(
                x, _down(y), _down(low), _down(high), bool(series.too_noisy and series.too_noisy[index])
            )


def _line(series: Series, across: Axis, up: Axis, colour: str, joined: bool) -> str:
    points = list(_points(series, across, up))
    # A line joins only neighbours that are both known well enough.
    runs: list[list[_Point]] = [[]]
    for before, point in pairwise([None, *points]):
        if point is not None:
            if not joined or before is None or before.noisy or point.noisy:
                runs.append([])
            runs[-1].append(point)
    stroke = f'fill="none" stroke="{colour}" stroke-width="2"' + ' stroke-dasharray="6 4"' * series.dashed
    is_dense, marks = len(points) > _MOST_LARGE_DOTS, []
    for run in runs:
        if len(run) > 1:
            band = [*((p.x, p.low) for p in run), *((p.x, p.high) for p in reversed(run))]
            marks.append(draw.path(band, f'fill="{colour}" opacity="0.18"') if series.low else "")
            marks.append(draw.path(((p.x, p.y) for p in run), stroke))
        else:
            marks += [draw.line(p.x, p.low, p.x, p.high, colour, 0.35) for p in run if series.low]
        if len(run) == 1 or not is_dense:
            marks += [draw.dot(p.x, p.y, colour, hollow=p.noisy, radius=1.8 if is_dense else 3) for p in run]
    return "".join(marks)


def _down(percent_up: float) -> float:
    return round(100 - percent_up, 2)
