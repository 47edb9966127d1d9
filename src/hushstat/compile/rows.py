"""A query's private rows as one SELECT: the person, the keys and the values, before any limit."""

from collections.abc import Mapping
from dataclasses import replace

from hushstat.compile import arithmetic
from hushstat.compile.checks import check_columns
from hushstat.compile.id_spellings import require_one_spelling
from hushstat.compile.layers import Layers
from hushstat.compile.left_out import ids_left_out, require_totals_left_out
from hushstat.compile.matches import Side, looked_up
from hushstat.compile.scopes import Context, Scope, scope_of
from hushstat.compile.session import Session
from hushstat.compile.terms import (
    Term,
    coded,
    is_null,
    negated,
)
from hushstat.dialects import Dialect, Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Call, Expression
from hushstat.query.model import Query
from hushstat.query.names import Names
from hushstat.query.relations import Relation, tables_in
from hushstat.query.roles import MOMENTS
from hushstat.query.usage import columns_used
from hushstat.records import record
from hushstat.sources.table import OpenTable, match

__all__ = ["Rows", "columns_used", "compiled", "open_rows", "refuse_many_to_many"]


@record
class Rows:
    """`select` has `person` (unless `one_row_each`), keys k0, k1, ... and doubles v0, v1, ...

    Where the different values behind vi are counted, di holds them as a key would. Where the dialect codes
    keys, ki and di are codes, and `spelled_ki` is the key itself.
    """

    select: Select
    key_kinds: tuple[Kind, ...]
    one_row_each: bool


def open_rows(session: Session, query: Query, tables: Mapping[str, OpenTable], *, check: bool = True) -> Rows:
    """With `check`, unreadable values are reported, which only the owner may see. Without, they are null."""
    relation, context = _resolved(session.dialect, query, tables)
    scope = scope_of(relation, context)
    outputs, kinds = _outputs(query, scope, context)
    _refuse_promotion_that_shows(session.dialect, query, tables)
    one_row_each = _has_one_row_each(session.dialect, query, tables, scope) and all(
        _is_unique(session, side) for side in scope.lookups
    )
    if not one_row_each:
        if scope.person is None:
            raise InputError(
                "Each row is said to be one person, but this join can match a row several times. Join on "
                "columns that are unique in the public table, or name a person column."
            )
        outputs = {"person": scope.person, **outputs}
    if check:
        _check(session, relation, context)
    return Rows(scope.select(outputs), kinds, one_row_each)


def _has_one_row_each(dialect: Dialect, query: Query, tables: Mapping[str, OpenTable], scope: Scope) -> bool:
    """Unique ids only make joins safe. People who have ids are still limited by them."""
    if not (scope.one_each and any(table.has_unique_ids for table in tables.values())):
        return scope.one_each
    plain = {name: replace(table, has_unique_ids=False) for name, table in tables.items()}
    return scope_of(*_resolved(dialect, query, plain)).one_each


def _refuse_promotion_that_shows(dialect: Dialect, query: Query, tables: Mapping[str, OpenTable]) -> None:
    """One person's file must decide neither a key's type nor how another column is read."""
    if not (
        mixed := sorted(n for table in tables.values() for n in table.promoted.keys() & set(table.chosen))
    ):
        return

    def reading(given: Mapping[str, OpenTable]) -> object:
        relation, context = _resolved(dialect, query, given)
        kinds = _outputs(query, scope_of(relation, context), context)[1]
        roles = ((t, name, own) for t, columns in context.roles.items() for name, own in columns.items())
        return kinds, {(t, name): own for t, name, own in roles if name not in tables[t].promoted}

    without = {
        name: replace(table, columns={**table.columns, **table.promoted}) for name, table in tables.items()
    }
    try:
        expected = reading(without)
    except InputError:  # then the query would have no answer without that file
        return
    if reading(tables) != expected:
        raise InputError(
            f"The files differ in the type of {', '.join(map(repr, mixed))}, so one file could decide a "
            "key's type or how another column is read. Save one type in every file, or write "
            "CAST(column AS INTEGER) or CAST(column AS TEXT)."
        )


def compiled(
    dialect: Dialect, query: Query, tables: Mapping[str, OpenTable]
) -> tuple[Context, dict[str, Term], Select]:
    """All that the query computes, its outputs and its SQL, found without reading any row."""
    relation, context = _resolved(dialect, query, tables)
    scope = scope_of(relation, context)
    outputs = _outputs(query, scope, context)[0] | ({"person": scope.person} if scope.person else {})
    return context, outputs, scope.select(outputs)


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


