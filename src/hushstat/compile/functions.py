"""The SQL of each function in `hushstat.query.functions` whose arguments have fixed kinds.

A writer takes a term for each argument, or the value of one that the query must fix.
"""

import re
from collections.abc import Callable
from functools import partial

from hushstat.compile import arithmetic, calendar
from hushstat.compile.terms import (
    Term,
    all_of,
    cast,
    function,
    integer,
    negated,
    operator,
    text,
    written,
)
from hushstat.kinds import Kind
from hushstat.query.functions import MAX_TEXT, Family, names_of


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


def _position(value: Term, part: str) -> Term:
    position = written("POSITION", lambda dialect, a, b: dialect.position(a, b), value, text(part))
    return cast(position, Kind.INTEGER).within(0, 10, whole=True)


def _split_part(value: Term, mark: str, part: int) -> Term:
    return written("SPLIT_PART", lambda dialect, x, _: dialect.split_part(x, mark, part), value, text(mark))


def _trimmed(end: str, value: Term, characters: str) -> Term:
    return written("TRIM", lambda _, x, unwanted: f"TRIM({end} {unwanted} FROM {x})", value, text(characters))


WRITERS: dict[str, Callable[..., Term]] = {
    **arithmetic.WRITERS,
    **calendar.WRITERS,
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
    "split_part": _split_part,
    "like": _like,
    "starts_with": partial(_has_at, "LEFT"),
    "ends_with": partial(_has_at, "RIGHT"),
    "contains": lambda value, part: operator(">", _position(value, part), integer(0)),
    "position": _position,
    "trim_start": partial(_trimmed, "LEADING"),
    "trim_end": partial(_trimmed, "TRAILING"),
}
