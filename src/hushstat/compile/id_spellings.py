"""One id in two spellings, which would make two people of one, in a table or across those of a release."""

from collections.abc import Iterator, Sequence

from hushstat.compile.faults import has_row
from hushstat.compile.id_faults import may_be_float
from hushstat.compile.parsing import as_text
from hushstat.compile.session import Session
from hushstat.dialects import Dialect, Select
from hushstat.dialects.words import any_of, call, case
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable, shown

_ZERO_FRACTION = "-?[0-9]+[.,]0+"
# In braces, with or without hyphens, or as bytes.
_UUID = r"(?:[{]|\\x)?[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}[}]?"
_SHORTEST_UUID = 32


def may_have_two(name: str, dialect: Dialect) -> str:
    """An aggregate that is false where one table's ids are all written alike, which spares the search."""
    column = dialect.quoted(name)
    length = call("length", column)
    has_capitals = f"({column} <> lower({column}))"
    is_long = f"({length} >= {_SHORTEST_UUID})"
    style = case((is_long, case((has_capitals, f"-{length}"), default=length)))
    has_fraction = case((may_be_float(column, dialect), dialect.matches(column, ".*[0-9][.,]0+[^0-9]*")))
    return any_of(f"(min({style}) <> max({style}))", f"(count({case((has_fraction, '1'))}) > 0)")


def require_one_spelling(session: Session, people: Sequence[tuple[OpenTable, str]]) -> None:
    """`people` are tables with their person columns."""
    if any(table.columns[name] is Kind.TEXT for table, name in people):
        for two in filter(None, _doubles(session, _ids(session.dialect, people), len(people) > 1)):
            labels = " and ".join(dict.fromkeys(table.label for table, _ in people))
            raise InputError(
                f"In {labels}, the ids {two[0]!r} and {two[1]!r} seem to be one id in two spellings, so one "
                "person could have two. Write all alike."
            )


def _doubles(session: Session, ids: Select, has_several_tables: bool) -> Iterator[tuple[str, str] | None]:
    dialect = session.dialect
    if has_row(session, ids, dialect.matches("id", _ZERO_FRACTION)):
        yield _two_spellings(session, ids, call("regexp_replace", "id", "'[.,]0+$'", "''"))
    is_uuid = case((f"length(id) >= {_SHORTEST_UUID}", dialect.matches("id", _UUID)))
    yield _two_spellings(session, ids, call("translate", "lower(id)", dialect.text("{}-\\x"), "''"), is_uuid)
    if has_several_tables and has_row(session, ids, "id <> lower(id)"):
        two = _two_spellings(session, ids, "lower(id)")
        # Where letter case tells ids apart, it does so inside a table too.
        yield None if two and _two_spellings(session, ids, "lower(id)", by=["source_number"]) else two


def _ids(dialect: Dialect, people: Sequence[tuple[OpenTable, str]]) -> Select:
    each = (
        table.query.select(
            {
                "id": as_text(dialect.quoted(name), table.columns[name], table.options, dialect),
                "source_number": str(i),
            }
        )
        for i, (table, name) in enumerate(people)
    )
    return dialect.select(
        f"({' UNION ALL '.join(one.text for one in each)}) AS everyone", "id", "source_number"
    )


def _two_spellings(
    session: Session, ids: Select, plain: str, where: str | None = None, by: Sequence[str] = ()
) -> tuple[str, str] | None:
    """Two different ids that have the same `plain` form, and are alike in the columns `by`."""
    forms = ids.select("id", *by, {"plain": plain}, where=where)
    ends = {"one": "min(id)", "other": "max(id)"}
    found = session.fetch(forms.select(ends, group_by=["plain", *by], having="min(id) <> max(id)", limit=1))
    return next(((shown(one), shown(other)) for one, other in zip(*found.values(), strict=True)), None)
