"""The owner's look at a source, in one pass. It can refuse, but never changes how a value is read."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from hushstat.compile.parsing import as_number, as_text, as_timestamp
from hushstat.compile.session import Session
from hushstat.compile.spaces import trimmed
from hushstat.dialects import Dialect
from hushstat.dialects.words import all_of, among, any_of, between, call, case, is_null, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable, shown

MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "\\n"),
    *("", "-", "--", "\u2013", "\u2014", ".", "?"),
)
# In exact letter case, since Nan and Na are names.
_NO_ID = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
_TOTALS = ("Total", "TOTAL", "Totals", "Grand Total", "Grand total")


@dataclass(frozen=True)
class Fault:
    column: str
    found: str  # true in a row that shows the fault
    explain: Callable[[str], str]  # from the offending value to the cause and the remedy
    unless: str | None = None  # true in a row that settles the doubt


def check_columns(
    session: Session,
    table: OpenTable,
    *,
    numbers: Collection[str] = (),
    dates: Collection[str] = (),
    required: Collection[str] = (),
) -> None:
    """Its messages quote values, so they must never reach an analyst."""
    faults = [
        *(f for name in required for f in _id_faults(table, table.find(name), session.dialect)),
        *(f for name in numbers for f in number_faults(table, table.find(name), session.dialect)),
        *(f for name in dates for f in _date_faults(table, table.find(name), session.dialect)),
    ]
    if found := first_fault(session, table, faults):
        fault, value = found
        raise InputError(f"In {table.label}, column {fault.column!r} {fault.explain(value)}")


def first_fault(session: Session, table: OpenTable, faults: list[Fault]) -> tuple[Fault, str] | None:
    if not faults:
        return None
    outputs = {}
    for index, fault in enumerate(faults):
        is_text = table.columns[fault.column] is Kind.TEXT
        value = call("coalesce", session.dialect.quoted(fault.column), "''") if is_text else "''"
        outputs[f"found_{index}"] = call("min", case((fault.found, value)))
    row = session.fetch(table.query.select(outputs))
    for fault, (value,) in zip(faults, row.values(), strict=True):
        if value is not None and (fault.unless is None or not _any_row(session, table, fault.unless)):
            return fault, shown(value.strip())
    return None


def _any_row(session: Session, table: OpenTable, condition: str) -> bool:
    return len(session.fetch(table.query.select(where=condition, limit=1))["one"]) > 0


def _unreadable(parsed: str, text: str, dialect: Dialect) -> str:
    # A CASE, so that the list is consulted only for the few values that did not parse.
    return case(
        (is_null(parsed), negated(among(call("lower", trimmed(text, dialect)), *map(dialect.text, MISSING))))
    )


def _id_faults(table: OpenTable, name: str, dialect: Dialect) -> Iterator[Fault]:
    kind, column = table.columns[name], dialect.quoted(name)

    def explain(value: str) -> str:
        if value in _TOTALS:
            return f"holds {value!r}, which looks like a row of totals. Remove that row."
        spelled = f" (written {value!r})" if value else ""
        return (
            f"has missing ids{spelled}. Every row must belong to someone: fill them in or remove those rows."
        )

    if kind is Kind.TEXT:
        is_no_id = among(
            call("coalesce", trimmed(column, dialect), "''"), *map(dialect.text, ("", *_NO_ID, *_TOTALS))
        )
        yield Fault(name, case((between(column, "'0'", "':'"), "FALSE"), default=is_no_id), explain)
    elif kind is Kind.NUMBER:
        yield Fault(name, is_null(as_number(column, kind, table.options, dialect)), explain)
    elif kind is not Kind.INTEGER:
        yield Fault(name, is_null(as_text(column, kind, table.options, dialect)), explain)
    elif name not in table.never_null:
        yield Fault(name, is_null(column), explain)


def number_faults(table: OpenTable, name: str, dialect: Dialect) -> Iterator[Fault]:
    kind, column, decimal = table.columns[name], dialect.quoted(name), table.options.decimal
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        raise InputError(
            f"In {table.label}, column {name!r} holds dates, not numbers. Choose another column."
        )
    if kind is not Kind.TEXT:
        return

    def explain(value: str) -> str:
        if decimal != "," and re.fullmatch(r"[-+]?[0-9.\s']*,[0-9]+", value):
            return f"holds {value!r}, which seems to have a decimal comma. If so, give --decimal ','."
        if decimal == "," and re.fullmatch(r"[-+]?[0-9,\s']*\.[0-9]+", value):
            return f"holds {value!r}, which has a decimal point. Correct it or leave out --decimal ','."
        if re.match(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]", value):
            return f"holds {value!r} where a number is needed. If it is a date, write DATE(column) there."
        return f"holds {value!r}, which is not a number. Correct it."

    def explain_doubt(value: str) -> str:
        return f"holds {value!r}, which can be read two ways. Name its decimal mark: --decimal '.' or ','."

    yield Fault(name, _unreadable(as_number(column, kind, table.options, dialect), column, dialect), explain)
    if decimal is None:
        plain = trimmed(column, dialect)
        doubtful = "[-+\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}"
        marks = ",." if table.has_semicolons else ","
        has_mark = any_of(*(f"({dialect.position(column, dialect.text(mark))} > 0)" for mark in marks))
        is_doubtful = dialect.matches(plain, doubtful)
        settles = all_of(dialect.matches(plain, ".*[0-9](?:[.]|,.*,)[0-9].*"), negated(is_doubtful))
        yield Fault(name, case((has_mark, is_doubtful)), explain_doubt, settles)


def _date_faults(table: OpenTable, name: str, dialect: Dialect) -> Iterator[Fault]:
    kind, column, date_format = table.columns[name], dialect.quoted(name), table.options.date_format
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return

    def explain(value: str) -> str:
        held = repr(value) if value else "a value"
        if date_format:
            return f"holds {held}, which is no date in the format {date_format}. Correct it or --date-format."
        if parts := re.match(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1([0-9]{2,4})", value):
            mark, year = parts[1], "%Y" if len(parts[2]) == 4 else "%y"
            day_first, month_first = mark.join(("%d", "%m", year)), mark.join(("%m", "%d", year))
            return f"holds {held}. Say which comes first: --date-format {day_first} or {month_first}."
        if re.fullmatch(r"[0-9]{5}(\.[0-9]+)?", value):
            return f"holds {held}, which may be a spreadsheet's day number. Format it as a date there."
        return f"holds {held}, which is not a date. Correct it, or describe it with --date-format."

    text = column if kind is Kind.TEXT else as_text(column, kind, table.options, dialect)
    yield Fault(name, _unreadable(as_timestamp(column, kind, table.options, dialect), text, dialect), explain)
