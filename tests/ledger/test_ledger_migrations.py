"""A ledger that hushstat 0.1.0 filled opens whole. The JSON beside it is what that version showed of it."""

import hashlib
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

import hushstat as hs
from hushstat.api.protected import sql_question
from hushstat.errors import LedgerError
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.request import Pin
from hushstat.ledger.store import open_store
from hushstat.releases.answering import answer
from hushstat.releases.job import Job, Options, Source
from hushstat.sources import identity
from tests.ledger.ledger_helpers import finish, start

FIXTURE = Path(__file__).parent / "fixtures" / "shop-ledger-format-1.db"
SHOWN = json.loads(FIXTURE.with_suffix(".json").read_text("utf-8"))
ORIGINAL = "/tmp/shop/purchases.csv"
ROWS = (
    f"{i % 600},{['Leeds', 'York', '北京'][i % 3]},2024-0{1 + i // 600}-15,{i % 90}.5\n" for i in range(1200)
)
CONTENT = f"customer,city,day,amount\n{''.join(ROWS)}".encode()


@pytest.fixture
def old(ledger_path):
    ledger_path.parent.mkdir()
    return shutil.copy(FIXTURE, ledger_path)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The file that was asked about, which seems to lie where it did then."""
    (path := tmp_path / "purchases.csv").write_bytes(CONTENT)
    real = os.path.realpath
    monkeypatch.setattr(os.path, "realpath", lambda p, **how: ORIGINAL if Path(p) == path else real(p, **how))
    monkeypatch.setattr(identity, "_content_hash", lambda _: hashlib.sha256(CONTENT).digest())
    return path


def written_in(year, monkeypatch):
    monkeypatch.setattr(identity.Files, "written", datetime(year, 1, 1, tzinfo=UTC))


def test_every_budget_token_charge_and_release_is_kept(old):
    finish(*(start(lambda: Ledger().close()) for _ in range(4)))  # all migrate it at once
    with Ledger() as ledger:
        assert [budget.to_json() for budget in ledger.budgets()] == SHOWN["budgets"]
        assert [analyst.to_json() for analyst in ledger.tokens()] == SHOWN["analysts"]
        assert [bool(ledger.authenticate(token)) for token in SHOWN["tokens"].values()] == [True, False]
        assert [(one.release.id, one.replayed) for one in ledger.history("finance")] == [(6, True)]
        assert [charge.finished for charge in ledger.releases()] == [False] + [True] * 8
        assert ledger.sources("shop") == [ORIGINAL]
        with pytest.raises(hs.InputError, match="has changed"):
            ledger.pin_versions([Pin(ORIGINAL, "1", "other content")])
    for shown in SHOWN["releases"]:
        release = hs.release(shown["receipt"]["id"])
        assert json.loads(json.dumps(release.rows(), default=str)) == shown["rows"]
        assert shown["receipt"].items() <= dict(release.receipt).items()
        assert "Cost:" in str(release.receipt)


@pytest.mark.parametrize(("number", "asked"), list(enumerate(SHOWN["asked"], 1)))
def test_a_question_about_a_file_not_written_since_is_still_free(old, shop, monkeypatch, number, asked):
    written_in(2020, monkeypatch)
    release = hs.protect(shop, "customer", name="t", version=asked.get("version")).sql(
        asked["sql"], **asked["options"]
    )
    assert (release.receipt["id"], release.receipt["replayed"]) == (number, True)


def test_an_answer_older_than_its_file_is_not_replayed(old, shop, monkeypatch):
    written_in(2999, monkeypatch)
    monkeypatch.setattr(Ledger, "_pay_and_compute", lambda *_: 1 / 0)
    for asked in SHOWN["asked"]:
        with pytest.raises(ZeroDivisionError):
            hs.protect(shop, "customer", name="t", version=asked.get("version")).sql(
                asked["sql"], **asked["options"]
            )


def test_a_file_is_as_new_as_the_name_of_its_folder(tmp_path):
    (folder := tmp_path / "next").mkdir()
    (folder / "t.csv").write_bytes(CONTENT)
    time.sleep(1.1)  # the ledger's times are in seconds
    before = identity.Files(folder / "t.csv").written
    assert identity.Files(folder.rename(tmp_path / "current") / "t.csv").written > before


def test_a_question_about_a_served_table_is_still_free(old):
    question = sql_question(SHOWN["served"]["sql"], [hs.protect("copy.parquet", "customer", name="t")])
    copy = Source("copy.parquet", version=SHOWN["served"]["version"], name=ORIGINAL)
    with Ledger() as ledger:
        release = answer(Job(replace(question, sources={"t": copy}), Options()), ledger, analyst="marketing")
    assert (release.receipt["id"], release.receipt["replayed"]) == (6, True)


def test_a_file_charged_before_the_migration_is_known_after_a_rename(old, table, tmp_path):
    with closing(sqlite3.connect(old)) as db, db:
        db.execute("INSERT INTO sources VALUES (?, 'shop')", (str(table),))
    Ledger().close()
    renamed = table.rename(tmp_path / "renamed.csv")
    assert hs.protect(renamed, "id").agg(hs.count()).publish().receipt["budget"] == "shop"


def test_a_migration_that_fails_leaves_the_file_as_it_was(tmp_path):
    first = {"name": "notes", "schema": "CREATE TABLE t (x); INSERT INTO t VALUES (1)"}
    open_store(path := tmp_path / "notes", version=1, **first).close()
    with pytest.raises(LedgerError):
        open_store(path, version=3, migrations={2: "DELETE FROM t", 3: "DROP TABLE missing"}, **first)
    with open_store(path, version=1, **first) as earlier:
        with (
            open_store(path, version=2, migrations={2: "UPDATE t SET x = x + 1"}, **first) as newer,
            newer.read() as db,
        ):
            assert db.execute("SELECT x FROM t").fetchone()[0] == 2
        with pytest.raises(LedgerError, match="Upgrade hushstat"), earlier.write():
            pass
