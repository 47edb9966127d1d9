"""What a file cannot say about itself. These are never guessed, since one row would then decide for all."""

import re
from collections.abc import Sequence

from hushstat.errors import InputError
from hushstat.records import record

MAX_HEADER_ROWS = 20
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


@record
class ReadOptions:
    """None leaves an option unsaid: UTF-8, a decimal point, unambiguous dates and the only sheet."""

    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None  # of a workbook, or the table of a database file
    header_rows: int | None = None  # the first holds the names; 1 if unsaid, or 0 with `column_names`
    column_names: str | Sequence[str] | None = None  # a list, or one text with commas

    @property
    def names(self) -> tuple[str, ...]:
        given = self.column_names
        return tuple(str(n).strip() for n in (given.split(",") if isinstance(given, str) else given or ()))

    def identity(self) -> dict[str, object]:
        """Later options appear only when given, so that releases stored without them are still found."""
        later = ("header_rows", "column_names")
        return {name: value for name, value in vars(self).items() if value is not None or name not in later}

    def for_other_tables(self) -> "ReadOptions":
        """A list of groups or a public table is saved in the same locale, but has a layout of its own."""
        return ReadOptions(self.encoding, self.decimal, self.date_format)

    def __post_init__(self) -> None:
        object.__setattr__(self, "column_names", self.names or None)  # one form, which can be hashed
        rows = self.header_rows
        if rows is not None and not (isinstance(rows, int) and 0 <= rows <= MAX_HEADER_ROWS):
            raise InputError(f"--header-rows must be from 0 to {MAX_HEADER_ROWS}, not {rows!r}.")
        if self.header_rows == 0 and not self.names:
            raise InputError("A file with no header needs names for its columns: --column-names id,city,pay.")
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


def sheet_unsaid(label: str) -> InputError:
    return InputError(f"Several sheets or tables of {label} could be meant. Say which with --sheet.")
