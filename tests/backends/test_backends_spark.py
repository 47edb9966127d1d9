import os
import subprocess
import sys
import traceback
from threading import Event, Thread

import pytest

import hushstat as hs
from hushstat.backends.locating import locate
from hushstat.backends.opening import open_session
from hushstat.errors import InputError
from hushstat.sources.identity import source_name, source_version
from tests.backends.asking import evaluated, selected


def test_the_users_session_is_left_as_it_was(spark):
    frame = spark.range(3).cache()
    settings = spark.conf.getAll
    with open_session([frame]) as session:
        kept = session.keep(session.open(frame).query)
        assert sorted(session.fetch(kept)["id"]) == [0, 1, 2]
    assert spark.conf.getAll == settings
    assert spark.sql("SHOW VIEWS").collect() == []
    assert frame.storageLevel.useMemory
    frame.unpersist()
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()
    assert (source_name(frame), source_version(frame)) == (None, None)


def test_a_table_with_types_and_collations_of_its_own(spark):
    spark.sql("""
        SELECT id, name COLLATE UTF8_LCASE AS name, timestamp_micros(micros) AS moment, array(id) AS tags
        FROM VALUES (1, 'a', 4611686018427387904), (2, 'A', -1) AS t(id, name, micros)
    """).createTempView("odd")
    expected = {"name = 'a'": [True, False], "YEAR(moment)": [None, 1969], "tags": ["[1]", "[2]"]}
    assert evaluated("spark:odd", list(expected)) == expected
    spark.catalog.dropTempView("odd")
    with pytest.raises(InputError, match="`odd` cannot be found"):
        evaluated("spark:odd", ["id"])


def test_a_file_means_the_same_as_on_duckdb(spark, tmp_path):
    (path := tmp_path / "t.csv").write_text("Sales\n\nid;x\n007;1.234,5\n7;n/a\n")
    question = "SELECT SUM(x) FROM t", {"t": path}
    assert selected(*question, decimal=",", engine="spark", check=True) == [("007", 1234.5), ("7", None)]
    with pytest.raises(InputError, match="decimal comma"):
        selected(*question, engine="spark", check=True)


def test_a_failing_frame_does_not_show_its_row(spark):
    frame = spark.range(1).selectExpr("CAST(concat('Jo', 'nes', id) AS INT) AS id")
    with pytest.raises(InputError, match="CAST_INVALID_INPUT") as failure:
        evaluated(frame, ["id"])
    assert "Jones" not in "".join(traceback.format_exception(failure.value))


def test_spark_connect(spark):
    spark.range(3).selectExpr("id", "CAST(id % 2 AS STRING) AS code").createGlobalTempView("remote")
    script = """
from pyspark.sql import SparkSession
from tests.backends.asking import selected
from tests.backends.watching import watched
import hushstat as hs
from threading import Event, Thread
from hushstat.backends.opening import open_session
def ask(source):
    text = "SELECT name, COUNT(*) FROM t JOIN names USING (code) GROUP BY name"
    return selected(text, {"t": source}, {"names": {"code": ["0"], "name": ["even"]}})
assert ask("spark:global_temp.remote") == [(0, "even"), (2, "even")]
assert ask(SparkSession.active().table("global_temp.remote").limit(1)) == [(0, "even")]
frame = SparkSession.active().range(4000).selectExpr("id DIV 2 AS id", "id % 2 AS code")
with watched():
    release = hs.protect(frame, "id").sql("SELECT code, COUNT(DISTINCT id) AS n FROM t GROUP BY 1")
assert [(row["code"], round(row["n"], -2)) for row in release.rows()] == [(0, 2000), (1, 2000)]
"""
    remote = f"sc://127.0.0.1:{spark.sparkContext.getConf().get('spark.connect.grpc.binding.port')}"
    environment = os.environ | {"SPARK_REMOTE": remote, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    spark.catalog.dropGlobalTempView("remote")


def test_jobs_that_ctrl_c_has_cancelled_are_an_interruption(spark):
    done = Event()

    def cancel():
        while not done.wait(0.1):
            spark.sparkContext.cancelAllJobs()

    (thread := Thread(target=cancel)).start()
    try:
        with pytest.raises(KeyboardInterrupt), open_session([], "spark") as session:
            session.fetch(session.dialect.select("range(1000000000000)", {"n": "max(hash(id))"}))
    finally:
        done.set()
        thread.join()


def test_a_view_that_is_replaced_by_other_rows_does_not_get_the_stored_period(spark):
    def january(column):
        rows = spark.range(5).selectExpr("id", "DATE '2024-01-05' AS day", f"1 AS {column}")
        rows.createOrReplaceTempView("latest")
        return hs.protect("spark:latest", "id").agg(hs.count()).publish(period="day=2024-01")

    january("minutes")
    with pytest.raises(hs.InputError, match="other columns"):
        january("amount")
    spark.catalog.dropTempView("latest")


def test_a_relative_path_is_another_table_in_another_folder(spark, tmp_path, monkeypatch):
    seen = set()
    for folder in (tmp_path, tmp_path.parent):
        monkeypatch.chdir(folder)
        seen.add(
            (locate("spark:parquet.`visits`").viewpoint, locate(f"spark:parquet.`{tmp_path}`").viewpoint)
        )
    assert [len(set(viewpoints)) for viewpoints in zip(*seen, strict=True)] == [2, 1]
