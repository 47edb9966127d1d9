"""One person has one id, and one id is one person, in every format and across the tables of a release."""

import sqlite3
import uuid
from array import array
from contextlib import closing, nullcontext
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hushstat as hs
from hushstat.compile.parsing import as_number, as_text
from hushstat.errors import InputError
from tests.sources.reading import read

IDS = {"customer": as_text}
ID = uuid.UUID(int=2**127 + 10)
SPELLINGS = [
    (str(ID), str(ID).upper()),
    (f" {ID}", f" {str(ID).upper()}"),
    (str(ID), f"{{{ID}}}"),
    (str(ID), ID.hex),
    (ID.hex, ID.hex.upper()),
    (f"{ID.hex}    ", str(ID)),
    (ID.urn, str(ID)),
    ("AB" * 16, "Ab" * 16),
    (str(ID), ID.bytes),
    ("\u2068ann\u2069", "ann"),
    ("José", "José".encode()),
    ("CORP\\ann", b"CORP\\ann"),
    ("7", "7.0"),
    ("7", "7,0"),
    ("200000", "2e+05"),
    ("7.0", "7.00 "),
    ("12.1", "12,1"),
    ("+47", "'+47"),
    ("ann@x.test", "ann@x.test\u200b"),
    ("\u202a+47 555\u202c", "+47 555"),
    *(
        (name, normalize("NFD", name))
        for name in ("Zoë", "Nguyễn\nVăn", "한국", "がくせい", "Йорг", "أحمد", "কোন")
    ),
]


@pytest.mark.parametrize(("one", "other"), SPELLINGS)
def test_two_spellings_of_an_id_are_refused_and_either_alone_is_read(one, other):
    for alone in (one, other):
        assert len(read({"customer": [alone, "8", str(uuid.UUID(int=1))]}, IDS)) == 3
    with pytest.raises(InputError, match="one id in two spellings"):
        read({"customer": [one, other]}, IDS)


def combined(one, other):
    first, second = (hs.protect(pa.table({"id": ids}), "id", name=n) for ids, n in ((one, "a"), (other, "b")))
    return first.union(second).agg(hs.people()), first.join(second, on="id").agg(hs.people())


@pytest.mark.parametrize(
    ("one", "other"),
    [*SPELLINGS, (7, "7.0"), ("007", 7), ("007", "7.0"), ("00", "0"), ("Ann@x.test", "ann@x.test")],
)
def test_two_tables_must_spell_an_id_alike(one, other):
    for asked in combined([one], [other]):
        with pytest.raises(InputError, match="one id in two spellings"):
            asked.publish()


@pytest.mark.parametrize(
    ("one", "other"),
    [(["aB", "Ab"], ["aB", "AB"]), ([b"Ann Lee"], ["Ann Lee"]), ([7], ["7"]), (["07", "7"], ["07", "7"])],
)
def test_ids_that_tables_spell_alike_pass(one, other):
    assert [asked.publish(0.1).receipt["id"] for asked in combined(one, other)] == [1, 2]


def to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as database:
        frame.to_sql("t", database, index=False)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "jsonl": lambda frame, path: path.write_text(f'{{"customer": {frame.customer[0]:.1f}}}'),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
    "db": to_sqlite,
    "parquet": pd.DataFrame.to_parquet,
}


@pytest.mark.parametrize("long", [2.0**53 + 2, 123456789012345000.0])
@pytest.mark.parametrize("suffix", WRITERS)
def test_an_id_that_a_float_has_rounded_is_refused(tmp_path, suffix, long):
    WRITERS[suffix](pd.DataFrame({"customer": [123456789012345.0]}), short := tmp_path / f"short.{suffix}")
    assert read(short, IDS)[0][0].removesuffix(".0") == "123456789012345"
    WRITERS[suffix](pd.DataFrame({"customer": [long]}), path := tmp_path / f"long.{suffix}")
    with pytest.raises(InputError, match="rounded to a float"):
        read(path, IDS)


@pytest.mark.parametrize(
    "ids",
    [
        [1e17],
        ["1,23457E+17"],
        ["1e+18"],
        ["-1.2E+18"],
        pd.Series([9e8], dtype="f4"),
        pa.array([9e8], "f4"),
        np.array([9e8], "f4"),
        [np.float32(9e8)],
        pd.Series([3000], dtype="f2"),
        pa.array(np.array([3000], "f2")),
        np.array([np.inf], "f2"),
        [np.float16(3000)],
        pd.Series([9e8], dtype="f4").astype("category"),
    ],
)
def test_a_rounded_id_in_a_frame(ids):
    with pytest.raises(InputError, match="rounded to a float"):
        read({"customer": ids}, IDS)


