"""The many ways to cut, shift, subtract and spell dates, in the few functions that engines compute."""

import calendar
import re
from collections.abc import Callable
from datetime import date, time
from functools import partial

from hushstat.errors import InputError
from hushstat.query.expressions import Call, Expression, Literal, calculation, call, is_call
from hushstat.query.functions import FUNCTIONS, Family, names_of

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAYS = {"week": 7, "day": 1}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
UNITS = (*_MONTHS, *_DAYS, *_SECONDS)  # from the longest to the shortest
_SHORT = {"yr": "year", "yy": "year", "yyyy": "year", "qtr": "quarter", "mon": "month", "mm": "month"}
_SHORT |= {"wk": "week", "isoweek": "week", "dd": "day", "hr": "hour", "min": "minute", "sec": "second"}
_STARTS = {"year": "year_start", "quarter": "quarter_start", "month": "year_month", "week": "week_start"}
_EPOCH = Literal(date(1970, 1, 1))
_MONTH_NAMES = "January February March April May June July August September October November December"
_DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def unit_named(word: str) -> str | None:
    word = word.lower().removesuffix("s")
    return word if word in UNITS else _SHORT.get(word)


def unit_of(word: Expression | str) -> str:
    unit = unit_named(str(word.value if isinstance(word, Literal) else word))
    if unit is None:
        raise InputError(f"A unit of time is one of these, in quotes: {', '.join(UNITS)}.")
    return unit


def _times(count: Expression, factor: int) -> Expression:
    if isinstance(count, Literal) and isinstance(count.value, int | float):
        return Literal(count.value * factor)
    return count if factor == 1 else calculation("mul", count, Literal(factor))


def toward_zero(x: Expression) -> Expression:
    return call("mul", call("sign", x), call("floor", call("abs", x)))


def shifted(moment: Expression, count: Expression, unit: str, sign: int = 1) -> Expression:
    size = (_MONTHS | _DAYS | _SECONDS)[unit] * sign
    steps = _times(count, size)
    if isinstance(steps, Literal) and isinstance(steps.value, float):
        raise InputError(f"An interval needs a whole number of {unit}s. Write it in a smaller unit.")
    if unit not in _MONTHS:
        return call("add_days" if unit in _DAYS else "add_seconds", moment, steps)
    match moment, steps:
        case Literal(date() as day), Literal(int(months)) if (
            12 <= (at := day.year * 12 + day.month - 1 + months) < 120_000
        ):
            year, month = at // 12, at % 12 + 1  # as a constant, it lets an engine skip rows
            return Literal(day.replace(year, month, min(day.day, calendar.monthrange(year, month)[1])))
    return call("add_months", moment, steps)


def truncated(unit: str, moment: Expression) -> Expression:
    if unit not in _SECONDS:
        return call(_STARTS.get(unit, "to_date"), moment)
    day, size = call("to_date", moment), Literal(_SECONDS[unit])
    whole = call("floor", call("div", call("seconds_between", day, moment), size))
    return call("add_seconds", day, call("mul", whole, size))


def sunday_before(moment: Expression) -> Expression:
    """The start of its week, where weeks start on Sunday."""
    return shifted(call("week_start", shifted(moment, Literal(1), "day")), Literal(-1), "day")


