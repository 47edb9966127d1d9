import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hushstat.backends.opening import engine_for
from hushstat.errors import InputError
from hushstat.sources.identity import source_name, source_version
from hushstat.sources.remote import postgres_table

URL = "postgresql://ann:s3cret@127.0.0.1/shop?table=sales"


def test_a_file_has_one_name(saved, tmp_path, monkeypatch):
    path = saved("a\n")
    (tmp_path / "link.csv").symlink_to(path)
    monkeypatch.chdir(tmp_path)
    assert source_name("./table.csv") == source_name("link.csv") == source_name(path)


def test_a_small_file_is_new_after_the_quickest_edit(saved):
    first = source_version(path := saved("a\n1\n"))
    assert source_version(path) == first != source_version(saved("a\n2\n"))


def test_a_large_file_is_new_after_an_edit_that_keeps_its_size_and_time(saved):
    path = saved(bytes(17 << 20))
    before, first = path.stat(), source_version(path)
    assert source_version(path) == first
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the file system's clock is coarse
        with path.open("r+b") as file:
            file.write(b"1")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source_version(path) != first


def test_a_folder_is_new_with_another_file(saved):
    first = source_version(folder := saved("a\n", "parts/1.csv").parent)
    saved("a\n", "parts/2.csv")
    assert source_version(folder) != first


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_goes_by_its_content(make):
    frame = make({"a": [1, 2], "b": ["x", "y"]})
    assert source_name(frame) is None
    assert (
        source_version(frame) == source_version(frame) != source_version(make({"a": [1, 2], "b": ["x", "z"]}))
    )


@pytest.mark.parametrize(
    "url",
    [
        URL,
        "postgres://bob@127.0.0.1:5432/shop?sslmode=require&table=sales&password=s3cret",
        "postgresql://ann:s3?cret@127.0.0.1/shop?table=sales",
        "postgresql:///?host=127.0.0.1&dbname=shop&table=sales&sslpassword=s3cret",
    ],
)
def test_a_postgres_table_has_one_name_and_no_version(url, monkeypatch):
    monkeypatch.delenv("PGPORT", raising=False)
    assert source_name(url) == "postgresql://127.0.0.1:5432/shop?table=sales"
    assert source_version(url) is None
    assert "cret" not in repr(postgres_table(url))


@pytest.mark.parametrize(
    "source",
    [
        *(URL.replace("s3cret", f"s3{mark}cret") for mark in "@/"),
        URL.replace("@", ""),
        URL.partition("?")[0],
        URL.replace("postgresql", "mysql+pymysql"),
        Path(URL),
        "host=127.0.0.1 password=s3cret",
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(source):
    with pytest.raises(InputError, match="postgresql://") as refusal:
        source_name(source)
    assert "cret" not in str(refusal.value)


def test_the_sources_choose_the_engine():
    assert engine_for(["a.csv", {"a": [1]}]) == "duckdb"
    assert engine_for(["a.csv"], "spark") == engine_for(["spark:sales", "a.csv"]) == "spark"
    assert engine_for([URL, URL.replace("sales", "people"), "a.csv"]) == "postgres"


@pytest.mark.parametrize(
    ("sources", "engine", "message"),
    [
        (["a.csv"], "oracle", "no engine 'oracle'"),
        (["a.csv"], "postgres", "needs a source"),
        ([URL], "duckdb", "Leave out --engine"),
        ([URL, "spark:sales"], None, "both Spark and PostgreSQL"),
        ([URL, URL.replace("shop", "other")], None, "one database"),
    ],
)
def test_impossible_mixes(sources, engine, message):
    with pytest.raises(InputError, match=message):
        engine_for(sources, engine)


def test_only_what_is_needed_is_imported(saved):
    script = f"""
import sys
from hushstat.backends.opening import open_session
from hushstat.sources.identity import source_version
source_version(path := {str(saved("a,b"))!r})
assert not {{"duckdb", "sqlglot", "numpy"}} & set(sys.modules)
with open_session([path]) as session:
    session.fetch(session.open(path).query)
assert not {{"pandas", "pyarrow", "pyspark", "psycopg"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