@pytest.mark.parametrize("suffix", ["parquet", "feather", None])
def test_a_float_of_16_bits_is_an_id_only_while_it_is_exact(tmp_path, suffix):
    def saved(number):
        frame = pd.DataFrame({"customer": np.array([number], "f2")})
        if suffix:
            getattr(frame, f"to_{suffix}")(tmp_path / f"{number}.{suffix}")
        return tmp_path / f"{number}.{suffix}" if suffix else frame

    assert read(saved(2047), IDS) == [("2047",)]
    with pytest.raises(InputError, match="rounded to a float"):
        read(saved(2049), IDS)


def test_times_are_ids_only_in_whole_seconds():
    assert len(set(read(pd.DataFrame({"customer": pd.date_range("2024", periods=3, freq="s")}), IDS))) == 3
    with pytest.raises(InputError, match="fractions of a second"):
        read(pd.DataFrame({"customer": pd.date_range("2024", periods=3, freq="ms")}), IDS)


@given(
    st.lists(
        st.lists(st.sampled_from(b" \t\\x0a'\xff\xa0"), min_size=1, max_size=4).map(bytes),
        min_size=1,
        unique=True,
    )
)
def test_different_bytes_are_different_ids(ids):
    typed = read(pa.table({"customer": ids}), IDS)
    assert len(set(typed)) == len(ids)
    assert read({"customer": ids}, IDS) == typed


def test_one_pair_of_ids_does_not_excuse_two_tables_that_differ_in_letter_case():
    lower, upper = ([f"{letter}{i}" for i in range(20)] for letter in "uU")
    with pytest.raises(InputError, match="one id in two spellings"):
        combined([*lower, "zed", "ZED"], upper)[0].publish()


@pytest.mark.parametrize("letters", ["uU", "üÜ"])
def test_a_third_table_does_not_excuse_two_that_differ_in_letter_case(letters):
    lower, upper = ([f"{letter}{i}" for i in range(20)] for letter in letters)
    both = [f"{letter}x{i}" for letter in letters for i in range(20)]
    a, b, c = (hs.protect({"id": ids}, "id", name=f"t{i}") for i, ids in enumerate([lower, upper, both]))
    with pytest.raises(InputError, match="one id in two spellings"):
        a.union(b).union(c).agg(hs.people()).publish()


def test_a_decimal_comma_does_not_part_an_id_as_a_number_from_its_text(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"id": 12.1}\n{"id": "12.1"}\n')
    with pytest.raises(InputError, match="one id in two spellings"):
        hs.protect(path, "id", decimal=",").agg(hs.people()).publish()


def test_stata_s_usual_floats_round_an_id_of_nine_digits(tmp_path):
    pd.DataFrame({"customer": np.array([9e8, np.nan], "f4")}).to_stata(tmp_path / "t.dta")
    with pytest.raises(InputError, match="rounded to a float"):
        read(tmp_path / "t.dta", IDS)


@pytest.mark.parametrize("ids", [[True, False], pd.date_range("2024", periods=2, freq="ns")])
def test_types_that_cannot_keep_people_apart(ids):
    with pytest.raises(InputError, match="cannot name a person"):
        read(pd.DataFrame({"customer": ids}), IDS)


def test_a_json_record_without_an_id_does_not_borrow_a_key_that_others_tell_from_it(saved):
    both = '{"cust_omer": "a", "customer": 1}\n'
    assert read(saved(both, "t.jsonl"), IDS) == [("1",)]
    with pytest.raises(InputError, match="some records lack 'customer'"):
        read(saved(both + '{"cust_omer": "b"}', "t.jsonl"), IDS)


def test_a_store_s_own_row_number_does_not_stand_in_for_the_person(tmp_path, saved):
    rows = pa.table({"customer": [7, 7], "_customer": [1, 2]})
    pq.write_to_dataset(rows, tmp_path / "parts", partition_cols=["customer"])
    assert read(tmp_path / "parts", IDS) == [("7",), ("7",)]
    for source in (saved("_customer,pay\n1,2\n"), saved('{"_customer": 1}', "t.jsonl")):
        with pytest.raises(InputError, match="customer"):
            hs.protect(source, "customer").agg(hs.people()).publish()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("_customer,customer", "customer,_customer"),
        ("customer,x", "_customer,x"),
        ("customer,item_id,q1_1,q11", "Item Id,Customer,q1_1,q11"),
        ("customer,cust_omer", "cust_omer,customer"),
    ],
)
def test_a_repeated_header_tells_apart_the_names_that_a_query_does(saved, first, second):
    assert read(saved(f"{first}\n1,1\n{first.upper()}\n2,2\n"), IDS) == [("1",), ("2",)]
    with pytest.raises(InputError, match="repeats its header"):
        read(saved(f"{first}\n1,1\n{second}\n2,2\n"), IDS)


