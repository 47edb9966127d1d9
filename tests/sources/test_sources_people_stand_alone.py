"""No statistic, type or spelling that one person brings changes how the others are read, or splits an id."""

import json
import struct
import uuid
from datetime import date, datetime
from decimal import Decimal
from math import nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushstat as hs
from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.parsing import as_date, as_number, as_text
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.server.config import TableConfig
from hushstat.server.copying import copy_table
from hushstat.sources.options import ReadOptions
from tests.sources.reading import read

ID = uuid.UUID(int=2**127 + 10)


@pytest.fixture
def folder(tmp_path):
    def write(*tables):
        for i, table in enumerate(tables):
            pq.write_table(pa.table(table), tmp_path / f"{i}.parquet")
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("ids", "condition"),
    [
        (["a", "b", "", None], "id IS NOT NULL"),
        (["a", "b", " NA", None], "id <> 'NA'"),
        (["a", "b", "NA", "NULL"], "id NOT IN ('NA', 'NULL')"),
        (pa.array([1, 2, None, None]), "id IS NOT NULL"),
        (np.array([1, 2, nan, nan]), "id IS NOT NULL"),
    ],
)
def test_a_filter_may_leave_out_the_rows_without_an_id(ids, condition):
    with Ledger() as ledger:
        ledger.create_budget("default", Cost(10**6))
    table = hs.protect(pa.table({"id": ids, "x": [1] * 4}), "id")
    for other in (table, table.where("x IS NOT NULL"), table.where(f"{condition} OR x = 1")):
        with pytest.raises(InputError, match="leave those rows out with the filter id "):
            other.agg(hs.count()).publish()
    assert table.where(f"x = 1 AND {condition}").agg(hs.count()).publish(10**6).rows()[0]["count"] == 2


def test_leaving_out_empty_ids_does_not_make_a_person_of_na():
    with pytest.raises(InputError, match="id <> 'NA'"):
        hs.protect({"id": ["a", "NA", None]}, "id").where("id IS NOT NULL").agg(hs.count()).publish()


def test_nan_is_missing_though_the_statistics_leave_it_out(folder, tmp_path):
    assert read(folder({"x": [1, 2, nan]}), {"x": as_number}) == [(1,), (2,), (None,)]
    pl.DataFrame({"x": [1.0, 1.0, nan]}).write_parquet(tmp_path / "0.parquet")
    assert read(tmp_path, {"x": as_text}) == [("1",), ("1",), (None,)]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("SELECT count(*) FROM t WHERE x > 2000", 100),
        ("SELECT count(*) FROM t WHERE x < 2000", 200),
        ("SELECT count(*) FROM t WHERE s = 'zzz'", 100),
        ("SELECT max(x) FROM t", 77777),
        ("SELECT max(x) FROM (SELECT x, count(*) FROM t GROUP BY x)", 77777),
        ("SELECT count(*) FROM t JOIN (SELECT 77777::BIGINT AS y) ON x = y", 100),
    ],
)
def test_false_statistics_change_nothing(folder, select, expected):
    path = folder({"x": [1000, 1001, 77777] * 100, "s": ["aaa", "bbb", "zzz"] * 100}) / "0.parquet"
    content = path.read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    false = content[footer:].replace(struct.pack("<q", 77777), struct.pack("<q", 1001))
    path.write_bytes(content[:footer] + false.replace(b"zzz", b"bbb"))
    assert pq.read_metadata(path).row_group(0).column(0).statistics.max == 1001
    with DuckDBSession() as session:
        session.connection.database.execute(f"CREATE TEMP VIEW t AS {session.open(path).query.text}")
        assert session.connection.database.execute(select).fetchall() == [(expected,)]


def test_a_time_that_the_parquet_reader_fails_on_is_found_on_opening(folder):
    source = folder({"t": pa.array([0, 2**62], pa.timestamp("ms"))})
    with DuckDBSession() as session, pytest.raises(InputError, match="Could not convert Timestamp"):
        session.open(source)


FRAMES = [dict, pd.DataFrame, lambda columns: pl.DataFrame(columns, dict.fromkeys(columns, pl.Object))]


@pytest.mark.parametrize("make", FRAMES)
def test_equal_objects_are_one_id_and_other_objects_are_no_id(make):
    copies = [uuid.UUID(str(ID)), uuid.UUID(str(ID)), str(ID)]
    assert read(make({"customer": copies}), {"customer": as_text}) == [(str(ID),)] * 3
    same = [b"a\xff'", bytearray(b"a\xff'"), memoryview(b"a\xff'")]
    in_arrow = read(pa.table({"customer": same[:1]}), {"customer": as_text})
    assert read(make({"customer": same}), {"customer": as_text}) == in_arrow * 3
    with pytest.raises(InputError, match="type object, which cannot name a person"):
        read(make({"customer": [ID, object()]}), {"customer": as_text}, check=False)


