"""A query's rows before any limit, on whichever engine its sources choose."""

from hushstat.backends.opening import open_session
from hushstat.compile.rows import open_rows
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.query.sql.reader import read_expression, read_select
from hushstat.sources.options import ReadOptions


def rows_of(query, sources, *, engine=None, check=False, **options):
    with open_session(sources.values(), engine) as session:
        tables = {name: session.open(source, ReadOptions(**options)) for name, source in sources.items()}
        columns = session.fetch(open_rows(session, query, tables, check=check).select)
    return sorted(zip(*columns.values(), strict=True), key=lambda row: (row[0], str(row)))


def evaluated(source, expressions, **options):
    """Each expression's values, in the order of the column `id`."""
    query = Query(Table("t", "id"), tuple(map(read_expression, expressions)), (Statistic("count"),))
    _, *columns = zip(*rows_of(query, {"t": source}, **options), strict=True)
    return dict(zip(expressions, map(list, columns), strict=True))


def selected(text, private, public=None, **options):
    tables = {name: Table(name, "id") for name in private}
    tables |= {name: Table(name, public=True) for name in public or {}}
    return rows_of(read_select(text, tables).query, private | (public or {}), **options)
