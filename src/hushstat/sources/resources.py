"""The memory and the disk that an engine on this machine may use."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from hushstat.errors import InputError

if TYPE_CHECKING:
    from hushstat.sources.connection import Engine

_LEAST_DEFAULT, _MACHINE_SHARE = 10**9, 0.25
_UNITS = {"m": 10**6, "g": 10**9, "t": 10**12, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_LEAST_MEMORY = 250 * 10**6


class PrivateFolder:
    """Only its owner can enter it. It goes on `remove()`, or else with this object or the process."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="hushstat-"))
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's folder alone
        shutil.rmtree(folder, ignore_errors=True)


# Inside `one_engine`, a list that holds the engine once a connection has started it.
shared_engine: ContextVar[list["Engine"] | None] = ContextVar("shared_engine", default=None)


@contextmanager
def one_engine() -> Iterator[None]:
    """Connections made in here share one DuckDB, which is slow to start."""
    started: list[Engine] = []
    token = shared_engine.set(started)
    try:
        yield
    finally:
        shared_engine.reset(token)
        for engine in started:
            engine.close()


def memory_cap(machine: float = 0) -> float:
    """In bytes. Unless the user sets it, it is a share of the `machine`'s memory, where that is known."""
    if not (setting := os.environ.get("HUSHSTAT_MEMORY")):
        return max(_MACHINE_SHARE * machine, _LEAST_DEFAULT)
    parts = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) *([mgt]i?)b?", setting.strip().lower())
    if not parts or (cap := float(parts[1]) * _UNITS[parts[2]]) < _LEAST_MEMORY:
        raise InputError(f"HUSHSTAT_MEMORY must be a size of at least 250MB, such as 4GB, not {setting!r}.")
    return cap
