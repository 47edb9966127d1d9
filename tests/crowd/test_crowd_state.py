"""The device's state under races, kills, a full disk and damage."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from hushstat.crowd import Campaign, Device
from hushstat.errors import BudgetExhausted, LedgerError

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
FIXTURES = Path(__file__).parent / "fixtures"
FORK = multiprocessing.get_context("fork")


def campaign(reports, name="noise"):
    return Campaign(range=(0, 100), epsilon_per_report="0.001", max_reports=reports, name=name)


def race(jobs):
    """Start all jobs at once, each in its own process, and gather what they return."""
    barrier, results = FORK.Barrier(len(jobs)), FORK.Queue()

    def run(job):
        barrier.wait()
        try:
            results.put(job())
        except Exception as error:
            results.put(type(error))

    processes = [FORK.Process(target=run, args=(job,)) for job in jobs]
    for process in processes:
        process.start()
    gathered = [results.get(timeout=120) for _ in processes]
    for process in processes:
        process.join()
    return gathered


def test_32_racers_for_one_task_get_one_report():
    device = Device(campaign(5))
    assert set(race([lambda: device.report("a", 1)] * 32)) == {device.report("a", 1)}
    assert device.spent == device.campaign.epsilon_per_report


def test_32_racing_campaigns_never_pass_the_cap():
    devices = [Device(campaign(1, f"c{number}"), max_epsilon="0.005") for number in range(32)]
    results = race([lambda device=device: device.report("a", 1) for device in devices])
    assert results.count(BudgetExhausted) == 27
    assert sum(isinstance(result, str) for result in results) == 5
    assert devices[0].spent == devices[0].max_epsilon


def test_200_kills_lose_no_report_that_was_shown(tmp_path):
    device, delays = Device(campaign(10**6), max_epsilon=1000), random.Random(0)
    shown = os.open(tmp_path / "shown", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def report_forever(life, started):
        started.release()
        for step in count():
            os.write(shown, f"{life}-{step} {device.report(f'{life}-{step}', 1)}\n".encode())

    for life in range(200):
        started = FORK.Semaphore(0)
        process = FORK.Process(target=report_forever, args=(life, started))
        process.start()
        started.acquire()
        time.sleep(delays.uniform(0, 0.025))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    os.write(shown, f"last {device.report('last', 1)}\n".encode())
    os.close(shown)
    seen = dict(line.split() for line in (tmp_path / "shown").read_text().splitlines())
    spent = device.spent
    assert device.randomize(dict.fromkeys(seen, 1)) == seen
    assert device.spent == spent
    assert len(seen) <= spent / device.campaign.epsilon_per_report <= len(seen) + 200


def test_a_full_disk_gives_no_report_and_loses_none():
    device = Device(campaign(10_000))
    first = device.report("first", 1)

    def on_a_full_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        return device.randomize(dict.fromkeys(range(9_000), 1))

    assert race([on_a_full_disk]) == [LedgerError]
    assert device.report("first", 1) == first
    assert device.spent == device.campaign.epsilon_per_report


def test_a_read_only_folder_gives_no_report():
    device = Device(campaign(5))
    device.report("a", 1)

    def without_rights():
        with suppress(PermissionError):
            os.setuid(65534)  # root may write anywhere
        return device.report("b", 1)

    device.state.parent.chmod(0o500)
    try:
        assert race([without_rights]) == [LedgerError]
    finally:
        device.state.parent.chmod(0o700)
    assert device.spent == device.campaign.epsilon_per_report


def edit(statement):
    def run(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute(statement)

    return run


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b""), "emptied"),
        (lambda path: path.write_bytes(b"worker,task\n" * 500), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5_000]), "damaged"),
        (edit("UPDATE sent SET micro_epsilon = 0"), "checksum"),
        (edit("UPDATE sent SET entries = x''"), "checksum"),
        (edit("UPDATE sent SET worker = 'mf'"), "checksum"),
        (edit("DELETE FROM sent"), "missing"),
        (edit("DROP TABLE sent"), "device state"),
        (edit("PRAGMA user_version = 99"), "Upgrade"),
    ],
)
def test_damaged_state_is_refused_and_left_as_it_is(damage, cause):
    device = Device(campaign(5))
    device.report("a", 1)
    damage(device.state)
    before = device.state.read_bytes()
    with pytest.raises(LedgerError, match=cause):
        device.report("b", 1)
    assert device.state.read_bytes() == before


def test_no_damaged_byte_gives_budget_back():
    devices = [Device(campaign(1), worker) for worker in ("ann", "bob", "cy")]
    sent = [device.report("a", 1) for device in devices]
    whole = devices[1].state.read_bytes()
    for position in (position for position in range(4_096, len(whole)) if whole[position]):
        devices[1].state.write_bytes(whole[:position] + b"\0" + whole[position + 1 :])
        with suppress(LedgerError):
            assert devices[1].randomize({"a": 1, "b": 1}) == {"a": sent[1]}


def test_the_state_lies_beside_the_ledger_and_only_its_owner_reads_it(ledger_path):
    device = Device(campaign(1))
    device.report("a", 1)
    assert device.state.parent == ledger_path.parent
    assert device.state.stat().st_mode & 0o777 == 0o600


def test_the_first_format_still_opens(tmp_path):
    state = shutil.copy(FIXTURES / "devices-format-1.db", tmp_path)
    device = Device(FIXTURES / "campaign-format-1.json", "w1", state=state)
    assert device.report("t1", "yes") == "ca38efc810:0001"
    assert device.report("t1", "no", round=2) == "ca38efc810:0000"
    assert device.spent == 3
