"""An embedded DuckDB that stays off the network, keeps to a memory cap and spills only to a private folder."""

import os
import re
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import duckdb

from hushstat.errors import InputError

_DEFAULT_MEMORY = "1GB"
_UNITS = {"m": 10**6, "g": 10**9, "t": 10**12, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_LEAST_MEMORY = 250 * 10**6
# Python, its libraries and DuckDB's own unaccounted memory take the rest.
_ENGINE_SHARE = 0.7
_BYTES_PER_THREAD = 125 * 10**6
_QUIET_SECONDS = 1.5


class Connection:
    def __init__(self) -> None:
        memory = int(_memory_cap() * _ENGINE_SHARE)
        self.folder = Path(tempfile.mkdtemp(prefix="hushstat-"))  # mode 0700
        self._remove_folder = weakref.finalize(self, _remove, self.folder, os.getpid())
        self._numbers = count()
        self.database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,
                "temp_directory": str(self.folder / "spill"),
                "memory_limit": f"{memory}B",
            }
        )
        self.database.execute("SET enable_progress_bar_print = false")  # it would go to standard output
        ((threads,),) = self.database.execute("SELECT current_setting('threads')").fetchall()
        self.database.execute(f"SET threads = {min(threads, memory // _BYTES_PER_THREAD)}")
        self._shows_progress = sys.stderr is not None and sys.stderr.isatty()
        self.database.execute(f"SET enable_progress_bar = {self._shows_progress}")

    def new_name(self) -> str:
        return f"hushstat_{next(self._numbers)}"

    def store(self, select: str, *parameters: str) -> str:
        """Runs a query into a temporary table, and names it."""
        name = self.new_name()
        with self.working():
            self.database.execute(f"CREATE TEMP TABLE {name} AS {select}", parameters)
        return name

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around whatever may take long or run out of room."""
        done = threading.Event()
        bar = threading.Thread(target=self._show_progress, args=(done,), daemon=True)
        if self._shows_progress:
            bar.start()
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise InputError(
                "The work does not fit in memory and the temporary folder. Set HUSHSTAT_MEMORY higher, "
                "such as 8GB, or TMPDIR to a larger disk."
            ) from None
        finally:
            done.set()
            if self._shows_progress:
                bar.join()

    def close(self) -> None:
        self.database.close()
        self._remove_folder()

    def _show_progress(self, done: threading.Event) -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            task = progress.add_task("Working", total=100)
            while not done.wait(0.1):
                progress.update(task, completed=max(self.database.query_progress(), 0))


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's folder alone
        shutil.rmtree(folder, ignore_errors=True)


def _memory_cap() -> float:
    setting = os.environ.get("HUSHSTAT_MEMORY") or _DEFAULT_MEMORY
    parts = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) *([mgt]i?)b?", setting.strip().lower())
    if not parts or (cap := float(parts[1]) * _UNITS[parts[2]]) < _LEAST_MEMORY:
        raise InputError(f"HUSHSTAT_MEMORY must be a size of at least 250MB, such as 4GB, not {setting!r}.")
    return cap
