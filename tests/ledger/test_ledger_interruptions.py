"""A release that fails after its charge says so, and asking again finishes it."""

import errno
import itertools
import os
import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

import hushstat as hs
from hushstat.cli import main
from hushstat.errors import EngineError
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.store import Store
from hushstat.releases.computing import Opened
from hushstat.releases.origins import Origin
from tests.ledger.ledger_helpers import ask, finish, people, spent, start


def count(source):
    return hs.protect(source, "id").agg(hs.count()).publish()


def fail_with(error, patch, *, after_noise=True):
    compute = Opened.compute

    def failing(*given):
        if after_noise:
            compute(*given)
        raise error

    patch.setattr(Opened, "compute", failing)


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (KeyboardInterrupt(), 130, "Interrupted"),
        (RuntimeError("Query interrupted"), 130, "Interrupted"),  # Ctrl-C, as DuckDB reports it
        (MemoryError(), 4, "memory ran out"),
        (OSError(errno.ENOSPC, "No space left on device"), 4, "No space left"),
        (EngineError("PostgreSQL says: canceling statement due to statement timeout"), 4, "timeout"),
        (duckdb.InternalException("a private value"), 4, "stopped with InternalException."),
    ],
)
def test_the_owner_is_told_and_pays_once(table, ledger, monkeypatch, capsys, error, status, cause):
    monkeypatch.setattr(sys, "argv", ["hushstat", "publish", str(table), "--person=id", "--count"])
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        fail_with(error, patch)
        main()
    shown = capsys.readouterr()
    assert (ended.value.code, shown.out) == (status, "")
    assert cause in shown.err
    assert "Release 1 was charged epsilon 1 and has no result. Ask the same again" in shown.err
    assert (count(table).receipt["id"], spent(ledger), ledger.budget("default").releases) == (1, 1, 1)


def test_a_charge_is_finished_once_and_only_by_its_own_question(ledger, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(hs.Unfinished):
        fail_with(MemoryError(), patch)
        count(people())
    assert hs.protect(people(), "id").agg(hs.people()).publish().receipt["id"] == 2
    assert [count(people()).receipt["id"] for _ in range(2)] == [1, 3]
    assert spent(ledger) == 3


@pytest.mark.parametrize("kind", [ZeroDivisionError, RuntimeError, duckdb.OutOfRangeException])
@pytest.mark.parametrize(("after_noise", "paid"), [(True, 2), (False, 1)])
def test_a_failure_that_the_noise_may_have_caused_is_not_tried_again_for_free(
    table, ledger, monkeypatch, kind, after_noise, paid
):
    with monkeypatch.context() as patch, pytest.raises(hs.Unfinished, match=kind.__name__):
        fail_with(kind(), patch, after_noise=after_noise)
        count(table)
    count(table)
    assert spent(ledger) == paid


def test_a_killed_release_is_finished_on_a_spent_budget(ledger):
    finish(start(lambda: ask(ledger, 5, questions=("q",), compute=lambda _: os._exit(0))))
    assert (ask(ledger, 5, questions=("q",)).id, spent(ledger)) == (1, 5)


def test_an_analyst_neither_leaves_a_charge_to_finish_nor_takes_the_owner_s(ledger):
    ledger.create_token("ann", "default", 5)
    for analyst, error in (("ann", ZeroDivisionError), (None, hs.Unfinished)):
        with pytest.raises(error):
            ask(ledger, questions=("q",), analyst=analyst, compute=lambda _: 1 / 0)
    assert [ask(ledger, questions=("q",), analyst="ann").id, ask(ledger, questions=("q",)).id] == [3, 2]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(("command", "status"), [("publish {} --person=id --count", 4), ("budget list", 1)])
def test_a_full_standard_output_gives_no_traceback(table, command, status):
    with open("/dev/full", "w") as full:
        arguments = [sys.executable, "-m", "hushstat", *(word.format(table) for word in command.split())]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == status
    assert done.stderr.splitlines()[-1].startswith("hushstat: ")
    assert "Error" not in done.stderr
    assert ("release show 1" in done.stderr) == (status == 4)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("run r.toml --out r >/dev/full", 4),
        ("publish {} --person=id --count >/dev/full 2>&1", 4),
        ("publish {} --person=id --count --out r.csv >&-", 0),
        ("publish {} --person=id --count >&-", 2),
    ],
)
def test_the_status_tells_of_a_charge_when_nothing_can_be_printed(table, tmp_path, ledger, command, status):
    (tmp_path / "r.toml").write_text(
        f"source = '{table}'\nname = 't'\nperson = 'id'\nepsilon = 1\ntables.n.sql = 'SELECT COUNT(*) FROM t'"
    )
    line = f"'{sys.executable}' -m hushstat {command.format(table)}"
    done = subprocess.run(line, shell=True, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, spent(ledger)) == (status, 0 if status == 2 else 1)
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without telling it")
@pytest.mark.parametrize("told", ["SIGTERM", "SIGHUP"])
def test_a_release_that_is_told_to_stop_says_what_was_charged_and_leaves_no_rows(table, tmp_path, told):
    script = (
        "import signal, hushstat.cli, hushstat.releases.computing as computing\n"
        f"signal.signal(signal.{told}, signal.SIG_DFL)\n"
        f"computing.Opened.compute = lambda *_: signal.raise_signal(signal.{told})\n"
        "hushstat.cli.run()"
    )
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", script, "publish", table, "--person=id", "--count"]
    done = subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True)
    assert (done.returncode, list(scratch.iterdir())) == (130, [])
    assert "Release 1 was charged" in done.stderr


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_what_is_said_is_what_the_ledger_holds_wherever_a_call_stops(tmp_path, monkeypatch, error):
    """It stops before and after each commit in turn, and as the ledger closes."""
    transaction, close, said = Store._transaction, Store.close, set()

    def step():
        if next(steps) == stop:
            raise error

    @contextmanager
    def stopping(store, begin, verb):
        with transaction(store, begin, verb) as db:
            yield db
            is_kept = verb != "read" and db.in_transaction
            if is_kept:
                step()
        if is_kept:
            step()

    monkeypatch.setattr(Store, "_transaction", stopping)
    monkeypatch.setattr(Store, "close", lambda store: close(store) or step())
    for stop in range(7):
        steps = itertools.count()
        monkeypatch.setenv("HUSHSTAT_LEDGER", str(tmp_path / f"{stop}.sqlite"))
        with pytest.raises((error, hs.Unfinished)) as raised:
            count(people())
        words = " ".join([str(raised.value), *getattr(raised.value, "__notes__", ())])
        with Ledger() as ledger:
            stored = [one.finished for one in ledger.releases()]
        assert ("has no result" in words, "release show 1" in words) == (stored == [False], stored == [True])
        said.add(tuple(stored))
    assert said == {(), (False,), (True,)}


