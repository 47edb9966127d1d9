"""Requests for one question take turns, so that the second replays or resumes and is not a second charge."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hushstat.ledger.store import explained


@contextmanager
def turn(ledger: Path, key: str) -> Iterator[None]:
    """Wait until no other thread or process holds `key`.

    The system frees a file lock when its holder dies, so there is no timeout and no process id to go stale.
    """
    from filelock import FileLock  # a replay takes no turn

    path = Path(f"{ledger}-turns") / key
    with ExitStack() as held:
        with explained("write to", "ledger", ledger):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            held.enter_context(FileLock(path, mode=0o600))
        try:
            yield
        finally:
            # While it is held: filelock makes whoever then locks the removed file start again.
            with suppress(OSError):  # a file left behind is harmless
                path.unlink()
