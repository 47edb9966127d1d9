"""Which files a source names, and what format each is in."""

import glob
import os
import re
from enum import StrEnum
from pathlib import Path
from typing import TypeAlias, TypeGuard

from hushstat.errors import InputError

PathName: TypeAlias = str | os.PathLike[str]
MAX_FILES = 100_000


class Format(StrEnum):
    DELIMITED = "CSV"
    PARQUET = "Parquet"
    JSON = "JSON"
    WORKBOOK = "Excel"


_FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), Format.PARQUET),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), Format.JSON),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Format.WORKBOOK),
}


def is_path(source: object) -> TypeGuard[PathName]:
    return isinstance(source, str | os.PathLike)


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_of(path: Path) -> Format:
    suffix = (path.with_suffix("") if is_gzip(path) else path).suffix.lower()
    return _FORMAT_OF_SUFFIX.get(suffix, Format.DELIMITED)


def matching_files(source: PathName) -> list[Path]:
    """The file itself, the files under a folder, or those that a pattern matches: absolute and sorted."""
    name = local_name(source)
    if os.path.isfile(name):
        return [Path(name).absolute()]
    if os.path.isdir(name):
        # Spark and its kin leave notes such as _SUCCESS beside the data.
        inside = glob.glob(os.path.join("**", "*"), root_dir=name, recursive=True)
        found = [Path(name, p) for p in inside if not any(part[0] == "_" for part in Path(p).parts)]
    elif os.path.exists(name):
        raise InputError(f"{name} is a pipe or a device. Save the table to a file and name that.")
    else:
        found = [Path(p) for p in glob.glob(name, recursive=True)]
    files = sorted({path.absolute() for path in found if path.is_file()})
    if not files:
        raise InputError(f"There is no file at {name}. Check the path.")
    if len(files) > MAX_FILES:
        raise InputError(f"{name} matches over {MAX_FILES:,} files. Merge them or narrow the pattern.")
    return files


def local_name(source: PathName) -> str:
    name = os.path.expanduser(source)
    # One slash is enough, since a Path makes one of two. The source is not quoted: it can hold a password.
    if not name or (re.match(r"[A-Za-z][A-Za-z0-9+:]+:/|.*password\s*=", name) and not os.path.exists(name)):
        raise InputError(
            "The source must be a local file, folder or pattern, a postgresql:// URL or spark:TABLE. "
            "Download a remote file first, or read it into a Spark DataFrame."
        )
    return name
