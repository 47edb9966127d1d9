"""Expressions in Python: `col("amount") * 1.2`, `col("day").year()`, `when(col("x") > 0).then("gain")`.

Each builds what the same words build in SQL, so a question is one entry in the ledger in either language.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import numpy as np

from hushstat.errors import InputError
from hushstat.query import dates, spellings
from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    Value,
    calculation,
    call,
    describe,
    joined,
    negative,
)
from hushstat.query.functions import FUNCTIONS, TO_THE_END
from hushstat.query.personal import personal
from hushstat.query.windows import TOTALS, Frame, Sort, Window

Operand: TypeAlias = "Term | Value | Decimal | np.generic"
Keys: TypeAlias = "Term | str | Sequence[Term | str]"

_RANKS = {"min": "rank", "dense": "dense_rank", "ordinal": "row_number"}


def _method(function: str) -> Callable[..., "Term"]:
    return lambda *operands: _applied(function, *operands)


class Term:
    """A value computed from one row. Text among its operands is a constant; a column is `col(name)`."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to the operators below

    def __init__(self, expression: Expression, name: str | None = None):
        self.expression, self._name = expression, name

    @property
    def name(self) -> str:
        """What its column is called in a result."""
        return self._name or describe(self.expression)

    def alias(self, name: str) -> "Term":
        return Term(self.expression, Column(name).name)

    def __repr__(self) -> str:
        return describe(self.expression) + (f" AS {self._name}" if self._name else "")

    def __bool__(self) -> NoReturn:
        raise InputError(
            "An expression is not true or false by itself. Write &, | and ~ for and, or and not, with each "
            "comparison in brackets: (col('a') > 1) & (col('a') < 5)."
        )

    def __add__(self, other: Operand) -> "Term":
        return _applied("add", self, other)

    def __radd__(self, other: Operand) -> "Term":
        return _applied("add", other, self)

    def __sub__(self, other: Operand) -> "Term":
        return _applied("sub", self, other)

    def __rsub__(self, other: Operand) -> "Term":
        return _applied("sub", other, self)

    def __mul__(self, other: Operand) -> "Term":
        return _applied("mul", self, other)

    def __rmul__(self, other: Operand) -> "Term":
        return _applied("mul", other, self)

    def __truediv__(self, other: Operand) -> "Term":
        return _applied("div", self, other)

    def __rtruediv__(self, other: Operand) -> "Term":
        return _applied("div", other, self)

    def __floordiv__(self, other: Operand) -> "Term":
        return (self / other).floor()

    def __rfloordiv__(self, other: Operand) -> "Term":
        return (lit(other) / self).floor()

    def __mod__(self, other: Operand) -> "Term":
        """As in SQL, the remainder has the sign of the left side."""
        return _applied("mod", self, other)

    def __rmod__(self, other: Operand) -> "Term":
        return _applied("mod", other, self)

    def __pow__(self, other: Operand) -> "Term":
        return _applied("power", self, other)

    def __rpow__(self, other: Operand) -> "Term":
        return _applied("power", other, self)

    def __neg__(self) -> "Term":
        return Term(negative(self.expression))

    def __eq__(self, other: Operand) -> "Term":  # type: ignore[override]
        return _applied("eq", self, _not_null(other))

    def __ne__(self, other: Operand) -> "Term":  # type: ignore[override]
        return _applied("ne", self, _not_null(other))

    def __lt__(self, other: Operand) -> "Term":
        return _applied("lt", self, other)

    def __le__(self, other: Operand) -> "Term":
        return _applied("le", self, other)

    def __gt__(self, other: Operand) -> "Term":
        return _applied("gt", self, other)

    def __ge__(self, other: Operand) -> "Term":
        return _applied("ge", self, other)

    def __and__(self, other: Operand) -> "Term":
        return Term(joined("and", self.expression, lit(other).expression))

    def __or__(self, other: Operand) -> "Term":
        return Term(joined("or", self.expression, lit(other).expression))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> "Term":
        return _applied("not", self)

    def is_not_null(self) -> "Term":
        return ~self.is_null()

    def is_in(self, values: Iterable[Operand]) -> "Term":
        return _applied("in", self, *_listed(values, "is_in(['a', 'b'])"))

    def between(self, low: Operand, high: Operand) -> "Term":
        """Both ends are included."""
        return (self >= low) & (self <= high)

    def null_if(self, value: Operand) -> "Term":
        return _applied("nullif", self, value)

    def bin(self, edges: Iterable[Operand]) -> "Term":
        """The label of the interval that holds the value, such as '[0, 50)'."""
        return _applied("bin", self, *_listed(edges, "bin([0, 50, 100])"))

    def round(self, digits: int = 0) -> "Term":
        return _applied("round", self, digits)

    def add_days(self, days: Operand) -> "Term":
        return _applied("add_days", self, days)

    def days_since(self, start: Operand) -> "Term":
        return _applied("days_between", start, self)

    def seconds_since(self, start: Operand) -> "Term":
        return _applied("seconds_between", start, self)

    def elapsed_since(self, start: Operand, unit: str) -> "Term":
        """Whole years, months, days or other units, as in an age."""
        return Term(dates.elapsed(dates.unit_of(unit), lit(start).expression, self.expression))

    def truncate(self, unit: str) -> "Term":
        """The start of its year, month, hour or other unit."""
        return Term(dates.truncated(dates.unit_of(unit), self.expression))

    def strftime(self, pattern: str) -> "Term":
        return Term(dates.formatted(self.expression, Literal(pattern)))

    def trunc(self, digits: int = 0) -> "Term":
        return Term(spellings.applied("trunc", self.expression, Literal(digits)))

    def like(self, pattern: str) -> "Term":
        return _applied("like", self, pattern)

    def starts_with(self, text: str) -> "Term":
        return _applied("starts_with", self, text)

    def ends_with(self, text: str) -> "Term":
        return _applied("ends_with", self, text)

    def contains(self, text: str) -> "Term":
        return _applied("contains", self, text)

    def substring(self, start: int, length: int = TO_THE_END) -> "Term":
        """The first character is number 1."""
        return _applied("substring", self, start, length)

    def left(self, length: int) -> "Term":
        return self.substring(1, length)

    def right(self, length: int) -> "Term":
        return _applied("right", self, length)

    def replace(self, old: str, new: str) -> "Term":
        return _applied("replace", self, old, new)

    def split_part(self, separator: str, position: int) -> "Term":
        return _applied("split_part", self, separator, position)

    def concat(self, *others: Operand) -> "Term":
        """Null if any part is, as with || in SQL."""
        result = self
        for other in others:
            result = _applied("concat", result, other)
        return result

    # Exact aggregates of one person's rows, beside sum, mean, min, max, count and count_distinct.

    def any(self) -> "Term":
        return _personal("bool_or", self)

    def all(self) -> "Term":
        return _personal("bool_and", self)

    def std(self) -> "Term":
        """Of a sample, as STDDEV is in a subquery."""
        return _personal("stddev_samp", self)

    def variance(self) -> "Term":
        return _personal("var_samp", self)

    def median(self) -> "Term":
        return self.quantile(0.5)

    def quantile(self, level: float) -> "Term":
        if not 0 < level < 1:
            raise InputError(f"A quantile must lie between 0 and 1, such as 0.9, not {level}.")
        return _personal("quantile", self, level)

    def max_by(self, other: "Term | str") -> "Term":
        """Its value in the row where `other` is largest."""
        return _personal("max_by", self, Term(as_expression(other)))

    def min_by(self, other: "Term | str") -> "Term":
        return _personal("min_by", self, Term(as_expression(other)))

    # Windows

    def rank(self, method: str = "min", *, descending: bool = False) -> "Term":
        """Ties share the lowest rank. With "dense" no rank is skipped, and with "ordinal" none is shared."""
        if method not in _RANKS:
            raise InputError(f"A rank's method is one of {', '.join(_RANKS)}, not {method!r:.40}.")
        return Term(Window(_RANKS[method], order=(Sort(self.expression, descending),)).expression())

    def lag(self, rows: int = 1, default: Operand = None) -> "Term":
        return Term(Window("lag", (self.expression, Literal(rows), lit(default).expression)).expression())

    def lead(self, rows: int = 1, default: Operand = None) -> "Term":
        return Term(Window("lead", (self.expression, Literal(rows), lit(default).expression)).expression())

    def over(
        self,
        *partition: Keys,
        order_by: Keys = (),
        descending: bool = False,
        rows: tuple[int | None, int | None] | None = None,
    ) -> "Term":
        """Makes a window of an aggregate, a rank, a lag or a lead. With `order_by`, an aggregate runs on.

        `rows` is the first and the last row that each sees, such as (-6, 0). None is the partition's end.
        """
        match self.expression:
            case Call("over"):
                window = Window.of(self.expression)
            case Call(function, arguments) if function in (*TOTALS, "min", "max"):
                window = Window(function, arguments)
            case _:
                raise InputError("over(...) follows sum, mean, count, min, max, rank, lag or lead.")
        order = (*window.order, *(Sort(key, descending) for key in _keys(order_by)))
        frame = Frame() if rows is None else Frame(*rows, peers=False)
        keys = tuple(key for part in partition for key in _keys(part))
        return Term(replace(window, partition=keys, order=order, frame=frame).expression())

    def __abs__(self) -> "Term":
        return _applied("abs", self)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., "Term"]: ...


