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


def looked_up(joined: Match, names: Names) -> list[Side]:
    """The sides in which a row can find one match at most, provided that a public one has no repeats."""
    sides = [joined.right, joined.left]
    return [side for side in sides if not side.scope.private] or [s for s in sides if _one_per_key(s, names)]


def looks_up_left(joined: Match, names: Names) -> bool:
    return any(side is joined.left for side in looked_up(joined, names)[:1])


def _one_per_key(side: Side, names: Names) -> bool:
    """Whether the query alone shows that a private side has one row for each person and matched values."""
    source, *others = sources(side.scope.relation)
    if others or not isinstance(source, Subquery) or source.group_by is None:
        return side.scope.one_each
    columns = (e for e, kind, _ in side.keys if isinstance(e, Column) and side.scope.tells_apart(e, kind))
    matched = {folded(names.definition(source, column.name)) for column in columns}
    return all(folded(key) in matched or names.is_person(key, source.source) for key in source.group_by)
