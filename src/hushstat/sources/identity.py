"""What a source is called, and whether it has changed. Nothing heavy is imported: a replay must be quick."""

import glob
import hashlib
import os
import pickle
import re
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hushstat.errors import InputError
from hushstat.sources.formats import Format, format_of
from hushstat.sources.paths import PathName, is_delta, is_path, local_name, matching_files
from hushstat.sources.remote import home_engine, is_spark_frame, postgres_table

# Smaller files are hashed too, since a file system's clock may be too coarse to show a quick edit.
_HASHED_BYTES = 16 << 20
_LIKENESS = "begins with "
_WITHIN = "within "
_LIKENESS_BYTES, _LIKENESS_FILES = 64 << 10, 1000

_frame_marks: dict[int, bytes] = {}
# A dict cannot be watched for its end, so the last few are kept, lest another take over their `id`.
_recent_dicts: deque[tuple[object, bytes]] = deque(maxlen=4)


def source_name(source: object) -> str | None:
    """The same from any working folder and through links, and never with a password. None for a frame."""
    if home_engine(source) == "postgres":
        return postgres_table(str(source)).name
    if home_engine(source) == "spark":
        return None if is_spark_frame(source) else str(source).lower()
    return _storable(os.path.realpath(local_name(source))) if is_path(source) else None


def given_path(source: object) -> str | None:
    """As `source_name`, but a link keeps its own name, which stays when it is pointed at the next export."""
    if home_engine(source) or not is_path(source):
        return source_name(source)
    parts = Path(local_name(source)).absolute().parts
    climbed = max((i + 1 for i, part in enumerate(parts) if part == os.pardir), default=1)
    return _storable(os.path.join(os.path.realpath(Path(*parts[:climbed])), *parts[climbed:]))


class Files:
    """A source's files, as they were when this was made."""

    def __init__(self, source: PathName) -> None:
        self._source, self._paths = source, matching_files(source)
        with _reading():
            if self.is_database:  # SQLite and DuckDB keep their latest changes in a log beside the database
                logs = (Path(f"{path.resolve()}{end}") for path in self._paths for end in ("-wal", ".wal"))
                self._paths += [log for log in logs if log.is_file() and log.stat().st_size]
            self._statuses = {path.resolve(): path.stat() for path in self._paths}

    @property
    def is_single(self) -> bool:
        """Not a folder or a pattern."""
        return os.path.isfile(local_name(self._source))

    @property
    def is_database(self) -> bool:
        """Such files are written exactly when some row changes, and not when their owner exports them."""
        if is_delta(local_name(self._source)):
            return True
        with _reading():
            return format_of(self._paths[0]) in (Format.SQLITE, Format.DUCKDB)

    @property
    def can_hold_tables(self) -> bool:
        with _reading():
            return format_of(self._paths[0]) in (Format.WORKBOOK, Format.SQLITE, Format.DUCKDB)

    @property
    def stamp(self) -> str:
        """Changes whenever a file is written, even with the same bytes or with its time put back."""
        # Run as root, SQLite sets the owner of its log whenever it opens it, which moves that time.
        states = [
            (
                str(path),
                status.st_size,
                status.st_mtime_ns,
                0 if path.name.endswith("-wal") else status.st_ctime_ns,
            )
            for path, status in self._statuses.items()
        ]
        return hashlib.sha256((ascii(states) + self.partitions).encode()).hexdigest()

    @property
    def partitions(self) -> str:
        """A folder such as year=2024 is a column, and can be renamed without touching a file."""
        if self.is_single:
            return ""
        folders = [[name for name in path.parent.parts if "=" in name] for path in self._paths]
        return ascii(folders) if any(folders) else ""

    @property
    def written(self) -> datetime:
        """Or moved here with a folder. To the second below, as the ledger's times are."""
        with _reading():
            folders = [folder.stat() for folder in {one for path in self._statuses for one in path.parents}]
        # A new entry sets both of a folder's times, and a new name only one.
        moved = (status for status in folders if status.st_ctime_ns != status.st_mtime_ns)
        latest = max(status.st_ctime for status in (*self._statuses.values(), *moved))
        return datetime.fromtimestamp(int(latest), UTC)

    @property
    def exported(self) -> datetime:
        """When its content was last written, which moving or restoring a file leaves as it was."""
        return datetime.fromtimestamp(max(status.st_mtime for status in self._statuses.values()), UTC)

    def quick_digest(self) -> str:
        """Of the content of small files, and the times of large ones."""
        digest = hashlib.sha256()
        is_small = sum(status.st_size for status in self._statuses.values()) <= _HASHED_BYTES
        for path, status in self._statuses.items():
            state = _content_hash(path).hex() if is_small else (status.st_mtime_ns, status.st_ctime_ns)
            digest.update(ascii((str(path), status.st_size, state)).encode())
        return digest.hexdigest()

    def content(self) -> str:
        """Of every byte, wherever the files are and whenever they were written."""
        digest, common = hashlib.sha256(), os.path.commonpath(self._paths)
        for path in self._paths:
            digest.update(os.fsencode(os.path.relpath(path, common)))  # a folder's name can be a column
            digest.update(_content_hash(path))
        return digest.hexdigest()


def source_version(source: object) -> str | None:
    """The same only for a file not written since, or one unchanged frame. None if that cannot be known.

    Equal rows are not enough: a stored answer for a new export would tell readers that nobody had changed.
    """
    if home_engine(source):
        return None
    if not is_path(source):
        return _frame_version(source)
    files = Files(source)
    return f"{files.quick_digest()} {files.stamp}"


