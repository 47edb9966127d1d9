"""The owner's checks of a query's tables, each column in the roles that the query gives it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations

from hushstat.compile.checks import check_columns
from hushstat.compile.id_spellings import require_one_spelling
from hushstat.compile.key_spellings import (
    Columns,
    require_exact_numbers,
    require_found_as_written,
    require_joined_alike,
    require_one_group_each,
)
from hushstat.compile.left_out import ids_left_out, require_totals_left_out
from hushstat.compile.made_text import check_made_text
from hushstat.compile.scopes import Context
from hushstat.compile.session import Session
from hushstat.compile.terms import Node, Term
from hushstat.kinds import Kind
from hushstat.query.relations import Relation, tables_in
from hushstat.query.roles import MOMENTS

# Not any CASE, by which a query may mend or drop the very values that would be refused.
_PASSING_ON = (
    "text as text",
    "integer as text",
    "number as number",
    *("COLLATE", "MIN", "MAX"),
    *(f"OVER {name}" for name in ("LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "MIN", "MAX")),
)
_Stored = tuple[tuple[str, str], ...]  # the tables and columns whose text a term passes on


def check_tables(session: Session, relation: Relation, context: Context) -> None:
    tables = context.tables
    for name in context.roles:
        _check_values(session, relation, name, context)
    check_made_text(session, context)
    private = dict.fromkeys((t.name, t.person) for t in tables_in(relation) if t.person)
    if len(private) > 1:
        require_one_spelling(session, [(tables[name], tables[name].find(person)) for name, person in private])

    def opened(stored: _Stored) -> Columns:
        return [(tables[name], column) for name, column in stored]

    for stored in dict.fromkeys(_stored_as(key, context) for key in context.uses.keys):
        require_one_group_each(session, opened(stored))
    told_apart = context.uses.numbers_told_apart
    for name, column in sorted({one for term in told_apart for one in _stored_as(term, context)}):
        require_exact_numbers(session, tables[name], column)
    pairs: dict[tuple[_Stored, ...], None] = {}
    constants: dict[_Stored, set[str]] = defaultdict(set)
    for terms in context.uses.equal:
        sides = sorted({stored for term in terms if (stored := _stored_as(term, context))})
        pairs |= dict.fromkeys(combinations(sides, 2))
        for stored in sides:
            constants[stored] |= {str(term.node.value) for term in terms if term.node.operation == "constant"}
    for left, right in pairs:
        require_joined_alike(session, opened(left), opened(right))
    for stored, texts in constants.items():
        require_found_as_written(session, opened(stored), texts)


def _check_values(session: Session, relation: Relation, name: str, context: Context) -> None:
    table, roles = context.tables[name], context.roles[name]
    uses = [one for one in tables_in(relation) if one.name == name]
    if not all(one.public for one in uses):
        require_totals_left_out(relation, name, table)
    unsure = [(*found, how) for term, how in context.uses.ordered for found in _stored_as(term, context)]
    check_columns(
        session,
        table,
        numbers=[column for column, kinds in roles.items() if Kind.NUMBER in kinds],
        dates=[column for column, kinds in roles.items() if kinds & MOMENTS],
        booleans=[column for column, kinds in roles.items() if Kind.BOOLEAN in kinds],
        required=sorted({table.find(one.person) for one in uses if one.person}),
        left_out=ids_left_out(relation, name, context.names),
        unsure=dict.fromkeys((column, how) for of, column, how in unsure if of == name),
    )


def _stored_as(term: Term, context: Context) -> _Stored:
    def passed_on(node: Node) -> Sequence[Node]:
        if node.operation == "CASE" and _picks_a_row(node.operands[0], context):  # as MAX_BY does
            return node.operands[1:2]
        if node.operation == "COALESCE":  # as in each column of a UNION
            return node.operands
        return node.operands[:1] if node.operation in _PASSING_ON else ()

    found = _reached(term.node, context, passed_on)
    columns = {str(node.value) for node in found if node.operation == "column"}
    return tuple(sorted({context.stored[name] for name in columns if name in context.stored}))


def _picks_a_row(condition: Node, context: Context) -> bool:
    found = _reached(condition, context, lambda node: node.operands)
    return any(node.operation == "OVER ROW_NUMBER" for node in found)


def _reached(start: Node, context: Context, following: Callable[[Node], Sequence[Node]]) -> set[Node]:
    """Through the columns of subqueries, down to those of tables."""
    seen, waiting = set[Node](), [start]
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        if node.operation != "column":
            waiting += following(node)
        elif node.value not in context.stored:
            waiting.append(context.layers.definitions[str(node.value)].node)
    return seen
