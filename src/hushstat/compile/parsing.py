"""A column's values in the role that a query gives them.

Every expression here is total and looks at one value alone: what cannot be read is null, never an error,
and no row changes how another is read.
"""

import math
import sys
from collections.abc import Collection

from sqlglot import exp

from hushstat.compile.dates import parse_timestamp, timestamp_type
from hushstat.compile.session import Session
from hushstat.compile.syntax import Sql, call, case, cast, if_matches, matches, node, trimmed, try_cast
from hushstat.kinds import Kind
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

_TRUE = ("true", "t", "yes", "y", "1")
_FALSE = ("false", "f", "no", "n", "0")
_GROUP_MARKS = " '\u2019\u00a0\u2009\u202f"
_MINUS = "\u2212"
_LONGEST_NUMBER = 400


def as_number(value: Sql, kind: Kind, options: ReadOptions, dialect: str) -> Sql:
    """A DOUBLE that may be infinite but is never NaN."""
    if kind is Kind.TEXT:
        return _parse_number(value, options.decimal or ".", dialect)
    if kind is Kind.BOOLEAN:
        return cast(cast(value, "INT"), "DOUBLE")
    if kind is Kind.INTEGER:
        return cast(value, "DOUBLE")
    if kind is Kind.NUMBER:
        # All three engines hold NaN equal to itself.
        double = _postgres_double(value) if dialect == "postgres" else cast(value, "DOUBLE")
        return call("nullif", double, cast("NaN", "DOUBLE"))
    return cast(exp.null(), "DOUBLE")


def as_timestamp(value: Sql, kind: Kind, options: ReadOptions, dialect: str) -> Sql:
    """Null outside the years 1 to 9999, where date functions begin to fail."""
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        own = "DATE" if kind is Kind.DATE else timestamp_type(dialect)
        last = "9999-12-31" if kind is Kind.DATE else "9999-12-31 23:59:59.999999"
        in_range = value.between(cast("0001-01-01", own), cast(last, own))
        return case((in_range, cast(value, timestamp_type(dialect))))
    text = value if kind is Kind.TEXT else as_text(value, kind, options, dialect)
    return parse_timestamp(text, options.date_format, dialect)


def as_date(value: Sql, kind: Kind, options: ReadOptions, dialect: str) -> Sql:
    return cast(as_timestamp(value, kind, options, dialect), "DATE")


def as_boolean(value: Sql, kind: Kind, options: ReadOptions, dialect: str) -> Sql:
    if kind is Kind.BOOLEAN:
        return node(value)
    word = call("lower", as_text(value, kind, options, dialect))
    return case((word.isin(*_TRUE), exp.true()), (word.isin(*_FALSE), exp.false()))


def as_text(value: Sql, kind: Kind, options: ReadOptions, dialect: str) -> Sql:
    """Text as written, without the spaces around it; null if blank. Other kinds have one spelling each."""
    if kind is Kind.TEXT:
        return trimmed(value, dialect, blank_is_null=True)
    if kind is Kind.NUMBER:
        return _number_text(value, as_number(value, kind, options, dialect), dialect)
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        moment = as_timestamp(value, kind, options, dialect)
        if dialect == "postgres":
            text = call("to_char", moment, "YYYY-MM-DD HH24:MI:SS")  # a cast would follow DateStyle
        else:
            text = call("substr", cast(moment, "TEXT"), 1, 19)
        return call("replace", text, " 00:00:00", "")
    return cast(value, "TEXT")


def as_identity(value: Sql, kind: Kind, options: ReadOptions, dialect: str) -> Sql:
    """A person's id. Integers stay integers, which group faster; so compare ids of two kinds as text."""
    return node(value) if kind is Kind.INTEGER else as_text(value, kind, options, dialect)


