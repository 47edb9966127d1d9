"""Public tables that are joined to a finished result, such as each city's population."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product

from hushstat.backends.opening import open_session
from hushstat.compile.checks import check_columns
from hushstat.compile.faults import has_row
from hushstat.compile.parsing import as_number, as_timestamp
from hushstat.compile.rows import open_rows
from hushstat.compile.session import Session
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Column, Value
from hushstat.query.keys import canonical_keys
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.releases.exports import layouts_of, paid_so_far, require_no_export
from hushstat.releases.origins import Source
from hushstat.releases.standing import require_public
from hushstat.sources.header import loose_key
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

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
        texts = [column for column in found.values() if table.columns[column] is Kind.TEXT]
        check_columns(session, table, unsure=[(column, False) for column in texts])
        for other in {one.options for one in private.values()}:
            _require_read_alike(session, table, texts, other)
        query = Query(Table(name), tuple(map(Column, found.values())), (Statistic("count"),))
        rows = open_rows(session, query, {name: table}, check=False)  # its rows are neither people nor groups
        fetched = session.fetch(rows.select.select(*rows.select.columns, limit=MAX_ROWS + 1))
    if len(next(iter(fetched.values()))) > MAX_ROWS:
        raise InputError(
            f"A public table joined to a result may have {MAX_ROWS:,} rows. Join it to the rows."
        )
    return {c: canonical_keys(fetched[f"k{i}"], rows.key_kinds[i]) for i, c in enumerate(found)}


def _require_read_alike(session: Session, table: OpenTable, texts: Sequence[str], other: ReadOptions) -> None:
    """Text in a result is read by the options of the private table, whichever table it came from."""
    own, dialect = table.options, session.dialect
    parsers = [as_number] if (own.decimal or ".") != (other.decimal or ".") else []
    parsers += [as_timestamp] if own.date_format != other.date_format else []
    for name, parse in product(texts, parsers):
        ours, theirs = (parse(dialect.quoted(name), Kind.TEXT, options, dialect) for options in (own, other))
        if has_row(session, table.query, f"{ours} IS DISTINCT FROM {theirs}"):
            raise InputError(
                f"In {table.label}, column {name!r} needs another decimal mark or date format than the "
                "private table, and a result has only one. Join the table to the rows, or give it as a frame "
                "or a Parquet file with typed columns."
            )
