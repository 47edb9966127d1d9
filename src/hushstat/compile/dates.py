"""Text to timestamps. Each accepted spelling is rewritten to year-month-day, checked, and only then cast."""

import re

from hushstat.compile.spaces import trimmed
from hushstat.dialects import Dialect
from hushstat.dialects.words import call, case
from hushstat.kinds import Kind

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NAME = (
    "(" + "|".join(m[:3] for m in _MONTHS) + ")(?:t|" + "|".join(m[3:] for m in _MONTHS if m[3:]) + ")?[.]?"
)
_ZONE = " ?(?:z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)"
_CLOCK = "([0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]{1,6})?)?)[0-9]{0,3}(?: ?[ap]m)?"
_ANY_TIME = f"(?:(?:t|,? +){_CLOCK}(?:{_ZONE})?)?"
_SMALL = "([0-9]{1,2})"
_YEAR = "([0-9]{4})"

# Spellings that cannot be read two ways, each with the places of its year, month, day and time.
_UNAMBIGUOUS = (
    (f"{_YEAR}[-/.年]{_SMALL}[-/.月]{_SMALL}日?{_ANY_TIME}", "$1-$2-$3 $4"),
    (f"{_YEAR}([0-9]{{2}})([0-9]{{2}}){_ANY_TIME}", "$1-$2-$3 $4"),
    (f"{_SMALL}(?:st|nd|rd|th|[.])?[- /]?{_MONTH_NAME},?[- /]?{_YEAR}{_ANY_TIME}", "$3-$2-$1 $4"),
    (f"{_MONTH_NAME}[- /]{_SMALL}(?:st|nd|rd|th)?,?[- /]{_YEAR}{_ANY_TIME}", "$3-$1-$2 $4"),
)
_DIRECTIVES = {
    **dict.fromkeys("mdHIMS", _SMALL),
    **dict.fromkeys("bB", _MONTH_NAME),
    "Y": _YEAR,
    "f": "([0-9]{1,6})",
    "p": "[ap]m",
    "z": _ZONE,
}

_REAL_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_BY_FOUR = "(?:0[48]|[2468][048]|[13579][26])"
_REAL_DAY = (
    f"(?:{_REAL_YEAR}-(?:(?:0?[1-9]|1[0-2])-(?:0?[1-9]|1[0-9]|2[0-8])|(?:0?[13-9]|1[0-2])-(?:29|30)"
    f"|(?:0?[13578]|1[02])-31)|(?:[0-9]{{2}}{_BY_FOUR}|{_BY_FOUR}00)-0?2-29)"
)
_REAL_TIME = "(?:[01]?[0-9]|2[0-3]):[0-5]?[0-9](?::[0-5]?[0-9](?:[.][0-9]{1,6})?)?"


def parse_timestamp(text: str, date_format: str | None, dialect: Dialect) -> str:
    """The time as written: an offset from UTC is passed over, so a date stays the date in the file."""
    to = dialect.types[Kind.TIMESTAMP]
    plain = call("lower", trimmed(text, dialect))
    spellings = [*(_spellings(date_format) if date_format else ()), *_UNAMBIGUOUS]
    ordered = case(*((dialect.matches(plain, p), dialect.rewritten(plain, p, t)) for p, t in spellings))
    for number, month in enumerate(_MONTHS, 1):
        ordered = call("replace", ordered, f"'{month[:3]}'", f"'{number}'")
    real = dialect.if_matches(call("rtrim", ordered), f"{_REAL_DAY}(?: {_REAL_TIME})?")
    parsed = f"({dialect.try_cast(real, to)} + {_half_day_shift(plain, dialect)})"
    if date_format and date_format.startswith("%Y") and date_format.find("%d") < date_format.find("%m"):
        return parsed
    is_iso = dialect.matches(
        text, f"{_REAL_DAY}(?:[ T][01][0-9]:[0-5][0-9]:[0-5][0-9]|[ T]2[0-3]:[0-5][0-9]:[0-5][0-9])?"
    )
    return case((is_iso, dialect.try_cast(text, to)), default=parsed)


def _half_day_shift(text: str, dialect: Dialect) -> str:
    before, rest = ".*[ t]", "(?:[:.][0-9]+)* ?"
    return case(
        (dialect.matches(text, f"{before}(?:0?[1-9]|1[01]){rest}pm.*"), "INTERVAL '12' HOUR"),
        (dialect.matches(text, f"{before}12{rest}am.*"), "INTERVAL '-12' HOUR"),
        default="INTERVAL '0' HOUR",
    )


def _literally(text: str) -> str:
    """A pattern for exactly this text."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def _spellings(date_format: str) -> list[tuple[str, str]]:
    if "%y" not in date_format:
        return [_spelling(date_format, "", "")]
    # As in C and Python, two-digit years run from 1969 to 2068.
    return [_spelling(date_format, "(69|[7-9][0-9])", "19"), _spelling(date_format, "([0-9]{2})", "20")]


def _spelling(date_format: str, short_year: str, century: str) -> tuple[str, str]:
    pattern = ""
    group: dict[str, str] = {}
    for piece in re.split("(%.)", date_format):
        if not piece.startswith("%"):
            pattern += _literally(piece.lower())
            continue
        letter = piece[1]
        part = short_year if letter == "y" else _DIRECTIVES[letter]
        # With nothing between two numbers, only their full width tells them apart.
        is_packed = re.search(f"%[YymdHIMS]{piece}|{piece}%[YymdHIMS]", date_format)
        pattern += "([0-9]{2})" if part == _SMALL and is_packed else part
        if letter not in "pz":
            group[letter.translate(str.maketrans("ybBI", "YmmH"))] = f"${len(group) + 1}"
    day = f"{century}{group['Y']}-{group['m']}-{group.get('d', '1')}"
    if "H" not in group:
        return pattern + _ANY_TIME, f"{day} ${len(group) + 1}"
    return pattern, f"{day} {group['H']}:{group.get('M', '00')}:{group.get('S', '00')}.{group.get('f', '0')}"