def test_another_file_s_type_does_not_merge_ids_with_many_decimals(tmp_path):
    for name, ids in (("a", ["1." + "0" * 19 + digit for digit in "12"]), ("b", ["2.5"])):
        pq.write_table(pa.table({"customer": list(map(Decimal, ids))}), tmp_path / f"{name}.parquet")
    assert read(tmp_path / "b.parquet", IDS) == [("2.5",)]
    with pytest.raises(InputError, match="more decimals"):
        read(tmp_path / "*.parquet", IDS)


def test_wide_decimals_are_read_as_the_nearest_doubles_and_are_no_ids_in_parquet(tmp_path):
    numbers = ["0.1", "11", "9846885253", "1234567890123457"]
    wide = pa.array(map(Decimal, numbers), pa.decimal256(76, 38))
    pq.write_table(table := pa.table({"n": wide}), path := tmp_path / "t.parquet")
    for source in (table, path):
        found = read(source, {"n": as_number})
        assert found == [(float(number),) for number in numbers]
    pq.write_table(pa.table({"customer": wide}), path)
    with pytest.raises(InputError, match="over 38 digits"):
        read(path, IDS)


def test_wide_decimal_ids_keep_their_digits_or_are_refused():
    ids = [10**40 + 1, 10**40 + 2]
    whole = pa.table({"customer": pa.array(ids, pa.decimal256(76, 0))})
    assert read(whole, IDS) == [(str(one),) for one in ids]
    with pytest.raises(InputError, match="cannot name a person"):
        read(pa.table({"customer": pa.array(ids, pa.decimal256(76, 2))}), IDS)


def test_a_folder_with_coded_ids_in_only_some_files_is_refused(tmp_path):
    for name, ids in (("a", pd.Categorical(["501", "502"])), ("b", [501, 502])):
        pd.DataFrame({"customer": ids}).to_stata(tmp_path / f"{name}.dta", write_index=False)
    with pytest.raises(InputError, match="labelled codes and others are not"):
        read(tmp_path / "*.dta", IDS)


def test_ids_that_sas_has_cut_to_four_bytes_are_refused(tmp_path):
    def saved_in_four_bytes(number):
        frame, path = pd.DataFrame({"customer": [number]}), tmp_path / "t.xpt"
        pyreadstat.write_xport(frame, path, file_format_version=5)
        content = bytearray(path.read_bytes())
        content[content.find(b"HEADER RECORD*******NAMESTR") + 85] = 4  # the width
        content[-76:-72] = b"    "
        path.write_bytes(content)
        return path

    assert read(saved_in_four_bytes(7.0), IDS) == [("7",)]
    with pytest.raises(InputError, match="rounded"):
        read(saved_in_four_bytes(40_000_001.0), IDS)


def test_a_name_that_fits_two_keys_of_a_json_record_is_refused(saved):
    with pytest.raises(InputError, match="more than one column"):
        read(saved('{"cust-omer": "a", "cust_omer": "b"}', "t.jsonl"), IDS)


def test_a_header_that_is_merged_over_two_rows_makes_up_no_person(tmp_path):
    book = openpyxl.Workbook()
    for row in (["customer", "pay"], [None, "net"], [7, 1]):
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="--header-rows"):
        read(path, IDS)
    assert read(path, IDS, header_rows=2) == [("7",)]
    for row in (["Customer", "pay"], [None, "net"], [8, 1]):
        book.active.append(row)
    book.active.merge_cells("A4:A5")
    book.save(path)
    with pytest.raises(InputError, match="merged over several rows"):
        read(path, IDS, header_rows=2)


def test_a_heading_over_several_filled_columns_is_no_person_column(saved):
    assert read(saved("customer,,pay\n7,,1\n"), IDS) == [("7",)]
    for rows, name in ((None, ""), (2, "Unnamed: 1")):
        with pytest.raises(InputError, match="heading over several columns"):
            read(saved(f"customer,{name},pay\nrow,id,\n1,7,1\n"), IDS, header_rows=rows)


