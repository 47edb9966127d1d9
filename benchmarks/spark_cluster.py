"""A release on a standalone Spark cluster that loses one of its two workers midway.

    python -m benchmarks.spark_cluster PURCHASES.parquet

Run it from the project's root. The cluster is started on loopback. The script fails unless the release gives
one answer, for one charge, from the same totals as DuckDB. Noise is left out, so that they can be compared.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pyspark

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from tests.backends.servers import free_port
from tests.backends.watching import largest_difference, watched

HOME = Path(pyspark.__file__).parent
WHOLE = ("choosing the groups", "measuring")


def publish(source):
    question = hs.protect(source, "customer").group_by("city", "year").agg(hs.count(), hs.mean("amount"))
    return question.publish(epsilon=1)


def start(cleanup, role, *arguments):
    command = [HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1", *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, start_new_session=True, **quiet)
    cleanup.callback(kill, process)
    return process


def kill(process):
    """With its executors, as if the machine had gone."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, what):
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.02)


def on_a_failing_cluster(data, folder, cleanup):
    port = free_port()
    start(cleanup, "master.Master", "--port", str(port), "--webui-port", "0")
    master = f"spark://127.0.0.1:{port}"
    sizes = ["--cores", "1", "--memory", "2g", "--webui-port", "0"]
    workers = [start(cleanup, "worker.Worker", *sizes, "--work-dir", f"{folder}/{n}", master) for n in "ab"]
    settings = {
        "spark.master": master,
        "spark.driver.host": "127.0.0.1",
        "spark.executor.memory": "1500m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": 8,
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
    }
    spark = pyspark.sql.SparkSession.builder.config(map=settings).getOrCreate()
    cleanup.callback(spark.stop)
    status = spark.sparkContext._jsc.statusTracker()

    def executors():
        return list(status.getExecutorInfos())

    def both_are_busy_and_hold_rows():
        return sum(e.numRunningTasks() > 0 and e.cacheSize() > 500_000 for e in executors()) == 2

    wait_until(lambda: len(executors()) == 3, "two executors beside the driver")
    with ThreadPoolExecutor() as threads:
        release = threads.submit(publish, spark.read.parquet(data))
        wait_until(lambda: release.done() or both_are_busy_and_hold_rows(), "the release to be under way")
        if release.done():
            release.result()
            sys.exit("The release ended before a worker could be killed. Give a larger table.")
        kill(workers[0])
        print("Killed a worker that was running a task and held cached rows.")
        answer = release.result()
    print(f"Executors left: {len(executors()) - 1}")
    return answer


def main():
    data = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        os.environ.update(SPARK_HOME=str(HOME), SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_DIRS=folder)
        os.environ["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
        os.environ["HUSHSTAT_LEDGER"] = f"{folder}/duckdb.sqlite"
        with watched() as expected:
            publish(data)
        os.environ["HUSHSTAT_LEDGER"] = f"{folder}/spark.sqlite"
        with watched(expected) as found:
            groups = len(on_a_failing_cluster(data, folder, cleanup).to_arrow())
        with Ledger() as ledger:
            budget = ledger.budget("default")
    # Rough looks read a sample, which each engine draws by a hash of its own.
    exact = ([seen for seen in run if seen[0].purpose.startswith(WHOLE)] for run in (expected, found))
    difference = largest_difference(*exact)
    print(f"{groups} groups; {budget.releases} release; spent {budget.balance.spent}")
    print(f"Largest difference from DuckDB's totals: {difference}, where one person is 2^30")
    if (budget.releases, budget.balance.spent.epsilon) != (1, 1) or difference > 2**20:
        sys.exit("Failed.")


if __name__ == "__main__":
    main()
