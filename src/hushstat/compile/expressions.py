"""Our expressions as SQL that no value can make fail, with the same result on every engine."""

from typing import Protocol

from sqlglot import exp

from hushstat.compile import arithmetic, functions, parsing
from hushstat.compile.terms import (
    Term,
    all_of,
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
    operator,
    parsed,
    text,
)
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import (
    CASTS,
    DATE_PARTS,
    TEXT_TESTS,
    TRUNCATIONS,
    Call,
    Column,
    Expression,
    Literal,
    bin_labels,
    call,
    columns_in,
    describe,
)
from hushstat.query.keys import as_kind
from hushstat.query.roles import CHOICES, MOMENTS, NUMBERS, OPEN, TEXT_FUNCTIONS, Found, Roles
from hushstat.sources.options import ReadOptions

_COMPARISONS = {"eq": exp.EQ, "ne": exp.NEQ, "lt": exp.LT, "le": exp.LTE, "gt": exp.GT, "ge": exp.GTE}
_INTEGER_DIGITS = 39
_NULL_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N")


class Columns(Protocol):
    """The columns that an expression can name."""

    def kind(self, column: Column) -> Found: ...

    def read(self, column: Column, kind: Kind) -> Term:
        """The column in its own kind or, if it is OPEN, in any."""

    def options(self, column: Column) -> ReadOptions: ...


def stored(column: exp.Expr, kind: Kind, wanted: Kind, options: ReadOptions, dialect: str) -> Term:
    """A table's column, with NaN and dates outside the years 1 to 9999 as null."""
    if wanted is Kind.INTEGER:
        return Term(column).within(0, _INTEGER_DIGITS, whole=True)
    return parsed(parsing.PARSERS[wanted], Term(column), kind, options, dialect)


