"""Whether the server's deadlines hold, and whether a reply's time shows that one person is present.

    python -m benchmarks.server_time [--only PART] [--rows N] [--matching PATTERN]

Its parts are bounds, generated, growth, presence and ordinary. Run it with nothing else on the machine.
It needs the `test` extra, and takes a few minutes. Memory is measured on Linux only.
`--only bounds --rows 1048576` checks the prices at the default capacity, which takes several.
"""

import argparse
import os
import random
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from itertools import count, islice
from pathlib import Path

import duckdb
import httpx
from scipy.stats import mannwhitneyu

import hushstat as hs
from benchmarks.hard_queries import chained_filters, hard_query
from benchmarks.nested_queries import nested_query
from hushstat.example import purchases
from hushstat.ledger.ledger import Ledger
from hushstat.output.tables import write_table
from hushstat.privacy.spender import Spender
from hushstat.server import answers
from hushstat.server.config import ServerConfig, load_config
from hushstat.server.deadlines import MOST_GROWTH, Deadline, Deadlines
from hushstat.server.free_work import checked_work, prepared
from hushstat.server.jobs import Asked, job_for
from hushstat.server.metering import MeteredSession
from hushstat.server.tables import serve_tables
from hushstat.server.work import work_for
from hushstat.server.worker import import_all
from tests.server import serving
from tests.server.many_figures import FIGURES, many_figures

# Every row is another person, and every value is as long as it may be and takes the slowest path.
# By `giant` one person has nearly all the rows, which start at an odd place among those of a few others.
# The texts in `crowd` differ only in each eighth byte, so thousands of them share a hash in DuckDB.
CROWD = " || ".join(f"'-------' || chr((33 + i // {90**place} % 90)::INT)" for place in range(4))
WORST_ROWS = """SELECT 'é' || md5(i::TEXT) || 'éé ' AS id, 'é' || md5('u' || i) || 'éé ' AS own,
    'é' || md5((hash(i) % 30)::TEXT) || 'éé ' AS city, 'é' || md5((hash(i) % 10000)::TEXT) || 'éé ' AS town,
    repeat('a', 40) AS run, repeat('Ɐ', 13) AS wide,
    ' $1,234,567,890,123,456,789,012.3456e' || i % 10 AS price,
    ' September 25th, 1965, 12:05:59.' || i % 1000 || ' pm ' AS stamp, exp(hash(i, 1) % 20000 / 1000) AS x,
    (hash(i) >> 2)::BIGINT AS n, DATE '2020-01-01' + (i % 999)::INT AS day,
    CASE WHEN i % 333 = 1 THEN 'small' || i ELSE 'giant' END AS giant, 'heavy' || i // 32767 AS heavy,
    repeat('Ɐa', CASE WHEN i = 0 THEN 10 * {rows} ELSE 0 END) AS lump,
    repeat('a', CASE WHEN i = 0 THEN 40 * {rows} ELSE 0 END) AS marks,
    translate(md5(i::TEXT) || left(md5('b' || i), 8), '0123456789abcdef', 'abababababababab') AS letters,
    (hash(i, 2) % 30000)::SMALLINT AS small, {crowd} AS crowd,
    (i * 18446744073709551617)::DECIMAL(38, 0) AS huge,
    (hash(i, 3) / 7)::DECIMAL(38, 18) AS digits
    FROM range({rows}) AS numbers(i)"""
# One person has all the rows, and their values are as long as they may be and differ only at the end.
LONG_ROWS = """SELECT 'giant' AS id, i AS n, repeat('a', 968) || md5(i::TEXT) AS note
    FROM range({rows}) AS numbers(i)"""
