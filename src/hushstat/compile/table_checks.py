"""The owner's checks of a query's tables, each column in the roles that the query gives it."""

from collections.abc import Sequence

from hushstat.compile.checks import check_columns
from hushstat.compile.id_spellings import require_one_spelling
from hushstat.compile.key_spellings import Columns, require_joined_alike, require_one_group_each
from hushstat.compile.left_out import ids_left_out, require_totals_left_out
from hushstat.compile.scopes import Context
from hushstat.compile.session import Session
from hushstat.compile.terms import Node, Term
from hushstat.kinds import Kind
from hushstat.query.relations import Relation, tables_in
from hushstat.query.roles import MOMENTS

# Not CASE, by which a query may mend or drop the very values that would be refused.
_PASSING_ON = (
    "text as text",
    "integer as text",
    *("COLLATE", "MIN", "MAX"),
    *(f"OVER {name}" for name in ("LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "MIN", "MAX")),
)
_Stored = tuple[tuple[str, str], ...]  # the tables and columns whose text a term passes on


def check_tables(session: Session, relation: Relation, context: Context, keys: Sequence[Term]) -> None:
    """`keys` are those that the query groups by."""
    tables = context.tables
    for name in context.roles:
        _check_values(session, relation, name, context)
    private = dict.fromkeys((t.name, t.person) for t in tables_in(relation) if t.person)
    if len(private) > 1:
        require_one_spelling(session, [(tables[name], tables[name].find(person)) for name, person in private])

    def opened(stored: _Stored) -> Columns:
        return [(tables[name], column) for name, column in stored]

    for stored in dict.fromkeys(_stored_as(key, context) for key in keys):
        require_one_group_each(session, opened(stored))
    pairs = (pair for joined in context.matches for pair in joined.equal_texts)
    for left, right in dict.fromkeys((_stored_as(a, context), _stored_as(b, context)) for a, b in pairs):
        if left and right and left != right:
            require_joined_alike(session, opened(left), opened(right))


def _check_values(session: Session, relation: Relation, name: str, context: Context) -> None:
    table, roles = context.tables[name], context.roles[name]
    uses = [one for one in tables_in(relation) if one.name == name]
    if not all(one.public for one in uses):
        require_totals_left_out(relation, name, table)
    unsure = [(*found, strict) for term, strict in context.unsure for found in _stored_as(term, context)]
    check_columns(
        session,
        table,
        numbers=[column for column, kinds in roles.items() if Kind.NUMBER in kinds],
        dates=[column for column, kinds in roles.items() if kinds & MOMENTS],
        booleans=[column for column, kinds in roles.items() if Kind.BOOLEAN in kinds],
        required=sorted({table.find(one.person) for one in uses if one.person}),
        left_out=ids_left_out(relation, name, context.names),
        unsure=sorted({(column, strict) for of, column, strict in unsure if of == name}),
    )


def _stored_as(term: Term, context: Context) -> _Stored:
    found, seen, waiting = set(), set[Node](), [term.node]
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        if node.operation == "column" and node.value in context.stored:
            found.add(context.stored[str(node.value)])
        elif node.operation == "column":
            waiting.append(context.layers.definitions[str(node.value)].node)
        elif node.operation in _PASSING_ON:
            waiting.append(node.operands[0])
        elif node.operation == "COALESCE":  # as in each column of a UNION
            waiting += node.operands
    return tuple(sorted(found))
