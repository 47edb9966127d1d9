"""SQL text as our own query. No text is passed on to an engine: what is not understood is refused."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import NamedTuple

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query.expressions import Expression
from hushstat.query.model import Query
from hushstat.query.names import Columns
from hushstat.query.presentation import Presentation
from hushstat.query.relations import Table
from hushstat.query.sql.catalogue import Catalogue
from hushstat.query.sql.expressions import Reader
from hushstat.query.sql.results import ReadPublic, Results
from hushstat.query.sql.syntax import TOO_DEEP, parse_expression, parse_select


class Statement(NamedTuple):
    """`query` is that of the presentation's first part. Most statements have no other."""

    query: Query
    presentation: Presentation

    @property
    def key_names(self) -> list[str]:
        """What each key is called, as in a table of public groups, even if it is not selected."""
        return list(self.presentation.parts[0].key_names)


def read_expression(text: str) -> Expression:
    """An expression over one row."""
    with _shallow():
        return Reader().read(parse_expression(text))


def read_select(
    text: str,
    tables: Mapping[str, Table],
    columns: Columns | None = None,
    *,
    several: bool = False,
    read_public: ReadPublic | None = None,
) -> Statement:
    """`tables` go by their names in the text. `columns`, by `Table.name`, lets names be checked at once.

    `several` says that the caller can measure several parts together. With `read_public`, public tables
    can be joined to results.
    """
    with _shallow():
        results = Results(columns, read_public)
        result = Catalogue({name.casefold(): t for name, t in tables.items()}, results).result(
            parse_select(text)
        )
        for part in results.parts:
            results.names.query(part.query)
    if len(results.parts) > 1 and not several:
        raise InputError(
            "This query has several sets of keys or of rows, and only one can be measured here. Ask for each "
            "separately, or use FILTER (WHERE ...) and windows such as SUM(COUNT(*)) OVER ()."
        )
    clauses = {field.name: getattr(result.selection, field.name) for field in fields(result.selection)}
    clauses["outputs"] = tuple(zip(result.names, (e for _, e in result.selection.outputs), strict=True))
    return Statement(results.parts[0].query, Presentation(**clauses, parts=tuple(results.parts)))


def tables_named(text: str) -> list[str]:
    """The tables that a query reads, each once, as it spells them and with any schema."""
    tree = parse_select(text)
    names: dict[str, str] = {}
    for table in tree.find_all(exp.Table, bfs=False):
        name = ".".join(part.name for part in table.parts)
        if isinstance(table.this, exp.Identifier) and name.casefold() not in _ctes_around(table):
            names.setdefault(name.casefold(), name)
    return list(names.values())


def _ctes_around(node: exp.Expr) -> Iterator[str]:
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.With):
            yield from (cte.alias.casefold() for cte in parent.expressions[: node.index])
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            yield from (cte.alias.casefold() for cte in parent.ctes)
        node = parent


@contextmanager
def _shallow() -> Iterator[None]:
    """A long chain such as 1+1+1... is parsed by a loop, but read by recursion."""
    try:
        yield
    except RecursionError:
        raise InputError(TOO_DEEP) from None
