"""A process for the work that reads no private row, which is stopped if it takes long or grows large.

Checking a query and showing its result say nothing new by their time or their failures. But they are free,
others wait for them, and an analyst can make them take any time or memory. Only a process can be stopped
at any point.
"""

import atexit
import faulthandler
import importlib
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import psutil

from hushstat.errors import InputError, LedgerError
from hushstat.server.engine import query_memory
from hushstat.server.replies import Refusal

T = TypeVar("T")
_LOOK_EVERY = 0.01  # seconds, at its memory
_COPIES = 4  # of its task, which it may make besides the memory that a query may use
_MOST_AT_REST = 400e6  # bytes, above which it is replaced after a task


class Worker:
    """Holds no state and no private row. It is started again when it is needed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def run(self, seconds: float, function: Callable[..., T], *arguments: object) -> T:
        task = pickle.dumps((seconds, function, arguments))
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert self._process.stdin and self._process.stdout
            try:
                watched = psutil.Process(self._process.pid)
                with _growing_at_most(query_memory() + _COPIES * len(task), watched):
                    self._process.stdin.write(task)
                    self._process.stdin.flush()
                    value, error = pickle.load(self._process.stdout)
                if watched.memory_info().rss > _MOST_AT_REST:
                    self._stop()
            except (EOFError, OSError, pickle.UnpicklingError, psutil.Error):
                self._stop()
                raise InputError(
                    f"Checking this query or showing its result takes over {seconds:g} s, or too much "
                    "memory. Use fewer groups, joins, windows and functions."
                ) from None
        if error:
            raise error
        return cast(T, value)

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


WORKER = Worker()


@contextmanager
def _growing_at_most(size: float, process: psutil.Process) -> Iterator[None]:
    """Watched from outside, since few systems let a process limit the memory that it really uses."""
    most, is_done = process.memory_info().rss + size, threading.Event()

    def watch() -> None:
        with suppress(psutil.Error):
            while not is_done.wait(_LOOK_EVERY):
                if process.memory_info().rss > most:
                    process.kill()

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        is_done.set()
        watcher.join()


def import_all() -> None:
    """Parts of these packages are imported when they are first used, which no time limit allows for."""
    for package in map(importlib.import_module, ("hushstat.measure", "hushstat.estimate")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def work() -> None:
    """The worker's side. It ends with the server, or by its own watchdog, which needs no turn of Python's."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C the query in hand is still answered
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    import_all()
    for name in ("free_work", "readings"):
        importlib.import_module(f"hushstat.server.{name}")
    with open(os.devnull, "w") as nowhere, suppress(EOFError, BrokenPipeError):
        while True:
            seconds, function, arguments = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(seconds, file=nowhere, exit=True)
            reply: tuple[Any, Exception | None]
            try:
                reply = function(*arguments), None
            except (InputError, LedgerError, Refusal) as error:
                reply = None, error
            except Exception:
                reply = None, RuntimeError(traceback.format_exc())
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(reply, replies)
            replies.flush()
            del arguments, reply