@pytest.mark.parametrize("value", [[1], {"a": 1}])
def test_a_nested_value_is_no_id(folder, value):
    with pytest.raises(InputError, match="cannot name a person"):
        read(folder({"customer": [value]}), {"customer": as_text}, check=False)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["7"], [7.0]),
        (["007"], [7]),
        ([2**53 + 1], [7.0]),
        ([2**24 + 1], pa.array([2**24], pa.float32())),
        ([str(ID).upper()], pa.array([ID.bytes], pa.uuid())),
    ],
)
def test_types_that_would_split_or_merge_ids_are_refused(folder, first, second):
    with pytest.raises(InputError, match=r"\.parquet but .*\.parquet.*one type"):
        read(folder({"customer": first}, {"customer": second}), {"customer": as_text}, check=False)


def test_ids_that_a_float_has_rounded_are_refused():
    with pytest.raises(InputError, match="rounded to a float"):
        read({"customer": np.array([2.0**60])}, {"customer": as_text})


def test_files_may_differ_where_no_value_changes(folder):
    source = folder(
        {"customer": [7], "Net Pay": [1], "city": ["Oslo"], "day": [date(2024, 1, 2)], "extra": [{"a": [1]}]},
        {"day": [date(2024, 1, 3)], "city": [None], "netPay": [2.5], "Customer": [7.0]},
        {"customer": pa.array([8], pa.uint8()), "net_pay": [3], "city": pa.nulls(1, "f8"), "day": [None]},
    )
    assert read(source, {"customer": as_text, "net_pay": as_number, "city": as_text, "day": as_date}) == [
        ("7", 1, "Oslo", date(2024, 1, 2)),
        ("7", 2.5, None, date(2024, 1, 3)),
        ("8", 3, None, None),
    ]
    with pytest.raises(InputError, match=r"1\.parquet has no column 'extra'"):
        read(source, {"extra": as_text})


def grouped(source, key):
    text = f"SELECT {key} AS g, COUNT(*) AS n FROM t GROUP BY 1"
    return list(map(repr, hs.protect(source / "*.parquet", "id", name="t").sql(text, 1).table.columns["g"]))


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [(1, nan, "k"), (1, 2.5, "k + 1"), (date(2024, 1, 2), datetime(2024, 1, 2, 9), "k")],
)
def test_one_persons_file_cannot_change_the_type_of_a_key(folder, old, new, key):
    source = folder({"id": range(3000), "k": [old] * 3000}, {"id": [3000], "k": [new]})
    with pytest.raises(InputError, match="one type in every file"):
        grouped(source, key)


@pytest.mark.parametrize(
    ("own", "key"),
    [("i8", "CAST(k AS INTEGER)"), ("i8", "CAST(k AS TEXT)"), ("i8", "k || ''"), ("f4", "k || ''")],
)
def test_a_key_with_a_type_of_its_own_is_the_same_beside_a_file_of_doubles(folder, own, key):
    old = {"id": range(3000), "k": pa.array([1.1] * 3000).cast(own, safe=False)}
    without = grouped(folder(old), key)
    assert len(without) == 1
    assert grouped(folder(old, {"id": [3000.0], "k": [nan]}), key) == without


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (pa.nulls(2), [datetime(2024, 1, 1)]),
        (pa.nulls(2, pa.float64()), ["a"]),
        (pa.nulls(2, pa.float64()), pa.nulls(1, pa.timestamp("us"))),
    ],
)
def test_a_column_that_is_empty_but_for_one_persons_file_is_not_used(folder, old, new):
    source = folder({"id": [1, 2], "k": old}, {"id": [3], "k": new})
    with pytest.raises(InputError, match="values for one person at most"):
        grouped(source, "COALESCE(k, id) IS NULL")
    assert grouped(source, "id > 0") == ["False", "True", "None"]


@pytest.mark.parametrize(
    ("second_id", "second"),
    [([3.5], [2.5]), ([3.5], pa.nulls(1, pa.float64())), (pa.array([Decimal("3.50")]), [6])],
)
def test_nor_do_one_persons_two_files_give_a_column_its_type(folder, second_id, second):
    files = {"id": [1.0, 2.0], "k": pa.nulls(2)}, {"id": [3.5], "k": [5]}, {"id": second_id, "k": second}
    with pytest.raises(InputError, match="values for one person at most"):
        grouped(folder(*files), "COALESCE(k, id) IS NULL")


def test_a_query_that_only_floats_allow_does_not_pass_the_check(folder):
    source = folder({"id": [1], "k": [7], "n": [1]}, {"id": [2], "k": [7.5], "n": [0.5]})
    with pytest.raises(InputError, match="one type in every file"):
        grouped(source, "CASE WHEN n <> '1e-1' THEN k END")


def test_a_served_column_of_integers_and_floats_needs_a_declared_type(folder, tmp_path_factory):
    source = folder({"id": [1], "k": [1]}, {"id": [2], "k": [nan]})
    settings = {"source": str(source), "person": "id", "budget": "b", "version": "1"}
    copy = tmp_path_factory.mktemp("served") / "copy.parquet"
    with pytest.raises(InputError, match="differ in the type of 'k'"):
        copy_table(TableConfig(**settings), copy)
    table = copy_table(TableConfig(**settings, types={"k": "integer"}), copy).table
    assert (table.columns["k"], table.promoted) == (Kind.INTEGER, set())


