"""Which table each column belongs to, and which columns hold the person. Letter case never matters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeAlias

from hushstat.errors import InputError
from hushstat.query.expressions import (
    AGGREGATES,
    Call,
    Column,
    Expression,
    call,
    joined,
    replace_columns,
    terms,
)
from hushstat.query.model import Query
from hushstat.query.relations import (
    Filter,
    Join,
    Relation,
    Source,
    Subquery,
    Table,
    is_public,
    is_stack,
    sources,
)
from hushstat.query.windows import SUMMARIES, Window, windows_in
from hushstat.records import record

Columns: TypeAlias = Mapping[str, Sequence[str]]


def folded(expression: Expression) -> Expression:
    """For comparing expressions whose columns are resolved."""
    return replace_columns(expression, lambda c: Column(c.name.casefold(), c.table and c.table.casefold()))


def equalities(condition: Expression | None) -> list[Expression]:
    """Its terms, with = for each that has the same canonical form, and so must be joined on alike."""
    found = []
    for term in terms(condition):
        match term:
            case Call("not", (Call("ne", (a, b)),)):
                term = call("eq", a, b)
            case Call("in", (a, b, *others)) if all(other == b for other in others):
                term = call("eq", a, b)
        found.append(term)
    return found


def equated(condition: Expression | None) -> list[tuple[Column, Column]]:
    """The pairs of columns that a condition requires to be equal."""
    pairs = []
    for term in equalities(condition):
        match term:
            case Call("eq", (Column() as a, Column() as b)):
                pairs.append((a, b))
    return pairs


@record
class Names:
    """Resolves names by the tables' columns. Without those, a column of a join may keep no table."""

    columns: Columns | None = None

    def query(self, query: Query) -> Query:
        relation = self.relation(query.relation)
        return query.over(relation, lambda expression: self.expression(expression, relation))

    def relation(self, relation: Relation) -> Relation:
        if isinstance(relation, Table):
            return relation
        if isinstance(relation, Join):
            return self._join(relation)
        source = self.relation(relation.source)
        if isinstance(relation, Filter):
            return Filter(source, self.expression(relation.condition, source))
        outputs = tuple((name, self.expression(e, source)) for name, e in relation.outputs)
        for window in map(Window.of, windows_in([e for _, e in outputs])):
            self._require_one_person(window, source)
        if relation.group_by is None:
            return replace(relation, source=source, outputs=outputs)
        keys = tuple(self.expression(key, source) for key in relation.group_by)
        if not is_public(source) and not any(self.is_person(key, source) for key in keys):
            raise InputError(
                "A subquery cannot group across people. Add the person column to its GROUP BY, or group "
                "in the outer query."
            )
        for _, output in outputs:
            _require_grouped(folded(output), {folded(key) for key in keys})
        return replace(relation, source=source, outputs=outputs, group_by=keys)

    def _require_one_person(self, window: Window, rows: Relation) -> None:
        name = window.function.upper()
        if not is_public(rows) and not any(self.is_person(key, rows) for key in window.partition):
            raise InputError(
                f"This {name} window would let one person's rows change another's. Add the person column to "
                "its PARTITION BY, or apply it to aggregates, as in RANK() OVER (ORDER BY COUNT(*))."
            )
        if window.function in SUMMARIES:
            raise InputError(f"{name} is no window over rows. Compute it with GROUP BY, and join that.")

    def expression(self, expression: Expression, relation: Relation) -> Expression:
        """`relation` must be resolved already, here and below."""
        return replace_columns(expression, lambda column: self._column(column, relation))

    def is_person(self, expression: Expression, relation: Relation) -> bool:
        """Whether a resolved expression is a column that holds the person of every row."""
        if is_stack(relation):
            halves = expression.arguments if isinstance(expression, Call) else ()
            return bool(halves) and all(map(self.is_person, halves, (relation.left, relation.right)))
        if not isinstance(expression, Column):
            return False
        if isinstance(relation, Filter):
            return self.is_person(expression, relation.source)
        if isinstance(relation, Join):
            sides = (relation.left, relation.right) if relation.how == "inner" else (relation.left,)
            return any(self.is_person(expression, side) for side in sides)
        if expression.table is not None and expression.table.casefold() != relation.label.casefold():
            return False
        if isinstance(relation, Table):
            return relation.person is not None and relation.person.casefold() == expression.name.casefold()
        return self.offers(relation, expression.name) is not False and self.is_person(
            self.definition(relation, expression.name), relation.source
        )

    def definition(self, subquery: Subquery, name: str) -> Expression:
        """One of a subquery's columns, in terms of its source."""
        if is_stack(subquery.source):  # each row has the columns of one half only
            halves = sources(subquery.source)
            return call("coalesce", *(self._column(Column(name, half.label), half) for half in halves))
        return subquery.output(name) or self._column(Column(name, subquery.kept_from), subquery.source)

    def matches_people(self, pair: tuple[Column, Column], join: Join) -> bool:
        return any(
            self.is_person(a, join.left) and self.is_person(b, join.right) for a, b in (pair, pair[::-1])
        )

    def _join(self, join: Join) -> Join:
        left, right = self.relation(join.left), self.relation(join.right)
        if is_stack(join):
            return replace(join, left=left, right=right)
        shared = [(self._column(Column(n), left), self._column(Column(n), right)) for n in join.using]
        conditions: list[Expression] = [call("eq", *pair) for pair in shared]
        resolved = replace(join, left=left, right=right)
        if join.condition is not None:
            conditions.append(self.expression(join.condition, resolved))
        resolved = replace(resolved, condition=joined("and", *conditions), using=())
        private = not is_public(left) and not is_public(right)
        if private and not any(self.matches_people(p, resolved) for p in equated(resolved.condition)):
            raise InputError(
                "Two private tables can be joined only on their person columns, such as ON a.customer = "
                "b.customer. If one is about nobody, declare it public."
            )
        return resolved

    def _column(self, column: Column, relation: Relation) -> Column:
        candidates = sources(relation)
        if column.table is not None:
            labels = ", ".join(source.label for source in candidates)
            candidates = [s for s in candidates if s.label.casefold() == column.table.casefold()]
            if not candidates:
                raise InputError(f"There is no table {column.table} here. The tables are: {labels}.")
        owners = [s for s in candidates if self.offers(s, column.name) is not False]
        if not owners:
            raise InputError(self._unknown(column.name, candidates))
        first = owners[0]
        if len(owners) == 1 or self._all_equated(column.name, owners, relation):
            return Column(column.name, first.label)
        if not all(self.offers(owner, column.name) for owner in owners):
            return column
        raise InputError(
            f"Several tables have a column {column.name}. Say which, such as {first.label}.{column.name}."
        )

    def _all_equated(self, name: str, owners: list[Source], relation: Relation) -> bool:
        """A column that the tables are joined on means the first table's."""
        wanted = {folded(Column(name, owner.label)) for owner in owners[1:]}
        while isinstance(relation, Filter | Join):
            if isinstance(relation, Filter):
                relation = relation.source
                continue
            right = folded(Column(name, sources(relation.right)[0].label))
            for pair in equated(relation.condition):
                if {c.name.casefold() for c in pair} == {name.casefold()} and right in map(folded, pair):
                    wanted.discard(right)
            relation = relation.left
        return not wanted

    def offers(self, source: Source, name: str) -> bool | None:
        """None where the table's columns are not known."""
        if isinstance(source, Table):
            if self.columns is None or source.name not in self.columns:
                return (source.person or "").casefold() == name.casefold() or None
            return any(known.casefold() == name.casefold() for known in self.columns[source.name])
        if source.output(name) is not None:
            return True
        inner = [self.offers(s, name) for s in source.kept_sources]
        if is_stack(source.source) and False in inner:
            return False
        return True if any(inner) else None if None in inner else False

    def is_known(self, source: Source) -> bool:
        """Whether `known` gives all its columns."""
        return self.offers(source, "\0") is False

    def known(self, source: Source) -> list[str]:
        if isinstance(source, Table):
            return list((self.columns or {}).get(source.name, ()))
        kept = [n for s in source.kept_sources for n in self.known(s)]
        return [name for name, _ in source.outputs] + kept

    def _unknown(self, name: str, candidates: list[Source]) -> str:
        known = list(dict.fromkeys(n for source in candidates for n in self.known(source)))
        close = get_close_matches(name, known, n=1)
        listed = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
        if "," in name and all(part.strip() in known for part in name.split(",")):
            advice = "Name one column at a time, and repeat the option for the others."
        elif name in known:
            advice = "Only some of the stacked tables have it. Add it to the others, if need be as NULL."
        elif close:
            advice = f"Did you mean {close[0]!r}?"
        else:
            advice = f"The columns are: {listed}. In a condition, text goes in single quotes."
        return f"There is no column {name!r}. {advice}"


def _require_grouped(output: Expression, keys: set[Expression]) -> None:
    if output in keys:
        return
    if isinstance(output, Column):
        raise InputError(
            f"The column {output.name} must be in the subquery's GROUP BY or inside an aggregate."
        )
    if isinstance(output, Call) and output.function not in AGGREGATES:
        for argument in output.arguments:
            _require_grouped(argument, keys)
