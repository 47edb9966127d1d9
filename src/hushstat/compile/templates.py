"""Aggregation SQL is written once as text with no user's words in it, and SQLGlot ports it to each engine."""

from collections.abc import Iterable

from sqlglot import exp, parse_one


def statement(text: str, **sources: exp.Query) -> exp.Select:
    """Parse `text`, and put each query of `sources` where a table of its name stands."""
    select = parse_one(text, read="duckdb", into=exp.Select)
    for table in list(select.find_all(exp.Table)):
        table.replace(sources[table.name].subquery(table.alias_or_name))
    return select


def verbatim(text: str, columns: Iterable[str], source: exp.Query) -> exp.Select:
    """For DuckDB, whose dialect `text` is in already. Parsing it would be a fifth of a small job's time."""
    select = exp.Select(expressions=[exp.Star() if name == "*" else exp.column(name) for name in columns])
    written = exp.Subquery(this=exp.Var(this=text), alias=exp.TableAlias(this=exp.to_identifier("written")))
    return select.from_(written, copy=False).with_("source", source.copy(), materialized=False, copy=False)


def hashed(value: str, dialect: str) -> str:
    """An integer that follows from the value alone, with no pattern in its last bits."""
    return {"duckdb": "HASH({})", "spark": "XXHASH64({})", "postgres": "HASHTEXT(CAST({} AS TEXT))"}[
        dialect
    ].format(value)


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
