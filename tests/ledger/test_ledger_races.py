"""Many processes and threads on one ledger, some of them killed."""

import os
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from fractions import Fraction
from itertools import count

from hushstat.errors import BudgetExhausted
from hushstat.ledger.ledger import Ledger
from tests.ledger.ledger_helpers import FORK, ask, cost, finish, spent, start


def append(path, line):
    with open(path, "a") as file:
        file.write(f"{line}\n")


def slow_noise(_):
    time.sleep(0.2)
    return os.urandom(16).hex().encode()


def test_32_processes_create_and_drain_one_budget(tmp_path):
    barrier = FORK.Barrier(32)

    def drain():
        barrier.wait()
        with Ledger() as ledger, suppress(BudgetExhausted):
            while True:
                append(tmp_path / "seen", ask(ledger, "0.03").id)

    finish(*[start(drain) for _ in range(32)])
    assert sorted(map(int, (tmp_path / "seen").read_text().split())) == list(range(1, 167))
    with Ledger() as ledger:
        assert spent(ledger) == Fraction("4.98")


def test_32_processes_asking_the_same_pay_once(ledger, ledger_path, tmp_path):
    barrier = FORK.Barrier(32)

    def same():
        barrier.wait()
        append(tmp_path / "seen", ask(ledger, 5, fingerprint="f", compute=slow_noise).payload)

    finish(*[start(same) for _ in range(32)])
    answers = (tmp_path / "seen").read_text().split()
    assert (len(answers), len(set(answers)), len(ledger.releases())) == (32, 1, 1)
    assert os.listdir(f"{ledger_path}-turns") == []


def test_50_analysts_in_threads_share_answers_and_never_overspend(ledger):
    def work(number):
        name = f"analyst{number}"
        ledger.create_token(name, "default", Fraction("1.2"))
        shared = ask(ledger, fingerprint="f", analyst=name, compute=slow_noise).payload
        with suppress(BudgetExhausted):
            while True:
                ask(ledger, "0.1", analyst=name)
        return shared

    with ThreadPoolExecutor(50) as pool:
        assert len(set(pool.map(work, range(50)))) == 1
    each = [analyst.balance.spent.epsilon for analyst in ledger.tokens()]
    assert spent(ledger) == sum(each) == 5
    assert max(each) <= Fraction("1.2")


def test_two_questions_with_one_answer_are_charged_once(ledger):
    def work(question):
        return ask(ledger, fingerprint="f", questions=(question,), compute=slow_noise).payload

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(work, "stuvwxyz"))) == 1
    assert spent(ledger) == 1


def test_an_analyst_does_not_wait_for_the_owner_s_run_of_the_question(ledger):
    ledger.create_token("a", "default", Fraction(1))
    both_computing = threading.Barrier(2, timeout=30)

    def work(analyst):
        asked = {"questions": ("q",), "fingerprint": f"as {analyst} reads it", "analyst": analyst}
        return ask(ledger, compute=lambda _: bytes([both_computing.wait()]), **asked).payload

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(work, ["a", None])) == {b"\0", b"\1"}


def test_different_requests_do_not_wait_for_each_other(ledger):
    both_computing = threading.Barrier(2, timeout=30)

    def work(fingerprint):
        return ask(ledger, fingerprint=fingerprint, compute=lambda _: bytes([both_computing.wait()])).payload

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(work, "ab")) == {b"\0", b"\1"}


def test_a_waiter_takes_over_from_a_dead_process_whose_charge_stays(ledger):
    computing = FORK.Semaphore(0)
    holder = start(
        lambda: ask(ledger, fingerprint="f", compute=lambda _: (computing.release(), time.sleep(99)))
    )
    assert computing.acquire(timeout=30)
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(ask, ledger, fingerprint="f")
        time.sleep(0.2)
        waited = not waiter.done()
        holder.kill()
        assert waited
        assert not waiter.result(30).replayed
    holder.join()
    assert (spent(ledger), [each.finished for each in ledger.releases()]) == (2, [True, False])


def test_a_child_loses_no_charge_when_its_parent_closes_the_ledger(ledger):
    ask(ledger)
    step = FORK.Barrier(2, timeout=30)

    def child():
        ask(ledger)
        step.wait()
        step.wait()
        ask(ledger)

    process = start(child)
    step.wait()
    ledger.close()
    step.wait()
    finish(process)
    assert spent(ledger) == 3


def test_200_kills_lose_no_charge_and_no_answer(ledger, ledger_path, tmp_path):
    ledger.create_budget("big", cost(10**6))
    computed, shown = tmp_path / "computed", tmp_path / "shown"

    def compute(_):
        append(computed, "noise")
        return os.urandom(2000).hex().encode()

    def work(round_, running):
        running.release()
        for number in count():  # two rounds share questions, so some take over from a killed process
            with Ledger() as own:
                release = ask(own, budget="big", fingerprint=f"{round_ // 2} {number}", compute=compute)
                append(shown, f"{release.id} {release.payload[:16].decode()}")

    moments = random.Random(0)
    for round_ in range(200):
        running = FORK.Semaphore(0)
        process = start(work, round_, running)
        assert running.acquire(timeout=30)
        time.sleep(moments.uniform(0, 0.02))
        process.kill()
        process.join()
        assert process.exitcode == -9

    charges = ledger.releases("big")
    assert spent(ledger, "big") == ledger.budget("big").releases == len(charges)
    assert sum(each.finished for each in charges) <= len(computed.read_text().split()) <= len(charges)
    for number, payload in map(str.split, shown.read_text().splitlines()):
        assert ledger.release(int(number)).payload.startswith(payload.encode())
    with closing(sqlite3.connect(ledger_path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
