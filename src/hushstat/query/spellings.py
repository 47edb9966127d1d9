"""The names that engines give to functions of one row, and what each is in those of our own table."""

import math
from collections.abc import Callable
from functools import partial
from inspect import signature

from hushstat.errors import InputError
from hushstat.query import dates
from hushstat.query.expressions import Expression, Literal, call, joined
from hushstat.query.functions import FUNCTIONS, TO_THE_END

_RENAMED = {spelling: name for name, function in FUNCTIONS.items() for spelling in function.sql_names}
_ZERO, _ONE, _NULL, _SPACE, _WHOLE_TEXT = map(Literal, (0, 1, None, " ", TO_THE_END))
_INSTEAD = {
    "dayofweek": "engines number weekdays differently. Write ISODOW(x), in which Monday is 1",
    **dict.fromkeys(
        ("now", "today", "getdate"), "the same question must keep its answer. Write the date itself"
    ),
    **dict.fromkeys(("strptime", "parse_date", "str_to_date"), "write DATE(x), and give --date-format"),
    **dict.fromkeys(
        ("string_agg", "listagg", "array_agg", "list", "group_concat"), "lists are not built. Write COUNT"
    ),
    **dict.fromkeys(
        ("first", "last"), "rows have no order of their own. Write MIN_BY(x, day) or MAX_BY(x, day)"
    ),
    "mode": "GROUP BY the column and write ORDER BY COUNT(*) DESC LIMIT 1",
    "age": "write EXTRACT(YEAR FROM AGE(later, earlier)), or DATE_DIFF('day', earlier, later)",
}
NOT_RANDOM = "A row's value must depend on that row alone, so RANDOM() can only stand beside aggregates."
NO_PATTERNS = "one value can make a regular expression run for hours. Write LIKE, CONTAINS or SPLIT_PART"


def _logarithm(base: Expression, x: Expression | None = None) -> Expression:
    if x is None:
        raise InputError("Engines disagree on the base of LOG(x). Write LN(x), LOG10(x) or LOG(base, x).")
    return call("log10", x) if base == Literal(10) else call("div", call("ln", x), call("ln", base))


def _truncated(x: Expression, digits: Expression = _ZERO) -> Expression:
    """Through rounding, so that 0.29 is not cut to 0.28 for being a hair less in binary."""
    if isinstance(digits, Literal) and isinstance(digits.value, str):
        return dates.truncated(dates.unit_of(digits), x)
    if digits == _ZERO:
        return dates.toward_zero(x)
    nearest, step = call("round", x, digits), call("power", Literal(10), call("neg", digits))
    before = call("round", call("sub", nearest, call("mul", call("sign", x), step)), digits)
    return call("case", call("gt", call("abs", nearest), call("abs", x)), before, nearest)


def _bucket(x: Expression, low: Expression, high: Expression, count: Expression) -> Expression:
    place = call("floor", call("div", call("mul", call("sub", x, low), count), call("sub", high, low)))
    inside = call("add", call("least", call("greatest", place, Literal(-1)), count), _ONE)
    return call("case", call("is_null", place), _NULL, inside)


def _if(test: Expression, result: Expression, otherwise: Expression = _NULL) -> Expression:
    return call("case", test, result, otherwise)


def same(a: Expression, b: Expression) -> Expression:
    """Equal, or both null."""
    return call("coalesce", call("eq", a, b), joined("and", call("is_null", a), call("is_null", b)))


def _decoded(x: Expression, first: Expression, result: Expression, *others: Expression) -> Expression:
    parts = [first, result, *others, *([] if len(others) % 2 else [_NULL])]
    return call(
        "case", *(same(x, p) if i % 2 == 0 and i < len(parts) - 1 else p for i, p in enumerate(parts))
    )


def _substring(text: Expression, start: Expression, length: Expression = _WHOLE_TEXT) -> Expression:
    return call("substring", text, start, length)


def _trimmed(text: Expression, characters: Expression = _SPACE) -> Expression:
    if characters == _SPACE:
        return call("trim", text)
    return call("trim_end", call("trim_start", text, characters), characters)


def _padded(text: Expression, length: Expression, filler: Expression = _SPACE, *, left: bool) -> Expression:
    match length, filler:
        case Literal(int(count)), Literal(str(sign)) if len(sign) == 1 and 0 <= count <= 100:
            parts = (_substring(text, _ONE, length), Literal(sign * count))
            if left:
                return call("right", call("concat", *parts[::-1]), length)
            return _substring(call("concat", *parts), _ONE, length)
    raise InputError("LPAD and RPAD take a length up to 100 and one character, as in LPAD(zip, 5, '0').")


def _separated(separator: Expression, first: Expression, *others: Expression) -> Expression:
    if not isinstance(separator, Literal) or not isinstance(separator.value, str):
        raise InputError("CONCAT_WS takes fixed text first, as in CONCAT_WS('-', a, b).")
    parts = (call("coalesce", call("concat", separator, part), Literal("")) for part in (first, *others))
    return _substring(call("concat", *parts), Literal(len(separator.value) + 1))


