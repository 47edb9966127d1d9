"""The reference job on Spark beside Tumult, and on PostgreSQL beside SmartNoise SQL.

    python -m benchmarks.engines [--only ENGINE ...] [--rows N ...] [--runs 1] [--tables FOLDER]

Times include Spark's start. The script starts its own PostgreSQL, where both libraries get the same settings
and a user with PostgreSQL's default rights.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import psycopg

from benchmarks.peers import job_of
from benchmarks.speed import LIMITS, PUBLIC, STATISTICS, add_sizes, publish, purchases_in, write_groups
from benchmarks.timing import compare, target
from tests.backends.servers import PASSWORD, postgres_url, running_postgres

JOB = [*PUBLIC, *STATISTICS, *LIMITS]
SERVER_SETTINGS = ("shared_buffers=1GB", "work_mem=256MB", "jit=off")


def on_spark(data, rows, folder, runs):
    commands = {
        "hushstat": publish(data, *JOB, "--engine=spark"),
        "Tumult": job_of("tumult", data, "groups.csv", "out.csv"),
    }
    found = compare("Spark", commands, folder, runs, HUSHSTAT_MEMORY="4GB", SPARK_LOCAL_IP="127.0.0.1")
    if rows == 10**7:
        target("Tumult over hushstat", found["Tumult"].seconds / found["hushstat"].seconds, least=4)


def on_postgres(data, rows, folder, runs):
    text = folder / "rows.csv"
    duckdb.read_parquet(data).select("customer, city, year, amount").write_csv(str(text), header=False)
    with running_postgres(*SERVER_SETTINGS) as port:
        with psycopg.connect(postgres_url(port), autocommit=True) as owner, text.open("rb") as file:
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
        read_only = f"{source}&options=-c%20default_transaction_read_only%3Don"
        commands = {
            "hushstat": publish(source, *JOB),
            "SmartNoise SQL": job_of("smartnoise", url, "out.csv"),
        }
        if rows < 10**7:  # it makes the cells again for each statement
            commands["hushstat, no temp tables"] = publish(read_only, *JOB)
        found = compare("PostgreSQL", commands, folder, runs)
    if rows >= 10**6:
        ratio = found["SmartNoise SQL"].seconds / found["hushstat"].seconds
        target("SmartNoise SQL over hushstat", ratio, least=1.5)


def main():
    engines = {"spark": on_spark, "postgres": on_postgres}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=engines, default=list(engines))
    add_sizes(parser, [10**5, 10**6, 10**7], runs=1)
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            data = purchases_in(options.tables or Path(name), rows)
            print(f"\n{rows:,} rows")
            write_groups(Path(name))
            for engine in options.only:
                engines[engine](data, rows, Path(name), options.runs)


if __name__ == "__main__":
    main()
