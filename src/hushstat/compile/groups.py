"""Numbering rows by their group, so that everything after it handles one integer instead of keys."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from sqlglot import exp

from hushstat.compile.session import Session
from hushstat.compile.terms import Term, all_of, cast, constant, function, is_null, operator
from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys

_ANY_VALUE: dict[Kind, Value] = {
    Kind.TEXT: "",
    Kind.INTEGER: 0,
    Kind.NUMBER: 0,
    Kind.DATE: date(2000, 1, 1),
    Kind.TIMESTAMP: datetime(2000, 1, 1),
    Kind.BOOLEAN: False,
}


def with_group_numbers(
    session: Session, select: exp.Query, key_kinds: Sequence[Kind], groups: Sequence[tuple[Value, ...]]
) -> exp.Select:
    """`select` with `g`, the position of a row's keys in `groups`, in place of k0, k1 and so on.

    Rows of other groups are dropped. The keys in `groups` are canonical, and `select` names its columns.
    """
    if len(set(groups)) < len(groups):
        raise ValueError("A group that is listed twice would count its rows twice.")
    keys = [f"k{i}" for i in range(len(key_kinds))]
    kept = [exp.column(name, "r") for name in select.named_selects if name not in keys]
    rows = exp.Select().from_(select.subquery("r"), copy=False)
    if not keys or not groups:
        only = exp.alias_(exp.cast(exp.Literal.number(0), "BIGINT"), "g")
        return rows.select(*kept, only, copy=False).where(None if groups else exp.false(), copy=False)

    columns: dict[str, tuple[Kind, Sequence[Any]]] = {"g": (Kind.INTEGER, range(len(groups)))}
    matches = []
    for position, (name, kind) in enumerate(zip(keys, key_kinds, strict=True)):
        values: list[Any] = [group[position] for group in groups]
        key = Term(exp.column(name, "r"))
        if kind is Kind.INTEGER and any(v is not None and not -(2**63) <= v < 2**63 for v in values):
            kind, key, values = Kind.TEXT, cast(key, Kind.TEXT), canonical_keys(values, Kind.TEXT)
        columns[name] = (kind, values)
        listed = Term(exp.column(name, "listed"))
        same = _same_or_missing(key, listed, kind, session.dialect) if None in values else None
        matches.append(same or operator(exp.EQ, key, listed))
    # Privacy: keys that differ here but not to the engine would otherwise count a row twice.
    distinct = (
        exp.select("MIN(g) AS g", *keys).from_(session.upload(columns).subquery("given")).group_by(*keys)
    )
    return rows.select(*kept, exp.column("g", "listed"), copy=False).join(
        distinct.subquery("listed"), on=all_of(matches).sql(), copy=False
    )


def _same_or_missing(key: Term, listed: Term, kind: Kind, dialect: str) -> Term:
    if dialect != "postgres":
        return operator(exp.NullSafeEQ, key, listed)
    # PostgreSQL cannot hash IS NOT DISTINCT FROM, and would compare every row with every group.
    filler = constant(_ANY_VALUE[kind], kind, dialect)
    filled = operator(exp.EQ, function("COALESCE", key, filler), function("COALESCE", listed, filler))
    return all_of([filled, operator(exp.EQ, is_null(key), is_null(listed))])
