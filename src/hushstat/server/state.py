"""What the server keeps beside the ledger: workers, reports, analysts' answers and the owner's token."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from hushstat.errors import LedgerError
from hushstat.ledger.store import Store, explained, open_store, state_folder

VERSION = 4
# A worker's row is made by an invitation or by open enrolment, and has a key once a device has claimed it.
SCHEMA = """
CREATE TABLE workers (
    id INTEGER PRIMARY KEY, campaign TEXT NOT NULL, invitation_hash BLOB UNIQUE, key_hash BLOB,
    reports INTEGER NOT NULL DEFAULT 0, UNIQUE (campaign, key_hash));
CREATE TABLE reports (
    worker INTEGER NOT NULL REFERENCES workers, task TEXT NOT NULL, round TEXT NOT NULL,
    channel_column INTEGER NOT NULL, PRIMARY KEY (worker, task, round)) WITHOUT ROWID;
CREATE TABLE queries (
    id INTEGER PRIMARY KEY, analyst TEXT NOT NULL, release INTEGER NOT NULL, request TEXT NOT NULL);
CREATE INDEX queries_by_release ON queries (analyst, release)
"""
MIGRATIONS = {
    2: """
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, analyst TEXT NOT NULL, release INTEGER NOT NULL, spelling TEXT NOT NULL,
    request TEXT NOT NULL, payload BLOB NOT NULL, UNIQUE (analyst, release, spelling))
""",
    # A report may have several parts, and count in a period. It is kept as its text after the campaign's id.
    3: """
    CREATE TABLE reports_2 (
        worker INTEGER NOT NULL REFERENCES workers, task TEXT NOT NULL, round TEXT NOT NULL,
        parts TEXT NOT NULL, period INTEGER, PRIMARY KEY (worker, task, round)) WITHOUT ROWID;
    INSERT INTO reports_2 SELECT worker, task, round, printf(':%04d', channel_column), NULL FROM reports;
    DROP TABLE reports;
    ALTER TABLE reports_2 RENAME TO reports
    """,
    # The entry of the ledger's history that a request made.
    4: "ALTER TABLE queries ADD COLUMN question INTEGER",
}
_SHORTEST_TOKEN = 32


def open_state(path: Path | None = None) -> Store:
    path = path or state_folder() / "server.sqlite"
    return open_store(path, name="server state", version=VERSION, schema=SCHEMA, migrations=MIGRATIONS)


def hashed(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def owner_token_path() -> Path:
    return state_folder() / "owner-token"


def owner_token() -> str:
    """Whoever can read the ledger's folder is the owner, so the token is kept there and never printed."""
    path = owner_token_path()
    with explained("open", "owner's token", path):
        with (
            suppress(FileExistsError),
            open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file,
        ):
            print(f"hush_owner_{os.urandom(32).hex()}", file=file)
        token = path.read_text(errors="replace").strip()
    if len(token) < _SHORTEST_TOKEN:
        raise LedgerError(f"The owner's token at {path} is too short. Remove the file to get a new one.")
    return token