@pytest.mark.parametrize("newcomer", ["", "9;1\n"])
def test_one_row_cannot_choose_the_separator_of_a_file_with_no_header(saved, newcomer):
    path, roles = saved(f"7;12,5\n8;3,5\n{newcomer}"), {"customer": as_text, "pay": as_number}
    assert read(path, roles, column_names=list(roles), decimal=",")[:2] == [("7", 12.5), ("8", 3.5)]
    with pytest.raises(InputError, match=r"separated by ',' or by ';'|a decimal comma"):
        read(path, roles, column_names=list(roles))


def test_one_row_cannot_move_the_header_of_a_file_that_is_only_counted(saved):
    def count(text, **options):
        with DuckDBSession() as session:
            table = session.open(saved(text), ReadOptions(**options), wanted=())
            return len(session.fetch(table.query.select({"one": "1"}))["one"])

    tags = "tags\n" + "a\n" * 30 + "a|b\n"
    for doubtful in (tags, tags + "a|c\n"):
        with pytest.raises(InputError, match="could be on line 1 or 32"):
            count(doubtful)
    assert count(tags + "a|c\n", column_names="tags", header_rows=1) == 32
    assert count("Title\nid,pay\n1,2\n") == count("Title;\nid;pay\n1;2\n") == 1


def test_a_folders_name_never_replaces_a_column(tmp_path):
    for city in ("New%20York", "__HIVE_DEFAULT_PARTITION__", "Oslo"):
        (inner := tmp_path / "year=2024" / f"city={city}").mkdir(parents=True)
        pq.write_table(pa.table({"Year": [1999], "file_index": [5]}), inner / "a.parquet")
    (inner / "b.parquet").symlink_to(inner / "a.parquet")
    expected = [("1999", "New York"), ("1999", "Oslo"), ("1999", None)]
    for source in (tmp_path, tmp_path / "year=2024", tmp_path / "year=2024" / "*" / "*.parquet"):
        assert read(source, {"year": as_text, "city": as_text}) == expected


@pytest.mark.parametrize(
    "newcomer", [{"net_pay": 9}, {"NETPAY": 9}, {"net_pay": 9, "Net Pay": 1}, dict.fromkeys(range(11_000), 9)]
)
def test_one_records_keys_leave_the_others_alone(saved, newcomer):
    records = [newcomer, {"netPay": 1}, {"netPay": 2}]
    path = saved("\n".join(map(json.dumps, records)), "t.jsonl")
    own = None if 0 in newcomer else 9
    assert read(path, {"net_pay": as_number}) == [(own,), (1,), (2,)]


def test_a_json_id_is_the_same_as_an_integer_and_as_a_float(saved):
    path = saved('{"customer": 7}\n{"customer": 7.0}\n{"customer": "7"}', "t.jsonl")
    assert read(path, {"customer": as_text}) == [("7",)] * 3


@pytest.mark.parametrize(
    ("others", "own", "text"),
    [
        (pa.nulls(2, "f8"), ["x"], "SELECT COUNT(*) FROM t WHERE COALESCE(k, code) = '7'"),
        (pa.nulls(2), [1], "SELECT k, COUNT(*) FROM t GROUP BY k"),
    ],
)
def test_one_person_s_file_does_not_decide_how_another_column_is_read(folder, others, own, text):
    rest = {"id": [1, 2], "k": others, "code": ["007"] * 2, "big": [10**18] * 2}
    table = hs.protect(
        folder(rest, {"id": [3], "k": own, "code": ["1"], "big": [1]}) / "*.parquet", "id", name="t"
    )
    with pytest.raises(InputError, match="differ in the type of 'k'"):
        table.sql(text)
    assert table.sql("SELECT SUM(big + LENGTH(code)) FROM t").receipt["id"] == 1


def test_a_column_that_several_people_fill_may_be_empty_in_another_file(folder):
    source = folder({"id": [1, 2], "k": ["a", "b"]}, {"id": [3], "k": pa.nulls(1, "f8")})
    assert hs.protect(source / "*.parquet", "id").group_by("k").agg(hs.count()).publish().receipt["id"] == 1


def test_one_person_s_type_is_known_beside_untyped_files_and_under_two_spellings(folder):
    empty = ({"id": [str(i)], "k": pa.nulls(1, own), "code": ["007"]} for i, own in enumerate(("null", "f8")))
    source = folder(*empty, {"id": ["9", "9 "], "k": ["x", "y"], "code": ["1", "1"]}) / "*.parquet"
    with pytest.raises(InputError, match="differ in the type of 'k'"):
        hs.protect(source, "id", name="t").sql("SELECT COUNT(*) FROM t WHERE COALESCE(k, code) = '007'")


def test_one_file_s_header_does_not_choose_among_the_columns_of_others(folder):
    source = folder({"net_pay": [1]}, {"net_pay": [2], "netPay": [3]})
    assert read(source, {"net_pay": as_number}) == [(1,), (2,)]
    with pytest.raises(InputError, match=r"0\.parquet has no column 'netPay'"):
        read(source, {"netPay": as_number})
