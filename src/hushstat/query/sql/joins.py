"""The joins of a FROM clause, in any of their spellings, as one table joined after another."""

from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query.expressions import Column, Expression, Literal, columns_in, joined
from hushstat.query.names import Names
from hushstat.query.relations import Join, Relation, Source, is_public, sources
from hushstat.query.sql.clauses import Allowance
from hushstat.query.sql.expressions import Reader
from hushstat.query.sql.syntax import bare, only, refuse


class _Equality(NamedTuple):
    """A condition of WHERE that may match tables listed with commas. None is a table not yet known."""

    node: exp.Expr
    condition: Expression
    tables: set[str | None]
    is_of_people: bool


def joined_tables(
    tables: list[Relation], joins: list[exp.Join], where: list[exp.Expr], names: Names, allowance: Allowance
) -> tuple[Relation, list[exp.Expr]]:
    """With the conditions of WHERE that are left once comma joins have taken theirs."""
    relation, pending = tables[0], list(zip(tables[1:], joins, strict=True))
    every = [source for table in tables for source in sources(table)]
    has_commas = any(map(_is_comma, joins)) and not any(join.side == "RIGHT" for join in joins)
    unused = _equalities(where, every, names) if has_commas else []
    while pending:
        if all(_is_comma(join) for _, join in pending):  # their order is free, so take one that is matched
            pending.sort(key=lambda item: not _is_matched(relation, item[0], unused))
        table, join = pending.pop(0)
        if not _is_comma(join):
            relation = _written(relation, table, join, names, allowance)
            continue
        only(join, "this", "kind")
        taken = _matching(relation, table, unused, is_last=not pending)
        unused = [one for one in unused if not any(one is other for other in taken)]
        where = [node for node in where if not any(node is one.node for one in taken)]
        conditions = [allowance.spend(one.condition) for one in taken] or [Literal(True)]
        relation = _inner(relation, table, joined("and", *conditions), ())
    return relation, where


def _is_comma(join: exp.Join) -> bool:
    return join.kind in ("", "CROSS") and not (
        join.side or join.method or join.args.get("on") or join.args.get("using")
    )


def _equalities(where: list[exp.Expr], every: list[Source], names: Names) -> list[_Equality]:
    def owner(column: Column) -> Source | None:
        named = [s for s in every if (column.table or s.label).casefold() == s.label.casefold()]
        possible = [s for s in named if names.offers(s, column.name) is not False]
        if not possible:
            raise InputError("It is an alias, or belongs to an outer query.")
        sure = [s for s in possible if names.offers(s, column.name)] or possible
        return sure[0] if len(sure) == 1 else None

    found = []
    for node in where:
        with suppress(InputError):  # whatever cannot be read here is left to WHERE
            if isinstance(equal := bare(node), exp.EQ):
                sides = [Reader().read(side) for side in (equal.this, equal.expression)]
                if all(map(columns_in, sides)):
                    condition = Reader().read(equal)
                    owners = {column: owner(column) for column in columns_in(condition)}
                    people = all(
                        isinstance(side, Column)
                        and (s := owners[side])
                        and names.is_person(side, names.relation(s))
                        for side in sides
                    )
                    labels = {source.label.casefold() if source else None for source in owners.values()}
                    found.append(_Equality(node, condition, labels, people))
    return found


def _matching(
    left: Relation, right: Relation, equalities: list[_Equality], *, is_last: bool
) -> list[_Equality]:
    before, added = ({source.label.casefold() for source in sources(side)} for side in (left, right))
    return [
        one
        for one in equalities
        if (is_last and None in one.tables)
        or (one.tables <= before | added and one.tables & before and one.tables & added)
    ]


def _is_matched(left: Relation, right: Relation, equalities: list[_Equality]) -> bool:
    found = _matching(left, right, equalities, is_last=False)
    return bool(found) if is_public(left) or is_public(right) else any(one.is_of_people for one in found)


def _inner(left: Relation, right: Relation, condition: Expression | None, using: tuple[str, ...]) -> Join:
    if len(sources(right)) > 1:  # a JOIN (b JOIN c) is b JOIN c JOIN a
        left, right = right, left
    return Join(left, right, condition, "inner", using)


def _written(left: Relation, right: Relation, join: exp.Join, names: Names, allowance: Allowance) -> Join:
    if join.side == "FULL" or join.kind not in (("", "OUTER") if join.side else ("", "INNER")):
        refuse(join, "write JOIN, LEFT JOIN or RIGHT JOIN, or test for a match with EXISTS")
    only(join, "this", "on", "using", "side", "kind", "method")
    on, listed = join.args.get("on"), join.args.get("using") or ()
    if not all(isinstance(name, exp.Identifier) for name in listed):
        refuse(join, "USING takes the names of columns")
    using = _shared(left, right, join, names) if join.method else tuple(name.name for name in listed)
    condition = None if on is None else allowance.spend(Reader().read(on))
    if not join.side:
        return _inner(left, right, condition, using)
    first, second = (left, right) if join.side == "LEFT" else (right, left)
    return Join(first, second, condition, "left", using)


def _shared(left: Relation, right: Relation, join: exp.Join, names: Names) -> tuple[str, ...]:
    if join.method != "NATURAL" or not all(map(names.is_known, (*sources(left), *sources(right)))):
        refuse(join, "name the columns to match on, with ON or USING")
    mine = {name.casefold(): name for source in sources(left) for name in names.known(source)}
    return tuple(
        name for name in mine.values() if any(names.offers(source, name) for source in sources(right))
    )
