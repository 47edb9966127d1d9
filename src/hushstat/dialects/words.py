"""Pieces of SQL that every engine writes alike.

Each takes SQL and gives SQL that can stand anywhere without more brackets. A name or a text becomes SQL
only through `Dialect.quoted` and `Dialect.text`.
"""

from collections.abc import Sequence


def call(name: str, *arguments: str | int) -> str:
    return f"{name}({', '.join(map(str, arguments))})"


def case(*branches: tuple[str, str], default: str | None = None) -> str:
    """Each branch is a condition and its result. Without a `default`, no match gives null."""
    whens = " ".join(f"WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE {whens}{'' if default is None else f' ELSE {default}'} END"


def chained(operator: str, operands: Sequence[str]) -> str:
    """Balanced, so that a thousand operands nest ten deep."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    return f"({chained(operator, operands[:half])} {operator} {chained(operator, operands[half:])})"


def all_of(*conditions: str) -> str:
    return chained("AND", conditions)


def any_of(*conditions: str) -> str:
    return chained("OR", conditions)


def negated(condition: str) -> str:
    return f"(NOT {condition})"


def is_null(value: str) -> str:
    return f"({value} IS NULL)"


def is_beyond_ascii(text: str) -> str:
    return f"(bit_length({text}) > 8 * length({text}))"


def among(value: str, *listed: str) -> str:
    return f"({value} IN ({', '.join(listed)}))"


def between(value: str, low: str | float, high: str | float) -> str:
    return f"({value} BETWEEN {low} AND {high})"


def whole(value: str, integer_type: str = "BIGINT") -> str:
    """Rounded down to a type that the value must fit."""
    return f"CAST(FLOOR({value}) AS {integer_type})"
