"""The most that each operation can cost on one row, in nanoseconds of one core, and how long its text can be.

An operation that is not listed cannot be used on the server. List one only if its time is linear in its
operands and in one person's rows, or nearly so. `python -m benchmarks.server_time` checks the prices on the
worst rows that we know.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hushstat.compile.terms import Node
from hushstat.errors import InputError
from hushstat.kinds import Kind

_BYTES_IN_A_CHARACTER = 4
SPELLED_BYTES = 42  # of a number or a date as text
_FOR_A_BYTE_GIVEN = 1  # of the text that any operation gives


class Size(NamedTuple):
    """Bytes of text: `fixed` from the query, and more from the rows, on average and at the most."""

    fixed: float = 0
    mean: float = 0
    longest: float = 0

    @property
    def usual(self) -> float:
        return self.fixed + self.mean

    def in_some(self, rows: int, *, of: int) -> float:
        """The most bytes that so many of all the rows can hold."""
        return min(of * self.usual, rows * (self.fixed + self.longest))

    def times(self, factor: float) -> "Size":
        return Size(*(factor * part for part in self))

    def repeated(self) -> "Size":
        """Where the longest value may stand in every row, as after a join."""
        return self._replace(mean=self.longest)

    def evenly_spread(self) -> "Size":
        """Without text that could all lie in a few rows."""
        return self._replace(mean=0) if self.longest > self.mean else self

    def cut(self, most: float) -> "Size":
        return Size(most) if self.usual > most else self._replace(longest=min(self.longest, most))


Sizing = Callable[[Node, Sequence[Size]], Size]


def _no_text(_: Node, sizes: Sequence[Size]) -> Size:
    return Size()


def _chosen(_: Node, sizes: Sequence[Size]) -> Size:
    return one_of(sizes)


def one_of(sizes: Sequence[Size]) -> Size:
    # Each operand may be long in other rows, so their means add up.
    return Size(max(s.fixed for s in sizes), sum(s.mean for s in sizes), max(s.longest for s in sizes))


def _all_of(_: Node, sizes: Sequence[Size]) -> Size:
    return Size(*map(sum, zip(*sizes, strict=True)))


def _first(_: Node, sizes: Sequence[Size]) -> Size:
    return sizes[0]


def _spread(_: Node, sizes: Sequence[Size]) -> Size:
    return sizes[0].repeated()


def _recased(_: Node, sizes: Sequence[Size]) -> Size:
    return sizes[0].times(1.5)  # a letter of two bytes can have three in its other case


def _cut(node: Node, sizes: Sequence[Size]) -> Size:
    length = node.operands[-1].value
    return sizes[0].cut(_BYTES_IN_A_CHARACTER * length) if isinstance(length, int) else sizes[0]


def _replaced(_: Node, sizes: Sequence[Size]) -> Size:
    return sizes[0].times(max(1, sizes[2].fixed / sizes[1].fixed))


def _spelled(_: Node, sizes: Sequence[Size]) -> Size:
    return Size(SPELLED_BYTES)


@dataclass(frozen=True)
class Price:
    each: float  # for each operand
    byte: float = 0  # for each byte of the operands
    sought: float = 0  # for each byte of the first operand, times each byte of the second
    gives: Sizing = _no_text
    start: float = 0  # seconds, however few the rows are, which also stand for memory to set it up
    copies: int = 0  # of its operands' text, which it makes on the way
    reach: float = 0  # for each row that the row's person may have

    def of(self, sizes: Sequence[Size], given: Size) -> float:
        search = self.sought * (sizes[0].usual + 30) * sum(size.usual for size in sizes[1:2])
        reading = self.each * len(sizes) + self.byte * sum(size.usual for size in sizes)
        return reading + search + _FOR_A_BYTE_GIVEN * given.usual


def _alike(names: str, price: Price) -> dict[str, Price]:
    return dict.fromkeys(names.split(", "), price)


# Each use of a parser has its own regular expressions, whose few states are built as the rows reach them.
_AS_NUMBER = Price(5_000, 60, start=0.004, copies=3)
_AS_MOMENT = Price(9_000, 150, start=0.01, copies=6)
_AS_BOOLEAN = Price(5_000, 40, start=0.002, copies=3)
_RANKINGS = ("ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE")
PRICES = {
    **_alike("+, -, *, /, ABS, SIGN, NOT, IS NULL, AND, OR", Price(4)),
    **_alike("CAST, FLOOR, CEIL, TRUNC, SQRT", Price(20)),
    **_alike("LN, LOG10, EXP, POWER, EXTRACT, DATE_TRUNC, MAKE_DATE, + INTERVAL", Price(80)),
    **_alike("SIN, COS, TAN, ASIN, ACOS, ATAN", Price(200)),
    **_alike("=, <>, <, <=, >, >=", Price(6, 0.2)),
    "CODE": Price(25),
    "DIGEST": Price(250, 4.5),
    "IN": Price(10, 0.2),
    **_alike("CASE, COALESCE", Price(8, gives=_chosen)),
    **_alike("LEAST, GREATEST", Price(10, 0.5, gives=_chosen)),
    #
    "COLLATE": Price(0, gives=_first),
    "LENGTH": Price(20, 2),
    **_alike("LOWER, UPPER", Price(50, 25, gives=_recased)),
    **_alike("SUBSTR, LEFT, RIGHT", Price(60, 10, gives=_cut)),
    "TRIM": Price(200, 12, 4, gives=_first),
    "||": Price(40, 5, gives=_all_of),
    "REPLACE": Price(30, 30, 0.3, gives=_replaced),
    "SPLIT_PART": Price(400, 50, 0.6, gives=_first, start=0.008, copies=4),
    **_alike("POSITION, LIKE", Price(20, 8, 0.3)),
    "LIKE_": Price(100, 10, 6),  # with _, which DuckDB tries at each byte of the text
    #
    **_alike("COUNT, SUM, BOOL_AND, BOOL_OR", Price(60)),
    **_alike("MIN, MAX", Price(150, 3, gives=_first)),
    "COUNT DISTINCT": Price(900, 8, start=0.004),
    # A window sorts the rows, whose logarithm is part of its price.
    **{f"OVER {name}": Price(400, 15) for name in _RANKINGS},
    **{f"OVER {name}": Price(500, 15, gives=_first) for name in ("LAG", "LEAD")},
    **{f"OVER {name}": Price(600, 40, gives=_spread) for name in ("FIRST_VALUE", "LAST_VALUE")},
    # For a total, DuckDB reads both ends of each row's frame, and walks from the one to the other.
    **{f"OVER {name}": Price(400, 15, reach=0.01) for name in ("COUNT", "SUM", "BOOL_AND", "BOOL_OR")},
    **{f"OVER {name}": Price(600, 40, gives=_spread, reach=0.01) for name in ("MIN", "MAX")},
    #
    **{f"{own} as {wanted}": Price(30) for own in Kind for wanted in Kind},
    **{f"{own} as {Kind.TEXT}": Price(600, gives=_spelled) for own in Kind},
    **{f"{own} as {Kind.BOOLEAN}": _AS_BOOLEAN for own in set(Kind) - {Kind.BOOLEAN}},
    f"{Kind.TEXT} as {Kind.TEXT}": Price(3_000, 3, gives=_first),
    f"{Kind.TEXT} as {Kind.NUMBER}": _AS_NUMBER,
    f"{Kind.NUMBER} as {Kind.TEXT}": Price(3_000, gives=_spelled, start=0.002),
    **{f"{Kind.TEXT} as {wanted}": _AS_MOMENT for wanted in (Kind.DATE, Kind.TIMESTAMP)},
    # These are spelled anew at each of the parser's many uses of its operand.
    **{
        f"{own} as {wanted}": Price(50_000, start=_AS_MOMENT.start)
        for own in (Kind.INTEGER, Kind.NUMBER, Kind.BOOLEAN)
        for wanted in (Kind.DATE, Kind.TIMESTAMP)
    },
}


def price_of(node: Node) -> Price:
    if node.operation not in PRICES:
        raise InputError(f"The server has no bound on the time of {node.operation}, so it cannot use it.")
    return PRICES[node.operation]
