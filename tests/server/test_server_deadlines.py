"""Neither the time of a reply nor a failure says anything about the rows, and analysts take turns."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import hushstat as hs
from hushstat.compile import functions, terms
from hushstat.ledger.ledger import Ledger
from hushstat.server import answers, capacity, deadlines, prices, work
from hushstat.server.config import ServerConfig
from hushstat.server.deadlines import Deadline, Deadlines
from hushstat.server.tables import Served
from hushstat.server.turns import Turns
from hushstat.statistics.kinds import KINDS
from tests.server.serving import (
    PURCHASES,
    as_command,
    bearer,
    make_token,
    spent,
    write_config,
    write_purchases,
)

COUNT = "SELECT COUNT(*) AS n FROM purchases"
GROWN = "REPLACE(REPLACE(city, 'a', 'aaaaaaaaaaaaaaaa'), 'a', 'aaaaaaaaaaaaaaaa')"


class Clock:
    """The work takes `taken` seconds, `used` of them on the processor. Sleeping takes none."""

    def __init__(self, taken=0.0, used=0.0, asleep=lambda: None):
        self.taken, self.used, self.asleep = taken, used, asleep
        self.ends, self._started = [], None

    def monotonic(self):
        self._started = self._started is not None
        return self.taken if self._started else 0.0

    def process_time(self):
        return self.used if self._started else 0.0

    def sleep(self, seconds):
        self.ends.append(self.taken + seconds)
        self._started = None
        self.asleep()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(deadlines, "time", made := Clock())
    return made


def test_one_person_moves_no_deadline(serve, folder, clock):
    queries = (
        COUNT,
        f"{COUNT} WHERE {GROWN} LIKE '%a_a%b'",
        "SELECT AVG(amount) FROM purchases WHERE day > '2024-01-20'",
    )
    for version, extra in enumerate(
        ("", f"x,{'a' * 50_000},1,2024-01-01,x\n" + "x,a,1,2024-01-01,x\n" * 700)
    ):
        write_purchases(folder, extra)
        site, token = serve(PURCHASES.replace("2024-12", str(version))), make_token()
        assert [site.ask(token, sql).status_code for sql in queries] == [200] * 3
    assert clock.ends[:3] == clock.ends[3:] and len(set(clock.ends)) == 3


def test_nothing_is_stored_or_answered_before_the_deadline(serve, clock):
    site, token, seen = serve(), make_token(), []

    def look():
        with Ledger() as ledger:
            seen.append(ledger.releases()[0].finished)
        with pytest.raises(httpx.ReadTimeout):
            site.http.get("/v1/tables", headers=bearer(token), timeout=0.3)
        seen.append("silent")

    clock.asleep = look
    assert site.ask(token, COUNT).status_code == 200
    assert seen == [False, "silent"]


@pytest.mark.parametrize(
    ("taken", "used", "ends"), [(0.3, 0.3, [1, 1]), (2.5, 0.5, [4, 1]), (1.5, 3, [2, 2])]
)
def test_an_overrun_ends_at_a_doubling_and_a_slow_machine_gets_longer(clock, taken, used, ends):
    keeper = Deadlines(ServerConfig(), cores=2, memory=10**9)
    for clock.taken, clock.used in ((taken, used), (0.1, 0.1)):
        with keeper.kept(Deadline(work.Work(shared=1, alone=0.25, for_a_group=0.125, memory=0), groups=2)):
            pass
    assert clock.ends == pytest.approx(ends)


def test_dear_queries_are_refused_before_the_charge_without_opening_a_row(serve, monkeypatch):
    site, token = serve(PURCHASES.replace("2_000", "1_000_000"), slowness=1), make_token()
    monkeypatch.delattr(Served, "open")
    copies = " || ".join(f"LOWER(city || '{i}')" for i in range(8))
    for sql, words in {
        f"{COUNT} WHERE {GROWN} LIKE '%a_a%b'": "could take",
        f"{COUNT} WHERE LENGTH({copies}) = 0": "could",
        "SELECT COUNT(*) FROM purchases p JOIN (SELECT customer, MAX(TRIM(city)) AS c FROM purchases "
        "GROUP BY customer) m USING (customer) GROUP BY m.c": "could take",
    }.items():
        reply = site.ask(token, sql)
        assert reply.status_code == 400 and words in reply.text and "Nothing was spent" in reply.text
    assert spent() == 0


def test_what_has_no_price_is_refused(serve, monkeypatch):
    site, token = serve(), make_token()
    monkeypatch.delitem(prices.PRICES, "LOWER")
    monkeypatch.delitem(work.STATISTICS, "sum")
    for sql in (f"{COUNT} WHERE LOWER(city) = 'york'", "SELECT SUM(amount) FROM purchases"):
        assert "no bound on the time" in site.ask(token, sql).json()["error"]
    assert spent() == 0


@pytest.mark.parametrize("figure", ["COUNT(DISTINCT city)", "CORR(amount, MONTH(day) + amount)"])
def test_statistics_of_text_and_of_two_values_are_answered(serve, figure):
    reply = serve().ask(make_token(), f"SELECT {figure} AS n FROM purchases", epsilon=1000)
    assert reply.json()["rows"][0]["n"] == pytest.approx(3 if "city" in figure else 1, abs=0.3)


def test_every_statistic_has_a_price():
    assert set(work.STATISTICS) == set(KINDS)


@pytest.mark.parametrize(
    ("settings", "extra", "words"),
    [
        ("", "x,a,1,2024-01-01,x\n" * 801, "more rows than its capacity = 2_000"),
        ("", f"x,{'a' * 90_000},1,2024-01-01,x\n", 'text_bytes = {"city" = 100000}'),
        ("text_bytes = {city = 10}", f"x,{'é' * 6},1,2024-01-01,x\n", "'city' holds long text"),
    ],
    ids=["rows", "all text", "one value"],
)
def test_a_table_that_holds_more_than_is_declared_is_not_served(serve, folder, settings, extra, words):
    write_purchases(folder, extra)
    with pytest.raises(hs.InputError) as refusal:
        serve(PURCHASES + settings)
    assert words in str(refusal.value)


def test_a_capacity_at_which_every_query_would_be_refused_is_reported_at_the_start(serve):
    with pytest.raises(hs.InputError, match=r"set longest_query to \d+ and HUSHSTAT_MEMORY to \d+GB"):
        serve(PURCHASES.replace("2_000", "100_000_000"), slowness=1)


def test_people_whose_ids_would_become_one_number_are_not_served(serve, monkeypatch):
    monkeypatch.setattr(capacity, "person_number", lambda identity: f"length({identity})")
    with pytest.raises(hs.InputError, match="same hash"):
        serve()


def test_a_function_that_is_not_total_still_cannot_fail(serve, monkeypatch):
    def unsafe(text):
        return terms.written("LENGTH", lambda _, x: f"CAST(NULLIF({x}, 'York') AS BIGINT)", text)

    monkeypatch.setitem(functions.WRITERS, "length", unsafe)
    (row,) = serve().ask(make_token(), f"{COUNT} WHERE LENGTH(city) IS NULL", epsilon=1000).json()["rows"]
    assert row["n"] == pytest.approx(400, abs=50)  # the rows on which it failed are missing


@pytest.mark.parametrize("sql", [COUNT, "SELECT city, AVG(amount) AS n FROM purchases GROUP BY city"])
def test_a_failure_after_the_charge_is_told_to_the_owner_alone(serve, monkeypatch, caplog, clock, sql):
    site, token = serve(PURCHASES + 'groups = {city = ["York", "Hull"]}'), make_token()
    usual = site.ask(token, sql, epsilon=2).json()
    with monkeypatch.context() as patch:
        patch.setattr(Served, "open", lambda *_: int("a private value"))
        reply = site.ask(token, sql)
    assert reply.status_code == 200 and "private value" not in reply.text and "private value" in caplog.text
    assert [list(row) for row in reply.json()["rows"]] == [list(row) for row in usual["rows"]]
    assert {row["n"] for row in reply.json()["rows"]} == {None} and clock.ends[0] == clock.ends[1]
    # Asking again draws no new noise, and this token gets no second failure to learn from.
    assert site.ask(token, sql).json()["rows"] == reply.json()["rows"]
    assert site.ask(token, sql, epsilon=3).status_code == 403 and spent() == 3
    assert site.ask(make_token(), sql, epsilon=3).json()["rows"][0]["n"] is not None


def test_analysts_take_turns(serve, monkeypatch):
    site, tokens = serve(), {name: make_token(name=name) for name in ("busy", "other")}
    order, waiting, go = [], threading.Semaphore(0), threading.Event()
    answer, turn = answers.Answerer.answer, Turns.turn

    def held(self, analyst, asked):
        go.wait()
        order.append(analyst.name)
        return answer(self, analyst, asked)

    monkeypatch.setattr(answers.Answerer, "answer", held)
    monkeypatch.setattr(Turns, "turn", lambda *arguments: waiting.release() or turn(*arguments))
    with ThreadPoolExecutor(8) as pool:
        for name in ["busy"] * 6 + ["other"] * 2:
            pool.submit(site.ask, tokens[name], COUNT)
            assert waiting.acquire(timeout=60)
        site.http.get("/v1/tables")  # by its reply the last query is in line
        go.set()
    assert order == ["busy", "other"] * 2 + ["busy"] * 4


def test_ctrl_c_stops_a_server_with_a_queue_and_charges_no_more(folder):
    token = make_token()
    with (
        as_command(write_config(folder, PURCHASES, slowness=8)) as (process, url),
        ThreadPoolExecutor(12) as pool,
    ):
        with httpx.Client(base_url=url, headers=bearer(token), timeout=120, trust_env=False) as http:
            bodies = [{"sql": f"{COUNT} WHERE amount > {i}"} for i in range(12)]
            replies = [pool.submit(http.post, "/v1/query", json=body) for body in bodies]
            while spent() < 2:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            statuses = sorted(reply.result().status_code for reply in replies)
        assert process.wait(60) == 0
    assert statuses == [200] * 2 + [503] * 10 and spent() == 2
