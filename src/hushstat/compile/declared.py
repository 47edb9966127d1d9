"""Columns in their declared types. The checks quote values, so only the owner may see them."""

from collections.abc import Mapping

from sqlglot import exp

from hushstat.compile import parsing
from hushstat.compile.checks import MISSING, Fault, check, first_fault
from hushstat.compile.session import Session
from hushstat.compile.syntax import Sql, call, case, cast, is_null
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable


def _column(name: str) -> Sql:
    return exp.column(name, quoted=True)


def _value(table: OpenTable, name: str, kind: Kind, dialect: str) -> Sql:
    own = table.columns[name]
    if kind is not Kind.INTEGER:
        return parsing.PARSERS[kind](_column(name), own, table.options, dialect)
    if own is Kind.INTEGER:
        return _column(name)
    number = parsing.as_number(_column(name), own, table.options, dialect)
    is_whole = exp.and_(call("abs", number) < 2**53, number.eq(call("round", number)))
    return case((is_whole, cast(number, "BIGINT")))


def converted(table: OpenTable, kinds: Mapping[str, Kind], dialect: str) -> exp.Query:
    outputs = (
        (_value(table, name, kinds[name], dialect) if name in kinds else _column(name)).as_(name, quoted=True)
        for name in table.columns
    )
    return exp.select(*outputs).from_(table.query.subquery("source"))


def check_types(session: Session, table: OpenTable, declared: Mapping[str, Kind]) -> None:
    def having(*kinds: Kind) -> list[str]:
        return [name for name, kind in declared.items() if kind in kinds]

    def unreadable(name: str) -> Fault:
        wanted = "true or false" if declared[name] is Kind.BOOLEAN else "a whole number below 2^53"
        text = parsing.as_text(_column(name), table.columns[name], table.options, session.dialect)
        lost = is_null(_value(table, name, declared[name], session.dialect))
        return Fault(
            name,
            exp.and_(lost, call("lower", text).isin(*MISSING).not_()),
            lambda value: (
                f"holds {repr(value) if value else 'a value'}, which is not {wanted}. "
                "Correct it or declare another type."
            ),
        )

    numbers, dates = having(Kind.NUMBER, Kind.INTEGER), having(Kind.DATE, Kind.TIMESTAMP)
    check(session, table, numbers=numbers, dates=dates, required=())
    if found := first_fault(
        session, table, [unreadable(name) for name in having(Kind.INTEGER, Kind.BOOLEAN)]
    ):
        fault, value = found
        raise InputError(f"In {table.label}, column {fault.column!r} {fault.explain(value)}")


def has_repeats(session: Session, table: OpenTable, person: str) -> bool:
    identity = parsing.as_identity(_column(person), table.columns[person], table.options, session.dialect)
    people = exp.select("1 AS repeated").from_(table.query.subquery("source")).group_by(identity)
    return len(session.fetch(people.having("COUNT(*) > 1").limit(1))["repeated"]) > 0
