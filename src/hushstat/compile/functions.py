"""The SQL of each function in `hushstat.query.functions` whose arguments have fixed kinds.

A writer takes a term for each argument, or the value of one that the query must fix. Dates arrive, and
leave, within the years 1 to 9999.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import partial

from hushstat.compile import arithmetic
from hushstat.compile.terms import (
    Term,
    all_of,
    case,
    cast,
    constant,
    function,
    integer,
    negated,
    number,
    operator,
    text,
    written,
)
from hushstat.kinds import Kind
from hushstat.query.functions import MAX_TEXT, Family, names_of

_FIELDS = {"weekday": "ISODOW", "day_of_year": "DOY"}
_PERIODS = {"year_start": "year", "quarter_start": "quarter", "year_month": "month", "week_start": "week"}


def _date_part(part: str, moment: Term) -> Term:
    """Weeks and weekdays are those of ISO 8601: Monday is 1."""
    field = _FIELDS.get(part, part.upper())
    value = written("EXTRACT", lambda dialect, x: dialect.date_part(field, x), moment)
    return cast(value, Kind.INTEGER).within(0, 4, whole=True)


def _period_start(period: str, day: Term) -> Term:
    return written("DATE_TRUNC", lambda dialect, x: dialect.period_start(period, x), day)


def _days_between(start: Term, end: Term) -> Term:
    days = written("-", lambda dialect, a, b: dialect.days_between(a, b), start, end)
    return cast(days, Kind.INTEGER).within(0, 7, whole=True)


def _add_days(day: Term, days: Term) -> Term:
    """Counting from the first date keeps every step in range."""
    first, last = constant(date.min, Kind.DATE), number((date.max - date.min).days)
    offset = operator("+", cast(_days_between(first, day), Kind.NUMBER), arithmetic.floor(days))
    valid = case(all_of([operator(">=", offset, number(0)), operator("<=", offset, last)]), offset)
    return written("+", lambda dialect, a, b: dialect.add_days(a, b), first, valid)


def _substring(value: Term, start: int, length: int) -> Term:
    return function("SUBSTR", value, integer(start), integer(length))


def _shortened(value: Term) -> Term:
    """Whatever can lengthen text reads only its start, so nesting cannot fill the memory."""
    return value if value.node.operation == "constant" else _substring(value, 1, MAX_TEXT)


def _recased(name: str, value: Term) -> Term:
    return written(name, lambda dialect, x: dialect.recased(name, x), value)


def _like(value: Term, pattern: str) -> Term:
    if re.search(r"[_\\]", pattern):
        # DuckDB's LIKE backtracks on these, so one long value could take hours.
        return written("LIKE_", lambda dialect, x, _: dialect.like(x, pattern), value, text(pattern))
    return operator("LIKE", value, text(pattern))


def _has_at(end: str, value: Term, part: str) -> Term:
    return operator("=", function(end, value, integer(len(part))), text(part))


def _contains(value: Term, part: str) -> Term:
    position = written("POSITION", lambda dialect, a, b: dialect.position(a, b), value, text(part))
    return operator(">", position, integer(0))


WRITERS: dict[str, Callable[..., Term]] = {
    **arithmetic.WRITERS,
    **dict.fromkeys(names_of(Family.CAST), lambda converted: converted),
    "and": lambda *conditions: all_of(conditions),
    "or": lambda *conditions: all_of(conditions, "OR"),
    "not": negated,
    #
    "lower": partial(_recased, "LOWER"),
    "upper": partial(_recased, "UPPER"),
    "trim": lambda value: written("TRIM", lambda dialect, x: dialect.trimmed(x, "' '"), value),
    "length": lambda value: cast(function("LENGTH", value), Kind.INTEGER).within(0, 10, whole=True),
    "concat": lambda *values: all_of([_shortened(value) for value in values], "||"),
    "right": lambda value, length: function("RIGHT", value, integer(length)),
    "substring": _substring,
    "replace": lambda value, old, new: function("REPLACE", _shortened(value), text(old), text(new)),
    "split_part": lambda value, mark, part: function("SPLIT_PART", value, text(mark), integer(part)),
    "like": _like,
    "starts_with": partial(_has_at, "LEFT"),
    "ends_with": partial(_has_at, "RIGHT"),
    "contains": _contains,
    #
    **{part: partial(_date_part, part) for part in names_of(Family.DATE_PART)},
    **{name: partial(_period_start, period) for name, period in _PERIODS.items()},
    "days_between": _days_between,
    "add_days": _add_days,
}
