"""The groups that a user lists, or that the query itself spells out."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hushstat.cell_text import cell_text
from hushstat.errors import InputError
from hushstat.measure.settings import MAX_GROUPS
from hushstat.query.expressions import Expression, public_values
from hushstat.query.ordering import distinct_sorted
from hushstat.releases.plain_values import (
    require_no_printed_record,
    require_plain_columns,
    require_plain_values,
)
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import is_path
from hushstat.sources.remote import home_engine
from hushstat.sources.table import match, shown

Texts = list[str | None]


def public_keys(
    source: object,
    keys: Sequence[Expression],
    names: Mapping[int, str],
    asked_order: Sequence[int],
    options: ReadOptions,
) -> dict[int, Texts]:
    """A column of text for each public key, with distinct rows in a fixed order. Other keys are selected.

    Keys that the source leaves out, such as bins, are crossed with it if the query lists their values.
    """
    if source is not None and not keys:
        raise InputError("Public groups were given, but the question has no keys. Add the keys to group by.")
    spelled = {i: values for i, key in enumerate(keys) if (values := public_values(key))}
    names = {i: names[i] for i in asked_order}
    if isinstance(source, Mapping):
        tables = _each_key(source, names, set(spelled), options)
    else:
        tables = [] if source is None else [_read(source, names, asked_order, set(spelled), options)]
        for column in tables[0].values() if is_path(source) else ():
            require_no_printed_record(column)
    # The order is part of a question's fingerprint. It is that of one table of the same groups.
    factors = [
        dict(zip(table, distinct_sorted([*table.values()], repr), strict=True))
        for table in sorted(tables, key=list)
    ]
    factors += [{i: list(spelled[i])} for i in spelled if not any(i in table for table in tables)]
    sizes = [max(map(len, factor.values()), default=0) for factor in factors]
    if not 0 < (count := math.prod(sizes)) <= MAX_GROUPS:
        raise InputError(f"A release needs 1 to {MAX_GROUPS:,} public groups, and this one has {count:,}.")
    crossed: dict[int, Texts] = {}
    for place, factor in enumerate(factors):
        before, after = math.prod(sizes[:place]), math.prod(sizes[place + 1 :])
        crossed |= {
            i: np.array(column, object).repeat(after).tolist() * before for i, column in factor.items()
        }
    return dict(sorted(crossed.items()))


def _each_key(
    source: Mapping[object, object], names: Mapping[int, str], optional: set[int], options: ReadOptions
) -> list[dict[int, Texts]]:
    """A dictionary of each key's values stands for all their combinations."""
    by_name = {str(name): values for name, values in source.items()}
    tables = []
    for i, name in _named_in(list(by_name), names, optional).items():
        values = by_name[match(name, by_name) or name]
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputError(f"The public groups need a list of values for {name}, not {values!r:.40}.")
        if len(getattr(values, "shape", ())) > 1:
            raise InputError(f"The public groups need one column of values for {name}, not a whole table.")
        series: Any = values
        if hasattr(series, "iloc") and series.index.name == name != series.name:  # as value_counts gives
            raise InputError(f"The public groups have {name} as a Series' index. Give a list of its values.")
        column = values if isinstance(values, list | tuple | range | set) else {name: values}
        tables.append(_read(column, {i: name}, [i], set(), options))
    return tables


def _named_in(header: Sequence[str], names: Mapping[int, str], optional: set[int]) -> dict[int, str]:
    """The keys that are listed. One may be left to selection only if no column could be it, misspelled."""
    found = {i: name for i, name in sorted(names.items()) if match(name, header)}
    missing = [name for i, name in names.items() if i not in found and i not in optional]
    unused = sorted(set(header) - {match(name, header) for name in found.values()})
    if missing and (unused or not found):
        has = f", but {', '.join(map(shown, unused[:10]))}" if unused else ""
        raise InputError(
            f"The public groups have no column {missing[0]}{has}. Name each column as the result does. To "
            "have a key's values chosen privately, give only the columns of the other keys."
        )
    return found


def _read(
    source: object, names: Mapping[int, str], asked: Sequence[int], optional: set[int], options: ReadOptions
) -> dict[int, Texts]:
    if isinstance(source, list | tuple | range | set):
        rows = [tuple(row) if isinstance(row, tuple | list) else (row,) for row in source]
        needed = [i for i in asked if i not in optional]
        if rows and len(set(needed)) < len(needed) == len(rows[0]):  # the extra value could fit another key
            raise InputError("The question groups by one key twice. Name it once, there and in each group.")
        order = [i for i in names if i not in optional or (rows and len(rows[0]) == len(names))]
        if not rows or any(len(row) != len(order) for row in rows):
            raise InputError(f"Each public group needs one value for each of: {', '.join(names.values())}.")
        columns = dict(zip(order, zip(*rows, strict=True), strict=True))
        for column in columns.values():
            require_plain_values(column)
        return {i: [_text(value) for value in columns[i]] for i in sorted(order)}

    from hushstat.backends.columns import column_names, read_columns

    if home_engine(source):
        from hushstat.backends.download import download_table

        source = download_table(source, list(names.values()), MAX_GROUPS)
    options = options.for_other_tables()
    require_plain_columns(source, names.values())

    def columns_of(wanted: Mapping[int, str]) -> dict[int, Texts]:
        read = read_columns(source, text=list(wanted.values()), options=options, allow_missing=True)
        return {i: read[name].tolist() for i, name in sorted(wanted.items())}

    try:
        return columns_of(names)
    except InputError:  # few tables leave a key out, so only now is the header read by itself
        if not optional and len(names) == 1:
            raise
    return columns_of(_named_in(column_names(source, options, names.values()), names, optional))


def _text(value: object) -> str | None:
    text = cell_text(value)
    # An engine would join two halves into one character, and so make two listed groups the same.
    if re.search("[\ud800-\udfff]", str(text)):
        raise InputError(
            f"The public group {text!a:.60} holds half of a character. Write it as Unicode text."
        )
    return None if text is None else str(text).strip() or None
