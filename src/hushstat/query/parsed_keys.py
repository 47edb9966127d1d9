"""Which text of a result may be read as a number or a date, as opposed to being shown or matched."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import product, takewhile
from typing import NamedTuple

from hushstat.kinds import Kind
from hushstat.query.expressions import COMPARISONS, Call, Column, Expression, Literal, call, is_call, walk
from hushstat.query.functions import FUNCTIONS, Family, names_of
from hushstat.query.released import gives_letters, is_label, is_noisy
from hushstat.query.roles import MOMENTS, choices, is_moment
from hushstat.query.spelled import kind_of
from hushstat.query.steps import Listed, Measured, Pairing, Regrouping, Selection, Stack, Step
from hushstat.query.windows import Window

Kinds = Sequence[Sequence[Kind]]  # of each part's keys
# These read no number or date themselves, though the text that they give may be read as one later.
ON_LETTERS = (*names_of(Family.TEXT), "to_text", "time_of_day", "lag", "lead", "first_value", "last_value")
_CHOICES = ("case", "coalesce", "nullif")


class Place(NamedTuple):
    """A measured or a public table, and one of its keys."""

    table: Measured | Listed
    key: int

    def kind(self, kinds: Kinds) -> Kind:
        if isinstance(self.table, Listed):
            return kind_of(self.table.columns[self.key])
        return kinds[self.table.part][self.key]


def parsed_keys(last: Step, kinds: Kinds, but: Collection[str] = ()) -> set[Place]:
    """Those that are put in order or given to any function `but` these, in this step or an earlier one."""
    return _text_keys(last, kinds, lambda expression, rows: _given(expression, rows, kinds, but))


def dated_keys(last: Step, kinds: Kinds, *, compared: bool) -> set[Place]:
    """Those that a function takes as dates and, with `compared`, those that are compared with one."""
    return _text_keys(last, kinds, lambda expression, _: _as_dates(expression, compared))


def _text_keys(last: Step, kinds: Kinds, pick: Callable[[Expression, Step], Iterable[Column]]) -> set[Place]:
    found: set[Place] = set()
    for expressions, rows in map(_used, _steps(last)):
        for expression in filter(None, expressions):
            for column in pick(expression, rows):
                found.update(_places(column, rows, chosen=True))
    return {place for place in found if place.kind(kinds) is Kind.TEXT}


def compared_keys(last: Step, kinds: Kinds) -> dict[Place, set[str]]:
    """The quoted constants that each text key is held equal to."""
    found: dict[Place, set[str]] = {}
    for expressions, rows in map(_used, _steps(last)):
        for expression in filter(None, expressions):
            for column, constant in _equated(expression):
                for place in _places(column, rows, chosen=True):
                    found.setdefault(place, set()).add(constant)
    return {place: constants for place, constants in found.items() if place.kind(kinds) is Kind.TEXT}


def joined_keys(last: Step) -> Iterator[tuple[Place, Place]]:
    """Each key that a join holds equal to a public table's, and that one."""
    for step in _steps(last):
        for sides in step.matched if isinstance(step, Pairing) else ():
            for ours in _places(sides[0], step):
                for theirs in _places(sides[1], step):
                    if isinstance(theirs.table, Listed):
                        yield ours, theirs
                    elif isinstance(ours.table, Listed):
                        yield theirs, ours


def _steps(last: Step) -> Iterator[Step]:
    seen, waiting = {last}, [last]
    while waiting:
        yield (step := waiting.pop())
        earlier: Iterable[Step] = ()
        match step:
            case Selection() | Regrouping():
                earlier = [step.source]
            case Pairing():
                earlier = [step.left, step.right]
            case Stack():
                earlier = step.sources
        waiting += [one for one in earlier if one not in seen]
        seen.update(earlier)


def _used(step: Step) -> tuple[list[Expression | None], Step]:
    """Its expressions, and the step whose columns they name."""
    match step:
        case Selection():
            order = [sort.expression for sort in step.order]
            # An order that only arranges what is shown, or only parts equal figures, can mislead nobody.
            if step.limit is not None or step.offset:
                order += [call("least", one) for one in takewhile(lambda one: not is_noisy(one), order)]
            return [*(e for _, e in step.outputs), step.having, step.qualify, *order], step.source
        case Regrouping():
            return [
                *(k for _, k in step.keys),
                *(one.expression() for _, one in step.aggregates),
            ], step.source
        case Pairing():
            return [*(call("eq", *pair) for pair in step.matched), step.condition], step
    return [], step


