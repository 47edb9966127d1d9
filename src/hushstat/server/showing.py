"""From a paid result to the table that an analyst asked for, in a process that is stopped if it takes long.

This work reads only noisy measurements, so its time and its failures say nothing new. But it is free, others
wait for it, and SQL over a result can take any time. Only a process can be stopped wherever it stands.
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
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from hushstat.errors import InputError
from hushstat.releases.answering import as_asked
from hushstat.releases.job import Job
from hushstat.releases.result import Result
from hushstat.result_table import ResultTable

MAX_TABLE_BYTES = 64 << 20
_CELL_BYTES = 8
T = TypeVar("T")


def shown_within_limit(job: Job, result: Result) -> tuple[Result, ResultTable]:
    result, table = as_asked(job, result)
    lists = (cells for cells in table.columns.values() if isinstance(cells, list))
    text = sum(len(cell) for cells in lists for cell in cells if isinstance(cell, str))
    if text + _CELL_BYTES * len(table) * len(table.columns) > MAX_TABLE_BYTES:
        raise InputError(f"The answer would have over {MAX_TABLE_BYTES >> 20} MiB. Add a LIMIT.")
    return result, table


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
                self._process.stdin.write(task)
                self._process.stdin.flush()
                value, error = pickle.load(self._process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                self._stop()
                raise InputError(
                    f"The work on this query's result takes over {seconds:g} s, or too much memory. Use "
                    "fewer joins, windows and functions on the result."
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
    with open(os.devnull, "w") as nowhere, suppress(EOFError, BrokenPipeError):
        while True:
            seconds, function, arguments = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(seconds, file=nowhere, exit=True)
            reply: tuple[Any, Exception | None]
            try:
                reply = function(*arguments), None
            except InputError as error:
                reply = None, error
            except Exception:
                reply = None, RuntimeError(traceback.format_exc())
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(reply, replies)
            replies.flush()
