"""A row's share of its partition's total, as in `100 * n / SUM(n) OVER ()`.

Plain interval arithmetic lets n be low above the line and high below it, so a large share gets an interval
several times too wide. With r the sum of the other rows, n / (n + r) rises with n and falls with r:

    low = n.low / (n.low + r.high)        high = n.high / (n.high + r.low)
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hushstat.query.expressions import Call, Column, Expression, Literal, call
from hushstat.query.intervals import Figure
from hushstat.query.released import Released, is_label, statistic
from hushstat.query.windows import Window


def with_shares(
    rows: Released, expressions: list[Expression], windows: Mapping[Column, Window]
) -> tuple[Released, list[Expression]]:
    """Each share becomes a column. `windows` says what the columns that stand for windows hold."""
    if not (rows.shown & rows.sure).all():  # a total's ends are then not the sums of its rows' ends
        return rows, expressions
    parts = {
        name: window.arguments[0]
        for name, window in windows.items()
        if window.function == "sum" and window.is_whole and not is_label(name)
    }
    columns = dict(rows.columns)

    def rewritten(expression: Expression) -> Expression:
        if not isinstance(expression, Call):
            return expression
        if expression.function == "div":
            above, below = expression.arguments
            total = below.arguments[0] if isinstance(below, Call) and below.function == "nullif" else below
            if isinstance(total, Column) and total in parts and (factor := _factor(above, parts[total])):
                name = statistic(f"share {len(columns)}")
                share, part, whole = map(rows.figure, (expression, parts[total], total))
                columns[name] = _narrowed(share, part, whole, factor)
                return name
        return call(expression.function, *map(rewritten, expression.arguments))

    found = list(map(rewritten, expressions))
    return replace(rows, columns=columns), found


def _factor(product: Expression, part: Expression) -> float | None:
    """The positive constant that `part` is multiplied by, if `product` is no more than that."""
    if product == part or product == Call("to_number", (part,)):
        return 1.0
    if isinstance(product, Call) and product.function == "mul":
        for constant, other in (product.arguments, product.arguments[::-1]):
            value = constant.value if isinstance(constant, Literal) else None
            if isinstance(value, int | float) and value > 0 and (inner := _factor(other, part)):
                return value * inner
    return None


def _narrowed(share: Figure, part: Figure, total: Figure, factor: float) -> Figure:
    rest_low, rest_high = total.low - part.low, total.high - part.high
    applies = (part.low >= 0) & (rest_low >= 0) & (total.low > 0) & np.isfinite(share.low + share.high)
    with np.errstate(all="ignore"):
        low = np.fmin(factor * part.low / (part.low + rest_high), share.value)
        high = np.fmax(factor * part.high / (part.high + rest_low), share.value)
    return Figure(share.value, np.where(applies, low, share.low), np.where(applies, high, share.high))
