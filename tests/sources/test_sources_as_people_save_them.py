"""Each file gives the same rows as the clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
from datetime import date

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hushstat.backends.columns import column_names
from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.parsing import as_number, as_text
from hushstat.errors import InputError
from tests.sources.reading import CLEAN, ROLES, ROWS, read

HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
COLUMNS = {name: list(values) for name, values in zip(ROLES, zip(*ROWS, strict=True), strict=True)}


def separated(separator, **settings):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **settings).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


SAME = {
    "clean": CLEAN,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "all quoted": separated(",", quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip("\n"),
    "title": "Purchases, 2024\n\n" + CLEAN,
    "padded title": "Purchases,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\r\n" + separated(";"),
    "empty rows": HEADER + "\n,,,\n" + BODY + "\n\n",
    "a line of spaces": HEADER + LINES[0] + "   \n" + "".join(LINES[1:]),
    "header in another case": "Customer, CITY ,Day,Amount\n" + BODY,
    "stray spaces": CLEAN.replace("007,Zürich", " 007 ,\u00a0Zürich\t").replace("12.25", " 12.25 "),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "Swiss thousands": CLEAN.replace("1234.5", "1'234.5"),
    "exponent and Unicode minus": CLEAN.replace("1234.5", "1.2345E+03").replace(",-3", ",\u22123"),
    "missing spelled out": CLEAN.replace("03-04,", "03-04,N/A"),
    "other dates": CLEAN.replace("2024-01-13", "13 Jan 2024").replace("2024-02-01", "2024/2/1 0:00"),
    "short rows": CLEAN.replace("03-04,", "03-04").replace("amount", "amount,Approve,Reject"),
    "a line break in the header": "".join(f'"a\nb",{line}' for line in CLEAN.splitlines(True)),
    "a line break in the header, and CRLF": "".join(f'"a\nb",{line}\r\n' for line in CLEAN.splitlines()),
    "a line break in the first row, and CRLF": "x," + '\r\n"a\nb",'.join(CLEAN.splitlines()),
    "a line break in the title": '"Purchases\n2024"\n' + CLEAN,
    "a lone quote in the title": 'Pipes of 5" and more\n' + CLEAN,
    "a lone quote and a short row": "".join(f'5" x,{line}\r\n' for line in CLEAN[:-2].splitlines()),
    "dollars": CLEAN.replace("1234.5", '"$1,234.50"').replace("12.25", "$ 12.25").replace(",-3", ",-$3"),
    "euros": CLEAN.replace("1234.5", "1234.5\u00a0€").replace("12.25", "€12.25").replace(",-3", ",(€3)"),
    "percent": CLEAN.replace("1234.5", "123450%").replace("12.25", "1225 %").replace(",-3", ",-300%"),
    "unused columns, repeated and blank": "".join(f"x,x,,{line}" for line in CLEAN.splitlines(True)),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_same_rows_with_no_options(saved, text):
    assert read(saved(text)) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding", "options", "remedy"),
    [
        (
            separated(";").replace("1234.5", "1.234,5").replace(".25", ",25"),
            "utf-8",
            {"decimal": ","},
            "--decimal",
        ),
        (CLEAN, "windows-1252", {"encoding": "windows-1252"}, "--encoding"),
        (separated("\t"), "utf-16", {"encoding": "utf-16"}, "--encoding"),
        (CLEAN.replace("2024-02-01", "01/02/2024"), "utf-8", {"date_format": "%d/%m/%Y"}, "--date-format"),
        (CLEAN.replace("2024-02-01", "2/1/24"), "utf-8", {"date_format": "%m/%d/%y"}, "--date-format"),
    ],
)
def test_an_option_is_asked_for_and_then_gives_the_same_rows(saved, text, encoding, options, remedy):
    path = saved(text, encoding=encoding)
    with pytest.raises(InputError, match=remedy):
        read(path)
    assert read(path, **options) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_names(saved, encoding):
    path = saved("城市,金额\n北京,1\n\u3000上海,2\n", encoding=encoding)
    assert read(path, {"城市": as_text, "金额": as_number}, encoding=encoding) == [("北京", 1), ("上海", 2)]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_cell_keeps_its_line_breaks_when_other_lines_need_tidying(saved, end):
    text = f'city,n{end}"a\r\n \nb",1{end}'
    expected = [("a\r\n \nb",)]
    assert read(saved(text), {"city": as_text}) == read(saved(text + " \r"), {"city": as_text}) == expected


def test_extra_header_rows_and_no_header(saved):
    survey = saved(HEADER + 'Who?,"Where\nnow?",When?,How much?\n' + '"{""ImportId"":""a""}",,,\n' + BODY)
    with pytest.raises(InputError, match="--header-rows 3"):
        read(survey)
    assert read(survey, header_rows=3) == ROWS
    assert read(saved("\ufeff" + BODY), column_names="customer, city,day,amount") == ROWS
    assert read(saved(separated(";").replace("city", "x")), header_rows=1, column_names=list(ROLES)) == ROWS
    with pytest.raises(InputError, match="no header, name its columns with --column-names"):
        read(saved(BODY))
    with pytest.raises(InputError, match="needs names"):
        read(saved(BODY), header_rows=0)
    with pytest.raises(InputError, match=r"5 names, but .* has 4"):
        read(saved(BODY), column_names=[*ROLES, "more"])


def test_short_rows_do_not_hide_the_header_and_are_counted(saved):
    path = saved(SAME["short rows"])
    assert column_names(path) == [*ROLES, "Approve", "Reject"]
    with DuckDBSession() as session:
        assert len(session.fetch(session.open(path, wanted=()).query.select({"one": "1"}))["one"]) == 4


def test_gzip(saved):
    assert read(saved(gzip.compress(CLEAN.encode()), "table.csv.gz")) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json(saved, encoding):
    records = [json.dumps(dict(zip(ROLES, row, strict=True)), default=str) for row in ROWS]
    assert read(saved("\r\n".join(records), "table.jsonl", encoding)) == ROWS
    assert read(saved(f"[{','.join(records)}]", "table.json", encoding)) == ROWS


def test_json_numbers_keep_their_digits(saved):
    path = saved('{"customer": 12345678901234567891}\n{"customer": 1234567890123456789012345}', "t.jsonl")
    assert read(path, {"customer": as_text}) == [
        ("12345678901234567891",),
        ("1234567890123456789012345",),
    ]


def test_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    book.active.title = "Sales"
    for row in (["Purchases"], [], list(ROLES), *ROWS):
        book.active.append(row)
    book.active.merge_cells("B6:B7")
    book.save(path)
    assert read(path) == read(path, decimal=",") == ROWS
    book.create_sheet("Notes").append(["A note"])
    book.save(path)
    assert read(path) == ROWS
    book["Notes"].append(list(COLUMNS))
    book.save(path)
    with pytest.raises(InputError, match="--sheet: Sales, Notes"):
        read(path)
    assert read(path, sheet="sales") == ROWS


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames(make):
    assert read(make(COLUMNS)) == ROWS


def test_pandas_types_and_index():
    frame = pd.DataFrame(COLUMNS).astype({"city": "category", "amount": "Float32", "day": "datetime64[ns]"})
    assert read(frame.set_index("customer")) == ROWS
    mixed = pd.DataFrame({"key": [7, "007", 7.0, None, np.nan, date(2024, 1, 2)]})
    assert read(mixed, {"key": as_text}) == [("7",), ("007",), ("7",), (None,), (None,), ("2024-01-02",)]


def test_parquet_and_its_folders(tmp_path):
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "table.parquet")
    assert read(tmp_path / "table.parquet") == ROWS
    duckdb.read_parquet(f"{tmp_path}/table.parquet").to_parquet(
        f"{tmp_path}/parts", partition_by=["customer"]
    )
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert sorted(read(tmp_path / "parts")) == sorted(ROWS)


def test_several_files_may_differ_in_form(saved, tmp_path):
    saved(CLEAN, "a.csv")
    saved(gzip.compress(CLEAN.encode()), "b.csv.gz")
    saved("amount;day;city;customer\n1;2020-01-01;Rome;9\n", "c.csv")
    assert sorted(read(tmp_path / "*.csv*")) == sorted([*ROWS, *ROWS, ("9", "Rome", date(2020, 1, 1), 1)])
    saved("customer,city\n1,Rome\n", "d.csv")
    with pytest.raises(InputError, match=r"d\.csv has no column 'day'"):
        read(tmp_path / "*.csv*")


def test_a_name_with_quotes_and_pattern_marks_means_that_file(saved):
    saved("customer\n1\n", "it's 1.csv")
    assert read(saved(CLEAN, "it's [1].csv")) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", CLEAN.replace("amount", "price"), "no column 'amount'. Its columns are: customer, city"),
        ("t.csv", "customer,city,day,amount,Amount\n", "more than one column named 'amount'"),
        ("t.csv", CLEAN + "Source: the till\n", "Line 6 of .* fewer cells"),
        ("t.csv", CLEAN + "1,Ro", "Line 6 of .* cut off"),
        ("t.csv", CLEAN.replace("12.25", "$12").replace(",-3", ",€3"), "another unit"),
        ("t.csv", CLEAN.replace("12.25", "$12").replace(",-3", ",R$3"), "another unit"),
        ("t.csv", CLEAN.replace("12.25", "12%"), "another unit"),
        ("t.csv", CLEAN.replace("12.25", '"12,25 €"'), "decimal comma"),
        ("t.csv", HEADER + '1,Rome,2024-01-01,"1,234 €"\n', "can be read two ways"),
        ("t.csv", CLEAN + "7.0,Rome,2024-01-01,3\n", "one person could have two"),
        ("t.csv", CLEAN + "1.23457E+19,Rome,2024-01-01,3\n", "rounded to a float"),
        ("t.csv.xz", CLEAN, "Cannot read"),
        ("t.csv.zst", CLEAN, "Cannot read"),
        ("t.csv.bz2", CLEAN, "Cannot read"),
        ("t.feather", CLEAN, "Cannot read"),
        ("t.orc", CLEAN, "Cannot read"),
        ("t.dta", CLEAN, "Cannot read"),
        ("t.sas7bdat", CLEAN, "Cannot read"),
        ("t.db", b"SQLite format 3\0" + bytes(200), "Cannot read"),
        ("t.zip", CLEAN, "Unpack it"),
        ("t.rds", CLEAN, "is an R file"),
        ("t.csv", CLEAN + "1,Rome,2024-01-01,3,50\n", "Line 6 of .* more cells"),
        ("t.csv", CLEAN + '1,"Rome,2024-01-01,3\n', "quote left open"),
        ("t.csv", CLEAN + "Total,,,1243.75\n", "row of totals"),
        ("t.csv", CLEAN + " ,Rome,2024-01-01,3\n", "missing ids"),
        ("t.csv", CLEAN + "NULL,Rome,2024-01-01,3\n", "missing ids"),
        ("t.csv", CLEAN.replace("12.25", "12 kg"), "'amount' holds '12 kg', which is not a number"),
        ("t.csv", CLEAN.replace("12.25", "1_000"), "not a number"),
        ("t.csv", CLEAN.replace("02-01", "02-30"), "'2024-02-30', which is not a date"),
        ("t.csv", HEADER + '1,Rome,2024-01-01,"1,234"\n', "can be read two ways"),
        ("t.csv", HEADER.replace(",", ";") + "1;Rome;2024-01-01;1.234\n", "can be read two ways"),
        ("t.csv", (HEADER + BODY * 2000).encode() + b"1,\xff,2024-01-01,3\n", "--encoding"),
        ("t.csv.gz", gzip.compress((HEADER + BODY * 20_000).encode())[:-40], "t.csv.gz"),
        ("t.csv.gz", CLEAN, "Cannot read"),
        ("t.jsonl", '{"customer": 1}\n# a note\n', "not valid JSON"),
        ("t.parquet", CLEAN, "Cannot read"),
        ("t.xlsx", CLEAN, "as a workbook"),
        ("t.csv", ",".join(f"c{i}" for i in range(10_001)), "over 10,000 columns"),
        ("t.csv", CLEAN + "1," + "x" * 3_000_000 + ",2024-01-01,3\n", "longer than 2,000,000 bytes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content, name))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere.csv", "no file at nowhere.csv"),
        ("", "must be a local file"),
        (42, "not a table"),
        ({"customer": [1], "city": []}, "same length"),
    ],
)
def test_what_is_no_table(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


@pytest.mark.parametrize("options", [{"encoding": "utf-9"}, {"decimal": ";"}, {"date_format": "%d/%d"}])
def test_bad_options(saved, options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read(saved(CLEAN), **options)
