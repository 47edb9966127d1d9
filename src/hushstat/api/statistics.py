"""The statistics that `agg` takes. Each reads a column's name or an expression made with `col`."""

from dataclasses import field
from numbers import Real

from hushstat.api.terms import Written, formula, named
from hushstat.errors import InputError
from hushstat.query.builder import Term
from hushstat.query.expressions import CONDITIONS, Column, call, describe, is_call
from hushstat.query.model import Statistic, people_where
from hushstat.records import record


@record
class Measure(Column):
    """Stands for a statistic in arithmetic, such as `sum("x") / count()`."""

    statistic: Statistic = field(kw_only=True)


class Asked(Term):
    def __init__(self, statistic: Statistic, name: str):
        super().__init__(Measure(statistic.name, statistic=statistic), name)
        self.statistic = statistic


def asked(kind: str, value: Written | None = None, level: float | None = None) -> Asked:
    expression = None if value is None else named(value)[1]
    if kind in ("count", "distinct") and expression is not None:
        expression = call("present", expression)  # so that text can be counted too
    statistic = Statistic(kind, expression, level)
    return Asked(statistic, statistic.name)


def count(value: Written | None = None) -> Asked:
    """The number of rows, or of those where `value` is not missing."""
    return asked("count", value)


def people(where: Written | None = None) -> Asked:
    """The number of different people, or of those with a row in the group that meets a condition."""
    if where is None:
        return asked("people")
    statistic = people_where(formula(where))
    return Asked(statistic, statistic.name)


def sum(value: Written) -> Asked:
    return asked("sum", value)


def mean(value: Written) -> Asked:
    """The mean over rows."""
    return asked("mean", value)


def mean_per_person(value: Written) -> Asked:
    """The mean, over the people in a group, of each one's total there."""
    return asked("mean_per_person", value)


def std(value: Written) -> Asked:
    """The standard deviation over rows, of the population."""
    return asked("std", value)


def variance(value: Written) -> Asked:
    """The variance over rows, of the population."""
    return asked("variance", value)


def share(condition: Written) -> Asked:
    """The share of rows that meet a condition, among those for which it is true or false."""
    test = formula(condition)
    value = test if is_call(test, *CONDITIONS) else call("to_boolean", test)
    return Asked(Statistic("mean", value), f"share_{describe(test)}")


def distinct(value: Written) -> Asked:
    """The number of different values, not counting a missing one."""
    return asked("distinct", value)


def of_two(kind: str, y: Written, x: Written) -> Asked:
    statistic = Statistic(kind, call("paired", named(y)[1], named(x)[1]))
    return Asked(statistic, statistic.name)


def covariance(y: Written, x: Written) -> Asked:
    """The covariance, of the population, over the rows that have both values."""
    return of_two("covariance", y, x)


def correlation(y: Written, x: Written) -> Asked:
    """Pearson's correlation over the rows that have both values."""
    return of_two("correlation", y, x)


def regression(y: Written, x: Written) -> tuple[Asked, Asked]:
    """The slope and the intercept of the least-squares line of `y` on `x`."""
    return of_two("slope", y, x), of_two("intercept", y, x)


def median(value: Written) -> Asked:
    return quantile(value, 0.5)


def quantile(value: Written, level: float) -> Asked:
    """The value that the share `level` of rows does not exceed."""
    if not isinstance(level, Real):
        raise InputError(f"A quantile must be a number between 0 and 1, such as 0.9, not {level!r:.40}.")
    return asked("quantile", value, float(level))
