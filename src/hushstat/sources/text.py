"""Text files, brought to the plain UTF-8 that the engine reads."""

import csv
import gzip
import io
import re
import shutil
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TextIO

from hushstat.cell_text import SPACES
from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.formats import compression_of
from hushstat.sources.header import MAX_LINE_BYTES, SEPARATORS, Header, records

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MODULE_OF_COMPRESSION = {None: "io", ".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_END_BYTES = 1 << 16


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    name = _MODULE_OF_COMPRESSION.get(compression_of(path))
    module = import_module(name) if name else require(_ZSTD, "zstd")
    damage = getattr(module, "LZMAError", None) or getattr(module, "ZstdError", None) or zlib.error
    try:
        with path.open("rb") as raw:
            stream = raw if name == "io" else module.open(raw)
            with io.TextIOWrapper(stream, encoding=encoding or "utf-8-sig", newline="") as text:
                yield text
                # These two stop without a word at a later stream that does not begin as it should.
                if name in ("bz2", "lzma") and not stream.read(1) and raw.read(1):
                    raise OSError("it is damaged after the end of a compressed stream")
    except damage as error:
        raise OSError(str(error)) from None


def last_rows(path: Path, header: Header) -> list[list[str]]:
    """Those that hold anything, in a file that the engine can read. The first may be cut."""
    with (gzip.open if compression_of(path) else open)(path, "rb") as file:
        file.seek(0 if compression_of(path) else max(path.stat().st_size - _END_BYTES, 0))
        end = b"".join(deque(iter(lambda: file.read(_END_BYTES), b""), maxlen=2)).decode(errors="replace")
    end = end.partition("\n")[2] or end

    def rows(opening: str) -> list[list[str]]:
        split = records(io.StringIO(opening + end, newline=""), header.separator)
        return [cells for row in split if any(cells := [cell.strip() for cell in row])]

    # It may begin inside a quoted cell.
    openings = ["", '"'] if end.count('"') % 2 else [""]
    return max(map(rows, openings), key=lambda found: sum(len(row) == len(header.names) for row in found))


def copy_as_utf8(path: Path, encoding: str | None, target: Path) -> Path:
    with open_text(path, encoding) as text, target.open("w", encoding="utf-8", newline="") as copy:
        copy.write(text.read(1).removeprefix("\ufeff"))
        shutil.copyfileobj(text, copy, 1 << 20)
    return target


def copy_with_tidy_lines(path: Path, header: Header, target: Path, label: str) -> Path:
    """One kind of line end, rows as wide as the header, and nothing on the header's lines or on blank ones.

    Cells are copied as they were written, so the engine reads a row alike with and without tidying. Only the
    spaces around their quotes go, and a row in which that matters is always tidied.
    """
    width, narrowest, lines = len(header.names), None, list[str]()
    widths: dict[int, int] = {}  # of the rows, each with its first line
    start = f"(?:^|(?<=[{header.separator}]))"
    # A whole cell in quotes, with the spaces before it and any between it and the next separator.
    quoted_cell = re.compile(f'{start} *("(?:[^"]++|"")*+")(?: +(?![^{header.separator}\r\n]))?')
    tab_before_quote = re.compile(f'{start} *\t[ \t]*"')

    def remembered(text: TextIO) -> Iterator[str]:
        for line in text:
            # An appended file brings its byte-order mark, which would hide a quote.
            lines.append(line[1:] if not lines and line.startswith('\ufeff"') else line)
            yield lines[-1]

    with open_text(path) as text, target.open("w", encoding="utf-8", newline="") as copy:
        above = [text.readline() for _ in range(header.lines)]
        first_line = above[-1] if above else ""
        copy.write("\n" * header.lines)
        reader = records(remembered(text), header.separator)

        def fault(what: str) -> InputError:
            return InputError(f"Line {header.lines + reader.line_num - len(lines) + 1} of {label} {what}.")

        try:
            for cells in reader:
                written = "".join(lines)
                first_line = first_line or written
                if not "".join(cells).strip(SPACES):
                    copy.write("\n" * len(lines))
                else:
                    # Where lines end in LF, Python's writer and so pandas may not quote a CR.
                    if written.endswith("\r") and not first_line.endswith("\r"):
                        raise fault("has a carriage return outside quotes. Remove it, or quote all text")
                    if ' "' in written:
                        written = quoted_cell.sub(r"\1", written)
                    has_tabs = header.separator != "\t" and "\t" in written
                    if has_tabs and tab_before_quote.search(quoted_cell.sub("", written)):
                        raise fault("has a tab before a quote, which hides it. Remove such tabs")
                    if len(cells) < width and not header.written:
                        raise fault(f"has fewer than {width} cells. Fill it out, or add a header row")
                    if len(cells) < width and (doubt := _doubt(cells, written, width, narrowest)):
                        raise fault(f"has fewer cells than the header's {width}, and {doubt}")
                    is_short_but_ended = len(cells) < width and not cells[-1]
                    if tuple(cells) != header.written and not is_short_but_ended:
                        widths.setdefault(len(cells), reader.line_num + header.lines)
                    # Empty cells may end every row, but in only some they may follow a split value.
                    if len(widths) > 1 and max(widths) > width:
                        raise too_wide(f"Line {widths[max(widths)]} of {label}", width)
                    narrowest = min(narrowest or width, len(cells))
                    copy.write(_fitted(written.rstrip("\r\n"), len(cells) - width, header.separator) + "\n")
                lines.clear()
        except csv.Error:
            raise fault(f"is longer than {MAX_LINE_BYTES:,} bytes. Look for a quote left open") from None
    return target


def _fitted(row: str, surplus: int, separator: str) -> str:
    if surplus <= 0:
        return row + separator * -surplus
    kept, *last = row.rsplit(separator, surplus)
    # A quoted one is a value. R gives the names of its rows no heading, which shifts every column.
    return row if "".join(last).strip(" ") else kept


def too_wide(place: str, width: int) -> InputError:
    return InputError(
        f"{place} has more cells than the header's {width}. Remove notes from the table, and put quotes "
        "around values that hold the separator."
    )


def _doubt(cells: list[str], written: str, width: int, narrowest: int | None) -> str | None:
    """Why a short row may be something else than a row without its empty last cells."""
    if cells[-1].endswith(("\n", "\r")) and written.count('"') % 2:
        return "a quote left open. Close it"
    if len(cells) == 1 and (width > 2 or len(cells[0].split()) > 1):
        return "looks like a note. Remove notes from the table"
    if len(cells) == 1 and re.search(f"[{SEPARATORS}]", cells[0]):
        return "seems to have another separator. Keep such parts as files of their own, in one folder"
    if not written.endswith(("\n", "\r")) and len(cells) < (narrowest or 0):
        return "the file ends there as if cut off. If it is whole, end that line with a line break"
    return None
