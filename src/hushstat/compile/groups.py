"""Numbering rows by their group, so that everything after it handles one integer instead of keys."""

from collections.abc import Sequence
from typing import Any

from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.dialects.words import all_of
from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys

_ANY_VALUE = {Kind.DATE: "'2000-01-01'", Kind.TIMESTAMP: "'2000-01-01'"}  # for other kinds, '0'


def with_group_numbers(
    session: Session, select: Select, key_kinds: Sequence[Kind], groups: Sequence[tuple[Value, ...]]
) -> Select:
    """`select` with `g`, the position of a row's keys in `groups`, in place of k0, k1 and so on.

    Rows of other groups are dropped. The keys in `groups` are canonical.
    """
    if len(set(groups)) < len(groups):
        raise ValueError("A group that is listed twice would count its rows twice.")
    keys = [f"k{i}" for i in range(len(key_kinds))]
    dialect = session.dialect
    kept = [name for name in select.columns if name not in keys]
    if not keys or not groups:
        return select.select(*kept, {"g": "CAST(0 AS BIGINT)"}, where=None if groups else "FALSE")

    columns: dict[str, tuple[Kind, Sequence[Any]]] = {"g": (Kind.INTEGER, range(len(groups)))}
    matches = []
    for position, (name, kind) in enumerate(zip(keys, key_kinds, strict=True)):
        values: list[Any] = [group[position] for group in groups]
        key = f"r.{name}"
        if kind is Kind.INTEGER and any(v is not None and not -(2**63) <= v < 2**63 for v in values):
            kind, key, values = Kind.TEXT, dialect.cast(key, Kind.TEXT), canonical_keys(values, Kind.TEXT)
        columns[name] = (kind, values)
        if None in values:
            filler = dialect.cast(_ANY_VALUE.get(kind, "'0'"), kind)
            matches.append(dialect.same_or_missing(key, f"listed.{name}", filler))
        else:
            matches.append(f"({key} = listed.{name})")
    # Privacy: keys that differ here but not to the engine would otherwise count a row twice.
    distinct = session.upload(columns).select({"g": "MIN(g)"}, *keys, group_by=keys)
    joined = f"{select.aliased('r')} JOIN {distinct.aliased('listed')} ON {all_of(*matches)}"
    return dialect.select(joined, *kept, "g")
