"""The clauses of every SELECT, be it the whole query or a subquery: outputs, WHERE, GROUP BY."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query.canonical import spelled
from hushstat.query.expressions import (
    MAX_SIZE,
    Call,
    Column,
    Expression,
    Literal,
    call,
    columns_in,
    has_aggregate,
    replace_columns,
)
from hushstat.query.names import Names
from hushstat.query.relations import Filter, Relation, sources
from hushstat.query.released import is_noisy
from hushstat.query.sql.aggregates import Aggregate
from hushstat.query.sql.expressions import Reader
from hushstat.query.sql.syntax import only, refuse

MAX_OUTPUTS = 500
_UNDERSTOOD = ("expressions", "from_", "joins", "with_", "where", "group", "having", "order", "distinct")


@dataclass
class Allowance:
    """An alias can stand for a large expression many times over, so the whole statement is measured."""

    parts: int = 2 * MAX_SIZE

    def spend(self, expression: Expression) -> Expression:
        self.parts -= expression.size if isinstance(expression, Call) else 1
        if self.parts < 0:
            raise InputError(f"A query may have {2 * MAX_SIZE:,} parts in all. Write a simpler one.")
        return expression


def is_aggregated(expression: Expression) -> bool:
    return has_aggregate(expression) or is_noisy(expression)


class Clauses:
    """Expressions keep their columns as they were written. `identity` tells when two are the same."""

    def __init__(
        self,
        select: exp.Select,
        items: list[exp.Expr],
        source: Relation,
        names: Names,
        allowance: Allowance,
    ):
        only(select, *_UNDERSTOOD, "limit", "offset")
        if len(items) > MAX_OUTPUTS:
            raise InputError(f"A SELECT may have {MAX_OUTPUTS} columns. Split the query.")
        self.select, self.items, self.names, self.allowance = select, items, names, allowance
        self.source, self.resolved_source = source, names.relation(source)
        self.outputs: list[tuple[str, Expression]] = []  # the name is empty without an alias
        self.keys: dict[str, Expression] = {}
        self._aliases: dict[str, Expression] = {}
        self._qualifiers: dict[str, set[str]] = defaultdict(set)
        for node in select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query)):
            if isinstance(node, exp.Column) and node.table:
                self._qualifiers[node.name.casefold()].add(node.table.casefold())
        self._rows = Reader(column=self._in_row)
        self._groups = self._rows

    def read(self, aggregate: Callable[[Aggregate], Expression]) -> Relation:
        """Fills `outputs` and `keys`, and gives the rows that pass WHERE."""
        self._groups = Reader(aggregate, self._in_group, self._rows)
        reader = replace(self._groups, column=self._in_output)
        for item in self.items:
            name, node = (item.alias, item.this) if isinstance(item, exp.Alias) else ("", item)
            self.outputs.append((name, self.allowance.spend(reader.read(node))))
            self._aliases.setdefault(name.casefold(), self.outputs[-1][1])
        for key in self._group_by():
            self.keys.setdefault(self.identity(key), key)
        if (where := self.select.args.get("where")) is None:
            return self.source
        return Filter(self.source, self.allowance.spend(self._rows.read(where.this)))

    def resolved(self, expression: Expression) -> Expression:
        return replace_columns(expression, self._resolved)

    def _resolved(self, column: Column) -> Expression:
        """Where the tables' columns are unknown, `t.x` elsewhere in the SELECT says whose `x` is."""
        if is_noisy(column):
            return column
        found = self.names.expression(column, self.resolved_source)
        tables = self._qualifiers[column.name.casefold()]
        if isinstance(found, Column) and found.table is None and len(tables) == 1:
            return Column(column.name, min(tables))
        return found

    def identity(self, expression: Expression) -> str:
        return spelled(self.resolved(expression))

    def is_person(self, expression: Expression) -> bool:
        return self.names.is_person(self.resolved(expression), self.resolved_source)

    def of_groups(self, node: exp.Expr) -> Expression:
        """An expression in HAVING or ORDER BY."""
        return self.allowance.spend(self._groups.read(node))

    def substituted(self, expression: Expression, known: Mapping[str, Expression]) -> Expression:
        """Each largest part whose identity is known gives way to what is known for it."""
        if isinstance(expression, Literal) or (isinstance(expression, Column) and is_noisy(expression)):
            return expression
        if (identity := self.identity(expression)) in known:
            return known[identity]
        if isinstance(expression, Call):
            return call(expression.function, *(self.substituted(a, known) for a in expression.arguments))
        raise InputError(
            f"The column {expression.name} must be in GROUP BY or inside an aggregate such as "
            "COUNT or AVG: raw rows are never released."
        )

    def position(self, node: exp.Expr) -> int | None:
        """Which output a bare number stands for."""
        if not isinstance(node, exp.Literal):
            return None
        if node.is_string or node.name not in map(str, range(1, len(self.outputs) + 1)):
            refuse(node, f"write a column, or the position of one from 1 to {len(self.outputs)}")
        return int(node.name) - 1

    def _group_by(self) -> list[Expression]:
        group, distinct = self.select.args.get("group"), self.select.args.get("distinct")
        plain = [e for _, e in self.outputs if not is_aggregated(e)]
        if distinct is not None:
            if group is not None or distinct.args.get("on") or len(plain) < len(self.outputs):
                refuse(distinct, "it cannot go with ON, GROUP BY or aggregates. Use GROUP BY alone")
            return plain
        if group is None:
            return []
        if group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
            refuse(group, "a query has one set of keys. Ask for each set separately")
        only(group, "expressions", "all")
        if not group.expressions and not group.args.get("all"):
            refuse(group, "name the columns to group by")
        return [self._key(node) for node in group.expressions] or [e for e in plain if columns_in(e)]

    def _key(self, node: exp.Expr) -> Expression:
        position = self.position(node)
        key = Reader(column=self._in_key).read(node) if position is None else self.outputs[position][1]
        alias = self._alias(key) if position is None and isinstance(key, Column) else None
        if alias is not None and not isinstance(alias, Column) and not is_aggregated(alias):
            refuse(node, "it is both a column and an alias. GROUP BY the position, as in GROUP BY 1")
        if is_aggregated(key):
            refuse(node, "it is an aggregate. To group people by one, compute it in a subquery first")
        return self.allowance.spend(key)

    def _alias(self, column: Column) -> Expression | None:
        return None if column.table else self._aliases.get(column.name.casefold())

    def _offered(self, column: Column) -> bool | None:
        offers = [self.names.offers(source, column.name) for source in sources(self.resolved_source)]
        return True if any(offers) else None if None in offers else False

    def _in_row(self, column: Column) -> Expression:
        """A table's column comes before an alias of the same name."""
        alias = self._alias(column)
        if alias is None or self._offered(column) is not False:
            return column
        if is_aggregated(alias):
            raise InputError(f"{column.name} is an aggregate, and cannot stand here. Test it in HAVING.")
        return alias

    def _in_output(self, column: Column) -> Expression:
        """Where the table's columns are unknown, only an aggregate's alias is taken to be meant."""
        alias = self._alias(column)
        if alias is None or self._is_column(column, alias):
            return column
        return alias if self._offered(column) is False or is_aggregated(alias) else column

    def _in_key(self, column: Column) -> Expression:
        alias = self._alias(column)
        return column if alias is None or is_aggregated(alias) or self._is_column(column, alias) else alias

    def _is_column(self, column: Column, alias: Expression) -> bool:
        """Whether a table is known to have a column with the name of this alias."""
        read = {c.name.casefold() for c in columns_in(alias)}
        return bool(self._offered(column)) or column.name.casefold() in read

    def _in_group(self, column: Column) -> Expression:
        alias = self._alias(column)
        if alias is None or (self._offered(column) is not False and self.identity(column) in self.keys):
            return column
        return alias
