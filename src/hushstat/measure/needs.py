"""What a statistic can ask to have measured. A value is known by its position in `Query.values`."""

from dataclasses import field
from typing import TypeAlias

from hushstat.records import record


@record
class Product:
    """In each row, the product of two values' distances from their centres, which are chosen privately."""

    first: int
    second: int


Value: TypeAlias = int | Product


@record
class Count:
    """Of rows: all of them, or those that have the value."""

    value: Value | None = None


@record
class People:
    """The number of different people: all of them, or those with a row that has the value."""

    value: int | None = None


@record
class Sum:
    value: Value


@record
class Mean:
    """A value's sum divided by a count."""

    value: Value
    per: Count | People
    is_aside: bool = field(default=False, compare=False)  # it only corrects another figure


@record
class Quantile:
    value: int
    level: float


@record
class Distinct:
    """The number of different values behind `present(x)`."""

    value: int


Quantity: TypeAlias = Count | People | Sum | Distinct
Need: TypeAlias = Quantity | Mean | Quantile
ALL_ROWS, PEOPLE = Count(), People()


def mean_of(value: Value, *, is_aside: bool = False) -> Mean:
    """Over the rows that have the value."""
    return Mean(value, Count(value), is_aside)
