"""Columns in their declared types. The checks quote values, so only the owner may see them."""

from collections.abc import Mapping

from hushstat.compile import parsing
from hushstat.compile.checks import check_columns
from hushstat.compile.faults import Fault, first_fault
from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.dialects.words import all_of, case, is_null, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable


def _value(table: OpenTable, name: str, kind: Kind) -> str:
    dialect, own = table.query.dialect, table.columns[name]
    column = dialect.quoted(name)
    if kind is not Kind.INTEGER:
        return parsing.PARSERS[kind](column, own, table.options, dialect)
    if own is Kind.INTEGER:
        return column
    number = parsing.as_number(column, own, table.options, dialect)
    return case((f"abs({number}) < {2**53} AND {number} = round({number})", dialect.cast(number, kind)))


def converted(table: OpenTable, kinds: Mapping[str, Kind]) -> Select:
    return table.query.select(*({n: _value(table, n, kinds[n])} if n in kinds else n for n in table.columns))


def check_types(session: Session, table: OpenTable, declared: Mapping[str, Kind]) -> None:
    def having(*kinds: Kind) -> list[str]:
        return [name for name, kind in declared.items() if kind in kinds]

    def fractional(name: str) -> Fault:
        column = session.dialect.quoted(name)
        number = parsing.as_number(column, table.columns[name], table.options, session.dialect)
        return Fault(
            name,
            all_of(is_null(_value(table, name, Kind.INTEGER)), negated(is_null(number))),
            lambda value: (
                f"holds {repr(value) if value else 'a value'}, which is not a whole number below 2^53. "
                "Correct it or declare another type."
            ),
        )

    numbers, dates = having(Kind.NUMBER, Kind.INTEGER), having(Kind.DATE, Kind.TIMESTAMP)
    check_columns(session, table, numbers=numbers, dates=dates, booleans=having(Kind.BOOLEAN))
    if found := first_fault(session, table, list(map(fractional, having(Kind.INTEGER)))):
        fault, value = found
        raise InputError(f"In {table.label}, column {fault.column!r} {fault.explain(value)}")


def has_repeats(session: Session, table: OpenTable, person: str) -> bool:
    identity = parsing.as_identity(
        session.dialect.quoted(person), table.columns[person], table.options, session.dialect
    )
    repeats = table.query.select(group_by=[identity], having="COUNT(*) > 1", limit=1)
    return len(session.fetch(repeats)["one"]) > 0
