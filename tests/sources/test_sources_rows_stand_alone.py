"""No row changes how another is read, and after opening none can make a query fail."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.backends.columns import read_columns
from hushstat.compile.parsing import as_date, as_number, as_text
from hushstat.errors import InputError
from tests.sources.reading import CLEAN, ROWS, read


@pytest.mark.parametrize("place", [0, 50_000])
def test_a_missing_value_anywhere_changes_no_type(saved, place):
    amounts = ["1.5"] * 50_001
    amounts[place] = "n/a"
    path = saved("customer,amount\n" + "".join(f"007,{amount}\n" for amount in amounts))
    rows = read(path, {"customer": as_text, "amount": as_number})
    assert rows.pop(place) == ("007", None)
    assert set(rows) == {("007", 1.5)}


def test_one_date_cannot_swap_day_and_month_in_the_others(saved):
    path = saved("day\n01/02/2024\n01/13/2024\n")
    assert read(path, {"day": as_date}, check=False) == [(None,), (None,)]
    assert read(path, {"day": as_date}, check=False, date_format="%d/%m/%Y") == [(date(2024, 2, 1),), (None,)]


@pytest.mark.parametrize("row", ["x,1,13/01/2024,1;5", '1.5,true,0,"1,5"', "customer,city,day,amount"])
def test_an_odd_first_row_leaves_the_rest_alone(saved, row):
    assert read(saved(CLEAN.replace("\n", f"\n{row}\n", 1)), check=False)[-4:] == ROWS


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20))
def test_numbers_are_read_exactly(numbers):
    assert read({"x": [repr(x) for x in numbers]}, {"x": as_number}) == [(x,) for x in numbers]


@given(
    st.lists(st.text("0123456789.,-+eE_ :/TJan\u00a0\u2212", max_size=12) | st.text(max_size=5), min_size=1)
)
def test_no_text_makes_a_reading_fail(texts):
    rows = read({"x": texts, "y": texts}, {"x": as_number, "y": as_date}, check=False)
    assert len(rows) == len(texts)
    assert all(number == number for number, _ in rows)


def test_a_key_has_one_spelling_whatever_its_type():
    columns = {"a": np.array([2024, 0]), "b": np.array([2024.0, -0.0]), "c": [" 2024", "0"]}
    assert read(columns, dict.fromkeys(columns, as_text)) == [("2024",) * 3, ("0",) * 3]


def test_names_may_be_anything(saved):
    path = saved('net-pay,Net Pay 2,select,"a""b",C0,SOURCE\n1,2,3,4,5,6\n')
    names = ["net-pay", "net_pay_2", "SELECT", 'a"b', "c0", "source"]
    assert read(path, dict.fromkeys(names, as_number)) == [(1, 2, 3, 4, 5, 6)]


def test_columns_come_in_row_order_and_faults_with_their_row(saved):
    columns = read_columns(saved(CLEAN), text=["City"], numbers=["amount"], allow_missing=["amount"])
    assert columns["City"].tolist() == [row[1] for row in ROWS]
    np.testing.assert_array_equal(columns["amount"], [1234.5, 12.25, -3, np.nan])
    with pytest.raises(InputError, match=r"row 4 .* 'amount' has no value"):
        read_columns(saved(CLEAN), numbers=["amount"])
    with pytest.raises(InputError, match=r"row 2 .* 'twelve', which is not a number"):
        read_columns(saved(CLEAN.replace("12.25", "twelve")), numbers=["amount"])


CELLS = st.sampled_from(
    ["", "a", " b ", '5" x', '"c,d"', ' "e"', '  "f"', '"g" ', '"h""i"', '"j\nk"', '"l\r\n"', '""', "\t"]
)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_a_short_row_leaves_the_other_rows_alone(tmp_path_factory, rows, end):
    path, roles = tmp_path_factory.mktemp("short") / "t.csv", dict.fromkeys(["id", "x", "y", "z"], as_text)
    lines = ["id,x,y,z", *(",".join((str(i), *row)) for i, row in enumerate(rows))]
    path.write_bytes((end.join(lines) + end).encode())
    alone = read(path, roles)
    assert len(alone) == len(rows)
    path.write_bytes((end.join([*lines, "9,short"]) + end).encode())
    assert read(path, roles) == [*alone, ("9", "short", None, None)]
