"""Expressions over one row. Their functions are those of the table in `functions`."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import field
from datetime import date, datetime
from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeAlias, cast

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.functions import FUNCTIONS, Constant, Family, names_giving, names_of
from hushstat.query.functions import MAX_TEXT as MAX_TEXT
from hushstat.records import record

MAX_DEPTH = 64
MAX_SIZE = 25_000
MAX_WILDCARDS = 6
MAX_DESCRIPTION = 20_000  # characters. BETWEEN repeats its operand, so nesting it doubles the text

Value: TypeAlias = bool | int | float | str | date | datetime | None

COMPARISONS = names_of(Family.COMPARISON)
DATE_PARTS = names_of(Family.DATE_PART)
TRUNCATIONS = names_of(Family.TRUNCATION)
CASTS = {f"to_{kind}": kind for kind in Kind if f"to_{kind}" in FUNCTIONS}
TEXT_TESTS = names_giving(Kind.BOOLEAN, Family.TEXT)
CONDITIONS = names_giving(Kind.BOOLEAN)
AGGREGATES = names_of(Family.AGGREGATE)


@record
class Column:
    """`table` is the name or alias of a table in the relation, needed only where two share the column."""

    name: str
    table: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"A column is named by text that is not empty, not by {self.name!r}.")


@record
class Literal:
    value: Value
    kind: Kind | None = field(init=False)  # compared too, because Python holds True equal to 1

    def __post_init__(self) -> None:
        value, kind = _constant(self.value)
        object.__setattr__(self, "value", value)
        object.__setattr__(self, "kind", kind)


@record
class Call:
    function: str
    arguments: tuple["Expression", ...]
    depth: int = field(init=False, compare=False, repr=False)
    size: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        inner = [a for a in self.arguments if isinstance(a, Call)]
        object.__setattr__(self, "depth", 1 + max((a.depth for a in inner), default=0))
        object.__setattr__(self, "size", 1 + len(self.arguments) + sum(a.size - 1 for a in inner))
        _check_arguments(self.function, self.arguments)
        if self.depth > MAX_DEPTH or self.size > MAX_SIZE:
            raise InputError(
                f"An expression may nest {MAX_DEPTH} deep and have {MAX_SIZE:,} parts. Write a simpler one."
            )


Expression: TypeAlias = Column | Literal | Call


def _constant(value: object) -> tuple[Value, Kind | None]:
    match value:
        case None:
            return None, None
        case bool():
            return value, Kind.BOOLEAN
        case int() if -(2**63) < value < 2**63:
            return int(value), Kind.INTEGER
        case int() | float():
            if not abs(value) < 1e308:
                raise InputError("A number in a query must be finite and below 1e308. For none, use null.")
            whole = value == math.floor(value) and abs(value) < 2**63
            return (int(value), Kind.INTEGER) if whole else (float(value), Kind.NUMBER)
        case str():
            if len(value) > MAX_TEXT or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
                raise InputError(f"Text in a query must be valid Unicode of at most {MAX_TEXT:,} characters.")
            return str(value), Kind.TEXT
        case datetime():
            offset = value.utcoffset()
            plain = datetime.combine(value.date(), value.time())
            return plain - offset if offset else plain, Kind.TIMESTAMP
        case date():
            return value, Kind.DATE
    raise InputError(f"A {type(value).__name__} cannot be used in a query. Use a number, text or a date.")


def _check_arguments(function: str, arguments: tuple[Expression, ...]) -> None:
    if function not in FUNCTIONS:
        raise InputError(f"There is no function {function!r}. See docs/sql.md for those that exist.")
    fewest, most = FUNCTIONS[function].arity
    name = function.upper()
    if not fewest <= len(arguments) <= most or (function == "case" and len(arguments) % 2 == 0):
        if function in ("in", "bin"):
            raise InputError(
                f"{name} takes a list of 1 to {most - 1:,} values. For more, join a public table."
            )
        wanted = fewest if fewest == most else f"{fewest} to {most:,}"
        raise InputError(f"{name} takes {wanted} argument(s), not {len(arguments)}.")
    constants = [a.value if isinstance(a, Literal) else a for a in arguments[1:]]
    for position, parameter in enumerate(FUNCTIONS[function].takes[1:]):
        if not isinstance(parameter, Constant):
            continue
        value, (kind, low, high) = constants[position], parameter
        measure = len(value) if isinstance(value, str) else value
        if type(value) is not kind or not isinstance(measure, int) or not low <= measure <= high:
            form = "a whole number from {} to {:,}" if kind is int else "fixed text of {} to {:,} characters"
            raise InputError(f"Argument {position + 2} of {name} must be {form.format(low, high)}.")
    if function == "like" and str(constants[0]).count("%") > MAX_WILDCARDS:
        raise InputError(f"A LIKE pattern may hold {MAX_WILDCARDS} % signs. Join several patterns with AND.")
    if function == "in" and not all(isinstance(a, Literal) for a in arguments[1:]):
        raise InputError("IN takes a list of constants. To compare with columns, write x = a OR x = b.")
    if function == "bin":
        edges = [c for c in constants if isinstance(c, int | float) and not isinstance(c, bool)]
        if len(edges) < len(constants) or any(a >= b for a, b in pairwise(edges)):
            raise InputError("The edges of bins must be numbers in rising order, such as 0,50,100.")


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def negative(expression: Expression) -> Expression:
    """A negative number is a constant, so it can stand wherever one is needed."""
    if isinstance(expression, Literal) and type(expression.value) in (int, float):
        return Literal(-cast(float, expression.value))
    return call("neg", expression)


def calculation(function: str, left: Expression, right: Expression) -> Expression:
    """Constants are decimals, as in SQL: 0.06 + 0.01 is 0.07, which in binary arithmetic it just misses."""
    written = call(function, left, right)
    exact, binary = _calculated(written, lambda x: Fraction(str(x))), _calculated(written, float)
    if exact is None or not -1e308 < exact < 1e308 or float(exact) == binary:
        return written
    return Literal(int(exact) if exact == int(exact) else float(exact))


_EXACT: dict[str, Callable[..., Fraction | float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
}


def _calculated(expression: Expression, number: Callable[[Any], Fraction | float]) -> Fraction | float | None:
    """None unless it is made of numbers by adding and multiplying."""
    if isinstance(expression, Literal) and expression.kind in (Kind.INTEGER, Kind.NUMBER):
        return number(expression.value)
    if not isinstance(expression, Call) or expression.function not in _EXACT:
        return None
    operands = [_calculated(argument, number) for argument in expression.arguments]
    return None if None in operands else _EXACT[expression.function](*operands)


def is_call(expression: Expression, *functions: str) -> bool:
    return isinstance(expression, Call) and expression.function in functions


def terms(condition: Expression | None, function: str = "and") -> list[Expression]:
    """The parts that AND (or OR) joins, however they are bracketed."""
    if isinstance(condition, Call) and condition.function == function:
        return [term for argument in condition.arguments for term in terms(argument, function)]
    return [] if condition is None else [condition]


def joined(function: str, *conditions: Expression) -> Expression:
    """One flat AND or OR of at least one condition."""
    parts = [term for condition in conditions for term in terms(condition, function)]
    return parts[0] if len(parts) == 1 else call(function, *parts)


def walk(expression: Expression) -> Iterator[Expression]:
    pending = [expression]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Call):
            pending.extend(reversed(node.arguments))


def columns_in(expression: Expression) -> list[Column]:
    return [node for node in walk(expression) if isinstance(node, Column)]


def has_aggregate(expression: Expression) -> bool:
    return any(is_call(node, *AGGREGATES) for node in walk(expression))


def replace_columns(expression: Expression, replacement: Callable[[Column], Expression]) -> Expression:
    if isinstance(expression, Call):
        return call(expression.function, *(replace_columns(a, replacement) for a in expression.arguments))
    return replacement(expression) if isinstance(expression, Column) else expression


def constant_text(value: Value) -> str | None:
    """A constant as a key prints."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if value is None else str(value)