def refuse_many_to_many(session: Session, query: Query, tables: Mapping[str, OpenTable]) -> None:
    """Refuse a join that could multiply rows, and with them the time taken. It reads only public tables."""
    relation, context = _resolved(session.dialect, query, tables)
    # Privacy: a window breaks ties by every column that is read, so the check must read what the query does.
    _outputs(query, scope_of(relation, context), context)
    for joined in context.matches:
        sides = looked_up(joined, context.names)
        if sides and not (sides[0].scope.private or _is_unique(session, sides[0])):  # which is hashed
            raise InputError(
                "This join can match a row several times. Join with = on columns that are unique in the "
                "public table or, of two public tables, in the second."
            )
        if not sides:
            raise InputError(
                "This join can match many rows of a person with many others. Group one side by the person "
                "in a subquery first. If a key of text is compared as a number or a date, CAST it there."
            )


def _resolved(dialect: Dialect, query: Query, tables: Mapping[str, OpenTable]) -> tuple[Relation, Context]:
    used = tables_in(query.relation)
    asked = columns_used(query)
    names = Names({table.name: _spellings(tables[table.name], asked[table.name]) for table in used})
    kinds = {tables[t.name].columns[tables[t.name].find(t.person)] for t in used if t.person is not None}
    context = Context(Layers(dialect), tables, names, people_as_text=len(kinds) > 1)
    return names.relation(query.relation), context


def _spellings(table: OpenTable, asked: list[str]) -> list[str]:
    """Its columns, and the other spellings by which the query finds them, such as net_pay for Net Pay."""
    own = {name.casefold() for name in table.columns}
    return [*table.columns, *(n for n in asked if n.casefold() not in own and match(n, table.columns))]


def _key(key: Expression, scope: Scope) -> tuple[Term, Kind]:
    kind = scope.writer.roles.settled(key)
    term = scope.writer.write(key, kind)
    if kind is Kind.NUMBER and term.whole:
        return arithmetic.as_integer(term), Kind.INTEGER
    return term, kind


def _is_unique(session: Session, side: Side) -> bool:
    """Whether no two rows of a public side share the values that the join matches."""
    assert not side.scope.private
    keys = {f"k{i}": term for i, (*_, term) in enumerate(side.keys)}
    conditions = (*side.scope.conditions, *(negated(is_null(term)) for term in keys.values()))
    rows = replace(side.scope, conditions=conditions).select(keys)
    repeats = rows.select(group_by=list(keys), having="COUNT(*) > 1", limit=1)
    return len(session.fetch(repeats)["one"]) == 0


def _stored_as(term: Term, context: Context) -> tuple[str, str] | None:
    """The table and the column whose text a term passes on."""
    node = term.node
    while node.value not in context.stored:
        if node.operation == "column":
            node = context.layers.definitions[str(node.value)].node
        elif node.operation in (
            "text as text",
            "OVER LAG",
            "OVER LEAD",
            "OVER FIRST_VALUE",
            "OVER LAST_VALUE",
        ):
            node = node.operands[0]
        else:
            return None
    return context.stored[str(node.value)] if node.operation == "column" else None


def _check(session: Session, relation: Relation, context: Context) -> None:
    unsure = [(*found, strict) for term, strict in context.unsure if (found := _stored_as(term, context))]
    for name, roles in context.roles.items():
        table = context.tables[name]
        people = {table.find(t.person) for t in tables_in(relation) if t.name == name and t.person}
        if any(t.name == name and not t.public for t in tables_in(relation)):
            require_totals_left_out(relation, name, table)
        check_columns(
            session,
            table,
            numbers=[column for column, kinds in roles.items() if Kind.NUMBER in kinds],
            dates=[column for column, kinds in roles.items() if kinds & MOMENTS],
            required=sorted(people),
            left_out=ids_left_out(relation, name, context.names),
            unsure=sorted({(column, strict) for of, column, strict in unsure if of == name}),
        )
    private = dict.fromkeys((t.name, t.person) for t in tables_in(relation) if t.person)
    if len(private) > 1:
        tables = context.tables
        require_one_spelling(session, [(tables[name], tables[name].find(person)) for name, person in private])