TABLES = """
[tables.t]
source = "worst.parquet"
person = "id"
capacity = {rows}
[tables.members]
source = "worst.parquet"
person = "id"
one_row_per_person = true
hidden = ["lump", "marks"]
capacity = {rows}
[tables.giant]
source = "worst.parquet"
person = "giant"
rows_per_person = {rows}
capacity = {rows}
[tables.heavy]
source = "worst.parquet"
person = "heavy"
capacity = {rows}
[tables.long]
source = "long.parquet"
person = "id"
text_bytes = {{note = 1000}}
rows_per_person = {rows}
capacity = {rows}
[tables.anonymous]
source = "worst.parquet"
one_row_per_person = true
capacity = {rows}
[tables.towns]
source = "towns.parquet"
public = true
"""
GROWN = "REPLACE(run, 'a', 'aaaaaaaa')"
WORST_CONDITIONS = (
    *("price + 1 > 0", "YEAR(stamp) > 0", "CAST(wide AS BOOLEAN)", "CAST(x AS TEXT) > 'a'"),
    *("CAST(day AS TEXT) > 'a'", "CAST(n AS TEXT) > 'a'", "CAST(x AS BOOLEAN)", "LOWER(wide) > UPPER(own)"),
    *("run LIKE '%a_aa_aa_a_b%'", "run LIKE '%aaaaaaaaaabaa%'", f"CONTAINS({GROWN}, '{'a' * 99}ba')"),
    *("own LIKE '%a________________b%'", "SPLIT_PART(run, 'a', 39) = 'b'", "RIGHT(wide, 9) = TRIM(own)"),
    *("LENGTH(wide || own || run) = 0", "POWER(x, LN(x)) % 7 / EXP(SQRT(x)) = ROUND(x, 2)"),
    *(
        "price || '' > 0",
        "YEAR(stamp || 'é') > 0",
        "LTRIM(run, 'abcdefghijklmnopqrstuvwxyz') = ''",
        "YEAR(n || '') = 0",
    ),
    *("LOWER(lump) = 'a'", "lump LIKE '%a_aa_aa_a_b%'", "SPLIT_PART(lump, 'a', 200) = 'b'"),
    *("SPLIT_PART(marks, 'a', 2) = 'b'", "SPLIT_PART(marks, 'aab', 66) = 'b'"),
    *(f"{column} LIKE '%{'_' * 12}b%'" for column in ("run", "wide", "lump", "marks")),
    *(f"marks LIKE '%{'a' * 12}_b%'", "marks LIKE '%_b'", "SPLIT_PART(lump, 'Ɐa', 100) = 'b'"),
    *("digits > 0", "TAN(x * 1e60) = 0", "day + INTERVAL 3 MONTH = day"),
    *("WEEK(DATE_TRUNC('week', day + x)) = 0", f"n IN ({', '.join(map(str, range(500)))})"),
    f"own IN ({', '.join(repr(f'é{i:032}éé') for i in range(200))})",
    f"crowd IN ({', '.join(repr(f'-------!-------!-------!----{i:04}') for i in range(400))})",
    f"BIN(x, {', '.join(str(i * i) for i in range(300))}) = 'a'",
    "CASE " + " ".join(f"WHEN x < -{i} THEN {i}" for i in range(100)) + " END = 1",
)
# What takes time and memory to set up, many times over. Small tables show it best.
REPEATED = (
    *("letters LIKE '%a_____________{}'", "REPLACE(letters, 'b', '{}') LIKE 'a%a_a_c%'"),
    *("SPLIT_PART(letters, 'a', 1{}) = 'c'", "SPLIT_PART(letters, 'abab{}', 30) = 'c'"),
    *("(price || '{}') + 1 = 0", "YEAR(stamp || '{}') = 0", "YEAR(REPLACE(stamp, '5', '{}')) = 0"),
    *("CAST(x + {} AS TEXT) = 'c'", "CAST(wide || '{}' AS BOOLEAN)", "RTRIM(letters, 'ab{}') = 'c'"),
    "strftime(day + {}, '%Y-%m-%d %b') = 'c'",
    f"own IN ('{{}}', {', '.join(repr(str(i)) for i in range(100))})",
)
# A join's condition has no layer underneath, so what reads both sides is computed at each of its uses.
NESTED = {
    "SPLIT_PART({}, 'z', 1)": 3,
    "CAST(CAST({} AS DOUBLE) AS TEXT)": 1,
    "CAST(CAST(LENGTH({}) + 0.5 AS BOOLEAN) AS TEXT)": 1,
    "NULLIF(UPPER({}), 'z')": 4,
    "CAST(ROUND(LENGTH({}) % 7 / 3, 1) AS TEXT)": 1,
}
BOTH_SIDES = "CASE WHEN t.n > s.n THEN t.price ELSE t.run END"
OPTIONS = {  # for a query that has the name in a comment
    "listed": {"groups": [[i] for i in range(20_000)]},
    "tiny epsilon": {"groups": [[i] for i in range(20_000)], "epsilon": 0.002, "max_rows": 3},
    "same hash in Python": {"groups": [[i * (2**61 - 1)] for i in range(5_000)]},
    "huge epsilon": {"epsilon": 1000},
    "gaussian": {"groups": [[i] for i in range(20_000)], "delta": 1e-8, "max_groups": 500, "max_rows": 500},
}
WORST_QUERIES = (
    *(f"SELECT {figure} FROM t" for figure in ("COUNT(*)", "SUM(x)", "AVG(x)", "MEDIAN(x)")),
    *(f"SELECT {key}, AVG(x) FROM t GROUP BY 1" for key in ("city", "town", "own", "crowd", "huge")),
    "SELECT LOWER(crowd), COUNT(DISTINCT UPPER(crowd)) FROM giant GROUP BY 1",
    "SELECT COUNT(*) FROM (SELECT TRIM(crowd) AS c, COUNT(DISTINCT huge) AS k FROM giant GROUP BY giant, 1) "
    "WHERE k > 1",
    "SELECT COUNT(*) FROM (SELECT giant, n + 0 AS m FROM giant GROUP BY 1, 2) a LEFT JOIN giant b "
    "ON a.giant = b.giant AND a.m = 7",
    "SELECT city, COUNT(*), COUNT(DISTINCT id) FROM t GROUP BY 1",
    "SELECT own, day, n, COUNT(*) FROM t GROUP BY 1, 2, 3",
    "SELECT city, STDDEV(x), AVG(n) FROM t GROUP BY 1",
    "SELECT town, MEDIAN(x), QUANTILE_CONT(x, 0.9) FROM t GROUP BY 1",
    "SELECT city, day, n % 50, COUNT(*) FROM t GROUP BY 1, 2, 3",
    "SELECT day, n, COUNT(*) FROM t GROUP BY 1, 2",
    "SELECT small, n, COUNT(*) FROM t GROUP BY 1, 2",
    "SELECT city, AVG(x * 1e20), SUM(x * 1e-20) FROM t GROUP BY 1",
    "SELECT town, COUNT(DISTINCT own) FROM t GROUP BY 1",
    "SELECT city, CORR(x, n), REGR_SLOPE(x, small) FROM t GROUP BY 1",
    "SELECT city, "
    + ", ".join(f"COUNT(*) FILTER (WHERE small > {i}) c{i}" for i in range(20))
    + " FROM t GROUP BY 1",
    "SELECT small % 500, "
    + ", ".join(f"QUANTILE_CONT(x, 0.{i})" for i in range(1, 10))
    + " FROM t GROUP BY 1 -- huge epsilon",
    "SELECT day, COUNT(*) FROM t GROUP BY 1",
    "SELECT town, COUNT(*) AS c FROM t GROUP BY 1 ORDER BY c DESC LIMIT 3",
    *(
        f"SELECT FLOOR(n / 4096) % 20000, {figure} FROM t GROUP BY 1 -- {name}"
        for figure in ("COUNT(*)", "AVG(x)", "MEDIAN(x)")
        for name in OPTIONS
    ),
    "SELECT city, AVG(x) FROM anonymous GROUP BY 1",
    "SELECT own, COUNT(*) FROM anonymous GROUP BY 1",
    "SELECT own, COUNT(*) FROM giant GROUP BY 1",
    *(
        f"SELECT COUNT(*) FROM (SELECT giant, AVG(x) AS m FROM giant GROUP BY giant) a {how} giant b "
        f"ON a.giant = b.giant AND ({' OR '.join(f'b.x + a.m = -{i}' for i in range(1, 30))})"
        for how in ("JOIN", "LEFT JOIN")
    ),
    "SELECT COUNT(*) FROM t JOIN (SELECT * FROM towns WHERE n = 1) s ON t.x > s.n AND t.n < s.n",
    *(
        "SELECT COUNT(*) FROM t JOIN towns s ON t.town = s.town AND "
        f"{reduce(lambda inner, call: call.format(inner), [call] * depth, BOTH_SIDES)} = 'b' -- nested"
        for call, depth in NESTED.items()
    ),
    "SELECT COUNT(a.own) FROM giant b JOIN (SELECT giant, own FROM giant GROUP BY 1, 2) a USING (giant, own)",
    "SELECT m.city, COUNT(*) FROM t JOIN members m USING (id) GROUP BY 1",
    "SELECT COUNT(*) FROM members m LEFT JOIN t ON m.id = t.id AND (t.x > m.n OR t.own = m.city)",
    "SELECT COUNT(*) FROM t LEFT JOIN towns s ON t.town = s.town AND (t.x > s.n OR t.own = s.town)",
    "SELECT SUM(k) FROM (SELECT COUNT(DISTINCT own) + SUM(x) + LENGTH(MIN(TRIM(town))) k FROM t GROUP BY id)",
    *(
        f"SELECT COUNT(*) FROM (SELECT {call} OVER (PARTITION BY {person} ORDER BY {order}) AS w "
        f"FROM {table}) WHERE w IS NULL"
        for table, person in (("t", "id"), ("giant", "giant"), ("heavy", "heavy"))
        for call, order in (
            ("ROW_NUMBER()", "TRIM(own)"),
            ("LAG(own)", "n"),
            ("MIN(x)", "n ROWS 999 PRECEDING"),
            ("AVG(x)", "n ROWS 999 PRECEDING"),
            ("COUNT(n)", "n < 0"),
            ("SUM(x)", "n"),
            ("MAX(CAST(LEFT(own, 9) AS TEXT))", "n"),
            ("FIRST_VALUE(x)", "n"),
        )
    ),
    "SELECT COUNT(*) FROM (SELECT giant, AVG(x) AS m FROM giant GROUP BY giant) a LEFT JOIN giant b "
    "ON a.giant = b.giant AND (b.x > a.m OR b.n < a.m)",
    *(
        f"SELECT COUNT(*) FROM (SELECT {call}(CAST(note AS TEXT)) OVER (PARTITION BY id {frame}) IS NULL "
        "AS w FROM long) WHERE w"
        for call, frame in (
            ("MIN", "ORDER BY n ROWS UNBOUNDED PRECEDING"),
            ("MIN", ""),
            ("FIRST_VALUE", "ORDER BY n"),
        )
    ),
    "SELECT COUNT(*) FROM long WHERE note IS NULL",
    "SELECT SUM(w) FROM (SELECT note, RANK() OVER (PARTITION BY id ORDER BY n) AS w FROM long) "
    "WHERE note IS NULL OR w > 0",
    "SELECT SUM(w) FROM (SELECT RANK() OVER (PARTITION BY id ORDER BY note || '') AS w FROM long)",
    "SELECT SUM(k) FROM (SELECT "
    + " + ".join(f"COUNT(DISTINCT x + {i})" for i in range(5))
    + f" AS k FROM giant GROUP BY giant, own, {', '.join(f'n % {10**9 + i}' for i in range(30))})",
    *(chained_filters(15, columns) for columns in (100, 300)),
    "SELECT FLOOR(n / 4096) % 20000, CORR(x, n), AVG(small) FROM t GROUP BY 1 -- listed",
    *(f"SELECT COUNT(*) FROM anonymous WHERE ({c}) IS NULL" for c in WORST_CONDITIONS),
    *(
        f"SELECT COUNT(*) FROM anonymous WHERE {' OR '.join(map(c.format, range(20)))} -- set-up"
        for c in REPEATED
    ),
    *(
        f"SELECT small % 300, {', '.join(map(figure.format, range(12)))} FROM t GROUP BY 1 -- huge epsilon"
        for figure in (
            "MEDIAN(x + {0}) m{0}",
            "CORR(x + {0}, small) c{0}",
            "REGR_SLOPE(x * 1e2{0}, small) s{0}",
        )
    ),
    "SELECT m.city, AVG(t.x) FROM members m JOIN t USING (id) GROUP BY 1",
)


