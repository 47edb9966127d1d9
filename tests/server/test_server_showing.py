"""Work on a paid result is free, so it is held to a limit, and nothing that was paid for is lost to it."""

import threading
import time

import pytest

from hushstat.errors import InputError
from hushstat.server import analyst_routes, answers, showing
from hushstat.server.turns import Turns
from tests.server.serving import bearer, make_token, spent

BY_CUSTOMER = "SELECT customer + 0 AS c, COUNT(*) AS n FROM purchases GROUP BY 1"
LISTED = {"groups": [[i] for i in range(4000)]}


def test_endless_work_is_stopped_and_the_next_is_done():
    with pytest.raises(InputError, match=r"takes over 0\.05 s"):
        showing.WORKER.run(0.05, time.sleep, 3600)
    assert showing.WORKER.run(60, abs, -1) == 1


def test_a_result_too_large_to_show_is_stored_and_free_in_another_form(serve):
    labels = ", ".join(f"'{'a' * 1_900}' AS label{i}" for i in range(9))
    sql, words = f"SELECT c, n, {labels} FROM ({BY_CUSTOMER})", "over 64 MiB"
    site, token = serve(), make_token()
    first, again = (site.ask(token, sql, **LISTED) for _ in range(2))
    assert first.status_code == again.status_code == 400 and words in first.text and words in again.text
    assert "paid for" in first.text and "Nothing was spent" in again.text
    plain = site.ask(token, BY_CUSTOMER, **LISTED).json()
    assert len(plain["rows"]) == 4000 and plain["receipt"]["replayed"] and spent() == 1


def test_estimating_again_is_held_to_the_limit_too(serve, monkeypatch):
    site, token, limits = serve(longest_query=7), make_token(), []
    site.ask(token, BY_CUSTOMER, **LISTED)
    run = showing.WORKER.run
    monkeypatch.setattr(showing.WORKER, "run", lambda limit, *task: limits.append(limit) or run(limit, *task))
    monkeypatch.delattr(answers, "estimated")
    monkeypatch.delattr("hushstat.releases.answering.estimated")  # in the server's own process
    assert site.ask(token, BY_CUSTOMER, direct=True, **LISTED).json()["receipt"]["estimator"] == "direct"
    assert limits == [7]


def test_a_stored_answer_is_opened_in_its_analysts_turn(serve, monkeypatch):
    site, token, has_turn = serve(), make_token(), threading.Event()
    path = f"/v1/answers/{site.ask(token, BY_CUSTOMER).json()['id']}"
    turn, form, seen = Turns.turn, analyst_routes.answer_as, []
    monkeypatch.setattr(Turns, "turn", lambda *arguments: has_turn.set() or turn(*arguments))
    monkeypatch.setattr(analyst_routes, "answer_as", lambda *a: seen.append(has_turn.is_set()) or form(*a))
    assert site.http.get(path, headers=bearer(token)).status_code == 200 and seen == [True]
