"""Which columns of which tables a query reads."""

from collections.abc import Iterable

from hushstat.query.expressions import Column, Expression, columns_in
from hushstat.query.model import Query
from hushstat.query.names import Columns, Names
from hushstat.query.relations import Filter, Join, Relation, Table, sources, tables_in


def columns_used(query: Query, columns: Columns | None = None) -> dict[str, list[str]]:
    """The columns needed of each table, its person first.

    Without `columns`, a column of a join that names no table is listed under every table that may hold it.
    """
    names = Names(columns)
    query = names.query(query)
    used: dict[str, dict[str, str]] = {table.name: {} for table in tables_in(query.relation)}

    def note(column: Column, relation: Relation) -> None:
        for source in sources(relation):
            if column.table not in (None, source.label) or names.offers(source, column.name) is False:
                continue
            if isinstance(source, Table):
                used[source.name].setdefault(column.name.casefold(), column.name)
            elif source.output(column.name) is None:
                note_all([names.definition(source, column.name)], source.source)

    def note_all(expressions: Iterable[Expression], relation: Relation) -> None:
        for column in dict.fromkeys(c for expression in expressions for c in columns_in(expression)):
            note(column, relation)

    def visit(relation: Relation) -> None:
        if isinstance(relation, Table):
            note_all([Column(relation.person)] if relation.person else [], relation)
        elif isinstance(relation, Join):
            visit(relation.left)
            visit(relation.right)
            note_all([relation.condition] if relation.condition else [], relation)
        elif isinstance(relation, Filter):
            visit(relation.source)
            note_all([relation.condition], relation.source)
        else:
            visit(relation.source)
            note_all([*(e for _, e in relation.outputs), *(relation.group_by or ())], relation.source)

    visit(query.relation)
    note_all([*query.keys, *query.values], query.relation)
    return {table: list(found.values()) for table, found in used.items()}
