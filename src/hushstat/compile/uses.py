"""What a query does with its text, noted while it is compiled, so that opening can check those columns."""

from dataclasses import dataclass, field
from enum import Enum

from hushstat.compile.terms import Term
from hushstat.kinds import Kind
from hushstat.query.expressions import Expression
from hushstat.query.roles import Roles


class Ordered(Enum):
    """How text of no known role is read or put in order, value by value."""

    AS_VALUES = "as a number or a date"
    IF_POSSIBLE = "as a number or a date, or else by its letters"
    AS_TIMES = "as a time of day, with or without a date"
    BY_LETTERS = "by its letters"


@dataclass
class Uses:
    ordered: list[tuple[Term, Ordered]] = field(default_factory=list)
    parsed: dict[tuple[Term, Kind], Expression] = field(default_factory=dict)  # text that the query has made
    keys: list[Term] = field(default_factory=list)  # by which rows are grouped, partitioned or counted
    equal: list[list[Term]] = field(default_factory=list)  # the text operands of each =, <> and IN
    numbers_told_apart: list[Term] = field(default_factory=list)  # as keys, as text, or by = with a column
    roles: list[Roles] = field(default_factory=list)  # of each scope, with the kinds that it decided