def opened_tables(config, folder):
    with Ledger() as ledger:
        return serve_tables(load_config(config).tables, ledger, folder)


def peak_memory():
    """In bytes since the last call, or 0 where the system does not tell."""
    with suppress(OSError):
        kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        Path("/proc/self/clear_refs").write_text("5")
        return 1024 * int(kilobytes)
    return 0


def job_of(sql, served, budget="default", **options):
    options = next((named for key, named in OPTIONS.items() if key in sql), options)
    job = job_for(Asked(sql=sql, **options), served, budget)
    return job, {name: served[name] for name in job.tables}


def worked(sql, served, budget="default", **options):
    """The query's deadline, and what its work really takes: processor seconds, clock seconds and bytes."""
    (job, tables), session = job_of(sql, served, budget, **options), MeteredSession()
    deadline, opened = Deadline(work_for(job.query, tables, session)), prepared(session, job, tables)
    peak_memory()
    start = time.process_time(), time.perf_counter(), peak_memory()
    answers.measured(opened, Spender(job.cost(concentrated=False)), deadline)
    return deadline, (
        time.process_time() - start[0],
        time.perf_counter() - start[1],
        peak_memory() - start[2],
    )


def worst_tables(folder, rows):
    duckdb.execute(f"COPY ({WORST_ROWS.format(rows=rows, crowd=CROWD)}) TO '{folder}/worst.parquet'")
    duckdb.execute(f"COPY ({LONG_ROWS.format(rows=rows)}) TO '{folder}/long.parquet'")
    towns = f"SELECT town, min(n) AS n FROM '{folder}/worst.parquet' GROUP BY 1"
    duckdb.execute(f"COPY ({towns}) TO '{folder}/towns.parquet'")
    return opened_tables(serving.write_config(folder, TABLES.format(rows=rows)), folder)


