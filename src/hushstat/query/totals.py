"""Recognising "the average of each person's total" when it is written as a subquery."""

from dataclasses import replace

from hushstat.query.canonical import spelled
from hushstat.query.expressions import Call, Column, Expression, Literal, call, replace_columns
from hushstat.query.model import Query, Statistic
from hushstat.query.names import Columns, Names
from hushstat.query.relations import Subquery


def without_person_totals(query: Query, columns: Columns | None = None) -> Query:
    """The same question asked of the rows themselves, or else `query` unchanged.

    AVG(total) over SELECT city, SUM(x) AS total ... GROUP BY person, city is mean_per_person(x) by city.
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
        total = inlined(asked.value) if isinstance(asked.value, Column) else None
        if total == call("count", Literal(1)) and asked.kind == "sum":
            return Statistic("count")
        if isinstance(total, Call) and total.function == "sum" and asked.kind in ("sum", "mean"):
            return Statistic("sum" if asked.kind == "sum" else "mean_per_person", total.arguments[0])
        return None

    keys = tuple(map(inlined, query.keys))
    statistics = tuple(filter(None, map(direct, query.statistics)))
    if len(statistics) < len(query.statistics) or identities(keys) != identities(subquery.group_by):
        return query
    return replace(query, relation=subquery.source, keys=keys, statistics=statistics)
