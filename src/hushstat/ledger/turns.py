"""Identical requests take turns, so that the second is a replay and not a second charge."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hushstat.ledger.store import explained


@contextmanager
def turn(ledger: Path, key: str) -> Iterator[None]:
    """Wait until no other thread or process holds `key`. A block that ends normally has stored the answer.

    The system frees a file lock when its holder dies, so there is no timeout and no process id to go stale.
    """
    from filelock import FileLock  # a replay takes no turn

    path = Path(f"{ledger}-turns") / key
    with ExitStack() as held:
        with explained("write to", "ledger", ledger):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            held.enter_context(FileLock(path, mode=0o600))
        yield
    # Removing a lock's file can let two in at once. That is harmless only now, when both would replay.
    with suppress(OSError):
        path.unlink()
