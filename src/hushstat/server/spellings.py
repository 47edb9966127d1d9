"""Keys in two spellings, sought at start-up, since nothing about the rows may be said to an analyst."""

from collections.abc import Iterable, Iterator

from hushstat.backends.duckdb import DuckDBSession
from hushstat.backends.listed_keys import refuse_respelled
from hushstat.compile.key_spellings import TwoSpellings, require_joined_alike, require_one_group_each
from hushstat.compile.rows import Rows
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.server.served import Served
from hushstat.sources.table import match


def require_groups_as_spelled(served: Served) -> None:
    table = served.copy.table
    with DuckDBSession() as session:
        for name, listed in served.groups.items():
            keys = table.query.select({"k0": session.dialect.quoted(name)})
            refuse_respelled(
                session, Rows(keys, (table.columns[name],), one_row_each=False), {0: listed}, None
            )


def doubtful_spellings(served: Served, tables: Iterable[Served]) -> Iterator[str]:
    """Refuses them, unless the owner has declared such a column to be text. Then they are warnings."""
    with DuckDBSession() as session:
        for columns in _likely_keys(served, tables):
            sides = [[(one.copy.table, name)] for one, name in columns]
            try:
                if len(sides) == 1:
                    require_one_group_each(session, *sides)
                else:
                    require_joined_alike(session, *sides)
            except TwoSpellings as error:
                if not any(_is_declared_text(*column) for column in columns):
                    raise InputError(
                        f"{error.fault} Analysts would not be told. Write it alike, or declare the column "
                        'under types: as a number or a date, or as "text" if the spellings stand for '
                        "different things or the columns are never joined."
                    ) from None
                yield error.fault


def _likely_keys(served: Served, tables: Iterable[Served]) -> Iterator[list[tuple[Served, str]]]:
    """Any column may be grouped by, and joined to one of its name. Ids have been checked already."""
    yield from ([(served, name)] for name in served.columns if name != served.table.person)
    for other in (one for one in tables if one.table.name > served.table.name):
        if not (served.is_offered_to(other.config.budget) or other.is_offered_to(served.config.budget)):
            continue
        for name, kind in served.columns.items():
            own = match(name, other.columns)
            are_ids = (name, own) == (served.table.person, other.table.person)
            if own and not are_ids and {kind, other.columns[own]} in ({Kind.TEXT}, {Kind.TEXT, Kind.INTEGER}):
                yield [(served, name), (other, own)]


def _is_declared_text(served: Served, name: str) -> bool:
    return any(
        served.copy.table.find(n) == name and kind is Kind.TEXT for n, kind in served.config.types.items()
    )
