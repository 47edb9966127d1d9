"""Row expressions on their way to SQL: a graph of operations that belongs to no dialect yet.

A term may be used any number of times. `layers` computes it once, and may do so for every row, even where
it stands in a branch that is not taken. So each term must be total by itself: a guard stands inside the
function that it guards, as in LN(CASE WHEN x > 0 THEN x END).
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from math import inf, log10

from hushstat.dialects import Dialect, words
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.records import record

INTEGER_DIGITS = 38  # the most that every engine can hold


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """`write` takes a dialect and the SQL of each operand. The server prices a node by its `operation`."""

    operation: str
    write: Callable[..., str]
    operands: tuple["Node", ...] = ()
    value: Value = None  # of a constant; of a column, its name
    reads_rows: bool = False  # an aggregate or a window, which cannot stand inside another


@record
class Term:
    """A number that is not zero lies between 10**low and 10**high in magnitude."""

    node: Node
    low: float = -inf
    high: float = inf
    whole: bool = False

    def within(self, low: float, high: float, *, whole: bool = False) -> "Term":
        return Term(self.node, max(low, 0) if whole else low, high, whole)


def in_order(roots: Iterable[Node], known: Collection[Node] = ()) -> list[Node]:
    """Each node once, after its operands. The operands of `known` nodes are not visited."""
    done: dict[Node, None] = {}
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, is_ready = pending.pop()
        if is_ready or node in done or node in known:
            done[node] = None
        else:
            pending += [(node, True), *((operand, False) for operand in reversed(node.operands))]
    return list(done)


def written(operation: str, write: Callable[..., str], *operands: Term) -> Term:
    """For what the dialects write differently, as in `lambda dialect, x: dialect.floor(x)`."""
    return Term(Node(operation, write, tuple(operand.node for operand in operands)))


def column(name: str, like: Term | None = None) -> Term:
    """A column of the rows below, which holds the term `like`."""
    node = Node("column", lambda dialect: dialect.quoted(name), value=name)
    return Term(node) if like is None else replace(like, node=node)


def over_rows(term: Term) -> Term:
    """Marks an aggregate or a window."""
    return replace(term, node=replace(term.node, reads_rows=True))


def function(name: str, *arguments: Term) -> Term:
    """One that has this name and the same meaning on every engine."""
    return written(name, lambda _, *parts: words.call(name, *parts), *arguments)


def operator(symbol: str, left: Term, right: Term) -> Term:
    return written(symbol, lambda _, a, b: f"({a} {symbol} {b})", left, right)


def all_of(conditions: Sequence[Term], symbol: str = "AND") -> Term:
    if len(conditions) == 1:
        return conditions[0]
    return written(symbol, lambda _, *parts: words.chained(symbol, parts), *conditions)


def negated(condition: Term) -> Term:
    return written("NOT", lambda _, x: words.negated(x), condition)


def surely(condition: Term) -> Term:
    """False where it is null, or would fail."""
    return written("COALESCE", lambda dialect, x: f"COALESCE({dialect.guarded(x)}, FALSE)", condition)


def is_null(term: Term) -> Term:
    return written("IS NULL", lambda _, x: words.is_null(x), term)


def among(value: Term, *listed: Term) -> Term:
    return written("IN", lambda _, *parts: words.among(*parts), value, *listed)


def case(*parts: Term) -> Term:
    """Condition, result, condition, result and so on; last, optionally, the result otherwise."""

    def write(_: Dialect, *sql: str) -> str:
        return words.case(*zip(sql[::2], sql[1::2], strict=False), default=sql[-1] if len(sql) % 2 else None)

    return written("CASE", write, *parts)


def cast(term: Term, kind: Kind) -> Term:
    """For a value that is known to fit, and is not text."""
    return written("CAST", lambda dialect, x: dialect.cast(x, kind), term)


def collated(text: Term) -> Term:
    """Text in the order of its code points."""
    return written("COLLATE", lambda dialect, x: dialect.by_code_point(x), text)


def coded(term: Term, kind: Kind) -> Term:
    """To group, join or count by."""
    return written("DIGEST" if kind is Kind.TEXT else "CODE", lambda dialect, x: dialect.coded(x, kind), term)


def _constant(value: Value, write: Callable[[Dialect], str]) -> Term:
    return Term(Node("constant", write, value=value))


def integer(value: int) -> Term:
    if abs(value) >= 10**INTEGER_DIGITS:
        raise InputError(f"A whole number can have {INTEGER_DIGITS} digits. Compare a longer one as text.")
    term = _constant(value, lambda dialect: dialect.integer(value))
    return term.within(0, log10(abs(value) or 1), whole=True)


def number(value: float) -> Term:
    magnitude = log10(abs(value) or 1)
    node = _constant(value, lambda dialect: dialect.double(value)).node
    return Term(node, magnitude, magnitude, float(value).is_integer())


def text(value: str) -> Term:
    return _constant(value, lambda dialect: dialect.text(value))


def constant(value: Value, kind: Kind) -> Term:
    match value:
        case None:
            return _constant(None, lambda dialect: dialect.cast("NULL", kind)).within(0, 0, whole=True)
        case bool():
            return _constant(value, lambda _: "TRUE" if value else "FALSE")
        case int() if kind is Kind.INTEGER:
            return integer(value)
        case int() | float():
            return number(value)
        case datetime() | date():
            return _constant(value, lambda dialect: dialect.cast(dialect.text(str(value)), kind))
    return text(value)


def either(term: Term, choices: Sequence[Term]) -> Term:
    """`term` takes the value of one of the choices."""
    low, high = min(c.low for c in choices), max(c.high for c in choices)
    return term.within(low, high, whole=all(c.whole for c in choices))


def of_one_type(values: Sequence[Term], kind: Kind) -> list[Term]:
    """Values that are to be compared or chosen from.

    Integers come in many types. Left to choose one for all, an engine can choose one that a value does not
    fit, and fail on that row. A constant from 0 to 10^18 fits whatever it is widened to.
    """
    if kind is not Kind.INTEGER:
        return list(values)
    others = [v for v in values if not (type(v.node.value) is int and 0 <= v.node.value < 10**18)]
    if len(others) < 2 or all(value.high < 18 for value in others):
        return list(values)
    return [v if v.node.operation == "constant" else either(written("CAST", _widest, v), [v]) for v in values]


def _widest(dialect: Dialect, integer: str) -> str:
    return dialect.widest(integer)