def _given(expression: Expression, rows: Step, kinds: Kinds, but: Collection[str]) -> Iterator[Column]:
    if isinstance(expression, Column | Literal):
        return
    parsed: Sequence[Expression]
    arguments = parsed = expression.arguments
    if expression.function == "over":
        window = Window.of(expression)
        order = tuple(sort.expression for sort in window.order)
        arguments = (*window.arguments, *window.partition, *order)
        parsed = (
            order if window.function in ("count", "count_distinct", *but) else (*window.arguments, *order)
        )
    elif is_call(expression, "is_null", *but):
        parsed = ()
    elif is_call(expression, "eq", "ne", "in", *_CHOICES):
        parsed = choices(expression) if expression.function == "case" else arguments
        parsed = () if all(_is_text(one, rows, kinds) for one in parsed) else parsed
    yield from (column for argument in parsed for column in _passed_on(argument))
    for argument in arguments:
        yield from _given(argument, rows, kinds, but)


def _as_dates(expression: Expression, compared: bool) -> Iterator[Column]:
    if isinstance(expression, Column | Literal):
        return
    constants = [one for one in expression.arguments if isinstance(one, Literal)]
    is_with_dates = (
        is_call(expression, "in", *COMPARISONS)
        and constants
        and all(
            one.kind in MOMENTS or (isinstance(one.value, str) and is_moment(one.value)) for one in constants
        )
    )
    function = FUNCTIONS[expression.function]
    for position, argument in enumerate(expression.arguments):
        yield from _as_dates(argument, compared)
        if function.takes and function.parameter(position) in MOMENTS:
            yield from _passed_on(_unwrapped(argument))
        elif compared and is_with_dates:
            yield from _passed_on(argument)


def _unwrapped(text: Expression) -> Expression:
    """Without the functions around it that leave a date as it is."""
    while isinstance(text, Call) and text.function in ("trim", "lower", "upper", "to_text"):
        text = text.arguments[0]
    return text


def _equated(expression: Expression) -> Iterator[tuple[Column, str]]:
    for test in walk(expression):
        if isinstance(test, Call) and test.function in ("eq", "ne", "in", "nullif"):
            constants = (one.value for one in test.arguments if isinstance(one, Literal))
            columns = (column for one in test.arguments for column in _passed_on(one))
            yield from product(columns, (value for value in constants if isinstance(value, str)))


def _passed_on(expression: Expression) -> Iterator[Column]:
    """The columns whose values it may give unchanged."""
    if isinstance(expression, Column):
        yield expression
    elif isinstance(expression, Call) and expression.function in _CHOICES:
        yield from (column for option in choices(expression) for column in _passed_on(option))


def _is_text(operand: Expression, rows: Step, kinds: Kinds) -> bool:
    if isinstance(operand, Literal):
        return operand.value is None or (isinstance(operand.value, str) and not is_moment(operand.value))
    if isinstance(operand, Call):
        is_choice = operand.function in _CHOICES
        return (
            all(_is_text(one, rows, kinds) for one in choices(operand))
            if is_choice
            else gives_letters(operand)
        )
    places = list(_places(operand, rows))
    return bool(places) and all(place.kind(kinds) is Kind.TEXT for place in places)


def _places(column: Expression, step: Step, *, chosen: bool = False) -> Iterator[Place]:
    """Of the keys that a column of this step passes on unchanged: always or, with `chosen`, in some rows."""
    if not isinstance(column, Column) or not is_label(column):
        return
    if isinstance(step, Measured | Listed):
        yield from [Place(step, int(column.name))] if column.name.isdecimal() else ()
    elif isinstance(step, Pairing):
        yield from (*_places(column, step.left, chosen=chosen), *_places(column, step.right, chosen=chosen))
    elif column in step.references:
        position = step.references.index(column)
        for one in step.sources if isinstance(step, Stack) else [step]:
            given = one.keys if isinstance(one, Regrouping) else one.outputs
            for _, expression in given[position : position + 1]:
                for passed in _passed_on(expression) if chosen else [expression]:
                    yield from _places(passed, one.source, chosen=chosen)
