"""Columns that stand for something else while a SELECT is read. No query can name their tables."""

from hushstat.query.expressions import Column, Expression, columns_in

AGGREGATES = "\0aggregates"
_OUTSIDE = "\0outside "  # followed by the table as the query wrote it


def is_reference(column: Column) -> bool:
    """Whether it stands for something other than a column of this SELECT's tables."""
    return (column.table or "").startswith("\0")


def is_outside(column: Column) -> bool:
    return (column.table or "").startswith(_OUTSIDE)


def from_outside(column: Column) -> Column:
    """A column of the query around a subquery, as the subquery holds it."""
    return Column(column.name, _OUTSIDE + (column.table or ""))


def as_outside(column: Column) -> Column:
    return Column(column.name, (column.table or "").removeprefix(_OUTSIDE) or None)


def is_aggregated(expression: Expression) -> bool:
    return any(column.table == AGGREGATES for column in columns_in(expression))