class Writer:
    def __init__(self, columns: Columns, dialect: str):
        self.columns, self.dialect = columns, dialect
        self.roles = Roles(columns.kind)
        self._arithmetic = arithmetic.functions(dialect)

    def write(self, expression: Expression, wanted: Kind) -> Term:
        """INTEGER may be wanted only of an expression whose own kind it is."""
        if isinstance(expression, Literal):
            return constant(as_kind(expression.value, wanted), wanted, self.dialect)
        found = self.roles.kind(expression)
        own = found if isinstance(found, Kind) else wanted
        if own is wanted:
            return self.in_own_kind(expression, own)
        if {own, wanted} & MOMENTS and {own, wanted} & NUMBERS:
            remedy = "Use year() or days_between()" if own in MOMENTS else "Use a column of dates"
            raise InputError(f"{describe(expression)} is not a {wanted}: its type is {own}. {remedy}.")
        return self._converted(self.in_own_kind(expression, own), own, wanted, expression)

    def _converted(self, term: Term, own: Kind, wanted: Kind, expression: Expression) -> Term:
        if own is Kind.INTEGER and wanted is Kind.NUMBER:
            return cast(term, wanted).within(0, min(term.high, _INTEGER_DIGITS), whole=True)
        if own is Kind.BOOLEAN and wanted is Kind.NUMBER:
            return case(term, number(1), negated(term), number(0)).within(0, 0, whole=True)
        if {own, wanted} == MOMENTS:
            return cast(term, wanted, self.dialect)
        named = columns_in(expression)
        options = self.columns.options(named[0]) if named else ReadOptions()
        return parsed(parsing.PARSERS[wanted], term, own, options, self.dialect)

    def in_own_kind(self, expression: Column | Call, kind: Kind) -> Term:
        if isinstance(expression, Column):
            return self.columns.read(expression, kind)
        if expression.function in ("add", "sub"):
            expression = self.roles.on_dates(expression)
        name, arguments = expression.function, expression.arguments
        first = arguments[0]
        constants = [a.value for a in arguments[1:] if isinstance(a, Literal)]
        if name in self._arithmetic:
            return self._arithmetic[name](*(self.write(a, Kind.NUMBER) for a in arguments))
        if name in _COMPARISONS:
            return operator(_COMPARISONS[name], *self.compared(arguments, ordered=name not in ("eq", "ne")))
        if name in CASTS:
            return self.write(first, kind)
        if name in CHOICES:
            return self._choice(expression, kind)
        if name in DATE_PARTS:
            moment = self.write(first, Kind.TIMESTAMP if name in ("hour", "minute") else Kind.DATE)
            return functions.date_part(name, moment, self.dialect)
        if name in TRUNCATIONS:
            return functions.period_start(name, self.write(first, Kind.DATE), self.dialect)
        if name in (*TEXT_FUNCTIONS, *TEXT_TESTS, "length"):
            return functions.text_function(name, self.write(first, Kind.TEXT), constants, self.dialect)
        return self._other(expression)

    def _other(self, expression: Call) -> Term:
        arguments, dialect = expression.arguments, self.dialect
        first, last = arguments[0], arguments[-1]
        match expression.function:
            case "and" | "or":
                conditions = [self.write(a, Kind.BOOLEAN) for a in arguments]
                return all_of(conditions, exp.And if expression.function == "and" else exp.Or)
            case "not":
                return negated(self.write(first, Kind.BOOLEAN))
            case "is_null":
                return self._is_missing(first)
            case "present":
                known = self.write(call("not", call("is_null", first)), Kind.BOOLEAN)
                return case(known, integer(1)).within(0, 0, whole=True)
            case "in":
                return among(*self.compared(arguments, ordered=False))
            case "bin":
                return self._bin(expression)
            case "round":
                assert isinstance(last, Literal) and isinstance(last.value, int)
                return arithmetic.rounded(self.write(first, Kind.NUMBER), last.value, dialect)
            case "concat":
                return functions.concatenated([self.write(a, Kind.TEXT) for a in arguments])
            case "days_between":
                return functions.days_between(
                    self.write(first, Kind.DATE), self.write(last, Kind.DATE), dialect
                )
            case "add_days":
                if self.roles.kind(first) is Kind.TIMESTAMP:
                    raise InputError(
                        f"Adding days to {describe(first)} would drop its time of day. Cast it to a date."
                    )
                days = self.write(call("floor", last), Kind.NUMBER)
                return functions.add_days(self.write(first, Kind.DATE), days, dialect)
        raise InputError(f"{describe(expression)} is an aggregate, and cannot stand inside another.")

    def _is_missing(self, expression: Expression) -> Term:
        """Text of no known role may be numbers or dates, where exports write NA or NULL for none."""
        value = self.write(expression, self.roles.settled(expression))
        if self.roles.kind(expression) != OPEN:
            return is_null(value)
        return function("COALESCE", among(value, *map(text, _NULL_MARKS)), Term(exp.true()))

    def compared(self, operands: tuple[Expression, ...], *, ordered: bool) -> list[Term]:
        kind = self.roles.compared(operands, ordered=ordered)
        terms = [self.write(operand, kind) for operand in operands]
        return [collated(t, self.dialect) for t in terms] if ordered and kind is Kind.TEXT else terms

    def ranked(self, expression: Call, kind: Kind) -> list[Term]:
        """The arguments of LEAST, GREATEST, MIN or MAX."""
        if kind is not Kind.TEXT:
            return [self.write(argument, kind) for argument in expression.arguments]
        if self.roles.kind(expression) == OPEN:
            raise InputError(
                f"{describe(expression)} reads text that could be in the order of numbers, dates or words. "
                "Say which inside it, as in CAST(x AS DOUBLE), CAST(x AS DATE) or CAST(x AS TEXT)."
            )
        return [collated(self.write(argument, kind), self.dialect) for argument in expression.arguments]

    def _choice(self, expression: Call, kind: Kind) -> Term:
        name, arguments = expression.function, expression.arguments
        if name == "nullif":
            return self.write(call("case", call("eq", *arguments), Literal(None), arguments[0]), kind)
        if name == "case":
            tests = [self.write(a, Kind.BOOLEAN) for a in arguments[:-1:2]]
            results = [self.write(a, kind) for a in (*arguments[1::2], arguments[-1])]
            branches = [term for pair in zip(tests, results, strict=False) for term in pair]
            return either(case(*branches, results[-1]), results)
        if name in ("min", "max"):
            return self._other(expression)
        values = (
            [self.write(a, kind) for a in arguments] if name == "coalesce" else self.ranked(expression, kind)
        )
        return values[0] if len(values) == 1 else either(function(name.upper(), *values), values)

    def _bin(self, expression: Call) -> Term:
        value, *edges = (self.write(argument, Kind.NUMBER) for argument in expression.arguments)
        labels = [text(label) for label in bin_labels(expression)]

        def search(low: int, high: int) -> Term:
            """By halves, so that a thousand bins cost ten comparisons."""
            if low == high:
                return labels[low]
            middle = (low + high) // 2
            return case(operator(exp.LT, value, edges[middle]), search(low, middle), search(middle + 1, high))

        return case(negated(is_null(value)), search(0, len(edges)))
