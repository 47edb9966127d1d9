"""The ledger's stored format."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from fractions import Fraction
from sqlite3 import Connection

from hushstat.errors import InputError, LedgerError
from hushstat.ledger.balance import Balance
from hushstat.privacy.cost import Cost
from hushstat.sources.identity import footprint, likenesses

VERSION = 3
SCHEMA = """
CREATE TABLE budgets (
    name TEXT PRIMARY KEY, balance BLOB NOT NULL, releases INTEGER NOT NULL DEFAULT 0);
CREATE TABLE sources (
    name TEXT PRIMARY KEY, budget TEXT NOT NULL REFERENCES budgets);
CREATE TABLE analysts (
    name TEXT PRIMARY KEY, budget TEXT NOT NULL REFERENCES budgets, token_hash BLOB NOT NULL UNIQUE,
    created TEXT NOT NULL, revoked TEXT, balance BLOB NOT NULL);
CREATE TABLE charges (
    id INTEGER PRIMARY KEY AUTOINCREMENT, budget TEXT NOT NULL REFERENCES budgets, created TEXT NOT NULL,
    epsilon TEXT NOT NULL, delta TEXT NOT NULL, description TEXT NOT NULL, balance_after BLOB NOT NULL,
    analyst TEXT REFERENCES analysts);
CREATE INDEX charges_by_budget ON charges (budget);
CREATE TABLE results (
    id INTEGER PRIMARY KEY REFERENCES charges, replay_key TEXT UNIQUE, payload BLOB NOT NULL);
CREATE TABLE questions (
    analyst TEXT NOT NULL REFERENCES analysts, charge INTEGER NOT NULL REFERENCES charges,
    asked TEXT NOT NULL, replayed INTEGER NOT NULL);
CREATE INDEX questions_by_analyst ON questions (analyst);
CREATE TABLE versions (
    name TEXT NOT NULL, version TEXT NOT NULL, fingerprint TEXT NOT NULL, PRIMARY KEY (name, version))
"""
_TO_FORMAT_2 = """
ALTER TABLE budgets ADD COLUMN per TEXT;
ALTER TABLE budgets ADD COLUMN overall BLOB;
ALTER TABLE charges ADD COLUMN periods BLOB;
ALTER TABLE charges ADD COLUMN resume_key TEXT;
CREATE INDEX charges_to_resume ON charges (resume_key) WHERE resume_key IS NOT NULL;
CREATE TABLE period_balances (
    kind TEXT NOT NULL, name TEXT NOT NULL, period TEXT NOT NULL, balance BLOB NOT NULL,
    PRIMARY KEY (kind, name, period)) WITHOUT ROWID;
CREATE TABLE datings (
    budget TEXT NOT NULL REFERENCES budgets, source TEXT NOT NULL, dating TEXT NOT NULL,
    PRIMARY KEY (budget, source));
CREATE TABLE places (
    place TEXT NOT NULL, source TEXT NOT NULL REFERENCES sources, PRIMARY KEY (place, source)) WITHOUT ROWID
"""


def _to_format_2(db: Connection) -> None:
    """Adds periods, charges that can be resumed, and the places of sources as they are now."""
    for statement in _TO_FORMAT_2.split(";"):
        db.execute(statement)
    for (source,) in db.execute("SELECT name FROM sources").fetchall():
        places = footprint(source) | likenesses(source)
        db.executemany("INSERT INTO places VALUES (?, ?)", [(place, source) for place in places])


def _to_format_3(db: Connection) -> None:
    """Adds the columns of the tables that have been paid for."""
    db.execute(
        "CREATE TABLE layouts (source TEXT NOT NULL, budget TEXT NOT NULL, columns TEXT NOT NULL, "
        "person TEXT NOT NULL, PRIMARY KEY (source, budget, columns, person)) WITHOUT ROWID"
    )


MIGRATIONS = {2: _to_format_2, 3: _to_format_3}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def check_name(name: str, of: str) -> None:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise InputError(
            f"The name of {of} has 1 to 64 letters, digits and . _ - @, and starts with a letter or digit; "
            f"got {name!r:.80}."
        )


def damaged(symptom: str) -> LedgerError:
    return LedgerError(f"The ledger is damaged: {symptom}. It was left as it is; restore it from a backup.")


@contextmanager
def reading_record() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ZeroDivisionError) as error:
        raise damaged("a record cannot be read") from error


def sealed(content: bytes) -> bytes:
    """With a checksum: SQLite notices damage to its own structure, but not a changed digit in a value."""
    return zlib.crc32(content).to_bytes(4) + content


def unsealed(stored: bytes) -> bytes:
    if not isinstance(stored, bytes) or zlib.crc32(content := stored[4:]).to_bytes(4) != stored[:4]:
        raise damaged("a record fails its checksum")
    return content


def encode_balance(balance: Balance) -> bytes:
    limits = (balance.total.epsilon, balance.total.delta, balance.limit, balance.delta_limit)
    return sealed(
        " ".join(map(str, (balance.accounting, *limits, balance.used, balance.delta_used))).encode()
    )


def decode_balance(stored: bytes) -> Balance:
    accounting, *amounts = unsealed(stored).decode().split()
    epsilon, delta, *rest = map(Fraction, amounts)
    return Balance("zcdp" if accounting == "zcdp" else "sum", Cost(epsilon, delta), *rest)
