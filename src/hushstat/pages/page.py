"""One self-contained HTML page, built from parts. Plain strings are always escaped; only `Html` is trusted.

    page("Title", warning("Not private."), section("Figures", chart(svg), table(columns))).write("out.html")

The page loads nothing and runs no script, and its content security policy holds it to that.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from hushstat.output.tables import check_writable, replacing
from hushstat.pages.escaping import escaped
from hushstat.sources.paths import PathName

SUFFIXES = (".html", ".htm")
MOST_ROWS = 1_000
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; margin: 0 }
main { max-width: 58rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { font-size: 1.2rem; margin-top: 2.2rem; padding-bottom: .3rem; border-bottom: 1px solid #ddd }
.warning { padding: .6rem 1rem; border-left: 4px solid #d55e00; background: #fdf1e7 }
.aside, figcaption, dt { color: #595959 }
dl { display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); gap: .2rem 1.5rem }
dd, figure { margin: 0 }
figure { margin: 1rem 0 }
svg { max-width: 100%; height: auto }
.scroll { max-height: 28rem; overflow: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: left; white-space: nowrap; border-bottom: 1px solid #eee }
th { position: sticky; top: 0; background: #f5f5f5 }
.number { text-align: right }
@media print { .scroll { max-height: none } }
"""


@dataclass(frozen=True)
class Html:
    """Markup in which all text has been escaped. A notebook displays it."""

    markup: str

    def write(self, path: PathName) -> None:
        check_writable(path, suffixes=SUFFIXES)
        with replacing(path) as scratch:
            scratch.write_text(self.markup, encoding="utf-8")

    def _repr_html_(self) -> str:
        return self.markup


Part = Html | str | None  # a string becomes a paragraph, and None is left out


def page(title: str, *parts: Part) -> Html:
    return Html(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escaped(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><main><h1>{escaped(title)}</h1>\n{joined(*parts).markup}\n</main></body></html>\n"
    )


def section(heading: str, *parts: Part) -> Html:
    return Html(f"<section><h2>{escaped(heading)}</h2>\n{joined(*parts).markup}</section>")


def joined(*parts: Part) -> Html:
    """Parts without a page around them, as a notebook wants them."""
    shown = (part for part in parts if part is not None)
    return Html("\n".join(p.markup if isinstance(p, Html) else f"<p>{escaped(p)}</p>" for p in shown))


def warning(text: str) -> Html:
    return Html(f'<p class="warning" role="note">{escaped(text)}</p>')


def bullets(lines: Iterable[str]) -> Html:
    return Html(f"<ul>{''.join(f'<li>{escaped(line)}</li>' for line in lines)}</ul>")


def facts(named: Mapping[str, object]) -> Html:
    pairs = (f"<dt>{escaped(name)}</dt><dd>{escaped(_text(value))}</dd>" for name, value in named.items())
    return Html(f"<dl>{''.join(pairs)}</dl>")


def chart(svg: str, caption: str = "") -> Html:
    """`svg` must come from `hushstat.pages.charts`, which escapes its own text."""
    return Html(f"<figure>{svg}{f'<figcaption>{escaped(caption)}</figcaption>' if caption else ''}</figure>")


def table(columns: Mapping[str, Any], most_rows: int = MOST_ROWS) -> Html:
    """From equally long lists or arrays. It says how many rows were left out."""
    header, cells = [], []
    for name, column in columns.items():
        values = list(column[:most_rows])
        style = ' class="number"' if any(isinstance(value, Real) for value in values) else ""
        header.append(f"<th{style}>{escaped(name)}</th>")
        cells.append([f"<td{style}>{escaped(_text(value))}</td>" for value in values])
    rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    hidden = max(map(len, columns.values()), default=0) - most_rows
    return Html(
        f'<div class="scroll" tabindex="0"><table><thead><tr>{"".join(header)}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
        + (f'<p class="aside">{hidden:,} more rows are not shown.</p>' if hidden > 0 else "")
    )


def _text(value: object) -> str:
    """Whole numbers stay as they are, since they may be years or ids. Others keep four digits or more."""
    if isinstance(value, Integral) or not isinstance(value, Real):
        return "" if value is None else str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    return f"{number:,.2f}" if 100 <= abs(number) < 1e15 else f"{number:.4g}"
