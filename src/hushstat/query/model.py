"""One question, however it was asked: by flags, in Python or in SQL."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from hushstat.errors import InputError
from hushstat.query.expressions import CONDITIONS, Call, Expression, Literal, call, describe, is_call
from hushstat.query.relations import Relation, is_public, require_single_row
from hushstat.records import record

MAX_KEYS = 32
MAX_STATISTICS = 200
WRAPPERS = ("present", "paired")  # put around a value by COUNT(x), and by a statistic of two values


@record
class Statistic:
    """A statistic as it is asked for. Its `kind` names the class in `hushstat.statistics` that answers it.

    `value` is None for a count of all people or all rows; otherwise null values are left out. A statistic
    of two values has them as `paired(y, x)`.
    """

    kind: str
    value: Expression | None = None
    quantile: float | None = None

    def __post_init__(self) -> None:
        if self.value is not None:
            require_single_row(self.value, "A statistic")
        elif self.kind not in ("count", "people"):
            raise InputError(f"The statistic {self.kind} needs a column.")
        if self.kind == "quantile" and not (self.quantile is not None and 0 < self.quantile < 1):
            raise InputError(f"A quantile must lie between 0 and 1, such as 0.9, not {self.quantile}.")

    @property
    def values(self) -> tuple[Expression, ...]:
        match self.value:
            case Call("paired", (first, second)):
                return self.value, call("paired", second, first)
        return () if self.value is None else (self.value,)

    @property
    def name(self) -> str:
        """The default name of its column in a result."""
        prefix: str = self.kind
        if self.quantile is not None:
            prefix = "median" if self.quantile == 0.5 else f"q{self.quantile * 100:.10g}"
        return "_".join([prefix, *map(describe, self.values)])

    @property
    def label(self) -> str:
        """Its name in a receipt, where the mean of a condition is called a share."""
        is_share = self.kind == "mean" and self.value is not None and is_call(self.value, *CONDITIONS)
        return self.name.replace("mean", "share", 1) if is_share else self.name


def people_where(condition: Expression) -> Statistic:
    return Statistic("people", call("present", call("case", condition, Literal(True), Literal(None))))


@record
class Query:
    relation: Relation
    keys: tuple[Expression, ...]
    statistics: tuple[Statistic, ...]
    is_shared: bool = False  # it only gathers what several tables read, so it may be wider than any one
    weight: Expression | None = None  # how many rows each row stands for

    def __post_init__(self) -> None:
        if is_public(self.relation):
            raise InputError("This query reads only public tables. Ask about a private one.")
        if not self.is_shared and (len(self.keys) > MAX_KEYS or len(self.statistics) > MAX_STATISTICS):
            raise InputError(f"A query may have {MAX_KEYS} keys and {MAX_STATISTICS} statistics. Split it.")
        for key in self.keys:
            require_single_row(key, "GROUP BY")

    def over(self, relation: Relation, reworded: Callable[[Expression], Expression]) -> "Query":
        """The same question of another relation, with each of its expressions in that one's words."""
        return replace(
            self,
            relation=relation,
            keys=tuple(map(reworded, self.keys)),
            statistics=tuple(replace(s, value=s.value and reworded(s.value)) for s in self.statistics),
            weight=self.weight and reworded(self.weight),
        )

    @cached_property
    def values(self) -> tuple[Expression, ...]:
        """The distinct numbers that the statistics read, in order of first use; and last, any weight."""
        read = dict.fromkeys(value for s in self.statistics for value in s.values)
        return (*read, self.weight) if self.weight else tuple(read)
