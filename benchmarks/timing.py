"""Whole processes, timed side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between and reports it.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(command: Sequence[object], folder: Path, **settings: str) -> tuple[float, float]:
    """Seconds and peak megabytes. The ledger is new, unless `settings` names one, so nothing is replayed."""
    with tempfile.TemporaryDirectory() as state:
        environment = os.environ | {"HUSHSTAT_LEDGER": f"{state}/ledger"} | settings
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed library has its bytecode
        watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
        done = subprocess.run(watched, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"A job failed:\n{done.stderr[-3000:]}")
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def compare(
    title: str, commands: Mapping[str, Sequence[object]], folder: Path, runs: int, **settings: str
) -> None:
    """Takes turns, so that a drift in the machine's speed falls on all. Ratios are to the first command."""
    print(title, flush=True)
    rounds = [[measure(command, folder, **settings) for command in commands.values()] for _ in range(runs)]
    medians = [[*map(statistics.median, zip(*one, strict=True))] for one in zip(*rounds, strict=True)]
    for name, (seconds, peak) in zip(commands, medians, strict=True):
        time_ratio, memory_ratio = seconds / medians[0][0], peak / medians[0][1]
        print(
            f"  {name:<28}{seconds:8.2f} s{time_ratio:7.2f} x{peak:8.0f} MB{memory_ratio:6.1f} x", flush=True
        )
