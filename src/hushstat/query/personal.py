"""Aggregates of one person's rows that engines compute in their own ways, written in those that all share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from hushstat.query.expressions import (
    AGGREGATES,
    Column,
    Expression,
    Literal,
    call,
    describe,
    replace_columns,
)
from hushstat.query.relations import Relation, Subquery
from hushstat.query.windows import Sort, Window, has_window, replace_windows

_Keys = tuple[Expression, ...]
_ONE, _NULL = Literal(1), Literal(None)


def _where(test: Expression, value: Expression) -> Expression:
    return call("case", test, value, _NULL)


def _place(keys: _Keys, *order: Sort) -> Expression:
    return Window("row_number", (), keys, order).expression()


def _at_extreme(keys: _Keys, value: Expression, by: Expression, *, descending: bool) -> Expression:
    """Rows that lack either value are passed over."""
    is_first = call("eq", _place(keys, Sort(call("is_null", value)), Sort(by, descending)), _ONE)
    return call("single", _where(call("and", is_first, call("not", call("is_null", by))), value))


def _once_each(aggregate: str, keys: _Keys, value: Expression) -> Expression:
    number = call("to_number", value)
    return call(aggregate, _where(call("eq", _place((*keys, number)), _ONE), number))


def _variance(keys: _Keys, value: Expression, *, fewer: int) -> Expression:
    error = call("sub", call("to_number", value), Window("avg", (value,), keys).expression())
    freedom = call("sub", call("count", call("to_number", value)), Literal(fewer))
    return call("div", call("sum", call("mul", error, error)), freedom)


def _quantile(keys: _Keys, value: Expression, level: Expression, *, between: bool) -> Expression:
    number = call("to_number", value)
    count, place = Window("count", (number,), keys).expression(), _place(keys, Sort(number))
    if not between:
        return call("min", _where(call("ge", place, call("mul", count, level)), number))
    # The two values around the quantile's place share a weight of 1.
    distance = call(
        "abs", call("sub", call("sub", place, _ONE), call("mul", call("sub", count, _ONE), level))
    )
    return call("sum", call("mul", number, call("greatest", call("sub", _ONE, distance), Literal(0))))


_REWRITTEN: dict[str, Callable[..., Expression]] = {
    "bool_or": lambda _, value: call("max", call("to_boolean", value)),
    "bool_and": lambda _, value: call("min", call("to_boolean", value)),
    "any_value": lambda keys, value: _at_extreme(keys, value, _ONE, descending=False),
    "max_by": partial(_at_extreme, descending=True),
    "min_by": partial(_at_extreme, descending=False),
    "sum_distinct": partial(_once_each, "sum"),
    "avg_distinct": partial(_once_each, "avg"),
    "var_pop": partial(_variance, fewer=0),
    "var_samp": partial(_variance, fewer=1),
    "stddev_pop": lambda *parts: call("sqrt", _variance(*parts, fewer=0)),
    "stddev_samp": lambda *parts: call("sqrt", _variance(*parts, fewer=1)),
    "quantile": partial(_quantile, between=True),
    "quantile_disc": partial(_quantile, between=False),
}
PERSONAL = frozenset({*AGGREGATES, *_REWRITTEN})


def personal(name: str, keys: Sequence[Expression], *arguments: Expression) -> Expression:
    """An aggregate over groups with these keys. It may hold windows, which `grouped` takes care of."""
    return _REWRITTEN[name](tuple(keys), *arguments) if name in _REWRITTEN else call(name, *arguments)


def grouped(
    rows: Relation, outputs: tuple[tuple[str, Expression], ...], keys: tuple[Expression, ...]
) -> Subquery:
    """An aggregate such as a person's median reads windows, which a step before it then computes."""
    if not any(has_window(e) for _, e in outputs):
        return Subquery(rows, outputs, keys)
    inputs: dict[Expression, Column] = {}

    def named(part: Expression) -> Column:
        return inputs.setdefault(part, Column(f"{describe(part)} {len(inputs)}"))

    def lifted(expression: Expression) -> Expression:
        # A window's own column is marked by its table until the plain columns have been named too.
        marked = replace_windows(expression, lambda window: replace(named(window), table="\0"))
        return replace_columns(marked, lambda c: Column(c.name) if c.table == "\0" else named(c))

    outputs, keys = tuple((name, lifted(e)) for name, e in outputs), tuple(map(lifted, keys))
    return Subquery(Subquery(rows, tuple((c.name, part) for part, c in inputs.items())), outputs, keys)