# The other functions of the table are methods too, with the same arguments in the same order.
for _function in FUNCTIONS.values():
    if _function.python_name and not hasattr(Term, _function.python_name):
        setattr(Term, _function.python_name, _method(_function.name))


class When:
    """A condition that waits for its result."""

    def __init__(self, parts: tuple[Operand, ...]):
        self._parts = parts

    def then(self, result: Operand) -> "Then":
        return Then((*self._parts, result))


class Then(Term):
    """Null where no condition holds, unless `otherwise` follows."""

    def __init__(self, parts: tuple[Operand, ...]):
        super().__init__(_applied("case", *parts, None).expression)
        self._parts = parts

    def when(self, condition: "Term | str") -> When:
        return When((*self._parts, Term(as_expression(condition))))

    def otherwise(self, result: Operand) -> Term:
        return _applied("case", *self._parts, result)


def col(name: str, table: str | None = None) -> Term:
    """`table` is needed only where two joined tables have a column of this name."""
    return Term(Column(name, table))


def lit(value: Operand) -> Term:
    """A constant: a number, text, a date or time, true or false, or None."""
    if isinstance(value, Term):
        return value
    if isinstance(value, When):
        raise InputError("when(...) needs a result: write when(...).then(...).")
    if isinstance(value, np.datetime64):
        value = value if value.dtype == "datetime64[D]" else value.astype("datetime64[us]")
    plain = value.item() if isinstance(value, np.generic) else value
    return Term(Literal(float(plain) if isinstance(plain, Decimal) else plain))


