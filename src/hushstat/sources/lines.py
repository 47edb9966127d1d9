"""A count of a text file's lines, made without the engine, against which its reading is checked."""

import codecs
import gzip
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hushstat.sources.formats import compression_of
from hushstat.sources.text import open_text

_CHUNK_BYTES = 1 << 20


class Lines(NamedTuple):
    filled: int  # those that are not empty
    has_gaps: bool  # empty ones among them, where lines end in LF or CRLF
    has_quotes: bool


def count_lines(path: Path, skipped: int) -> Lines:
    """Below the `skipped` ones."""
    filled, feeds, has_quotes, last = 0, 0, False, b"\n"
    with (gzip.open if compression_of(path) else open)(path, "rb") as file:
        chunk = file.read(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
        while chunk:
            codes = np.frombuffer(chunk, np.uint8)
            ends = codes == ord("\n")
            feeds += int(np.count_nonzero(ends))
            if b"\r" in chunk:
                ends |= codes == ord("\r")
            filled += int(np.count_nonzero(ends[:-1] > ends[1:])) + (last[-1] in b"\r\n" and not ends[0])
            has_quotes = has_quotes or b'"' in chunk
            last, chunk = chunk, file.read(_CHUNK_BYTES)
    with open_text(path) as text:
        filled -= sum(bool(line.strip("\r\n")) for line in islice(text, skipped))
    feeds -= skipped + last.count(b"\n", len(last.rstrip(b"\r\n")))
    return Lines(filled, feeds >= filled > 0, has_quotes)
