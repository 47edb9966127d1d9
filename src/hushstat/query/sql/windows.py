"""The OVER clause."""

from collections.abc import Callable

from sqlglot import exp

from hushstat.query.expressions import Expression
from hushstat.query.sql.syntax import only, refuse
from hushstat.query.windows import Frame, Sort

_PARTS = ("partition_by", "order", "spec")


def parts_of(window: exp.Window) -> dict[str, exp.Expr]:
    """Its own parts, and those of the window in the WINDOW clause that it names."""
    only(window, "this", "alias", "over", *_PARTS)
    select = window.find_ancestor(exp.Select)
    named = {one.name.casefold(): one for one in (select and select.args.get("windows")) or ()}
    parts: dict[str, exp.Expr] = {}
    while True:
        parts = {part: window.args[part] for part in _PARTS if window.args.get(part)} | parts
        if not window.alias:
            return parts
        if window.alias.casefold() not in named:
            refuse(window, f"there is no window {window.alias}. Define it in a WINDOW clause")
        window = named.pop(window.alias.casefold())


def sort_of(term: exp.Expr, expression: Expression) -> Sort:
    only(term, "this", "desc", "nulls_first")
    return Sort(expression, bool(term.args.get("desc")), bool(term.args.get("nulls_first")))


def sorts_of(order: exp.Expr | None, read: Callable[[exp.Expr], Expression]) -> tuple[Sort, ...]:
    if order is None:
        return ()
    only(order, "expressions")
    return tuple(sort_of(term, read(term.this)) for term in order.expressions)


def frame_of(spec: exp.Expr | None) -> Frame:
    if spec is None:
        return Frame()
    only(spec, "kind", "start", "start_side", "end", "end_side")
    start, end = _offset(spec, "start", "PRECEDING"), _offset(spec, "end", "FOLLOWING")
    if (unit := spec.text("kind").upper()) != "ROWS" and (unit != "RANGE" or start or end):
        refuse(spec, _IN_ROWS)
    return Frame(start, end, unit == "RANGE")


_IN_ROWS = "a frame is counted in rows, as in ROWS BETWEEN 6 PRECEDING AND CURRENT ROW"


def _offset(spec: exp.Expr, end: str, outwards: str) -> int | None:
    written, side = spec.args.get(end) or "CURRENT ROW", spec.text(f"{end}_side").upper()
    if written == "CURRENT ROW":
        return 0
    if written == "UNBOUNDED" and side == outwards:
        return None
    digits = written.name if isinstance(written, exp.Literal) else ""
    if not digits.isdecimal() or len(digits) > 18 or not side:
        refuse(spec, _IN_ROWS)
    return -int(digits) if side == "PRECEDING" else int(digits)
