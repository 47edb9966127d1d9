"""The formats that can be read, and the layouts that would be misread as loose files."""

import re
from enum import StrEnum
from pathlib import Path

from hushstat.errors import InputError

DELTA_LOG = "_delta_log"


class Format(StrEnum):
    DELIMITED = "CSV"
    JSON = "JSON"
    WORKBOOK = "Excel"
    PARQUET = "Parquet"
    DELTA = "Delta Lake"
    ARROW = "Arrow"
    ORC = "ORC"
    STATISTICAL = "Stata, SPSS or SAS"
    SQLITE = "SQLite"
    DUCKDB = "DuckDB"

    @property
    def has_schema(self) -> bool:
        """Whether the names of columns are stored apart from the rows, so that no row can supply one."""
        return self not in (Format.DELIMITED, Format.JSON, Format.WORKBOOK)


_FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), Format.PARQUET),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), Format.JSON),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Format.WORKBOOK),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), Format.ARROW),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"), Format.STATISTICAL),
    ".orc": Format.ORC,
}
# Databases have no settled suffix.
_DATABASE_MARKS = {Format.SQLITE: rb"SQLite format 3\0", Format.DUCKDB: rb"(?s).{8}DUCK..\0\0"}
_COMPRESSIONS = (".gz", ".zst", ".zstd", ".bz2", ".xz")
_UNREAD = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), "is an archive. Unpack it first"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "is an R file. Save it with write.csv or as Parquet"),
    **dict.fromkeys((".pkl", ".pickle"), "is a pickle. Load it in Python and pass the frame"),
    **dict.fromkeys((".h5", ".hdf5"), "is an HDF5 file. Load it in Python and pass the frame"),
    **dict.fromkeys((".mdb", ".accdb"), "is an Access database. Export the table as CSV"),
    ".avro": "is an Avro file. Read it into a Polars or Spark DataFrame and pass that",
    ".numbers": "is a Numbers document. Export it as CSV or for Excel",
}
# These keep old and unfinished files beside the live ones. Each is known by what its folder holds.
_STREAM_MARK = {"_spark_metadata": "the output of a Spark stream"}  # which may be in any format
_TABLE_MARKS = _STREAM_MARK | {
    ".hoodie": "an Apache Hudi table",
    "metadata/*.metadata.json*": "an Apache Iceberg table",
    "schema/schema-0": "an Apache Paimon table",
    "_orc_acid_version": "a transactional Hive table",
    "ducklake-*.parquet": "a DuckLake table",
}


def compression_of(path: Path) -> str | None:
    return path.suffix.lower() if path.suffix.lower() in _COMPRESSIONS else None


def format_of(path: Path) -> Format:
    suffix = (path.with_suffix("") if compression_of(path) else path).suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"{path.name} {_UNREAD[suffix]}.")
    if named := _FORMAT_OF_SUFFIX.get(suffix):
        if compression_of(path) and named is not Format.JSON:
            raise InputError(f"{path.name} is a compressed {named} file. Unpack it first.")
        return named
    with path.open("rb") as file:
        start = file.read(16)
    marked = (format for format, mark in _DATABASE_MARKS.items() if re.match(mark, start))
    return next(marked, Format.DELIMITED)


def refuse_table_formats(files: list[Path]) -> None:
    """Read as loose files, such a table would count erased people, and updated people several times."""
    stored = {path.parent for path in files} | {path.resolve().parent for path in files if path.is_symlink()}
    is_columnar = any(path.suffix.lower() in (".parquet", ".orc") for path in files)
    marks = _TABLE_MARKS if is_columnar else _STREAM_MARK
    for folder in sorted({above for own in stored for above in (own.resolve(), *own.resolve().parents)}):
        if is_columnar and (folder / DELTA_LOG).is_dir():
            raise InputError(
                f"{folder} is a Delta Lake table, whose files include deleted rows. Name that folder itself "
                "as the source, and choose rows with a filter."
            )
        for mark, what in marks.items():
            if next(folder.glob(mark), None):
                raise InputError(
                    f"{folder} is {what}, whose files can include deleted or unfinished rows. Read it with "
                    "its own library or with Spark, and pass the frame."
                )
