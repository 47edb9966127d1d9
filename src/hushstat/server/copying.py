"""Checking a table and copying it, once, at start-up. The messages here are for the owner.

Analysts' queries read only the copy. It lacks the hidden columns, and nothing that happens to the source
later can change a reply.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from hushstat.backends.duckdb import DuckDBSession
from hushstat.backends.opening import open_session
from hushstat.compile.checks import check_columns
from hushstat.compile.declared import check_types, converted, has_repeats
from hushstat.compile.parsing import as_number, as_text
from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.ledger.store import explained, state_folder
from hushstat.server.capacity import Capacity, capacity_of
from hushstat.server.config import TableConfig
from hushstat.sources.formats import Format
from hushstat.sources.identity import Files, source_version
from hushstat.sources.paths import locate
from hushstat.sources.remote import home_engine
from hushstat.sources.table import OpenTable

_CLAIM = "claim"


@dataclass(frozen=True)
class Copy:
    table: OpenTable  # for its columns and their kinds: its query is no longer open
    fingerprint: str  # of the source's content
    capacity: Capacity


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
        table, fingerprint = (_fetched if home_engine(config.source) else _opened)(session, config)
        declared = {table.find(name): Kind.NUMBER for name in config.bounds}
        declared = {name: kind for name, kind in declared.items() if table.columns[name] is Kind.TEXT}
        declared |= {table.find(name): kind for name, kind in config.types.items()}
        _require_own_types(table, config)
        table = replace(table, promoted=frozenset())
        if config.person is not None:
            _check_people(session, table, config, declared)
        check_types(session, table, declared)
        rows, table = converted(table, declared), replace(table, columns=table.columns | declared)
        rows, prepared = _prepared(rows, table)
        session.save(rows, path)
        capacity = capacity_of(session, replace(table, query=session.open(path).query), config)
    if source_version(config.source) != before:
        raise InputError("its source changed while it was read. Start again once it is written.")
    return Copy(replace(table, prepared=prepared), fingerprint, capacity)


def _prepared(rows: Select, table: OpenTable) -> tuple[Select, dict[tuple[str, Kind], str]]:
    """Text is trimmed and read as a number once, here. Otherwise each query's deadline would allow for it."""
    outputs, dialect = {}, rows.dialect
    prepared: dict[tuple[str, Kind], str] = {}
    for number, (name, kind) in enumerate(table.columns.items()):
        outputs[name] = column = dialect.quoted(name)
        if kind is Kind.TEXT:
            prepared |= {(name, kind): name, (name, Kind.NUMBER): (ours := f"hushstat number {number}")}
            outputs[name] = as_text(column, kind, table.options, dialect)
            outputs[ours] = as_number(column, kind, table.options, dialect)
    return rows.select(outputs), prepared


def _visible(table: OpenTable, config: TableConfig) -> OpenTable:
    hidden = {table.find(name) for name in config.hidden} | table.repeated
    # In the owner's order, since that of JSON keys depends on the rows.
    listed = config.columns and map(table.find, [*config.columns, *filter(None, [config.person])])
    kept = {name: table.columns[name] for name in listed or table.columns if name not in hidden}
    for name in config.declared:
        if table.find(name) not in kept:
            raise InputError(
                f"the column {name!r} is hidden or not among the columns, so it cannot be declared or be "
                "the person."
            )
    if not kept:
        raise InputError("every column is hidden. Leave at least one.")
    return replace(table, columns=kept)


def _require_public_names(format: Format, named: list[str], config: TableConfig) -> None:
    """Analysts see the names of columns, so none may come from a person's row."""
    if config.public or config.columns or format.has_schema:
        return
    remedy = 'List the columns that analysts may see, as in columns = ["age", "city"].'
    if format is Format.JSON:
        raise InputError(f"a JSON key can belong to one person alone, so keys are not shown. {remedy}")
    if not named and not config.column_names:
        raise InputError(f"no setting names a column, so a person's row could pass for the header. {remedy}")


def _require_own_types(table: OpenTable, config: TableConfig) -> None:
    """Analysts see the types of columns, so none may follow from one person's file."""
    declared = set(map(table.find, config.types))
    if mixed := sorted(table.promoted & table.columns.keys() - declared):
        raise InputError(
            f"some files hold integers in {mixed[0]!r} and others floats. Save one type in every file, or "
            "declare one under types."
        )


def _opened(session: DuckDBSession, config: TableConfig) -> tuple[OpenTable, str]:
    named = [*(config.columns or ()), *config.declared, *config.hidden]
    _require_public_names(locate(config.source)[0], named, config)
    # The header is the row that holds the named columns. Only then is it known which others to read.
    table = _visible(session.open(config.source, config.reading, named, config.person), config)
    if not table.columns.keys() <= set(table.chosen):
        whole = session.open(config.source, config.reading, [*named, *table.columns], config.person)
        table = replace(whole, columns={name: whole.columns[name] for name in table.columns})
    return table, Files(config.source).content()


def _fetched(session: DuckDBSession, config: TableConfig) -> tuple[OpenTable, str]:
    with open_session([config.source]) as remote:
        table = _visible(remote.open(config.source, config.reading, person=config.person), config)
        values = list(remote.fetch(converted(table, table.columns)).values())
    rows = zip(*(column.tolist() for column in values), strict=True)
    # A sum, since a database returns rows in any order.
    total = sum(int.from_bytes(hashlib.sha256(ascii(row).encode()).digest()) for row in rows)
    typed = {name: (kind, v) for (name, kind), v in zip(table.columns.items(), values, strict=True)}
    return replace(table, query=session.upload(typed)), f"{total:x}"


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
