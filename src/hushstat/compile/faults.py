"""Values that opening refuses, and the one pass over a table that finds them."""

from collections.abc import Callable, Sequence

from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.dialects.words import call, case
from hushstat.kinds import Kind
from hushstat.records import record
from hushstat.sources.table import OpenTable, shown

CELL_ERRORS = ("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")


@record
class Fault:
    column: str
    found: str  # true in a row that shows the fault
    explain: Callable[[str], str]  # from the offending value to the cause and the remedy
    unless: str | None = None  # true in a row that settles the doubt
    beside: Callable[[str], str] | None = None  # from the value, what another row must show too


def first_fault(session: Session, table: OpenTable, faults: Sequence[Fault]) -> tuple[Fault, str] | None:
    return scanned(session, table, faults, ())[0]


def scanned(
    session: Session, table: OpenTable, faults: Sequence[Fault], questions: Sequence[str]
) -> tuple[tuple[Fault, str] | None, list[bool]]:
    """The first fault with its value, and the answers to `questions`, which are aggregates."""
    outputs = {f"answer_{index}": question for index, question in enumerate(questions)}
    for index, fault in enumerate(faults):
        is_text = table.columns[fault.column] is Kind.TEXT
        value = call("coalesce", session.dialect.quoted(fault.column), "''") if is_text else "''"
        outputs[f"found_{index}"] = call("min", case((fault.found, value)))
    row = [value for (value,) in session.fetch(table.query.select(outputs)).values()] if outputs else []
    answers = [bool(answer) for answer in row[: len(questions)]]
    for fault, value in zip(faults, row[len(questions) :], strict=True):
        if value is None or (fault.unless and has_row(session, table.query, fault.unless)):
            continue
        if fault.beside is None or has_row(session, table.query, fault.beside(value)):
            return (fault, shown(value.strip())), answers
    return None, answers


def has_row(session: Session, rows: Select, condition: str) -> bool:
    return len(session.fetch(rows.select(where=condition, limit=1))["one"]) > 0
