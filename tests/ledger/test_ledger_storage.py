"""The ledger's file: full, unwritable, damaged, newer, old and large."""

import os
import resource
import shutil
import sqlite3
import tempfile
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import pytest

from hushstat.errors import InputError, LedgerError, Unfinished
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.request import Pin
from hushstat.ledger.store import open_store
from tests.ledger.ledger_helpers import ask, cost, finish, never, spent, start

NOBODY = 65534


def fill_disk():
    """In a child process: from now on every write to a file fails."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_a_full_disk_before_the_charge_computes_nothing(ledger):
    def child():
        with pytest.raises(LedgerError, match="disk has space"):
            ask(ledger, prepare=fill_disk, compute=never)

    ask(ledger)
    finish(start(child))
    assert spent(ledger) == 1


def test_a_full_disk_after_the_charge_shows_nothing_and_keeps_the_charge(ledger):
    def child():
        with pytest.raises(Unfinished, match="disk has space"):
            ask(ledger, fingerprint="f", questions=("q",), compute=lambda _: fill_disk() or b"answer")

    finish(start(child))
    assert (spent(ledger), ledger.releases()[0].finished) == (1, False)
    assert (ask(ledger, fingerprint="f", questions=("q",)).id, spent(ledger)) == (1, 1)


def test_a_full_disk_leaves_no_half_made_ledger(ledger_path):
    def child():
        fill_disk()
        with pytest.raises(LedgerError):
            Ledger()

    finish(start(child))
    assert list(ledger_path.parent.iterdir()) == []


@pytest.mark.parametrize("locked", ["folder", "file"])
def test_a_read_only_ledger_computes_nothing(locked):
    def child():
        if os.geteuid() == 0:  # root ignores permissions
            os.setuid(NOBODY)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "ledger.sqlite")
            with Ledger(path) as ledger:
                ask(ledger)
            (path.parent if locked == "folder" else path).chmod(0o500)
            with pytest.raises(LedgerError, match="writable"), Ledger(path) as ledger:
                ask(ledger, fingerprint="f", compute=never)
            for each in [path.parent, *path.parent.iterdir()]:
                each.chmod(0o700)
            with Ledger(path) as ledger:
                assert ask(ledger).balance_after.spent == cost(2)

    finish(start(child))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"", "emptied"),
        (lambda _: b"city,amount\n" * 500, "damaged"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: content[:4096] + b"\xff" * (len(content) - 4096), "damaged"),
        (lambda content: content.replace(b"1/1000000 3 0", b"1/1000000 1 0"), "damaged"),
        (lambda content: content.replace(b"balance_after", b"balance_aftex"), "damaged"),
        (lambda content: content.replace(b"CREATE TABLE", b"CREATE T\xffBLE"), "damaged"),
        (lambda content: content.replace(b"+00:00", b"+0x:00"), "damaged"),
        (lambda content: content.replace(b"answer", b"answex"), "damaged"),
    ],
)
def test_a_damaged_ledger_is_refused_and_left_alone(ledger, ledger_path, damage, message):
    ask(ledger, 3, fingerprint="f")
    ledger.close()
    damaged = damage(ledger_path.read_bytes())
    ledger_path.write_bytes(damaged)
    with pytest.raises(LedgerError, match=message), Ledger() as reopened:
        ask(reopened, 3, fingerprint="f", prepare=never)
    assert ledger_path.read_bytes() == damaged


def test_a_lost_default_budget_does_not_start_afresh(ledger, ledger_path):
    ask(ledger)
    run_sql(ledger_path, "DELETE FROM budgets")
    with pytest.raises(LedgerError, match="damaged"):
        ask(ledger, prepare=never)


def test_a_newer_ledger_is_refused_and_left_alone(ledger, ledger_path):
    ledger.close()
    run_sql(ledger_path, "PRAGMA user_version = 99")
    before = ledger_path.read_bytes()
    with pytest.raises(LedgerError, match="Upgrade hushstat"):
        Ledger()
    assert ledger_path.read_bytes() == before


def test_another_kind_of_store_is_not_taken_for_a_ledger(ledger_path):
    open_store(ledger_path, name="device state", version=1, schema="CREATE TABLE t (x)").close()
    with pytest.raises(LedgerError, match="not a hushstat ledger"):
        Ledger()


def test_format_1_always_opens(tmp_path):
    path = shutil.copy(Path(__file__).parent / "fixtures" / "ledger-format-1.db", tmp_path)
    with Ledger(path) as ledger:
        replay = ask(ledger, 1, "1e-8", fingerprint="f", sources=("purchases.csv",), compute=never)
        assert (replay.id, replay.payload, replay.balance_after.spent) == (1, b"answer", cost(1, "1e-8"))
        assert [each.finished for each in ledger.releases()] == [False, True, True]
        assert ledger.budget_for(None, ["visits.csv"]).balance.used == Fraction(1, 200)
        assert ledger.authenticate("hush_" + "00" * 32).balance.used == Fraction(1, 200)
        assert [question.release.id for question in ledger.history("analyst")] == [2]
        with pytest.raises(InputError):
            ledger.pin_versions([Pin("visits", "2024-12", "changed")])
        assert ask(ledger).balance_after.spent == cost(3, "1e-8")


def test_100_000_releases_add_no_work(ledger, ledger_path):
    """Work is counted in SQLite's instructions: a scan would take one or more for each release."""
    ledger.create_token("analyst", "default", Fraction(5))
    ask(ledger, fingerprint="old", analyst="analyst")
    run_sql(
        ledger_path,
        """
        WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO charges SELECT i, budget, created, epsilon, delta, description, balance_after, analyst,
            NULL, NULL
        FROM n, charges WHERE id = 1;
        INSERT INTO results SELECT charges.id, charges.id, payload FROM charges, results WHERE charges.id > 1;
        INSERT INTO questions SELECT analyst, id, created, 0 FROM charges WHERE id > 1;
        """,
    )
    steps = []
    with ledger._store.read() as db:
        db.set_progress_handler(lambda: steps.append(1), 1)
    assert ask(ledger, fingerprint="old", analyst="analyst").replayed
    assert ask(ledger, fingerprint="new", analyst="analyst").id == 100_001
    assert (
        len(ledger.releases("default", 10) + ledger.releases(limit=10) + ledger.history("analyst", 10)) == 30
    )
    assert ledger.budgets()[0].name == ledger.release(50_000).budget
    assert 0 < len(steps) < 5_000
