"""One id in two spellings, which would make two people of one, in a table or across those of a release."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, product

from hushstat.compile.faults import has_row
from hushstat.compile.key_likeness import as_seen, told_apart
from hushstat.compile.key_spellings import present
from hushstat.compile.parsing import as_text
from hushstat.compile.session import Session
from hushstat.dialects import Dialect, Select
from hushstat.dialects.words import any_of, between, call, case, is_beyond_ascii
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.table import OpenTable

# By the decimal mark. After the other mark, three zeros are thousands.
_ZERO_FRACTION = {".": "-?[0-9]+(?:[.]0+|,00?)", ",": "-?[0-9]+(?:,0+|[.]00?)"}
_ROUND = "[1-9]e[+]0[0-9]"  # as R writes 100000
# In braces, as a URN or as bytes, and with or without hyphens.
_UUID = r"(?:[{]|urn:uuid:|\\x)?[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}[}]?"
_SHORTEST_UUID = 32
# A guard against formulas, a plus, the mark of bytes before their digits, and the mask of a single address.
_DRESSING, _DRESSED = r"^'[+]?|^[+]|^\\x|/32$", r"(?:['+]|\\x).*|.*/32"
_PADDED_DECIMAL = "-?[0-9]+(?:[.][0-9]*[1-9]0+|,[0-9]*[1-9]0*)"  # or one with a decimal comma
_BYTES = "\\x"
_IDS_ENCODED = 100_000
# Where letter case or leading zeros tell ids apart, some differ only by that anyway. Two tables together have
# twice the ids, and so up to four times as many such pairs. More means that they spell ids differently.
_BY_CHANCE = 4


def are_doubtful(table: OpenTable, name: str, dialect: Dialect) -> str:
    """An aggregate that spares a search: false where ids are all written alike, and none in an odd way."""
    column = dialect.quoted(name)
    shape = f"(100 * length({column}) + {dialect.position(column, dialect.text('-'))})"
    style = case(
        (f"COALESCE(length({column}), 0) < {_SHORTEST_UUID}", "NULL"),
        (f"{column} = lower({column})", shape),
        (f"{column} = upper({column})", f"-{shape}"),
        default="0",
    )
    # Most ids begin with a letter, or have none of these marks, which is quicker to see than a pattern.
    has_mark = any_of(*(f"({dialect.position(column, dialect.text(mark))} > 0)" for mark in ".,+"))
    like_a_float = dialect.matches(column, ".*[0-9](?:[.,]0+|[eE][+]?[0-9]+)[^0-9]*")
    is_float = case((between(column, "':'", "'~'"), "FALSE"), (has_mark, like_a_float))
    is_mixed = f"(min({style}) <> max({style}) OR min({style}) = 0)"
    may_differ = is_beyond_ascii if table.options.encoding else dialect.may_look_like_other_text
    is_odd = any_of(is_float, may_differ(column))
    return any_of(is_mixed, f"(count({case((is_odd, '1'))}) > 0)")


def require_one_spelling(session: Session, people: Sequence[tuple[OpenTable, str]]) -> None:
    """`people` are tables with their person columns."""
    for table, name in people if len(people) > 1 else ():
        if table.has_coded_ids:
            raise InputError(
                f"In {table.label}, the ids in column {name!r} are labelled codes, which another table may "
                "number otherwise. Save the labels as text or, if all tables have the same codes, drop them."
            )
    if not any(table.columns[name] is Kind.TEXT for table, name in people):
        return
    ids = _ids(session.dialect, people)
    found = _pairs(session, _doubles(session, ids, people))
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
    for one, other in chain(found, _composed_alike(session, ids), _encoded_alike(session, ids)):
        look_alike = as_seen(one) == as_seen(other)
        how = ", without invisible marks and with accents in one Unicode form, such as NFC" * look_alike
        raise InputError(
            f"In {labels}, the ids {' and '.join(told_apart(one, other))} seem to be one id in two "
            f"spellings, so one person could have two. Write all alike{how}."
        )


def _pairs(session: Session, queries: Iterable[Select]) -> Iterator[tuple[str, str]]:
    for query in queries:
        yield from zip(*session.fetch(query.select("one", "other", limit=1)).values(), strict=True)


def _composed_alike(session: Session, ids: Select) -> Iterator[tuple[str, str]]:
    """Ids that look the same or, between tables, differ only in the case of a letter beyond ASCII.

    Not every engine can compose or fold these, so Python does.
    """
    if not has_row(session, ids, session.dialect.may_look_like_other_text("id")):
        return
    found = session.fetch(ids.select(*ids.columns, where=is_beyond_ascii("id"), group_by=ids.columns))
    plain = {seen for own in found["id"] if (seen := as_seen(own).strip()).isascii()}
    first = {seen: seen for seen in present(session, ids, "id", plain)}
    overall, within = defaultdict[str, set[str]](set), defaultdict[object, set[str]](set)
    for own, table in zip(found["id"], found["table_number"], strict=True):
        if (other := first.setdefault(composed := as_seen(own).strip(), own)) != own:
            yield other, own
        overall[composed.lower()].add(own)
        within[composed.lower(), table].add(own)
    doubles = [spellings for spellings in overall.values() if len(spellings) > 1]
    if len(doubles) > _BY_CHANCE * sum(len(spellings) > 1 for spellings in within.values()):
        yield min(doubles[0]), max(doubles[0])


def _decoded_apart(session: Session, ids: Select, encoding: str) -> Iterator[tuple[str, str]]:
    """José, and the JosÃ© that the same id becomes where its bytes are UTF-8."""
    found = set(session.fetch(ids.select("id", where=is_beyond_ascii("id"), group_by=["id"]))["id"])
    for own, trimmed in product(sorted(found), ("", "\xa0")):  # the last byte of à reads as a space
        with suppress(UnicodeError):
            if (meant := (own + trimmed).encode(encoding).decode()) != own and meant in found:
                yield meant, own


def _encoded_alike(session: Session, ids: Select) -> Iterator[tuple[str, str]]:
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


def _doubles(session: Session, ids: Select, people: Sequence[tuple[OpenTable, str]]) -> Iterator[Select]:
    """A query for each way in which an id may have been spelled twice."""
    dialect = session.dialect
    fraction = _ZERO_FRACTION[people[0][0].options.decimal or "."]
    in_full = "concat(left(id, 1), repeat('0', CAST(right(id, 1) AS INT)))"
    whole = case(
        (dialect.matches("id", _ROUND), in_full),
        (dialect.matches("id", fraction), call("regexp_replace", "id", "'[.,]0+$'", "''")),
        default="id",
    )
    if has_row(session, ids, dialect.matches("id", f"{fraction}|{_ROUND}")):
        yield _alike(ids, whole)
    digits = call("translate", "replace(lower(id), 'urn:uuid:', '')", dialect.text("{}-\\x"), "''")
    yield _alike(ids, digits, case((f"length(id) >= {_SHORTEST_UUID}", dialect.matches("id", _UUID))))
    is_padded = dialect.matches("id", "0[0-9]+")
    unpadded = case(
        (dialect.matches(whole, "[0-9]+"), call("regexp_replace", whole, "'^0+'", "''")), default="id"
    )
    is_dressed = dialect.matches("id", f"{_DRESSED}|{_PADDED_DECIMAL}")
    bare = call("regexp_replace", "lower(id)", dialect.text(_DRESSING), "''")
    as_whole = call("regexp_replace", call("regexp_replace", bare, "'[.,]0+$'", "''"), "'^0+'", "''")
    undressed = case(
        (dialect.matches(bare, "[0-9]+(?:[.,]0+)?"), as_whole),
        (
            dialect.matches("id", _PADDED_DECIMAL),
            call("regexp_replace", "replace(id, ',', '.')", "'0+$'", "''"),
        ),
        default=bare,
    )
    for is_special, plain in (
        ("id <> lower(id)", "lower(id)"),
        (is_padded, unpadded),
        (is_dressed, undressed),
    ):
        if len(people) > 1 and has_row(session, ids, is_special):
            number = _count(session, overall := _alike(ids, plain))
            if number and number > _BY_CHANCE * _count(session, _alike(ids, plain, by=["table_number"])):
                yield overall


def _ids(dialect: Dialect, people: Sequence[tuple[OpenTable, str]]) -> Select:
    each = []
    for number, (table, name) in enumerate(people):
        text = as_text(dialect.quoted(name), table.columns[name], table.options, dialect)
        each.append(table.query.select({"id": text, "table_number": str(number)}).text)
    return dialect.select(f"({' UNION ALL '.join(each)}) AS everyone", "id", "table_number")


def _alike(ids: Select, plain: str, where: str | None = None, by: Sequence[str] = ()) -> Select:
    """Pairs of different ids that have the same `plain` form, and agree in the columns `by`."""
    forms, pair = ids.select("id", *by, {"plain": plain}, where=where), {"one": "min(id)", "other": "max(id)"}
    return forms.select(pair, group_by=["plain", *by], having="min(id) <> max(id)")


def _count(session: Session, rows: Select) -> int:
    return int(session.fetch(rows.select({"n": "count(*)"}))["n"][0])
