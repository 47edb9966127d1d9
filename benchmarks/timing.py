"""Whole processes, timed side by side."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process stands between and reports it.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Timing(NamedTuple):
    seconds: float
    cpu: float  # seconds of all cores together, without those of a server
    megabytes: float  # at the peak


def measure(command: Sequence[object], folder: Path, **settings: str) -> Timing:
    """The ledger is new, unless `settings` names one, so nothing is replayed."""
    with tempfile.TemporaryDirectory() as state:
        environment = os.environ | {"HUSHSTAT_LEDGER": f"{state}/ledger"} | settings
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed library has its bytecode
        watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
        done = subprocess.run(watched, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"A job failed:\n{done.stderr[-3000:]}")
    seconds, cpu, peak = map(float, done.stdout.split())
    return Timing(seconds, cpu, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def compare(
    title: str, commands: Mapping[str, Sequence[object]], folder: Path, runs: int, **settings: str
) -> dict[str, Timing]:
    """Takes turns, so that a drift in the machine's speed falls on all. Ratios are to the first command."""
    print(title, flush=True)
    rounds = [[measure(command, folder, **settings) for command in commands.values()] for _ in range(runs)]
    medians = [Timing(*map(statistics.median, zip(*one, strict=True))) for one in zip(*rounds, strict=True)]
    for name, (seconds, cpu, peak) in zip(commands, medians, strict=True):
        time_ratio, memory_ratio = seconds / medians[0].seconds, peak / medians[0].megabytes
        times = f"{seconds:8.2f} s{time_ratio:7.2f} x{cpu:8.2f} s of CPU"
        print(f"  {name:<32}{times}{peak:8.0f} MB{memory_ratio:6.1f} x", flush=True)
    return dict(zip(commands, medians, strict=True))


def target(name: str, found: float, *, least: float = 0, most: float = math.inf) -> None:
    wanted = f"at least {least:g}" if least else f"at most {most:g}"
    verdict = "met" if least <= found <= most else "MISSED"
    print(f"  Target: {name}: {found:.2f}, {wanted}: {verdict}", flush=True)
