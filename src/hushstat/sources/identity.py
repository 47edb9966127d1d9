"""What a source is called, and whether it has changed. Nothing heavy is imported: a replay must be quick."""

import hashlib
import os
import pickle
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hushstat.errors import InputError
from hushstat.sources.paths import is_path, local_name, matching_files
from hushstat.sources.remote import home_engine, is_spark_frame, postgres_table

# Smaller files go by their content, so saving the same bytes again is no new version.
_HASHED_BYTES = 16 << 20
_PROCESS_SALT = os.urandom(32)


def source_name(source: object) -> str | None:
    """The same from any working folder and through links, and never with a password. None for a frame."""
    if home_engine(source) == "postgres":
        return postgres_table(str(source)).name
    if home_engine(source) == "spark":
        return None if is_spark_frame(source) else str(source).lower()
    return os.path.realpath(local_name(source)) if is_path(source) else None


def source_version(source: object) -> str | None:
    """Changes with any matched file. A frame's holds in this process only; what an engine holds has none."""
    if home_engine(source):
        return None
    if not is_path(source):
        return _frame_version(source)
    digest = hashlib.sha256()
    try:
        files = {path.resolve(): path.stat() for path in matching_files(source)}
        is_small = sum(status.st_size for status in files.values()) <= _HASHED_BYTES
        for path, status in files.items():
            # The change time moves even when a tool puts the modification time back.
            state = _content_hash(path) if is_small else (status.st_mtime_ns, status.st_ctime_ns)
            digest.update(ascii((str(path), status.st_size, state)).encode())
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return digest.hexdigest()


def footprint(source: object) -> frozenset[Hashable]:
    """Where a source's rows are kept. Sources whose footprints meet share rows, by whatever path or link.

    What cannot be found adds nothing: reading it reports that.
    """
    places: set[Hashable] = set()
    with suppress(InputError, OSError):
        places.add(source_name(source) or id(source))
        if is_path(source) and not home_engine(source):
            places.update((file.st_dev, file.st_ino) for file in map(os.stat, matching_files(source)))
    return frozenset(places)


def require_apart(public: object, private: Mapping[str, frozenset[Hashable]], what: str) -> None:
    """Refuse to treat as public any part of a private source. `private` has their footprints, by name."""
    places = footprint(public)
    for name, other in private.items():
        if not places.isdisjoint(other):
            raise InputError(
                f"{what} cannot come from the private table {name}: its values would get out with no noise. "
                "Use a separate list that was not made from private data, or leave it out."
            )


def library_of(frame: object) -> str:
    """Names a frame's library, subclasses included, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(frame).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), "")


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _frame_version(frame: Any) -> str:
    digest = hashlib.sha256(_PROCESS_SALT)
    library = library_of(frame)
    if library == "polars" and hasattr(frame, "lazy"):
        rows = frame.lazy().collect()
        content: object = (str(rows.schema), rows.hash_rows().to_numpy() if rows.width else None)
    elif library == "pandas" and hasattr(frame, "columns"):
        # Column by column, since pandas regroups a frame's blocks as it pleases.
        content = (frame.index.names, frame.index.array if frame.index.nlevels == 1 else list(frame.index))
        content = (content, [(name, column.array) for name, column in frame.items()])
    elif library == "pyarrow" or isinstance(frame, Mapping):
        content = frame
    else:
        raise unknown_source(frame)
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.fast = True  # no memo, so equal values give equal bytes whether or not they are one object
    try:
        pickler.dump(content)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError):
        return os.urandom(32).hex()  # what cannot be compared is never replayed
    return digest.hexdigest()


def unknown_source(source: object) -> InputError:
    return InputError(
        f"A {type(source).__name__} is not a table. Give a path, a pandas, Polars, Arrow or Spark table, "
        "or a dict of columns."
    )
