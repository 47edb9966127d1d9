"""Text that is meant as a number, a date or a time is never put in the order of its letters."""

from datetime import date

import pandas as pd
import pyreadstat
import pytest

import hushstat as hs
from hushstat.compile.parsing import as_date, as_text
from hushstat.errors import InputError
from tests.sources.reading import read
from tests.sources.test_sources_lost_values import rows, sales


def kept(condition, values):
    return sorted(rows(f"SELECT COUNT(*) FROM sales WHERE {condition}", sales=sales(x=values))["person"])


@pytest.mark.parametrize(
    "constant",
    [
        *("01.02.2024", "1/1/2024", "2024/02/01", "1 Feb 2024", "Jan 1, 2024", "2024-02-30"),
        *("2024-01-05T12:00:00+01:00", "9:15", "2 days", "9,5", "1,000", "$5", "5%"),
    ],
)
def test_a_constant_in_another_spelling_is_refused(constant):
    with pytest.raises(InputError, match="would be compared by its letters"):
        kept(f"x >= '{constant}'", ["a"])
    assert kept(f"CAST(x AS TEXT) >= '{constant}'", ["a", "!"]) == [0]


@pytest.mark.parametrize(
    ("constant", "values"),
    [
        ("2024-01", ["2023-12", "2024-02"]),
        ("2024-01", ["2023-12-31", "2024-01-01"]),
        ("2024-Q2", ["2024-Q1", "2024-Q3"]),
        ("09:30", ["08:00", "10:00"]),
        ("25-34", ["18-24", "35-44"]),
        ("M", ["Ann", "May 5"]),
        ("2024-01-05T12:00:00Z", ["2024-01-05 11:00:00", "2024-01-05 12:00:00"]),
    ],
)
def test_what_is_in_order_is_compared(constant, values):
    assert kept(f"x >= '{constant}'", values) == [1]


@pytest.mark.parametrize(("constant", "value"), [("2024-01", "1/5/2024"), ("09:30", "8:15")])
def test_values_whose_letters_are_out_of_order_are_refused(constant, value):
    with pytest.raises(InputError, match=f"holds '{value}', which would be compared by its letters"):
        kept(f"x >= '{constant}'", [value])


LAST = "SELECT SUM(n) FROM (SELECT id, MAX_BY(n, {}) n FROM sales GROUP BY id)"


@pytest.mark.parametrize(
    "value", ["1.234.567", "1.234,50 €", "5-Mar-24", "Mar-24", "Tue, 05 Mar 2024", "9:15", "10 days 01:00:00"]
)
def test_a_persons_rows_are_not_ordered_by_the_letters_of_such_values(value):
    table = {"id": [1, 1], "x": [value, "!"], "n": [1, 2]}
    with pytest.raises(InputError, match=r"CAST\(column AS TEXT\)"):
        rows(LAST.format("x"), sales=table)
    assert rows(LAST.format("CAST(x AS TEXT)"), sales=table)["v0"] == [1]


def test_codes_and_times_without_a_date_are_still_read():
    assert rows(LAST.format("x"), sales={"id": [1, 1], "x": ["0101.21.00", "8471.30.00"], "n": [1, 2]})[
        "v0"
    ] == [2]
    assert kept("CAST(x AS TIME) > '09:30'", ["9:15", "10:30"]) == [1]


def test_a_year_of_two_digits_is_not_read_as_far_in_the_future():
    def days(*values):
        found = read({"d": list(values)}, {"d": as_date}, date_format="%d/%m/%y")
        return [day.year for (day,) in found]

    far = date.today().year + 16
    with pytest.raises(InputError, match="either century"):
        days(f"03/04/{far % 100}")
    assert days("03/04/85", "03/04/29", f"{far}-04-03") == [1985, 2029, far]


def test_durations_and_months_of_statistical_files_are_refused(tmp_path):
    frame = pd.DataFrame({"short": [3600.0], "long": [25 * 3600.0]})
    pyreadstat.write_sav(frame, path := tmp_path / "t.sav", variable_format=dict.fromkeys(frame, "TIME8"))
    assert read(path, {"short": as_text}) == [("01:00:00",)]
    with pytest.raises(InputError, match="'long' holds durations"):
        read(path, {"long": as_text})
    months = pd.DataFrame({"m": pd.to_datetime(["2023-06-01"])})
    months.to_stata(path := tmp_path / "t.dta", convert_dates={"m": "tm"})
    with pytest.raises(InputError, match="'m' holds weeks, months"):
        read(path, {"m": as_text})


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM t WHERE shop IN (SELECT UPPER(code) FROM p)",
        "SELECT COUNT(*) FROM t JOIN (SELECT TRIM(code) AS c FROM p) u ON shop = u.c",
        "SELECT COUNT(*) FROM (SELECT id, shop, TRIM(home) AS h FROM t) WHERE shop = h",
        "SELECT home, COUNT(*) FROM t WHERE shop = home AND home > 0 GROUP BY home",
    ],
)
def test_one_persons_float_file_does_not_decide_how_text_is_compared(tmp_path, sql):
    (folder := tmp_path / "t").mkdir()
    pd.DataFrame({"id": [1, 2], "shop": [7, 12], "home": ["007", "012"]}).to_parquet(folder / "a.parquet")
    pd.DataFrame({"id": [3], "shop": [float("nan")], "home": ["1"]}).to_parquet(folder / "b.parquet")
    table, lookup = hs.protect(folder, "id"), {"p": hs.public({"code": ["007"]})}
    with pytest.raises(InputError, match="The files differ in the type of 'shop'"):
        table.sql(sql, tables=lookup)
    assert (
        table.sql("SELECT SUM(COALESCE(shop, 0)) FROM t WHERE shop IN (7, 12) AND shop > id").receipt["id"]
        == 1
    )
