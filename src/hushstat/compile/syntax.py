"""Small pieces of SQL that mean the same on DuckDB, Spark and PostgreSQL, and cannot fail on a value.

Functions are built as anonymous calls, so that SQLGlot prints them as they stand.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from sqlglot import exp

Sql: TypeAlias = exp.Expr

# Tabs, line ends and Unicode's space separators.
SPACES = "\t\n\r \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def node(value: Sql | str | float) -> Sql:
    return value.copy() if isinstance(value, exp.Expr) else exp.convert(value)


def call(name: str, *arguments: Sql | str | float) -> Sql:
    return exp.Anonymous(this=name, expressions=[node(argument) for argument in arguments])


def case(*branches: tuple[Sql, Sql | str | float], default: Sql | str | float | None = None) -> Sql:
    ifs = [exp.If(this=node(condition), true=node(value)) for condition, value in branches]
    return exp.Case(ifs=ifs, default=None if default is None else node(default))


def cast(value: Sql | str | float, to: str) -> Sql:
    return exp.Cast(this=node(value), to=exp.DataType.build(to))


def try_cast(value: Sql, to: str, dialect: str) -> Sql:
    """PostgreSQL has none: there the value must already be null unless it can be cast."""
    if dialect == "postgres":  # which casts a bare constant even in a branch that is never taken
        return cast(cast(value, "TEXT"), to)
    return exp.TryCast(this=node(value), to=exp.DataType.build(to), safe=True)


def is_null(value: Sql) -> Sql:
    return value.is_(exp.null())


def matches(text: Sql, pattern: str, dialect: str) -> Sql:
    """Whether all of the text matches. Patterns keep to what RE2, Java and PostgreSQL share."""
    name = "regexp_matches" if dialect == "duckdb" else "regexp_like"
    return call(name, text, _whole(f"(?:{pattern})", dialect))


def if_matches(text: Sql, pattern: str, dialect: str) -> Sql:
    """The text, evaluated once, if all of it matches; otherwise something that `try_cast` makes null."""
    whole = _whole(f"({pattern})", dialect)
    return call("substring", text, whole) if dialect == "postgres" else call("regexp_extract", text, whole, 1)


def rewrite(text: Sql, pattern: str, template: str, dialect: str) -> Sql:
    """Rearranges a text that matches. The template names groups as $1."""
    template = template if dialect == "spark" else template.replace("$", "\\")
    return call("regexp_replace", text, _whole(pattern, dialect), template)


def trimmed(text: Sql, dialect: str, *, blank_is_null: bool = False) -> Sql:
    """Trimming a list of characters is several times slower than a look at both ends."""
    if dialect == "spark":  # where taking a character out of a text is slow too
        is_ascii = call("octet_length", text).eq(call("length", text))
        ends = (call("endswith", text, space).not_() for space in SPACES if space.isascii())
        is_bare = exp.and_(node(text) >= "!", is_ascii, *ends)
    else:
        last = call("array_extract", text, -1) if dialect == "duckdb" else call("right", text, 1)
        is_bare = exp.and_(*(call("ascii", end).between(ord("!"), ord("~")) for end in (text, last)))
    cut = call("trim" if dialect == "duckdb" else "btrim", text, SPACES)
    return case((is_bare, text), default=call("nullif", cut, "") if blank_is_null else cut)


def arranged(query: exp.Query, arrange: Callable[[exp.Select, list[str]], exp.Select]) -> exp.Query:
    """Where a query groups by the person and more, `arrange` may move its rows about first, for speed."""
    keys = [key.name for key in query.args["group"].expressions] if query.args.get("group") else []
    if "person" not in keys or len(keys) == 1:
        return query
    query = query.copy()
    rows = query.args["from_"].this
    rows.replace(arrange(exp.select("*").from_(rows.copy()), keys).subquery(rows.alias_or_name, copy=False))
    return query


def literally(text: str) -> str:
    """A pattern for exactly this text."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def _whole(pattern: str, dialect: str) -> str:
    # Java's $ also matches before a last line break.
    return f"^{pattern}" + (r"\z" if dialect == "spark" else "$")
