"""The ways in which programs respell an id, each with the SQL that undoes it in a column `id`."""

from collections.abc import Collection
from typing import NamedTuple

from hushstat.dialects import Dialect
from hushstat.dialects.words import call, case

SHORTEST_UUID = 32
GUARDED_ID = "'+[-=+@].*"  # against running as a spreadsheet's formula
# By the decimal mark. After the other mark, three zeros are thousands.
_ZERO_FRACTION = {".": "-?[0-9]+(?:[.]0+|,00?)", ",": "-?[0-9]+(?:,0+|[.]00?)"}
_ROUND = "[1-9]e[+]0[0-9]"  # as R writes 100000
_WITH_COMMA, _FRACTIONAL = "-?[0-9]+,[0-9]+", "-?[0-9]+[.,][0-9]+"
# In braces, as a URN or as bytes, and with or without hyphens.
_UUID = r"(?:[{]|urn:uuid:|\\x)?[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}[}]?"
# A guard against formulas, a plus, the mark of bytes before their digits, and the mask of a single address.
_DRESSING, _DRESSED = r"^'[+]?|^[+]|^\\x|/32$", r"(?:['+]|\\x).*|.*/32"
_PADDED_DECIMAL = "-?[0-9]+(?:[.][0-9]*[1-9]0+|,[0-9]*[1-9]0*)"  # or one with a decimal comma


class Respelling(NamedTuple):
    sign: str  # a condition that some id meets wherever this has happened
    plain: str  # the form that both spellings share
    among: str | None = None  # the ids that have such a form, if not all


def certain_respellings(dialect: Dialect, decimal_marks: Collection[str]) -> list[Respelling]:
    """No two people have such ids: 7 and 7.0, 12.1 and 12,1, +47 and '+47, or two forms of a UUID."""
    is_uuid = case((f"length(id) >= {SHORTEST_UUID}", dialect.matches("id", _UUID)))
    digits = call("translate", "replace(lower(id), 'urn:uuid:', '')", dialect.text("{}-\\x"), "''")
    return [
        Respelling(
            dialect.matches("id", f"{_zero_fraction(decimal_marks)}|{_ROUND}"), _whole(dialect, decimal_marks)
        ),
        Respelling(
            dialect.matches("id", _WITH_COMMA), "replace(id, ',', '.')", dialect.matches("id", _FRACTIONAL)
        ),
        Respelling(
            dialect.matches("id", GUARDED_ID), call("regexp_replace", "id", dialect.text("^'+"), "''")
        ),
        Respelling(is_uuid, digits, is_uuid),
    ]


def possible_respellings(dialect: Dialect, decimal_marks: Collection[str]) -> list[Respelling]:
    """Some systems tell people apart by these: letter case, leading zeros, and signs around an id."""
    whole = _whole(dialect, decimal_marks)
    unpadded = case((dialect.matches(whole, "[0-9]+"), _without("^0+", whole)), default="id")
    bare = call("regexp_replace", "lower(id)", dialect.text(_DRESSING), "''")
    undressed = case(
        (dialect.matches(bare, "[0-9]+(?:[.,]0+)?"), _without("^0+", _without("[.,]0+$", bare))),
        (dialect.matches("id", _PADDED_DECIMAL), _without("0+$", "replace(id, ',', '.')")),
        default=bare,
    )
    return [
        Respelling("id <> lower(id)", "lower(id)"),
        Respelling(dialect.matches("id", "0[0-9]+"), unpadded),
        Respelling(dialect.matches("id", f"{_DRESSED}|{_PADDED_DECIMAL}"), undressed),
    ]


def _whole(dialect: Dialect, decimal_marks: Collection[str]) -> str:
    in_full = "concat(left(id, 1), repeat('0', CAST(right(id, 1) AS INT)))"
    return case(
        (dialect.matches("id", _ROUND), in_full),
        (dialect.matches("id", _zero_fraction(decimal_marks)), _without("[.,]0+$", "id")),
        default="id",
    )


def _zero_fraction(decimal_marks: Collection[str]) -> str:
    return "|".join(_ZERO_FRACTION[mark] for mark in sorted(decimal_marks))


def _without(pattern: str, text: str) -> str:
    return call("regexp_replace", text, f"'{pattern}'", "''")
