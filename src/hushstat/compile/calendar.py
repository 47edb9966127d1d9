"""The SQL of the functions of dates and times. Those arrive, and leave, within the years 1 to 9999."""

from collections.abc import Callable
from datetime import date
from functools import partial

from hushstat.compile.arithmetic import add, divide, floor, multiply, subtract
from hushstat.compile.terms import (
    Term,
    all_of,
    case,
    cast,
    constant,
    either,
    function,
    number,
    operator,
    written,
)
from hushstat.kinds import Kind
from hushstat.query.functions import Family, names_of

_DAY = 86_400
_DAYS = (date.max - date.min).days
_FIELDS = {"weekday": "ISODOW", "day_of_year": "DOY"}
_PERIODS = {"year_start": "year", "quarter_start": "quarter", "year_month": "month", "week_start": "week"}


def _number(integer: Term) -> Term:
    return either(cast(integer, Kind.NUMBER), [integer])


def _within(x: Term, low: float, high: float) -> Term:
    """Null outside."""
    inside = all_of([operator(">=", x, number(low)), operator("<=", x, number(high))])
    return case(inside, x).within(0, 12, whole=True)


def _date_part(part: str, moment: Term) -> Term:
    """Weeks and weekdays are those of ISO 8601: Monday is 1."""
    field = _FIELDS.get(part, part.upper())
    value = written("EXTRACT", lambda dialect, x: dialect.date_part(field, x), moment)
    value = function("FLOOR", value) if part == "second" else value
    return cast(value, Kind.INTEGER).within(0, 4, whole=True)


def _period_start(period: str, day: Term) -> Term:
    return written("DATE_TRUNC", lambda dialect, x: dialect.period_start(period, x), day)


def _days_between(start: Term, end: Term) -> Term:
    days = written("-", lambda dialect, a, b: dialect.days_between(a, b), start, end)
    return cast(days, Kind.INTEGER).within(0, 7, whole=True)


def _add_days(day: Term, days: Term) -> Term:
    """Counting from the first date keeps every step in range."""
    first = constant(date.min, Kind.DATE)
    offset = _within(operator("+", _number(_days_between(first, day)), floor(days)), 0, _DAYS)
    return written("+", lambda dialect, a, b: dialect.add_days(a, b), first, offset)


def _rolled_over(year: Term, month: Term, day: Term) -> tuple[Term, Term]:
    """The date, which may have run on into the next month, and whether it has not."""
    month = _within(floor(month), 1, 12)
    first = written(
        "MAKE_DATE",
        lambda _, y, m: f"MAKE_DATE(CAST({y} AS INT), CAST({m} AS INT), 1)",
        _within(floor(year), 1, 9999),
        month,
    )
    found = _add_days(first, subtract(_within(floor(day), 1, 31), number(1)))
    return found, operator("=", _number(_date_part("month", found)), month)


def _make_date(year: Term, month: Term, day: Term) -> Term:
    found, exists = _rolled_over(year, month, day)
    return case(exists, found)


def _add_months(start: Term, months: Term) -> Term:
    """A day that the new month lacks becomes its last."""
    year, month, day = (_number(_date_part(part, start)) for part in ("year", "month", "day"))
    month = add(month, floor(months))
    years = floor(divide(subtract(month, number(1)), number(12)))
    found, exists = _rolled_over(add(year, years), subtract(month, multiply(years, number(12))), day)
    return case(exists, found, _add_days(found, subtract(number(0), _number(_date_part("day", found)))))


def _seconds(moment: Term) -> Term:
    """Whole seconds since the first date."""
    count = _number(_days_between(constant(date.min, Kind.DATE), cast(moment, Kind.DATE)))
    for part, size in (("hour", 24), ("minute", 60), ("second", 60)):
        count = add(multiply(count, number(size)), _number(_date_part(part, moment)))
    return count


def _seconds_between(start: Term, end: Term) -> Term:
    return cast(subtract(_seconds(end), _seconds(start)), Kind.INTEGER).within(0, 12, whole=True)


def _add_seconds(moment: Term, seconds: Term) -> Term:
    before = _seconds(moment)
    shift = subtract(_within(add(before, floor(seconds)), 0, (_DAYS + 1) * _DAY - 1), before)
    days = floor(divide(shift, number(_DAY)))
    return written(
        "+ INTERVAL",
        lambda _, x, d, s: (
            f"({x} + CAST({d} AS INT) * INTERVAL '1' DAY + CAST({s} AS INT) * INTERVAL '1' SECOND)"
        ),
        moment,
        days,
        subtract(shift, multiply(days, number(_DAY))),
    )


def keeping_time(shift: Callable[[Term, Term], Term], moment: Term, count: Term) -> Term:
    """Adds days or months to a timestamp."""
    day = cast(moment, Kind.DATE)
    return _add_seconds(moment, multiply(_number(_days_between(day, shift(day, count))), number(_DAY)))


def time_of_day(moment: Term) -> Term:
    return written("SUBSTR", lambda dialect, x: f"SUBSTR({dialect.timestamp_text(x)}, 12, 8)", moment)


WRITERS: dict[str, Callable[..., Term]] = {
    **{part: partial(_date_part, part) for part in names_of(Family.DATE_PART)},
    **{name: partial(_period_start, period) for name, period in _PERIODS.items()},
    "days_between": _days_between,
    "seconds_between": _seconds_between,
    "add_days": _add_days,
    "add_months": _add_months,
    "add_seconds": _add_seconds,
    "make_date": _make_date,
}
