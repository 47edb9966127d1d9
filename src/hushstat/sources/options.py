"""What a file cannot say about itself. These are never guessed, since one row would then decide for all."""

import re
from dataclasses import dataclass

from hushstat.errors import InputError

_FIELD_OF_DIRECTIVE = {
    **dict.fromkeys("Yy", "year"),
    **dict.fromkeys("mbB", "month"),
    **dict.fromkeys("HI", "hour"),
    "d": "day",
    "M": "minute",
    "S": "second",
    "f": "fraction",
    "p": "half",
    "z": "zone",
}


@dataclass(frozen=True)
class ReadOptions:
    """None leaves an option unsaid: UTF-8, a decimal point, unambiguous dates and the only sheet."""

    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"There is no encoding {self.encoding!r}. Give --encoding a name such as utf-8, "
                    "utf-16, windows-1252 or gbk."
                ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_format is not None:
            _check_date_format(self.date_format)


def _check_date_format(date_format: str) -> None:
    fields = [_FIELD_OF_DIRECTIVE.get(letter) for letter in re.findall("%(.?)", date_format)]
    if None in fields or len(set(fields)) < len(fields) or not {"year", "month"} <= set(fields):
        raise InputError(
            f"--date-format {date_format!r} cannot be used. It needs a year and a month, such as %d/%m/%Y, "
            f"and may use each of {' '.join('%' + letter for letter in _FIELD_OF_DIRECTIVE)} once."
        )
