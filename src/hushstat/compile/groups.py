"""Numbering rows by their group, so that everything after it handles one integer instead of keys."""

from collections.abc import Mapping, Sequence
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
    keys = {f"k{i}": kind for i, kind in enumerate(key_kinds)}
    kept = [name for name in select.columns if name not in keys]
    if not keys or not groups:
        return select.select(*kept, {"g": "CAST(0 AS BIGINT)"}, where=None if groups else "FALSE")
    listed = _listed(session, keys, groups, range(len(groups)))
    return session.dialect.select(f"{select.aliased('r')} JOIN {listed}", *kept, "g")


def with_positions(
    session: Session,
    select: Select,
    keys: Mapping[str, Kind],
    groups: Sequence[tuple[Value, ...]],
    positions: Sequence[int],
    name: str,
    otherwise: int,
) -> Select:
    """`select` with one more column: the position of the group that a row's `keys` spell, or `otherwise`."""
    small = "SMALLINT" if otherwise < 2**15 else "INTEGER"
    if not groups:
        return select.select(*select.columns, {name: f"CAST({otherwise} AS {small})"})
    both = f"{select.aliased('r')} LEFT JOIN {_listed(session, keys, groups, positions)}"
    position = f"CAST(COALESCE(listed.g, {otherwise}) AS {small})"
    return session.dialect.select(
        both, {**{column: f"r.{column}" for column in select.columns}, name: position}
    )


def _listed_column(kind: Kind, values: list[Any]) -> tuple[Kind, list[Any]]:
    """One key of a list, as it is uploaded. Integers beyond 64 bits go as text."""
    if kind is Kind.INTEGER and any(v is not None and not -(2**63) <= v < 2**63 for v in values):
        return Kind.TEXT, canonical_keys(values, Kind.TEXT)
    return kind, values


def _listed(
    session: Session, keys: Mapping[str, Kind], groups: Sequence[tuple[Value, ...]], numbers: Sequence[int]
) -> str:
    """The right side of a join to the rows `r`, with its condition. A row matches one group at most."""
    dialect, matches = session.dialect, []
    if not dialect.codes_keys and len(set(groups)) < len(groups):  # chosen keys could crowd that set too
        raise ValueError("A group that is listed twice would count its rows twice.")
    columns: dict[str, tuple[Kind, Sequence[Any]]] = {"g": (Kind.INTEGER, numbers)}
    codes = {}
    for position, (name, found) in enumerate(keys.items()):
        kind, values = columns[name] = _listed_column(found, [group[position] for group in groups])
        codes[name] = dialect.coded(name, found)
        key = f"r.{name}" if kind is found or dialect.codes_keys else dialect.cast(f"r.{name}", Kind.TEXT)
        if None in values:
            filler = dialect.cast(_ANY_VALUE.get(kind, "'0'"), kind)
            matches.append(dialect.same_or_missing(key, f"listed.{name}", filler))
        else:
            matches.append(f"({key} = listed.{name})")
    listed = session.upload(columns)
    listed = listed.select("g", codes) if dialect.codes_keys else listed
    # Privacy: keys that differ here but not to the engine would otherwise count a row twice.
    distinct = listed.select({"g": "MIN(g)"}, *keys, group_by=[*keys])
    if dialect.codes_keys:  # a deadline allows for coding the list once, however often it is joined
        distinct = session.keep(distinct)
    return f"{distinct.aliased('listed')} ON {all_of(*matches)}"
