"""Pieces of SQL that know how large they are, so that a query too large to run is refused as it is built."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from math import inf, log10

from sqlglot import exp

from hushstat.dialects import DUCKDB, POSTGRES, SPARK, Dialect
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.sources.options import ReadOptions

MAX_NODES = 60_000
MAX_NESTING = 150

_TYPES = {
    Kind.TEXT: exp.DataType.Type.TEXT,
    Kind.INTEGER: exp.DataType.Type.BIGINT,
    Kind.NUMBER: exp.DataType.Type.DOUBLE,
    Kind.DATE: exp.DataType.Type.DATE,
    Kind.TIMESTAMP: exp.DataType.Type.TIMESTAMP,
    Kind.BOOLEAN: exp.DataType.Type.BOOLEAN,
}


@dataclass(frozen=True)
class Term:
    """A guard names its operand more than once. Terms share such nodes, and `sql()` writes them out.

    A number that is not zero lies between 10**low and 10**high in magnitude.
    """

    node: exp.Expr
    size: int = 1
    depth: int = 1
    low: float = -inf
    high: float = inf
    whole: bool = False

    def __post_init__(self) -> None:
        if self.size > MAX_NODES or self.depth > MAX_NESTING:
            raise InputError("This query nests too many functions inside each other. Write a simpler one.")

    def sql(self) -> exp.Expr:
        return self.node.copy()

    def within(self, low: float, high: float, *, whole: bool = False) -> "Term":
        return Term(self.node, self.size, self.depth, max(low, 0) if whole else low, high, whole)


def require_room(terms: Iterable[Term]) -> None:
    """For the columns of one SELECT, which could each be just within the limit."""
    if sum(term.size for term in terms) > 2 * MAX_NODES:
        raise InputError("This query has too many large expressions. Split it.")


def built(node: exp.Expr, *parts: Term) -> Term:
    return Term(node, 1 + sum(p.size for p in parts), 1 + max((p.depth for p in parts), default=0))


def function(name: str, *arguments: Term) -> Term:
    """Written as it is named: SQLGlot's translation of a function can change its result on odd values."""
    return built(exp.Anonymous(this=name, expressions=[a.node for a in arguments]), *arguments)


def operator(kind: Callable[..., exp.Expr], left: Term, right: Term) -> Term:
    return built(exp.Paren(this=kind(this=left.node, expression=right.node)), left, right)


def all_of(conditions: Sequence[Term], connector: type[exp.Expr] = exp.And) -> Term:
    """Balanced, so that a thousand conditions nest ten deep."""
    if len(conditions) == 1:
        return conditions[0]
    half = len(conditions) // 2
    return operator(connector, all_of(conditions[:half], connector), all_of(conditions[half:], connector))


def negated(condition: Term) -> Term:
    return built(exp.Paren(this=exp.Not(this=condition.node)), condition)


def is_null(term: Term) -> Term:
    return operator(exp.Is, term, Term(exp.Null()))


def among(value: Term, *listed: Term) -> Term:
    within = exp.In(this=value.node, expressions=[item.node for item in listed])
    return built(exp.Paren(this=within), value, *listed)


def case(*parts: Term) -> Term:
    """Condition, result, condition, result and so on; last, optionally, the result otherwise."""
    branches = [exp.If(this=c.node, true=r.node) for c, r in zip(parts[::2], parts[1::2], strict=False)]
    return built(exp.Case(ifs=branches, default=parts[-1].node if len(parts) % 2 else None), *parts)


def cast(term: Term, kind: Kind, dialect: str = "") -> Term:
    # Spark's plain TIMESTAMP moves with the session's time zone.
    zoneless = kind is Kind.TIMESTAMP and dialect == "spark"
    to = exp.DataType(this=exp.DataType.Type.TIMESTAMPNTZ if zoneless else _TYPES[kind])
    return built(exp.Cast(this=term.node, to=to), term)


def integer(value: int) -> Term:
    return Term(exp.Literal.number(value)).within(0, log10(abs(value) or 1), whole=True)


def number(value: float) -> Term:
    """Through text, because engines read a bare 0.1 as a decimal and round it in their own ways."""
    magnitude = log10(abs(value) or 1)
    node = cast(text(repr(float(value))), Kind.NUMBER).node
    return Term(node, low=magnitude, high=magnitude, whole=float(value).is_integer())


def text(value: str) -> Term:
    if "${" not in value:
        return Term(exp.Literal.string(value))
    # Spark replaces ${name} by a setting or an environment variable, even inside quotes.
    pieces = value.replace("${", "$\0{").split("\0")
    return function("CONCAT", *map(text, pieces))


def constant(value: Value, kind: Kind, dialect: str) -> Term:
    match value:
        case None:
            return cast(Term(exp.Null()), kind, dialect).within(0, 0, whole=True)
        case bool():
            return Term(exp.Boolean(this=value))
        case int() if kind is Kind.INTEGER:
            return integer(value)
        case int() | float():
            return number(value)
        case datetime() | date():
            return cast(text(str(value)), kind, dialect)
    return text(value)


def either(term: Term, choices: Sequence[Term]) -> Term:
    """`term` takes the value of one of the choices."""
    low, high = min(c.low for c in choices), max(c.high for c in choices)
    return term.within(low, high, whole=all(c.whole for c in choices))


def collated(term: Term, dialect: str, collation: str = "C") -> Term:
    """Text in the order of its code points, which only PostgreSQL does not use by itself."""
    if dialect != "postgres":
        return term
    return operator(exp.Collate, term, Term(exp.to_identifier(collation, quoted=True)))


NAMES = {DUCKDB: "duckdb", SPARK: "spark", POSTGRES: "postgres"}
DIALECTS: dict[str, Dialect] = {name: dialect for dialect, name in NAMES.items()}


def parsed(parser: Callable[..., str], term: Term, kind: Kind, options: ReadOptions, dialect: str) -> Term:
    size = 1 + parser("\0", kind, options, DIALECTS[dialect]).count("\0") * (term.size + 8)
    Term(term.node, size, term.depth + 16)  # refused if too large
    written = parser(term.sql().sql(dialect), kind, options, DIALECTS[dialect])
    return Term(exp.Var(this=written), size, term.depth + 16)
