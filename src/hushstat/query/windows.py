"""Window functions. They run over one person's rows, or over the rows of a finished result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from hushstat.errors import InputError
from hushstat.query.expressions import Call, Expression, Literal, call, is_call, walk
from hushstat.records import record

MAX_OFFSET = 1_000
MAX_SORTS = 32

RANKINGS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
SHIFTS = ("lag", "lead")  # they take a value, a number of rows and a default
PICKS = (*SHIFTS, "first_value", "last_value", "min", "max")  # these give one of the rows' values
TOTALS = ("count", "sum", "avg")
# These need all of a partition at once, and are only computed over finished results.
SUMMARIES = (
    "count_distinct",
    "stddev_pop",
    "stddev_samp",
    "var_pop",
    "var_samp",
    "quantile",
    "quantile_disc",
)
_ARGUMENTS = {
    **dict.fromkeys(RANKINGS, 0),
    **dict.fromkeys((*PICKS, *TOTALS, *SUMMARIES, "ntile"), 1),
    **dict.fromkeys(SHIFTS, 3),
    **dict.fromkeys(("quantile", "quantile_disc"), 2),
}


@record
class Sort:
    expression: Expression
    descending: bool = False
    nulls_first: bool = False


class Frame(NamedTuple):
    """The first and last row that a row sees, counted from itself. None is the partition's own end.

    With `peers`, as under RANGE, 0 takes in all the rows that tie with it.
    """

    start: int | None = None
    end: int | None = 0
    peers: bool = True


@record
class Window:
    function: str
    arguments: tuple[Expression, ...] = ()
    partition: tuple[Expression, ...] = ()
    order: tuple[Sort, ...] = ()
    frame: Frame = Frame()

    def __post_init__(self) -> None:
        name, (start, end, _) = self.function.upper(), self.frame
        if len(self.arguments) != _ARGUMENTS[self.function]:
            raise InputError(f"{name} does not take {len(self.arguments)} argument(s). See docs/sql.md.")
        if self.function in (*SHIFTS, "ntile") and not (self.function == "ntile") <= self.steps <= MAX_OFFSET:
            raise InputError(f"{name} takes a fixed whole number up to {MAX_OFFSET:,}, such as 4.")
        if max(abs(start or 0), abs(end or 0)) > MAX_OFFSET or (start or 0) > (end or 0) + _slack(start, end):
            raise InputError(f"A frame must start before it ends, within {MAX_OFFSET:,} rows of its own row.")
        if self.function in SUMMARIES and not self.is_whole:
            raise InputError(f"{name} reads a whole partition. Leave out the window's ORDER BY and frame.")
        if len(self.order) > MAX_SORTS:
            raise InputError(f"ORDER BY may have {MAX_SORTS} terms. Use fewer.")
        if any(map(has_window, (*self.arguments, *self.partition, *(s.expression for s in self.order)))):
            raise InputError("A window cannot stand inside another. Compute the inner one in a subquery.")

    @property
    def steps(self) -> int:
        """How far LAG or LEAD looks, or into how many parts NTILE cuts. It is -1 if that is not fixed."""
        number = self.arguments[self.function in SHIFTS]
        return number.value if isinstance(number, Literal) and type(number.value) is int else -1

    @property
    def is_whole(self) -> bool:
        """Whether every row sees its whole partition."""
        start, end, peers = self.frame
        return (start is None and end is None) or (peers and not self.order)

    def expression(self) -> Call:
        """As nested calls, so that whatever reads or rewrites expressions reaches its parts too."""
        order = (p for s in self.order for p in (s.expression, Literal(s.descending), Literal(s.nulls_first)))
        lists = (self.arguments, self.partition, order, map(Literal, self.frame))
        return call("over", Literal(self.function), *(call("list", *parts) for parts in lists))

    @classmethod
    def of(cls, expression: Call) -> "Window":
        name, *lists = cast(tuple[Any, ...], expression.arguments)
        arguments, partition, order, frame = (parts.arguments for parts in lists)
        sorts = (Sort(order[i], order[i + 1].value, order[i + 2].value) for i in range(0, len(order), 3))
        return cls(name.value, arguments, partition, tuple(sorts), Frame(*(end.value for end in frame)))


def _slack(start: int | None, end: int | None) -> int:
    return 2 * MAX_OFFSET if start is None or end is None else 0


def has_window(expression: Expression) -> bool:
    return any(is_call(node, "over") for node in walk(expression))


def windows_in(expressions: Sequence[Expression]) -> list[Call]:
    found = (node for expression in expressions for node in walk(expression))
    return list(dict.fromkeys(node for node in found if isinstance(node, Call) and node.function == "over"))


def replace_windows(expression: Expression, replacement: Callable[[Call], Expression]) -> Expression:
    if not isinstance(expression, Call):
        return expression
    if expression.function == "over":
        return replacement(expression)
    return call(expression.function, *(replace_windows(a, replacement) for a in expression.arguments))
