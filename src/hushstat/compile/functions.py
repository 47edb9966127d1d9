"""Functions of dates and text. Dates arrive, and leave, within the years 1 to 9999."""

from datetime import date
from typing import Any

from sqlglot import exp

from hushstat.compile.terms import (
    Term,
    all_of,
    built,
    case,
    cast,
    collated,
    constant,
    function,
    integer,
    number,
    operator,
    text,
)
from hushstat.kinds import Kind
from hushstat.query.expressions import MAX_TEXT

_FIELDS = {"weekday": "ISODOW", "day_of_year": "DOY"}
_PERIODS = {"year_start": "year", "quarter_start": "quarter", "year_month": "month", "week_start": "week"}


def date_part(part: str, moment: Term, dialect: str) -> Term:
    """Weeks and weekdays are those of ISO 8601: Monday is 1."""
    field = "DOW_ISO" if (part, dialect) == ("weekday", "spark") else _FIELDS.get(part, part.upper())
    value = built(exp.Extract(this=exp.var(field), expression=moment.node), moment)
    return cast(value, Kind.INTEGER).within(0, 4, whole=True)


def period_start(truncation: str, day: Term, dialect: str) -> Term:
    period = text(_PERIODS[truncation])
    if dialect == "spark":
        return function("TRUNC", day, period)
    return cast(function("DATE_TRUNC", period, cast(day, Kind.TIMESTAMP)), Kind.DATE)


def days_between(start: Term, end: Term, dialect: str) -> Term:
    days = function("DATEDIFF", end, start) if dialect == "spark" else operator(exp.Sub, end, start)
    return cast(days, Kind.INTEGER).within(0, 7, whole=True)


def add_days(day: Term, days: Term, dialect: str) -> Term:
    """`days` is a whole double. Counting from the first date keeps every step in range."""
    first = constant(date.min, Kind.DATE, dialect)
    offset = operator(exp.Add, cast(days_between(first, day, dialect), Kind.NUMBER), days)
    last = number((date.max - date.min).days)
    valid = case(all_of([operator(exp.GTE, offset, number(0)), operator(exp.LTE, offset, last)]), offset)
    steps = built(exp.Cast(this=valid.node, to=exp.DataType.build("INT")), valid)
    return function("DATE_ADD", first, steps) if dialect == "spark" else operator(exp.Add, first, steps)


def _shortened(value: Term) -> Term:
    """Whatever can lengthen text reads only its start, so nesting cannot fill the memory."""
    return function("SUBSTR", value, integer(1), integer(MAX_TEXT))


def concatenated(values: list[Term]) -> Term:
    """Null if any part is, as with the || operator."""
    return all_of([_shortened(value) for value in values], exp.DPipe)


def _like(value: Term, pattern: str) -> Term:
    """A backslash is an ordinary character, though two of the engines would take it for an escape."""
    if "\\" not in pattern:
        return operator(exp.Like, value, text(pattern))
    like = exp.Like(this=value.node, expression=text(pattern.replace("!", "!!")).node)
    return built(exp.Paren(this=exp.Escape(this=like, expression=text("!").node)), value)


def text_function(name: str, value: Term, constants: list[Any], dialect: str) -> Term:
    arguments = [text(c) if isinstance(c, str) else integer(c) for c in constants]
    match name:
        case "lower" | "upper":
            return collated(function(name.upper(), collated(value, dialect, "default")), dialect)
        case "trim":
            return function("BTRIM" if dialect != "duckdb" else "TRIM", value, text(" "))
        case "length":
            return cast(function("LENGTH", value), Kind.INTEGER).within(0, 10, whole=True)
        case "like":
            return _like(value, constants[0])
        case "starts_with":
            return operator(exp.EQ, function("LEFT", value, integer(len(constants[0]))), *arguments)
        case "ends_with":
            return operator(exp.EQ, function("RIGHT", value, integer(len(constants[0]))), *arguments)
        case "contains":
            position = function("STRPOS" if dialect == "postgres" else "INSTR", value, *arguments)
            return operator(exp.GT, position, integer(0))
        case "replace":
            return function("REPLACE", _shortened(value), *arguments)
    return function("SUBSTR" if name == "substring" else name.upper(), value, *arguments)
