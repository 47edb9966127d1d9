"""SQLGlot's expressions as ours. Whatever is not named here is refused."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NoReturn

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query import spellings
from hushstat.query.dates import time_of_day
from hushstat.query.expressions import (
    CASTS,
    COMPARISONS,
    Column,
    Expression,
    Literal,
    calculation,
    call,
    joined,
    negative,
)
from hushstat.query.keys import as_kind
from hushstat.query.sql import aggregates, conditions, dates, windows
from hushstat.query.sql.aggregates import Aggregate
from hushstat.query.sql.syntax import bare, only, refuse
from hushstat.query.windows import RANKINGS, SHIFTS, Window
from hushstat.records import record

_ONLY_WINDOWS = (*RANKINGS, *SHIFTS, "first_value", "last_value")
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
    **dict.fromkeys((_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.TIMESTAMPTZ, _Type.DATETIME), "to_timestamp"),
    _Type.DATE: "to_date",
    _Type.BOOLEAN: "to_boolean",
}
_REFUSALS: tuple[tuple[tuple[type[exp.Expr], ...], str], ...] = (
    ((exp.Any, exp.All), "write IN, or compare with MIN or MAX"),
    ((exp.IgnoreNulls, exp.RespectNulls), "leave out the rows without a value in a subquery first"),
    ((exp.Star,), "raw rows are never released. Select keys and aggregates such as COUNT(*)"),
    (
        (exp.CurrentDate, exp.CurrentTimestamp),
        "the same question must keep its answer. Write the date itself",
    ),
    ((exp.BitwiseXor,), "write POWER(x, y)"),
    ((exp.AtTimeZone,), "times are read as they are written. Shift them, as in x + INTERVAL 2 HOUR"),
    (
        (exp.Interval,),
        "an interval can only be added to or taken from a date. To measure one, write DATE_DIFF",
    ),
    ((exp.RegexpLike, exp.RegexpILike, exp.SimilarTo), spellings.NO_PATTERNS),
    ((exp.Escape,), "write a plain LIKE, STARTS_WITH, ENDS_WITH or CONTAINS"),
    ((exp.Placeholder, exp.Parameter), "a query has no parameters. Write the value itself"),
)


def no_aggregates(aggregate: Aggregate) -> NoReturn:
    refuse(
        aggregate.node,
        "an aggregate cannot stand here. Test one in HAVING, or put it in a subquery grouped by the person",
    )


def not_random() -> NoReturn:
    raise InputError(spellings.NOT_RANDOM)


def no_subqueries(node: exp.Expr, _: Expression | None) -> NoReturn:
    refuse(node, "a subquery cannot stand here. Put it in the WHERE of a whole SELECT")


@record
class Reader:
    """`aggregate`, `column` and `nested` say what those and a subquery mean in a clause.

    `nested` also gets what stands before IN. `rows` reads what is inside an aggregate.
    """

    aggregate: Callable[[Aggregate], Expression] = no_aggregates
    column: Callable[[Column], Expression] = lambda column: column
    rows: "Reader | None" = None
    nested: Callable[[exp.Expr, Expression | None], Expression] = no_subqueries
    random: Callable[[], Expression] = not_random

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
                test = conditions.condition(self, node)
                return call("not", test) if node.args.get("negate") else test
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                same = spellings.same(self.read(node.this), self.read(node.expression))
                return same if isinstance(node, exp.NullSafeEQ) else call("not", same)
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Anonymous() | exp.Filter() | exp.WithinGroup():
                return self._function(node)
            case exp.Bracket() if quantile := _approximate_quantile(node):
                return self.read(quantile)
            case exp.Window():
                return self._window(node)
            case exp.Exists() | exp.Subquery():
                return self.nested(node, None)
            case exp.Extract():
                return dates.extracted(node.expression, node.this.name, self.read)
            case exp.IntDiv():
                return spellings.applied("div", self.read(node.this), self.read(node.expression))
            case exp.StrPosition():
                only(node, "this", "substr")
                return call("position", self.read(node.this), self.read(node.args["substr"]))
            case exp.Substring():
                start, length = node.args.get("start") or exp.Literal.number(1), node.args.get("length")
                return spellings.applied(
                    "substring", *map(self.read, filter(None, (node.this, start, length)))
                )
            case exp.Trim():
                only(node, "this", "position", "expression")
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.text("position"), "trim")
                return spellings.applied(name, *map(self.read, filter(None, (node.this, node.expression))))
        return _refuse_unknown(node.this if isinstance(node, exp.Column) else node)

    def _operator(self, node: exp.Expr) -> Expression:
        name, left, right = _OPERATORS[type(node)], bare(node.this), bare(node.expression)
        if name in ("add", "sub") and (span := dates.span_of(right, self.read)):
            return dates.shifted(self.read(left), span, 1 if name == "add" else -1)
        if name == "add" and (span := dates.span_of(left, self.read)):
            return dates.shifted(self.read(right), span, 1)
        if name in COMPARISONS and (listed := conditions.quantified(right)):
            return conditions.compared_with_list(self, node, name, *listed)
        operands = (
            conditions.alike(self.read(left), self.read(right))
            if name in COMPARISONS
            else (self.read(left), self.read(right))
        )
        if name in ("eq", "ne") and Literal(None) in operands:
            refuse(node, "nothing is equal or unequal to NULL. Write IS NULL or IS NOT NULL")
        return calculation(name, *operands)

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
        if to.this is _Type.TIME:
            return time_of_day(value)
        if to.this not in _CASTS:
            refuse(
                node,
                "a value can be cast to DOUBLE, INTEGER, DECIMAL, TEXT, DATE, TIME, TIMESTAMP or BOOLEAN",
            )
        function = _CASTS[to.this]
        if isinstance(value, Literal) and value.kind is Kind.TEXT:
            return Literal(as_kind(value.value, CASTS[function]))
        return call(function, value)

    def _function(self, node: exp.Expr) -> Expression:
        name = _called(node).name.lower() if isinstance(_called(node), exp.Anonymous) else ""
        if name == "grouping" and node.expressions:  # one bit for each key, the first the highest
            bits = [
                self.aggregate(Aggregate(node, name, (self.rows or self).read(key)))
                for key in node.expressions
            ]
            return reduce(lambda high, low: call("add", call("mul", high, Literal(2)), low), bits)
        if name in aggregates.NAMES:
            return self.aggregate(aggregates.read(node, (self.rows or self).read))
        if name in ("random", "rand") and isinstance(node, exp.Anonymous) and not node.expressions:
            return self.random()
        if name in _ONLY_WINDOWS:
            refuse(node, "it needs a window, as in OVER (PARTITION BY person ORDER BY day)")
        if isinstance(node, exp.Anonymous) and (dated := dates.function(name, node.expressions, self.read)):
            return dated
        if name not in spellings.NAMES or not isinstance(node, exp.Anonymous):
            refuse(
                node,
                spellings.unknown_function(name if isinstance(node, exp.Anonymous) else "", aggregates.NAMES),
            )
        return spellings.applied(name, *map(self.read, node.expressions))

    def _window(self, node: exp.Window) -> Expression:
        parts, function = windows.parts_of(node), node.this
        name = _called(function).name.lower() if isinstance(_called(function), exp.Anonymous) else ""
        if name in _ONLY_WINDOWS and isinstance(function, exp.Anonymous):
            arguments = tuple(map(self.read, function.expressions))
            defaults = (
                (Literal(1), Literal(None))[len(arguments) - 1 :] if arguments and name in SHIFTS else ()
            )
            bare_window = Window(name, (*arguments, *defaults))
        elif name in aggregates.NAMES:
            bare_window = aggregates.read(function, self.read).as_window()
        else:
            refuse(node, f"a window takes an aggregate or one of {', '.join(_ONLY_WINDOWS).upper()}")
        partition = tuple(map(self.read, parts.get("partition_by", ())))
        order, frame = windows.sorts_of(parts.get("order"), self.read), windows.frame_of(parts.get("spec"))
        return replace(bare_window, partition=partition, order=order, frame=frame).expression()


def _approximate_quantile(node: exp.Bracket) -> exp.Expr | None:
    """BigQuery's APPROX_QUANTILES(x, 100)[OFFSET(50)]."""
    function, place = node.this, node.expressions[0] if len(node.expressions) == 1 else node
    if function.name.lower() != "approx_quantiles" or place.name.lower() not in ("offset", "safe_offset"):
        return None
    numbers = [*place.expressions, *function.expressions[1:]]
    if [number.is_int for number in numbers] != [True, True] or len(function.expressions) != 2:
        return None
    offset, parts = (min(_number(number), 1e9) for number in numbers)
    level = exp.Literal.number(offset / max(parts, 1))
    return exp.Anonymous(this="quantile", expressions=[function.expressions[0].copy(), level])


def _called(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Filter | exp.WithinGroup):
        node = node.this
    return node


def _number(node: exp.Expr) -> float:
    try:
        return int(node.name) if node.name.lstrip("-").isdigit() else float(node.name)
    except ValueError:
        refuse(node, "it is not a number. After an exponent, put a space before + or -")


def _refuse_unknown(node: exp.Expr) -> NoReturn:
    reasons = (reason for kinds, reason in _REFUSALS if isinstance(node, kinds))
    refuse(node, next(reasons, "it is not among the expressions in docs/sql.md"))