def compare(queries, served):
    """Processor time is held against the deadline for one core, and the clock against the one for two."""
    import_all()
    worked(WORST_QUERIES[2], served)  # which loads the libraries
    parts, keepers = [], [Deadlines(ServerConfig(), cores, memory=0) for cores in (1, 2)]
    for sql in queries:
        deadline, used = worked(sql, served)
        allowed = [
            *(keeper.seconds(deadline) for keeper in keepers),
            deadline.work.memory_for(deadline.groups),
        ]
        parts.append([a / b for a, b in zip(used, allowed, strict=True)])
        times = (f"{a:5.2f} of {b:5.2f} s {a / b:4.2f}" for a, b in zip(used[:2], allowed, strict=False))
        memory = f"{used[2] / 1e6:4.0f} of {allowed[2] / 1e6:4.0f} MB {parts[-1][2]:4.2f}"
        print(*times, memory, f"{sql[7:50]} {sql[50:][-30:]}", sep=" | ", flush=True)
    processor, clock, memory = map(max, zip(*parts, strict=True))
    print(f"At most {processor:.2f} of the bound by processor time, and {clock:.2f} by the clock.")
    print(f"At most {memory:.2f} of the estimated memory.")


def bounds(folder, options):
    """Time and memory on the worst rows, as a part of what is allowed for. Time must stay below 1."""
    compare(
        (sql for sql in WORST_QUERIES if re.search(options.matching, sql)), worst_tables(folder, options.rows)
    )


