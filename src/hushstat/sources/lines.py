"""A look at a text file's lines, made without the engine, against which its reading is checked."""

import codecs
import gzip
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hushstat.sources.formats import compression_of
from hushstat.sources.header import Header
from hushstat.sources.text import open_text

_CHUNK_BYTES = 1 << 20
_OVERLAP = 4  # bytes, so that nothing sought is parted between two chunks


class Lines(NamedTuple):
    filled: int  # how many are not empty
    has_quotes: bool
    may_mislead: bool  # whether the engine could misread them, so that it needs a tidied copy
    has_backslash_quote: bool


def lines_below(path: Path, header: Header) -> Lines:
    with open_text(path) as text:
        above = len("".join(islice(text, header.lines)).encode())
    filled, window = 0, b"\n"
    has_quotes = may_mislead = has_backslash_quote = False
    with (gzip.open if compression_of(path) else open)(path, "rb") as file:
        file.seek(above + len(codecs.BOM_UTF8) * (file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8))
        while chunk := file.read(_CHUNK_BYTES):
            window = window[-_OVERLAP:] + chunk
            codes = np.frombuffer(window, np.uint8)[-len(chunk) - 1 :]
            ends = codes == ord("\n")
            if b"\r" in window:
                ends |= codes == ord("\r")
            filled += int(np.count_nonzero(ends[:-1] > ends[1:]))
            has_quotes = has_quotes or b'"' in chunk
            may_mislead = may_mislead or _may_mislead(window, header, has_quotes)
            has_backslash_quote |= has_quotes and b"\\" in window and b'\\"' in window
    return Lines(filled, has_quotes, may_mislead, has_backslash_quote)


def _may_mislead(text: bytes, header: Header, has_quotes: bool) -> bool:
    # Where two of its buffers meet at an empty line, the engine takes the LF for a part of the next cell.
    if header.line_end == "\r\n" and b"\n\r\n" in text.rstrip(b"\r\n"):
        return True
    # It sees no opening quote after two spaces, a tab or a byte-order mark, and would split that cell.
    hiding = [b"  ", codecs.BOM_UTF8, *([] if header.separator == "\t" else [b"\t", b"\t "])]
    return has_quotes and any(space[:1] in text and space + b'"' in text for space in hiding)
