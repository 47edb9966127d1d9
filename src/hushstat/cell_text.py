"""One value as the text of a cell, and how such text is kept from running as a spreadsheet formula."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any

# Tabs, line ends, Unicode's space separators, and the byte-order mark of a file that was appended.
SPACES = "\t\n\r \u00a0\u1680\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
# These come with pasted text: joiners, marks of direction or a new line, and selectors of a glyph's form.
UNSEEN_MARK = "[\x85\xad\u034f\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]"
# Apostrophes already there count too, so that taking one off always gives the original back.
_FORMULA = re.compile("'*[-=+@\t\r]")
GUARDED = f"^'({_FORMULA.pattern})"  # replacing this by its group undoes `guard_formula`
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_ESCAPED_BYTE = re.compile(rb"""[^ -~]|["'\\]""")
MISSING_TYPE_NAMES = ("NoneType", "NAType", "NaTType", "MaskedConstant")  # by name, so as to import nothing


def guard_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def cell_text(value: Any, decimal: str | None = None) -> str | None:
    """The spelling that the engines give the same value, and read back under the same decimal mark."""
    if isinstance(value, str):
        return str.__str__(value)  # also of an Enum's member
    if type(value).__name__ in MISSING_TYPE_NAMES:
        return None
    if hasattr(value, "dtype") and getattr(value, "ndim", None) == 0:  # a NumPy scalar
        plain = value.astype(
            {"M": "M8[us]", "m": "m8[us]", "f": "f8"}.get(value.dtype.kind, value.dtype)
        ).item()
        return cell_text(plain, decimal)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        if value != value:
            return None
        if isinstance(value, float) and value and math.isfinite(value) and not 1e-6 <= abs(value) <= 1e19:
            return re.sub("e[+]?(-?)0?", r"e\1", repr(value)).replace(".", decimal or ".")
        text = format(Decimal(str(value)), "f") if value else "0"
        return (text.rstrip("0").rstrip(".") if "." in text else text).replace(".", decimal or ".")
    if isinstance(value, bytes | bytearray | memoryview):
        return _ESCAPED_BYTE.sub(lambda byte: b"\\x%02X" % byte[0][0], bytes(value)).decode()
    if isinstance(value, datetime):
        with suppress(OverflowError):
            value = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(value.date() if value.time() == time() else value)
    return str(value)
