"""CSV for long columns with few different texts: each text is spelled once, not once a row."""

import re
from collections.abc import Mapping
from typing import TextIO

import numpy as np

from hushstat.backends.columns import Coded
from hushstat.cell_text import guard_formula

_CELLS_AT_ONCE = 2**16
_NEEDS_QUOTES = re.compile('[",\r\n]')


def write_coded_csv(columns: Mapping[str, Coded], file: TextIO) -> None:
    endings = [*"," * (len(columns) - 1), "\n"]
    file.write("".join(map(_cell, columns, endings)))
    spellings = [
        np.array([_cell(label, ending) for label in column.labels], dtype=object)
        for column, ending in zip(columns.values(), endings, strict=True)
    ]
    codes, step = [column.codes for column in columns.values()], _CELLS_AT_ONCE // len(columns)
    for start in range(0, len(codes[0]), step):
        cells: list[str] = [""] * (len(codes[0][start : start + step]) * len(codes))
        for position, (spelled, column) in enumerate(zip(spellings, codes, strict=True)):
            cells[position :: len(codes)] = spelled.take(column[start : start + step]).tolist()
        file.write("".join(cells))


def _cell(text: str, ending: str) -> str:
    text = guard_formula(text)
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text + ending
