"""Relations as SQL. Each table or subquery becomes a SELECT of just the columns asked of it, in their roles.

Privacy: every private row carries a hidden `person` that no name in a query can reach. Groupings and windows
always include it, whatever the query says, so no row depends on two people. Users' names appear only where a
table is read, so they cannot collide with ours.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Protocol

from hushstat.compile.aggregates import aggregate, extreme
from hushstat.compile.expressions import Writer, parsed
from hushstat.compile.layers import Joining, Layers
from hushstat.compile.matches import Match, Side
from hushstat.compile.terms import (
    Term,
    all_of,
    coded,
    collated,
    column,
    constant,
    integer,
    over_rows,
    written,
)
from hushstat.compile.uses import Uses
from hushstat.compile.windows import WindowWriter, extreme_text, is_extreme_text, over
from hushstat.dialects import Select
from hushstat.kinds import Kind
from hushstat.query.canonical import WithoutAliases
from hushstat.query.expressions import AGGREGATES, Call, Column, Expression, Literal, columns_in, is_call
from hushstat.query.names import Names, folded
from hushstat.query.relations import Relation, Subquery, Table
from hushstat.query.roles import OPEN, Found
from hushstat.query.windows import has_window
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

# Integers that a double would round are left to `matches.hashed_codes`.
_ONE_TO_ONE = {
    (Kind.INTEGER, Kind.NUMBER),
    (Kind.INTEGER, Kind.TEXT),
    (Kind.BOOLEAN, Kind.NUMBER),
    (Kind.DATE, Kind.TIMESTAMP),
}


@dataclass
class Context:
    """What the parts of one query share. `roles` gathers how each table's columns are read."""

    layers: Layers
    tables: Mapping[str, OpenTable]
    names: Names
    people_as_text: bool
    id_texts: set[object] = field(default_factory=set)  # the columns of subqueries that spell their person
    roles: dict[str, dict[str, set[Kind]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    matches: list["Match"] = field(default_factory=list)
    stored: dict[str, tuple[str, str]] = field(default_factory=dict)  # a table's own columns: table, name
    groupings: list[list[Term]] = field(default_factory=list)  # the keys of each subquery that groups
    uses: Uses = field(default_factory=Uses)


class Layer:
    """The columns of one SELECT, as the SELECT around it names them."""

    def __init__(self, context: Context):
        self._context = context
        self.outputs: dict[str, Term] = {}

    def add(self, term: Term) -> Term:
        name = self._context.layers.new_name()
        self.outputs[name] = self._context.layers.definitions[name] = term
        return column(name, term)


class Source(Protocol):
    person: Term | None
    layer: Layer

    def kind(self, name: str) -> Found: ...
    def read(self, name: str, kind: Kind) -> Term: ...
    def options(self, name: str) -> list[ReadOptions]: ...
    def select(self) -> Select: ...


class TableSource:
    def __init__(self, table: Table, context: Context):
        self.table, self.roles = context.tables[table.name], context.roles[table.name]
        self.name, self.context, self.layer = table.name, context, Layer(context)
        self._stored: dict[str, str] = {}
        self._read: dict[tuple[str, Kind], Term] = {}
        self.person = None
        if table.person is not None:
            name = self.table.find(table.person)
            # Integers stay integers, which group faster.
            is_integer = self.table.columns[name] is Kind.INTEGER and not context.people_as_text
            if (name, "person") in self.table.prepared:
                person = self._column(name, "person").within(0, 17, whole=True)
            else:
                person = self._parsed(name, Kind.INTEGER if is_integer else Kind.TEXT)
                if not is_integer:
                    person = written("COALESCE", lambda dialect, text: dialect.unfiltered(text), person)
            self.person = self.layer.add(person)

    def _column(self, name: str, role: str) -> Term:
        stored = self.table.prepared.get((name, role), name)
        ours = self._stored.setdefault(stored, self.context.layers.new_name())
        self.context.stored[ours] = (self.name, stored)
        return column(ours)

    def _parsed(self, name: str, kind: Kind) -> Term:
        stored = self._column(name, kind)
        if (name, kind) in self.table.prepared:
            return stored
        return parsed(stored, self.table.columns[name], kind, self.table.options)

    def stored_code(self, name: str) -> Term | None:
        name = self.table.find(name)
        return self.layer.add(self._column(name, "code")) if (name, "code") in self.table.prepared else None

    def kind(self, name: str) -> Found:
        kind = self.table.columns[self.table.find(name)]
        return OPEN if kind is Kind.TEXT else kind

    def read(self, name: str, kind: Kind) -> Term:
        name = self.table.find(name)
        if (name, kind) not in self._read:
            self.roles[name].add(kind)
            self._read[name, kind] = self.layer.add(self._parsed(name, kind))
        return self._read[name, kind]

    def options(self, name: str) -> list[ReadOptions]:
        return [self.table.options]

    def select(self) -> Select:
        layers = self.context.layers
        renamed = {ours: layers.dialect.quoted(name) for name, ours in self._stored.items()}
        return layers.select(self.table.query.select(renamed), self.layer.outputs)


class GroupWriter(Writer):
    """Expressions over the groups of a subquery: keys, aggregates, and functions of those."""

    def __init__(self, scope: "Scope", keys: tuple[Expression, ...], context: Context, *, is_lookup: bool):
        super().__init__(scope)
        self.rows, self.layer, self.aggregates = scope.writer, Layer(context), Layer(context)
        self.person = scope.person and self.layer.add(scope.person)
        self._code = cache(lambda key, kind: self.layer.add(scope.code(key, kind)))
        self._inputs: dict[tuple[Expression, Kind], Term] = {}
        self.keys = set(map(folded, keys))
        self._scope, self._compared = scope, defaultdict[Expression, list[Kind]](list)
        self._others = [key for key in keys if not context.names.is_person(key, scope.relation)]
        self.grouped_by: list[Term] = []
        context.groupings.append(self.grouped_by)
        self._group()
        if not is_lookup:  # whose keys are checked as those of a join
            context.uses.keys += [term for (_, kind), term in self.grouping.items() if kind is Kind.TEXT]

    def group_as(self, key: Expression, kind: Kind) -> None:
        """By a key as it will be compared, before it is read. As numbers, '7' and '07' are one group."""
        self._compared[folded(key)].append(kind)
        self._group()

    def _group(self) -> None:
        scope = self._scope
        keys = [
            (k, kind) for k in self._others for kind in self._compared[folded(k)] or [self.roles.settled(k)]
        ]
        self.grouping = {(folded(key), kind): self._input(key, kind) for key, kind in keys}
        self._partition = [
            *filter(None, [scope.person]),
            *(self.rows.write(key, kind) for key, kind in keys if columns_in(key)),
        ]
        self.grouped_by[:] = [key for key in (self.person, *self.grouping.values()) if key is not None]
        if scope.layers.dialect.codes_keys:
            self.grouped_by += [self._code(key, kind) for key, kind in keys]

    def _input(self, expression: Expression, kind: Kind) -> Term:
        if (expression, kind) not in self._inputs:
            self._inputs[expression, kind] = self.layer.add(self.rows.write(expression, kind))
        return self._inputs[expression, kind]

    def write(self, expression: Expression, wanted: Kind) -> Term:
        """Privacy: a key is the very term that was grouped by, so that no two groups can agree in it."""
        is_key = not isinstance(expression, Literal) and (folded(expression), wanted) in self.grouping
        return self.grouping[folded(expression), wanted] if is_key else super().write(expression, wanted)

    def in_own_kind(self, expression: Column | Call, kind: Kind) -> Term:
        if folded(expression) in self.keys:
            # A key read in another role is the same in every row of its group.
            return extreme("MIN", self.rows.write(expression, kind), kind, self._aggregated)
        if not isinstance(expression, Call) or expression.function not in AGGREGATES:
            return super().in_own_kind(expression, kind)
        if is_extreme_text(expression, kind, self.rows):
            return extreme(
                "MIN", extreme_text(expression, self.rows, self._partition), kind, self._aggregated
            )
        return aggregate(expression, kind, self.rows, self._aggregated)

    def may_have_time(self, expression: Expression) -> bool:
        if isinstance(expression, Call) and is_call(expression, "min", "max"):
            return self.rows.may_have_time(expression.arguments[0])
        return folded(expression) not in self.keys and super().may_have_time(expression)

    def _aggregated(self, name: str, value: Term) -> Term:
        opening = "COUNT(DISTINCT " if name == "COUNT DISTINCT" else f"{name}("
        return self.aggregates.add(
            over_rows(written(name, lambda _, x: f"{opening}{x})", self.layer.add(value)))
        )


class Windows:
    """The rows under a subquery's windows. It knows all that is read of them, which is what breaks ties."""

    def __init__(self, scope: "Scope", context: Context):
        self.scope, self.inputs, self._places = scope, Layer(context), Layer(context)
        self.kind, self.options, self.uses = scope.kind, scope.options, scope.uses
        self.person = scope.person and self.inputs.add(scope.person)
        self.place = cache(lambda: self._places.add(integer(1)))  # it is defined once all is read
        self.writer = WindowWriter(self, self.person, self.place)
        self._read: dict[tuple[str, Kind], Term] = {}
        # Queries that differ only in aliases share a stored answer, so they must break ties alike.
        self._spelled = partial(WithoutAliases(context.names).expression, relation=scope.relation)
        self._definitions = context.layers.definitions

    def read(self, column: Column, kind: Kind) -> Term:
        name = (self._spelled(column), kind)
        if name not in self._read:
            self._read[name] = self.inputs.add(self.scope.read(column, kind))
        return self._read[name]

    def select(self, outputs: Mapping[str, Term]) -> Select:
        rows, layers = self.scope.select(self.inputs.outputs), self.scope.layers
        for name in self._places.outputs:
            values = [collated(t) if kind is Kind.TEXT else t for (_, kind), t in sorted(self._read.items())]
            order = [(value, False, False) for value in values or [self.person or constant(None, Kind.TEXT)]]
            self._definitions[name] = over("ROW_NUMBER", [], [self.person] if self.person else [], order)
            rows = layers.select(rows, {name: self._definitions[name]}, keep=rows.columns)
        return layers.select(rows, outputs)


class SubquerySource:
    def __init__(self, subquery: Subquery, scope: "Scope", context: Context):
        """`scope` is that of its own FROM clause."""
        self.definition = partial(context.names.definition, subquery)
        self.scope, self.layer = scope, Layer(context)
        self._context = context
        self.groups = (
            None
            if subquery.group_by is None
            else GroupWriter(self.scope, subquery.group_by, context, is_lookup=subquery.is_lookup)
        )
        self.rows = (
            Windows(self.scope, context) if any(has_window(e) for _, e in subquery.outputs) else self.scope
        )
        self.writer = self.groups or self.rows.writer
        person = (self.groups or self.rows).person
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
            if kind is Kind.TEXT and self._context.names.is_person(
                self.definition(name), self.scope.relation
            ):
                self._context.id_texts.add(self._read[name, kind].node.value)
        return self._read[name, kind]

    def options(self, name: str) -> list[ReadOptions]:
        return list(
            {one for column in columns_in(self.definition(name)) for one in self.scope.options(column)}
        )

    def select(self) -> Select:
        if self.groups is None:
            return self.rows.select(self.layer.outputs)
        layers, rows = self.scope.layers, self.scope.select(self.groups.layer.outputs)
        keys = [str(key.node.value) for key in self.groups.grouped_by]
        return layers.select(layers.grouped(rows, keys, self.groups.aggregates.outputs), self.layer.outputs)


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
    layers: Layers
    uses: Uses
    joins: tuple[Joining, ...] = ()
    conditions: tuple[Term, ...] = ()
    lookups: tuple["Side", ...] = ()

    @cached_property
    def writer(self) -> Writer:
        return Writer(self)

    def _source(self, column: Column) -> Source:
        assert column.table is not None
        return self.sources[column.table.casefold()]

    def kind(self, column: Column) -> Found:
        return self._source(column).kind(column.name)

    def read(self, column: Column, kind: Kind) -> Term:
        return self._source(column).read(column.name, kind)

    def options(self, column: Column) -> list[ReadOptions]:
        return self._source(column).options(column.name)

    def code(self, expression: Expression, kind: Kind) -> Term:
        """See `Dialect.coded`. That of a table's own text may be stored with it."""
        if kind is Kind.TEXT and isinstance(expression, Column):
            source = self._source(expression)
            if isinstance(source, TableSource) and (stored := source.stored_code(expression.name)):
                return stored
        return coded(self.writer.write(expression, kind), kind)

    def tells_apart(self, expression: Expression, kind: Kind) -> bool:
        """Whether different values keep different codes in this kind. Text does not: '1' and '01' are 1."""
        own = self.writer.roles.settled(expression)
        return own is kind or (own, kind) in _ONE_TO_ONE

    def may_round(self, expression: Expression, kind: Kind) -> bool:
        return kind is Kind.NUMBER and self.writer.roles.kind(expression) is Kind.INTEGER

    def owns(self, expression: Expression) -> bool:
        return all((column.table or "").casefold() in self.sources for column in columns_in(expression))

    def select(self, outputs: Mapping[str, Term]) -> Select:
        rows, *others = (source.select() for source in self.sources.values())
        for other, joining in zip(others, self.joins, strict=True):
            if joining.how == "stack":
                rows = self.layers.stacked(rows, other)
            else:
                rows = self.layers.joined(rows, other, joining)
        if self.conditions:
            rows = self.layers.filtered(rows, all_of(self.conditions))
        return self.layers.select(rows, outputs)
