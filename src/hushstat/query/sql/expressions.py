"""SQLGlot's expressions as ours. Whatever is not named here is refused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from sqlglot import exp

from hushstat.kinds import Kind
from hushstat.query.expressions import CASTS, Column, Expression, Literal, calculation, call, joined, negative
from hushstat.query.keys import as_kind
from hushstat.query.sql import aggregates, functions
from hushstat.query.sql.aggregates import EVERY_ROW, Aggregate
from hushstat.query.sql.syntax import bare, only, refuse

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "add",
    exp.Sub: "sub",
    exp.Mul: "mul",
    exp.Div: "div",
    exp.Mod: "mod",
    exp.DPipe: "concat",
    exp.EQ: "eq",
    exp.NEQ: "ne",
    exp.LT: "lt",
    exp.LTE: "le",
    exp.GT: "gt",
    exp.GTE: "ge",
}
_Type = exp.DataType.Type
_CASTS = {
    **dict.fromkeys(exp.DataType.TEXT_TYPES, "to_text"),
    **dict.fromkeys(exp.DataType.REAL_TYPES, "to_number"),
    **dict.fromkeys((_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.DATETIME), "to_timestamp"),
    _Type.DATE: "to_date",
    _Type.BOOLEAN: "to_boolean",
}
_DAYS = {"day": 1, "days": 1, "week": 7, "weeks": 7}
_REFUSALS: tuple[tuple[tuple[type[exp.Expr], ...], str], ...] = (
    ((exp.Window,), "a window lets one row change others. Use GROUP BY, or a subquery grouped by the person"),
    (
        (exp.Query, exp.Exists, exp.Any, exp.All),
        "a subquery inside an expression reads other people's rows. Join a subquery on the person, or "
        "ask for its figure first and write that in",
    ),
    ((exp.Star,), "raw rows are never released. Select keys and aggregates such as COUNT(*)"),
    (
        (exp.CurrentDate, exp.CurrentTimestamp),
        "the same question must keep its answer. Write the date itself",
    ),
    ((exp.BitwiseXor,), "write POWER(x, y)"),
    ((exp.IntDiv,), "write FLOOR(x / y)"),
    ((exp.RegexpLike, exp.SimilarTo, exp.Escape), "write a plain LIKE, STARTS_WITH, ENDS_WITH or CONTAINS"),
    ((exp.Placeholder, exp.Parameter), "a query has no parameters. Write the value itself"),
)


def no_aggregates(aggregate: Aggregate) -> NoReturn:
    refuse(
        aggregate.node,
        "an aggregate cannot stand here. Test one in HAVING, or put it in a subquery grouped by the person",
    )


@dataclass(frozen=True)
class Reader:
    """`aggregate` and `column` say what those mean in a clause; `rows` reads what is inside an aggregate."""

    aggregate: Callable[[Aggregate], Expression] = no_aggregates
    column: Callable[[Column], Expression] = lambda column: column
    rows: "Reader | None" = None

    def read(self, node: exp.Expr) -> Expression:
        node = bare(node)
        if type(node) in _OPERATORS:
            return self._operator(node)
        match node:
            case exp.Column() if isinstance(node.this, exp.Identifier):
                only(node, "this", "table")
                return self.column(Column(node.name, node.table or None))
            case exp.Literal():
                return Literal(node.this if node.is_string else _number(node))
            case exp.Boolean() | exp.Null():
                return Literal(node.args.get("this"))
            case exp.Neg():
                return negative(self.read(node.this))
            case exp.Not():
                return call("not", self.read(node.this))
            case exp.And() | exp.Or():
                return joined(node.key, *map(self.read, node.flatten(unnest=False)))
            case exp.Is() | exp.In() | exp.Between() | exp.Like() | exp.ILike():
                test = self._test(node)
                return call("not", test) if node.args.get("negate") else test
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                a, b = self.read(node.this), self.read(node.expression)
                same = call(
                    "coalesce", call("eq", a, b), joined("and", call("is_null", a), call("is_null", b))
                )
                return same if isinstance(node, exp.NullSafeEQ) else call("not", same)
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Anonymous() | exp.Filter() | exp.WithinGroup():
                return self._function(node)
            case exp.Extract():
                return functions.date_part(Literal(node.this.name), self.read(node.expression))
            case exp.Substring():
                start, length = node.args.get("start") or exp.Literal.number(1), node.args.get("length")
                return functions.applied(
                    "substring", *map(self.read, filter(None, (node.this, start, length)))
                )
            case exp.Trim() if not node.expression and node.text("position") in ("", "BOTH"):
                only(node, "this", "position")
                return call("trim", self.read(node.this))
        return _refuse_unknown(node.this if isinstance(node, exp.Column) else node)

    def _operator(self, node: exp.Expr) -> Expression:
        name, left, right = _OPERATORS[type(node)], bare(node.this), bare(node.expression)
        if name in ("add", "sub") and isinstance(right, exp.Interval):
            return call("add_days", self.read(left), Literal(_days(right) * (1 if name == "add" else -1)))
        operands = self.read(left), self.read(right)
        if name in ("eq", "ne") and Literal(None) in operands:
            refuse(node, "nothing is equal or unequal to NULL. Write IS NULL or IS NOT NULL")
        return calculation(name, *operands)

    def _test(self, node: exp.Expr) -> Expression:
        tested = self.read(node.this)
        if isinstance(node, exp.In):
            if query := node.args.get("query"):
                _refuse_unknown(query)
            only(node, "this", "expressions")
            return call("in", tested, *map(self.read, node.expressions))
        if isinstance(node, exp.Between):
            only(node, "this", "low", "high")
            low, high = self.read(node.args["low"]), self.read(node.args["high"])
            return joined("and", call("ge", tested, low), call("le", tested, high))
        other = self.read(node.expression)
        if isinstance(node, exp.ILike) and isinstance(other, Literal) and isinstance(other.value, str):
            return call("like", call("lower", tested), Literal(other.value.lower()))
        if not isinstance(node, exp.Is):
            return call("like", tested, other)
        if other == Literal(None):
            return call("is_null", tested)
        if other not in (Literal(True), Literal(False)):
            refuse(node, "IS goes with NULL, TRUE or FALSE. To compare, write =")
        return call("coalesce", call("eq", tested, other), Literal(False))

    def _case(self, node: exp.Case) -> Expression:
        subject = self.read(node.this) if node.this else None
        parts: list[Expression] = []
        for branch in node.args["ifs"]:
            test = self.read(branch.this)
            parts += [test if subject is None else call("eq", subject, test), self.read(branch.args["true"])]
        return call("case", *parts, self.read(node.args.get("default") or exp.Null()))

    def _cast(self, node: exp.Cast) -> Expression:
        only(node, "this", "to", "safe", "requires_string")
        value, to = self.read(node.this), node.to
        if to.this in exp.DataType.INTEGER_TYPES:
            return call("round", value, Literal(0))
        if to.this is _Type.DECIMAL and to.expressions:
            scale = self.read(to.expressions[1].this) if len(to.expressions) > 1 else Literal(0)
            return call("round", value, scale)
        if to.this not in _CASTS:
            refuse(node, "a value can be cast to DOUBLE, INTEGER, DECIMAL, TEXT, DATE, TIMESTAMP or BOOLEAN")
        function = _CASTS[to.this]
        if isinstance(value, Literal) and value.kind is Kind.TEXT:
            return Literal(as_kind(value.value, CASTS[function]))
        return call(function, value)

    def _function(self, whole: exp.Expr) -> Expression:
        node, condition, order = whole, None, None
        if isinstance(node, exp.Filter):
            node, condition = node.this, node.expression.this
        if isinstance(node, exp.WithinGroup):
            node, order = node.this, node.expression
        name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        if name in aggregates.NAMES:
            return self.aggregate((self.rows or self)._aggregate(whole, node, condition, order))
        if name not in functions.NAMES or node is not whole:
            refuse(whole, functions.unknown_function(name if node is whole else "", aggregates.NAMES))
        return functions.applied(name, *map(self.read, node.expressions))

    def _aggregate(
        self, whole: exp.Expr, function: exp.Expr, filtered: exp.Expr | None, order: exp.Expr | None
    ) -> Aggregate:
        name, arguments, descending = function.name.lower(), list(function.expressions), False
        if distinct := len(arguments) == 1 and isinstance(arguments[0], exp.Distinct):
            only(arguments[0], "expressions")
            arguments = list(arguments[0].expressions)
        if order is not None:
            arguments[:0] = [ordered.this for ordered in order.expressions]
            descending = any(ordered.args.get("desc") for ordered in order.expressions)
        if name == "count" and len(arguments) == 1 and isinstance(arguments[0], exp.Star) and not distinct:
            only(arguments[0])
            arguments = [exp.Literal.number(1)]
        is_quantile = name in aggregates.QUANTILES
        if len(arguments) != 1 + is_quantile or (order is not None and not is_quantile):
            refuse(whole, f"write {name.upper()}({'x, 0.9' if is_quantile else 'x'})")
        value, quantile = self.read(arguments[0]), 0.5 if name == "median" else None
        condition = None if filtered is None else self.read(filtered)
        if is_quantile:
            share = self.read(arguments[1])
            if not isinstance(share, Literal) or not isinstance(share.value, float):
                refuse(whole, "the quantile must be a number between 0 and 1, such as 0.9")
            quantile = round(1 - share.value, 15) if descending else share.value
        if name == "count_if":
            name, value, condition = "count", EVERY_ROW, joined("and", value, *filter(None, [condition]))
        return Aggregate(whole, name, value, distinct, quantile, condition)


def _number(node: exp.Expr) -> float:
    try:
        return int(node.name) if node.name.lstrip("-").isdigit() else float(node.name)
    except ValueError:
        refuse(node, "it is not a number")


def _days(interval: exp.Interval) -> float:
    unit = interval.text("unit").lower()
    if unit not in _DAYS or not isinstance(interval.this, exp.Literal) or _number(interval.this) % 1:
        refuse(interval, "an interval is a whole number of days or weeks, such as INTERVAL 30 DAY")
    return _number(interval.this) * _DAYS[unit]


def _refuse_unknown(node: exp.Expr) -> NoReturn:
    reasons = (reason for kinds, reason in _REFUSALS if isinstance(node, kinds))
    refuse(node, next(reasons, "only expressions that no value can make fail are allowed. See docs/sql.md"))
