"""The scope of a FROM clause, built up from its tables, subqueries, filters and joins.

Privacy: a join of private sides always matches on the hidden person, whatever the query says.
"""

from dataclasses import replace

from hushstat.compile.layers import Joining
from hushstat.compile.matches import Match, Side, hashed_codes, looks_up_left
from hushstat.compile.scopes import Context, Scope, SubquerySource, TableSource
from hushstat.compile.terms import (
    Term,
    all_of,
    either,
    function,
    integer,
    is_null,
    negated,
    of_one_type,
    operator,
)
from hushstat.kinds import Kind
from hushstat.query.expressions import Call, Column, is_call
from hushstat.query.names import Names, equalities, equated
from hushstat.query.relations import Filter, Join, Relation, Subquery, Table


def scope_of(relation: Relation, context: Context) -> Scope:
    """`relation` has its names resolved."""
    if isinstance(relation, Join):
        return _joined(relation, context)
    if isinstance(relation, Filter):
        scope = scope_of(relation.source, context)
        condition = scope.writer.write(relation.condition, Kind.BOOLEAN)
        return replace(scope, relation=relation, conditions=(*scope.conditions, condition))
    label, layers = relation.label.casefold(), context.layers
    if isinstance(relation, Table):
        table = TableSource(relation, context)
        one_each = relation.person is None or table.table.has_unique_ids
        # A row without a person cannot be held to anyone's limits.
        known = () if table.person is None else (negated(is_null(table.person)),)
        return Scope(
            relation,
            {label: table},
            table.person,
            not relation.public,
            one_each,
            layers,
            context.uses,
            (),
            known,
        )
    source = SubquerySource(relation, scope_of(relation.source, context), context)
    inner = source.scope
    one_each = inner.one_each if source.groups is None else not source.groups.grouping
    lookups = inner.lookups if source.groups is None else ()
    return Scope(
        relation,
        {label: source},
        source.person,
        inner.private,
        one_each,
        layers,
        context.uses,
        lookups=lookups,
    )


def _either_person(halves: list[Scope]) -> Term | None:
    people = [half.person for half in halves if half.person is not None]
    if not people:
        return None
    return either(
        function("COALESCE", *of_one_type(people, Kind.INTEGER if people[0].whole else Kind.TEXT)), people
    )


def _joined(join: Join, context: Context) -> Scope:
    left, right = scope_of(join.left, context), scope_of(join.right, context)
    private = [side for side in (left, right) if side.private]
    scope = replace(
        left,
        relation=join,
        sources=left.sources | right.sources,
        person=private[0].person if private else None,
        private=bool(private),
        one_each=all(side.one_each for side in private),
    )
    if join.how == "stack":
        stack = Joining("stack", integer(0))
        return replace(scope, person=_either_person(private), one_each=False, joins=(stack,), lookups=())
    if is_grouped_as_matched := isinstance(join.right, Subquery) and join.right.is_lookup:
        _group_as_matched(join, scope, right, context.names)
    match = Match(Side(left, []), Side(right, []), join.how, [])
    conditions, keys = list(right.conditions), []
    if len(private) == 2:
        assert left.person is not None and right.person is not None
        keys.append(people := (left.person, right.person))
        conditions.append(
            operator("=", *of_one_type(people, Kind.INTEGER if left.person.whole else Kind.TEXT))
        )
    for condition in equalities(join.condition):
        if any(context.names.matches_people(pair, join) for pair in equated(condition)):
            continue
        conditions.append(scope.writer.write(condition, Kind.BOOLEAN))
        if isinstance(condition, Call) and is_call(condition, "eq"):
            kind = scope.writer.roles.compared(condition.arguments, ordered=False)
            for mine, theirs in (condition.arguments, condition.arguments[::-1]):
                if left.owns(mine) and right.owns(theirs):
                    match.left.keys.append((mine, kind, scope.code(mine, kind)))
                    match.right.keys.append((theirs, kind, scope.code(theirs, kind)))
                    if kind is Kind.TEXT:
                        write = scope.writer.write
                        match.equal_texts.append((write(mine, kind), write(theirs, kind)))
    context.matches.append(match)
    public = [side for side in (match.left, match.right) if private and not side.scope.private]
    lookups = (*(lookup for side in private for lookup in side.lookups), *public)
    is_left = looks_up_left(match, context.names)
    left_codes, right_codes = match.left.codes, match.right.codes
    if is_left:
        left_codes = hashed_codes(match.left, context.names)
    elif not is_grouped_as_matched:
        right_codes = hashed_codes(match.right, context.names)
    keys += zip(left_codes, right_codes, strict=True)
    joining = Joining(join.how, all_of(conditions), keys, is_left, looks_up_public=len(private) < 2)
    return replace(scope, joins=(*left.joins, joining), lookups=lookups)


def _group_as_matched(join: Join, scope: Scope, lookup: Scope, names: Names) -> None:
    """Otherwise a row could match several groups, and would be counted once for each."""
    (source,) = lookup.sources.values()
    assert isinstance(source, SubquerySource) and source.groups
    for condition in equalities(join.condition):
        is_of_people = any(names.matches_people(pair, join) for pair in equated(condition))
        if isinstance(condition, Call) and is_call(condition, "eq") and not is_of_people:
            kind = scope.writer.roles.compared(condition.arguments, ordered=False)
            for key in condition.arguments:
                if isinstance(key, Column) and lookup.owns(key):
                    source.groups.group_as(source.definition(key.name), kind)
