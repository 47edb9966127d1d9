"""What users write for a key, a value or a condition, as an expression."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from hushstat.errors import InputError
from hushstat.query.expressions import Column, Expression, describe

if TYPE_CHECKING:
    from hushstat.query.builder import Term

Written: TypeAlias = "str | Term"

_CALL = re.compile(r"[A-Za-z_]\w*\(.*\)", re.DOTALL)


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
        from hushstat.query.sql.reader import read_expression

        return read_expression(term)
    from hushstat.query.builder import as_expression

    return as_expression(term)
