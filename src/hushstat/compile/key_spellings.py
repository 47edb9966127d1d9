"""Text keys match only as they are written. Where two spellings would lose rows, the owner is told."""

import re
import unicodedata
from collections.abc import Collection

from hushstat.compile.faults import has_row
from hushstat.compile.parsing import as_text
from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable, shown

_KEYS_COMPARED = 100_000
TableColumn = tuple[OpenTable, str]


def likeness(key: str) -> str:
    """Without what spreadsheets and keyboards change: case, accents' encoding, spaces and padding zeros."""
    plain = " ".join(unicodedata.normalize("NFKC", key).casefold().split()).removesuffix(" 00:00:00")
    number = re.fullmatch(r"0*([0-9]+)(?:\.0*)?", plain) if len(plain) < 100 else None
    return number[1] if number else plain


def told_apart(one: str, other: str) -> tuple[str, str]:
    """In quotes, and with their codes if they would look the same."""
    if unicodedata.normalize("NFC", one) == unicodedata.normalize("NFC", other):
        return ascii(one), ascii(other)
    return f"'{shown(one)}'", f"'{shown(other)}'"


def present(session: Session, rows: Select, name: str, keys: Collection[object]) -> set[str]:
    """Those of the `keys` that the column `name` holds."""
    if not keys:
        return set()
    listed = session.upload({name: (Kind.TEXT, list(keys))}).aliased("listed")
    both = session.dialect.select(f"{rows.aliased('r')} JOIN {listed} USING ({name})", name, group_by=[name])
    return set(session.fetch(both)[name].tolist())


def require_one_group_each(session: Session, table: OpenTable, name: str) -> None:
    """pandas writes 7 as 7.0 in any file where the column has a gap, which would split the group in two."""
    is_float = f"({session.dialect.quoted(name)} LIKE '%.0')"
    if table.columns[name] is Kind.TEXT and has_row(session, table.query, is_float):
        keys = _some(session, _keys(table, name, where=is_float))
        plain = {key.removesuffix(".0") for key in keys if re.fullmatch(r"-?[0-9]+[.]0", key)}
        if both := present(session, _keys(table, name), "k", plain):
            raise InputError(
                f"In {table.label}, column {name!r} holds both '{min(both)}' and '{min(both)}.0', which "
                "would be two groups. Write them alike, or group by CAST(column AS DOUBLE)."
            )


def require_joined_alike(session: Session, left: TableColumn, right: TableColumn) -> None:
    """Refuses a key that the other side has, but only in another spelling."""
    sides = [(*side, _some(session, _keys(*side))) for side in (left, right)]
    for (table, name, keys), (other_table, other_name, others) in (sides, sides[::-1]):
        if not (unmatched := keys - others):
            continue
        spellings = {likeness(key): key for key in others}
        if len(spellings) < len(others):  # that side tells such keys apart, so they may be different ones
            continue
        alike = {key for key in unmatched if likeness(key) in spellings}
        if absent := alike - present(session, _keys(other_table, other_name), "k", alike):
            ours, theirs = told_apart(min(absent), spellings[likeness(min(absent))])
            raise InputError(
                f"In {table.label}, column {name!r} holds {ours}, but {other_table.label} spells it "
                f"{theirs}, so the join would miss those rows. Write it alike in both, or join on an "
                "expression such as CAST(column AS DOUBLE) or LOWER(column)."
            )


def _keys(table: OpenTable, name: str, where: str | None = None) -> Select:
    """Grouped first, so that each value is made text once."""
    dialect = table.query.dialect
    column = dialect.quoted(name)
    distinct = table.query.select(name, where=where, group_by=[column])
    return distinct.select({"k": as_text(column, table.columns[name], table.options, dialect)})


def _some(session: Session, keys: Select) -> set[str]:
    return set(filter(None, session.fetch(keys.select("k", limit=_KEYS_COMPARED))["k"].tolist()))
