"""The numbers and dates that a result's text spells, by which it is matched and ordered as it is in a row."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any, TypeAlias

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Column, Expression, Value, call
from hushstat.query.keys import REMAINDER_LABEL, TypedText, as_kind, value_order
from hushstat.query.lookalikes import MISSING, is_not_for_letters
from hushstat.query.roles import is_moment

# Computes a row's expression over columns of values, so that a function of a key means what it does in a row.
Engine: TypeAlias = Callable[[Expression, Mapping[str, list[Value]]], list[Value]]
Place: TypeAlias = tuple[Any, ...]

_INTEGER = re.compile("-?[0-9]{1,38}")
_STARTS_WITH_DIGITS = re.compile("[-+($£€]*[0-9]")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_ISO_MONTH = re.compile("[0-9]{4}-[0-9]{2}")
_NUMBER, _MOMENT, _WORD, _MISSING = range(4)
_KINDS = {
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    float: Kind.NUMBER,
    date: Kind.DATE,
    datetime: Kind.TIMESTAMP,
}
_CASTS = {
    Kind.TEXT: (Kind.NUMBER, Kind.TIMESTAMP),
    Kind.INTEGER: (Kind.NUMBER,),
    Kind.DATE: (Kind.TIMESTAMP,),
}


def text_of(value: Value) -> Value:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, date) else as_kind(value, Kind.TEXT)


def kind_of(labels: Iterable[Value]) -> Kind:
    """Of a column. One without any value passes for text."""
    first = next((label for label in labels if label is not None), "")
    return _KINDS.get(type(first), Kind.TEXT)


def beside_words(label: Value) -> Value:
    """As text, which remembers what it was."""
    is_typed = label is not None and not isinstance(label, str)
    return TypedText.of(str(text_of(label)), kind_of([label])) if is_typed else label


def without_remainder(labels: Sequence[Value]) -> Sequence[Value]:
    """Keys of their own type again, if only a remainder has made them text. That is then missing."""
    typed: dict[Value, Value] = {
        label: as_kind(label, label.kind) for label in set(labels) if isinstance(label, TypedText)
    }
    if typed and set(labels) <= {*typed, REMAINDER_LABEL, None}:
        return [*map(typed.get, labels)]
    return labels


def needs_parsing(label: Value) -> bool:
    """Whether it may be a number or a date that only its table's options can read."""
    if not isinstance(label, str) or _INTEGER.fullmatch(label) or _ISO_MONTH.fullmatch(label):
        return False
    return bool(_STARTS_WITH_DIGITS.match(label)) or is_not_for_letters(label)


def is_misspelled(constant: Value) -> bool:
    """A query writes numbers and dates in one way, however its files spell them."""
    if not isinstance(constant, str) or is_moment(constant) or _PLAIN_NUMBER.fullmatch(constant):
        return False
    return is_not_for_letters(constant)


def read(labels: Sequence[Value], kind: Kind, engine: Engine) -> list[Value]:
    """As values of this kind or, for TEXT, as numbers or else dates. Other words stay as they are.

    A report's remainder is missing, and so is a mark such as NA, unless it stands among words.
    """
    every = texts = [label for label in dict.fromkeys(labels) if isinstance(label, str)]
    found: dict[Value, Value] = {}
    if kind in (Kind.TEXT, Kind.INTEGER, Kind.NUMBER):  # a double would round long ones
        found = {text: int(text) for text in texts if _INTEGER.fullmatch(text)}
    texts = list(filter(needs_parsing, texts)) if kind is Kind.TEXT else texts
    for cast in _CASTS.get(kind, (kind,)):
        if left := [text for text in texts if text not in found]:
            values = engine(call(f"to_{cast}", Column("0")), {"0": list(left)})
            found |= {text: value for text, value in zip(left, values, strict=True) if value is not None}
    if found or kind is not Kind.TEXT:
        found |= {text: None for text in every if text.lower() in MISSING}
    found[REMAINDER_LABEL] = None
    return [found.get(label, label) for label in labels]


def read_constant(constant: Value, kind: Kind) -> Value:
    if isinstance(constant, str) and kind is not Kind.TEXT:
        with suppress(InputError):
            return as_kind(constant, Kind.TIMESTAMP if kind is Kind.DATE else kind)
    return constant


def matched(ours: Sequence[Value], theirs: Sequence[Value], engine: Engine) -> list[Value]:
    """Our keys as the texts by which they are joined to theirs. Two texts match only as they are written."""
    texts = _as_joined(without_remainder(ours), without_remainder(theirs), engine)
    return [own if own == REMAINDER_LABEL else text for own, text in zip(ours, texts, strict=True)]


def _as_joined(ours: Sequence[Value], theirs: Sequence[Value], engine: Engine) -> list[Value]:
    if (kind := kind_of(theirs)) is Kind.TEXT:
        return list(map(text_of, ours))
    texts = list(map(text_of, read(ours, kind, engine)))
    if kind is not Kind.INTEGER:
        return texts
    # Codes such as 7 and 007 that stand side by side are different ones.
    written = set(ours)
    return [own if text in written else text for own, text in zip(ours, texts, strict=True)]


def place(value: Value) -> Place:
    """For sorting values that were `read`: numbers and bins, then dates, then words."""
    if isinstance(value, date):
        return _MOMENT, value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if not isinstance(value, str):
        return (_MISSING,) if value is None else (_NUMBER, value, True)
    if _INTEGER.fullmatch(value):
        return place(int(value))
    is_word, *order = value_order(value)
    return _WORD if is_word else _NUMBER, *order[:2]


def places(labels: Sequence[Value], engine: Engine) -> dict[Value, Place]:
    """Each label that is not missing has its own, since equal values go by their spelling."""
    distinct = list(dict.fromkeys(labels))
    pairs = zip(distinct, read(distinct, Kind.TEXT, engine), strict=True)
    return {label: (place(value), str(label)) for label, value in pairs if value is not None}


def beside_typed(labels: list[Value], kind: Kind, engine: Engine) -> list[Value]:
    """For a choice between text and numbers or dates, as in COALESCE(size, 0). Words keep it all text."""
    values = read(labels, kind, engine)
    if any(isinstance(value, str) for value in values):
        return labels
    return [value.date() if kind is Kind.DATE and isinstance(value, datetime) else value for value in values]
