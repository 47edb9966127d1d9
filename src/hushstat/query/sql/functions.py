"""The SQL names of the functions of one row, as our own."""

from collections.abc import Callable
from difflib import get_close_matches
from inspect import signature

from hushstat.errors import InputError
from hushstat.query.expressions import DATE_PARTS, Expression, Literal, call
from hushstat.query.functions import FUNCTIONS, TO_THE_END

_RENAMED = {spelling: name for name, function in FUNCTIONS.items() for spelling in function.sql_names}
_PARTS = {spelling: name for spelling, name in _RENAMED.items() if name in DATE_PARTS}
_PERIODS = {
    "year": "year_start",
    "quarter": "quarter_start",
    "month": "year_month",
    "week": "week_start",
    "day": "to_date",
}

_INSTEAD = {
    "dayofweek": "engines number weekdays differently. Write ISODOW(x), in which Monday is 1",
    **dict.fromkeys(("strftime", "to_char", "date_format"), "write YEAR(x) or DATE_TRUNC('month', x)"),
    **dict.fromkeys(("ltrim", "rtrim"), "write TRIM(x)"),
    **dict.fromkeys(("now", "today"), "the same question must keep its answer. Write the date itself"),
    **dict.fromkeys(("random", "rand", "uuid"), "a row's value must depend on that row alone"),
}
_ZERO, _NULL, _WHOLE_TEXT = Literal(0), Literal(None), Literal(TO_THE_END)


def _word(unit: Expression, known: dict[str, str], function: str) -> str:
    word = str(unit.value).lower() if isinstance(unit, Literal) else ""
    if word not in known:
        raise InputError(f"{function} takes one of these units, in quotes: {', '.join(known)}.")
    return known[word]


def date_part(unit: Expression, moment: Expression) -> Expression:
    part = _word(unit, {**_PARTS, "dow": "dow"}, "A date part")
    return call("mod", call("weekday", moment), Literal(7)) if part == "dow" else call(part, moment)


def _date_diff(first: Expression, second: Expression, third: Expression | None = None) -> Expression:
    if third is None:
        return call("days_between", second, first)
    return call(_word(first, {"day": "days_between"}, "DATE_DIFF"), second, third)


def _logarithm(base: Expression, x: Expression | None = None) -> Expression:
    if x is None:
        raise InputError("Engines disagree on the base of LOG(x). Write LN(x), LOG10(x) or LOG(base, x).")
    return call("log10", x) if base == Literal(10) else call("div", call("ln", x), call("ln", base))


def _substring(text: Expression, start: Expression, length: Expression = _WHOLE_TEXT) -> Expression:
    return call("substring", text, start, length)


_REWRITTEN: dict[str, Callable[..., Expression]] = {
    "round": lambda x, digits=_ZERO: call("round", x, digits),
    "log": _logarithm,
    "if": lambda test, result, otherwise=_NULL: call("case", test, result, otherwise),
    "substring": _substring,
    "substr": _substring,
    "left": lambda text, length: _substring(text, Literal(1), length),
    "concat": lambda *parts: call("concat", *(call("coalesce", part, Literal("")) for part in parts)),
    "date_part": date_part,
    "date_trunc": lambda unit, moment: call(_word(unit, _PERIODS, "DATE_TRUNC"), moment),
    "date_diff": _date_diff,
    "datediff": _date_diff,
}
NAMES = frozenset({*_RENAMED, *_REWRITTEN})


def unknown_function(name: str, others: frozenset[str]) -> str:
    """Why it is refused, and what to write instead."""
    close = get_close_matches(name[:60], sorted(NAMES | others), n=1, cutoff=0.75)
    remedy = f"Perhaps you meant {close[0].upper()}" if close else "They are listed in docs/sql.md"
    return _INSTEAD.get(name, f"only functions that no value can make fail are allowed. {remedy}")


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
