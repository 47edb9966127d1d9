"""Which files a source names."""

import glob
import os
import re
from fnmatch import fnmatch
from pathlib import Path
from typing import TypeAlias, TypeGuard
from urllib.parse import unquote

from hushstat.errors import InputError
from hushstat.sources.formats import DELTA_LOG, Format, format_of, refuse_table_formats

PathName: TypeAlias = str | os.PathLike[str]
MAX_FILES = 100_000
_BACKUPS = ("~", ".bak")


def is_path(source: object) -> TypeGuard[PathName]:
    return isinstance(source, str | os.PathLike)


def matching_files(source: PathName, *, whole: bool = True) -> list[Path]:
    """Every file that holds a part of the source, absolute and sorted.

    Unless it must be `whole`, those that can be reached.
    """
    name = local_name(source)
    if os.path.isfile(name):
        if whole and "*" in name and len(glob.glob(name)) > 1:
            raise InputError(f"{name} is both a file and a pattern that matches others. Rename that file.")
        return [Path(name).absolute()]
    if os.path.isdir(name):
        found, searched = _inside(name), [name]
    elif os.path.exists(name):
        raise InputError(f"{name} is a pipe or a device. Save the table to a file and name that.")
    else:
        # Spark and Hadoop write their unfinished attempts under _temporary.
        matches = map(Path, glob.glob(name, recursive=True))
        found = [path for path in matches if "_temporary" not in set(path.parts) - set(Path(name).parts)]
        if not name.endswith("*"):  # Spark writes a table such as b.parquet as a folder
            found += [file for path in found if path.is_dir() for file in _inside(str(path))]
        searched = glob.glob(os.path.dirname(name), recursive=True)
    files = sorted({path.absolute() for path in found if path.is_file()})
    if not whole:
        return files
    # A search passes over such a folder without a word.
    for folder in (*searched, *(found if os.path.isdir(name) or not name.endswith("*") else ())):
        if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
            raise InputError(f"Cannot read the folder {folder}. Allow that, or narrow the source.")
    on_the_way = (str(folder) for folder in Path(name).parents if not os.path.isdir(name))
    passed = [Path(one) for f in filter(glob.has_magic, on_the_way) for one in glob.glob(f, recursive=True)]
    passed = [path for path in passed if not path.suffix]  # or it was a file, which the pattern may not match
    if gone := [path for path in (*found, *passed) if not path.exists() and path.is_symlink()]:
        raise InputError(
            f"{min(gone)} is a link to a file that is gone. Restore the file, or remove the link."
        )
    if not files:
        raise InputError(f"There is no file at {name}. Check the path.")
    if len(files) > MAX_FILES:
        raise InputError(f"{name} matches over {MAX_FILES:,} files. Merge them or narrow the pattern.")
    return files


def _inside(folder: str) -> list[Path]:
    """Spark and its kin leave notes such as _SUCCESS beside the data, and Office leaves ~$ locks."""
    inside = map(Path, glob.glob(os.path.join("**", "*"), root_dir=folder, recursive=True))
    has_log = is_delta(folder)
    return [Path(folder, path) for path in inside if has_log or not any(map(_is_note, path.parts))]


def locate(source: PathName) -> tuple[Format, list[Path]]:
    """The one format of a source, and what its reader should open."""
    name, files = local_name(source), matching_files(source)
    if odd := [
        path for path in files if re.search("[\udc80-\udcff]", str(path))
    ]:  # bytes that did not decode
        raise InputError(f"The name {str(odd[0])!r} is not valid UTF-8, which the engine needs. Rename it.")
    if odd := [path for path in files if os.sep == "/" and "\\" in str(path) and glob.has_magic(str(path))]:
        raise InputError(f"The engine would take the name {odd[0]} for a pattern. Remove its backslash.")
    if os.path.isfile(name):
        return format_of(files[0]), files
    if is_delta(name):
        return Format.DELTA, [Path(name).absolute()]
    refuse_table_formats(files)
    if any(part.endswith(_BACKUPS) for path in files for part in path.parts):  # or else spare a second walk
        for folder in [name] if os.path.isdir(name) else _tables_matched(name):
            _refuse_doubtful_backups(folder)
    files = _each_once(files)
    first, *others = sorted({format_of(path) for path in files})
    if others:
        raise InputError(f"{source} mixes {first} and {others[0]} files. Use a pattern that fits one kind.")
    return first, files


def _tables_matched(pattern: str) -> list[str]:
    """Spark writes a table such as b.parquet as a folder."""
    return [] if pattern.endswith("*") else [*filter(os.path.isdir, glob.glob(pattern, recursive=True))]


def _refuse_doubtful_backups(folder: str) -> None:
    for path in _inside(folder):
        if doubtful := [part for part in path.relative_to(folder).parts if part.endswith(_BACKUPS)]:
            raise InputError(
                f"{doubtful[0]} in {folder} could be a backup or a part of the table. Move it out of the "
                "folder, or name the files to read with a pattern."
            )


def _each_once(files: list[Path]) -> list[Path]:
    """A file that is also reached through a link would count its people twice."""
    kept: dict[object, Path] = {}
    for path in sorted(files, key=lambda path: -str(path.parent).count("=")):  # so that no column is lost
        if (first := kept.setdefault(_file_itself(path), path)) != path and format_of(path) is Format.PARQUET:
            ours, theirs = folder_values(path), folder_values(first)
            if any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys()):
                raise InputError(
                    f"{first} and {path} are links to one file, and may or may not be the same rows. Remove "
                    "one, or replace it by a copy."
                )
    return sorted(kept.values())


def folder_values(path: Path) -> dict[str, str]:
    """A folder such as year=2024 gives a column, which is text like any other text."""
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}


def _file_itself(path: Path) -> object:
    """The same through any link. Some file systems number no files."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def would_match(source: PathName, path: Path) -> bool:
    """Whether a file written at `path` would become a part of this folder or pattern."""
    name, target = local_name(source), path.resolve()
    if os.path.isdir(name):
        folder = Path(name).resolve()
        return target.is_relative_to(folder) and not any(map(_is_note, target.relative_to(folder).parts))
    if os.path.exists(name):
        return False
    if any(would_match(table, path) for table in _tables_matched(name)):
        return True
    folders, pattern = os.path.split(name)
    if pattern == "**":
        folders, pattern = name, "*"
    found = glob.glob(folders, recursive=True) if folders else ["."]
    return fnmatch(target.name, pattern) and any(Path(folder).resolve() == target.parent for folder in found)


def is_delta(name: str) -> bool:
    return os.path.isdir(os.path.join(name, DELTA_LOG))


def _is_note(name: str) -> bool:
    """A folder such as _year=2024 holds rows."""
    return (
        name.startswith((".", "~$"))
        or (name.endswith(_BACKUPS) and "=" not in name)
        or (name.startswith("_") and "=" not in name)
    )


def local_name(source: PathName) -> str:
    name = os.path.expanduser(source)
    # One slash is enough, since a Path makes one of two. The source is not quoted: it can hold a password.
    if not name or (
        re.match(r"[A-Za-z][A-Za-z0-9+:]+:/|spark:.*://|.*password\s*=", name) and not os.path.exists(name)
    ):
        raise InputError(
            "The source must be a local file, folder or pattern, a postgresql:// URL or spark:TABLE. "
            "Download a remote file first, or read it into a Spark DataFrame."
        )
    return name
