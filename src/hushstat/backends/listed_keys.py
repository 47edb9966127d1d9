"""The keys of public groups, brought to the form that they have in the data."""

from collections.abc import Mapping, Sequence

from hushstat.compile import parsing
from hushstat.compile.key_likeness import respelled, told_apart
from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.query.keys import as_kind, canonical_keys
from hushstat.sources.options import ReadOptions

_KEYS_COMPARED = 10_000
_PARSERS = {
    **dict.fromkeys((Kind.INTEGER, Kind.NUMBER), parsing.as_number),
    **dict.fromkeys((Kind.DATE, Kind.TIMESTAMP), parsing.as_timestamp),
}


def read_keys(texts: Sequence[str | None], kind: Kind, options: ReadOptions) -> list[Value]:
    """Numbers and dates may be spelled in any way that a source may spell them."""
    try:
        return canonical_keys(texts, kind)
    except InputError:
        if kind not in _PARSERS:
            raise
    from hushstat.backends.duckdb import DuckDBSession

    with DuckDBSession() as local:
        listed = local.upload({"text": (Kind.TEXT, list(set(texts)))})
        parsed = _PARSERS[kind](local.dialect.quoted("text"), Kind.TEXT, options, local.dialect)
        found = local.fetch(listed.select("text", {"parsed": parsed}))
    # A double would round a long integer.
    exact = (pair for pair in zip(*found.values(), strict=True) if not _is_long(pair[1]))
    values = {text: value for text, value in exact if value is not None}
    return [as_kind(values.get(text, text), kind) for text in texts]


def _is_long(value: object) -> bool:
    return isinstance(value, float) and abs(value) >= 2**53


def refuse_respelled(
    session: Session, rows: Rows, keys: Mapping[int, Sequence[Value]], limit: int | None = _KEYS_COMPARED
) -> None:
    """For the owner only: a listed key that the rows have in another spelling, which is not listed.

    Its group would lack those rows without a word.
    """
    listed = {f"k{i}": set(keys[i]) for i in keys if rows.key_kinds[i] is Kind.TEXT}
    for name, own in listed.items():
        seen = session.fetch(rows.select.commonest(name, limit))
        if alike := respelled(set(filter(None, seen[name].tolist())), {str(key) for key in own if key}):
            theirs, ours = told_apart(*min(alike.items()))
            raise InputError(
                f"The public groups list {ours}, but the data spells it like {theirs}. Keys match only as "
                "they are written, so spell it the same in both. If they are different groups, list both."
            )
