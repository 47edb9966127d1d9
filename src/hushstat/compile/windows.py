"""Windows as SQL.

Privacy: every window over private rows is partitioned by the hidden person, whatever the query says. An
engine breaks ties by where rows happen to lie, which other people's rows can change. So ties are broken here,
by all the values that are read of a row: rows that still tie cannot be told apart.
"""

from collections.abc import Callable, Sequence
from functools import partial

from hushstat.compile.aggregates import aggregate
from hushstat.compile.expressions import Columns, Writer
from hushstat.compile.terms import (
    Term,
    all_of,
    case,
    cast,
    collated,
    either,
    integer,
    is_null,
    negated,
    over_rows,
    written,
)
from hushstat.compile.uses import Ordered
from hushstat.kinds import Kind
from hushstat.query.expressions import Call, Column, Literal, call, columns_in
from hushstat.query.roles import OPEN
from hushstat.query.windows import RANKINGS, SHIFTS, TOTALS, Frame, Sort, Window

Order = list[tuple[Term, bool, bool]]  # each a key, whether it descends and whether nulls come first


def over(
    name: str, arguments: Sequence[Term], partition: Sequence[Term], order: Order, frame: str = ""
) -> Term:
    def write(_: object, *sql: str) -> str:
        operands, keys, sorts = (
            sql[: len(arguments)],
            sql[len(arguments) :][: len(partition)],
            sql[len(sql) - len(order) :],
        )
        terms = [
            f"{key} {'DESC' if descending else 'ASC'} NULLS {'FIRST' if nulls_first else 'LAST'}"
            for key, (_, descending, nulls_first) in zip(sorts, order, strict=True)
        ]
        clauses = (
            f"{word} {', '.join(parts)}"
            for word, parts in (("PARTITION BY", keys), ("ORDER BY", terms))
            if parts
        )
        return f"{name}({', '.join(operands)}) OVER ({' '.join((*clauses, frame))})"

    return over_rows(written(f"OVER {name}", write, *arguments, *partition, *(key for key, _, _ in order)))


def order_of(sort: Sort, rows: Writer) -> Order:
    """Text of no known role goes by its number, or else its date, or else its letters."""
    value, kind = sort.expression, rows.roles.settled(sort.expression)
    keys = [collated(rows.write(value, kind)) if kind is Kind.TEXT else rows.write(value, kind)]
    if rows.roles.kind(value) == OPEN:
        number, moment = rows.number_or_moment(value, Ordered.IF_POSSIBLE)
        is_known = negated(rows.write(call("is_null", value), Kind.BOOLEAN))
        keys = [number, moment, collated(case(all_of([is_null(number), is_null(moment), is_known]), *keys))]
    return [(key, sort.descending, sort.nulls_first) for key in keys]


def is_extreme_text(expression: Call, kind: Kind, rows: Writer) -> bool:
    return expression.function in ("min", "max") and kind is Kind.TEXT and rows.roles.kind(expression) == OPEN


def extreme_text(expression: Call, rows: Writer, partition: Sequence[Term]) -> Term:
    """For the MIN or MAX of text of no known role: as it is spelled, in every row of the partition."""
    (value,) = expression.arguments
    words = collated(rows.write(value, Kind.TEXT))
    order = [*order_of(Sort(value, descending=expression.function == "max"), rows), (words, False, False)]
    return over("FIRST_VALUE", [words], partition, order)


class WindowWriter(Writer):
    """`place` gives each of a person's rows a number of its own."""

    def __init__(self, columns: Columns, person: Term | None, place: Callable[[], Term]):
        super().__init__(columns)
        self._person, self._place = [] if person is None else [person], place

    def in_own_kind(self, expression: Column | Call, kind: Kind) -> Term:
        if not isinstance(expression, Call) or expression.function != "over":
            return super().in_own_kind(expression, kind)
        window = Window.of(expression)
        name = window.function
        keys = [self.key(key, self.roles.settled(key)) for key in window.partition if columns_in(key)]
        order = [key for sort in window.order if columns_in(sort.expression) for key in order_of(sort, self)]
        is_aggregate = name in (*TOTALS, "min", "max")
        if is_aggregate and window.is_whole:
            if is_extreme_text(plain := call(name, *window.arguments), kind, self):
                return extreme_text(plain, self, [*self._person, *keys])
            return self._aggregate(window, kind, partial(over, partition=[*self._person, *keys], order=[]))
        by_rows = not window.frame.peers and name not in RANKINGS
        if by_rows or name in ("row_number", "ntile", *SHIFTS):
            order.append((self._place(), False, False))
        order = order or [(is_null(self._place()), False, False)]  # all rows tie, but Spark demands an order
        apply = partial(over, partition=[*self._person, *keys], order=order)
        if name in RANKINGS:
            ranking = apply(name.upper(), [integer(window.steps)] if name == "ntile" else [])
            return cast(ranking, kind).within(
                -17, 17 if kind is Kind.INTEGER else 0, whole=kind is Kind.INTEGER
            )
        if name in SHIFTS:
            return self._shifted(window, kind, apply)
        start, end, peers = window.frame
        if end is None and start is not None:  # backwards, since engines add to a frame faster than they drop
            order = [(key, not descending, not nulls_first) for key, descending, nulls_first in order]
            start, end = None, -(window.frame.start or 0)
            name = {"first_value": "last_value", "last_value": "first_value"}.get(name, name)
        apply = partial(apply, order=order, frame=_frame(Frame(start, end, peers)))
        if is_aggregate:
            return self._aggregate(window, kind, apply)
        value = self.write(window.arguments[0], kind)
        if peers:  # which of the tied rows is the first or the last must not be left to the engine
            if (start if name == "first_value" else end) == 0:
                keys += [key for key, _, _ in order]
            order, everything = (
                [*order, (self._place(), False, False)],
                _frame(Frame(None, None, peers=False)),
            )
            apply = partial(over, partition=[*self._person, *keys], order=order, frame=everything)
        return either(apply(name.upper(), [value]), [value])

    def _shifted(self, window: Window, kind: Kind, apply: Callable[..., Term]) -> Term:
        name, steps = window.function.upper(), integer(window.steps)
        value, default = self._alike(window.arguments[::2], kind)
        found = apply(name, [value, steps])
        if window.arguments[2] != Literal(None):  # it stands in for a missing row, not for a missing value
            found = case(is_null(apply(name, [self._place(), steps])), default, found)
        return either(found, [value, default])

    def _aggregate(self, window: Window, kind: Kind, apply: Callable[..., Term]) -> Term:
        return aggregate(
            call(window.function, *window.arguments), kind, self, lambda name, x: apply(name, [x])
        )


def _frame(frame: Frame) -> str:
    def edge(offset: int | None, outwards: str) -> str:
        if not offset:
            return f"UNBOUNDED {outwards}" if offset is None else "CURRENT ROW"
        return f"{abs(offset)} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"

    unit = "RANGE" if frame.peers else "ROWS"
    return f"{unit} BETWEEN {edge(frame.start, 'PRECEDING')} AND {edge(frame.end, 'FOLLOWING')}"
