"""What a device has sent, on disk, so that it never randomises a reading twice or forgets what it spent."""

import os
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushstat.crowd import clock
from hushstat.crowd.arrays import Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.readings import refuses_changes
from hushstat.errors import LedgerError
from hushstat.ledger.store import open_store, state_folder
from hushstat.records import record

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
_ROWS_IN_A_STATEMENT = 199  # twice as fast as one by one, and within the 999 parameters of any SQLite
_PAGE_SIZE = 16384  # many workers are saved a third faster than with SQLite's own
_KEY_VERSION, _KEY_SCHEMA = 1, "CREATE TABLE secret (only_row INTEGER PRIMARY KEY, value BLOB NOT NULL)"
Entries = NDArray[np.void]
StatePath = str | os.PathLike[str] | None


class Period(NamedTuple):
    """In days since 1970. A lasting campaign has a record for each, under "FINGERPRINT FIRST AFTER"."""

    first: int
    after: int


FOREVER = Period(-(2**31), 2**31)


def entry_type(campaign: Campaign) -> np.dtype[np.void]:
    """How one report is stored. Clear values are kept only where a change in them must be noticed."""
    parts, measures = len(campaign.text.sizes), campaign.text.measures
    fields: list[Any] = [("key", "<i8"), ("values", "<f8", (measures if refuses_changes(campaign) else 0,))]
    fields.append(("columns", "<i2" if max(campaign.text.sizes) < 2**15 else "<i4", (parts,)))
    return np.dtype(fields + [("serial", "<u4")] * bool(campaign.location))


def opaque(entries: Entries) -> Entries:
    """The same memory without fields, which NumPy moves several times as fast."""
    return entries.view(f"V{entries.itemsize}")


@record
class History:
    """For some workers: their entries in one campaign, and the millionths of epsilon spent on the others."""

    worker: Ints
    first_day: Ints  # of each entry's period
    entries: Entries
    for_ever: Ints  # by worker, on campaigns that never renew
    renewing: dict[str, list[tuple[int, ...]]]  # by campaign: worker, first day, day after, cost

    def positions(self, periods: Sequence[Period], worker: Ints, period: Ints) -> Ints:
        """Where each entry's worker and period stand among those given, which are sorted, or else -1."""
        if not len(worker) or not len(self.worker):
            return np.full(len(self.worker), -1)
        given = (worker << 32) + np.array([each.first for each in periods])[period]
        own = (self.worker << 32) + self.first_day
        nearest = np.searchsorted(given, own).clip(max=len(given) - 1)
        return np.where(given[nearest] == own, nearest, -1)

    def spent_elsewhere(self, periods: Sequence[Period], worker: Ints, period: Ints) -> Ints:
        """Of another lasting campaign, the dearest period that shares a day with the given one counts.

        What never renews is spent from today on, so periods that are over do not count against it.
        """
        totals, today = self.for_ever[worker], int(clock.now() // clock.DAY)
        periods = [each._replace(first=today) if each == FOREVER else each for each in periods]
        for records in self.renewing.values():
            owner, first, after, cost = np.array(records).T
            for position, each in enumerate(periods):
                dearest, sharing = np.zeros_like(self.for_ever), (first < each.after) & (after > each.first)
                np.maximum.at(dearest, owner[sharing], cost[sharing])
                totals[period == position] += dearest[worker[period == position]]
        return totals


class State:
    """The file, locked against other writers."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path

    def history(self, workers: Sequence[str], campaign: Campaign) -> History:
        own, for_ever, renewing = [], np.zeros(len(workers), np.int64), defaultdict(list)
        for position, name, cost, blob in self._records(workers):
            fingerprint, *days = name.split()
            if fingerprint == campaign.fingerprint:
                own.append((position, int(days[0]) if days else FOREVER.first, blob))
            elif days:
                renewing[fingerprint].append((position, *map(int, days), cost))
            else:
                for_ever[position] += cost
        (owners, firsts, blobs), entry = zip(*own, strict=True) if own else ((), (), ()), entry_type(campaign)
        sizes = np.array([len(blob) // entry.itemsize for blob in blobs], np.int64)
        worker, first_day = (np.array(each, np.int64).repeat(sizes) for each in (owners, firsts))
        return History(worker, first_day, np.frombuffer(b"".join(blobs), entry), for_ever, renewing)

    def spent(self, worker: str) -> int:
        """In millionths of epsilon, over all campaigns and periods."""
        return sum(cost for _, _, cost, _ in self._records([worker]))

    def save(
        self, campaign: Campaign, workers: list[str], periods: list[Period], counts: Ints, entries: Entries
    ) -> None:
        """Replace one record for each worker and period, with the next so many entries."""
        packed = bytearray(entries.data)  # sqlite3 binds this faster than bytes
        ends = (np.cumsum(counts) * entries.itemsize).tolist()
        names = {each: f"{campaign.fingerprint} {each.first} {each.after}" for each in set(periods)}
        names[FOREVER] = campaign.fingerprint
        fields = (
            workers,
            [names[period] for period in periods],
            (counts * campaign.micro_epsilon).tolist(),
        )
        # One at a time, so that each is checksummed and copied while it is in the processor's cache.
        blobs, again = tee(packed[start:stop] for start, stop in pairwise([0, *ends]))
        rows = zip(*fields, blobs, map(_checksum, *fields, again), strict=True)
        while some := list(chain.from_iterable(islice(rows, _ROWS_IN_A_STATEMENT))):
            marks = ", ".join(["(?, ?, ?, ?, ?)"] * (len(some) // 5))
            self._db.execute(f"INSERT OR REPLACE INTO sent VALUES {marks}", some)
        self._db.execute("UPDATE tally SET records = (SELECT count(*) FROM sent)")

    def _records(self, workers: Sequence[str]) -> Iterator[tuple[int, str, int, bytes]]:
        """Those of these workers, each with the worker's position."""
        rows = self._db.cursor()
        rows.row_factory = None
        tallies = rows.execute("SELECT records, (SELECT count(*) FROM sent) FROM tally").fetchall()
        if len(tallies) != 1 or tallies[0][0] != tallies[0][1]:
            raise self._damaged("records are missing")
        if not tallies[0][0]:
            return
        positions = {worker: position for position, worker in enumerate(workers)}
        if len(workers) == 1:
            rows.execute(_AROUND_ONE_WORKER, {"worker": workers[0]})
        else:
            rows.execute("SELECT * FROM sent")
        for worker, name, cost, blob, checksum in rows:
            if not isinstance(blob, bytes) or _checksum(worker, name, cost, blob) != checksum:
                raise self._damaged("a record fails its checksum")
            if (position := positions.get(worker)) is not None:
                yield position, name, cost, blob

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
    store = open_store(
        state_path(path), name="device state", version=VERSION, schema=SCHEMA, page_size=_PAGE_SIZE
    )
    with store, store.write() as db:
        yield State(db, store.path)


def device_secret(state: Path) -> bytes:
    """Random bytes that are made once and never leave the device."""
    store = open_store(f"{state}.key", name="device key", version=_KEY_VERSION, schema=_KEY_SCHEMA)
    with store, store.write() as db:
        db.execute("INSERT OR IGNORE INTO secret VALUES (1, ?)", (os.urandom(32),))
        return bytes(db.execute("SELECT value FROM secret").fetchone()[0])


def _checksum(worker: str, campaign: str, cost: int, entries: bytes | bytearray) -> int:
    return zlib.crc32(entries, zlib.crc32(f"{worker} {campaign} {cost}".encode()))
