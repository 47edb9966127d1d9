"""Columns of a pandas frame that need no parsing.

For a few thousand rows, starting the engine that reads tables takes longer than the inference. Whatever is
not plainly clean goes to that engine all the same, so every rule and message about values stays there.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushstat.backends.columns import Coded


def plain_names(source: object) -> list[str] | None:
    """The column names of a pandas frame, if they are plain words and its index has no name to be one."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(source, pandas.DataFrame) or source.index.names != [None]:
        return None
    names = list(source.columns)
    plain = all(isinstance(name, str) and name.isidentifier() for name in names)
    return names if plain and len({name.lower() for name in names}) == len(names) else None


def plain_text(frame: Any, names: Sequence[str]) -> dict[str, Coded] | None:
    """None unless every column holds whole numbers, or text with nothing to trim, and nothing is missing."""
    columns = {}
    for name in names:
        codes, values = frame[name].factorize()
        labels = values.tolist()
        if frame[name].dtype.kind in "iu":
            labels = list(map(str, labels))
        elif not all(
            isinstance(x, str) and x.isascii() and x.isprintable() and x == x.strip() for x in labels
        ):
            return None
        if not labels or codes.min() < 0 or "" in labels:
            return None
        order = sorted(range(len(labels)), key=labels.__getitem__)
        columns[name] = Coded(np.argsort(order)[codes], [labels[position] for position in order])
    return columns
