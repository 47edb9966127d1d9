"""Comparing a result's keys with each other and with constants, by the rules that hold in a row."""

from collections.abc import Sequence
from typing import NamedTuple

from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.query.roles import MOMENTS, NUMBERS, is_moment
from hushstat.query.spelled import (
    Engine,
    is_misspelled,
    kind_of,
    place,
    read,
    read_constant,
    text_of,
    without_remainder,
)


class Operand(NamedTuple):
    values: list[Value]  # one for each row, or a constant alone
    is_constant: bool
    is_letters: bool  # a function has made it text, so nothing but a typed value makes it anything else


def spelled_alike(operands: Sequence[Operand]) -> list[Operand]:
    """Constants in the spelling of a key that only a remainder has made text, so that '0.50' finds 0.5."""
    kinds = (kind_of(without_remainder(one.values)) for one in operands if kind_of(one.values) is Kind.TEXT)
    kind = next((kind for kind in kinds if kind is not Kind.TEXT), Kind.TEXT)
    return [
        one._replace(values=[text_of(read_constant(one.values[0], kind))])
        if one.is_constant and isinstance(one.values[0], str)
        else one
        for one in operands
    ]


def is_doubtful(operands: Sequence[Operand], *, ordered: bool) -> bool:
    """Whether a row's expression may refuse it: a date beside a number, or a constant like '1/2/24'."""
    kinds = {kind_of(one.values) for one in operands}
    if kinds == {Kind.TEXT} and (not ordered or any(one.is_letters for one in operands)):
        return False
    constants = (one.values[0] for one in operands if one.is_constant)
    return any(map(is_misspelled, constants)) or bool(kinds & MOMENTS and kinds & NUMBERS)


def signs(operands: Sequence[Operand], size: int, engine: Engine, *, ordered: bool) -> list[int | None]:
    """In each row, of the first operand less the second."""
    kind = _kind(operands, ordered=ordered)
    sides = (_as(kind, one, engine) * (size if one.is_constant else 1) for one in operands)
    pairs = list(zip(*sides, strict=True))
    known = (pair for pair in dict.fromkeys(pairs) if None not in pair)
    return list(map({(a, b): _sign(a, b, by_letters=kind is None) for a, b in known}.get, pairs))


def among(operands: Sequence[Operand], engine: Engine) -> list[bool | None]:
    """Whether each value of the first operand is one of the constants after it."""
    kind = _kind(operands, ordered=False)
    tested, *constants = (_as(kind, one, engine) for one in operands)
    identity = text_of if kind is None else place
    listed = {identity(value) for (value,) in constants}
    return [None if value is None else identity(value) in listed for value in tested]


def _kind(operands: Sequence[Operand], *, ordered: bool) -> Kind | None:
    """That in which text is read. TEXT is for numbers or dates, whichever it spells, and None for letters."""
    for kind in (kind_of(one.values) for one in operands):
        if kind is not Kind.TEXT:
            return kind
    if any(one.is_letters for one in operands):
        return None
    quoted = [str(one.values[0]) for one in operands if one.is_constant and one.values[0] is not None]
    if quoted and all(map(is_moment, quoted)):
        return Kind.TIMESTAMP
    return Kind.TEXT if ordered else None


def _as(kind: Kind | None, operand: Operand, engine: Engine) -> list[Value]:
    if kind is None:
        return operand.values
    if operand.is_constant:
        return [read_constant(operand.values[0], kind)]
    values = read(operand.values, kind, engine)
    return values if kind is Kind.TEXT else [None if isinstance(value, str) else value for value in values]


def _sign(one: Value, other: Value, *, by_letters: bool) -> int:
    """A date and a part of one, such as '2024-02', go by their letters too."""
    first, second = place(one), place(other)
    if by_letters or first[0] != second[0]:
        first, second = (text_of(one),), (text_of(other),)
    return (first > second) - (first < second)
