"""Checking a table and copying it, once, at start-up. The messages here are for the owner.

Analysts' queries read only the copy. It lacks the hidden columns, and nothing that happens to the source
later can change a reply.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from hushstat.backends.duckdb import DuckDBSession
from hushstat.backends.opening import open_session
from hushstat.backends.transfer import require_64_bits
from hushstat.compile.checks import check_columns
from hushstat.compile.declared import check_types, converted, has_repeats
from hushstat.compile.faults import has_row
from hushstat.compile.key_spellings import require_exact_numbers
from hushstat.compile.left_out import require_totals_left_out
from hushstat.compile.parsing import as_number, as_text
from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.ledger.store import explained, state_folder
from hushstat.query.relations import Table
from hushstat.server.capacity import Capacity, capacity_of
from hushstat.server.config import TableConfig
from hushstat.server.dialect import SERVER_DIALECT
from hushstat.server.shown_columns import (
    as_the_owner_names,
    require_one_header,
    require_own_types,
    require_public_names,
    visible,
)
from hushstat.sources.binding import listed
from hushstat.sources.identity import Files, source_version
from hushstat.sources.options import sheet_unsaid
from hushstat.sources.paths import locate
from hushstat.sources.remote import home_engine
from hushstat.sources.table import OpenTable

_CLAIM = "claim"
_LIKE_A_NUMBER = "[-+]?[0-9]+([., ][0-9]{3})*([.,][0-9]+)?"  # with either decimal mark


@dataclass(frozen=True)
class Copy:
    table: OpenTable  # its query reads the copy, in any session
    header: list[str]  # the source's columns, with the hidden ones
    types: Mapping[str, str]  # in SQL, of the columns of that query
    fingerprint: str  # of the source's content
    naming: str  # what the fingerprint omits: a database's column names, or folders such as year=2024
    capacity: Capacity
    misread: list[str]  # for the owner: values that would count as missing in a column of numbers


@contextmanager
def folder_for_copies() -> Iterator[Path]:
    """A private folder beside the ledger. Those that killed servers left behind are removed."""
    parent = state_folder() / "served"
    with explained("write to", "folder of served tables", parent):
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{parent}.lock", mode=0o600):  # so that no folder is seen before it is claimed
            for left in parent.iterdir():
                with suppress(OSError):  # as when a running server holds the claim
                    with FileLock(left / _CLAIM, timeout=0):
                        pass
                    shutil.rmtree(left)
            folder = Path(tempfile.mkdtemp(dir=parent))
            claim = FileLock(folder / _CLAIM, thread_local=False)
            claim.acquire()
    try:
        yield folder
    finally:
        claim.release()
        shutil.rmtree(folder, ignore_errors=True)


def copy_table(config: TableConfig, path: Path) -> Copy:
    before = source_version(config.source)
    with DuckDBSession() as session:
        table, header, fingerprint = (_fetched if home_engine(config.source) else _opened)(session, config)
        naming = ascii([*table.columns]) if home_engine(config.source) else Files(config.source).partitions
        declared = {table.find(name): Kind.NUMBER for name in config.bounds}
        declared = {name: kind for name, kind in declared.items() if table.columns[name] is Kind.TEXT}
        declared |= {table.find(name): kind for name, kind in config.types.items()}
        require_own_types(table, config)
        table = replace(table, promoted=frozenset(), typed_by_one=frozenset())
        if not config.public:
            require_totals_left_out(Table("served"), "served", table)
        if config.person is not None:
            _check_people(session, table, config, declared)
        check_types(session, table, declared)
        misread = _misread_numbers(
            session, table, [*declared, table.find(config.person)] if config.person else declared
        )
        # A decimal with many digits takes 50 times as long to read as the double that deadlines allow for.
        numbers = {name: kind for name, kind in table.columns.items() if kind is Kind.NUMBER}
        rows, table = converted(table, numbers | declared), replace(table, columns=table.columns | declared)
        rows, table = as_the_owner_names(rows, table, header, config)
        rows, prepared = _prepared(rows, table, config.person and table.find(config.person))
        table = replace(table, query=_saved(session, rows, path), prepared=prepared)
        types = _types(session, table.query)
        capacity = capacity_of(session, table, config)
    if source_version(config.source) != before:
        raise InputError("its source changed while it was read. Start again once it is written.")
    return Copy(table, header, types, fingerprint, naming, capacity, misread)


def _misread_numbers(session: DuckDBSession, table: OpenTable, checked: Collection[str]) -> list[str]:
    """Of the undeclared columns that mostly hold numbers. They may be codes, so the server still starts."""
    names = [name for name, kind in table.columns.items() if kind is Kind.TEXT and name not in checked]
    if not names:
        return []
    tests = (f"regexp_full_match(trim({session.dialect.quoted(n)}), '{_LIKE_A_NUMBER}')" for n in names)
    outputs = {f"mostly_{i}": f"COALESCE(AVG(CAST({test} AS INTEGER)), 0)" for i, test in enumerate(tests)}
    found = []
    for name, (share,) in zip(names, session.fetch(table.query.select(outputs)).values(), strict=True):
        try:
            check_columns(session, table, numbers=[name] if share > 0.5 else [])
        except InputError as error:
            found.append(str(error))
    return found


def _prepared(
    rows: Select, table: OpenTable, person: str | None
) -> tuple[Select, dict[tuple[str, str], str]]:
    """Text is trimmed, read as a number and coded once, here. Otherwise each deadline would allow for it."""
    dialect, prepared = SERVER_DIALECT, dict[tuple[str, str], str]()
    read = {name: dialect.quoted(name) for name in table.columns}
    codes = {}

    def ours(name: str, role: str) -> str:
        return prepared.setdefault((name, role), f"hushstat {role} {len(prepared)}")

    for name, kind in table.columns.items():
        column = dialect.quoted(name)
        if kind is Kind.TEXT:
            prepared[name, kind] = name
            read[name] = as_text(column, kind, table.options, dialect)
            read[ours(name, Kind.NUMBER)] = as_number(column, kind, table.options, dialect)
            codes[ours(name, "code")] = dialect.coded(column, kind)
        if name == person:
            identity = column if kind is Kind.TEXT else as_text(column, kind, table.options, dialect)
            codes[ours(name, "person")] = dialect.person_number(identity)
    return rows.select(read).select(*read, codes), prepared


def _types(session: DuckDBSession, rows: Select) -> dict[str, str]:
    described = session.connection.database.execute(f"DESCRIBE {rows.text}").fetchall()
    return {name: own for name, own, *_ in described}


def _saved(session: DuckDBSession, rows: Select, path: Path) -> Select:
    """Wide integers are saved in halves. Parquet would round them, or make slow decimals of them."""
    dialect, written, read = SERVER_DIALECT, dict[str, str](), dict[str, str]()
    for i, (name, own) in enumerate(_types(session, rows).items()):
        written[name] = read[name] = column = dialect.quoted(name)
        if own.endswith(("HUGEINT", ",0)")):
            wide = dialect.widest(column)
            written[name] = f"CAST({wide} & {2**64 - 1} AS UBIGINT)"
            written[f"hushstat high {i}"] = f"CAST({wide} >> 64 AS BIGINT)"
            read[name] = f'"hushstat high {i}" * {dialect.integer(2**64)} + {column}'
    session.save(rows.select(written), path)
    return dialect.select(
        f"read_parquet({listed([path])}, hive_partitioning = false, can_have_nan = true)", read
    )


def _opened(session: DuckDBSession, config: TableConfig) -> tuple[OpenTable, list[str], str]:
    named = [*(config.columns or ()), *config.declared, *config.hidden]
    format, files = locate(config.source)
    require_public_names(format, named, config)
    # The header is the row that holds the named columns. Only then is it known which others to read.
    first = session.open(config.source, config.reading, named, config.person)
    if first.is_one_of_several:  # two tables that were served from it would share their stored answers
        raise sheet_unsaid("its file")
    table = visible(first, config)
    require_one_header(table, config, len(files))
    if not table.columns.keys() <= set(table.chosen):
        whole = session.open(config.source, config.reading, [*named, *table.columns], config.person)
        table = replace(whole, columns={name: whole.columns[name] for name in table.columns})
    return table, list(first.columns), Files(config.source).content()


def _fetched(session: DuckDBSession, config: TableConfig) -> tuple[OpenTable, list[str], str]:
    with open_session([config.source]) as remote:
        whole = remote.open(config.source, config.reading, person=config.person)
        table = visible(whole, config)
        _require_exact_copy(remote, table, config.person and table.find(config.person))
        values = list(remote.fetch(converted(table, table.columns)).values())
    rows = zip(*(column.tolist() for column in values), strict=True)
    # A sum, since a database returns rows in any order.
    total = sum(int.from_bytes(hashlib.sha256(ascii(row).encode()).digest()) for row in rows)
    typed = {name: (kind, v) for (name, kind), v in zip(table.columns.items(), values, strict=True)}
    return replace(table, query=session.upload(typed)), list(whole.columns), f"{total:x}"


def _require_exact_copy(remote: Session, table: OpenTable, person: str | None) -> None:
    """The copy holds integers in 64 bits, and other numbers as doubles."""
    for name in (name for name, kind in table.columns.items() if kind is Kind.INTEGER):
        require_64_bits(remote, table, name)
    if person and table.columns[person] is Kind.NUMBER:
        # Rounded ids could meet another table's, and ids that are short enough could still merge.
        check_columns(remote, table, required=[person])
        require_exact_numbers(remote, table, person)
        column = remote.dialect.quoted(person)
        double = as_number(column, Kind.NUMBER, table.options, remote.dialect)
        counts = {"own": f"count(DISTINCT {column})", "copied": f"count(DISTINCT {double})"}
        if has_row(remote, table.query.select(counts, where=f"{double} IS NOT NULL"), "own > copied"):
            raise InputError(f"the long ids in {person!r} would merge. Serve a view that has them as text.")


def _check_people(
    session: DuckDBSession, table: OpenTable, config: TableConfig, declared: Mapping[str, Kind]
) -> None:
    person = table.find(config.person or "")
    if declared.get(person, Kind.TEXT) not in (Kind.TEXT, table.columns[person]):
        raise InputError(
            f"giving {person!r} another type could merge people, such as 007 and 7. Leave it out."
        )
    check_columns(session, table, numbers=(), dates=(), required=[person])
    if config.one_row_per_person and has_repeats(session, table, person):
        raise InputError(f"some {person!r} has several rows. Leave out one_row_per_person.")
