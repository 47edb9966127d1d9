"""Each format, written by its usual library, gives the same rows as the clean CSV."""

import bz2
import lzma
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyreadstat
import pytest
import xlsxwriter
from deltalake import DeltaTable, write_deltalake

import hushstat as hs
from hushstat.compile.parsing import as_number, as_text, as_timestamp
from hushstat.errors import InputError
from hushstat.sources.identity import source_version
from tests.sources.reading import CLEAN, ROLES, ROWS, read

TABLE = pa.Table.from_pylist([dict(zip(ROLES, row, strict=True)) for row in ROWS])


def run_duckdb(path, *statements):
    with duckdb.connect(path) as database:
        database.register("given", TABLE)
        for statement in statements:
            database.execute(statement)


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        TABLE.to_pandas().astype({"day": str}).to_sql("sales", database, index=False)
        database.execute("CREATE TABLE notes (note)")


def write_zstd(path):
    with pa.CompressedOutputStream(path, "zstd") as file:
        file.write(CLEAN.encode())


WRITERS = {
    "t.feather": lambda path: TABLE.to_pandas().to_feather(path),
    "t.arrow": lambda path: pl.from_arrow(TABLE).write_ipc(path),
    "t.arrows": lambda path: pl.from_arrow(TABLE).write_ipc_stream(path),
    "t.orc": lambda path: pa.orc.write_table(TABLE, path),
    "t.dta": lambda path: TABLE.to_pandas(date_as_object=False).to_stata(
        path, version=118, convert_dates={"day": "td"}
    ),
    "t.sav": lambda path: pyreadstat.write_sav(TABLE.to_pandas(), path),
    "t.xpt": lambda path: pyreadstat.write_xport(TABLE.to_pandas(), path),
    "sqlite #1.db": write_sqlite,
    "duck.db": lambda path: run_duckdb(path, "CREATE TABLE sales AS FROM given", "CREATE TABLE x (y INT)"),
    "t.csv.zst": write_zstd,
    "t.csv.bz2": lambda path: path.write_bytes(bz2.compress(CLEAN.encode())),
    "t.csv.xz": lambda path: path.write_bytes(lzma.compress(CLEAN.encode())),
    "delta": lambda path: write_deltalake(path, TABLE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_same_rows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    version = source_version(tmp_path / name)
    assert read(tmp_path / name) == ROWS
    assert source_version(tmp_path / name) == version


def test_a_delta_table_is_read_without_its_deleted_rows(tmp_path):
    write_deltalake(tmp_path / "t", TABLE.rename_columns([*list(ROLES)[:3], "Amount"]), partition_by=["city"])
    DeltaTable(tmp_path / "t").update({"day": "day"})
    before = source_version(tmp_path / "t")
    DeltaTable(tmp_path / "t").delete("city = 'Zürich'")  # which writes only to the log
    assert source_version(tmp_path / "t") != before
    assert sorted(read(tmp_path / "t")) == sorted(ROWS[1:])
    for loose in (tmp_path, tmp_path / "t" / "city=Oslo", tmp_path / "t" / "*" / "*.parquet"):
        with pytest.raises(InputError, match="is a Delta Lake table"):
            read(loose)


@pytest.mark.parametrize(
    ("mark", "what"),
    [(".hoodie/x", "Hudi"), ("metadata/1.metadata.json", "Iceberg"), ("_spark_metadata/0", "Spark stream")],
)
def test_other_table_formats_are_refused(saved, tmp_path, tmp_path_factory, mark, what):
    saved("", mark)
    pl.from_arrow(TABLE).write_parquet(saved("", "data/a.parquet"))
    (links := tmp_path_factory.mktemp("links")).joinpath("a.parquet").symlink_to(tmp_path / "data/a.parquet")
    for source in (tmp_path, tmp_path / "data", tmp_path / "**" / "*.parquet", links):
        with pytest.raises(InputError, match=what):
            read(source)


def test_a_database_is_read_with_its_log_and_its_table_can_be_named(tmp_path):
    write_sqlite(path := tmp_path / "shop.sqlite")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = wal")
        before = source_version(path)
        database.execute("CREATE TABLE first_sale AS SELECT * FROM sales LIMIT 1")
        assert source_version(path) != before
        with pytest.raises(InputError, match="--sheet: first_sale, notes, sales"):
            read(path)
        assert read(path, sheet="first_sale") == ROWS[:1]


def test_ids_that_only_a_collation_holds_equal_are_refused(tmp_path):
    script = "CREATE TABLE t (customer TEXT COLLATE NOCASE, city TEXT COLLATE NOCASE); "
    script += "INSERT INTO t VALUES ('ann', 'oslo'), ('Ann', 'Oslo')"
    run_duckdb(tmp_path / "duck.db", script)
    with closing(sqlite3.connect(tmp_path / "lite.db")) as database, database:
        database.executescript(script)
    for path in (tmp_path / "duck.db", tmp_path / "lite.db"):
        with pytest.raises(InputError, match="its collation holds equal"):
            read(path, {"customer": as_text})


def test_rare_types():
    long, roles = 2**100 + 1, {"customer": as_text, "x": as_number}
    wide = pl.DataFrame({"customer": [long], "x": [-3]}, dict.fromkeys(roles, pl.Int128))
    assert read(wide, roles) == [(str(long), -3)]
    ids = pa.array([Decimal(10**45 + 1)], pa.decimal256(50, 0))
    decimals = (pa.array([Decimal("1.5")], pa.decimal256(digits, 2)) for digits in (10, 60))
    for x in (pa.array(np.array([1.5], np.float16)), *decimals):
        assert read(pa.table({"customer": ids, "x": x}), roles) == [(str(10**45 + 1), 1.5)]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(("unit", "ticks"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_times_are_in_utc_and_no_time_makes_a_frame_fail(unit, ticks, zone):
    table = pa.table({"t": pa.array([ticks, 2**62], pa.timestamp(unit, zone))})
    (first,), (second,) = read(table, {"t": as_timestamp})
    assert str(first) == "1970-01-01 00:00:01"
    assert (second is None) == (unit != "ns")


@pytest.mark.parametrize("dtype", [int, float, str, ">i4"])
def test_a_masked_value_is_missing(dtype):
    masked = np.ma.array(np.array([1, -999], dtype), mask=[False, True])
    assert read({"x": masked}, {"x": as_number}) == [(1,), (None,)]


def test_a_workbook_cell_with_no_value_is_not_read_as_blank(tmp_path):
    path, roles = tmp_path / "t.xlsx", {"customer": as_text, "amount": as_number}

    def with_openpyxl(cell):
        book = openpyxl.Workbook()
        for row in (["customer", "a\nnote", "amount"], [1, "=1+1", 5], [2, "#REF!", cell]):
            book.active.append(row)
        book.save(path)
        return path

    def with_xlsxwriter(result):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", list(roles))
            sheet.write("A2", 1)
            sheet.write_formula("B2", "=2+3", None, result)
        return path

    assert read(with_openpyxl("#N/A"), roles) == [("1", 5), ("2", None)]
    assert read(with_xlsxwriter(5), roles) == [("1", 5)]
    with pytest.raises(InputError, match="the error #DIV/0!"):
        read(with_openpyxl("#DIV/0!"), roles)
    for write in (lambda: with_openpyxl("=C2*2"), lambda: with_xlsxwriter(0)):
        with pytest.raises(InputError, match="'amount' has formulas that were saved without"):
            read(write(), roles)


def test_spss_codes_and_declared_missing_values(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"x": [1.0, 99.0]}),
        tmp_path / "t.sav",
        variable_value_labels={"x": {1: "agree"}},
        missing_ranges={"x": [99]},
    )
    assert read(tmp_path / "t.sav", {"x": as_number}) == [(1,), (None,)]


def test_codes_that_each_stata_file_numbers_anew_neither_merge_people_nor_mix_groups(tmp_path):
    for name, rows in (("a", [("ann", "Oslo"), ("bob", "Rome")]), ("b", [("bob", "Rome")])):
        frame = pd.DataFrame(rows, columns=["customer", "city"], dtype="category")
        frame.to_stata(tmp_path / f"{name}.dta", write_index=False)
    for column in ("customer", "city"):
        with pytest.raises(InputError, match=f"codes of column '{column}' have other labels"):
            read(tmp_path, {column: as_text})


def test_labels_may_be_lost_added_or_reworded_where_the_codes_stay(tmp_path):
    waves = [
        {"customer": {1: "Ann", 2: "Ann"}, "x": {-1: "Missing", 1: "Yes"}},
        {"customer": {1: "Ann", 2: "Ann", 3: "Bo"}, "x": {-1: "Missing", -2: "Missing", 1: "yes"}},
        {"customer": {1: "Ann", 2: "Ann"}},
    ]
    for i, labels in enumerate(waves):
        frame = pd.DataFrame({"customer": [1.0, 2.0], "x": 1.0})
        pyreadstat.write_sav(frame, tmp_path / f"{i}.sav", variable_value_labels=labels)
    assert read(tmp_path, {"customer": as_text, "x": as_number}) == [("1", 1), ("2", 1)] * 3


def test_a_virtual_table_of_an_unknown_kind_hides_no_other(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.executescript(
            "CREATE TABLE t AS SELECT 1 AS customer; PRAGMA writable_schema = on; INSERT INTO sqlite_master "
            "VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING spatial(x)')"
        )
    assert read(tmp_path / "t.db", {"customer": as_text}) == [("1",)]


def test_ids_as_codes_are_refused_beside_their_text_and_beside_another_table(tmp_path):
    for name, kind in (("a", "category"), ("b", "object")):
        frame = pd.DataFrame({"customer": ["ann", "bob"]}, dtype=kind)
        frame.to_stata(tmp_path / f"{name}.dta", write_index=False)
    with pytest.raises(InputError, match="text in one file and labelled codes"):
        read(tmp_path, {"customer": as_text})
    one, other = (hs.protect(tmp_path / f"{name}.dta", "customer") for name in "ab")
    assert len(one.agg(hs.people()).publish()) == 1
    with pytest.raises(InputError, match="are labelled codes"):
        one.union(other).agg(hs.people()).publish()
