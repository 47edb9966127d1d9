"""Columns of a pandas frame that need no parsing.

For a few thousand rows, starting the engine that reads tables takes longer than the inference. Whatever is
not plainly clean goes to that engine all the same, so every rule and message about values stays there.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushstat.backends.columns import Coded
from hushstat.sources.frames import frame_header
from hushstat.sources.header import loose_key

_WHOLE_IN_ANY_FLOAT = 2**24


def plain_names(source: object) -> list[str] | None:
    """The column names of a pandas frame, if they need no tidying and none could be taken for another."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(source, pandas.DataFrame):
        return None
    names: list[Any] = frame_header(source)
    return names if all(map(_is_tidy, names)) and len(set(map(loose_key, names))) == len(names) else None


def plain_text(frame: Any, names: Sequence[str]) -> dict[str, Coded] | None:
    """None unless every column holds values of one plain kind, and nothing is missing."""
    columns = {}
    for name in names:
        if name not in frame.columns:  # but in its index
            return None
        codes, values = frame[name].factorize()
        kind = getattr(values, "categories", values).dtype.kind
        if not len(values) or codes.min() < 0 or not (labels := _spelled(values.tolist(), kind)):
            return None
        order = sorted(range(len(labels)), key=labels.__getitem__)
        columns[name] = Coded(np.argsort(order)[codes], [labels[position] for position in order])
    return columns


def _spelled(values: list[Any], kind: str) -> list[str] | None:
    if kind == "b":
        return [str(value).lower() for value in values]
    if kind in "iu" or (kind == "f" and all(x.is_integer() and abs(x) < _WHOLE_IN_ANY_FLOAT for x in values)):
        return [str(int(value)) for value in values]
    return values if all(map(_is_tidy, values)) else None


def _is_tidy(text: object) -> bool:
    return isinstance(text, str) and text.isprintable() and text.strip() == text != ""
