"""The owner's check of text that a query makes and then parses, as in YEAR(LEFT(day, 10)).

Expressions are how a query copes with a dirty column, so an unreadable value usually counts as missing. It is
refused if --decimal or --date-format would make it readable, or if no value at all can be read.
"""

from collections.abc import Iterator
from dataclasses import replace

from hushstat.compile.checks import boolean_faults, date_faults, is_number_by_other_mark, number_faults
from hushstat.compile.faults import Fault, first_fault
from hushstat.compile.layers import Layers
from hushstat.compile.parsing import PARSERS
from hushstat.compile.scopes import Context
from hushstat.compile.session import Session
from hushstat.compile.terms import Node, Term, column, in_order
from hushstat.dialects import Dialect
from hushstat.dialects.words import call, case, is_null, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import describe
from hushstat.query.lookalikes import LIKE_A_TIME
from hushstat.sources.table import OpenTable, shown

_MADE = "made"


def check_made_text(session: Session, context: Context) -> None:
    for (term, kind), expression in context.uses.parsed.items():
        table = _computed(term.node, context)
        if table and (found := first_fault(session, table, [*_faults(table, kind, session.dialect)])):
            fault, value = found
            raise InputError(
                f"In {table.label}, {shown(describe(expression))} {fault.explain(value)} To read only some "
                "rows, pick them inside, as in CAST(CASE WHEN ... THEN ... END AS DOUBLE)."
            )


def _computed(made: Node, context: Context) -> OpenTable | None:
    """The text in each row of its table, unless it depends on other rows or on several tables."""
    layers, stored, known = Layers(context.layers.dialect), dict[tuple[str, str], str](), dict[Node, Node]()

    def from_stored(root: Node) -> Node:
        for node in in_order([root], known):
            if node in known:
                continue
            if node.operation != "column":
                known[node] = replace(node, operands=tuple(known[one] for one in node.operands))
            elif (name := str(node.value)) in context.stored:
                known[node] = column(stored.setdefault(context.stored[name], layers.new_name())).node
            else:
                known[node] = from_stored(context.layers.definitions[name].node)
        return known[root]

    made, tables = from_stored(made), {table for table, _ in stored}
    if len(tables) != 1 or any(node.reads_rows for node in known):
        return None
    table = context.tables[tables.pop()]
    rows = table.query.select({ours: layers.dialect.quoted(name) for (_, name), ours in stored.items()})
    return replace(table, query=layers.select(rows, {_MADE: Term(made)}), columns={_MADE: Kind.TEXT})


def _faults(table: OpenTable, kind: Kind, dialect: Dialect) -> Iterator[Fault]:
    if kind is Kind.NUMBER:
        unreadable, *doubts = number_faults(table, _MADE, dialect)
        needs_option = is_number_by_other_mark(_MADE, table.options.decimal, dialect)
    elif kind is Kind.BOOLEAN:
        (unreadable, *doubts), needs_option = boolean_faults(table, _MADE, dialect), "FALSE"
    else:
        unreadable, *doubts = date_faults(table, _MADE, dialect)
        needs_option = dialect.matches(call("lower", _MADE), LIKE_A_TIME)
    yield replace(unreadable, found=case((unreadable.found, needs_option)))
    yield replace(
        unreadable, unless=negated(is_null(PARSERS[kind](_MADE, Kind.TEXT, table.options, dialect)))
    )
    yield from doubts
