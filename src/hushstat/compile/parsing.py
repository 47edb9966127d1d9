"""A column's values in the role that a query gives them.

Every expression here is total and looks at one value alone: what cannot be read is null, never an error,
and no row changes how another is read. Each names its value several times, so give it a column.
"""

import math

from hushstat.compile.dates import parse_timestamp
from hushstat.compile.spaces import trimmed
from hushstat.dialects import Dialect
from hushstat.dialects.words import among, between, call, case
from hushstat.kinds import Kind
from hushstat.sources.options import ReadOptions

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "1,0")  # pandas writes 1.0 in a column that has a gap
_FALSE = ("false", "f", "no", "n", "0", "0.0", "0,0")
_GROUP_MARKS = " '\u2019\u00a0\u2009\u202f"
_MINUS = "\u2212"
_LONGEST_NUMBER = 400
_SPACE = "[ \u00a0\u2009\u202f]?"
CURRENCY = (
    "(?:[A-Z]{0,2}[$]|[\u00a2-\u00a5\u20a0-\u20bf\u0e3f\uffe5元円]|USD|EUR|GBP|CHF|JPY|CNY|INR|kr|zł|Kč)"
)


def as_number(value: str, kind: Kind, options: ReadOptions, dialect: Dialect) -> str:
    """A DOUBLE that may be infinite but is never NaN."""
    if kind is Kind.TEXT:
        return _parse_number(value, options.decimal or ".", dialect)
    if kind is Kind.BOOLEAN:
        return dialect.as_double(f"CAST({value} AS INT)")
    if kind is Kind.INTEGER:
        return dialect.as_double(value)
    if kind is Kind.NUMBER:
        # All three engines hold NaN equal to itself.
        return dialect.null_if(dialect.nearest_double(value), dialect.double(math.nan))
    return dialect.as_double("NULL")


def as_timestamp(value: str, kind: Kind, options: ReadOptions, dialect: Dialect) -> str:
    """Null outside the years 1 to 9999, where date functions begin to fail."""
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        last = "'9999-12-31'" if kind is Kind.DATE else "'9999-12-31 23:59:59.999999'"
        in_range = between(value, dialect.cast("'0001-01-01'", kind), dialect.cast(last, kind))
        return case((in_range, dialect.cast(value, Kind.TIMESTAMP)))
    text = value if kind is Kind.TEXT else as_text(value, kind, options, dialect)
    return parse_timestamp(text, options.date_format, dialect)


def as_date(value: str, kind: Kind, options: ReadOptions, dialect: Dialect) -> str:
    return dialect.cast(as_timestamp(value, kind, options, dialect), Kind.DATE)


def as_boolean(value: str, kind: Kind, options: ReadOptions, dialect: Dialect) -> str:
    if kind is Kind.BOOLEAN:
        return value
    word = call("lower", as_text(value, kind, options, dialect))
    return case(
        (among(word, *map(dialect.text, _TRUE)), "TRUE"), (among(word, *map(dialect.text, _FALSE)), "FALSE")
    )


def as_text(value: str, kind: Kind, options: ReadOptions, dialect: Dialect) -> str:
    """Text as written, without the spaces around it; null if blank. Other kinds have one spelling each."""
    if kind is Kind.TEXT:
        return trimmed(value, dialect, blank_is_null=True)
    if kind is Kind.NUMBER:
        return _number_text(value, as_number(value, kind, options, dialect), dialect)
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        text = dialect.timestamp_text(as_timestamp(value, kind, options, dialect))
        return call("replace", text, "' 00:00:00'", "''")
    return dialect.cast(value, Kind.TEXT)


def as_identity(value: str, kind: Kind, options: ReadOptions, dialect: Dialect) -> str:
    """A person's id. Integers stay integers, which group faster; so compare ids of two kinds as text."""
    return value if kind is Kind.INTEGER else as_text(value, kind, options, dialect)


def _parse_number(text: str, decimal: str, dialect: Dialect) -> str:
    marks = _GROUP_MARKS + ("," if decimal == "." else ".")
    # Groups of two are the Indian way of writing lakhs and crores.
    grouped = (
        f"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[1-9][0-9]?(?:[{marks}][0-9]{{2}})+[{marks}][0-9]{{3}}"
    )
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    sign, currency = f"[-+{_MINUS}]", CURRENCY + _SPACE
    forms = (
        f"{sign}?{digits}(?:[eE][-+]?[0-9]{{1,3}}|{_SPACE}(?:{CURRENCY}|%))?",
        f"(?:{sign}?{currency}|{currency}{sign}){digits}",
        f"(?:[(](?:{currency})?|{currency}[(]){digits}[)]",  # as accountants write a loss
    )
    plain = trimmed(text, dialect)
    number = call("regexp_replace", dialect.if_matches(plain, "|".join(forms)), dialect.text(CURRENCY), "''")
    number = call("translate", number, dialect.text(f"{_MINUS}({decimal}){marks}"), "'--.'")
    number = call("replace", number, "'%'", "'e-2'")  # 12% is 0.12, as a workbook stores it
    careful = case(
        (f"length({text}) > {_LONGEST_NUMBER}", "NULL"),
        (dialect.matches(call("lower", plain), "[+]?inf(?:inity)?"), dialect.double(math.inf)),
        (dialect.matches(call("lower", plain), "-inf(?:inity)?"), dialect.double(-math.inf)),
        default=dialect.digits_as_double(number),
    )
    with_point = text if decimal == "." else call("replace", text, "','", "'.'")
    quick = dialect.try_cast(with_point, dialect.types[Kind.NUMBER])
    return call("coalesce", case((dialect.is_plain_number(text, decimal), quick)), careful)


def _number_text(value: str, double: str, dialect: Dialect) -> str:
    """Plain digits, so that 2024.0 matches 2024 and -0.0 is 0. Engines differ on when to use exponents."""
    size, digits = call("abs", double), dialect.cast(value, Kind.TEXT)
    is_whole = f"{size} < 1e15 AND {double} = round({double})"
    fixed = dialect.cast(dialect.try_cast(digits, "DECIMAL(38, 18)"), Kind.TEXT)
    exponent = call("replace", call("lower", dialect.cast(double, Kind.TEXT)), "'e-0'", "'e-'")
    # Such a number may be an id, which a double would round.
    long_id = (
        dialect.matches(digits, "-?[0-9]{20,}(?:[.]0+)?"),
        call("regexp_replace", digits, "'[.]0+$'", "''"),
    )
    return case(
        (is_whole, dialect.cast(dialect.cast(double, Kind.INTEGER), Kind.TEXT)),
        *([long_id] if dialect.has_long_numbers else []),
        (between(size, 1e-6, 1e19), call("regexp_replace", fixed, "'[.]?0*$'", "''")),
        (f"{double} = {dialect.double(math.inf)}", "'Infinity'"),
        (f"{double} = {dialect.double(-math.inf)}", "'-Infinity'"),
        (f"{size} > 0", call("regexp_replace", exponent, "'(?:[.]0)?e[+]?0?'", "'e'")),
    )


PARSERS = {
    Kind.TEXT: as_text,
    Kind.NUMBER: as_number,
    Kind.DATE: as_date,
    Kind.TIMESTAMP: as_timestamp,
    Kind.BOOLEAN: as_boolean,
}
