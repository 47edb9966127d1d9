"""Which text of a result may be read as a number or a date, as opposed to being shown or matched."""

from collections.abc import Iterable, Iterator

from hushstat.query.expressions import Column, Expression, Literal, is_call
from hushstat.query.released import is_label
from hushstat.query.steps import Listed, Measured, Pairing, Regrouping, Selection, Stack, Step
from hushstat.query.windows import Window

Place = tuple[Measured | Listed, int]  # a measured or a public table, and one of its keys


def parsed_keys(step: Step) -> set[Place]:
    """Those that any function is given, in this step or an earlier one."""
    match step:
        case Selection():
            used = [*(e for _, e in step.outputs), step.having, step.qualify]
            used += [sort.expression for sort in step.order]
            return _given_in(used, step.source) | parsed_keys(step.source)
        case Regrouping():
            used = [*(key for _, key in step.keys), *(one.expression() for _, one in step.aggregates)]
            return _given_in(used, step.source) | parsed_keys(step.source)
        case Pairing():
            used = [*(side for pair in step.matched for side in pair), step.condition]
            return _given_in(used, step) | parsed_keys(step.left) | parsed_keys(step.right)
        case Stack():
            return {place for source in step.sources for place in parsed_keys(source)}
    return set()


def _given_in(expressions: Iterable[Expression | None], rows: Step) -> set[Place]:
    columns = {column for one in expressions if one is not None for column in _given(one)}
    return {place for column in columns if is_label(column) for place in _places(column, rows)}


def _given(expression: Expression) -> Iterator[Column]:
    if isinstance(expression, Column | Literal):
        return
    arguments = parsed = expression.arguments
    if expression.function == "over":
        window = Window.of(expression)
        arguments = (*window.arguments, *window.partition, *(sort.expression for sort in window.order))
        parsed = () if window.function in ("count", "count_distinct") else window.arguments
    elif is_call(expression, "eq", "ne", "in", "is_null") and all(map(is_label, arguments)):
        parsed = ()
    yield from (argument for argument in parsed if isinstance(argument, Column))
    for argument in arguments:
        yield from _given(argument)


def _places(column: Expression, step: Step) -> Iterator[Place]:
    """Of the keys that a column of this step passes on unchanged."""
    if not isinstance(column, Column):
        return
    if isinstance(step, Measured | Listed):
        yield from [(step, int(column.name))] if column.name.isdecimal() else ()
    elif isinstance(step, Pairing):
        yield from (*_places(column, step.left), *_places(column, step.right))
    elif column in step.references:
        position = step.references.index(column)
        for one in step.sources if isinstance(step, Stack) else [step]:
            for _, passed in (one.keys if isinstance(one, Regrouping) else one.outputs)[
                position : position + 1
            ]:
                yield from _places(passed, one.source)