def generated(folder, options):
    """The same for random hard queries, of those that the server accepts. Each ends with its seed."""
    served, keeper = worst_tables(folder, options.rows), Deadlines(ServerConfig(), 2, memory=10**9)

    def accepted():
        for seed in count(options.seed):
            with suppress(ValueError):  # a refusal, or too long a query
                sql = f"{(hard_query, nested_query)[seed % 2](random.Random(seed))} -- {seed}"
                checked_work(*job_of(sql, served), keeper)
                yield sql

    compare(islice(accepted(), options.queries), served)


def growth(folder, options):
    """How far the mechanism's steps move the deadlines of random queries from what was expected of them."""
    served, keeper, most = worst_tables(folder, options.rows), Deadlines(ServerConfig(), 2, memory=10**10), 0
    for seed in range(options.seed, options.seed + options.queries):
        asked = many_figures(random.Random(seed), figure := FIGURES[seed % len(FIGURES)])
        with suppress(hs.InputError):
            checked_work(*job_of(served=served, **asked), keeper)
            deadline, (_, taken, _) = worked(served=served, **asked)
            grown, expected = map(
                keeper.seconds, (deadline, Deadline.expected(deadline.work, deadline.groups))
            )
            print(
                f"{taken:5.2f} of {grown:5.2f} s, {grown / expected:4.2f} times | {figure} -- {seed}",
                flush=True,
            )
            most = max(most, grown / expected)
    print(f"At most {most:.2f} times what was expected. It must stay below {MOST_GROWTH}.")


