"""Identical requests take turns, so that the second is a replay and not a second charge."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hushstat.ledger.store import explained


@contextmanager
def turn(ledger: Path, key: str) -> Iterator[None]:
    """Wait until no other thread or process holds `key`.

    The system frees a file lock when its holder dies, so there is no timeout and no process id to go stale.
    """
    path = Path(f"{ledger}-turns") / key
    with explained("write to", "ledger", ledger):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        descriptor = _locked(path)
    try:
        yield
    finally:
        with suppress(OSError):  # a file left behind is harmless
            path.unlink()
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if a forked child shares it
        os.close(descriptor)


def _locked(path: Path) -> int:
    while True:
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            with suppress(FileNotFoundError):  # the last holder removed the file that we waited on
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)
