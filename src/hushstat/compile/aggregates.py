"""Exact aggregates of one person's rows, in a group or in a window. The order of the rows cannot matter."""

from collections.abc import Callable

from hushstat.compile import arithmetic
from hushstat.compile.expressions import Writer
from hushstat.compile.terms import Term, cast, coded, collated, either
from hushstat.kinds import Kind
from hushstat.query.expressions import Call

Aggregated = Callable[[str, Term], Term]  # applies the engine's aggregate of a name to a term of the rows


def aggregate(expression: Call, kind: Kind, rows: Writer, aggregated: Aggregated) -> Term:
    name, (argument,) = expression.function, expression.arguments
    if name == "single":
        return extreme("MIN", rows.write(argument, kind), kind, aggregated)
    if name in ("min", "max"):
        return extreme(name.upper(), rows.ranked(expression, kind)[0], kind, aggregated)
    if name in ("sum", "avg"):
        value = arithmetic.summable(rows.write(argument, Kind.NUMBER))
        total = arithmetic.total(value, aggregated)
        if name == "sum":
            return total
        return arithmetic.divide(total, _whole(cast(aggregated("COUNT", value), Kind.NUMBER)))
    own = rows.roles.settled(argument)
    if name == "count_distinct":
        return _whole(aggregated("COUNT DISTINCT", coded(rows.key(argument, own), own)))
    return _whole(aggregated("COUNT", rows.write(argument, own)))


def extreme(name: str, value: Term, kind: Kind, aggregated: Aggregated) -> Term:
    if kind is Kind.BOOLEAN:
        return aggregated("BOOL_AND" if name == "MIN" else "BOOL_OR", value)
    return either(aggregated(name, collated(value) if kind is Kind.TEXT else value), [value])


def _whole(count: Term) -> Term:
    return count.within(0, 17, whole=True)
