"""A query's private rows as one SELECT: the person, the keys and the values, before any limit."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hushstat.compile import arithmetic
from hushstat.compile.from_clauses import scope_of
from hushstat.compile.layers import Layers
from hushstat.compile.matches import is_unique, stored_lookup
from hushstat.compile.scopes import Context, Scope
from hushstat.compile.session import Session
from hushstat.compile.table_checks import check_tables
from hushstat.compile.terms import Term, coded
from hushstat.dialects import Dialect, Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Call, Expression
from hushstat.query.model import Query
from hushstat.query.names import Names
from hushstat.query.relations import tables_in
from hushstat.query.usage import columns_used
from hushstat.records import record
from hushstat.sources.table import OpenTable, match

__all__ = ["Rows", "columns_used", "compiled", "open_rows"]


@record
class Rows:
    """`select` has `person` (unless `one_row_each`), keys k0, k1, ... and doubles v0, v1, ...

    Where the different values behind vi are counted, di holds them as a key would. Where the dialect codes
    keys, ki and di are codes, and `spelled_ki` is the key itself.
    """

    select: Select
    key_kinds: tuple[Kind, ...]
    one_row_each: bool


@record
class Compiled:
    """All that a query computes, found without reading any row."""

    context: Context
    scope: Scope
    outputs: dict[str, Term]  # the keys and the values
    key_kinds: tuple[Kind, ...]

    @property
    def with_person(self) -> dict[str, Term]:
        return self.outputs if self.scope.person is None else {"person": self.scope.person, **self.outputs}


def compiled(layers: Layers, query: Query, tables: Mapping[str, OpenTable]) -> Compiled:
    """Privacy: a window breaks ties by every column that is read, so no query is compiled in part."""
    used, asked = tables_in(query.relation), columns_used(query)
    names = Names({table.name: _spellings(tables[table.name], asked[table.name]) for table in used})
    kinds = {tables[t.name].columns[tables[t.name].find(t.person)] for t in used if t.person is not None}
    context = Context(layers, tables, names, people_as_text=len(kinds) > 1)
    scope = scope_of(names.relation(query.relation), context)
    return Compiled(context, scope, *_outputs(query, scope, context))


def open_rows(session: Session, query: Query, tables: Mapping[str, OpenTable], *, check: bool = True) -> Rows:
    """With `check`, unreadable values are reported, which only the owner may see. Without, they are null."""
    dialect = session.dialect
    found = compiled(Layers(dialect, partial(stored_lookup, session)), query, tables)
    scope = found.scope
    _refuse_promotion_that_shows(dialect, query, tables)
    one_row_each = _has_one_row_each(dialect, query, tables, scope) and all(
        is_unique(session, side) for side in scope.lookups
    )
    if not one_row_each and scope.person is None:
        raise InputError(
            "Each row is said to be one person, but this join can match a row several times. Join on "
            "columns that are unique in the public table, or name a person column."
        )
    if check:
        check_tables(session, scope.relation, found.context)
    outputs = found.outputs if one_row_each else found.with_person
    return Rows(scope.select(outputs), found.key_kinds, one_row_each)


def _has_one_row_each(dialect: Dialect, query: Query, tables: Mapping[str, OpenTable], scope: Scope) -> bool:
    """Unique ids only make joins safe. People who have ids are still limited by them."""
    if not (scope.one_each and any(table.has_unique_ids for table in tables.values())):
        return scope.one_each
    plain = {name: replace(table, has_unique_ids=False) for name, table in tables.items()}
    return compiled(Layers(dialect), query, plain).scope.one_each


def _refuse_promotion_that_shows(dialect: Dialect, query: Query, tables: Mapping[str, OpenTable]) -> None:
    """One person's file must decide neither a key's type nor how any other value is read or compared."""
    for table in tables.values():
        for name in sorted(table.typed_by_one.intersection(table.chosen)):
            raise InputError(
                f"The files of {table.label} differ in the type of {name!r}, which has values for one person "
                "at most. Their file could decide how others are read, so save one type in every file."
            )
    mixed = sorted(name for table in tables.values() for name in table.promoted.intersection(table.chosen))
    if not mixed:
        return

    def reading(given: Mapping[str, OpenTable]) -> object:
        """Integers compare alike as floats, since opening refuses those that a float would round."""
        found = compiled(Layers(dialect), query, given)
        roles = (
            (t, name, own) for t, columns in found.context.roles.items() for name, own in columns.items()
        )
        others = {(t, name): own for t, name, own in roles if name not in tables[t].promoted}
        decided = [
            {
                operands: Kind.NUMBER if kind is Kind.INTEGER else kind
                for operands, kind in one.decided.items()
            }
            for one in found.context.uses.roles
        ]
        return found.key_kinds, others, decided

    # Any mixture of integers and floats lies between all of one and all of the other.
    as_integers = {
        name: replace(table, columns=table.columns | dict.fromkeys(table.promoted, Kind.INTEGER))
        for name, table in tables.items()
    }
    with suppress(InputError):
        if reading(tables) == reading(as_integers):
            return
    raise InputError(
        f"The files differ in the type of {', '.join(map(repr, mixed))}, so one file could decide a key's "
        "type or how another column is read. Save one type in every file, or write CAST(column AS INTEGER) "
        "or CAST(column AS TEXT)."
    )


def _outputs(query: Query, scope: Scope, context: Context) -> tuple[dict[str, Term], tuple[Kind, ...]]:
    outputs, kinds = {}, []

    def add_key(name: str, key: Expression) -> tuple[Term, Kind]:
        term, kind = _key(key := context.names.expression(key, scope.relation), scope)
        outputs[name] = term
        if context.layers.dialect.codes_keys:
            outputs[name] = scope.code(key, kind) if kind is Kind.TEXT else coded(term, kind)
        return term, kind

    for i, key in enumerate(query.keys):
        term, kind = add_key(f"k{i}", key)
        kinds.append(kind)
        if context.layers.dialect.codes_keys:
            outputs[f"spelled_k{i}"] = term
    for i, value in enumerate(query.values):
        outputs[f"v{i}"] = scope.writer.write(context.names.expression(value, scope.relation), Kind.NUMBER)
    for statistic in query.statistics:
        if statistic.kind == "distinct" and isinstance(statistic.value, Call):
            add_key(f"d{query.values.index(statistic.value)}", statistic.value.arguments[0])
    return outputs, tuple(kinds)


def _spellings(table: OpenTable, asked: list[str]) -> list[str]:
    """Its columns, and the other spellings by which the query finds them, such as net_pay for Net Pay."""
    own = {name.casefold() for name in table.columns}
    return [*table.columns, *(n for n in asked if n.casefold() not in own and match(n, table.columns))]


def _key(key: Expression, scope: Scope) -> tuple[Term, Kind]:
    kind = scope.writer.roles.settled(key)
    term = scope.writer.key(key, kind)
    if kind is Kind.NUMBER and term.whole:
        return arithmetic.as_integer(term), Kind.INTEGER
    return term, kind