def boundaries(unit: str, start: Expression, end: Expression) -> Expression:
    """How many months, days or hours begin after `start` and no later than `end`."""
    if unit == "day":
        return call("days_between", start, end)
    if unit not in _MONTHS:
        return elapsed(unit, truncated(unit, start), truncated(unit, end))
    years = call("sub", call("year", end), call("year", start))
    if unit == "year":
        return years
    return call("add", _times(years, 12 // _MONTHS[unit]), call("sub", call(unit, end), call(unit, start)))


def elapsed(unit: str, start: Expression, end: Expression) -> Expression:
    """Whole units, as in an age."""
    if unit not in _MONTHS:
        size = _SECONDS.get(unit) or _DAYS[unit] * 86_400
        return toward_zero(call("div", call("seconds_between", start, end), Literal(size)))
    days = call("sub", call("day", end), call("day", start))
    months = call("add", boundaries("month", start, end), call("div", days, Literal(32)))
    return toward_zero(call("div", months, Literal(_MONTHS[unit])))


def last_day(moment: Expression) -> Expression:
    return shifted(call("add_months", call("year_month", moment), Literal(1)), Literal(-1), "day")


def _epoch(moment: Expression) -> Expression:
    if isinstance(moment, Call) and moment.function == "sub":  # the length of an interval
        return call("seconds_between", *reversed(moment.arguments))
    return call("seconds_between", _EPOCH, moment)


def from_epoch(seconds: Expression) -> Expression:
    return call("add_seconds", _EPOCH, seconds)


def _clock_part(name: str, moment: Expression) -> Expression:
    if not is_call(moment, "time_of_day"):
        return call(name, moment)
    return call(name, call("concat", Literal("2000-01-01 "), moment))


PARTS: dict[str, Callable[[Expression], Expression]] = {
    **{
        word: partial(call, name) for name in names_of(Family.DATE_PART) for word in FUNCTIONS[name].sql_names
    },
    **{name: partial(_clock_part, name) for name in _SECONDS},
    "dow": lambda moment: call("mod", call("weekday", moment), Literal(7)),
    "isoyear": lambda moment: call("year", shifted(call("week_start", moment), Literal(3), "day")),
    "epoch": _epoch,
    "date": partial(call, "to_date"),
    "time": partial(call, "time_of_day"),
}


def part(word: Expression, moment: Expression) -> Expression:
    name = str(word.value).lower() if isinstance(word, Literal) else ""
    if name == "dayofweek":
        raise InputError("Engines number DAYOFWEEK differently. Write ISODOW, in which Monday is 1, or DOW.")
    if (name := name if name in PARTS else unit_named(name) or "") not in PARTS:
        raise InputError(f"A date part takes one of these units, in quotes: {', '.join(PARTS)}.")
    return PARTS[name](moment)


def time_of_day(moment: Expression) -> Expression:
    """As text such as 09:30:00, which sorts as times do."""
    if not isinstance(moment, Literal) or not isinstance(moment.value, str):
        return moment if is_call(moment, "time_of_day") else call("time_of_day", moment)
    try:
        clock = time.fromisoformat(re.sub("^(?=[0-9]:)", "0", moment.value.strip()))
    except ValueError:
        raise InputError(f"{moment.value[:60]!r} is no time of day. Write one such as '09:30:00'.") from None
    return call("time_of_day", Literal(f"{clock:%H:%M:%S}"))


def _digits(name: str, width: int, moment: Expression) -> Expression:
    return call("right", call("concat", Literal("0" * width), PARTS[name](moment)), Literal(width))


def _worded(name: str, words: str, length: int | None, moment: Expression) -> Expression:
    number = call(name, moment)
    branches = ((call("eq", number, Literal(i)), Literal(w[:length])) for i, w in enumerate(words.split(), 1))
    return call("case", *(half for branch in branches for half in branch), Literal(None))


_FIELDS: dict[str, Callable[[Expression], Expression]] = {
    "Y": partial(_digits, "year", 4),
    "G": partial(_digits, "isoyear", 4),
    "j": partial(_digits, "day_of_year", 3),
    **{code: partial(_digits, name, 1) for code, name in (("u", "weekday"), ("w", "dow"), ("Q", "quarter"))},
    **{
        code: partial(_digits, name, 2)
        for code, name in zip("ymVdHMS", ("year", "month", "week", "day", *_SECONDS), strict=True)
    },
    **{code: partial(_worded, "month", _MONTH_NAMES, length) for code, length in (("B", None), ("b", 3))},
    **{code: partial(_worded, "weekday", _DAY_NAMES, length) for code, length in (("A", None), ("a", 3))},
}
_PICTURES = {
    "YYYY": "%Y",
    "IYYY": "%G",
    "YY": "%y",
    "MM": "%m",
    "IW": "%V",
    "DDD": "%j",
    "DD": "%d",
    "Q": "%Q",
}
_PICTURES |= {"HH24": "%H", "MI": "%M", "SS": "%S", "Mon": "%b", "FMMonth": "%B", "Dy": "%a", "FMDay": "%A"}
_PICTURES |= {"yyyy": "%Y", "dd": "%d"}


def formatted(moment: Expression, pattern: Expression) -> Expression:
    """`pattern` is that of strftime, or a picture such as YYYY-MM."""
    if not isinstance(pattern, Literal) or not isinstance(text := pattern.value, str):
        raise InputError("A date's format must be fixed text, such as '%Y-%m'.")
    if "%" not in text:
        words = "|".join(sorted(_PICTURES, key=len, reverse=True))
        text = re.sub(f'"([^"]*)"|{words}|[A-Za-z]', lambda m: m[1] or _PICTURES.get(m[0], "%?"), text)
    pieces = re.findall("%.?|[^%]+", text.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S"), re.DOTALL)
    if not any(piece[1:] in _FIELDS for piece in pieces) or any(
        p[0] == "%" and p[1:] not in _FIELDS for p in pieces
    ):
        known = " ".join((*(f"%{code}" for code in _FIELDS), *_PICTURES))
        raise InputError(f"Cannot write a date as {pattern.value!r:.60}. A format is made of: {known}.")
    return call(
        "concat", *(_FIELDS[piece[1]](moment) if piece[0] == "%" else Literal(piece) for piece in pieces)
    )
