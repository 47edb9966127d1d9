"""The rows that a query's own filters leave out, so that the owner need not remove them from the source."""

from collections.abc import Iterator

from hushstat.errors import InputError
from hushstat.query.canonical import filters_of
from hushstat.query.expressions import Call, Column, Expression, Literal
from hushstat.query.names import Names
from hushstat.query.relations import Relation, Subquery, Table, tables_in
from hushstat.sources.table import OpenTable, match


def ids_left_out(relation: Relation, table: str, names: Names) -> set[str]:
    """The empty text stands for a missing id, which each of these filters drops. `relation` is resolved."""
    return {
        text
        for tested, source, texts in _exclusions(relation, table)
        if names.is_person(tested, source)
        for text in ("", *texts)
    }


def require_totals_left_out(relation: Relation, name: str, table: OpenTable) -> None:
    dropped = {
        (match(tested.name, table.columns), text)
        for tested, source, texts in _exclusions(relation, name)
        if isinstance(tested, Column) and isinstance(source, Table)
        for text in texts
    }
    for row in table.totals_rows:
        if (row.column, row.text) not in dropped:
            raise InputError(
                f"The row {row.text!r} at the end of {row.file} looks like a row of totals, which would "
                "count as a person. Remove it or, if it is someone's, move it further up."
            )


def _exclusions(relation: Relation, table: str) -> Iterator[tuple[Expression, Relation, list[str]]]:
    """What each filter tests, in which rows, and the values that it drops."""
    if [one.name for one in tables_in(relation) if not one.public] != [table]:
        return
    conditions, source = filters_of(relation)
    if isinstance(source, Subquery):
        yield from _exclusions(source.source, table)
    for condition in conditions:
        match condition:
            case Call("ne", (tested, *values)) | Call("not", (Call("is_null" | "in", (tested, *values)),)):
                texts = [str(value.value) for value in values if isinstance(value, Literal)]
                if len(texts) == len(values):
                    yield tested, source, texts
