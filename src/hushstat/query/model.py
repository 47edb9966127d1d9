"""One question, however it was asked: by flags, in Python or in SQL."""

from dataclasses import dataclass
from typing import Literal

from hushstat.query.expressions import Expression
from hushstat.query.relations import Relation

StatisticKind = Literal["count", "people", "sum", "mean", "mean_per_person", "std", "variance", "quantile"]


@dataclass(frozen=True)
class Statistic:
    """`value` is None for people and for a count of all rows; otherwise null values are left out."""

    kind: StatisticKind
    value: Expression | None = None
    quantile: float | None = None


@dataclass(frozen=True)
class Query:
    relation: Relation
    keys: tuple[Expression, ...]
    statistics: tuple[Statistic, ...]

    @property
    def values(self) -> tuple[Expression, ...]:
        """The distinct numbers that the statistics read, in order of first use."""
        return tuple(dict.fromkeys(s.value for s in self.statistics if s.value is not None))
