"""Servers of the tests' own, on loopback: in a thread, which starts quickly, or as the real command."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import count

import httpx
import pyarrow.parquet as pq
import uvicorn

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.server.app import open_service
from hushstat.server.config import TableConfig, load_config
from hushstat.server.running import Server
from hushstat.server.state import owner_token
from hushstat.server.tables import serve_tables
from hushstat.server_calls import ServerError

CITIES = ("Leeds", "York", "Hull")
PURCHASES = """
[tables.purchases]
source = "purchases.csv"
person = "customer"
budget = "shoppers"
version = "2024-12"
hidden = ["email"]
capacity = 2_000
"""
NOISE = '[campaigns.noise]\nfile = "noise.json"\n'
NAMES = count()
REFUSED_NAMES = [  # task, round, and words of the refusal
    ("x\0y", None, "control character"),
    ("a", "x\x85y", "control character"),
    ("\u0958" * 600, None, "at most 1"),  # twice as long once normalised
    ("a", "\u0958" * 600, "at most 1"),
    ("a", " (none) ", "stands for no round"),
]


def write_purchases(folder, extra=""):
    """600 people with 2 rows each: 200 in each city, whose amounts are 10, 20 and 30."""
    rows = (
        f"{i % 600},{CITIES[i % 3]},{10 + i % 3 * 10},2024-0{1 + i // 600}-15,p{i}@x.test\n"
        for i in range(1200)
    )
    (folder / "purchases.csv").write_text("customer,city,amount,day,email\n" + "".join(rows) + extra)


def write_campaign(folder, **terms):
    usual = {"range": (30, 100), "epsilon_per_report": 3, "max_reports": 3, "tasks": ["a", "b", "c", "d"]}
    campaign = hs.crowd.Campaign(**usual | terms)
    campaign.save(folder / "noise.json")
    return campaign


def write_config(folder, sections, **settings):
    lines = (
        f"{name} = {value!r}\n"
        for name, value in ({"port": 0, "time_step": 0.01, "slowness": 0.1} | settings).items()
    )
    (folder / "server.toml").write_text(f"[server]\n{''.join(lines)}{sections}")
    return folder / "server.toml"


def make_budget(name="shoppers", epsilon=10**6, accounting="sum"):
    with Ledger() as ledger:
        ledger.create_budget(name, Cost(Fraction(epsilon), Fraction(1, 1000)), accounting)


def make_token(epsilon=10**5, name=None, budget="shoppers"):
    with Ledger() as ledger:
        return ledger.create_token(name or f"analyst-{next(NAMES)}", budget, Fraction(epsilon))


def spent(budget="shoppers"):
    with Ledger() as ledger:
        return ledger.budget(budget).balance.spent.epsilon


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@dataclass
class Site:
    url: str
    http: httpx.Client
    requests: list  # all that arrived: the path, the query and the headers as text, and the body

    def ask(self, token, sql, **fields):
        return self.http.post("/v1/query", json={"sql": sql, **fields}, headers=bearer(token))

    def owner(self, path, body=None):
        method = "GET" if body is None else "POST"
        return self.http.request(method, f"/v1/owner/{path}", json=body, headers=bearer(owner_token()))

    def invitations(self, count=1):
        made = self.owner("campaigns/noise/invitations", {"count": count}).json()["invitations"]
        return [one["invitation"] for one in made]

    def link(self):
        return f"{self.url}/join/noise#{self.invitations()[0]}"

    def exported(self):
        return [line.split(",") for line in self.owner("campaigns/noise/reports").text.splitlines()[1:]]


@contextmanager
def in_thread(config, wrap=lambda app: app):
    requests = []

    async def recording(scope, receive, send):
        heard = {"path": scope["path"], "head": f"{scope['query_string']} {scope['headers']}", "body": b""}
        requests.append(heard)

        async def listen():
            message = await receive()
            heard["body"] += message.get("body", b"")
            return message

        await app(scope, listen, send)

    with open_service(load_config(config)) as service, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app, url = wrap(service.app), f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = Server(uvicorn.Config(recording, log_config=None, lifespan="off", ws="none"), service)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as http:
                yield Site(url, http, requests)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def as_command(config, *options):
    """Gives the process and its address."""
    command = [sys.executable, "-m", "hushstat", "serve", str(config), *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = []
            while not (line := process.stderr.readline()).startswith("Serving at "):
                assert line, "".join(said)
                said.append(line)
            yield process, line.split()[-1]
        finally:
            process.terminate()


def report_through_kills(folder, kills, devices=4):
    """Devices report while the server is killed. Gives what was acknowledged, and what is stored."""
    write_campaign(folder, tasks=None, epsilon_per_report=0.001, max_reports=10_000)
    config = write_config(folder, NOISE + 'enrolment = "open"')
    acknowledged, tasks = set(), count()

    def keep_reporting(url, worker):
        try:
            device = hs.crowd.Device(f"{url}/join/noise", worker, state=folder / f"{worker}.db", retry_for=0)
            while True:
                acknowledged.update(device.send({f"t{next(tasks)}": 50 for _ in range(3)}).items())
        except ServerError:
            return

    for turn in range(kills):
        with as_command(config) as (process, url), ThreadPoolExecutor(devices) as pool:
            wanted = len(acknowledged) + 30 + 7 * turn
            running = [pool.submit(keep_reporting, url, worker) for worker in range(devices)]
            while len(acknowledged) < wanted and not any(future.done() for future in running):
                time.sleep(0.002)
            process.kill()
            for future in running:
                future.result()
    with in_thread(config) as site:
        return acknowledged, [(task, report) for _, task, report in site.exported()]


def served_tables(tables, folder):
    """Of `sales`, `members` and `cities`, as a server holds them."""
    settings = {
        "sales": {"person": "id"},
        "members": {"person": "id", "one_row_per_person": True},
        "cities": {"public": True},
    }
    configs = {}
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")
        texts = {field.name: "text" for field in table.schema if field.type == "string"}
        configs[name] = TableConfig(source=f"{folder}/{name}.parquet", types=texts, **settings[name])
    with Ledger(folder / "served.sqlite") as ledger:
        return serve_tables(configs, ledger, folder)