def _date_diff(first: Expression, second: Expression, third: Expression | None = None) -> Expression:
    if third is None:
        return call("days_between", second, first)
    if (unit := dates.unit_of(first)) == "week":
        return dates.elapsed(unit, call("to_date", second), call("to_date", third))
    return dates.boundaries(unit, second, third)


def _date_add(first: Expression, count: Expression, moment: Expression | None = None) -> Expression:
    if moment is None:
        return call("add_days", first, count)
    return dates.shifted(moment, count, dates.unit_of(first))


def _date(first: Expression, *others: Expression) -> Expression:
    if len(others) == 1:
        raise InputError("A date is read without a format here. Write DATE(x), and give --date-format.")
    return call("make_date" if others else "to_date", first, *others)


def _strftime(a: Expression, b: Expression) -> Expression:
    """Engines put the format first or last."""
    return (
        dates.formatted(b, a)
        if isinstance(a, Literal) and isinstance(a.value, str)
        else dates.formatted(a, b)
    )


def _each(names: str, rewrite: Callable[..., Expression]) -> dict[str, Callable[..., Expression]]:
    return dict.fromkeys(names.split(), rewrite)


_REWRITTEN: dict[str, Callable[..., Expression]] = {
    "round": lambda x, digits=_ZERO: call("round", x, digits),
    **_each("trunc truncate", _truncated),
    "log": _logarithm,
    "log2": lambda x: _logarithm(Literal(2), x),
    "pi": lambda: Literal(math.pi),
    "radians": lambda x: call("mul", x, Literal(math.pi / 180)),
    "degrees": lambda x: call("mul", x, Literal(180 / math.pi)),
    "square": lambda x: call("mul", x, x),
    "div": lambda a, b: dates.toward_zero(call("div", a, b)),
    **_each("safe_divide try_divide", lambda a, b: call("div", a, b)),
    "div0": lambda a, b: _if(call("eq", b, _ZERO), _ZERO, call("div", a, b)),
    "width_bucket": _bucket,
    #
    **_each("if iff iif", _if),
    "nvl2": lambda x, known, missing: _if(call("is_null", x), missing, known),
    "isnull": lambda x, other=None: call("is_null", x) if other is None else call("coalesce", x, other),
    "zeroifnull": lambda x: call("coalesce", x, _ZERO),
    "nullifzero": lambda x: call("nullif", x, _ZERO),
    "equal_null": same,
    "decode": _decoded,
    #
    **_each("substring substr", _substring),
    "left": lambda text, length: _substring(text, _ONE, length),
    "concat": lambda *parts: call("concat", *(call("coalesce", part, Literal("")) for part in parts)),
    "concat_ws": _separated,
    **_each("trim btrim", _trimmed),
    "ltrim": lambda text, characters=_SPACE: call("trim_start", text, characters),
    "rtrim": lambda text, characters=_SPACE: call("trim_end", text, characters),
    "lpad": partial(_padded, left=True),
    "rpad": partial(_padded, left=False),
    **_each("charindex locate", lambda part, text: call("position", text, part)),
    #
    **{name: dates.PARTS[name] for name in ("hour", "minute", "second", "isoyear")},
    **_each("epoch unix_seconds unix_timestamp", dates.PARTS["epoch"]),
    **_each("timestamp_seconds from_unixtime", dates.from_epoch),
    **_each("time to_time", dates.time_of_day),
    **_each("date to_date try_to_date", _date),
    **_each("date_part datepart", dates.part),
    "date_trunc": lambda unit, moment: dates.truncated(dates.unit_of(unit), moment),
    **_each("date_diff datediff", _date_diff),
    "timestampdiff": lambda unit, start, end: dates.elapsed(dates.unit_of(unit), start, end),
    **_each("dateadd date_add timestampadd", _date_add),
    "date_sub": lambda moment, days: dates.shifted(moment, days, "day", -1),
    "last_day": dates.last_day,
    **_each("strftime format_date format_timestamp format_datetime date_format", _strftime),
    "to_char": lambda x, pattern=None: call("to_text", x) if pattern is None else dates.formatted(x, pattern),
    "monthname": lambda moment: dates.formatted(moment, Literal("%B")),
    "dayname": lambda moment: dates.formatted(moment, Literal("%A")),
}
NAMES = frozenset({*_RENAMED, *_REWRITTEN})


def unknown_function(name: str, others: frozenset[str]) -> str:
    """Why it is refused, and what to write instead."""
    from difflib import get_close_matches

    if name.startswith(("regexp", "rlike")):
        return NO_PATTERNS
    close = get_close_matches(name[:60], sorted(NAMES | others), n=1, cutoff=0.75)
    remedy = (
        f"Perhaps you meant {close[0].upper()}" if close else "Those that it has are listed in docs/sql.md"
    )
    return _INSTEAD.get(name, f"hushstat has no such function. {remedy}")


def applied(name: str, *arguments: Expression) -> Expression:
    if name not in _REWRITTEN:
        return call(_RENAMED[name], *arguments)
    try:
        signature(_REWRITTEN[name]).bind(*arguments)
    except TypeError:
        raise InputError(
            f"{name.upper()} does not take {len(arguments)} argument(s). See docs/sql.md."
        ) from None
    return _REWRITTEN[name](*arguments)
