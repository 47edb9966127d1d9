"""How busy the machine is with other work, found without touching a private row."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

_PROBE = 0.02  # seconds of each core, which is several of a scheduler's turns


def crowding(cores: int) -> int:
    """How many times longer work on this many cores takes now than on an idle machine."""
    with ThreadPoolExecutor(cores) as pool:
        return max(*map(round, pool.map(_stretch, [_PROBE] * cores)), 1)


def _stretch(seconds: float) -> float:
    start, used = time.monotonic(), time.thread_time()
    while time.thread_time() - used < seconds:
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2_000)  # work that lets Python's other threads run
    return (time.monotonic() - start) / (time.thread_time() - used)
