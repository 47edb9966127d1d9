"""Recognising "the average of each person's total" when it is written as a subquery."""

from dataclasses import replace

from hushstat.query.canonical import can_inline, spelled
from hushstat.query.expressions import Call, Expression, Literal, call, replace_columns
from hushstat.query.model import Query, Statistic
from hushstat.query.names import Columns, Names
from hushstat.query.relations import Subquery


def without_person_totals(query: Query, columns: Columns | None = None) -> Query:
    """The same question asked of the rows themselves, or else `query` unchanged.

    AVG(COALESCE(total, 0)) over SELECT city, SUM(x) AS total ... GROUP BY person, city is mean_per_person(x)
    by city. Without COALESCE it is not: AVG leaves out people who have no x at all.
    Keys and statistics keep their positions. Bounds given for `total` would no longer apply.
    """
    subquery = query.relation
    if not isinstance(subquery, Subquery) or subquery.group_by is None:
        return query
    names = Names(columns)
    names.query(query)
    rows = names.relation(subquery.source)

    def inlined(expression: Expression) -> Expression:
        return replace_columns(expression, lambda column: subquery.output(column.name) or column)

    def identities(keys: tuple[Expression, ...]) -> set[str]:
        resolved = (names.expression(key, rows) for key in keys)
        return {spelled(key) for key in resolved if not names.is_person(key, rows)}

    def direct(asked: Statistic) -> Statistic | None:
        if asked.value is None:
            return Statistic("people")
        written = inlined(asked.value)
        total = _unfilled(written)
        if total == call("count", Literal(1)) and asked.kind == "sum":
            return Statistic("count")
        if not isinstance(total, Call) or total.function != "sum":
            return None
        value = _unfilled(total.arguments[0])
        if asked.kind == "mean" and written != call("sum", value):
            return Statistic("mean_per_person", value)
        return Statistic("sum", value) if asked.kind == "sum" else None

    if not all(can_inline(key, inlined) for key in query.keys):
        return query
    keys = tuple(map(inlined, query.keys))
    statistics = tuple(filter(None, map(direct, query.statistics)))
    if len(statistics) < len(query.statistics) or identities(keys) != identities(subquery.group_by):
        return query
    return replace(query, relation=subquery.source, keys=keys, statistics=statistics)


def _unfilled(expression: Expression) -> Expression:
    """x, where it is written COALESCE(x, 0)."""
    match expression:
        case Call("coalesce", (value, Literal(0))):
            return value
    return expression
