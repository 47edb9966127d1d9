"""The ids that a query's own filters leave out, so that the owner need not remove them from the source."""

from hushstat.query.canonical import filters_of
from hushstat.query.expressions import Call, Literal
from hushstat.query.names import Names
from hushstat.query.relations import Relation, Subquery, tables_in


def ids_left_out(relation: Relation, table: str, names: Names) -> set[str]:
    """The empty text stands for a missing id, which each of these filters drops. `relation` is resolved."""
    if [one.name for one in tables_in(relation) if not one.public] != [table]:
        return set()
    conditions, source = filters_of(relation)
    found = ids_left_out(source.source, table, names) if isinstance(source, Subquery) else set()
    for condition in conditions:
        match condition:
            case Call("ne", (tested, *values)) | Call("not", (Call("is_null" | "in", (tested, *values)),)):
                texts = [str(value.value) for value in values if isinstance(value, Literal)]
                if len(texts) == len(values) and names.is_person(tested, source):
                    found |= {"", *texts}
    return found
