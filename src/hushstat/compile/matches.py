"""The two sides of a join, and in which of them a row can find only one match."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hushstat.compile.session import Session
from hushstat.compile.terms import Term, case, function, number, operator
from hushstat.dialects import Select
from hushstat.dialects.words import any_of, is_null, negated
from hushstat.errors import InputError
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

    @property
    def codes(self) -> list[Term]:
        return [code for *_, code in self.keys]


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


def hashed_codes(side: Side, names: Names) -> list[Term]:
    """Those of a side that is looked up, and was not grouped as it is matched.

    Privacy: as numbers, integers from 2^53 up can share a code and so multiply rows. Where only they keep a
    person's rows apart, they get no code.
    """
    scope = side.scope
    exact = [key for key in side.keys if not scope.may_round(*key[:2])]
    if not (scope.private and scope.layers.dialect.codes_keys) or _one_per_key(Side(scope, exact), names):
        return side.codes
    return [
        case(operator("<", function("ABS", scope.writer.write(e, kind)), number(2**53)), code)
        if scope.may_round(e, kind)
        else code
        for e, kind, code in side.keys
    ]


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


def is_unique(session: Session, side: Side) -> bool:
    """Whether no two rows of a public side share the values that the join matches."""
    assert not side.scope.private
    keys = {f"k{i}": term for i, term in enumerate(side.codes)}
    return not has_repeated_keys(session, side.scope.select(keys), list(keys))


def stored_lookup(session: Session, rows: Select, keys: Sequence[str]) -> Select:
    """A public side as its join will hash it. Refused if it could multiply rows, and with them the time.

    Privacy: the join reads the very rows that were checked, and making them takes none of its time.
    """
    stored = session.keep(rows)
    if has_repeated_keys(session, stored, keys):
        raise InputError(
            "This join can match a row several times. Join with = on columns that are unique in the "
            "public table or, of two public tables, in the second."
        )
    return stored


def has_repeated_keys(session: Session, rows: Select, keys: Sequence[str]) -> bool:
    """A missing key matches nothing, so it may repeat."""
    known = negated(any_of(*map(is_null, keys))) if keys else None
    repeats = rows.select(where=known, group_by=keys, having="COUNT(*) > 1", limit=1)
    return len(session.fetch(repeats)["one"]) > 0
