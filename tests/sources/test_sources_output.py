import csv
import io
import json
import re
from contextlib import nullcontext
from datetime import date

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest

from hushstat.compile.parsing import as_number, as_text
from hushstat.errors import InputError
from hushstat.output.tables import check_writable, replacing, show_table, write_table, write_workbook
from hushstat.result_table import Field, Role
from tests.sources.reading import read

KEYS = [
    "=1+1",
    "+1",
    "-x",
    "@a",
    "'=kept",
    "'plain",
    'say "hi"',
    "<b>[red]x",
    "a,b",
    "a\rb",
    "北京",
    "-1.5",
    "007",
]
TABLE = {"key": KEYS, "sum": np.arange(len(KEYS)) - 2.5}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_result_reads_back_as_it_was(tmp_path, suffix):
    write_table(TABLE, path := tmp_path / f"out{suffix}")
    assert read(path, {"key": as_text, "sum": as_number}) == list(zip(*TABLE.values(), strict=True))


def test_a_json_result_reads_back_as_it_was(tmp_path):
    write_table(TABLE, path := tmp_path / "out.json", {"receipt": {"epsilon": 1}})
    assert read(path, {"key": as_text, "sum": as_number}) == list(zip(*TABLE.values(), strict=True))


def test_no_cell_of_a_csv_is_a_formula(tmp_path):
    write_table({"=name": KEYS, "sum": TABLE["sum"]}, path := tmp_path / "out.csv")
    with path.open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-2.5", "-1.5", "-0.5", "-1.5"]


def test_types_missing_values_and_metadata_are_kept(tmp_path):
    table = {"day": [date(2024, 1, 2), None], "n": np.array([1, 2**60]), "x": np.array([np.nan, 0.1])}
    write_table(table, tmp_path / "out.parquet", {"id": "it's"})
    stored = pq.ParquetFile(tmp_path / "out.parquet")
    assert stored.read().to_pydict() == {"day": table["day"], "n": [1, 2**60], "x": [None, 0.1]}
    assert json.loads(stored.metadata.metadata[b"hushstat"]) == {"format_version": 1, "id": "it's"}
    write_table(table, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == {
        "format_version": 1,
        "rows": [{"day": "2024-01-02", "n": 1, "x": None}, {"day": None, "n": 2**60, "x": 0.1}],
    }


def test_a_pipe_gets_utf8_in_any_locale():
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    show_table({"city": ["北京"]}, pipe)
    assert pipe.buffer.getvalue().decode() == "city\n北京\n"


def test_a_terminal_gets_neither_markup_nor_escape_codes_from_a_key():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    show_table({"key": ["[red]x", "\x1b[2J", *"k" * 1000]}, terminal := Terminal())
    assert all(text in terminal.getvalue() for text in ("[red]x", "\\x1b[2J", "2 more rows"))


def test_bad_places_are_refused_beforehand(tmp_path, saved):
    source = saved("a\n1\n")
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "folder.csv").mkdir()
    refusals = {
        "out.txt": "must end in",
        "no/out.csv": "does not exist",
        "link.csv": "inputs",
        "folder.csv": "folder",
    }
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            check_writable(tmp_path / name, [None, "spark:sales", source])


def test_a_failed_write_leaves_the_old_file(saved):
    path = saved("old")
    with pytest.raises(InputError, match="No space"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("table.csv", "old")]


def test_a_terminal_gets_an_interval_in_one_column():
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    columns = {"k": ["a", "b"], "k_low": [1, 1], "k_high": [2, 2]}  # keys, whatever they are called
    columns |= {"n": [5, None], "n_low": [3, None], "n_high": [8, None], "too_noisy": ["", ""]}
    fields = [Field("n", Role.FIGURE, "", "n_low", "n_high"), Field("too_noisy", Role.MARKS, "")]
    show_table(columns, terminal, fields)
    header, _, first, *_ = re.sub(r"\x1b\[\d+m", "", terminal.getvalue()).splitlines()
    assert header.split() == ["k", "k_low", "k_high", "n", "95%", "interval"]
    assert first.split() == ["a", "1", "2", "5", "3", "to", "8"]


def test_a_workbook_keeps_text_as_text_and_reads_back(tmp_path):
    keys = [*KEYS, "<r><t>x</t></r>", "http://example.com", "{=1+1}"]
    write_table({"key": keys, "n": np.arange(len(keys)) / 2}, path := tmp_path / "t.xlsx", {"by": {"a": [1]}})
    assert read(path, {"key": as_text, "n": as_number}) == [(key, i / 2) for i, key in enumerate(keys)]
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for cell in book["Result"]["A"]} == {"s"}
    assert list(book["About"].values)[1:] == [("format_version", 1), ("by.a.1", 1)]


def test_sheets_get_names_that_excel_allows_and_values_stay_exact(tmp_path):
    values = [2**60 + 1, date(1850, 1, 2), date(2024, 1, 2), float("inf"), float("nan"), True]
    names = ["a/b", "A_B", "x" * 40, "x" * 41, "about"]
    write_workbook({name: {"v": values} for name in names}, tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert book.sheetnames == ["a_b", "A_B 2", "x" * 31, "x" * 29 + " 2", "about", "About 2"]
    cells = [str(cell.value) for cell in book["a_b"]["A"]]
    assert cells == ["v", str(2**60 + 1), "1850-01-02", "2024-01-02 00:00:00", "inf", "None", "True"]


@pytest.mark.parametrize(
    ("source", "out", "is_refused"),
    [
        ("sales", "sales/result.csv", True),
        ("sales", "sales/2024/result.json", True),
        ("sales/*/*.csv", "sales/2024/result.csv", True),
        ("sales/**/*.csv", "sales/result.csv", True),
        ("sales/**/*.csv", "sales/result.json", False),
        ("sales", "sales/_result.csv", False),
        ("sales/2024/a.csv", "sales/2024/result.csv", False),
    ],
)
def test_a_result_may_not_become_a_part_of_its_source(saved, tmp_path, source, out, is_refused):
    saved("a\n1\n", "sales/2024/a.csv")
    with pytest.raises(InputError, match="part of the source") if is_refused else nullcontext():
        check_writable(tmp_path / out, [tmp_path / source])
