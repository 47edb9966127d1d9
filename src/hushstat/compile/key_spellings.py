"""Text keys match only as they are written. Where two spellings would lose rows, the owner is told."""

import re
from collections.abc import Collection, Sequence

from hushstat.compile.faults import has_row
from hushstat.compile.key_likeness import respelled, told_apart
from hushstat.compile.parsing import as_number, as_text
from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.dialects.words import among, call, case
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.ids import EXACT_IN_A_DOUBLE
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable

_KEYS_COMPARED = 100_000
# A float from 2^53 up is written with an exponent, or with 16 digits and .0.
_LONG_DECIMAL = "-?[0-9]+(?:[.][0-9]{2,})?|-?[0-9]{17,}[.][0-9]"
Columns = Sequence[tuple[OpenTable, str]]  # those that a key takes its text from


class TwoSpellings(InputError):
    """`fault` is the message without the remedy in a query, which a server's owner does not write."""

    def __init__(self, fault: str, in_query: str = "") -> None:
        super().__init__(f"{fault} {in_query}".strip())
        self.fault = fault


def present(session: Session, rows: Select, name: str, keys: Collection[object]) -> set[str]:
    """Those of the `keys` that the column `name` holds."""
    if not keys:
        return set()
    listed = session.upload({name: (Kind.TEXT, list(keys))}).aliased("listed")
    both = session.dialect.select(f"{rows.aliased('r')} JOIN {listed} USING ({name})", name, group_by=[name])
    return set(session.fetch(both)[name].tolist())


def require_one_group_each(session: Session, columns: Columns) -> None:
    """pandas writes 7 as 7.0 in any file where the column has a gap, which would split the group in two."""
    for table, name in columns:
        ending = f"{table.options.decimal or '.'}0"
        is_float = f"({session.dialect.quoted(name)} LIKE '%{ending}')"
        if table.columns[name] is Kind.TEXT and has_row(session, table.query, is_float):
            floats = _some(session, _keys([(table, name)], where=is_float))
            plain = {key[:-2] for key in floats if re.fullmatch("-?[0-9]+", key[:-2])}
            if both := present(session, _keys(columns), "k", plain):
                raise TwoSpellings(
                    f"In {_named(columns)} holds both '{min(both)}' and '{min(both)}{ending}', which "
                    "would be two groups.",
                    "Write them alike, or group by CAST(column AS DOUBLE). To keep them apart, group by "
                    "TRIM(column).",
                )


def require_exact_numbers(session: Session, table: OpenTable, name: str) -> None:
    """A decimal is read as a double, in which long codes merge."""
    if table.columns[name] is Kind.NUMBER:
        dialect, column = session.dialect, session.dialect.quoted(name)
        size = call("abs", as_number(column, Kind.NUMBER, table.options, dialect))
        is_decimal = dialect.matches(dialect.cast(column, Kind.TEXT), _LONG_DECIMAL)
        if has_row(session, table.query, case((f"{size} >= {EXACT_IN_A_DOUBLE}", is_decimal))):
            raise InputError(
                f"In {table.label}, column {name!r} holds decimals from 2^53 up, which would merge as "
                "keys. Save them as integers or text."
            )


def passed_over(constants: Collection[str], options: ReadOptions) -> dict[str, str]:
    """Keys that are not these constants, but mean one: 2024.0 for '2024', and TRUE for 'true'."""
    ending = f"{options.decimal or '.'}0"
    meant = {text + ending: text for text in constants if re.fullmatch("-?[0-9]+", text)}
    truths = [text for text in constants if text.lower() in ("true", "false")]
    meant |= {recased(text): text for text in truths for recased in (str.lower, str.upper, str.title)}
    return {key: text for key, text in meant.items() if key not in constants}


def not_as_written(where: str, key: str, constant: str) -> InputError:
    return InputError(
        f"In {where} holds '{key}', which is not the text '{constant}'. Write {constant} without quotes or, "
        "to keep the two apart, compare TRIM(column)."
    )


def require_found_as_written(session: Session, columns: Columns, constants: Collection[str]) -> None:
    for table, name in (one for one in columns if one[0].columns[one[1]] is Kind.TEXT):
        if meant := passed_over(constants, table.options):
            is_other = among(session.dialect.quoted(name), *map(session.dialect.text, sorted(meant)))
            for found in _some(session, _keys([(table, name)], where=is_other)):
                raise not_as_written(_named(columns), found, meant[found])


def require_joined_alike(session: Session, left: Columns, right: Columns) -> None:
    """Refuses a key that the other side has, but only in another spelling."""
    sides = [(columns, _some(session, _keys(columns))) for columns in (left, right)]
    for (columns, keys), (other_columns, others) in (sides, sides[::-1]):
        alike = respelled(keys, others)
        if absent := alike.keys() - present(session, _keys(other_columns), "k", alike):
            ours, theirs = told_apart(min(absent), alike[min(absent)])
            raise TwoSpellings(
                f"In {_named(columns)} holds {ours}, but in {_named(other_columns)} has {theirs}, "
                "so those rows would not match.",
                "Write it alike in both, or compare an expression such as CAST(column AS DOUBLE), "
                "CAST(column AS DATE) or LOWER(column).",
            )


def _named(columns: Columns) -> str:
    return f"{' and '.join(dict.fromkeys(table.label for table, _ in columns))}, column {columns[0][1]!r}"


def _keys(columns: Columns, where: str | None = None) -> Select:
    """Grouped first, so that each value is made text once."""
    dialect, each = columns[0][0].query.dialect, []
    for table, name in columns:
        column = dialect.quoted(name)
        distinct = table.query.select(name, where=where, group_by=[column])
        each.append(distinct.select({"k": as_text(column, table.columns[name], table.options, dialect)}).text)
    return dialect.select(f"({' UNION ALL '.join(each)}) AS spellings", "k")


def _some(session: Session, keys: Select) -> set[str]:
    return set(filter(None, session.fetch(keys.select("k", limit=_KEYS_COMPARED))["k"].tolist()))
