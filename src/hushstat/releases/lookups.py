"""Public tables that are joined to a finished result, such as each city's population."""

import re
from collections.abc import Collection, Mapping

from hushstat.backends.opening import open_session
from hushstat.compile.checks import check_columns, mostly_numbers
from hushstat.compile.faults import has_row
from hushstat.compile.parsing import as_timestamp
from hushstat.compile.rows import open_rows
from hushstat.compile.session import Session
from hushstat.dialects.words import is_null, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Column, Expression, Value, call
from hushstat.query.keys import canonical_keys
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.releases.exports import layouts_of, paid_so_far, require_no_export
from hushstat.releases.origins import Source
from hushstat.releases.standing import require_public
from hushstat.sources.header import loose_key
from hushstat.sources.table import OpenTable

MAX_ROWS = 1_000_000


def public_columns(
    name: str,
    source: Source,
    wanted: Collection[str] | None,
    keys: Collection[str],
    private: Mapping[str, Source],
) -> dict[str, list[Value]]:
    """Those of the `wanted` columns that it has, or all. `keys` are those that a join may match.

    Privacy: its rows are shown as they are.
    """
    what = f"The public table {name}"
    require_public(source.data, private, what)
    with open_session([source.data]) as session:
        table = session.open(source.data, source.options, wanted or None)
        require_no_export(what, table.columns, [*paid_so_far(), *layouts_of(private)])
        spellings, matched = {loose_key(column): column for column in wanted or ()}, set(map(loose_key, keys))
        found = {
            spellings.get(loose_key(c), c): c
            for c in table.columns
            if wanted is None or loose_key(c) in spellings
        }
        values = (Column(c) if loose_key(c) in matched else _typed(session, table, c) for c in found.values())
        query = Query(Table(name), tuple(values), (Statistic("count"),))
        rows = open_rows(session, query, {name: table}, check=False)  # its rows are neither people nor groups
        fetched = session.fetch(rows.select.select(*rows.select.columns, limit=MAX_ROWS + 1))
    if len(next(iter(fetched.values()))) > MAX_ROWS:
        raise InputError(
            f"A public table joined to a result may have {MAX_ROWS:,} rows. Join it to the rows."
        )
    return {c: canonical_keys(fetched[f"k{i}"], rows.key_kinds[i]) for i, c in enumerate(found)}


def _typed(session: Session, table: OpenTable, name: str) -> Expression:
    """Text that needs this table's decimal mark or date format is read now, since a result has neither.

    The table is public, so its values may decide a column's type.
    """
    if table.columns[name] is not Kind.TEXT:
        return Column(name)
    dialect, form = session.dialect, table.options.date_format
    column = dialect.quoted(name)
    if mostly_numbers(session, table, [name]):
        if not has_row(session, table.query, dialect.matches(column, ".*[.,].*")):
            return Column(name)  # codes such as 007 must stay as they are, and whole numbers read alike
        check_columns(session, table, numbers=[name])
        return call("to_number", Column(name))
    is_date = negated(is_null(as_timestamp(column, Kind.TEXT, table.options, dialect)))
    if form and has_row(session, table.query, is_date):
        check_columns(session, table, dates=[name])
        return call("to_timestamp" if re.search("%[HI]", form) else "to_date", Column(name))
    return Column(name)