# One person has four times as many rows as all the others, keys that share a hash, and one very long value.
PEOPLE = (
    """SELECT 'p' || i % 2000 AS id, 'note' AS note, 'key' AS key, i % 100 AS pay FROM range(8000) AS n(i)"""
)
TARGET = f"""SELECT 'x', repeat('a', CASE WHEN i = 0 THEN 500000 ELSE 30 END), {CROWD}, i
    FROM range(32000) AS n(i)"""
PROBES = (
    "SELECT COUNT(*) FROM t WHERE id = 'x' AND REPLACE(note, 'a', 'aa') LIKE '%a_a_b'",
    "SELECT key, AVG(pay) FROM t WHERE id = 'x' GROUP BY 1",
    "SELECT COUNT(*) FROM (SELECT id, pay + 0 AS p FROM t GROUP BY 1, 2) a LEFT JOIN t b "
    "ON a.id = b.id AND a.p = 7",
)


def presence(folder, options):
    """Two servers differ in one person. It times the query, and a second token's requests meanwhile.

    The work itself is timed too, to show what the deadline hides.
    """
    serving.make_budget()
    configs = []
    for name, rows in (("without", PEOPLE), ("with", f"{PEOPLE} UNION ALL {TARGET}")):
        (folder / name).mkdir()
        duckdb.execute(f"COPY ({rows}) TO '{folder}/{name}/t.parquet'")
        table = f'source = "t.parquet"\nperson = "id"\nbudget = "shoppers"\nversion = "{name}"'
        settings = {"slowness": options.slowness, "time_step": 0.01, "queries_per_minute": 1000}
        configs.append(
            serving.write_config(folder / name, f"[tables.t]\n{table}\ncapacity = 40_000", **settings)
        )
    tables = [opened_tables(config, config.parent) for config in configs]
    asker, watcher, steps = serving.make_token(), serving.make_token(), count(1)

    def times(url, sql):
        with httpx.Client(base_url=url, timeout=600, trust_env=False) as http, ThreadPoolExecutor(1) as pool:
            start = time.perf_counter()

            def ask():
                body = {"sql": sql, "epsilon": 0.01 + next(steps) * 1e-6}
                http.post("/v1/query", json=body, headers=serving.bearer(asker)).raise_for_status()
                return time.perf_counter() - start

            asked, waits = pool.submit(ask), []
            while not asked.done():
                sent = time.perf_counter()
                http.get("/v1/allowance", headers=serving.bearer(watcher)).raise_for_status()
                waits.append(time.perf_counter() - sent)
                time.sleep(0.02)
            return asked.result(), max(waits)

    with serving.as_command(configs[0]) as (_, without), serving.as_command(configs[1]) as (_, present):
        for sql in (sql for sql in PROBES if re.search(options.matching, sql)):
            pairs = [(*times(without, sql), *times(present, sql)) for _ in range(options.runs + 1)][1:]
            columns = list(zip(*pairs, strict=True))
            works = [min(worked(sql, served, "shoppers")[1][1] for _ in range(2)) for served in tables]
            print(sql[:100])
            print(f"  {'the work':<15} {works[0]:.4f} s without, {works[1]:.4f} s with")
            for who, a, b in (("the asker", *columns[::2]), ("a second token", *columns[1::2])):
                medians = f"{statistics.median(a):.4f} s without, {statistics.median(b):.4f} s with"
                print(f"  {who:<15} {medians}, p = {mannwhitneyu(a, b).pvalue:.2f}", flush=True)


