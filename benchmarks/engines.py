"""The reference job on Spark beside Tumult, on PostgreSQL beside SmartNoise SQL, and as SQL beside Python.

    python -m benchmarks.engines PURCHASES.parquet... [--tumult PYTHON] [--smartnoise PYTHON]

Run it from the project's root. Each PYTHON belongs to an environment that holds that peer; SmartNoise also
needs psycopg2. Times are wall time of the whole process, Spark's start included. The script starts its own
PostgreSQL, where both libraries get the same settings and a user with PostgreSQL's default rights.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psycopg

from tests.engines.servers import PASSWORD, postgres_url, running_postgres

PEERS = Path(__file__).parent / "peers"
LIMITS = [
    "--person=customer",
    "--bounds=amount=0:500",
    "--max-rows=30",
    "--groups=groups.csv",
    "--out=out.csv",
]
STATISTICS = ["--by=city,year", "--count", "--sum=amount", "--mean=amount"]
SERVER_SETTINGS = ("shared_buffers=1GB", "work_mem=256MB", "jit=off")
IN_PYTHON = """
import sys, hushstat as hs
shop = hs.protect(sys.argv[1], person="customer")
limits = dict(epsilon=1, bounds={"amount": (0, 500)}, max_rows=30, groups="groups.csv")
if sys.argv[2] == "sql":
    text = "SELECT city, year, COUNT(*), SUM(amount), AVG(amount) FROM purchases GROUP BY city, year"
    release = shop.sql(text, **limits)
else:
    asked = hs.count(), hs.sum("amount"), hs.mean("amount")
    release = shop.group_by("city", "year").agg(*asked).publish(**limits)
release.write("out.csv")
"""


def publish(source, *options):
    return [sys.executable, "-m", "hushstat", "publish", source, *STATISTICS, *LIMITS, *options]


def seconds(command, folder):
    """With a new ledger, so that nothing is replayed."""
    (out := folder / "out.csv").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as state:
        own = {"HUSHSTAT_LEDGER": f"{state}/ledger", "HUSHSTAT_MEMORY": "4GB", "SPARK_LOCAL_IP": "127.0.0.1"}
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, text=True)
        elapsed = time.perf_counter() - start
    if done.returncode or len(out.read_text().splitlines()) < 2:
        sys.exit(f"A job failed:\n{done.stderr[-3000:]}")
    return elapsed


def compare(title, commands, folder, runs):
    """Takes turns, so that a drift in the machine's speed falls on all. Ratios are to the first command."""
    rounds = [[seconds(command, folder) for command in commands.values()] for _ in range(runs)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"  {title:<12}{name:<28}{median:8.2f} s{median / medians[0]:8.2f} x", flush=True)


def on_postgres(data, folder, smartnoise, runs):
    rows = folder / "rows.csv"
    duckdb.read_parquet(data).select("customer, city, year, amount").write_csv(str(rows), header=False)
    with running_postgres(*SERVER_SETTINGS) as port:
        with psycopg.connect(postgres_url(port), autocommit=True) as owner, rows.open("rb") as file:
            owner.execute("CREATE TABLE purchases (customer bigint, city text, year int, amount float8)")
            with owner.cursor().copy("COPY purchases FROM STDIN (FORMAT csv)") as copy:
                while block := file.read(1 << 20):
                    copy.write(block)
            owner.execute("VACUUM ANALYZE purchases")
            owner.execute("CHECKPOINT")
            owner.execute("CREATE VIEW sales (customer, city, period, amount) AS SELECT * FROM purchases")
            owner.execute(f"CREATE USER analyst PASSWORD '{PASSWORD}'")
            owner.execute("GRANT SELECT ON purchases, sales TO analyst")
        url = postgres_url(port, "analyst")
        source = f"{url}?table=purchases"
        commands = {
            "hushstat": publish(source),
            "hushstat, no temp tables": publish(f"{source}&options=-c%20default_transaction_read_only%3Don"),
        }
        if smartnoise:
            commands["SmartNoise SQL"] = [smartnoise, PEERS / "smartnoise_job.py", url, "out.csv"]
        compare("PostgreSQL", commands, folder, runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=os.path.abspath)
    parser.add_argument("--tumult", metavar="PYTHON", type=os.path.abspath)
    parser.add_argument("--smartnoise", metavar="PYTHON", type=os.path.abspath)
    parser.add_argument("--only", choices=("spark", "postgres", "sql"))
    parser.add_argument(
        "--runs", type=int, default=1, help="of Spark and PostgreSQL; SQL gets five times as many"
    )
    options = parser.parse_args()
    for data in options.data:
        with tempfile.TemporaryDirectory() as name:
            folder, table = Path(name), duckdb.read_parquet(data)
            print(f"{len(table):,} rows")
            table.select("city, year").distinct().write_csv(str(folder / "groups.csv"))
            if options.only in (None, "spark"):
                commands = {"hushstat": publish(data, "--engine=spark")}
                if options.tumult:
                    commands["Tumult"] = [
                        options.tumult,
                        PEERS / "tumult_job.py",
                        data,
                        "groups.csv",
                        "out.csv",
                    ]
                compare("Spark", commands, folder, options.runs)
            if options.only in (None, "postgres"):
                on_postgres(data, folder, options.smartnoise, options.runs)
            if options.only in (None, "sql"):
                (purchases := folder / "purchases.parquet").symlink_to(data)
                commands = {
                    way: [sys.executable, "-c", IN_PYTHON, purchases, way] for way in ("python", "sql")
                }
                compare("DuckDB", commands, folder, 5 * options.runs)


if __name__ == "__main__":
    main()
