"""Checks and work on a result are free, so they are held to a limit, and nothing paid for is lost to it."""

import time

import pytest

import hushstat as hs
from hushstat.errors import InputError
from hushstat.releases import answering
from hushstat.server import answer_forms, free_work, jobs, readings, worker
from hushstat.server.turns import Turns
from hushstat.server.worker import WORKER
from tests.server.serving import bearer, make_token, spent

BY_CUSTOMER = "SELECT customer + 0 AS c, COUNT(*) AS n FROM purchases GROUP BY 1"
LISTED = {"groups": [[i] for i in range(4000)]}


def test_endless_work_is_stopped_and_the_next_is_done():
    with pytest.raises(InputError, match=r"takes over 0\.05 s"):
        WORKER.run(0.05, time.sleep, 3600)
    assert WORKER.run(60, abs, -1) == 1


def test_work_that_grows_too_large_is_stopped_and_the_next_is_done(monkeypatch):
    monkeypatch.setattr(worker, "query_memory", lambda: 100e6)
    with pytest.raises(InputError, match="too much memory"):
        WORKER.run(60, exec, "import time; held = b'a' * 150_000_000; time.sleep(30)", {})
    assert WORKER.run(60, abs, -1) == 1


@pytest.mark.parametrize(
    "labels",
    [
        ", ".join(f"'{'a' * 1_900}' AS label{i}" for i in range(9)),
        f"'{'😀' * 1_500}' AS label",
        f"1 AS {'a' * 17_000}",
    ],
    ids=["text", "escaped text", "names"],
)
def test_a_result_too_large_to_show_is_stored_and_free_in_another_form(serve, labels):
    sql, words = f"SELECT c, n, {labels} FROM ({BY_CUSTOMER})", "over 64 MiB"
    site, token = serve(), make_token()
    first, again = (site.ask(token, sql, **LISTED) for _ in range(2))
    assert first.status_code == again.status_code == 400 and words in first.text and words in again.text
    assert "paid for" in first.text and "Nothing was spent" in again.text
    plain = site.ask(token, BY_CUSTOMER, **LISTED).json()
    assert len(plain["rows"]) == 4000 and plain["receipt"]["replayed"] and spent() == 1


def test_checking_and_estimating_are_held_to_the_limit(serve, monkeypatch):
    site, token, limits, run = serve(longest_query=7), make_token(), [], WORKER.run
    monkeypatch.setattr(WORKER, "run", lambda limit, *task: limits.append(limit) or run(limit, *task))
    for module in (free_work, answering):  # in the server's own process
        monkeypatch.delattr(module, "estimated")
    for name in ("asked_in", "job_for", "work_for", "require_linear"):
        monkeypatch.delattr(free_work, name)
    monkeypatch.delattr(answer_forms, "answer_as")
    for direct in (False, True):
        receipt = site.ask(token, BY_CUSTOMER, direct=direct, **LISTED).json()["receipt"]
        assert receipt["estimator"] == ("direct" if direct else "shrinkage")
    assert limits == [7] * 7


@pytest.mark.parametrize(("error", "status"), [(InputError("Too long."), 400), (RuntimeError("a path"), 500)])
def test_measurements_that_could_not_be_estimated_are_stored(serve, monkeypatch, error, status):
    def failing(limit, function, *arguments):
        if function is free_work.shown:
            raise error
        return run(limit, function, *arguments)

    site, token, run = serve(), make_token(), WORKER.run
    with monkeypatch.context() as patch:
        patch.setattr(WORKER, "run", failing)
        reply = site.ask(token, BY_CUSTOMER, **LISTED)
    assert reply.status_code == status and "a path" not in reply.text
    assert site.http.get("/v1/answers/1-paid", headers=bearer(token)).json()["rows"] == []
    assert "epsilon 1" in str(hs.release(1).receipt)
    assert len(site.ask(make_token(), BY_CUSTOMER, **LISTED).json()["rows"]) == 4000 and spent() == 1


def test_groups_that_would_spell_out_gigabytes_are_refused(serve):
    label, keys = "a" * 2_000, ", ".join(f"amount > {i}" for i in range(9))
    text = f"SELECT COUNT(*) FROM purchases GROUP BY {keys}, CASE WHEN amount > 0 THEN '{label}' END"
    assert f"{jobs.MAX_KEY_CHARACTERS:,} characters" in serve().ask(make_token(), text).text
    assert spent() == 0


@pytest.mark.parametrize("path", ["history", "answers", "answers/1-paid?form=html"])
def test_what_is_read_again_is_written_by_the_worker_in_its_analysts_turn(serve, monkeypatch, path):
    site, token, turn, run, seen = serve(), make_token(), Turns.turn, WORKER.run, []
    site.ask(token, BY_CUSTOMER)
    monkeypatch.setattr(Turns, "turn", lambda *arguments: seen.append("turn") or turn(*arguments))
    monkeypatch.setattr(WORKER, "run", lambda *task: seen.append(task[1]) or run(*task))
    assert site.http.get(f"/v1/{path}", headers=bearer(token)).status_code == 200
    assert seen == ["turn", readings.read]


def test_a_reply_over_the_cap_is_refused_in_any_form_and_nothing_is_lost(serve, monkeypatch):
    site, token = serve(), make_token()
    monkeypatch.setattr(WORKER, "run", lambda _, function, *arguments: function(*arguments))
    monkeypatch.setattr(answer_forms, "MAX_REPLY_BYTES", 1000)
    first = site.ask(token, "SELECT COUNT(*) FROM purchases")
    assert first.status_code == 400 and "paid for" in first.text
    path = f"/v1/answers/{hs.connect(site.url, token).answers()[0]['id']}?form="
    statuses = [site.http.get(path + form, headers=bearer(token)).status_code for form in ("html", "csv")]
    assert statuses == [400, 200]


def test_a_long_cell_is_sent_with_tabs_too(serve):
    site, token, key = serve(), make_token(), "a" * 140_000
    asked = site.ask(token, "SELECT city, COUNT(*) FROM purchases GROUP BY 1", groups=[[key]]).json()
    assert f"{key}\t" in site.http.get(f"/v1/answers/{asked['id']}?form=tsv", headers=bearer(token)).text


@pytest.mark.parametrize("listing", ["history", "answers"])
def test_a_history_is_listed_in_its_analysts_turn_and_holds_no_long_list(serve, monkeypatch, listing):
    site, token, turn, turns = serve(), make_token(), Turns.turn, []
    site.ask(token, BY_CUSTOMER, groups=[[10**15 + i] for i in range(3000)], epsilon=2)
    monkeypatch.setattr(Turns, "turn", lambda *arguments: turns.append(1) or turn(*arguments))
    (entry,) = site.http.get(f"/v1/{listing}", headers=bearer(token)).json()[listing]
    assert entry["request"] == {"sql": BY_CUSTOMER, "epsilon": 2} and turns == [1]
