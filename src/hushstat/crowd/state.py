"""What a device has sent, kept on disk so that it never randomises a reading twice or forgets what it spent."""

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

from hushstat.budget.store import open_store, state_folder
from hushstat.crowd.arrays import Ints
from hushstat.errors import LedgerError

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
) WITHOUT ROWID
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
        if len(workers) == 1:
            rows.execute("SELECT * FROM sent WHERE worker = ?", tuple(workers))
        else:
            rows.execute("SELECT * FROM sent")
        spent, owners, blobs = [0] * len(workers), [], []
        for worker, other, cost, blob, checksum in rows:
            if not isinstance(blob, bytes) or _checksum(worker, other, cost, blob) != checksum:
                raise LedgerError(
                    f"The device state at {self._path} is damaged: a record fails its checksum. "
                    "It was left as it is; restore it from a backup."
                )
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
        """Replace the records of the workers that appear in `worker`. Every entry costs `each`."""
        order = np.argsort(worker, kind="stable")
        packed, size = entries.take(order).tobytes(), ENTRY.itemsize
        counts = np.bincount(worker)
        owners = np.flatnonzero(counts)
        spans = pairwise([0, *np.cumsum(counts[owners]).tolist()])

        def rows() -> Iterator[tuple[object, ...]]:
            for owner, (start, stop) in zip(owners.tolist(), spans, strict=True):
                row = workers[owner], campaign, each * (stop - start), packed[start * size : stop * size]
                yield *row, _checksum(*row)

        self._db.executemany("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?)", rows())


def state_path(path: StatePath = None) -> Path:
    return state_folder() / "devices.sqlite" if path is None else Path(path).expanduser().absolute()


@contextmanager
def locked_state(path: StatePath) -> Iterator[State]:
    """All that the block saves is on disk when it ends, or none of it if it raises."""
    with open_store(state_path(path), name="device state", version=VERSION, schema=SCHEMA) as store:
        with store.write() as db:
            yield State(db, store.path)


def _checksum(worker: str, campaign: str, cost: int, entries: bytes) -> int:
    return zlib.crc32(entries, zlib.crc32(f"{worker} {campaign} {cost}".encode()))
