"""The server on loopback: reports a second, analysts at once, and kills.

    python -m benchmarks.server

The load comes from this process, so it shares the cores with the server. It needs the `test` extra.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import hushstat as hs
from hushstat.example import purchases
from hushstat.output.tables import write_table
from hushstat.server.state import owner_token
from tests.server import serving


def exchange(connection, path, token, body=None):
    headers = serving.bearer(token) | {"Content-Type": "application/json"}
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body).encode(), headers)
    reply = connection.getresponse()
    content = reply.read()
    assert reply.status == 200, content
    return json.loads(content)


def reports_a_second(url, campaign, *, devices, posts, size, reconnect=False):
    """Each device waits for one acknowledgement before it posts again."""
    keys = [os.urandom(32).hex() for _ in range(devices)]

    def connected():
        return closing(HTTPConnection(urlsplit(url).netloc))

    def device(key):
        stored = 0
        with connected() as connection:
            for post in range(posts):
                reports = [
                    {"task": f"t{post * size + i}", "report": campaign.reports[i % 50]} for i in range(size)
                ]
                stored += exchange(connection, "/v1/campaigns/noise/reports", key, {"reports": reports})[
                    "stored"
                ]
                if reconnect:
                    connection.close()
        return stored

    def total():
        with connected() as connection:
            return exchange(connection, "/v1/owner/overview", owner_token())["campaigns"][0]["reports"]

    with connected() as connection:
        for key in keys:
            exchange(connection, "/v1/campaigns/noise/enrol", key, {"key": key})
    before, start = total(), time.perf_counter()
    with ThreadPoolExecutor(devices) as pool:
        stored = sum(pool.map(device, keys))
    taken = time.perf_counter() - start
    assert stored == total() - before == devices * posts * size
    return stored / taken


def throughput(folder, runs):
    campaign = serving.write_campaign(folder, tasks=None, epsilon_per_report=1, max_reports=10**6)
    config = serving.write_config(
        folder, serving.NOISE + 'enrolment = "open"', open_enrolments_per_minute=10**4
    )
    loads = {
        "batches of 1,000 from 4 devices": {"devices": 4, "posts": 25, "size": 1000},
        "batches of 100 from 8 devices": {"devices": 8, "posts": 50, "size": 100},
        "single posts from 1 device": {"devices": 1, "posts": 1000, "size": 1},
        "single posts from 16 devices": {"devices": 16, "posts": 100, "size": 1},
        "the same, each on a new connection": {"devices": 16, "posts": 100, "size": 1, "reconnect": True},
    }
    with serving.as_command(config) as (_, url):
        for name, load in loads.items():
            rates = [reports_a_second(url, campaign, **load) for _ in range(runs)]
            print(
                f"{name}: {statistics.median(rates):,.0f} reports/s ({min(rates):,.0f} to {max(rates):,.0f})"
            )


def analysts(folder, _):
    write_table(purchases(20_000), folder / "purchases.parquet")
    serving.make_budget(epsilon=10)
    table = '[tables.purchases]\nsource = "purchases.parquet"\nperson = "customer"\nbudget = "shoppers"'
    tokens = [serving.make_token(Fraction(1, 2)) for _ in range(50)]
    with serving.as_command(
        serving.write_config(folder, table + "\ncapacity = 250_000", time_step=0.1, slowness=1)
    ) as (_, url):

        def analyst(number):
            client, answered = hs.connect(url, tokens[number]), 0
            try:
                while True:
                    where = f"amount > {number}.{answered + 1}"
                    client.sql(f"SELECT year, AVG(amount) FROM purchases WHERE {where} GROUP BY year", 0.2)
                    answered += 1
            except hs.BudgetExhausted:
                return answered

        start = time.perf_counter()
        with ThreadPoolExecutor(50) as pool:
            answered = list(pool.map(analyst, range(50)))
        taken = time.perf_counter() - start
    print(
        f"50 analysts asking until refused: {sum(answered)} answers at epsilon 0.2 in {taken:.1f} s; "
        f"budget spent {serving.spent()} of 10; most by one analyst {max(answered) * 0.2:g} of 0.5"
    )


def kills(folder, _):
    acknowledged, stored = serving.report_through_kills(folder, kills=20)
    lost, twice = len(acknowledged - set(stored)), len(stored) - len(set(stored))
    print(f"20 kills: {len(acknowledged):,} reports acknowledged, {lost} lost, {twice} stored twice")


def main():
    parts = {part.__name__: part for part in (throughput, analysts, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HUSHSTAT_LEDGER"] = os.path.join(folder, "ledger.sqlite")
            parts[name](Path(folder), arguments.runs)


if __name__ == "__main__":
    main()
