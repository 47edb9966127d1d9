"""IN, ANY, BETWEEN, LIKE and IS."""

from typing import TYPE_CHECKING

from sqlglot import exp

from hushstat.query.dates import time_of_day
from hushstat.query.expressions import Expression, Literal, call, is_call, joined
from hushstat.query.released import is_condition
from hushstat.query.sql.syntax import only, refuse

if TYPE_CHECKING:
    from hushstat.query.sql.expressions import Reader


def compared_with_list(
    reader: "Reader", node: exp.Expr, comparison: str, word: str, listed: exp.Expr
) -> Expression:
    """x = ANY (...) is IN, and x <> ALL (...) is NOT IN."""
    if (comparison, word) not in (("eq", "any"), ("ne", "all")):
        refuse(node, "write IN, or compare with a subquery's MIN or MAX")
    tested = reader.read(node.this)
    if isinstance(listed, exp.Query):
        found = reader.nested(exp.In(this=node.this.copy(), query=listed.copy()), tested)
    else:
        found = _among(reader, node, [tested], listed.expressions)
    return found if word == "any" else call("not", found)


def _among(reader: "Reader", node: exp.Expr, tested: list[Expression], listed: list[exp.Expr]) -> Expression:
    rows = [
        list(map(reader.read, item.expressions if isinstance(item, exp.Tuple) else [item])) for item in listed
    ]
    if any(len(row) != len(tested) for row in rows):
        refuse(node, "each item of the list needs as many values as stand before IN")
    if not rows or (len(tested) == 1 and all(isinstance(value, Literal) for (value,) in rows)):
        return call("in", tested[0], *(value for (value,) in rows))
    equal = ([call("eq", *alike(*pair)) for pair in zip(tested, row, strict=True)] for row in rows)
    return joined("or", *(joined("and", *tests) for tests in equal))


def condition(reader: "Reader", node: exp.Expr) -> Expression:
    if isinstance(node, exp.In) and not node.args.get("query"):
        only(node, "this", "expressions")
        several = node.this.expressions if isinstance(node.this, exp.Tuple) else None
        return _among(reader, node, list(map(reader.read, several or [node.this])), node.expressions)
    if isinstance(node, exp.In) and isinstance(node.this, exp.Tuple):
        refuse(node, "a subquery after IN has one column. To match several, write EXISTS")
    tested = reader.read(node.this)
    if isinstance(node, exp.In):
        return reader.nested(node, tested)
    if isinstance(node, exp.Between):
        only(node, "this", "low", "high")
        low, high = reader.read(node.args["low"]), reader.read(node.args["high"])
        return joined("and", call("ge", *alike(tested, low)), call("le", *alike(tested, high)))
    listed = None if isinstance(node, exp.Is) or node.args.get("negate") else quantified(node.expression)
    if listed and isinstance(listed[1], exp.Tuple | exp.Array) and listed[1].expressions:
        tests = (_matches(reader, node, tested, reader.read(pattern)) for pattern in listed[1].expressions)
        return joined("or" if listed[0] == "any" else "and", *tests)
    return _matches(reader, node, tested, reader.read(node.expression))


def _matches(reader: "Reader", node: exp.Expr, tested: Expression, other: Expression) -> Expression:
    if isinstance(node, exp.ILike) and isinstance(other, Literal) and isinstance(other.value, str):
        return call("like", call("lower", tested), Literal(other.value.lower()))
    if not isinstance(node, exp.Is):
        return call("like", tested, other)
    if other == Literal(None):
        return call("is_null", tested)
    if other not in (Literal(True), Literal(False)):
        refuse(node, "IS goes with NULL, TRUE or FALSE. To compare, write =")
    tested = tested if is_condition(tested) else call("to_boolean", tested)  # since -1 = TRUE is false
    return call("coalesce", call("eq", tested, other), Literal(False))


def alike(a: Expression, b: Expression) -> tuple[Expression, Expression]:
    """What is compared with a time of day is one too."""
    return (
        (time_of_day(a), time_of_day(b)) if is_call(a, "time_of_day") or is_call(b, "time_of_day") else (a, b)
    )


def quantified(node: exp.Expr) -> tuple[str, exp.Expr] | None:
    """ANY or ALL, with its list or subquery."""
    word = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    inside = node.expressions[:1] if isinstance(node, exp.Anonymous) else [node.this]
    if (
        word not in ("any", "all")
        or not inside
        or not isinstance(inside[0], exp.Tuple | exp.Array | exp.Query)
    ):
        return None
    return word, inside[0]
