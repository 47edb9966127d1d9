"""A table of results for a reader: titles for headings, and each figure with its interval and its mark."""

import math

import numpy as np

from hushstat.cell_text import cell_text
from hushstat.pages.charts import Row
from hushstat.pages.keys import key_words
from hushstat.pages.numbers import column_writer, number
from hushstat.pages.page import MOST_ROWS, Html, TableColumn, joined, rows_left_out, table_of
from hushstat.result_table import Field, ResultTable, Role

UNKNOWN = "unknown"
_LETTERS_ON_A_LINE = 76  # of a printed page
_MOST_KEY_COLUMNS = 3


def figure_table(table: ResultTable, most_rows: int = MOST_ROWS) -> Html:
    """Figures that do not fit beside each other go to further tables, each with the keys again."""
    keys = [TableColumn(k.title, key_words(table.key_cells(k, most_rows)), "key") for k in table.keys]
    if len(keys) > _MOST_KEY_COLUMNS:
        rows = zip(*(key.cells for key in keys), strict=True)
        keys = [
            TableColumn(", ".join(k.title for k in keys), [", ".join(map(str, row)) for row in rows], "key")
        ]
    fields = [field for field in table.fields if field.role in (Role.FIGURE, Role.LABEL)]
    if not keys and len(table) == 1 and fields == table.figures:
        return _one_row_each(table)
    blocks = [list(keys)]
    for field in fields:
        columns = _columns(table, field, most_rows)
        if len(blocks[-1]) > len(keys) and _least_letters([*blocks[-1], *columns]) > _LETTERS_ON_A_LINE:
            blocks.append(list(keys))
        blocks[-1] += columns
    return joined(*map(table_of, blocks), rows_left_out(len(table), most_rows))


def figure_rows(table: ResultTable, figure: Field, most_rows: int) -> list[Row]:
    """The first rows of one figure, without labels."""
    return [row for row, _ in _written(table, figure, most_rows)]


def _least_letters(columns: list[TableColumn]) -> int:
    """The narrowest that they can be side by side. Text breaks anywhere, and a number does not."""

    def least(column: TableColumn) -> int:
        if column.kind in ("key", "text"):
            return 14
        numbers = (str(getattr(cell, "markup", cell)).rpartition(" ")[2] for cell in column.cells)
        return max(9, *map(len, [*numbers, *column.title.split()])) + 2

    return sum(map(least, columns))


def _one_row_each(table: ResultTable) -> Html:
    """Without keys, the figures go below one another."""
    written = [_written(table, figure, 1)[0] for figure in table.figures]
    return table_of(
        [
            TableColumn("", [f.title for f in table.figures], "key"),
            *_pair("Figure", table.figures[0], written),
        ]
    )


def _columns(table: ResultTable, field: Field, most_rows: int) -> list[TableColumn]:
    if field.role is Role.FIGURE:
        return _pair(field.title, field, _written(table, field, most_rows))[: 2 if field.low else 1]
    cells = table.columns[field.name][:most_rows]
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
        return [TableColumn(field.title, list(map(number, cells.tolist())), "number")]
    return [TableColumn(field.title, list(map(_label, cells)))]


def _label(cell: object) -> str:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    return cell_text(cell) or ""


def _pair(title: str, figure: Field, written: list[tuple[Row, str]]) -> list[TableColumn]:
    return [
        TableColumn(title, [Html(row.marked_text) for row, _ in written], "number"),
        TableColumn(figure.interval_title, [interval for _, interval in written], "interval"),
    ]


def _written(table: ResultTable, figure: Field, most_rows: int) -> list[tuple[Row, str]]:
    """Each row, and its interval in words."""
    values, lows, highs = (
        np.array(table.columns[name or figure.name][:most_rows], float).tolist()
        for name in (figure.name, figure.low, figure.high)
    )
    write = column_writer(zip(values, lows, highs, strict=True))
    marked = set(table.too_noisy.get(figure.name, ()))

    def interval(low: float, high: float) -> str:
        match math.isfinite(low), math.isfinite(high):
            case True, True:
                return f"{write(low)} to {write(high)}"
            case True, False:
                return f"{write(low)} or more"
            case False, True:
                return f"{write(high)} or less"
        return UNKNOWN

    return [
        (Row("", None, text=UNKNOWN), "")
        if math.isnan(value)
        else (
            Row("", value, (low, high) if figure.low else None, write(value), index in marked),
            interval(low, high),
        )
        for index, (value, low, high) in enumerate(zip(values, lows, highs, strict=True))
    ]
