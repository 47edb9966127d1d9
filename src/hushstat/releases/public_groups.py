"""The groups that a user lists, or that the query itself spells out."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.measure.settings import MAX_GROUPS
from hushstat.query.expressions import Expression, public_values
from hushstat.query.keys import as_kind
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine

Texts = list[str | None]


def listed_groups(
    source: object,
    keys: Sequence[Expression],
    names: Mapping[int, str],
    asked_order: Sequence[int],
    options: ReadOptions,
) -> list[Texts] | None:
    """A column of text for each key, distinct and in a fixed order. None if groups must be selected.

    Keys that the source leaves out, such as bins, are crossed with it if the query lists their values.
    """
    spelled = {i: values for i, key in enumerate(keys) if (values := public_values(key))}
    if source is None and len(spelled) < len(keys):
        return None
    if source is not None and not keys:
        raise InputError("Public groups were given, but the question has no keys. Add the keys to group by.")
    given = {} if source is None else _read(source, names, asked_order, set(spelled), options)
    rows = sorted(set(zip(*given.values(), strict=True)), key=repr) if given else [()]
    others = [i for i in spelled if i not in given]
    count = len(rows) * math.prod(len(spelled[i]) for i in others)
    if not 0 < count <= MAX_GROUPS:
        raise InputError(f"A release needs 1 to {MAX_GROUPS:,} public groups, and this one has {count:,}.")
    crossed = (
        [(*row, *rest) for row in rows for rest in product(*(spelled[i] for i in others))] if others else rows
    )
    columns = dict(zip([*given, *others], zip(*crossed, strict=True), strict=True))
    return [list(columns[i]) for i in range(len(keys))]


def _read(
    source: object, names: Mapping[int, str], asked: Sequence[int], optional: set[int], options: ReadOptions
) -> dict[int, Texts]:
    names = {i: names[i] for i in asked}
    if isinstance(source, list | tuple | range | set):
        rows = [tuple(row) if isinstance(row, tuple | list) else (row,) for row in source]
        needed = [i for i in asked if i not in optional]
        if rows and len(set(needed)) < len(needed) == len(rows[0]):  # the extra value could fit another key
            raise InputError("The question groups by one key twice. Name it once, there and in each group.")
        order = [i for i in names if i not in optional or (rows and len(rows[0]) == len(names))]
        if not rows or any(len(row) != len(order) for row in rows):
            raise InputError(f"Each public group needs one value for each of: {', '.join(names.values())}.")
        columns = dict(zip(order, zip(*rows, strict=True), strict=True))
        return {i: [_text(value) for value in columns[i]] for i in sorted(order)}

    from hushstat.backends.columns import column_names, read_columns
    from hushstat.sources.table import match

    if home_engine(source):
        from hushstat.backends.download import download_table

        source = download_table(source, list(names.values()), MAX_GROUPS)
    options = options.for_other_tables()
    header = column_names(source, options) if optional else []
    wanted = {i: name for i, name in sorted(names.items()) if i not in optional or match(name, header)}
    read = read_columns(source, text=list(wanted.values()), options=options, allow_missing=True)
    return {i: read[name].tolist() for i, name in wanted.items()}


def _text(value: object) -> str | None:
    text = as_kind(value, Kind.TEXT)
    # An engine would join two halves into one character, and so make two listed groups the same.
    if re.search("[\ud800-\udfff]", str(text)):
        raise InputError(
            f"The public group {text!a:.60} holds half of a character. Write it as Unicode text."
        )
    return None if text is None else str(text).strip() or None
