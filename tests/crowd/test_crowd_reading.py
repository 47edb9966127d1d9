"""Columns of names come out the same by every way of reading them."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hushstat.backends.columns import Coded, column_names, read_columns
from hushstat.crowd.plain_frames import plain_names, plain_text
from hushstat.crowd.rows import Layout, Table
from hushstat.errors import InputError
from hushstat.output.csv_text import write_csv

PLAIN = {
    "integers": [10, 9, -1, 10],
    "words": ["b", "\u00e9", "\u9d28", "Z z", "\U0001f986", "\uff21"],
    "booleans": [True, False, True],
    "whole floats": [1.0, -0.0, 12.0, 0.0],
    "categories": pd.Categorical([3, 20, 3], categories=[20, 7, 3]),
    "categories of words": pd.Categorical(["b", "a"]),
}
UNTIDY = [[" a", "a"], ["a\u00a0"], ["a", None], [""], [0.5], [np.inf], [1e20], [1, "1"], [1, True]]


@pytest.mark.parametrize("kind", PLAIN)
def test_a_plain_frame_is_read_as_the_engine_reads_it(kind):
    frame = pd.DataFrame({"Unnamed: 0": 1, "value": PLAIN[kind]}).rename_axis("row")
    quick, usual = plain_text(frame, ["value"])["value"], read_columns(frame, text=["value"])["value"]
    assert (quick.labels, quick.codes.tolist()) == (usual.labels, usual.codes.tolist())
    assert plain_names(frame) == column_names(frame)


@pytest.mark.parametrize("values", UNTIDY, ids=repr)
def test_anything_else_is_left_to_the_engine(values):
    assert plain_text(pd.DataFrame({"value": values}), ["value"]) is None


def test_many_names_keep_their_rows():
    names = [f"{'' if n % 3 else ' '}w{n % 50_000}" if n % 1000 else None for n in range(140_000)]
    found = read_columns({"label": names}, text=["label"], allow_missing=True)["label"]
    assert found.tolist() == [name and name.strip() for name in names]
    assert found.labels == sorted(set(found.tolist()) - {None})


def test_names_with_the_same_hash_stay_apart():
    """DuckDB hashes the halves of a wide integer alike, so these two collide."""
    ids = [2 * 2**64 + 1, 2**64 + 2, None, 2**64 + 2]
    table = pa.table({"key": pa.array([n and Decimal(n) for n in ids], pa.decimal128(38, 0))})
    found = read_columns(table, text=["key"], allow_missing=True)["key"]
    assert found.tolist() == [n and str(n) for n in ids]


@pytest.mark.parametrize("odd", ["\u9d28", 'a,"b"\n', "=1+1", "a\0", "x" * 100])
@pytest.mark.parametrize("width", [1, 2])
def test_coded_columns_are_written_as_lists_are(odd, width):
    column = Coded(np.arange(70_000) % 3 - 1, ["a", odd])
    files = [io.StringIO(), io.StringIO()]
    for file, values in zip(files, (column, column.tolist()), strict=True):
        write_csv(dict.fromkeys("ab"[:width], values), file)
    assert files[0].getvalue().splitlines()[:9] == files[1].getvalue().splitlines()[:9]
    assert len(files[0].getvalue()) == len(files[1].getvalue())


def test_one_worker_is_not_two_and_a_title_hides_no_column(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "Noise,Oslo,May,2024\nworker,task,value,round\nNA,a,1,x\n8,a,1,x\n8.0,b,1,x\n"
    )
    table = Table(path, Layout(), None)
    assert table.round_column("value") == "round"
    with pytest.raises(InputError, match="two spellings"):
        table.read("value", as_text=False)
