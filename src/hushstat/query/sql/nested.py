"""EXISTS, IN and a subquery as a value, where they read the same person's rows or a public table.

Each becomes a left join to a subquery grouped by the person, so the rules for joins vouch for it.
"""

from collections.abc import Sequence

from sqlglot import exp

from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    call,
    columns_in,
    is_call,
    joined,
    replace_columns,
)
from hushstat.query.relations import Join, Relation, Subquery, is_public
from hushstat.query.sql.aggregates import EVERY_ROW
from hushstat.query.sql.clauses import Clauses
from hushstat.query.sql.stand_ins import as_outside, from_outside, is_outside
from hushstat.query.sql.syntax import refuse, unbracketed
from hushstat.query.sql.within import subquery
from hushstat.query.windows import has_window

REMEDY = (
    "Match the subquery on the person, as in WHERE b.id = a.id, or publish its figure first and write that in"
)
_COUNT = call("count", EVERY_ROW)
_NO_VALUE = Literal("\x01no value")


def select_in(node: exp.Expr) -> exp.Select:
    select = unbracketed(node.args.get("query") or (node.this if isinstance(node, exp.Exists) else node))
    if not isinstance(select, exp.Select):
        refuse(node, "one plain SELECT is needed here. Test each part by itself, and join the tests with OR")
    return select


