"""One self-contained HTML page, built from parts. Plain strings are always escaped; only `Html` is trusted.

    page("Title", warning("Not private."), section("Figures", chart(svg), table(columns))).write("out.html")

The page loads nothing and runs no script but its own, and its content security policy holds it to that.
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from hushstat.output.tables import check_writable, replacing
from hushstat.pages.escaping import escaped
from hushstat.pages.numbers import number
from hushstat.records import record
from hushstat.sources.paths import PathName

SUFFIXES = (".html", ".htm")
MOST_ROWS = 1_000
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
STYLESHEET = Path(__file__).with_name("page.css")
_MOST_NARROW_COLUMNS = 3
_LETTERS_NEVER_BROKEN = 10  # a date


@record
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


def page(title: str, *parts: Part, script: Path | None = None) -> Html:
    policy, code = _POLICY, ""
    if script is not None:
        source = script.read_text("utf-8")
        policy += f"; script-src 'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
        code = f'<script type="module">{source}</script>'
    return Html(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{escaped(title)}</title><style>{STYLESHEET.read_text('utf-8')}</style></head>\n"
        f"<body><main><h1>{escaped(title)}</h1>\n{joined(*parts).markup}\n</main>{code}</body></html>\n"
    )


def section(heading: str, *parts: Part) -> Html:
    return Html(f"<section><h2>{escaped(heading)}</h2>\n{joined(*parts).markup}</section>")


def joined(*parts: Part) -> Html:
    """Parts without a page around them, as a notebook wants them."""
    shown = (part for part in parts if part is not None)
    return Html("\n".join(p.markup if isinstance(p, Html) else f"<p>{escaped(p)}</p>" for p in shown))


def warning(text: str) -> Html:
    return Html(f'<p class="warning" role="note">{escaped(text)}</p>')


def aside(text: str) -> Html:
    return Html(f'<p class="aside">{escaped(text)}</p>')


def bullets(lines: Iterable[str]) -> Html:
    return Html(f"<ul>{''.join(f'<li>{escaped(line)}</li>' for line in lines)}</ul>")


def facts(named: Mapping[str, object]) -> Html:
    pairs = (f"<dt>{escaped(name)}</dt><dd>{escaped(_text(value))}</dd>" for name, value in named.items())
    return Html(f"<dl>{''.join(pairs)}</dl>")


def chart(drawn: str, caption: str = "") -> Html:
    """`drawn` must come from `hushstat.pages.charts`, which escapes its own text."""
    return Html(
        f"<figure>{drawn}{f'<figcaption>{escaped(caption)}</figcaption>' if caption else ''}</figure>"
    )


@record
class TableColumn:
    title: str
    cells: Sequence[Html | str]
    kind: Literal["key", "text", "number", "interval"] = "text"


def table(columns: Mapping[str, Any], most_rows: int = MOST_ROWS) -> Html:
    """From equally long lists or arrays, under their titles. The first column names the rows."""
    shown: list[TableColumn] = []
    for title, column in columns.items():
        values = list(column[:most_rows])
        is_numeric = any(isinstance(value, Real) for value in values)
        kind: Literal["number", "text"] = "number" if is_numeric else "text"
        shown.append(TableColumn(title, list(map(_text, values)), kind if shown else "key"))
    return joined(table_of(shown), rows_left_out(max(map(len, columns.values()), default=0), most_rows))


def table_of(columns: Sequence[TableColumn]) -> Html:
    """Where a page is too narrow for it, each row becomes a card in which every cell has its title."""

    def cell(column: TableColumn, content: Html | str) -> str:
        inner = content.markup if isinstance(content, Html) else escaped(content)
        if column.kind == "key":
            short = ' class="short"' * (isinstance(content, str) and len(content) <= _LETTERS_NEVER_BROKEN)
            return f'<th scope="row"{short}>{inner}</th>'
        title = f' data-title="{escaped(column.title)}"' * is_wide
        return f'<td class="{column.kind}"{title}>{inner}</td>'

    is_wide = len(columns) > _MOST_NARROW_COLUMNS
    head = "".join(f'<th scope="col" class="{one.kind}">{escaped(one.title)}</th>' for one in columns)
    cells = ([cell(column, content) for content in column.cells] for column in columns)
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    return Html(
        f'<div class="scroll" tabindex="0"><table class="{"wide" * is_wide}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def rows_left_out(rows: int, shown: int) -> Part:
    return aside(f"These are the first {shown:,} of {rows:,} rows.") if rows > shown else None


def _text(value: object) -> str:
    """Whole numbers stay as they are, since they may be years or ids."""
    if isinstance(value, Integral) or not isinstance(value, Real):
        return "" if value is None else str(value)
    return number(float(value))
