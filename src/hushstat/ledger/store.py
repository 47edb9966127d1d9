"""Private, durable, versioned SQLite files. One that cannot be trusted is refused, never reset."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from weakref import WeakSet

from hushstat.errors import LedgerError
from hushstat.ledger.formats import Formats, Migration

LOCK_WAIT_SECONDS = 60
_KEEP = "It was left as it is; restore it from a backup."


def ledger_path() -> Path:
    if named := os.environ.get("HUSHSTAT_LEDGER"):
        return Path(named).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("hushstat", appauthor=False) / "ledger.sqlite"


def state_folder() -> Path:
    """Where other state lives: beside the ledger, so that HUSHSTAT_LEDGER moves all of it."""
    return ledger_path().parent


class Store:
    """An open file. Threads may share it and take turns, and it may be carried across a fork."""

    def __init__(self, path: Path, name: str, formats: Formats, created: bool) -> None:
        self.path, self.name, self.formats, self.created = path, name, formats, created
        self._turn = threading.RLock()
        self._db: sqlite3.Connection | None = None
        with _registry_turn:
            _stores.add(self)

    def read(self) -> AbstractContextManager[sqlite3.Connection]:
        """A consistent view, which does not block writers."""
        return self._transaction("BEGIN", "read")

    def write(self) -> AbstractContextManager[sqlite3.Connection]:
        """One writer at a time. All of the block is on disk when it ends, or none of it if it raises."""
        return self._transaction("BEGIN IMMEDIATE", "write to")

    def close(self) -> None:
        with self._turn:
            if self._db is not None:
                self._db.close()
                self._db = None

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def trial(self) -> Iterator[sqlite3.Connection]:
        """As `write`, but nothing is kept."""
        with self.write() as db:
            yield db
            db.rollback()

    @contextmanager
    def _transaction(self, begin: str, verb: str) -> Iterator[sqlite3.Connection]:
        with self._turn, explained(verb, self.name, self.path):
            db = self._connection()
            db.execute(begin)
            try:
                self._format(db)  # a newer hushstat may have upgraded the file since it was opened
                yield db
                db.commit()
            finally:
                db.rollback()

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self._db = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw",
                uri=True,
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self._db.row_factory = sqlite3.Row
            try:
                self._check(self._db)
            except UnicodeDecodeError as error:  # SQLite's own complaint quoted the damaged bytes
                self.close()
                raise sqlite3.DatabaseError("malformed database schema") from error
            except BaseException:
                self.close()
                raise
        return self._db

    def _check(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain sync leaves the data in the drive's cache
        if db.execute("PRAGMA page_count").fetchone()[0] == 0:
            raise LedgerError(f"The {self.name} at {self.path} has been emptied. {_KEEP}")
        if db.execute("PRAGMA application_id").fetchone()[0] != _application_id(self.name):
            raise LedgerError(f"{self.path} is not a hushstat {self.name}. Name another file.")
        db.execute("BEGIN" if self._format(db) == self.formats.newest else "BEGIN IMMEDIATE")
        found = self._format(db)  # again, since another process may have migrated it meanwhile
        self.formats.require_tables(db, found)
        if found < self.formats.newest:
            self.formats.upgrade(db, found, self.formats.newest)
        db.commit()
        db.execute("PRAGMA foreign_keys = ON")  # only now, so that a migration may rebuild a table

    def _format(self, db: sqlite3.Connection) -> int:
        newest, what = self.formats.newest, f"The {self.name} at {self.path}"
        found: int = db.execute("PRAGMA user_version").fetchone()[0]
        if found > newest:
            raise LedgerError(f"{what} has format {found}, newer than format {newest}. Upgrade hushstat.")
        if found < 1:
            raise LedgerError(f"{what} has the unknown format {found}. {_KEEP}")
        return found


_stores: WeakSet[Store] = WeakSet()
_registry_turn = threading.RLock()
_paused: list[Store] = []


def _pause_for_fork() -> None:
    """A child that inherits a connection believes it holds locks that it does not, and can lose writes."""
    _registry_turn.acquire()
    for store in list(_stores):
        store._turn.acquire()
        _paused.append(store)
        store.close()


def _resume_after_fork() -> None:
    while _paused:
        _paused.pop()._turn.release()
    _registry_turn.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=_pause_for_fork, after_in_parent=_resume_after_fork, after_in_child=_resume_after_fork
    )


def open_store(
    path: str | os.PathLike[str],
    *,
    name: str,
    version: int,
    schema: str,
    migrations: Mapping[int, Migration] | None = None,
    page_size: int = 4096,
) -> Store:
    """Open the file in format `version`, creating it if there is none and migrating it if it is older.

    `name` says what it holds ("ledger"). It appears in messages and is stamped on the file for good.
    `schema` makes format 1 and never changes; `migrations[n]` turns format n - 1 into format n.
    """
    formats = Formats(version, schema, migrations or {})
    path = Path(path).expanduser().absolute()
    with explained("open", name, path):
        path = Path(os.path.realpath(path))
        created = not path.exists() and _create(path, name, formats, page_size)
        store = Store(path, name, formats, created)
        with store._turn:
            store._connection()
    return store


def _create(path: Path, name: str, formats: Formats, page_size: int) -> bool:
    """Build the file aside and link it into place: of racing creators one wins, and none sees half a file."""
    log = Path(f"{path}-wal")
    if log.exists() and not path.exists():  # SQLite would replay the old log into the new file
        raise LedgerError(f"The {name} at {path} is gone but {log.name} remains. Restore one or remove both.")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    draft.touch(mode=0o600, exist_ok=False)  # SQLite gives its side files the same mode
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute(f"PRAGMA page_size = {page_size}")
            db.execute("PRAGMA journal_mode = MEMORY")  # a draft that fails is thrown away
            db.executescript(f"PRAGMA fullfsync = ON; BEGIN; PRAGMA application_id = {_application_id(name)}")
            formats.upgrade(db, 0, formats.newest)
            db.commit()
            db.execute("PRAGMA journal_mode = WAL")
        os.link(draft, path)
    except FileExistsError:
        return False
    finally:
        draft.unlink()
    if os.name == "posix":  # Windows cannot open a folder to sync it
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return True


def _application_id(name: str) -> int:
    return zlib.crc32(f"hushstat {name}".encode()) >> 1


@contextmanager
def explained(verb: str, name: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # about the caller's statement, not the file
    except (sqlite3.OperationalError, OSError) as error:
        raise LedgerError(
            f"Cannot {verb} the {name} at {path}: {error}. "
            "Check that the disk has space and that the file and its folder are writable."
        ) from error
    except sqlite3.DatabaseError as error:
        raise LedgerError(f"The {name} at {path} is damaged: {error}. {_KEEP}") from error