class Lookup:
    """In its conditions, a column is the subquery's own unless it `is_outside`."""

    def __init__(self, node: exp.Expr, inner: Clauses, outer: Clauses):
        self.node, self.inner, self.outer = node, inner, outer
        windows = inner.qualify or any(has_window(e) for _, e in inner.outputs)
        if windows and inner.correlated:
            refuse(node, "a window cannot stand in a subquery that names outer columns. Put it in a CTE")

    def value(self, tested: Expression | None) -> Expression:
        if isinstance(self.node, exp.Exists):
            return self._exists(*self._rows())
        if len(self.inner.outputs) != 1 or len(self.inner.select.expressions) != 1:
            refuse(self.node, "the subquery must select one column")
        return self._scalar() if tested is None else self._among(tested)

    def _rows(self) -> tuple[Subquery, list[Expression]]:
        """The subquery without its conditions on outer columns, and those conditions over its columns."""
        inner = self.inner
        read = dict.fromkeys(c for term in inner.correlated for c in columns_in(term) if not is_outside(c))
        names = {column: Column(f"{column.name} to match {i}") for i, column in enumerate(read)}
        if inner.is_grouped:
            if not inner.keys and inner.having is None and inner.correlated:
                refuse(
                    self.node,
                    "an aggregate always gives one row. Compare it, as in (SELECT COUNT(*) ...) > 0",
                )
            for column in read:
                if inner.identity(column) not in inner.keys and not inner.is_person(column):
                    refuse(self.node, f"add {column.name} to the subquery's GROUP BY")
                inner.keys.setdefault(inner.identity(column), column)
        rows = subquery(inner, None, tuple((name.name, column) for column, name in names.items()))
        return rows, [replace_columns(term, lambda c: names.get(c, c)) for term in inner.correlated]

    def _exists(self, rows: Relation, conditions: list[Expression]) -> Expression:
        (count,) = self._aggregated(rows, conditions, [_COUNT])
        return call("not", call("is_null", count))

    def _among(self, tested: Expression) -> Expression:
        rows, conditions = self._rows()
        listed = Column(rows.outputs[0][0])
        found = self._exists(rows, [*conditions, call("eq", listed, replace_columns(tested, from_outside))])
        if _only_filters(self.node) or (self.outer.is_person(tested) and self._is_person(listed, rows)):
            return found
        # Without a match, a null on either side leaves it unknown, unless there is nothing to match.
        every, known = self._aggregated(rows, conditions, [_COUNT, call("count", listed)])
        has_null = joined("or", call("is_null", tested), call("lt", known, every))
        unknown = joined("and", call("not", call("is_null", every)), has_null)
        return call("case", found, Literal(True), unknown, Literal(None), Literal(False))

    def _scalar(self) -> Expression:
        inner = self.inner
        if not inner.aggregates or inner.keys or inner.having or inner.select.args.get("limit"):
            refuse(self.node, "as a value, a subquery must be one aggregate such as MAX(x), without GROUP BY")
        inner.require_no_scalars(inner.outputs[0][1])
        exact = [aggregate.within_person(()) for aggregate in inner.aggregates]
        if any(map(has_window, exact)):
            refuse(self.node, "compute this aggregate in a subquery grouped by the person, and join that")
        found = self._aggregated(inner.rows(), inner.correlated, exact)
        values = {
            id(aggregate): call("coalesce", column, Literal(0))
            if is_call(e, "count", "count_distinct")
            else column
            for aggregate, e, column in zip(inner.aggregates, exact, found, strict=True)
        }
        value = inner.substituted(inner.outputs[0][1], {})
        return inner.with_aggregates(value, lambda aggregate: values[id(aggregate)])

    def _is_person(self, expression: Expression, rows: Relation) -> bool:
        resolved = self.inner.names.relation(rows)
        return self.inner.names.is_person(self.inner.names.expression(expression, resolved), resolved)

    def _aggregated(
        self, rows: Relation, conditions: list[Expression], aggregates: Sequence[Expression]
    ) -> list[Column]:
        """Joins aggregates of the matching rows to each outer row. They are null where no row matches."""
        pairs = list(filter(None, map(_sides, conditions)))
        people = [(a, b) for a, b in pairs if self._is_person(a, rows) and self.outer.is_person(_inside(b))]
        if not people and not is_public(rows):
            refuse(self.node, "it lets other people's rows decide on each row. " + REMEDY)
        label = f"subquery {next(self.inner.allowance.numbers)}"
        if len(pairs) < len(conditions):
            if not people:
                refuse(self.node, "a public table can be matched here only with =. JOIN it instead")
            rows, pairs = self._for_each_value(rows, conditions, people[0], label)
        keys = tuple((f"key {i} of {label}", mine) for i, (mine, _) in enumerate(pairs))
        values = tuple((f"value {i} of {label}", aggregate) for i, aggregate in enumerate(aggregates))
        groups = Subquery(rows, keys + values, tuple(key for _, key in keys), label, is_lookup=True)
        matches = [
            call("eq", _inside(theirs), Column(name, label))
            for (name, _), (_, theirs) in zip(keys, pairs, strict=True)
        ]
        self.outer.attach(groups, joined("and", *matches) if matches else Literal(True))
        return [Column(name, label) for name, _ in values]

    def _for_each_value(
        self, rows: Relation, conditions: list[Expression], person: tuple[Expression, Expression], label: str
    ) -> tuple[Relation, list[tuple[Expression, Expression]]]:
        """For conditions other than equality: pairs the rows with each set of values that a person's outer
        rows hold, so that outer rows can then be matched by those values.
        """
        read = dict.fromkeys(c for condition in conditions for c in columns_in(condition) if is_outside(c))
        names = {column: Column(f"outer {i} of {label}") for i, column in enumerate(read)}
        outputs = tuple((name.name, _inside(column)) for column, name in names.items())
        values = Subquery(
            self.outer.written_source, outputs, tuple(e for _, e in outputs), f"outer of {label}"
        )
        condition = replace_columns(joined("and", *conditions), lambda c: names.get(c, c))
        others = [(_spelled(name), _spelled(column)) for column, name in names.items() if column != person[1]]
        return Join(rows, values, condition), [person, *others]


def _sides(condition: Expression) -> tuple[Expression, Expression] | None:
    """The inner and the outer side of an equality."""
    if isinstance(condition, Call) and condition.function == "eq":
        for mine, theirs in (condition.arguments, condition.arguments[::-1]):
            if not any(map(is_outside, columns_in(mine))) and all(map(is_outside, columns_in(theirs))):
                return mine, theirs
    return None


def _inside(expression: Expression) -> Expression:
    """As the outer query names it."""
    return replace_columns(expression, as_outside)


def _spelled(column: Column) -> Expression:
    """As text that is never null, so that rows without a value match each other."""
    return call("coalesce", call("to_text", column), _NO_VALUE)


def _only_filters(node: exp.Expr) -> bool:
    """Whether false and null come to the same there."""
    parent = node.parent
    while isinstance(parent, exp.And | exp.Or | exp.Paren):
        parent = parent.parent
    return isinstance(parent, exp.Where) and not node.args.get("negate")
