"""Which Spark does the work: the one that holds the frames, the user's active one, or a local one of ours."""

import os
import shutil
import subprocess
import warnings
from collections.abc import Iterable
from typing import Any

from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.remote import is_spark_frame
from hushstat.sources.resources import PrivateFolder, memory_cap

_LEAST_HEAP = 2 * 10**9
# A log line can quote a row. Without an appender, Spark would fall back on its own settings.
_NO_LOG = """
appender.none.type = Null
appender.none.name = none
rootLogger.appenderRef.none.ref = none
rootLogger.level = off
"""
# Java's slow compiler is kept for the loops over rows. Spark's planner would keep it busy.
_JAVA_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:Tier4InvocationThreshold=200000",
    "-XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
)
_folders: list[PrivateFolder] = []  # removed when the process ends, as the local Spark is


def spark_for(sources: Iterable[Any]) -> Any:
    """A session that we start stays for the next release, since starting takes seconds."""
    sessions = require("pyspark.sql", "spark").SparkSession
    own = [source.sparkSession for source in sources if is_spark_frame(source)]
    if own:
        return own[0]
    try:
        return sessions.active()
    except require("pyspark.errors", "spark").PySparkRuntimeError:
        pass
    if "SPARK_REMOTE" in os.environ:
        require("grpc", "spark-connect")
    elif "PYSPARK_GATEWAY_PORT" not in os.environ:  # which spark-submit sets
        return _start_local(sessions.builder)
    return sessions.builder.getOrCreate()


def shares_our_disk(spark: Any) -> bool:
    is_connect = type(spark).__module__.startswith("pyspark.sql.connect")
    return not is_connect and spark.sparkContext.master.partition("[")[0] == "local"


def _start_local(builder: Any) -> Any:
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or later. Install it, or leave out --engine spark.")
    folder = PrivateFolder()
    _folders.append(folder)
    logging = folder.path / "log4j2.properties"
    logging.write_text(_NO_LOG)
    java = [f"-Dlog4j2.configurationFile={logging.as_uri()}", *_JAVA_OPTIONS]
    settings = {
        "spark.master": "local[*]",
        "spark.app.name": "hushstat",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{int(max(memory_cap(), _LEAST_HEAP)) >> 20}m",
        "spark.driver.extraJavaOptions": subprocess.list2cmdline(java),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": str(os.isatty(2)).lower(),
        "spark.local.dir": str(folder.path),
        "spark.sql.warehouse.dir": (folder.path / "warehouse").as_uri(),
        # What follows saves work that pays off only across a network.
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.sql.inMemoryColumnarStorage.compressed": "false",
        "spark.shuffle.compress": "false",
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # we use none
            return builder.config(map=settings).getOrCreate()
    except require("pyspark.errors", "spark").PySparkRuntimeError:
        raise InputError("Spark did not start. Check that `java -version` shows 17 or later.") from None
