"""One value as the text of a cell, and how such text is kept from running as a spreadsheet formula."""

import re
from datetime import datetime, time
from decimal import Decimal

# Apostrophes already there count too, so that taking one off always gives the original back.
FORMULA_START = "'*[-=+@\t\r]"
_FORMULA = re.compile(FORMULA_START)
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def guard_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def cell_text(value: object, decimal: str | None = None) -> str | None:
    """The spelling that the engines give the same value, and read back under the same decimal mark."""
    if isinstance(value, str) or value is None:
        return value
    if hasattr(value, "dtype") and hasattr(value, "item"):
        return cell_text(value.astype("M8[us]").item() if value.dtype.kind == "M" else value.item(), decimal)  # type: ignore[attr-defined]
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        if value != value:
            return None
        text = format(Decimal(str(value)), "f") if value else "0"
        return (text.rstrip("0").rstrip(".") if "." in text else text).replace(".", decimal or ".")
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
