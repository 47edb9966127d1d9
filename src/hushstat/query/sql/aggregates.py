"""SQL's aggregates: as statistics across people, as exact figures within one person, or over results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from hushstat.query.expressions import Call, Expression, Literal, call, describe, joined
from hushstat.query.model import Statistic, people_where
from hushstat.query.personal import PERSONAL, personal
from hushstat.query.sql.syntax import only, refuse
from hushstat.query.windows import SUMMARIES, TOTALS, Window

_SYNONYMS = {
    "mean": "avg",
    "countif": "count_if",
    **dict.fromkeys(("stddev", "std", "stdev"), "stddev_samp"),
    **dict.fromkeys(("variance", "var", "variance_samp"), "var_samp"),
    "stdevp": "stddev_pop",
    **dict.fromkeys(("variance_pop", "varp"), "var_pop"),
    **dict.fromkeys(("quantile_cont", "percentile", "percentile_cont"), "quantile"),
    **dict.fromkeys(("approx_quantile", "approx_percentile", "percentile_approx"), "quantile"),
    "percentile_disc": "quantile_disc",
    **dict.fromkeys(("logical_or", "boolor_agg"), "bool_or"),
    **dict.fromkeys(("logical_and", "booland_agg", "every"), "bool_and"),
    **dict.fromkeys(("arg_max", "argmax"), "max_by"),
    **dict.fromkeys(("arg_min", "argmin"), "min_by"),
}
_STATISTICS = {
    "sum": "sum",
    "avg": "mean",
    **dict.fromkeys(("stddev_samp", "stddev_pop"), "std"),
    **dict.fromkeys(("var_samp", "var_pop"), "variance"),
    **dict.fromkeys(("quantile", "quantile_disc"), "quantile"),
}
_OF_TWO = {
    **dict.fromkeys(("covar_pop", "covar_samp"), "covariance"),
    "corr": "correlation",
    "regr_slope": "slope",
    "regr_intercept": "intercept",
}
_PAIRS = ("max_by", "min_by")  # these read two values too
_ONE_PERSONS = {
    "min": "an extreme is one person's value. Write QUANTILE(x, 0.01)",
    "max": "an extreme is one person's value. Write QUANTILE(x, 0.99)",
    **dict.fromkeys(("any_value", *_PAIRS), "it is one person's value. Add the column to GROUP BY"),
    **dict.fromkeys(("bool_or", "bool_and"), "one person can decide it. Write COUNT_IF(test)"),
}
NAMES = frozenset(
    {
        *_SYNONYMS,
        *_STATISTICS,
        *_OF_TWO,
        *_ONE_PERSONS,
        "count",
        "count_if",
        "median",
        "approx_count_distinct",
    }
)
EVERY_ROW = Literal(1)


@dataclass(frozen=True, eq=False)
class Aggregate:
    """As it was written. COUNT(*) has the value EVERY_ROW; `condition` is that of FILTER (WHERE ...)."""

    node: exp.Expr
    name: str
    value: Expression
    distinct: bool = False
    quantile: float | None = None
    condition: Expression | None = None
    second: Expression | None = None

    @property
    def form(self) -> tuple[object, ...]:
        """Two aggregates of one form are the same if what they read is."""
        return self.name, self.distinct, self.quantile, self.condition is None

    @property
    def reads(self) -> list[Expression]:
        return [part for part in (self.value, self.second, self.condition) if part is not None]

    @property
    def filtered(self) -> Expression:
        return self._where_kept(self.value)

    def _where_kept(self, value: Expression) -> Expression:
        return value if self.condition is None else call("case", self.condition, value, Literal(None))

    @property
    def default_name(self) -> str:
        if self.name in _OF_TWO:
            return "_".join([_OF_TWO[self.name], *map(describe, self.reads[:2])])
        name = _STATISTICS.get(self.name, self.name)
        return name if self.value == EVERY_ROW else f"{name}_{describe(self.value)}"

    def statistic(self, is_person: Callable[[Expression], bool]) -> Statistic:
        of_person = is_person(self.value)
        if self.name in _ONE_PERSONS:
            refuse(self.node, _ONE_PERSONS[self.name])
        if self.distinct and self.name == "count" and (test := _test_on_person(self.filtered, is_person)):
            return people_where(test)
        if self.distinct and self.name != "count":
            refuse(self.node, "across people, DISTINCT goes only with COUNT, SUM and AVG")
        if self.distinct and not of_person:
            return Statistic("distinct", call("present", self.filtered))
        if self.name in _OF_TWO and self.second:
            return Statistic(_OF_TWO[self.name], call("paired", self.filtered, self.second))
        if self.name != "count":
            return Statistic(_STATISTICS[self.name], self.filtered, self.quantile)
        if self.condition is None and (of_person or self.value == EVERY_ROW):
            return Statistic("people" if self.distinct else "count")
        return Statistic("count", call("present", self.filtered))

    def within_person(self, keys: Sequence[Expression]) -> Expression:
        """`keys` are those of the GROUP BY, which has the person among them."""
        if self.name not in PERSONAL or (
            self.distinct and self.name not in ("count", "sum", "avg", "min", "max")
        ):
            refuse(self.node, "it is not among the aggregates of one person's rows in docs/sql.md")
        other = self._where_kept(self.second) if self.second else self.quantile and Literal(self.quantile)
        name = f"{self.name}_distinct" if self.distinct and self.name not in ("min", "max") else self.name
        return personal(name, keys, self.filtered, *([other] if other else []))

    def as_window(self) -> Window:
        """Without its partition, order and frame."""
        if self.name in ("bool_or", "bool_and"):
            extreme = "max" if self.name == "bool_or" else "min"
            return replace(self, name=extreme, value=call("to_boolean", self.value)).as_window()
        name = f"{self.name}_distinct" if self.distinct else self.name
        if name not in (*TOTALS, *SUMMARIES, "min", "max"):
            refuse(self.node, "it is not among the windows and aggregates of results in docs/sql.md")
        return Window(name, (self.filtered, *([Literal(self.quantile)] if self.quantile else [])))

    def over_results(self, keys: Sequence[Expression]) -> tuple[Window, Expression]:
        """With what its first argument stands for, which may hold windows itself."""
        if self.name not in (*_PAIRS, "any_value"):
            window = self.as_window()
            return window, window.arguments[0]
        picked = self.within_person(keys)  # the same steps serve any group of rows
        assert isinstance(picked, Call)
        return Window("min", (self.value,)), picked.arguments[0]


def _test_on_person(value: Expression, is_person: Callable[[Expression], bool]) -> Expression | None:
    """The condition under which a CASE gives the person, if it gives nothing else."""
    if not isinstance(value, Call) or value.function != "case":
        return None
    parts = list(value.arguments)
    for i in (*range(1, len(parts), 2), -1):
        if parts[i] != Literal(None):
            if not (test := Literal(True) if is_person(parts[i]) else _test_on_person(parts[i], is_person)):
                return None
            parts[i] = test
    return parts[0] if parts[1:] == [Literal(True), Literal(None)] else call("case", *parts)


def read(whole: exp.Expr, expression: Callable[[exp.Expr], Expression]) -> Aggregate:
    function, condition, order = whole, None, None
    if isinstance(function, exp.Filter):
        function, condition = function.this, expression(function.expression.this)
    if isinstance(function, exp.WithinGroup):
        function, order = function.this, function.expression
    written = function.name.lower()
    name, arguments, descending = _SYNONYMS.get(written, written), list(function.expressions), False
    if distinct := len(arguments) == 1 and isinstance(arguments[0], exp.Distinct):
        only(arguments[0], "expressions")
        arguments = list(arguments[0].expressions)
    if order is not None:
        arguments[:0] = [ordered.this for ordered in order.expressions]
        descending = any(ordered.args.get("desc") for ordered in order.expressions)
    if name == "count" and not distinct and all(isinstance(a, exp.Star) for a in arguments[:1]):
        for star in arguments[:1]:
            only(star)
        arguments[:1] = [exp.Literal.number(1)]
    is_quantile = name.startswith("quantile")
    if len(arguments) != 1 + (is_quantile or name in (*_PAIRS, *_OF_TWO)) or (
        order is not None and not is_quantile
    ):
        shape = "x, 0.9" if is_quantile else "x, y" if name in _PAIRS else "y, x" if name in _OF_TWO else "x"
        refuse(whole, f"write {written.upper()}({shape})")
    value, *others = map(expression, arguments)
    if is_quantile:
        (share,) = others
        if not isinstance(share, Literal) or not isinstance(share.value, float) or not 0 < share.value < 1:
            refuse(whole, "the quantile must be a number between 0 and 1, such as 0.9")
        return Aggregate(
            whole, name, value, distinct, round(1 - share.value, 15) if descending else share.value, condition
        )
    if name == "median":
        return Aggregate(whole, "quantile", value, distinct, 0.5, condition)
    if name == "count_if":
        name, value, condition = "count", EVERY_ROW, joined("and", value, *filter(None, [condition]))
    if name == "approx_count_distinct":
        name, distinct = "count", True
    return Aggregate(whole, name, value, distinct, None, condition, *others)