def test_a_header_s_rows_that_were_counted_from_above_the_names_skip_nobody(saved):
    source = saved("Buyer,,Pay,\ntype,customer,net,gross\na,1,2,3\na,2,2,3\n")
    assert read(source, IDS) == [("1",), ("2",)]
    with pytest.raises(InputError, match="may or may not count the rows above"):
        read(source, IDS, header_rows=2)


@pytest.mark.parametrize("names", [None, "customer,pay"])
def test_a_header_s_rows_that_were_counted_with_empty_ones_skip_nobody(saved, names):
    with pytest.raises(InputError, match="empty row in its header or above it"):
        read(saved(",\ncustomer,pay\n1,2\n2,2\n"), IDS, header_rows=2, column_names=names)


@pytest.mark.parametrize("top", ["customer", "buyer"])
def test_a_name_that_is_merged_down_a_header_is_no_value(tmp_path, top):
    book = openpyxl.Workbook()
    for row in ([top, "city"], ["no." if top == "customer" else "customer"], [7, "Oslo"]):
        book.active.append(row)
    book.active.merge_cells("B1:B2")
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="--header-rows") if top == "customer" else nullcontext():
        assert read(path, {"customer": as_text, "city": as_text}) == [("7", "Oslo")]


def test_an_id_is_not_another_s_label(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"customer": ["P5"]}), tmp_path / "a.sav")
    labels = {"customer": {"c0": "P5"}}
    pyreadstat.write_sav(pd.DataFrame({"customer": ["c0"]}), tmp_path / "b.sav", variable_value_labels=labels)
    with pytest.raises(InputError, match="labelled codes and others are not"):
        read(tmp_path / "*.sav", IDS)


@pytest.mark.parametrize("mark", [".", "NaT", "-"])
def test_a_program_s_mark_for_a_missing_value_is_no_id(mark):
    with pytest.raises(InputError, match="missing ids"):
        read({"customer": ["7", mark]}, IDS)


def test_numpy_s_durations_are_no_ids():
    with pytest.raises(InputError, match="cannot name a person"):
        read({"customer": np.arange(9).astype("m8[ns]")}, IDS)


@pytest.mark.parametrize(
    "ids",
    [
        pl.Series([1, 2]).cast(pl.Datetime("ns")),
        pd.Series(pd.to_datetime([1, 2])),
        pa.array([1, 2], pa.timestamp("ns")),
        pa.array([2.0**27], pa.float32()).dictionary_encode(),
        np.array([100.1], "f2"),
        array("f", [2**27]),
    ],
)
def test_a_series_in_a_dict_is_checked_before_it_loses_digits(ids):
    with pytest.raises(InputError, match=r"nanoseconds|rounded"):
        read({"customer": ids}, IDS)


def test_series_with_different_indexes_are_not_paired_by_position():
    with pytest.raises(InputError, match="different indexes"):
        read({"customer": pd.Series([1, 2]), "pay": pd.Series([5, 6], index=[1, 0])}, IDS)


def test_a_space_before_a_guarded_id_makes_no_second_person(saved):
    with pytest.raises(InputError, match="two spellings"):
        read(saved("pay,customer\n1,'+47\n2, '+47\n"), IDS)


def test_nanoseconds_in_an_array():
    with pytest.raises(InputError, match="cannot name a person"):
        read({"customer": np.arange(2).astype("M8[ns]")}, IDS)


@pytest.mark.parametrize("label", ["total", "Total:", "Subtotal"])
def test_totals_are_no_person_however_they_are_labelled(label):
    with pytest.raises(InputError, match="row of totals"):
        read({"customer": ["1", label, "2"]}, IDS)


def test_the_mark_of_an_appended_file_is_no_part_of_an_id(saved):
    assert read(saved("\ufeff7,a\n" * 2), IDS, column_names="customer,x") == [("7",)] * 2


def test_a_thousand_is_not_one():
    assert len(read({"customer": ["1", "1,000", "2.0"]}, IDS)) == 3


@pytest.mark.parametrize("suffix", ["dta", "parquet"])
def test_a_narrow_float_is_an_id_only_if_it_is_whole(tmp_path, suffix):
    for name, number in (("exact", 7), ("rounded", 100000.1)):
        WRITERS[suffix](pd.DataFrame({"customer": np.array([number], "f4")}), tmp_path / f"{name}.{suffix}")
    assert read(tmp_path / f"exact.{suffix}", IDS) == [("7",)]
    with pytest.raises(InputError, match="rounded to a float"):
        read(tmp_path / f"rounded.{suffix}", IDS)
