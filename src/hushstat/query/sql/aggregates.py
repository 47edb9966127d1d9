"""SQL's aggregates: as statistics across people, or as exact figures within one person."""

from dataclasses import dataclass

from sqlglot import exp

from hushstat.query.expressions import Expression, Literal, call
from hushstat.query.model import Statistic, StatisticKind
from hushstat.query.sql.syntax import refuse

_STATISTICS: dict[str, StatisticKind] = {
    "sum": "sum",
    **dict.fromkeys(("avg", "mean"), "mean"),
    **dict.fromkeys(("stddev", "stddev_samp", "stddev_pop", "std"), "std"),
    **dict.fromkeys(("variance", "var_samp", "var_pop"), "variance"),
    "median": "quantile",
}
QUANTILES = frozenset(
    {"quantile", "quantile_cont", "quantile_disc", "approx_quantile"}
    | {"percentile", "percentile_cont", "percentile_disc", "percentile_approx", "approx_percentile"}
)
NAMES = frozenset({*_STATISTICS, *QUANTILES, "count", "count_if", "min", "max"})
EVERY_ROW = Literal(1)


@dataclass(frozen=True)
class Aggregate:
    """As it was written. COUNT(*) has the value EVERY_ROW; `condition` is that of FILTER (WHERE ...)."""

    node: exp.Expr
    name: str
    value: Expression
    distinct: bool = False
    quantile: float | None = None
    condition: Expression | None = None

    @property
    def filtered(self) -> Expression:
        return (
            self.value if self.condition is None else call("case", self.condition, self.value, Literal(None))
        )

    def statistic(self, *, of_person: bool) -> Statistic:
        if self.name in ("min", "max"):
            share = 0.01 if self.name == "min" else 0.99
            refuse(self.node, f"an extreme is one person's value. Write QUANTILE(x, {share})")
        if self.distinct and not (self.name == "count" and of_person):
            refuse(
                self.node,
                "across people, DISTINCT can only count the person column, spelled as you declared it. GROUP "
                "BY another column to see its common values",
            )
        if self.name != "count":
            return Statistic(_STATISTICS.get(self.name, "quantile"), self.filtered, self.quantile)
        if self.distinct and self.condition is not None:
            refuse(self.node, "people cannot be counted with FILTER. Put the condition in WHERE or GROUP BY")
        if self.condition is None and (of_person or self.value == EVERY_ROW):
            return Statistic("people" if self.distinct else "count")
        return Statistic("count", call("present", self.filtered))

    def within_person(self) -> Expression:
        name = "avg" if self.name == "mean" else self.name
        if name not in ("count", "sum", "avg", "min", "max") or (self.distinct and name != "count"):
            refuse(self.node, "a subquery has COUNT, COUNT(DISTINCT x), SUM, AVG, MIN and MAX")
        return call("count_distinct" if self.distinct else name, self.filtered)
