"""What every statistic says about itself."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeAlias

from hushstat.estimate.figures import Figure, Floats
from hushstat.measure.needs import Need
from hushstat.query.expressions import describe
from hushstat.query.model import Query, Statistic
from hushstat.records import record
from hushstat.statistics.estimates import Estimates

# Adds up a number for each row, passing over NaN, in each set of rows that a figure is wanted for.
Total: TypeAlias = Callable[[Floats], Floats]


@record
class Estimand(ABC):
    """One statistic of one query: what it needs measured, its estimate, its exact value and its words."""

    asked: Statistic
    query: Query

    words: ClassVar[str]  # with {} for each value that it reads
    is_total: ClassVar[bool] = False  # the figures of groups add up
    counts: ClassVar[bool] = False  # it is a whole number, and never more than the number of rows
    ignores_shifts: ClassVar[bool] = False  # adding a constant to a value leaves it as it is

    @property
    def values(self) -> tuple[int, ...]:
        """The positions of what it reads among the query's values."""
        return tuple(map(self.query.values.index, self.asked.values))

    @property
    def value(self) -> int:
        return self.values[0]

    @property
    def title(self) -> str:
        return self.words.format(*map(describe, self.asked.values))

    @abstractmethod
    def needs(self) -> list[Need]: ...

    @abstractmethod
    def estimate(self, found: Estimates) -> Figure:
        """Within what it can be, but not yet rounded."""

    @abstractmethod
    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        """Without privacy, for the owner's eyes. `values` are NaN where they are missing."""

    def span(self, found: Estimates) -> float:
        """How far apart its figures could be. An interval that nearly fills this says nothing."""
        return math.inf

    def rounded(self, figure: Figure) -> Figure:
        return figure.rounded(whole=self.counts)
