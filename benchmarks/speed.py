"""Releases on DuckDB, beside OpenDP, PyDP and the same question without privacy.

python -m benchmarks.speed [--only PART ...] [--rows N ...] [--runs 3] [--data PURCHASES.parquet]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.peers import job_of
from benchmarks.timing import compare
from hushstat.example import CITIES, YEARS, purchases
from hushstat.output.tables import write_table

HUSHSTAT = [sys.executable, "-m", "hushstat"]
GROUPED = ["--person=customer", "--by=city,year", "--out=out.csv"]
PUBLIC = [*GROUPED, "--groups=groups.csv"]
STATISTICS = ["--count", "--sum=amount", "--mean=amount"]
LIMITS = ["--bounds=amount=0:500", "--max-rows=30"]
SELECT = "SELECT city, year, COUNT(*), SUM(amount), AVG(amount) FROM purchases GROUP BY city, year"
ROWS_FOR_PEERS = 10**7  # past it they need more than 20 GB
IN_PYTHON = """
import sys, hushstat as hs
source = sys.argv[1]
if sys.argv[2] == "pandas":
    import pandas; source = pandas.read_parquet(source)
if sys.argv[2] == "polars":
    import polars; source = polars.read_parquet(source)
shop = hs.protect(source, person="customer", name="purchases")
limits = dict(bounds={"amount": (0, 500)}, max_rows=30, groups="groups.csv")
if sys.argv[2] == "sql":
    release = shop.sql(sys.argv[3], **limits)
else:
    asked = shop.group_by("city", "year").agg(hs.count(), hs.sum("amount"), hs.mean("amount"))
    release = asked.publish(**limits)
release.write("out.csv")
"""
SHAPES = {
    "text ids": ("md5(customer::TEXT) AS customer, city, year, amount", PUBLIC),
    "one person with half the rows": (
        "if(random() < 0.5, -1, customer) AS customer, city, year, amount",
        PUBLIC,
    ),
    "one row per person": ("city, year, amount", ["--one-row-per-person", *PUBLIC[1:]]),
    "a million groups, selected": ("customer, customer % 333334 AS city, year, amount", GROUPED),
    "a million groups, public": (
        "customer, customer % 333334 AS city, year, amount",
        [*GROUPED, "--groups=many.csv"],
    ),
}


def publish(source, *options):
    return [*HUSHSTAT, "publish", source, *options]


def in_python(source, way):
    return [sys.executable, "-c", IN_PYTHON, source, way, SELECT]


def in_duckdb(select, source):
    script = "import duckdb, sys; duckdb.sql(sys.argv[1]).write_csv('out.csv')"
    return [sys.executable, "-c", script, select.replace("FROM purchases", f"FROM '{source}'")]


def reference(source, rows, folder, runs):
    cells = "SELECT COUNT(*) AS n, SUM(amount) AS s FROM purchases GROUP BY customer, city, year"
    commands = {
        "hushstat": publish(source, *PUBLIC, *STATISTICS, *LIMITS),
        "hushstat, self-tuned": publish(source, *PUBLIC, *STATISTICS),
        "hushstat, selecting groups": publish(source, *GROUPED, *STATISTICS),
        "GROUP BY without privacy": in_duckdb(SELECT, source),
        "(person, group) cells alone": in_duckdb(f"SELECT SUM(n), SUM(s) FROM ({cells})", source),
    }
    if rows <= ROWS_FOR_PEERS:
        commands["OpenDP"] = job_of("opendp", source, "groups.csv", "out.csv")
        commands["pandas + PyDP"] = job_of("pydp", source, "groups.csv", "out.csv")
    compare("The reference job", commands, folder, runs)


def statistics(source, rows, folder, runs):
    flags = [f"--{kind}=amount" for kind in ("mean", "sum", "mean-per-person", "std", "variance", "median")]
    flags += ["--quantile=amount=0.1,0.5,0.9", "--count", "--people", "--count --bin=amount=0,50,100,500"]
    compare(
        "Each statistic, self-tuned", {f: publish(source, *PUBLIC, *f.split()) for f in flags}, folder, runs
    )


def interfaces(source, rows, folder, runs):
    duckdb.read_parquet(source).write_csv(str(folder / "purchases.csv"))
    commands = {
        "command, Parquet": publish(source, *PUBLIC, *STATISTICS, *LIMITS),
        "command, CSV": publish("purchases.csv", *PUBLIC, *STATISTICS, *LIMITS),
        "command, SQL": [
            *HUSHSTAT,
            "sql",
            SELECT,
            f"--table=purchases={source}",
            PUBLIC[0],
            *PUBLIC[2:],
            *LIMITS,
        ],
        **{f"Python, {way}": in_python(source, way) for way in ("parquet", "sql", "pandas", "polars")},
    }
    compare("Each way to ask", commands, folder, runs)


def shapes(source, rows, folder, runs):
    many = f"SELECT c AS city, unnest({list(YEARS)}) AS year FROM range(333334) AS cities(c)"
    duckdb.sql(many).write_csv(str(folder / "many.csv"))
    for name, (columns, options) in SHAPES.items():
        duckdb.read_parquet(source).select(columns).write_parquet(shaped := str(folder / "shaped.parquet"))
        commands = {
            "self-tuned": publish(shaped, *options, *STATISTICS),
            "without privacy": in_duckdb(SELECT, shaped),
        }
        compare(name.capitalize(), commands, folder, runs)


def start(source, rows, folder, runs):
    commands = {"--help": [*HUSHSTAT, "--help"], "a replay": publish(source, *GROUPED, *STATISTICS)}
    compare("Without an engine", commands, folder, 2 * runs + 1, HUSHSTAT_LEDGER=str(folder / "kept.ledger"))


PARTS = {part.__name__: part for part in (reference, statistics, interfaces, shapes, start)}


def write_groups(folder):
    write_table({"city": CITIES.repeat(len(YEARS)), "year": [*YEARS] * len(CITIES)}, folder / "groups.csv")


def write_purchases(rows, path):
    """In parts of ten million rows at most, each with its own customers."""
    customers, parts = (
        min(rows // 10, 10**6),
        [path.with_suffix(f".{i}.parquet") for i in range(-(-rows // 10**7))],
    )
    for i, part in enumerate(parts):
        table = purchases(customers, seed=i)
        table["customer"] += i * customers
        write_table(table, part)
    duckdb.read_parquet([str(part) for part in parts]).limit(rows).write_parquet(str(path))
    for part in parts:
        part.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", nargs="+", type=lambda text: int(float(text)), default=[10**5, 10**7])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, help="purchases of your own, in place of generated ones")
    arguments = parser.parse_args()
    for rows in [len(duckdb.read_parquet(str(arguments.data)))] if arguments.data else arguments.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            source = arguments.data.absolute() if arguments.data else folder / "purchases.parquet"
            if not arguments.data:
                write_purchases(rows, source)
            write_groups(folder)
            print(f"\n{rows:,} rows")
            for part in arguments.only:
                PARTS[part](str(source), rows, folder, arguments.runs)


if __name__ == "__main__":
    main()
