"""Our expressions as SQL that no value can make fail, with the same result on every engine."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Protocol

from hushstat.compile import calendar, parsing
from hushstat.compile.functions import WRITERS
from hushstat.compile.terms import (
    INTEGER_DIGITS,
    Term,
    among,
    case,
    cast,
    collated,
    constant,
    either,
    function,
    integer,
    is_null,
    negated,
    number,
    of_one_type,
    operator,
    text,
    written,
)
from hushstat.compile.uses import Ordered, Uses
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    bin_labels,
    call,
    case_results,
    columns_in,
    describe,
)
from hushstat.query.functions import FUNCTIONS, Constant, Family
from hushstat.query.keys import as_kind
from hushstat.query.lookalikes import NULL_MARKS
from hushstat.query.roles import MOMENTS, NUMBERS, OPEN, SHIFTS_OF_DAYS, Found, Roles
from hushstat.sources.options import ReadOptions


class Columns(Protocol):
    """The columns that an expression can name."""

    uses: Uses

    def kind(self, column: Column) -> Found: ...

    def read(self, column: Column, kind: Kind) -> Term:
        """The column in its own kind, a date as a timestamp, a number as a boolean, and OPEN text in any."""

    def options(self, column: Column) -> list[ReadOptions]:
        """Of the tables that it comes from."""


def parsed(value: Term, kind: Kind, wanted: Kind, options: ReadOptions) -> Term:
    """A value of one kind read as another, or null. NaN and dates outside the years 1 to 9999 are null."""
    if wanted is Kind.INTEGER:
        return value.within(0, INTEGER_DIGITS + 1, whole=True)
    parser = parsing.PARSERS[wanted]
    return written(f"{kind} as {wanted}", lambda dialect, x: parser(x, kind, options, dialect), value)


class Writer:
    def __init__(self, columns: Columns):
        self.columns = columns
        self.roles = Roles(columns.kind)
        columns.uses.roles.append(self.roles)
        self._written: dict[tuple[Expression, Kind], Term] = {}

    def write(self, expression: Expression, wanted: Kind) -> Term:
        """INTEGER may be wanted only of an expression whose own kind it is."""
        if isinstance(expression, Literal):
            value = expression.value
            is_cut = isinstance(value, datetime) and wanted is Kind.DATE
            return constant(as_kind(str(value)[:10] if is_cut else value, wanted), wanted)
        if (term := self._written.get((expression, wanted))) is None:
            term = self._written[expression, wanted] = self._write(expression, wanted)
        return term

    def key(self, expression: Expression, kind: Kind) -> Term:
        """A value by which rows are told apart."""
        term = self.write(expression, kind)
        if kind is Kind.TEXT:
            self.columns.uses.keys.append(term)
        elif kind is Kind.NUMBER:
            self.columns.uses.numbers_told_apart.append(term)
        return term

    def _write(self, expression: Column | Call, wanted: Kind) -> Term:
        found = self.roles.kind(expression)
        own = found if isinstance(found, Kind) else wanted
        if own is wanted or (wanted is Kind.TIMESTAMP and self.may_have_time(expression)):
            return self.in_own_kind(expression, wanted)
        if wanted is Kind.BOOLEAN and isinstance(expression, Column) and own in NUMBERS:
            return self.in_own_kind(expression, wanted)  # so that opening can report a 2 or a -1
        if {own, wanted} & MOMENTS and {own, wanted} & NUMBERS:
            remedy = "Use year() or days_between()" if own in MOMENTS else "Use a column of dates"
            raise InputError(f"{describe(expression)} is not a {wanted}: its type is {own}. {remedy}.")
        term = self.write(expression, own)
        if own is Kind.TEXT and wanted is not Kind.INTEGER:
            self.columns.uses.parsed[term, wanted] = expression
        if own is Kind.NUMBER and wanted is Kind.TEXT:
            self.columns.uses.numbers_told_apart.append(term)
        return self._converted(term, own, wanted, expression)

    def may_have_time(self, expression: Expression) -> bool:
        """Days added to text give a date, but one that keeps the text's time where that is compared."""
        if isinstance(expression, Column):  # a subquery may have added them
            return self.roles.kind(expression) is Kind.DATE
        if not isinstance(expression, Call) or expression.function not in SHIFTS_OF_DAYS:
            return False
        start = expression.arguments[0]
        return self.roles.kind(start) in (OPEN, Kind.TEXT) or self.may_have_time(start)

    def _converted(self, term: Term, own: Kind, wanted: Kind, expression: Expression) -> Term:
        if own is Kind.INTEGER and wanted is Kind.NUMBER:
            return cast(term, wanted).within(0, min(term.high, INTEGER_DIGITS + 1), whole=True)
        if own is Kind.BOOLEAN and wanted is Kind.NUMBER:
            return case(term, number(1), negated(term), number(0)).within(0, 0, whole=True)
        if own in NUMBERS and wanted is Kind.BOOLEAN:
            return operator("<>", term, integer(0))
        if {own, wanted} == MOMENTS:
            return cast(term, wanted)
        readings = [one for column in columns_in(expression) for one in self.columns.options(column)]
        marks = {one.decimal or "." for one in readings if wanted is Kind.NUMBER}
        formats = {one.date_format for one in readings if wanted in MOMENTS and one.date_format}
        if len(marks) > 1 or len(formats) > 1:
            raise InputError(
                f"{describe(expression)} is made from tables with different decimal marks or date formats. "
                "CAST each table's column first."
            )
        return parsed(
            term,
            own,
            wanted,
            ReadOptions(decimal=min(marks, default=None), date_format=min(formats, default=None)),
        )

    def in_own_kind(self, expression: Column | Call, kind: Kind) -> Term:
        if isinstance(expression, Column):
            return self.columns.read(expression, kind)
        if expression.function in ("add", "sub"):
            expression = self.roles.on_dates(expression)
        name, arguments = expression.function, expression.arguments
        known, first = FUNCTIONS[name], arguments[0]
        if name in SHIFTS_OF_DAYS and kind is Kind.TIMESTAMP:
            return calendar.keeping_time(
                WRITERS[name], self.write(first, kind), self.write(arguments[1], Kind.NUMBER)
            )
        if name in WRITERS:
            return WRITERS[name](*(self._argument(a, known.parameter(i)) for i, a in enumerate(arguments)))
        if known.family is Family.COMPARISON:
            return self._comparison(known.symbol, arguments)
        if known.family is Family.CHOICE:
            return self._choice(expression, kind)
        match name:
            case "is_null":
                return self._is_missing(first)
            case "present":
                return case(negated(self._is_missing(first)), integer(1)).within(0, 0, whole=True)
            case "paired":
                value, other = (self.write(argument, Kind.NUMBER) for argument in arguments)
                return case(negated(is_null(other)), value)
            case "in":
                return among(*self.compared(arguments, ordered=False))
            case "bin":
                return self._bin(expression)
            case "time_of_day":
                return calendar.time_of_day(self._with_time(first))
        raise InputError(f"{describe(expression)} is an aggregate, and cannot stand inside another.")

    def _argument(self, argument: Expression, parameter: Kind | Constant | None) -> object:
        if isinstance(parameter, Kind):
            return self.write(argument, parameter)
        assert isinstance(argument, Literal)
        return argument.value

    def _with_time(self, expression: Expression) -> Term:
        """Text may hold a time without a date."""
        if self.roles.kind(expression) not in (OPEN, Kind.TEXT):
            return self.write(expression, Kind.TIMESTAMP)
        dated = self.write(call("concat", Literal("2000-01-01 "), expression), Kind.TEXT)
        alone = self._converted(dated, Kind.TEXT, Kind.TIMESTAMP, expression)
        return function("COALESCE", self.number_or_moment(expression, Ordered.AS_TIMES)[1], alone)

    def number_or_moment(self, expression: Expression, how: Ordered) -> tuple[Term, Term]:
        """Text as a number and, where it is none, as a moment."""
        words = self.write(expression, Kind.TEXT)
        self.columns.uses.ordered.append((words, how))
        value = self._converted(words, Kind.TEXT, Kind.NUMBER, expression)
        return value, self._converted(case(is_null(value), words), Kind.TEXT, Kind.TIMESTAMP, expression)

    def _comparison(self, symbol: str, operands: tuple[Expression, ...]) -> Term:
        ordered = symbol not in ("=", "<>")
        if ordered and all(self.roles.kind(operand) == OPEN for operand in operands):
            # GREATEST of such text cannot be had as text, and is taken as a number.
            with suppress(InputError):
                sides = [self.number_or_moment(operand, Ordered.AS_VALUES) for operand in operands]
                return function("COALESCE", *(operator(symbol, a, b) for a, b in zip(*sides, strict=True)))
        return operator(symbol, *self.compared(operands, ordered=ordered))

    def _is_missing(self, expression: Expression) -> Term:
        """Text of no known role may be numbers or dates, where exports write NA or NULL for none."""
        value = self.write(expression, self.roles.settled(expression))
        if self.roles.kind(expression) != OPEN:
            return is_null(value)
        return function("COALESCE", among(value, *map(text, NULL_MARKS)), constant(True, Kind.BOOLEAN))

    def compared(self, operands: tuple[Expression, ...], *, ordered: bool) -> list[Term]:
        kind = self.roles.compared(operands, ordered=ordered)
        terms = self._alike(operands, kind)
        if kind is Kind.NUMBER and not ordered and not any(isinstance(e, Literal) for e in operands):
            self.columns.uses.numbers_told_apart += terms
        if kind is not Kind.TEXT:
            return terms
        if not ordered:
            self.columns.uses.equal.append(terms)
            return terms
        if any(isinstance(e, Literal) and str(e.value)[:1].isdigit() for e in operands):
            unsure = (t for e, t in zip(operands, terms, strict=True) if self.roles.kind(e) == OPEN)
            self.columns.uses.ordered += [(term, Ordered.BY_LETTERS) for term in unsure]
        return list(map(collated, terms))

    def _alike(self, expressions: Sequence[Expression], kind: Kind) -> list[Term]:
        return of_one_type([self.write(expression, kind) for expression in expressions], kind)

    def ranked(self, expression: Call, kind: Kind) -> list[Term]:
        """The arguments of LEAST, GREATEST, MIN or MAX."""
        if kind is not Kind.TEXT:
            return self._alike(expression.arguments, kind)
        if self.roles.kind(expression) == OPEN:
            raise InputError(
                f"{describe(expression)} reads text that could be in the order of numbers, dates or words. "
                "Say which inside it, as in CAST(x AS DOUBLE), CAST(x AS DATE) or CAST(x AS TEXT)."
            )
        return [collated(self.write(argument, kind)) for argument in expression.arguments]

    def _choice(self, expression: Call, kind: Kind) -> Term:
        name, arguments = expression.function, expression.arguments
        if name == "nullif":
            return self.write(call("case", call("eq", *arguments), Literal(None), arguments[0]), kind)
        if name == "case":
            tests = [self.write(a, Kind.BOOLEAN) for a in arguments[:-1:2]]
            results = self._alike(case_results(expression), kind)
            branches = [term for pair in zip(tests, results, strict=False) for term in pair]
            return either(case(*branches, results[-1]), results)
        values = self._alike(arguments, kind) if name == "coalesce" else self.ranked(expression, kind)
        return values[0] if len(values) == 1 else either(function(name.upper(), *values), values)

    def _bin(self, expression: Call) -> Term:
        value, *edges = (self.write(argument, Kind.NUMBER) for argument in expression.arguments)
        labels = [text(label) for label in bin_labels(expression)]

        def search(low: int, high: int) -> Term:
            """By halves, so that a thousand bins cost ten comparisons."""
            if low == high:
                return labels[low]
            middle = (low + high) // 2
            return case(operator("<", value, edges[middle]), search(low, middle), search(middle + 1, high))

        return case(negated(is_null(value)), search(0, len(edges)))