def when(condition: Term | str) -> When:
    return When((Term(as_expression(condition)),))


def row_count() -> Term:
    """COUNT(*) of one person's rows, for a subquery grouped by the person."""
    return _applied("count", 1)


def as_expression(value: Term | Expression | str) -> Expression:
    """Text is the name of a column."""
    if isinstance(value, str):
        return Column(value)
    if isinstance(value, Expression):
        return value
    if not isinstance(value, Term | When):
        raise InputError(
            f"Give a column's name or an expression such as col('x'), not a {type(value).__name__}."
        )
    return lit(value).expression


def _applied(function: str, *operands: Operand) -> Term:
    arguments = [lit(operand).expression for operand in operands]
    return Term(calculation(function, *arguments) if len(arguments) == 2 else call(function, *arguments))


def _personal(name: str, *operands: Operand) -> Term:
    """Any window in it is given its partition by `per_person`."""
    return Term(personal(name, (), *(lit(operand).expression for operand in operands)))


def _keys(keys: Keys) -> list[Expression]:
    return [as_expression(key) for key in ([keys] if isinstance(keys, Term | str) else keys)]


def _not_null(operand: Operand) -> Operand:
    if operand is None:
        raise InputError("Nothing is equal or unequal to None. Write is_null() or is_not_null().")
    return operand


def _listed(values: Iterable[Operand], example: str) -> Iterable[Operand]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"A list is needed here, as in {example}.")
    return values