def bin_labels(bins: Call) -> list[str]:
    """From the lowest bin to the highest. Each holds its lower edge and not its upper one."""
    edges = [describe(edge) for edge in bins.arguments[1:]]
    return [f"< {edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">= {edges[-1]}"]


def case_results(case: Call) -> tuple[Expression, ...]:
    return (*case.arguments[1::2], case.arguments[-1])


def public_values(expression: Expression) -> list[str | None] | None:
    """Every value that a key can take, in natural order, where the query alone tells; otherwise None.

    The values are text as keys print. None, last, stands for a missing value where there can be one.
    """
    if isinstance(expression, Column):
        return None
    if isinstance(expression, Literal):
        return [constant_text(expression.value)]
    function = expression.function
    if function == "bin":
        return [*bin_labels(expression), None]
    if function in CONDITIONS:
        return ["false", "true"] if function == "is_null" else ["false", "true", None]
    if cycle := FUNCTIONS[function].cycle:
        return [*map(str, cycle), None]
    if function == "case":
        results = case_results(expression)
        constants = [r for r in results if isinstance(r, Literal)]
        kinds = {Kind.NUMBER if r.kind is Kind.INTEGER else r.kind for r in constants} - {None}
        if len(constants) == len(results) and len(kinds) == 1:
            return sorted(dict.fromkeys(constant_text(r.value) for r in constants), key=lambda v: v is None)
    return None


_INFIX = {name: function.symbol for name, function in FUNCTIONS.items() if function.symbol}


def describe(expression: Expression) -> str:
    """Readable text for receipts and default column names. Columns appear by their bare names."""
    text = _in_words(expression)
    return text if len(text) <= MAX_DESCRIPTION else f"{text[: MAX_DESCRIPTION - 3]}..."


def _in_words(expression: Expression) -> str:
    if isinstance(expression, Column):
        return expression.name
    if isinstance(expression, Literal):
        text = constant_text(expression.value)
        if expression.kind in (Kind.TEXT, Kind.DATE, Kind.TIMESTAMP):
            return "'" + str(text).replace("'", "''") + "'"
        return text or "NULL"
    function = expression.function
    plain = [describe(a) for a in expression.arguments]
    operands = [
        f"({text})" if _needs_brackets(a, function) else text
        for a, text in zip(expression.arguments, plain, strict=True)
    ]
    if function in _INFIX:
        return f" {_INFIX[function]} ".join(operands)
    match function:
        case "neg":
            return f"-{operands[0]}"
        case "not":
            return f"NOT {operands[0]}"
        case "is_null":
            return f"{operands[0]} IS NULL"
        case "in":
            return f"{operands[0]} IN ({', '.join(plain[1:])})"
        case "over":
            return f"{plain[0][1:-1]}({plain[1]}) OVER ({', '.join(filter(None, plain[2:4]))})"
        case "list":
            return ", ".join(text for text in plain if text not in ("true", "false", "NULL"))
        case "present" | "paired":
            match expression.arguments:
                case (Call("case", (test, Literal(True), Literal(None))),):  # where a condition is met
                    return describe(test)
            return plain[0]
        case "case":
            branches = (f"WHEN {c} THEN {r}" for c, r in zip(plain[:-1:2], plain[1::2], strict=True))
            return f"CASE {' '.join(branches)} ELSE {plain[-1]} END"
    return f"{function}({', '.join(plain)})"


def _needs_brackets(operand: Expression, function: str) -> bool:
    if function in ("and", "or"):
        return is_call(operand, "and", "or")
    if function in COMPARISONS and is_call(operand, *names_of(Family.ARITHMETIC)):
        return False
    return is_call(operand, *_INFIX, "not", "is_null", "in")
