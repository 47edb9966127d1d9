"""The owner's look at a source, in one pass. It can refuse, but never changes how a value is read."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from hushstat.compile.parsing import CURRENCY, as_number, as_text, as_timestamp
from hushstat.compile.session import Session
from hushstat.compile.spaces import trimmed
from hushstat.dialects import DUCKDB, Dialect
from hushstat.dialects.words import all_of, any_of, between, call, case, is_null, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.records import record
from hushstat.sources.table import TOTAL_WORDS, OpenTable, shown

MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "\\n"),
    *("", "-", "--", "\u2013", "\u2014", ".", "?"),
)
# In exact letter case, since Nan and Na are names.
_NO_ID = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
_CELL_ERRORS = ("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")


@record
class Fault:
    column: str
    found: str  # true in a row that shows the fault
    explain: Callable[[str], str]  # from the offending value to the cause and the remedy
    unless: str | None = None  # true in a row that settles the doubt
    beside: Callable[[str], str] | None = (
        None  # from the value, what another row must show to make it a fault
    )


def check_columns(
    session: Session,
    table: OpenTable,
    *,
    numbers: Collection[str] = (),
    dates: Collection[str] = (),
    required: Collection[str] = (),
    left_out: Collection[str] = (),
    unsure: Collection[tuple[str, bool]] = (),
) -> None:
    """Its messages quote values, so they must never reach an analyst. `left_out` are ids that may stay."""
    faults = [
        *(f for name in required for f in _id_faults(table, table.find(name), session.dialect, left_out)),
        *(f for name in numbers for f in number_faults(table, table.find(name), session.dialect)),
        *(f for name in dates for f in _date_faults(table, table.find(name), session.dialect)),
        *(f for name, strict in unsure for f in _unsure_faults(table, name, session.dialect, strict=strict)),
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
        if value is None or (fault.unless and _any_row(session, table, fault.unless)):
            continue
        if fault.beside is None or _any_row(session, table, fault.beside(value)):
            return fault, shown(value.strip())
    return None


def _any_row(session: Session, table: OpenTable, condition: str) -> bool:
    return len(session.fetch(table.query.select(where=condition, limit=1))["one"]) > 0


def _unreadable(parsed: str, text: str, dialect: Dialect) -> str:
    # A CASE, so that the list is consulted only for the few values that did not parse.
    return case(
        (is_null(parsed), negated(dialect.among_if_reached(call("lower", trimmed(text, dialect)), MISSING)))
    )


def _id_faults(table: OpenTable, name: str, dialect: Dialect, left_out: Collection[str]) -> Iterator[Fault]:
    kind, column = table.columns[name], dialect.quoted(name)

    def explain(value: str) -> str:
        if value in TOTAL_WORDS:
            return f"holds {value!r}, which looks like a row of totals. Remove that row."
        spelled = f" (written {value!r})" if value else ""
        test = f"<> '{value}'" if value else "IS NOT NULL"
        return (
            f"has missing ids{spelled}. Every row must belong to someone: fill them in, or leave those rows "
            f"out with the filter {name if name.isidentifier() else DUCKDB.quoted(name)} {test}."
        )

    if kind is Kind.TEXT:
        no_ids = [text for text in ("", *_NO_ID, *_CELL_ERRORS, *TOTAL_WORDS) if text not in left_out]
        text = call("coalesce", trimmed(column, dialect), "''")
        is_no_id = dialect.among_if_reached(text, no_ids) if no_ids else "FALSE"
        # Most ids begin or end with a digit, and none of those words does.
        plain = [(between(end, "'0'", "':'"), "FALSE") for end in (column, dialect.last(column))]
        yield Fault(name, case(*plain, default=is_no_id), explain)
        yield from _float_id_faults(name, dialect)
        yield _uuid_fault(name, dialect)
    elif kind is Kind.NUMBER:
        number = as_number(column, kind, table.options, dialect)
        if not left_out:
            yield Fault(name, is_null(number), explain)
        if not dialect.has_long_numbers:
            yield Fault(name, f"abs({number}) >= {2**53}", _explain_rounded)
    elif left_out:
        return
    elif kind is not Kind.INTEGER:
        yield Fault(name, is_null(as_text(column, kind, table.options, dialect)), explain)
    elif name not in table.never_null:
        yield Fault(name, is_null(column), explain)


def _uuid_fault(name: str, dialect: Dialect) -> Fault:
    """Some databases export a UUID in capitals, and others in small letters."""
    column = dialect.quoted(name)

    def written_with(letters: str) -> str:
        digit = f"[0-9{letters}]"
        is_uuid = dialect.matches(column, f"{digit}{{8}}(?:-{digit}{{4}}){{3}}-{digit}{{12}}")
        has_letter = dialect.matches(column, f".*[{letters}].*")
        return case((f"length({column}) <> 36", "FALSE"), (is_uuid, has_letter))

    def explain(value: str) -> str:
        return (
            f"holds {value!r} beside UUIDs in small letters, so one person could have two. Write all alike."
        )

    return Fault(name, written_with("A-F"), explain, beside=lambda _: written_with("a-f"))


def _explain_rounded(value: str) -> str:
    held = f"holds {value!r}, a long id that was" if value else "holds long ids that were"
    return f"{held} rounded to a float, so that people may have merged. Export the ids again as text."


def _float_id_faults(name: str, dialect: Dialect) -> Iterator[Fault]:
    """Text ids that have passed through a float, as they do in a spreadsheet or in pandas."""
    column = dialect.quoted(name)

    def written(pattern: str) -> str:
        has_point = f"{dialect.position(column, dialect.text('.'))} > 0"
        return case((has_point, dialect.matches(trimmed(column, dialect), pattern)))

    yield Fault(name, written("[0-9][.][0-9]{1,9}[eE][+][0-9]+"), _explain_rounded)
    yield Fault(
        name,
        written("[0-9]+[.]0"),
        lambda value: (
            f"holds {value!r} beside ids with no '.0', so one person could have two. Write all alike."
        ),
        beside=lambda _: dialect.matches(trimmed(column, dialect), "[0-9]+"),
    )


def _unit_fault(name: str, number: str, dialect: Dialect) -> Fault:
    """Amounts in two currencies cannot be added, and 12 beside 15% may or may not be 12%."""
    column = dialect.quoted(name)

    def holds(unit: str) -> str:
        return dialect.matches(trimmed(column, dialect), f".*(?:{unit}).*")

    def another_unit(value: str) -> str:
        own = re.findall(f"{CURRENCY}|%", value)[0]
        if own == "%":
            return all_of(f"({number} <> 0)", negated(holds("%")))
        unit = dialect.matches(trimmed(column, dialect), f"(?:.*[^A-Z])?{own.replace('$', '[$]')}.*")
        return all_of(holds(f"{CURRENCY}|%"), negated(unit))

    # A sign stands at one end, so most values are passed over at little cost.
    starts_plain = any_of(between(column, "'0'", "':'"), between(column, "'-0'", "'-:'"))
    is_plain = all_of(starts_plain, between(dialect.last(column), "'0'", "'9'"))
    return Fault(
        name,
        case((is_plain, "FALSE"), default=holds(f"{CURRENCY}|%")),
        lambda value: f"holds {value!r} beside amounts in another unit. Convert them to one.",
        beside=another_unit,
    )


def number_faults(table: OpenTable, name: str, dialect: Dialect) -> Iterator[Fault]:
    kind, column, decimal = table.columns[name], dialect.quoted(name), table.options.decimal
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        raise InputError(
            f"In {table.label}, column {name!r} holds dates, not numbers. Choose another column."
        )
    if kind is not Kind.TEXT:
        return

    def explain(value: str) -> str:
        if value in _CELL_ERRORS:
            return f"holds the error {value}. Correct its formula, or empty the cell."
        bare = re.sub(f"{CURRENCY}|[%()]", "", value).strip()
        if decimal != "," and re.fullmatch(r"[-+]?[0-9.\s']*,[0-9]+", bare):
            return f"holds {value!r}, which seems to have a decimal comma. If so, give --decimal ','."
        if decimal == "," and re.fullmatch(r"[-+]?[0-9,\s']*\.[0-9]+", bare):
            return f"holds {value!r}, which has a decimal point. Correct it or leave out --decimal ','."
        if re.match(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]", value):
            return f"holds {value!r} where a number is needed. If it is a date, write DATE(column) there."
        return f"holds {value!r}, which is not a number. Correct it, or use the column as text."

    def explain_doubt(value: str) -> str:
        return f"holds {value!r}, which can be read two ways. Name its decimal mark: --decimal '.' or ','."

    number = as_number(column, kind, table.options, dialect)
    yield Fault(name, _unreadable(number, column, dialect), explain)
    yield _unit_fault(name, number, dialect)
    if decimal is None:
        plain = trimmed(column, dialect)
        # After a bare $ or £, a comma groups thousands.
        doubtful = "(?:[^0-9$\u00a3.,]*|[A-Z]+[$] ?)[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*"
        marks = ",." if table.has_semicolons else ","
        has_mark = any_of(*(f"({dialect.position(column, dialect.text(mark))} > 0)" for mark in marks))
        is_doubtful = dialect.matches(plain, doubtful)
        settles = all_of(dialect.matches(plain, ".*[0-9](?:[.]|,.*,)[0-9].*"), negated(is_doubtful))
        yield Fault(name, case((has_mark, is_doubtful)), explain_doubt, settles)


def _unsure_faults(table: OpenTable, name: str, dialect: Dialect, *, strict: bool) -> Iterator[Fault]:
    """Text that may be numbers or dates. Unless `strict`, it may be words too."""
    if table.columns[name] is not Kind.TEXT:
        return
    plain = trimmed(dialect.quoted(name), dialect)
    is_dated = dialect.matches(plain, "[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}(?:[ T,].*)?")
    is_number = negated(is_null(as_number(dialect.quoted(name), Kind.TEXT, table.options, dialect)))
    (undated,) = _date_faults(table, name, dialect)
    yield replace(undated, found=case((is_number, "FALSE"), (is_dated, undated.found)))
    unreadable, *others = number_faults(table, name, dialect)
    meant_as_number = undated.found if strict else dialect.matches(plain, "[-+]?[0-9][0-9.]*,[0-9]+")
    yield replace(unreadable, found=case((unreadable.found, meant_as_number)))
    yield from others if strict else others[1:]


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
        if re.fullmatch(r"[0-9]{1,2}:[0-9:]+( ?[AaPp][Mm])?", value):
            return f"holds {held}, a time without a date. Write CAST(column AS TIME) there."
        if re.fullmatch(r"[0-9]{5}(\.[0-9]+)?", value):
            return f"holds {held}, which may be a spreadsheet's day number. Format it as a date there."
        return f"holds {held}, which is not a date. Correct it, or describe it with --date-format."

    text = column if kind is Kind.TEXT else as_text(column, kind, table.options, dialect)
    yield Fault(name, _unreadable(as_timestamp(column, kind, table.options, dialect), text, dialect), explain)