def _parse_number(text: Sql, decimal: str, dialect: str) -> Sql:
    marks = _GROUP_MARKS + ("," if decimal == "." else ".")
    # Groups of two are the Indian way of writing lakhs and crores.
    grouped = (
        f"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[1-9][0-9]?(?:[{marks}][0-9]{{2}})+[{marks}][0-9]{{3}}"
    )
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"
    sign = f"[-+{_MINUS}]?"
    plain = trimmed(text, dialect)
    number = call("translate", if_matches(plain, sign + digits, dialect), _MINUS + decimal + marks, "-.")
    if dialect == "postgres":
        parsed = _postgres_double(cast(number, "DECIMAL"))
    else:
        parsed = try_cast(number, "DOUBLE", dialect)
    careful = case(
        (call("length", text) > _LONGEST_NUMBER, exp.null()),
        (matches(call("lower", plain), "[+]?inf(?:inity)?", dialect), cast("Infinity", "DOUBLE")),
        (matches(call("lower", plain), "-inf(?:inity)?", dialect), cast("-Infinity", "DOUBLE")),
        default=parsed,
    )
    with_point = text if decimal == "." else call("replace", text, ",", ".")
    quick = try_cast(with_point, "DOUBLE", dialect)
    if dialect != "duckdb":
        is_clean = matches(text, f"-?[0-9]+(?:[{decimal}][0-9]+)?", dialect)
        return case((exp.and_(call("length", text) < 40, is_clean), quick), default=careful)
    # Text that starts with a digit is never NaN, and DuckDB's cast differs from ours only in reading 1_000.
    is_clean = exp.and_(
        exp.or_(text.between("0", ":"), text.between("-0", "-:")),
        *(call("contains", text, mark).not_() for mark in ("_" if decimal == "." else "_.")),
    )
    return call("coalesce", case((is_clean, quick)), careful)


def _postgres_double(value: Sql) -> Sql:
    """PostgreSQL raises an error on a NUMERIC too large or too small for a double."""
    return case(
        (call("abs", value).between(math.ulp(0), sys.float_info.max), cast(value, "DOUBLE")),
        (call("abs", value) < 1, cast(0, "DOUBLE")),
        (value < 0, cast("-Infinity", "DOUBLE")),
        (cast(value, "TEXT").neq("NaN"), cast("Infinity", "DOUBLE")),
    )


def _number_text(value: Sql, double: Sql, dialect: str) -> Sql:
    """Plain digits, so that 2024.0 matches 2024 and -0.0 is 0. Engines differ on when to use exponents."""
    size = call("abs", double)
    is_whole = exp.and_(size < 1e15, double.eq(call("round", double)))
    fixed = cast(try_cast(cast(value, "TEXT"), "DECIMAL(38, 18)", dialect), "TEXT")
    exponent = call("replace", call("lower", cast(double, "TEXT")), "e-0", "e-")
    # PostgreSQL's NUMERIC may hold a long id, which a double would round.
    digits = cast(value, "TEXT")
    long_ids = [(matches(digits, "-?[0-9]{20,}", dialect), digits)] if dialect == "postgres" else []
    return case(
        (is_whole, cast(cast(double, "BIGINT"), "TEXT")),
        *long_ids,
        (size.between(1e-6, 1e19), call("regexp_replace", fixed, "[.]?0*$", "")),
        (double.eq(cast("Infinity", "DOUBLE")), "Infinity"),
        (double.eq(cast("-Infinity", "DOUBLE")), "-Infinity"),
        (size > 0, call("regexp_replace", exponent, "(?:[.]0)?e[+]?0?", "e")),
    )


def check_columns(
    session: Session,
    table: OpenTable,
    *,
    numbers: Collection[str] = (),
    dates: Collection[str] = (),
    required: Collection[str] = (),
) -> None:
    """The owner's check on opening. Its messages quote values, so they must never reach an analyst."""
    from hushstat.compile.checks import check  # it builds on this module

    check(session, table, numbers=numbers, dates=dates, required=required)


PARSERS = {
    Kind.TEXT: as_text,
    Kind.NUMBER: as_number,
    Kind.DATE: as_date,
    Kind.TIMESTAMP: as_timestamp,
    Kind.BOOLEAN: as_boolean,
}
