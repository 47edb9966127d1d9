"""The two sides of a join, and in which of them a row can find only one match."""

from typing import TYPE_CHECKING

from hushstat.compile.terms import Term
from hushstat.kinds import Kind
from hushstat.query.expressions import Column, Expression
from hushstat.query.names import Names, folded
from hushstat.query.relations import Subquery, sources
from hushstat.records import record

if TYPE_CHECKING:
    from hushstat.compile.scopes import Scope


@record
class Side:
    """One side of a join: its rows, and the values that the join holds equal to the other side's, coded."""

    scope: "Scope"
    keys: list[tuple[Expression, Kind, Term]]


@record
class Match:
    left: Side
    right: Side
    how: str
    equal_texts: list[tuple[Term, Term]]  # of the left and of the right, among the keys


def looked_up(joined: Match, names: Names) -> list[Side]:
    """The sides in which a row can find one match at most, provided that a public one has no repeats."""
    sides = [joined.right, joined.left]
    return [side for side in sides if not side.scope.private] or [s for s in sides if _one_per_key(s, names)]


def looks_up_left(joined: Match, names: Names) -> bool:
    return any(side is joined.left for side in looked_up(joined, names)[:1])


def _one_per_key(side: Side, names: Names) -> bool:
    """Whether the query alone shows that a private side has one row for each person and matched values."""
    relation, keys = side.scope.relation, side.keys
    matched = [e for e, kind, _ in keys if isinstance(e, Column) and side.scope.tells_apart(e, kind)]
    while len(found := sources(relation)) == 1 and isinstance(source := found[0], Subquery):
        defined = [names.definition(source, column.name) for column in matched]
        if source.group_by is not None:
            spelled = set(map(folded, defined))
            return all(folded(k) in spelled or names.is_person(k, source.source) for k in source.group_by)
        # It adds no rows, as when it stands for a HAVING.
        relation, matched = source.source, [one for one in defined if isinstance(one, Column)]
    return side.scope.one_each
