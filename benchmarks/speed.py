"""Releases on DuckDB, beside OpenDP, PyDP and the same question without privacy.

python -m benchmarks.speed [--only PART ...] [--rows N ...] [--runs 3] [--tables FOLDER]

The purchases are generated. With --tables they are kept there as ROWS.parquet, and read again by later runs.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.peers import job_of
from benchmarks.timing import compare, target
from hushstat.example import CITIES, YEARS, purchases
from hushstat.output.tables import write_table

HUSHSTAT = [sys.executable, "-m", "hushstat"]
GROUPED = ["--person=customer", "--by=city,year", "--out=out.csv"]
PUBLIC = [*GROUPED, "--groups=groups.csv"]
STATISTICS = ["--count", "--sum=amount", "--mean=amount"]
LIMITS = ["--bounds=amount=0:500", "--max-rows=30"]
SELECT = "SELECT city, year, COUNT(*), SUM(amount), AVG(amount) FROM purchases GROUP BY city, year"
CELLS_ALONE = "(person, group) cells alone"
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
MANY_GROUPS = "customer, customer % 333334 AS city, year, amount"
SHAPES = {
    "one person with half the rows": (
        "if(random() < 0.5, -1, customer) AS customer, city, year, amount",
        PUBLIC,
    ),
    "one row per person": ("city, year, amount", ["--one-row-per-person", *PUBLIC[1:]]),
    "a million groups, selected": (MANY_GROUPS, GROUPED),
}
TEXT_IDS = {"text ids": "'c' || customer", "text ids of 32 characters": "md5(customer::TEXT)"}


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
        CELLS_ALONE: in_duckdb(f"SELECT SUM(n), SUM(s) FROM ({cells})", source),
    }
    if rows <= ROWS_FOR_PEERS:
        commands["OpenDP"] = job_of("opendp", source, "groups.csv", "out.csv")
        commands["pandas + PyDP"] = job_of("pydp", source, "groups.csv", "out.csv")
    found = compare("The reference job", commands, folder, runs)
    for name in ("hushstat", "hushstat, self-tuned"):
        ours = found[name]
        if rows == 10**5 and name == "hushstat":
            target(f"pandas + PyDP over {name}", found["pandas + PyDP"].seconds / ours.seconds, least=1.3)
        if rows == 10**7:
            target(f"OpenDP over {name}", found["OpenDP"].seconds / ours.seconds, least=10)
            target(f"pandas + PyDP over {name}", found["pandas + PyDP"].seconds / ours.seconds, least=5)
            target(f"OpenDP's memory over {name}", found["OpenDP"].megabytes / ours.megabytes, least=5)
            target(f"{name} over the cells", ours.seconds / found[CELLS_ALONE].seconds, most=1.5)
    return {name: timing for name, timing in found.items() if name.startswith("hushstat")}


def files(source, rows, folder, runs):
    """The reference job on the same rows, as CSV and with other ids."""
    table = duckdb.read_parquet(source)
    table.write_csv(str(folder / "purchases.csv"))
    sources = {"Parquet": source, "CSV": "purchases.csv"}
    for name, spelled in TEXT_IDS.items():
        sources[name] = str(folder / f"{name}.parquet")
        table.select(f"{spelled} AS customer, city, year, amount").write_parquet(sources[name])
    commands = {name: publish(path, *PUBLIC, *STATISTICS, *LIMITS) for name, path in sources.items()}
    reading = in_duckdb("SELECT MAX(COLUMNS(*)) FROM purchases", "purchases.csv")
    found = compare("Files and ids", commands | {"DuckDB reading the CSV": reading}, folder, runs)
    parquet, read = found["Parquet"].seconds, found.pop("DuckDB reading the CSV").seconds
    target("CSV over reading it and Parquet", found["CSV"].seconds / (read + parquet), most=1.3)
    for name in TEXT_IDS:
        target(f"{name} over integers", found[name].seconds / parquet, most=1.5)
    return found


def many(source, rows, folder, runs):
    """Many groups, and many statistics. Neither reads more than some of the rows."""
    listed = f"SELECT c AS city, unnest({list(YEARS)}) AS year FROM range(333334) AS cities(c)"
    duckdb.sql(listed).write_csv(str(folder / "many.csv"))
    table = duckdb.read_parquet(source)
    table.limit(3 * 10**6).select(MANY_GROUPS).write_parquet(str(folder / "many.parquet"))
    values = ", ".join(f"amount * (1 + hash(amount, {i}) % 9) AS x{i}" for i in range(200))
    table.limit(20_000).select(f"customer % 7000 AS customer, year, {values}").write_parquet(
        str(folder / "wide.parquet")
    )
    wide = ["wide.parquet", "--person=customer", "--by=year", "--epsilon=4", "--out=out.csv"]
    commands = {
        "a million public groups": publish("many.parquet", *GROUPED, "--groups=many.csv", *STATISTICS),
        **{f"{n} means": publish(*wide, *(f"--mean=x{i}" for i in range(n))) for n in (20, 200)},
    }
    found = compare("Many groups and many statistics", commands, folder, runs)
    target("CPU seconds for a million public groups", found["a million public groups"].cpu, most=9)
    target("200 means over 20", found["200 means"].seconds / found["20 means"].seconds, most=12)


def statistics(source, rows, folder, runs):
    flags = [f"--{kind}=amount" for kind in ("mean", "sum", "mean-per-person", "std", "variance", "median")]
    flags += ["--quantile=amount=0.1,0.5,0.9", "--count", "--people", "--count --bin=amount=0,50,100,500"]
    flags += ["--distinct=amount", "--regression=amount,year", "--weight=year --mean=amount"]
    flags += ["--share=amount>100", "--count --top=10", "--count --mean=amount --totals"]
    commands = {flag: publish(source, *PUBLIC, *flag.split()) for flag in flags}
    return compare("Each statistic, self-tuned", commands, folder, runs)


def interfaces(source, rows, folder, runs):
    commands = {
        "command, flags": publish(source, *PUBLIC, *STATISTICS, *LIMITS),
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
    return compare("Each way to ask", commands, folder, runs)


def shapes(source, rows, folder, runs):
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


PARTS = {part.__name__: part for part in (reference, files, many, statistics, interfaces, shapes, start)}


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


def purchases_in(folder, rows):
    if not (path := folder / f"{rows}.parquet").exists():
        folder.mkdir(exist_ok=True)
        write_purchases(rows, draft := folder / "draft.parquet")
        draft.rename(path)
    return str(path.absolute())


def add_sizes(parser, rows, runs):
    parser.add_argument("--rows", nargs="+", type=lambda text: int(float(text)), default=rows)
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="where to keep the purchases")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    add_sizes(parser, [10**5, 10**7], runs=3)
    arguments, found = parser.parse_args(), {}
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as name:
            source = purchases_in(arguments.tables or Path(name), rows)
            write_groups(folder := Path(name))
            print(f"\n{rows:,} rows")
            for part in arguments.only:
                runs = arguments.runs if rows <= 10**7 else 1
                found[part, rows] = PARTS[part](source, rows, folder, runs) or {}
                for job, smaller in found.get((part, rows / 10), {}).items():
                    growth = found[part, rows][job].seconds / smaller.seconds
                    target(f"{job}, over a tenth of the rows", growth, most=12)


if __name__ == "__main__":
    main()
