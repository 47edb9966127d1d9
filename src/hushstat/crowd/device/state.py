"""What a device has sent, on disk, so that it never randomises a reading twice or forgets what it spent."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hushstat.crowd.arrays import Ints
from hushstat.errors import LedgerError
from hushstat.ledger.store import open_store, state_folder

VERSION = 1
# One row holds all of a worker's reports to one campaign: a row for each report would be ten times slower.
SCHEMA = """
CREATE TABLE sent (
    worker TEXT NOT NULL,
    campaign TEXT NOT NULL,
    micro_epsilon INTEGER NOT NULL,
    entries BLOB NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (worker, campaign)
) WITHOUT ROWID;
CREATE TABLE tally (records INTEGER NOT NULL);
INSERT INTO tally VALUES (0)
"""
# SQLite does not notice every kind of damage, and a record that went missing would give its budget back. So
# records are counted, and a search also reads its two neighbours: a damaged name can only lead it there.
_AROUND_ONE_WORKER = """
SELECT * FROM sent WHERE worker = :worker
UNION ALL SELECT * FROM (SELECT * FROM sent WHERE worker < :worker ORDER BY worker DESC LIMIT 1)
UNION ALL SELECT * FROM (SELECT * FROM sent WHERE worker > :worker ORDER BY worker LIMIT 1)
"""
ENTRY = np.dtype([("key", "<i8"), ("value", "<f8"), ("column", "<u2")])
Entries = NDArray[np.void]
StatePath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class History:
    """For some workers: their entries in one campaign, and the millionths of epsilon spent on the others."""

    worker: Ints
    entries: Entries
    spent_elsewhere: list[int]


class State:
    """The file, locked against other writers."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path

    def history(self, workers: Sequence[str], campaign: str) -> History:
        positions = {worker: position for position, worker in enumerate(workers)}
        rows = self._db.cursor()
        rows.row_factory = None
        if rows.execute("SELECT records = (SELECT count(*) FROM sent) FROM tally").fetchall() != [(1,)]:
            raise self._damaged("records are missing")
        if len(workers) == 1:
            rows.execute(_AROUND_ONE_WORKER, {"worker": workers[0]})
        else:
            rows.execute("SELECT * FROM sent")
        spent, owners, blobs = [0] * len(workers), [], []
        for worker, other, cost, blob, checksum in rows:
            if not isinstance(blob, bytes) or _checksum(worker, other, cost, blob) != checksum:
                raise self._damaged("a record fails its checksum")
            if (position := positions.get(worker)) is None:
                continue
            if other == campaign:
                owners.append(position)
                blobs.append(blob)
            else:
                spent[position] += cost
        sizes = np.array([len(blob) // ENTRY.itemsize for blob in blobs], np.int64)
        return History(
            np.repeat(np.array(owners, np.int64), sizes), np.frombuffer(b"".join(blobs), ENTRY), spent
        )

    def save(self, workers: Sequence[str], campaign: str, each: int, worker: Ints, entries: Entries) -> None:
        """Replace the records of the workers in `worker`, which is sorted. Every entry costs `each`."""
        packed, size = entries.view(np.uint8).tobytes(), ENTRY.itemsize
        counts = np.bincount(worker)
        owners = np.flatnonzero(counts)
        spans = pairwise([0, *np.cumsum(counts[owners]).tolist()])

        def rows() -> Iterator[tuple[object, ...]]:
            for owner, (start, stop) in zip(owners.tolist(), spans, strict=True):
                row = workers[owner], campaign, each * (stop - start), packed[start * size : stop * size]
                yield *row, _checksum(*row)

        self._db.executemany("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?)", rows())
        self._db.execute("UPDATE tally SET records = (SELECT count(*) FROM sent)")

    def _damaged(self, cause: str) -> LedgerError:
        return LedgerError(
            f"The device state at {self._path} is damaged: {cause}. "
            "It was left as it is; restore it from a backup."
        )


def state_path(path: StatePath = None) -> Path:
    return state_folder() / "devices.sqlite" if path is None else Path(path).expanduser().absolute()


@contextmanager
def locked_state(path: StatePath) -> Iterator[State]:
    """All that the block saves is on disk when it ends, or none of it if it raises."""
    store = open_store(state_path(path), name="device state", version=VERSION, schema=SCHEMA)
    with store, store.write() as db:
        yield State(db, store.path)


def _checksum(worker: str, campaign: str, cost: int, entries: bytes) -> int:
    return zlib.crc32(entries, zlib.crc32(f"{worker} {campaign} {cost}".encode()))
