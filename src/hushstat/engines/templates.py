"""Aggregation SQL is written once as text with no user's words in it, and SQLGlot ports it to each engine."""

from sqlglot import exp, parse_one


def statement(text: str, **sources: exp.Query) -> exp.Select:
    """Parse `text`, and put each query of `sources` where a table of its name stands."""
    select = parse_one(text, read="duckdb", into=exp.Select)
    for table in list(select.find_all(exp.Table)):
        table.replace(sources[table.name].subquery(table.alias_or_name))
    return select


def double(value: float) -> str:
    """Quoted, because engines read a bare 0.1 as a decimal and round it again."""
    return f"CAST('{float(value)!r}' AS DOUBLE)"


def clamped(value: str, low: float, high: float) -> str:
    """For a value that is never null: LEAST and GREATEST pass over nulls."""
    return f"LEAST(GREATEST({value}, {double(low)}), {double(high)})"


def whole(value: str) -> str:
    return f"CAST(FLOOR({value}) AS BIGINT)"


def wide(integer: str, dialect: str) -> str:
    """An integer whose SUM cannot wrap. DuckDB and PostgreSQL widen sums themselves."""
    return f"CAST({integer} AS DECIMAL(28, 0))" if dialect == "spark" else integer
