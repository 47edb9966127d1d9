"""An embedded DuckDB that stays off the network, keeps to a memory cap and spills to a private folder."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

import duckdb

from hushstat.errors import EngineError
from hushstat.sources.resources import PrivateFolder, memory_cap, shared_engine

# Python, its libraries and DuckDB's own unaccounted memory take the rest.
_ENGINE_SHARE = 0.7
DUCKDB_SHARE = 0.8  # of the machine's or the container's memory, which DuckDB would take by itself
_BYTES_PER_THREAD = 125 * 10**6
_QUIET_SECONDS = 1.5
T = TypeVar("T")


class Engine:
    """A DuckDB, the folder that it spills into, and the bytes of memory that it may use."""

    def __init__(self) -> None:
        self._folder = PrivateFolder()
        self.database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,
                "temp_directory": str(self._folder.path / "spill"),
            }
        )
        ((threads, own_limit),) = self.database.execute(
            "SELECT current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
        self.memory = int(memory_cap(own_limit / DUCKDB_SHARE) * _ENGINE_SHARE)
        self.database.execute(f"SET memory_limit = '{self.memory}B'")
        self.database.execute(f"SET threads = {min(threads, self.memory // _BYTES_PER_THREAD)}")

    def close(self) -> None:
        self.database.close()
        self._folder.remove()


class Connection:
    """With tables of its own, and a private `folder` for copies of files."""

    def __init__(self) -> None:
        shared = shared_engine.get()
        self._engine, self._owns_engine = shared[0] if shared else Engine(), shared is None
        if shared == []:
            shared.append(self._engine)
        self._folder = PrivateFolder()
        self.folder = self._folder.path
        self._numbers = count()
        self.database = self._engine.database.cursor()
        self.database.execute("SET enable_progress_bar_print = false")  # it would go to standard output
        self._shows_progress = sys.stderr is not None and sys.stderr.isatty()
        self.database.execute(f"SET enable_progress_bar = {self._shows_progress}")

    def new_name(self) -> str:
        return f"hushstat_{next(self._numbers)}"

    def new_path(self) -> Path:
        return self.folder / self.new_name()

    def store(self, select: str, *parameters: str, retry: bool = True) -> str:
        """Runs a query into a temporary table, and names it. A stream of rows allows no `retry`."""
        name = self.new_name()
        create = partial(self.database.execute, f"CREATE TEMP TABLE {name} AS {select}", parameters)
        if retry:
            self.run(create)
        else:
            with self.working():
                create()
        return name

    def view(self, select: str) -> str:
        name = self.new_name()
        self.database.execute(f"CREATE TEMP VIEW {name} AS {select}")
        return name

    def register(self, frame: object) -> str:
        name = self.new_name()
        self.database.register(name, frame)
        return name

    def has_row(self, rows: str, condition: str) -> bool:
        select = f"SELECT 1 FROM {rows} WHERE {condition} LIMIT 1"
        return bool(self.run(lambda: self.database.execute(select).fetchall()))

    def run(self, work: Callable[[], T]) -> T:
        """DuckDB can spill in parts too large to read back. Held to less memory, it cuts them smaller."""
        with self.working():
            for part in (4, 16):
                with suppress(duckdb.OutOfMemoryException):
                    return work()
                self.database.execute(f"SET operator_memory_limit = '{self._engine.memory // part}B'")
            return work()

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
            raise EngineError(
                "The work does not fit in memory and the temporary folder. Set HUSHSTAT_MEMORY higher, "
                "such as 8GB, or TMPDIR to a larger disk."
            ) from None
        finally:
            done.set()
            if self._shows_progress:
                bar.join()

    def close(self) -> None:
        self.database.close()
        self._folder.remove()
        if self._owns_engine:
            self._engine.close()

    def _show_progress(self, done: threading.Event) -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            task = progress.add_task("Working", total=100)
            while not done.wait(0.1):
                progress.update(task, completed=max(self.database.query_progress(), 0))
