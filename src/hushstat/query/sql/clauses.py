"""The clauses of every SELECT, be it the whole query or a subquery: outputs, WHERE, GROUP BY."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query import spellings
from hushstat.query.canonical import spelled
from hushstat.query.expressions import (
    MAX_SIZE,
    Call,
    Column,
    Expression,
    Literal,
    call,
    columns_in,
    joined,
    replace_columns,
)
from hushstat.query.names import Names
from hushstat.query.relations import Filter, Join, Relation, Subquery, sources
from hushstat.query.released import is_random, random
from hushstat.query.sql.aggregates import Aggregate
from hushstat.query.sql.expressions import Reader, no_subqueries
from hushstat.query.sql.grouping import grouping_sets, keys_in
from hushstat.query.sql.stand_ins import AGGREGATES, from_outside, is_aggregated, is_outside, is_reference
from hushstat.query.sql.syntax import is_star, only, refuse
from hushstat.query.sql.windows import sort_of
from hushstat.query.windows import MAX_SORTS, Sort, Window, has_window

MAX_OUTPUTS = 500
_UNDERSTOOD = (
    *("expressions", "from_", "joins", "with_", "where", "group", "having", "windows", "qualify"),
    *("order", "distinct", "limit", "offset"),
)


@dataclass
class Allowance:
    """An alias can stand for a large expression many times over, so the whole statement is measured."""

    parts: int = 2 * MAX_SIZE
    numbers: "count[int]" = field(default_factory=count)  # for the names of hidden columns

    def spend(self, expression: Expression) -> Expression:
        self.parts -= expression.size if isinstance(expression, Call) else 1
        if self.parts < 0:
            raise InputError(f"A query may have {2 * MAX_SIZE:,} parts in all. Write a simpler one.")
        return expression


class Clauses:
    """Expressions keep their columns as they were written. `identity` tells when two are the same.

    Whether an aggregate is one person's or gets noise is known only once GROUP BY is, so until
    `with_aggregates` a column stands in for each.
    """

    def __init__(
        self,
        select: exp.Select,
        items: list[exp.Expr],
        source: Relation,
        where: list[exp.Expr],
        names: Names,
        allowance: Allowance | None = None,
        nested: "Callable[[Clauses, exp.Expr, Expression | None], Expression] | None" = None,
        outer: "Clauses | None" = None,
    ):
        only(select, *_UNDERSTOOD)
        if len(items) > MAX_OUTPUTS:
            raise InputError(f"A SELECT may have {MAX_OUTPUTS} columns. Split the query.")
        self.select, self.names, self.allowance, self._outer = select, names, allowance or Allowance(), outer
        self.written_source = self.source = source  # subqueries in expressions add joins to the second
        self.resolved_source = names.relation(source)
        self.outputs: list[tuple[str, Expression]] = []  # the name is empty without an alias
        self.keys: dict[str, Expression] = {}
        self.sets: list[set[str]] | None = None  # of the keys' identities
        self.aggregates: list[Aggregate] = []
        self.scalars: list[Expression] = []  # figures from other results
        self._aliases: dict[str, Expression] = {}
        self._asked: dict[tuple[object, ...], Column] = {}
        self._qualifiers: dict[str, set[str]] = defaultdict(set)
        labels = {one.label.casefold() for one in sources(source)}
        for node in select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query)):
            if isinstance(node, exp.Column) and node.table.casefold() in labels:
                self._qualifiers[node.name.casefold()].add(node.table.casefold())
        self._rows = Reader(
            column=self._in_row,
            nested=partial(nested, self) if nested else no_subqueries,
            random=self._random,
        )
        self._groups = replace(self._rows, aggregate=self._stand_in, column=self._in_group, rows=self._rows)
        self._read_outputs([item for item in items if not is_star(item)])
        self._read_keys()
        conditions = [self.allowance.spend(self._rows.read(node)) for node in where]
        self.correlated = [c for c in conditions if any(map(is_outside, columns_in(c)))]
        self.conditions = [c for c in conditions if not any(map(is_outside, columns_in(c)))]
        self.having, self.qualify = (
            self.of_groups(clause.this) if (clause := select.args.get(name)) else None
            for name in ("having", "qualify")
        )
        self.is_distinct = self._read_distinct()
        self._require_only_where_outside()

    @property
    def is_grouped(self) -> bool:
        return bool(self.keys or self.aggregates or self.select.args.get("group") or self.having)

    def rows(self) -> Relation:
        """Those that pass WHERE."""
        self.require_no_scalars(*self.conditions)
        return Filter(self.source, joined("and", *self.conditions)) if self.conditions else self.source

    def attach(self, lookup: Subquery, condition: Expression) -> None:
        self.source = Join(self.source, lookup, condition, "left")
        self.resolved_source = self.names.relation(self.source)

    def require_no_scalars(self, *expressions: Expression | None) -> None:
        """For what is computed before the noise."""
        read = {column for expression in expressions if expression for column in columns_in(expression)}
        if any(map(is_random, read)):
            raise InputError(spellings.NOT_RANDOM)
        if not read.isdisjoint(self.scalars):
            raise InputError(
                "A subquery here would let other people's rows decide on each row. Match it on the "
                "person, as in WHERE b.id = a.id, or publish its figure first and write that in."
            )

    def _require_only_where_outside(self) -> None:
        read = [part for aggregate in self.aggregates for part in aggregate.reads]
        parts = (*(e for _, e in self.outputs), *self.keys.values(), *read, self.having, self.qualify)
        for column in (c for part in parts if part for c in columns_in(part) if is_outside(c)):
            raise InputError(
                f"A subquery can name the outer column {column.name} only in its WHERE. Use a JOIN."
            )

    def _read_outputs(self, items: list[exp.Expr]) -> None:
        reader = replace(self._groups, column=self._in_output)
        for item in items:
            name, node = (item.alias, item.this) if isinstance(item, exp.Alias) else ("", item)
            self.outputs.append((name, self.allowance.spend(reader.read(node))))
            self._aliases.setdefault(name.casefold(), self.outputs[-1][1])

    def _random(self) -> Expression:
        return random(next(self.allowance.numbers))

    def _stand_in(self, aggregate: Aggregate) -> Expression:
        identity = (*aggregate.form, *map(self.identity, aggregate.reads))
        if identity not in self._asked:
            self._asked[identity] = Column(str(len(self.aggregates)), AGGREGATES)
            self.aggregates.append(aggregate)
        return self._asked[identity]

    def with_aggregates(
        self, expression: Expression, meaning: Callable[[Aggregate], Expression]
    ) -> Expression:
        return replace_columns(
            expression, lambda c: meaning(self.aggregates[int(c.name)]) if c.table == AGGREGATES else c
        )

    def resolved(self, expression: Expression) -> Expression:
        return replace_columns(expression, self._resolved)

    def _resolved(self, column: Column) -> Expression:
        """Where the tables' columns are unknown, `t.x` elsewhere in the SELECT says whose `x` is."""
        if is_reference(column):
            return column
        found = self.names.expression(column, self.resolved_source)
        tables = self._qualifiers[column.name.casefold()]
        if isinstance(found, Column) and found.table is None and len(tables) == 1:
            return Column(column.name, min(tables))
        return found

    def identity(self, expression: Expression) -> str:
        return spelled(self.resolved(expression))

    def is_person(self, expression: Expression) -> bool:
        if any(map(is_reference, columns_in(expression))):
            return False
        return self.names.is_person(self.resolved(expression), self.resolved_source)

    def of_groups(self, node: exp.Expr) -> Expression:
        """An expression in HAVING or ORDER BY."""
        return self.allowance.spend(self._groups.read(node))

    def substituted(self, expression: Expression, known: Mapping[str, Expression]) -> Expression:
        """Each largest part whose identity is known gives way to what is known for it."""
        if isinstance(expression, Literal) or (isinstance(expression, Column) and is_reference(expression)):
            return expression
        if (identity := self.identity(expression)) in known:
            return known[identity]
        if isinstance(expression, Call):
            return call(expression.function, *(self.substituted(a, known) for a in expression.arguments))
        if (alias := self._alias(expression)) is not None and self.identity(alias) in known:
            return known[self.identity(alias)]
        raise InputError(
            f"The column {expression.name} must be in GROUP BY or inside an aggregate such as "
            "COUNT or AVG: raw rows are never released."
        )

    def position(self, node: exp.Expr) -> int | None:
        """Which output a bare number stands for."""
        if not isinstance(node, exp.Literal):
            return None
        if node.is_string or node.name not in map(str, range(1, len(self.outputs) + 1)):
            counted = f", or the position of one from 1 to {len(self.outputs)}" if self.outputs else ""
            refuse(node, f"write a column{counted}")
        return int(node.name) - 1

    def order(self, names: Sequence[str] = ()) -> tuple[Sort, ...]:
        """ORDER BY. `names` are those of the outputs, if they have more than their aliases."""
        if (order := self.select.args.get("order")) is None:
            return ()
        only(order, "expressions")
        if len(order.expressions) > MAX_SORTS:
            raise InputError(f"ORDER BY may have {MAX_SORTS} terms. Use fewer.")
        by_name = self._aliases | {n.casefold(): e for n, (_, e) in zip(names, self.outputs, strict=False)}
        sorts = []
        for term in order.expressions:
            node = term.this
            word = node.name.casefold() if isinstance(node, exp.Column) and not node.table else None
            if word == "all" and not node.this.quoted:
                sorts += [sort_of(term, expression) for _, expression in self.outputs]
            else:
                sorts.append(sort_of(term, by_name[word] if word in by_name else self._output_or_own(node)))
        return tuple(sorts)

    def _output_or_own(self, node: exp.Expr) -> Expression:
        position = self.position(node)
        return self.of_groups(node) if position is None else self.outputs[position][1]

    def _read_keys(self) -> None:
        if (group := self.select.args.get("group")) is None:
            return
        sets = grouping_sets(group)
        read = {id(node): node for keys in sets or map(keys_in, group.expressions) for node in keys}
        keys = {place: self._key(node) for place, node in read.items()}
        if not group.expressions:
            if not group.args.get("all"):
                refuse(group, "name the columns to group by")
            keys = dict(enumerate(e for e in self._plain_outputs() if columns_in(e)))
        for key in keys.values():
            self.keys.setdefault(self.identity(key), key)
        if sets is not None:
            self.sets = [{self.identity(keys[id(node)]) for node in nodes} for nodes in sets]

    def _plain_outputs(self) -> list[Expression]:
        return [e for _, e in self.outputs if not has_window(e) and not any(map(is_reference, columns_in(e)))]

    def _read_distinct(self) -> bool:
        """Whether equal rows are still to be dropped. Mostly DISTINCT is just another way to group."""
        if (distinct := self.select.args.get("distinct")) is None:
            return False
        if on := distinct.args.get("on"):
            if self.qualify is not None:
                refuse(distinct, "it cannot go with QUALIFY. Put one of them in a subquery")
            place = Window("row_number", (), tuple(map(self._output_or_own, keys_in(on))), self.order())
            self.qualify = call("eq", place.expression(), Literal(1))
            return False
        if self.is_grouped or self.qualify or not 0 < len(self._plain_outputs()) == len(self.outputs):
            return True
        for key in self._plain_outputs():
            self.keys.setdefault(self.identity(key), key)
        return False

    def _key(self, node: exp.Expr) -> Expression:
        position = self.position(node)
        key = (
            replace(self._rows, column=self._in_key).read(node)
            if position is None
            else self.outputs[position][1]
        )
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

    def _is_outside(self, column: Column) -> bool:
        """Where the tables' columns are unknown, only the outer person is taken to be meant."""
        if self._outer is None:
            return False
        if column.table is not None:
            return column.table.casefold() not in (one.label.casefold() for one in sources(self.source))
        offered = self._offered(column)
        if offered is None and self._outer._offered(column):
            return self._outer.is_person(column)
        return offered is False

    def _in_row(self, column: Column) -> Expression:
        """A table's column comes before an alias of the same name."""
        alias = self._alias(column)
        if alias is None and self._is_outside(column):
            return from_outside(column)
        if alias is None or self._offered(column) is not False:
            return column
        if is_aggregated(alias):
            raise InputError(f"{column.name} is an aggregate, and cannot stand here. Test it in HAVING.")
        return alias

    def _in_output(self, column: Column) -> Expression:
        """Where the table's columns are unknown, only an aggregate's alias is taken to be meant."""
        alias = self._alias(column)
        if alias is None and self._is_outside(column):
            return from_outside(column)
        if alias is None or self._is_column(column, alias):
            return column
        return alias if self._offered(column) is False or is_aggregated(alias) else column

    def _in_key(self, column: Column) -> Expression:
        alias = self._alias(column)
        return column if alias is None or is_aggregated(alias) or self._is_column(column, alias) else alias

    def _is_column(self, column: Column, alias: Expression) -> bool:
        """Whether a table is known to have a column with the name of this alias."""
        offered = self._offered(column)
        shown = [alias, *(e for _, e in self.outputs if isinstance(e, Column) and offered is None)]
        read = {c.name.casefold() for e in shown for c in columns_in(e) if not is_reference(c)}
        return bool(offered) or column.name.casefold() in read

    def _in_group(self, column: Column) -> Expression:
        alias = self._alias(column)
        if alias is None or (self._offered(column) is not False and self.identity(column) in self.keys):
            return column
        is_grouped = self.keys or self.aggregates
        return alias if is_grouped or not self._is_column(column, alias) else column
