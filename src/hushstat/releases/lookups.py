"""Public tables that are joined to a finished result, such as each city's population."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product

from hushstat.backends.opening import open_session
from hushstat.compile.checks import check_columns
from hushstat.compile.faults import has_row
from hushstat.compile.parsing import as_number, as_timestamp
from hushstat.compile.rows import open_rows
from hushstat.compile.session import Session
from hushstat.compile.uses import Ordered
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Column, Value
from hushstat.query.keys import canonical_keys
from hushstat.query.model import Query, Statistic
from hushstat.query.parsed_keys import Place
from hushstat.query.relations import Table
from hushstat.query.steps import Listed
from hushstat.releases.exports import layouts_of, paid_so_far, require_no_export
from hushstat.releases.origins import Source
from hushstat.releases.standing import require_public
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable, match

MAX_ROWS = 1_000_000


class Lookups:
    """Those of one query. Privacy: their rows are shown as they are."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._private = {name: source for name, source in sources.items() if not source.is_public}
        self._wanted: dict[str, set[str]] = defaultdict(set)  # by which the header and the sheet were found
        self.headers: dict[str, list[str]] = {}

    def read(self, name: str, wanted: Collection[str] | None) -> dict[str, list[Value]]:
        """Those of the `wanted` columns that it has, or all."""
        what, source = f"The public table {name}", self._sources[name]
        require_public(source.data, self._private, what)
        with open_session([source.data]) as session:
            table = session.open(source.data, source.options, wanted or None)
            self.headers[name] = list(table.columns)
            require_no_export(what, table.columns, [*paid_so_far(), *layouts_of(self._private)])
            found = _spelled(table, wanted)
            self._wanted[name].update(found.values())
            query = Query(Table(name), tuple(map(Column, found.values())), (Statistic("count"),))
            rows = open_rows(session, query, {name: table}, check=False)  # its rows are not people or groups
            fetched = session.fetch(rows.select.select(*rows.select.columns, limit=MAX_ROWS + 1))
        if len(next(iter(fetched.values()))) > MAX_ROWS:
            raise InputError(
                f"A public table joined to a result may have {MAX_ROWS:,} rows. Join it to the rows."
            )
        return {c: canonical_keys(fetched[f"k{i}"], rows.key_kinds[i]) for i, c in enumerate(found)}

    def check(self, places: Collection[Place]) -> None:
        """Of the text that the query may read as numbers or dates."""
        parsed = [(s.table, s.names[i]) for s, i in places if isinstance(s, Listed)]
        for name in sorted({name for name, _ in parsed}):
            source, columns = self._sources[name], sorted({column for of, column in parsed if of == name})
            with open_session([source.data]) as session:
                table = session.open(source.data, source.options, self._wanted[name])
                texts = [own for own in map(table.find, columns) if table.columns[own] is Kind.TEXT]
                check_columns(session, table, unsure=[(column, Ordered.IF_POSSIBLE) for column in texts])
                for other in {one.options for one in self._private.values()}:
                    _require_read_alike(session, table, texts, other)


def _spelled(table: OpenTable, wanted: Collection[str] | None) -> dict[str, str]:
    """Its own name for each column, by the query's."""
    if wanted is None:
        return {own: own for own in table.columns}
    found = {name.casefold(): (name, own) for name in sorted(wanted) if (own := match(name, table.columns))}
    return dict(found.values())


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
