"""A client that sends nonsense, reads nothing or goes away costs the others little, and delays no stop."""

import asyncio
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from pydantic import ValidationError

from hushstat.server import limits, readings, running, turns
from hushstat.server.device_routes import Enrolment, Post
from hushstat.server.jobs import Asked
from hushstat.server.owner_routes import Inviting, Revoking
from hushstat.server.state import owner_token
from hushstat.server.turns import Turns
from hushstat.server.worker import WORKER
from tests.server.serving import PURCHASES, as_command, bearer, make_token, write_config

FIELDS = dict.fromkeys(map(str, range(1000)), 0)
LARGE = {  # a reply of 12 MB, which is more than the system's buffers hold
    "sql": f"SELECT customer + 0, '{'a' * 1_500}' AS a, COUNT(*) FROM purchases GROUP BY 1",
    "groups": [[i] for i in range(8000)],
}


def sent(url, line, token, more=""):
    """A connection to the test's own server, on which a request has been sent and nothing read."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)
    connection.sendall(f"{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{more}\r\n".encode())
    return connection


def until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize(
    ("model", "body"),
    [
        *((model, FIELDS) for model in (Asked, Enrolment, Post, Inviting, Revoking)),
        (Asked, {"sql": "", "groups": [[{}] * 1000] * 10}),
        (Asked, {"sql": "", "bounds": {"x": ["a"] * 1000}}),
        (Post, {"reports": [FIELDS] * 10}),
    ],
)
def test_a_body_with_many_faults_is_refused_for_a_few(model, body):
    with pytest.raises(ValidationError) as refusal:
        model.model_validate(body)
    assert refusal.value.error_count() < 10


def test_a_malformed_query_counts_against_its_analysts_rate(serve):
    site, token = serve(queries_per_minute=1), make_token()
    assert [site.ask(token, "x", groups=[[{}]]).status_code for _ in range(2)] == [400, 429]


def test_a_large_body_counts_as_many_requests(serve):
    site = serve(requests_per_minute=100)
    posts = [site.http.post("/v1/campaigns/noise/enrol", content=b" " * 500_000) for _ in range(2)]
    assert [reply.status_code for reply in posts] == [400, 429]


def test_neither_an_analyst_nor_a_stranger_shuts_out_the_tokens_at_their_address(serve):
    site, flooding, other = serve(requests_per_minute=100), make_token(), make_token()
    for token in (flooding, "unknown"):
        posts = [site.http.post("/v1/query", content=b" " * 500_000, headers=bearer(token)) for _ in range(2)]
        assert posts[-1].status_code == 429
    assert site.http.get("/v1/tables", headers=bearer(other)).status_code == 200
    assert site.http.get("/v1/owner/overview", headers=bearer(owner_token())).status_code == 200


def test_unfinished_bodies_cannot_fill_the_memory(serve, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARRIVING_BYTES", 1000)
    site = serve()

    def status():
        return site.http.post("/v1/query", content=b" " * 600).status_code

    with sent(site.url, "POST /v1/query", "none", "Content-Length: 900\r\n") as connection:
        connection.sendall(b" " * 300)
        time.sleep(0.2)
        connection.sendall(b" " * 300)
        assert until(lambda: status() == 429)
    assert until(lambda: status() == 401)


def test_unread_replies_hold_up_their_own_analyst_alone_and_are_dropped(serve, monkeypatch):
    monkeypatch.setattr(turns, "MAX_UNSENT_BYTES", 10**6)
    site, token = serve(), make_token()

    def status(token):
        return site.http.get("/v1/history", headers=bearer(token)).status_code

    with sent(site.url, f"GET /v1/answers/{site.ask(token, **LARGE).json()['id']}", token) as connection:
        connection.recv(1)
        assert (status(token), status(make_token())) == (429, 200)
        monkeypatch.setattr(running, "SEND_SECONDS", 0)
        assert until(lambda: status(token) == 200)


def test_neither_an_unread_reply_nor_an_unfinished_request_keeps_the_server_from_stopping(folder):
    token = make_token()
    with as_command(write_config(folder, PURCHASES)) as (process, url), ExitStack() as stack:
        reply = httpx.post(f"{url}/v1/query", json=LARGE, headers=bearer(token), timeout=120, trust_env=False)
        stack.enter_context(sent(url, "POST /v1/query", token, "Content-Length: 9\r\n"))
        stack.enter_context(sent(url, f"GET /v1/answers/{reply.json()['id']}", token)).recv(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(50) == 0


@pytest.mark.parametrize("is_stopping", [False, True])
def test_a_waiting_reading_is_dropped_if_its_sender_has_gone_or_the_server_stops(
    serve, monkeypatch, is_stopping
):
    site, token, go, turn, run = serve(), make_token(), threading.Event(), Turns.turn, WORKER.run
    waiting, done = [], []
    monkeypatch.setattr(Turns, "turn", lambda *arguments: waiting.append(arguments[0]) or turn(*arguments))
    monkeypatch.setattr(WORKER, "run", lambda *task: done.append(task[1]) or (go.wait(60) and run(*task)))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(site.http.get, "/v1/history", headers=bearer(token))
        assert until(lambda: done)
        with sent(site.url, "GET /v1/history", token) as second:
            assert until(lambda: len(waiting) == 2)
            if is_stopping:
                waiting[0].stopping = True
            else:
                second.close()
            site.http.get("/v1/tables")  # by its reply the server has seen that
            go.set()
            assert not is_stopping or b" 503 " in second.recv(100)
    assert first.result().status_code == 200 and until(lambda: not waiting[0].is_taken)
    assert done == [readings.read]


def test_closing_its_terminal_stops_the_server_and_removes_the_copies(folder, ledger_path):
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # in case the tests run under nohup
    try:
        with as_command(write_config(folder, PURCHASES)) as (process, _):
            process.send_signal(signal.SIGHUP)
            assert process.wait(60) == 0
    finally:
        signal.signal(signal.SIGHUP, usual)
    assert not list(ledger_path.parent.glob("served/*"))


def test_a_silence_does_not_count_against_a_request_that_is_arriving():
    async def arriving(wait):
        async with limits.timeout_while_awake(0.2):
            time.sleep(0.3)  # the loop stands still
            await wait
            return "arrived"

    assert asyncio.run(arriving(asyncio.sleep(1e-6))) == "arrived"
    with pytest.raises(TimeoutError):
        asyncio.run(arriving(asyncio.sleep(60)))
