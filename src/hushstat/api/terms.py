"""What users write for a key, a value or a condition, as an expression."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from hushstat.errors import InputError
from hushstat.query.builder import Term, as_expression
from hushstat.query.expressions import Column, Expression, describe

Written: TypeAlias = str | Term

_CALL = re.compile(r"[A-Za-z_]\w*\(.*\)", re.DOTALL)
_CALL_ON_A_COLUMN = re.compile(r"([A-Za-z_]\w*)\(\s*([A-Za-z_]\w*)\s*\)")
_KEYWORDS = re.compile(r"null|true|false|current_\w+|local(time|timestamp)", re.IGNORECASE)


def listed(arguments: Iterable[Any]) -> list[Any]:
    """Arguments may come one by one, or in lists."""
    return [one for given in arguments for one in (given if isinstance(given, list | tuple) else [given])]


def named(term: Written) -> tuple[str, Expression]:
    """Text is a column's name, unless it is a call that SQL knows, such as year(date)."""
    if not isinstance(term, str):
        expression = formula(term)
        return term.name or describe(expression), expression
    if not term.strip():
        raise InputError("A column's name cannot be empty.")
    if _CALL.fullmatch(term):
        with suppress(InputError):
            expression = formula(term)
            return describe(expression), expression
    return term.strip(), Column(term.strip())


def formula(term: Written) -> Expression:
    """Text is SQL."""
    if isinstance(term, str):
        from hushstat.query import spellings

        match = _CALL_ON_A_COLUMN.fullmatch(term)
        if match and match[1].lower() in spellings.NAMES and not _KEYWORDS.fullmatch(match[2]):
            return spellings.applied(match[1].lower(), Column(match[2]))  # which saves loading the parser
        from hushstat.query.sql.reader import read_expression

        return read_expression(term)
    return as_expression(term)
