"""The owner's look at a source, in one pass. It can refuse, but never changes how a value is read."""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import date
from functools import partial
from itertools import compress

from hushstat.compile.faults import CELL_ERRORS, Fault, first_fault, scanned
from hushstat.compile.id_faults import id_faults, rounded_fault
from hushstat.compile.id_spellings import are_doubtful, require_one_spelling
from hushstat.compile.parsing import CURRENCY, as_boolean, as_number, as_text, as_timestamp
from hushstat.compile.session import Session
from hushstat.compile.spaces import trimmed
from hushstat.compile.uses import Ordered
from hushstat.dialects import Dialect
from hushstat.dialects.words import all_of, any_of, between, call, case, is_null, negated
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.lookalikes import LIKE_A_TIME, MISSING
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

_YEARS_AHEAD = 15  # a two-digit year that is read as later than this is as likely to be a year of birth


def check_columns(
    session: Session,
    table: OpenTable,
    *,
    numbers: Collection[str] = (),
    dates: Collection[str] = (),
    booleans: Collection[str] = (),
    required: Collection[str] = (),
    left_out: Collection[str] = (),
    unsure: Collection[tuple[str, Ordered]] = (),
) -> None:
    """Its messages quote values, so they must never reach an analyst. `left_out` are ids that may stay."""
    people = [table.find(name) for name in required]
    faults = [
        *(f for name in people for f in id_faults(table, name, session.dialect, left_out)),
        *(f for name in numbers for f in number_faults(table, table.find(name), session.dialect)),
        *(f for name in dates for f in date_faults(table, table.find(name), session.dialect)),
        *(f for name in booleans for f in boolean_faults(table, table.find(name), session.dialect)),
        *(f for name, how in unsure for f in _unsure_faults(table, name, session.dialect, how)),
    ]
    doubts = {
        name: are_doubtful(table, name, session.dialect)
        for name in people
        if table.columns[name] is Kind.TEXT
    }
    found, answers = scanned(session, table, faults, [*doubts.values()])
    doubtful = list(compress(doubts, answers))
    if found := found or first_fault(session, table, [rounded_fault(n, session.dialect) for n in doubtful]):
        fault, value = found
        raise InputError(f"In {table.label}, column {fault.column!r} {fault.explain(value)}")
    for name in doubtful:
        require_one_spelling(session, [(table, name)])


def _unreadable(parsed: str, text: str, dialect: Dialect) -> str:
    # A CASE, so that the list is consulted only for the few values that did not parse.
    return case(
        (is_null(parsed), negated(dialect.among_if_reached(call("lower", trimmed(text, dialect)), MISSING)))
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
        if value in CELL_ERRORS:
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
        marks = ",." if ";" in table.separators else ","
        has_mark = any_of(*(f"({dialect.position(column, dialect.text(mark))} > 0)" for mark in marks))
        is_doubtful = dialect.matches(plain, doubtful)
        shows_mark = dialect.matches(plain, ".*[0-9](?:[.]|,.*,)[0-9].*")
        settles = all_of(shows_mark, negated(is_doubtful), negated(is_null(number)))
        # Files with different separators may have different decimal marks, so none speaks for the others.
        unless = settles if len(table.separators) < 2 else None
        yield Fault(name, case((has_mark, is_doubtful)), explain_doubt, unless)


def _is_number(text: str, decimal: str | None, dialect: Dialect) -> str:
    return negated(is_null(as_number(text, Kind.TEXT, ReadOptions(decimal=decimal), dialect)))


def is_number_by_other_mark(text: str, decimal: str | None, dialect: Dialect) -> str:
    return _is_number(text, "." if decimal == "," else ",", dialect)


def _unsure_faults(table: OpenTable, name: str, dialect: Dialect, how: Ordered) -> Iterator[Fault]:
    """Text that may be numbers or dates. Only `AS_VALUES` rules out words."""
    if table.columns[name] is not Kind.TEXT:
        return
    column = dialect.quoted(name)
    plain = call("lower", trimmed(column, dialect))
    is_timed = dialect.matches(plain, LIKE_A_TIME)
    if how is Ordered.BY_LETTERS:
        is_in_order = dialect.matches(plain, "[0-9]{4}-[0-9]{2}-[0-9]{2}.*")
        yield Fault(name, all_of(is_timed, negated(is_in_order)), _explain_letters)
        return
    if how is Ordered.AS_TIMES:
        is_timed = all_of(is_timed, negated(dialect.matches(plain, "[0-9]{1,2}:.*")))

    undated, *doubtful_dates = date_faults(table, name, dialect)
    unreadable, mixed_units, *doubtful_numbers = number_faults(table, name, dialect)
    decimal, is_strict = table.options.decimal, how is Ordered.AS_VALUES
    meant_as_date = case((_is_number(column, decimal, dialect), "FALSE"), (is_timed, undated.found))
    meant_as_number = undated.found if is_strict else is_number_by_other_mark(column, decimal, dialect)
    for fault, found in ((undated, meant_as_date), (unreadable, case((unreadable.found, meant_as_number)))):
        yield Fault(name, found, partial(_or_as_words, fault.explain))
    yield from (*doubtful_dates, *doubtful_numbers, *[mixed_units] * is_strict)


def _explain_letters(value: str) -> str:
    return (
        f"holds {value!r}, which would be compared by its letters. Compare a date with a whole one, such as "
        "'2024-01-01', and a time as CAST(column AS TIME). For letters, write CAST(column AS TEXT)."
    )


def _or_as_words(explain: Callable[[str], str], value: str) -> str:
    return f"{explain(value)} If the column holds codes, write CAST(column AS TEXT)."


def boolean_faults(table: OpenTable, name: str, dialect: Dialect) -> Iterator[Fault]:
    kind, column = table.columns[name], dialect.quoted(name)
    if kind is Kind.BOOLEAN:
        return

    def explain(value: str) -> str:
        return (
            f"holds {repr(value) if value else 'a value'}, which is not true or false, yes or no, or 1 or 0. "
            "Correct it, or compare the column with the values that mean yes."
        )

    text = column if kind is Kind.TEXT else as_text(column, kind, table.options, dialect)
    yield Fault(name, _unreadable(as_boolean(column, kind, table.options, dialect), text, dialect), explain)


def date_faults(table: OpenTable, name: str, dialect: Dialect) -> Iterator[Fault]:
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
    moment = as_timestamp(column, kind, table.options, dialect)
    yield Fault(name, _unreadable(moment, text, dialect), explain)
    if "%y" in (date_format or ""):
        far = dialect.cast(f"'{date.today().year + _YEARS_AHEAD}-12-31'", Kind.TIMESTAMP)
        has_short_year = is_null(as_timestamp(column, kind, ReadOptions(), dialect))
        yield Fault(name, case((f"{moment} > {far}", has_short_year)), _explain_century)


def _explain_century(value: str) -> str:
    return (
        f"holds {value!r}, whose year could be in either century. Save the dates with years of four digits."
    )
