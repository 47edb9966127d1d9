"""One id in two spellings, which would make two people of one, in a table or across those of a release."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations, product

from hushstat.compile.faults import has_row
from hushstat.compile.id_forms import (
    GUARDED_ID,
    SHORTEST_UUID,
    Respelling,
    certain_respellings,
    possible_respellings,
)
from hushstat.compile.key_likeness import as_seen, told_apart
from hushstat.compile.key_spellings import present
from hushstat.compile.parsing import as_text
from hushstat.compile.session import Session
from hushstat.dialects import Dialect, Select
from hushstat.dialects.words import any_of, between, case, is_beyond_ascii
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable

_People = Sequence[tuple[OpenTable, str]]  # tables, each with its person column
_Pairs = Iterator[tuple[str, str]]
_BYTES = "\\x"
_IDS_ENCODED = 100_000
_LIKE_A_FLOAT = ".*[0-9](?:[.]0+|,[0-9]+|[eE][+]?[0-9]+)[^0-9]*"
# Where letter case or leading zeros tell ids apart, some differ only by that anyway. Two tables together have
# twice the ids, and so up to four times as many such pairs. More means that they spell ids differently.
# Tables are compared two at a time, or a third one's own pairs would excuse theirs.
_BY_CHANCE = 4


def are_doubtful(table: OpenTable, name: str, dialect: Dialect) -> str:
    """An aggregate that spares a search: false where ids are all written alike, and none in an odd way."""
    column = dialect.quoted(name)
    shape = f"(100 * length({column}) + {dialect.position(column, dialect.text('-'))})"
    style = case(
        (f"COALESCE(length({column}), 0) < {SHORTEST_UUID}", "NULL"),
        (f"{column} = lower({column})", shape),
        (f"{column} = upper({column})", f"-{shape}"),
        default="0",
    )
    # Most ids begin with a letter, or have none of these marks, which is quicker to see than a pattern.
    has_mark = any_of(*(f"({dialect.position(column, dialect.text(mark))} > 0)" for mark in ".,+'"))
    suspect = dialect.matches(column, f"{_LIKE_A_FLOAT}|[^0-9A-Za-z]*{GUARDED_ID}")
    is_suspect = case((between(column, "':'", "'~'"), "FALSE"), (has_mark, suspect))
    is_mixed = f"(min({style}) <> max({style}) OR min({style}) = 0)"
    may_differ = is_beyond_ascii if table.options.encoding else dialect.may_look_like_other_text
    is_odd = any_of(is_suspect, may_differ(column))
    return any_of(is_mixed, f"(count({case((is_odd, '1'))}) > 0)")


def require_one_spelling(session: Session, people: _People) -> None:
    if len(people) > 1:
        _refuse_codes(people)
    if not any(table.columns[name] is Kind.TEXT for table, name in people):
        return
    ids = _ids(session.dialect, people)
    labels = " and ".join(dict.fromkeys(table.label for table, _ in people))
    if len(people) > 1 and _has_bytes_beside_numbers(session, ids):
        raise InputError(
            f"In {labels}, some ids are numbers and others bytes, as which Parquet keeps Polars' Int128, so "
            "one person could have two. Save all as 64-bit integers or as text."
        )
    for encoding in sorted({table.options.encoding for table, _ in people if table.options.encoding}):
        for one, other in _decoded_apart(session, ids, encoding):
            raise InputError(
                f"In {labels}, the ids {' and '.join(told_apart(one, other))} seem to be one id, since some "
                f"rows are in UTF-8 and not in {encoding}. Save all in one encoding."
            )
    for one, other in chain(
        _respelled(session, ids, people), _composed_alike(session, ids), _encoded_alike(session, ids)
    ):
        look_alike = as_seen(one) == as_seen(other)
        how = ", without invisible marks and with accents in one Unicode form, such as NFC" * look_alike
        raise InputError(
            f"In {labels}, the ids {' and '.join(told_apart(one, other))} seem to be one id in two "
            f"spellings, so one person could have two. Write all alike{how}."
        )


def _refuse_codes(people: _People) -> None:
    for table, name in people:
        if table.has_coded_ids:
            raise InputError(
                f"In {table.label}, the ids in column {name!r} are labelled codes, which another table may "
                "number otherwise. Save the labels as text or, if all tables have the same codes, drop them."
            )


def _respelled(session: Session, ids: Select, people: _People) -> _Pairs:
    dialect, marks = session.dialect, {table.options.decimal or "." for table, _ in people}
    for way in certain_respellings(dialect, marks):
        if has_row(session, ids, way.sign):
            yield from _first(session, _alike(ids, way))
    for way in possible_respellings(dialect, marks) if len(people) > 1 else ():
        if not has_row(session, ids, way.sign) or not _count(session, _alike(ids, way)):
            continue
        own = [_count(session, _alike(_ids(dialect, [one]), way)) for one in people]
        for i, j in combinations(range(len(people)), 2):
            together = _alike(_ids(dialect, [people[i], people[j]]), way)
            if _count(session, together) > _BY_CHANCE * (own[i] + own[j]):
                yield from _first(session, together)


def _composed_alike(session: Session, ids: Select) -> _Pairs:
    """Ids that look the same or, between tables, differ only in the case of a letter beyond ASCII.

    Not every engine can compose or fold these, so Python does.
    """
    if not has_row(session, ids, session.dialect.may_look_like_other_text("id")):
        return
    found = session.fetch(ids.select(*ids.columns, where=is_beyond_ascii("id"), group_by=ids.columns))
    plain = {seen for own in found["id"] if (seen := as_seen(own).strip()).isascii()}
    first = {seen: seen for seen in present(session, ids, "id", plain)}
    tables = defaultdict[object, set[str]](set)
    for own, table in zip(found["id"], found["table_number"], strict=True):
        if (other := first.setdefault(as_seen(own).strip(), own)) != own:
            yield other, own
        tables[table].add(own)
    for ours, theirs in combinations(tables.values(), 2):
        doubles = _cased_apart(ours | theirs)
        if len(doubles) > _BY_CHANCE * (len(_cased_apart(ours)) + len(_cased_apart(theirs))):
            yield min(doubles)


def _cased_apart(ids: set[str]) -> list[tuple[str, str]]:
    spellings = defaultdict[str, list[str]](list)
    for own in ids:
        spellings[as_seen(own).strip().lower()].append(own)
    return [(min(own), max(own)) for own in spellings.values() if len(own) > 1]


def _decoded_apart(session: Session, ids: Select, encoding: str) -> _Pairs:
    """José, and the JosÃ© that the same id becomes where its bytes are UTF-8."""
    found = set(session.fetch(ids.select("id", where=is_beyond_ascii("id"), group_by=["id"]))["id"])
    for own, trimmed in product(sorted(found), ("", "\xa0")):  # the last byte of à reads as a space
        with suppress(UnicodeError):
            if (meant := (own + trimmed).encode(encoding).decode()) != own and meant in found:
                yield meant, own


def _encoded_alike(session: Session, ids: Select) -> _Pairs:
    """One id as text and as its bytes, which go by their digits unless they are plain ASCII."""
    is_bytes = _is_bytes(session.dialect)
    if has_row(session, ids, is_bytes):
        some = ids.select("id", where=f"NOT {is_bytes}").commonest("id", _IDS_ENCODED)
        encoded = {_BYTES + own.encode().hex(): own for own in session.fetch(some)["id"]}
        yield from ((encoded[other], other) for other in sorted(present(session, ids, "id", encoded)))


def _has_bytes_beside_numbers(session: Session, ids: Select) -> bool:
    """Whether most of one table's ids are bytes, and most of another's numbers."""

    def is_usual_somewhere(test: str) -> bool:
        shares = ids.select({"share": f"avg({case((test, '1'), default='0')})"}, group_by=["table_number"])
        return has_row(session, shares, "share > 0.5")

    dialect = session.dialect
    return is_usual_somewhere(_is_bytes(dialect)) and is_usual_somewhere(dialect.matches("id", "-?[0-9]+"))


def _is_bytes(dialect: Dialect) -> str:
    return f"(left(id, 2) = {dialect.text(_BYTES)})"


def _ids(dialect: Dialect, people: _People) -> Select:
    each = []
    for number, (table, name) in enumerate(people):
        text = as_text(dialect.quoted(name), table.columns[name], table.options, dialect)
        each.append(table.query.select({"id": text, "table_number": str(number)}).text)
    return dialect.select(f"({' UNION ALL '.join(each)}) AS everyone", "id", "table_number")


def _alike(ids: Select, way: Respelling) -> Select:
    """Pairs of different ids that have the same plain form."""
    forms = ids.select("id", {"plain": way.plain}, where=way.among)
    pair = {"one": "min(id)", "other": "max(id)"}
    return forms.select(pair, group_by=["plain"], having="min(id) <> max(id)")


def _first(session: Session, pairs: Select) -> _Pairs:
    return zip(*session.fetch(pairs.select("one", "other", limit=1)).values(), strict=True)


def _count(session: Session, rows: Select) -> int:
    return int(session.fetch(rows.select({"n": "count(*)"}))["n"][0])
