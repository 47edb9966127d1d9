"""SQL text as our own query. No text is passed on to an engine: what is not understood is refused."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query import released
from hushstat.query.expressions import Column, Expression, describe, replace_columns
from hushstat.query.model import Query, Statistic
from hushstat.query.names import Columns, Names
from hushstat.query.presentation import Presentation, Sort
from hushstat.query.relations import Table
from hushstat.query.sql.aggregates import Aggregate
from hushstat.query.sql.clauses import Clauses
from hushstat.query.sql.expressions import Reader
from hushstat.query.sql.relations import Catalogue, plain_select
from hushstat.query.sql.syntax import TOO_DEEP, only, parse_expression, parse_select, refuse

MAX_SORTS = 32


class Statement(NamedTuple):
    query: Query
    presentation: Presentation

    @property
    def key_names(self) -> list[str]:
        """What each key is called, as in a table of public groups, even if it is not selected."""
        selected = {expression: name for name, expression in reversed(self.presentation.outputs)}
        return [selected.get(released.key(i), describe(key)) for i, key in enumerate(self.query.keys)]


def read_expression(text: str) -> Expression:
    """An expression over one row."""
    with _shallow():
        return Reader().read(parse_expression(text))


def read_select(text: str, tables: Mapping[str, Table], columns: Columns | None = None) -> Statement:
    """`tables` go by their names in the text. `columns`, by `Table.name`, lets names be checked at once."""
    with _shallow():
        select = plain_select(parse_select(text))
        catalogue = Catalogue({name.casefold(): table for name, table in tables.items()}, Names(columns))
        statement = _Outermost(catalogue.clauses(select, select.expressions)).statement()
        catalogue.names.query(statement.query)
        return statement


def tables_named(text: str) -> list[str]:
    """The tables that a query reads, each once, as it spells them."""
    tree = parse_select(text)
    names: dict[str, str] = {}
    for table in tree.find_all(exp.Table, bfs=False):
        if isinstance(table.this, exp.Identifier) and table.name.casefold() not in _ctes_around(table):
            names.setdefault(table.name.casefold(), table.name)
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


class _Outermost:
    """The SELECT that aggregates across people. Its aggregates are noised, and the rest comes after."""

    def __init__(self, clauses: Clauses):
        self.clauses, self.parts = clauses, clauses.select.args
        self.statistics: list[Statistic] = []
        self._positions: dict[tuple[object, ...], int] = {}
        self.relation = clauses.read(self._statistic)
        self.keys = tuple(clauses.keys.values())
        self._known = {identity: released.key(i) for i, identity in enumerate(clauses.keys)}

    def statement(self) -> Statement:
        if not self.clauses.outputs:
            raise InputError("The SELECT has no columns. Ask for an aggregate such as COUNT(*).")
        outputs = [(name or self._name(e), self._finished(e)) for name, e in self.clauses.outputs]
        if any(map(self.clauses.is_person, self.keys)):
            raise InputError(
                "Grouping by the person asks about single people. Do it in a subquery and aggregate that, as "
                "in SELECT AVG(total) FROM (SELECT SUM(x) AS total FROM t GROUP BY person)."
            )
        having, order = self.parts.get("having"), self.parts.get("order")
        presentation = Presentation(
            tuple(dict.fromkeys(outputs)),
            having and self._finished(self.clauses.of_groups(having.this)),
            self._order(order, outputs) if order else (),
            _row_count(self.parts.get("limit")),
            _row_count(self.parts.get("offset")) or 0,
        )
        if not self.keys and not self.statistics:
            raise InputError("This query asks nothing of the table. Ask for an aggregate such as COUNT(*).")
        # Asking only which groups there are still needs a measurement.
        statistics = tuple(self.statistics) or (Statistic("people"),)
        return Statement(Query(self.relation, self.keys, statistics), presentation)

    def _statistic(self, aggregate: Aggregate) -> Expression:
        asked = aggregate.statistic(of_person=self.clauses.is_person(aggregate.value))
        identity = (asked.kind, asked.value and self.clauses.identity(asked.value), asked.quantile)
        if identity not in self._positions:
            self._positions[identity] = len(self.statistics)
            self.statistics.append(asked)
        return released.statistic(self._positions[identity])

    def _finished(self, expression: Expression) -> Expression:
        if (identity := self.clauses.identity(expression)) in self._known:
            return self._known[identity]
        return self.clauses.substituted(expression, self._known)

    def _name(self, expression: Expression) -> str:
        def named(column: Column) -> Column:
            return Column(self.statistics[int(column.name)].name) if released.is_noisy(column) else column

        return describe(replace_columns(expression, named))

    def _order(self, order: exp.Order, outputs: list[tuple[str, Expression]]) -> tuple[Sort, ...]:
        only(order, "expressions")
        if len(order.expressions) > MAX_SORTS:
            raise InputError(f"ORDER BY may have {MAX_SORTS} terms. Use fewer.")
        by_name = {name.casefold(): expression for name, expression in outputs}
        sorts = []
        for term in order.expressions:
            only(term, "this", "desc", "nulls_first")
            node = term.this
            if (position := self.clauses.position(node)) is not None:
                expression = outputs[position][1]
            elif isinstance(node, exp.Column) and not node.table and node.name.casefold() in by_name:
                expression = by_name[node.name.casefold()]
            else:
                expression = self._finished(self.clauses.of_groups(node))
            sorts.append(Sort(expression, bool(term.args.get("desc")), bool(term.args.get("nulls_first"))))
        return tuple(sorts)


def _row_count(clause: exp.Expr | None) -> int | None:
    if clause is None:
        return None
    count = clause.args.get("count" if isinstance(clause, exp.Fetch) else "expression")
    options = clause.args.get("limit_options")
    odd = options and (options.args.get("percent") or options.args.get("with_ties"))
    digits = count.name if isinstance(count, exp.Literal) else ""
    if odd or not digits.isdecimal() or len(digits) > 18:
        refuse(clause, "write a whole number of groups, such as LIMIT 10")
    only(clause, "expression", "count", "direction", "limit_options")
    return int(digits)