def footprint(source: object) -> frozenset[str]:
    """Where a source's rows are kept. Sources whose footprints meet share rows, by whatever path or link.

    What cannot be found adds nothing: reading it reports that.
    """
    places = set()
    with suppress(InputError, OSError):
        places.add(source_name(source) or f"object {id(source)}")
        places.update(filter(None, [given_path(source)]))  # a link keeps its budget wherever it is pointed
        for path in _local_files(source):
            status = path.stat()
            # A new name keeps all three. The number alone is soon given to another file.
            places.add(f"file {status.st_ino} {status.st_size} {status.st_mtime_ns}")
            places.add(_storable(os.path.realpath(path)))
    return frozenset(places)


def likenesses(source: object, *, earlier: bool = False) -> frozenset[str]:
    """How its largest files begin. A copy shares that, and so does a large file that has only grown.

    `earlier` adds those that a file had while it was still small, if it has grown by whole lines.
    """
    found = set()
    with suppress(InputError, OSError):
        for path in sorted(_local_files(source), key=os.path.getsize)[-_LIKENESS_FILES:]:
            with path.open("rb") as file:
                start, digest = file.read(_LIKENESS_BYTES), hashlib.sha256()
            for part in re.findall(rb"(?<=\n)\0|[^\r\n]+|\r\n?|\n", start) if earlier else [start]:
                digest.update(part)
                found.add(_LIKENESS + digest.hexdigest())
    return frozenset(found)


def is_likeness(place: str) -> bool:
    return place.startswith(_LIKENESS)


def within(place: str) -> str:
    """For a source that takes rows from this place without standing for it, as a partition or a join does."""
    return _WITHIN + place


def drawn_from(places: Iterable[str]) -> set[str]:
    """Whoever holds one of these holds some of the source's rows."""
    return {place.removeprefix(_WITHIN) for place in places}


def may_hold(name: str, places: Iterable[str]) -> bool:
    """Whether the name is a folder or a pattern under which one of these places could lie."""
    fixed = re.split(r"[*?[]", name)[0] if glob.has_magic(name) else name + os.sep
    return os.path.isabs(name) and any(place.startswith(fixed) for place in places)


def has_hard_links(name: str) -> bool:
    return os.path.isfile(name) and os.stat(name).st_nlink > 1


def _local_files(source: object) -> list[Path]:
    return matching_files(source, whole=False) if is_path(source) and not home_engine(source) else []


def _storable(path: str) -> str:
    """A file's name need not be valid text."""
    return path.encode(errors="backslashreplace").decode()


def require_apart(public: frozenset[str], private: Mapping[str, frozenset[str]], what: str) -> None:
    """Refuse to treat as public any part of a private source. Each is given by its footprint."""
    for name, other in private.items():
        if not other.isdisjoint(drawn_from(public)):
            raise InputError(
                f"{what} cannot come from the private table {name}: its values would get out with no noise. "
                "Use a separate list that was not made from private data, or leave it out."
            )


def library_of(frame: object) -> str:
    """Names a frame's library, subclasses included, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(frame).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), "")


def is_lazy(frame: object) -> bool:
    return library_of(frame) == "polars" and hasattr(frame, "collect")


def _content_hash(path: Path) -> bytes:
    with _reading(), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _mark_of(frame: object) -> bytes:
    """Random bytes that stay with this one object."""
    if id(frame) in _frame_marks:
        return _frame_marks[id(frame)]
    for kept, mark in tuple(_recent_dicts):
        if kept is frame:
            return mark
    mark = os.urandom(32)
    try:
        weakref.finalize(frame, _frame_marks.pop, id(frame), None)
        _frame_marks[id(frame)] = mark
    except TypeError:
        _recent_dicts.append((frame, mark))
    return mark


def _frame_version(frame: Any) -> str | None:
    library = library_of(frame)
    if is_lazy(frame):
        return None  # it reads its files afresh, however often they are written again
    if library == "polars" and hasattr(frame, "lazy"):
        objects = {name: frame[name].to_list() for name, own in frame.schema.items() if own.is_object()}
        typed = frame.drop(*objects)  # Polars panics at an object that has no hash
        content: object = (str(frame.schema), typed.hash_rows().to_numpy() if typed.width else None, objects)
    elif library == "pandas" and hasattr(frame, "columns"):
        # Column by column, since pandas regroups a frame's blocks as it pleases.
        content = (
            frame.index.names,
            _uncached(frame.index) if frame.index.nlevels == 1 else list(frame.index),
        )
        content = (content, [(name, _uncached(column)) for name, column in frame.items()])
    elif library == "pyarrow" or isinstance(frame, Mapping):
        content = frame
    else:
        raise unknown_source(frame)
    digest = hashlib.sha256(_mark_of(frame))
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.fast = True  # no memo, so equal values give equal bytes whether or not they are one object
    try:
        pickler.dump(content)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError):
        return None  # what cannot be compared is never replayed
    return digest.hexdigest()


def _uncached(column: Any) -> object:
    """A pandas column's values, without the caches that merely reading it fills."""
    return column.array.__arrow_array__() if str(column.dtype).endswith("[pyarrow]") else column.array[:]


def unknown_source(source: object) -> InputError:
    return InputError(
        f"A {type(source).__name__} is not a table. Give a path, a pandas, Polars, Arrow or Spark table, "
        "or a dict of columns."
    )