@pytest.mark.parametrize("error", [RuntimeError("Query interrupted"), OSError(5, "Bad disk"), MemoryError()])
def test_a_range_that_stops_between_two_periods_tells_of_the_first(ledger, monkeypatch, error):
    check = Origin.require_unchanged

    def failing(origin, *, is_computed):
        if ledger.releases() and not is_computed:
            raise error
        check(origin, is_computed=is_computed)

    monkeypatch.setattr(Origin, "require_unchanged", failing)
    days = hs.protect({"day": ["2024-01-05", "2024-02-05"]}, one_row_per_person=True, name="t")
    with pytest.raises(
        (KeyboardInterrupt, hs.Unfinished), match=r"Release 1 was charged.*Ask the same again"
    ):
        days.agg(hs.count()).publish(period="day=2024-01:2024-02")


@pytest.mark.parametrize("again", ["latest.csv", "monday.csv"])
def test_a_release_is_finished_by_its_link_or_by_the_file_it_was_of(tmp_path, ledger, monkeypatch, again):
    for name in ("monday.csv", "tuesday.csv"):
        (tmp_path / name).write_text(f"id,day\n1,{name}\n")
    (link := tmp_path / "latest.csv").symlink_to("monday.csv")
    with monkeypatch.context() as patch, pytest.raises(hs.Unfinished):
        fail_with(MemoryError(), patch)
        count(link)
    link.unlink()
    link.symlink_to("tuesday.csv")
    assert (count(tmp_path / again).receipt["id"], spent(ledger)) == (1, 1)


@pytest.mark.parametrize(("method", "name"), [("write", "a.csv"), ("report", "a.html")])
def test_a_release_that_cannot_be_written_is_named(table, tmp_path, method, name):
    with pytest.raises(hs.InputError) as failed:
        getattr(count(table), method)(tmp_path / "missing" / name)
    assert failed.value.__notes__ == [
        "Release 1 is paid for and stored. To get it at no cost, run: hushstat release show 1"
    ]


def test_a_charge_that_is_being_finished_is_not_taken_by_its_other_name(ledger):
    with pytest.raises(hs.Unfinished):
        ask(ledger, questions=("link", "january"), compute=lambda _: 1 / 0)
    meanwhile = []

    def compute(_):
        meanwhile.append(ask(ledger, questions=("january",)).id)
        return b"february"

    assert (ask(ledger, questions=("link", "february"), compute=compute).id, meanwhile) == (1, [2])


def test_a_refusal_after_the_noise_cannot_be_tried_again_for_free(table, ledger, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(hs.Unfinished, match="asking again is a new charge"):
        fail_with(hs.InputError("The noisy keys do not suit this query."), patch)
        count(table)
    assert (count(table).receipt["id"], spent(ledger)) == (2, 2)
