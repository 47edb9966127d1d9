"""Public tables that are joined to a finished result, such as each city's population."""

from collections.abc import Collection, Mapping

from hushstat.backends.opening import open_session
from hushstat.compile.rows import open_rows
from hushstat.errors import InputError
from hushstat.query.expressions import Column, Value
from hushstat.query.keys import canonical_keys
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.releases.exports import layouts_of, paid_so_far, require_no_export
from hushstat.releases.origins import Source
from hushstat.releases.standing import require_public
from hushstat.sources.header import loose_key

MAX_ROWS = 1_000_000


def public_columns(
    name: str, source: Source, wanted: Collection[str] | None, private: Mapping[str, Source]
) -> dict[str, list[Value]]:
    """Those of the `wanted` columns that it has, or all. Privacy: its rows are shown as they are."""
    what = f"The public table {name}"
    require_public(source.data, private, what)
    with open_session([source.data]) as session:
        table = session.open(source.data, source.options, wanted or None)
        require_no_export(what, table.columns, [*paid_so_far(), *layouts_of(private)])
        spellings = {loose_key(column): column for column in wanted or ()}
        found = {
            spellings.get(loose_key(c), c): c
            for c in table.columns
            if wanted is None or loose_key(c) in spellings
        }
        query = Query(Table(name), tuple(map(Column, found.values())), (Statistic("count"),))
        rows = open_rows(session, query, {name: table}, check=False)  # its rows are neither people nor groups
        fetched = session.fetch(rows.select.select(*rows.select.columns, limit=MAX_ROWS + 1))
    if len(next(iter(fetched.values()))) > MAX_ROWS:
        raise InputError(
            f"A public table joined to a result may have {MAX_ROWS:,} rows. Join it to the rows."
        )
    return {c: canonical_keys(fetched[f"k{i}"], rows.key_kinds[i]) for i, c in enumerate(found)}
