"""Date syntax that is more than a function's name: intervals, and units that are written without quotes."""

import re
from collections.abc import Callable

from sqlglot import exp

from hushstat.query import dates
from hushstat.query.expressions import Call, Expression, Literal, call
from hushstat.query.spellings import applied
from hushstat.query.sql.syntax import bare, refuse

Read = Callable[[exp.Expr], Expression]
Span = list[tuple[Expression, str]]  # so many of each unit

_AMOUNT = r"\s*([-+]?[0-9]{1,15}(?:\.[0-9]+)?)\s*([a-z]+)\s*"
_BIGQUERY = re.compile("(date|datetime|timestamp)_(add|sub|diff|trunc)")
_UNIT_FIRST = (
    "datediff",
    "date_diff",
    "timestampdiff",
    "dateadd",
    "date_add",
    "timestampadd",
    "date_part",
    "datepart",
)


def span_of(node: exp.Expr, read: Read) -> Span | None:
    """None unless it is an interval, or a multiple of one."""
    node = bare(node)
    if isinstance(node, exp.Mul):
        for count, interval in ((node.this, node.expression), (node.expression, node.this)):
            if isinstance(bare(interval), exp.Interval) and (span := span_of(interval, read)):
                return [
                    (read(count) if n == Literal(1) else call("mul", read(count), n), unit)
                    for n, unit in span
                ]
        return None
    if isinstance(node, exp.Cast) and node.to.this is exp.DataType.Type.INTERVAL:
        unit = ""
    elif isinstance(node, exp.Interval):
        unit = node.text("unit") or (node.unit.name if node.unit else "")  # DAY (3) gives a precision too
    else:
        return None
    if not isinstance(node.this, exp.Literal) and dates.unit_named(unit):
        return [(read(node.this), dates.unit_of(unit))]
    text = f"{node.this.name} {unit}".lower()
    if not isinstance(node.this, exp.Literal) or not re.fullmatch(
        f"(?:{_AMOUNT}){{1,7}}", " ".join(text.split())
    ):
        refuse(node, "write an interval as a number and a unit, such as INTERVAL 30 DAY")
    return [(Literal(float(count)), dates.unit_of(word)) for count, word in re.findall(_AMOUNT, text)]


def shifted(moment: Expression, span: Span, sign: int) -> Expression:
    for count, unit in span:
        moment = dates.shifted(moment, count, unit, sign)
    return moment


def extracted(node: exp.Expr, word: str, read: Read) -> Expression:
    node = bare(node)
    is_age = isinstance(node, exp.Anonymous) and node.name.lower() == "age" and len(node.expressions) == 2
    if is_age and dates.unit_named(word) == "year":
        return dates.elapsed("year", *map(read, node.expressions[::-1]))
    moment = read(node)
    match moment:
        case Call("sub", (later, earlier)) if dates.unit_named(word) == "day":  # the days of a difference
            if not isinstance(earlier, Literal) or not isinstance(earlier.value, int):
                return dates.elapsed("day", earlier, later)
    return dates.part(Literal(word), moment)


def _word(node: exp.Expr) -> str:
    """A name without quotes, which may be a unit."""
    is_word = isinstance(node, exp.Column) and not node.table and not node.this.args.get("quoted")
    return node.name.lower() if is_word else ""


def _unit(node: exp.Expr) -> str | None:
    """BigQuery's weeks start on Sunday, unless they are ISO's or name Monday."""
    if isinstance(node, exp.Anonymous) and node.name.lower() == "week":
        return {"monday": "week", "sunday": "sunday"}.get(" ".join(map(_word, node.expressions)))
    return "sunday" if _word(node) == "week" else dates.unit_named(_word(node))


def _length(unit: str | None) -> int:
    return 0 if unit is None else len(dates.UNITS) - dates.UNITS.index(unit.replace("sunday", "week"))


def function(name: str, arguments: list[exp.Expr], read: Read) -> Expression | None:
    """None if it is an ordinary call."""
    if len(arguments) < 2:
        return None
    first, last = arguments[0], arguments[-1]
    if name in ("date_part", "datepart") and len(arguments) == 2 and (_word(first) or first.is_string):
        return extracted(last, first.name, read)
    if not first.is_string and (match := _BIGQUERY.fullmatch(name)):
        found = _as_bigquery(match[1], match[2], arguments, read)
        if found is not None:
            return found
    is_unit_first = (name in _UNIT_FIRST and len(arguments) == 3) or name == "date_trunc"
    if is_unit_first and (unit := dates.unit_named(_word(first))):
        if name == "datediff":
            return dates.boundaries(unit, *map(read, arguments[1:]))
        return applied(name, Literal(unit), *map(read, arguments[1:]))
    return None


def _as_bigquery(kind: str, verb: str, arguments: list[exp.Expr], read: Read) -> Expression | None:
    *moments, last = arguments
    if verb in ("add", "sub"):
        span = span_of(last, read) if len(moments) == 1 else None
        return shifted(read(moments[0]), span, 1 if verb == "add" else -1) if span else None
    unit = _unit(last)
    # In DATE_TRUNC(day, MONTH) and DATE_TRUNC(MONTH, day), only the longer can be meant as the unit.
    if (
        unit is None
        or len(moments) != 1 + (verb == "diff")
        or (verb == "trunc" and _length(_unit(moments[0])) > _length(unit))
    ):
        return None
    values = list(map(read, moments))[::-1]
    if verb == "trunc":
        return dates.sunday_before(*values) if unit == "sunday" else dates.truncated(unit, *values)
    if unit == "sunday":
        return dates.elapsed("week", *map(dates.sunday_before, values))
    return (dates.elapsed if kind == "timestamp" else dates.boundaries)(unit, *values)