ORDINARY = (
    "SELECT COUNT(*) FROM t",
    "SELECT SUM(amount) FROM t WHERE year = 2023",
    "SELECT city, COUNT(*) FROM t GROUP BY city",
    "SELECT city, AVG(amount) FROM t GROUP BY city",
    "SELECT city, year, COUNT(*), SUM(amount), AVG(amount) FROM t GROUP BY city, year",
    "SELECT city, MEDIAN(amount) FROM t GROUP BY city",
)


def ordinary(folder, options):
    """A million rows, with every setting left as it is."""
    rows = {name: column[: 10**6] for name, column in purchases(110_000).items()}
    serving.make_budget()
    sections = ""
    for form in ("parquet", "csv"):
        write_table(rows, folder / f"t.{form}")
        sections += f'[tables.{form}]\nsource = "t.{form}"\nperson = "customer"\nbudget = "shoppers"\n'
    (config := folder / "server.toml").write_text(f"[server]\nport = 0\n{sections}")
    print(f"{len(rows['amount']):,} rows")
    with serving.as_command(config) as (_, url):
        client = hs.connect(url, serving.make_token())
        asked = [s.replace("FROM t", "FROM parquet") for s in ORDINARY]
        for sql in (*asked, ORDINARY[3].replace("FROM t", "FROM csv")):
            start = time.perf_counter()
            client.sql(sql, epsilon=1)
            print(f"{time.perf_counter() - start:5.1f} s  {sql}", flush=True)


def main():
    parts = {part.__name__: part for part in (bounds, generated, growth, presence, ordinary)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rows", type=int, default=2**16, help="for bounds, generated and growth")
    parser.add_argument("--queries", type=int, default=40, help="for generated and growth")
    parser.add_argument("--seed", type=int, default=0, help="for generated and growth")
    parser.add_argument("--runs", type=int, default=8, help="for presence")
    parser.add_argument("--slowness", type=float, default=1, help="for presence")
    parser.add_argument("--matching", default="", help="only the queries that match this regular expression")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        print(f"\n{name}: {parts[name].__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HUSHSTAT_LEDGER"] = os.path.join(folder, "ledger.sqlite")
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
