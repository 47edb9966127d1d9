"""Relations as SQL. Each table or subquery becomes a SELECT of just the columns asked of it, in their roles.

Privacy: every private row carries a hidden `person` that no name in a query can reach. Joins of private
sides always match on it and groupings always include it, whatever the query says, so no row depends on two
people. Users' names appear only where a table is read, so they cannot collide with ours.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Protocol

from sqlglot import exp

from hushstat.compile import arithmetic, parsing
from hushstat.compile.expressions import Writer, stored
from hushstat.compile.terms import (
    DIALECTS,
    Term,
    all_of,
    built,
    cast,
    collated,
    either,
    function,
    is_null,
    negated,
    operator,
    parsed,
)
from hushstat.kinds import Kind
from hushstat.query.expressions import AGGREGATES, Call, Column, Expression, columns_in, is_call, terms
from hushstat.query.names import Names, equated, folded
from hushstat.query.relations import Filter, Join, Relation, Subquery, Table
from hushstat.query.roles import OPEN, Found
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

_SUBQUERY_DEPTH = 4


@dataclass
class Context:
    """What the parts of one query share. `roles` gathers how each table's columns are read."""

    dialect: str
    tables: Mapping[str, OpenTable]
    names: Names
    people_as_text: bool
    one_row_tables: Collection[str] = ()
    roles: dict[str, dict[str, set[Kind]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    matches: list["Match"] = field(default_factory=list)
    numbers: "count[int]" = field(default_factory=count)


class Layer:
    """The columns of one SELECT, as the SELECT around it names them."""

    def __init__(self, context: Context):
        self.alias = f"t{next(context.numbers)}"
        self.outputs: dict[str, Term] = {}

    def add(self, term: Term) -> Term:
        name = f"c{len(self.outputs)}"
        self.outputs[name] = term
        # It keeps its size, because engines put a column's definition in the place of each use.
        return replace(term, node=exp.column(name, self.alias), depth=term.depth + _SUBQUERY_DEPTH)


def selecting(outputs: Mapping[str, Term], source: exp.Expr) -> exp.Select:
    named = [exp.alias_(term.sql(), name, copy=False) for name, term in outputs.items()]
    return exp.Select(expressions=named or [exp.Literal.number(1)]).from_(exp.From(this=source), copy=False)


class Source(Protocol):
    person: Term | None

    def kind(self, name: str) -> Found: ...
    def read(self, name: str, kind: Kind) -> Term: ...
    def options(self, name: str) -> ReadOptions: ...
    def subquery(self) -> exp.Subquery: ...


class TableSource:
    def __init__(self, table: Table, context: Context):
        self.table, self.roles = context.tables[table.name], context.roles[table.name]
        self.dialect, self.layer = context.dialect, Layer(context)
        self._read: dict[tuple[str, Kind], Term] = {}
        self.person = None
        if table.person is not None:
            identify = parsing.as_text if context.people_as_text else parsing.as_identity
            name = self.table.find(table.person)
            person = parsed(
                identify, Term(self._column(name)), self.table.columns[name], self.table.options, self.dialect
            )
            self.person = self.layer.add(person)

    def _column(self, name: str) -> exp.Expr:
        return exp.Var(this=f"source.{DIALECTS[self.dialect].quoted(name)}")

    def kind(self, name: str) -> Found:
        kind = self.table.columns[self.table.find(name)]
        return OPEN if kind is Kind.TEXT else kind

    def read(self, name: str, kind: Kind) -> Term:
        name = self.table.find(name)
        if (name, kind) not in self._read:
            self.roles[name].add(kind)
            term = stored(
                self._column(name), self.table.columns[name], kind, self.table.options, self.dialect
            )
            self._read[name, kind] = self.layer.add(term)
        return self._read[name, kind]

    def options(self, name: str) -> ReadOptions:
        return self.table.options

    def subquery(self) -> exp.Subquery:
        rows = selecting(self.layer.outputs, exp.Var(this=self.table.query.aliased("source")))
        return rows.subquery(self.layer.alias, copy=False)


class GroupWriter(Writer):
    """Expressions over the groups of a subquery: keys, aggregates, and functions of those."""

    def __init__(self, scope: "Scope", keys: tuple[Expression, ...], context: Context):
        super().__init__(scope, context.dialect)
        self.rows, self.layer = scope.writer, Layer(context)
        self.person = scope.person and self.layer.add(scope.person)
        self._inputs: dict[tuple[Expression, Kind], Term] = {}
        self.keys = set(map(folded, keys))
        others = [key for key in keys if not context.names.is_person(key, scope.relation)]
        self.grouping = {
            (folded(key), self.roles.settled(key)): self._input(key, self.roles.settled(key))
            for key in others
        }

    def _input(self, expression: Expression, kind: Kind) -> Term:
        if (expression, kind) not in self._inputs:
            self._inputs[expression, kind] = self.layer.add(self.rows.write(expression, kind))
        return self._inputs[expression, kind]

    def in_own_kind(self, expression: Column | Call, kind: Kind) -> Term:
        if (key := folded(expression)) in self.keys:
            # A key read in another role is the same in every row of its group.
            return self.grouping.get((key, kind)) or self._extreme("MIN", self._input(expression, kind), kind)
        if not isinstance(expression, Call) or expression.function not in AGGREGATES:
            return super().in_own_kind(expression, kind)
        name, (argument,) = expression.function, expression.arguments
        if name in ("min", "max"):
            return self._extreme(name.upper(), self.layer.add(*self.rows.ranked(expression, kind)), kind)
        if name in ("sum", "avg"):
            value = self.layer.add(arithmetic.summable(self.rows.write(argument, Kind.NUMBER)))
            total = arithmetic.total(value, self.dialect)
            rows = cast(function("COUNT", value), Kind.NUMBER).within(0, 19, whole=True)
            return total if name == "sum" else arithmetic.divide(total, rows)
        value = self._input(argument, self.roles.settled(argument))
        counted = built(exp.Distinct(expressions=[value.node]), value) if name == "count_distinct" else value
        return function("COUNT", counted).within(0, 19, whole=True)

    def _extreme(self, name: str, value: Term, kind: Kind) -> Term:
        if kind is Kind.BOOLEAN:
            return function("BOOL_AND" if name == "MIN" else "BOOL_OR", value)
        return either(function(name, collated(value, self.dialect) if kind is Kind.TEXT else value), [value])


class SubquerySource:
    def __init__(self, subquery: Subquery, context: Context):
        self.definition = partial(context.names.definition, subquery)
        self.scope, self.layer = scope_of(subquery.source, context), Layer(context)
        self.groups = (
            None if subquery.group_by is None else GroupWriter(self.scope, subquery.group_by, context)
        )
        self.writer = self.groups or self.scope.writer
        person = (self.groups or self.scope).person
        self.person = person and self.layer.add(person)
        self._kinds: dict[str, Found] = {}
        self._read: dict[tuple[str, Kind], Term] = {}

    def kind(self, name: str) -> Found:
        if name not in self._kinds:
            self._kinds[name] = self.writer.roles.kind(self.definition(name))
        return self._kinds[name]

    def read(self, name: str, kind: Kind) -> Term:
        if (name, kind) not in self._read:
            self._read[name, kind] = self.layer.add(self.writer.write(self.definition(name), kind))
        return self._read[name, kind]

    def options(self, name: str) -> ReadOptions:
        named = columns_in(self.definition(name))
        return self.scope.options(named[0]) if named else ReadOptions()

    def subquery(self) -> exp.Subquery:
        if self.groups is None:
            return self.scope.select(self.layer.outputs).subquery(self.layer.alias, copy=False)
        rows = self.scope.select(self.groups.layer.outputs).subquery(self.groups.layer.alias, copy=False)
        keys = [key.sql() for key in (self.groups.person, *self.groups.grouping.values()) if key is not None]
        grouped = selecting(self.layer.outputs or {"c0": function("COUNT", Term(exp.Star()))}, rows)
        return grouped.group_by(*keys, copy=False).subquery(self.layer.alias, copy=False)


@dataclass
class Scope:
    """A FROM clause with its joins and conditions.

    `one_each` says that no person has two rows, provided that no row matches twice in the `lookups`.
    """

    relation: Relation
    sources: dict[str, Source]
    person: Term | None
    private: bool
    one_each: bool
    dialect: str
    joins: tuple[tuple[str, Term], ...] = ()
    conditions: tuple[Term, ...] = ()
    lookups: tuple["Side", ...] = ()

    @property
    def writer(self) -> Writer:
        return Writer(self, self.dialect)

    def _source(self, column: Column) -> Source:
        assert column.table is not None
        return self.sources[column.table.casefold()]

    def kind(self, column: Column) -> Found:
        return self._source(column).kind(column.name)

    def read(self, column: Column, kind: Kind) -> Term:
        return self._source(column).read(column.name, kind)

    def options(self, column: Column) -> ReadOptions:
        return self._source(column).options(column.name)

    def owns(self, expression: Expression) -> bool:
        return all((column.table or "").casefold() in self.sources for column in columns_in(expression))

    def select(self, outputs: Mapping[str, Term]) -> exp.Select:
        first, *others = (source.subquery() for source in self.sources.values())
        select = selecting(outputs, first)
        for other, (how, condition) in zip(others, self.joins, strict=True):
            select.join(other, on=condition.sql(), join_type=how, copy=False)
        return select.where(all_of(self.conditions).sql(), copy=False) if self.conditions else select


@dataclass(frozen=True)
class Side:
    """One side of a join: its rows, and the values that the join holds equal to the other side's."""

    scope: Scope
    keys: list[tuple[Expression, Term]]


@dataclass(frozen=True)
class Match:
    left: Side
    right: Side


def scope_of(relation: Relation, context: Context) -> Scope:
    """`relation` has its names resolved."""
    if isinstance(relation, Join):
        return _joined(relation, context)
    if isinstance(relation, Filter):
        scope = scope_of(relation.source, context)
        condition = scope.writer.write(relation.condition, Kind.BOOLEAN)
        return replace(scope, relation=relation, conditions=(*scope.conditions, condition))
    label, dialect = relation.label.casefold(), context.dialect
    if isinstance(relation, Table):
        table = TableSource(relation, context)
        one_each = relation.person is None or relation.name in context.one_row_tables
        # A row without a person cannot be held to anyone's limits.
        known = () if table.person is None else (negated(is_null(table.person)),)
        return Scope(
            relation, {label: table}, table.person, not relation.public, one_each, dialect, (), known
        )
    source = SubquerySource(relation, context)
    inner = source.scope
    one_each = inner.one_each if source.groups is None else not source.groups.grouping
    lookups = inner.lookups if source.groups is None else ()
    return Scope(relation, {label: source}, source.person, inner.private, one_each, dialect, lookups=lookups)


def _joined(join: Join, context: Context) -> Scope:
    left, right = scope_of(join.left, context), scope_of(join.right, context)
    private = [side for side in (left, right) if side.private]
    scope = replace(
        left,
        relation=join,
        sources=left.sources | right.sources,
        person=private[0].person if private else None,
        private=bool(private),
        one_each=all(side.one_each for side in private),
    )
    match = Match(Side(left, []), Side(right, []))
    conditions = list(right.conditions)
    if len(private) == 2:
        assert left.person is not None and right.person is not None
        conditions.append(operator(exp.EQ, left.person, right.person))
    for condition in terms(join.condition):
        if any(context.names.matches_people(pair, join) for pair in equated(condition)):
            continue
        conditions.append(scope.writer.write(condition, Kind.BOOLEAN))
        if isinstance(condition, Call) and is_call(condition, "eq"):
            a, b = zip(
                condition.arguments, scope.writer.compared(condition.arguments, ordered=False), strict=True
            )
            for mine, theirs in ((a, b), (b, a)):
                if left.owns(mine[0]) and right.owns(theirs[0]):
                    match.left.keys.append(mine)
                    match.right.keys.append(theirs)
    context.matches.append(match)
    public = [side for side in (match.left, match.right) if private and not side.scope.private]
    lookups = (*(lookup for side in private for lookup in side.lookups), *public)
    return replace(scope, joins=(*left.joins, (join.how, all_of(conditions))), lookups=lookups)
