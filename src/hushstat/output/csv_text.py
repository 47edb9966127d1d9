"""The one CSV writer."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TextIO

from hushstat.cell_text import cell_text, guard_formula

_CELLS_AT_ONCE = 2**16
_SHORT = 64  # characters
_NEEDS_QUOTES = re.compile('[",\r\n]')


def write_csv(columns: Mapping[str, Any], file: TextIO) -> None:
    """A column is a list, an array, or has `codes` into its `labels`, each of which is then spelled once."""
    width = len(columns)
    blank = '""' if width == 1 else ""  # readers pass over an empty line
    endings = [*"," * (width - 1), "\n"]
    spellers = [_speller(blank, ending) for ending in endings]
    file.write("".join(spell(name) for spell, name in zip(spellers, columns, strict=False)))
    height, step = max(map(len, columns.values()), default=0), _CELLS_AT_ONCE // max(width, 1)
    if columns and all(_has_short_labels(column) for column in columns.values()):
        texts = list(map(_spelled_labels, columns.values(), spellers, endings))
        _write_padded([column.codes for column in columns.values()], texts, step, file)
        return
    slicers = list(map(_slicer, columns.values(), spellers, endings))
    for start in range(0, height, step):
        cells = [""] * (min(step, height - start) * width)
        for position, cells_in in enumerate(slicers):
            cells[position::width] = cells_in(slice(start, start + step))
        file.write("".join(cells))


def _speller(blank: str, ending: str) -> Callable[[object], str]:
    def spell(value: object) -> str:
        if type(value) in (int, float) and value == value:
            return f"{value}{ending}"
        if value is None or value != value:
            return blank + ending
        text = cell_text(value) if isinstance(value, bool) else str(value)
        text = guard_formula(text or "") if isinstance(value, str) else text or ""
        return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text or blank) + ending

    return spell


def _slicer(column: Any, spell: Callable[[object], str], ending: str) -> Callable[[slice], list[str]]:
    if hasattr(column, "labels"):
        import numpy as np

        spelled = np.array(_spelled_labels(column, spell, ending), dtype=object)
        return lambda rows: spelled.take(column.codes[rows]).tolist()
    if type(column).__name__ == "ndarray" and column.dtype in ("int64", "float64"):
        return lambda rows: _spelled_numbers(column[rows], spell)
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    return lambda rows: _spelled(values[rows], spell)


def _spelled_labels(column: Any, spell: Callable[[object], str], ending: str) -> list[str]:
    """The last is for the code -1."""
    plain = _is_plain(column.labels)
    return [
        *([label + ending for label in column.labels] if plain else map(spell, column.labels)),
        spell(None),
    ]


def _has_short_labels(column: Any) -> bool:
    labels = getattr(column, "labels", None)
    return labels is not None and max(map(len, labels), default=0) <= _SHORT and "\0" not in "".join(labels)


def _write_padded(codes: list[Any], texts: list[list[str]], step: int, file: TextIO) -> None:
    """Cells are copied as bytes, padded with NULs to one width, which is faster than joining strings."""
    import numpy as np

    padded = [np.array(list(map(str.encode, column))) for column in texts]
    row = np.dtype([("", column.dtype) for column in padded])
    for start in range(0, len(codes[0]), step):
        rows = np.empty(min(step, len(codes[0]) - start), row)
        for name, own, column in zip(row.names or (), codes, padded, strict=True):
            rows[name] = column.take(own[start : start + step])
        file.write(rows.tobytes().translate(None, b"\0").decode())


def _spelled_numbers(numbers: Any, spell: Callable[[object], str]) -> list[str]:
    """Rounded figures repeat, so each is spelled once. Their bits tell -0.0 from 0.0."""
    import numpy as np

    distinct, codes = np.unique(numbers.view(np.int64), return_inverse=True)
    texts = np.array(list(map(spell, distinct.view(numbers.dtype).tolist())), dtype=object)
    return list(texts.take(codes))


def _spelled(values: list[Any], spell: Callable[[object], str]) -> list[str]:
    """Each distinct value is spelled once, unless equal values could be spelled apart, as 1 and True are."""
    if set(map(type, values)) <= {str, int, type(None)}:
        return list(map({value: spell(value) for value in set(values)}.__getitem__, values))
    return list(map(spell, values))


def _is_plain(labels: list[str]) -> bool:
    """Whether all can be written as they are. One look at them together is far faster than one at each."""
    starts = {label[:1] for label in labels}
    return all(start.isalnum() for start in starts) and not _NEEDS_QUOTES.search("".join(labels))
