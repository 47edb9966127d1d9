"""A stored answer is given only for the same rows, and only where the owner's own acts say so."""

import os
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.releases import computing
from hushstat.releases.computing import Opened
from hushstat.releases.origins import Origin
from hushstat.sources.identity import source_version
from tests.ledger.ledger_helpers import cost, people, spent, write_people

FRAMES = [dict, pd.DataFrame, pl.DataFrame, pa.table]


def total(source, epsilon=1, **protecting):
    return hs.protect(source, "id", **protecting).agg(hs.sum("pay")).publish(epsilon).receipt


def test_an_export_written_again_is_fresh_even_if_nobody_changed(table):
    first, again = total(table), total(table)
    os.utime(write_people(table), ns=(0, table.stat().st_mtime_ns + 10**9))
    assert [first["replayed"], again["replayed"], total(table)["replayed"]] == [False, True, False]


@pytest.mark.parametrize("make", FRAMES)
def test_another_frame_is_fresh_even_if_nobody_changed(make):
    frame = make(people())
    assert [total(frame)["replayed"], total(frame)["replayed"]] == [False, True]
    del frame  # the next one may well take its place in memory
    assert not any(total(make(people()))["replayed"] for _ in range(3))


def test_a_lazy_frame_is_never_replayed_by_its_rows(table):
    lazy = pl.scan_csv(table)
    assert [total(lazy)["id"], total(lazy)["id"]] == [1, 2]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "delta"])
def test_a_database_is_fresh_though_nobody_changed_unless_it_has_a_version(tmp_path, kind):
    path = tmp_path / "shop"
    if kind == "delta":
        pytest.importorskip("deltalake").write_deltalake(path, pa.table(people()))
    else:
        with closing({"sqlite": sqlite3, "duckdb": duckdb}[kind].connect(path)) as database:
            database.execute("CREATE TABLE t AS SELECT 1 AS id, 5 AS pay")
    assert [total(path, version=version)["id"] for version in (None, None, "june", "june")] == [1, 2, 3, 3]


@pytest.mark.parametrize("version", [None, "june"])
def test_a_live_sqlite_database_can_be_released_while_it_is_written(tmp_path, monkeypatch, version):
    compute = Opened.compute
    with closing(sqlite3.connect(path := tmp_path / "shop", isolation_level=None)) as live:
        live.executescript("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 1 AS id, 5 AS pay")
        monkeypatch.setattr(Opened, "compute", lambda *a: live.execute("DELETE FROM t") and compute(*a))
        assert total(path, version=version)["id"] == 1


def test_a_partition_that_is_renamed_is_other_data(tmp_path):
    pl.DataFrame(people()).write_parquet(tmp_path / "rows.parquet")
    (folder := tmp_path / "sales" / "year=2023").mkdir(parents=True)
    (folder / "a.parquet").symlink_to(tmp_path / "rows.parquet")
    assert [total(folder.parent, version=version)["id"] for version in (None, "june", None)] == [1, 2, 1]
    folder.rename(folder.with_name("year=2024"))
    assert [total(folder.parent, version=version)["id"] for version in (None, "june")] == [3, 4]


def test_a_version_holds_a_file_to_its_content(table, ledger):
    total(table, version="june")
    assert total(write_people(table), version="june")["replayed"]
    with pytest.raises(hs.InputError, match="changed since it was first used as version 'june'"):
        total(write_people(table, 201), version="june")
    assert spent(ledger) == 1
    assert not total(table, version="july")["replayed"]


def test_a_file_that_was_refused_can_be_corrected_under_its_version(table):
    table.write_text("id,pay\n1,lots\n")
    with pytest.raises(hs.InputError):
        total(table, version="june")
    assert total(write_people(table), version="june")["id"] == 1


@pytest.mark.parametrize("make", FRAMES)
def test_a_version_holds_a_frame_to_its_rows_in_any_order(make):
    total(make(people()), version="june")
    assert total(make({name: cells[::-1] for name, cells in people().items()}), version="june")["replayed"]
    other = make(people() | {"pay": people()["pay"][::-1]})
    with pytest.raises(hs.InputError, match="new version"):
        total(other, version="june")
    assert not total(other, version="june", name="other")["replayed"]


def test_frames_of_two_names_share_no_answer_and_each_is_held_to_its_rows():
    january, february = people(), people()
    assert total(january, version="1", name="january")["id"] == 1
    assert total(february, version="1", name="february")["id"] == 2
    february["pay"][0] += 1
    with pytest.raises(hs.InputError, match="new version"):
        total(february, version="1", name="february")


def test_a_lazy_frame_whose_file_is_replaced_meanwhile_is_not_stored_as_the_old(table, ledger, monkeypatch):
    opened = computing.opened
    monkeypatch.setattr(computing, "opened", lambda job, later: write_people(table, 50) and opened(job))
    with pytest.raises(hs.InputError, match="changed while they were read"):
        total(pl.scan_csv(table), version="june")
    assert spent(ledger) == 0


def test_a_version_tells_numbers_from_their_text():
    total(pa.table({"id": [1, 2], "pay": [9, 10]}), version="june")
    with pytest.raises(hs.InputError, match="new version"):
        total(pa.table({"id": [1, 2], "pay": ["9", "10"]}), version="june")


def test_figures_of_a_file_that_was_replaced_meanwhile_are_not_kept(table, ledger, monkeypatch):
    compute = Opened.compute
    with monkeypatch.context() as patch, pytest.raises(hs.Unfinished, match="changed while it was read"):
        patch.setattr(Opened, "compute", lambda *given: (compute(*given), write_people(table, 50))[0])
        total(table)
    receipt = total(write_people(table))
    assert (receipt["id"], receipt["replayed"], spent(ledger)) == (1, False, 1)


@pytest.mark.parametrize(
    "way", ["folder", "pattern", "renamed", "moved folder", "hard link", "symbolic link"]
)
def test_a_spent_file_stays_with_its_budget(table, ledger, tmp_path, way):
    ledger.create_budget("small", cost(1))
    total(table, budget="small")
    other = tmp_path / "other.csv"
    source = {
        "folder": lambda: table.parent,
        "pattern": lambda: table.parent / "*.csv",
        "renamed": lambda: table.rename(other),
        "moved folder": lambda: table.parent.rename(tmp_path / "elsewhere"),
        "hard link": lambda: other.hardlink_to(table) or other,
        "symbolic link": lambda: other.symlink_to(table) or other,
    }[way]()
    with pytest.raises(hs.BudgetExhausted, match="'small'"):
        total(source, 0.5)
    with pytest.raises(hs.InputError, match="belongs to the budget 'small'"):
        total(source, 0.5, budget="default")
    assert ledger.move_source(str(source), "default") == {str(table): "small"}
    assert total(source, 0.5)["budget"] == "default"


@pytest.mark.parametrize("whole", ["", "*.csv"])
def test_the_files_of_a_spent_folder_stay_with_its_budget_and_so_do_later_ones(table, ledger, whole):
    ledger.create_budget("small", cost(1))
    total(table.parent / whole, budget="small")
    for part in (table, write_people(table.with_name("later.csv"), 300)):
        with pytest.raises(hs.BudgetExhausted, match="'small'"):
            total(part)


def test_a_copy_is_not_charged_to_the_default_unasked(table, ledger, tmp_path):
    ledger.create_budget("small", cost(1))
    total(table, budget="small")
    copy = shutil.copy(table, tmp_path)
    with pytest.raises(hs.InputError, match="looks like a copy"):
        total(copy)
    assert total(copy, budget="default")["budget"] == "default"


def test_another_file_that_gets_a_deleted_one_s_number_is_free_of_its_budget(table, ledger):
    ledger.create_budget("small", cost(1))
    total(table, budget="small")
    table.unlink()
    table.with_name("others.csv").write_text("staff,floor\n1,2\n")
    assert (
        hs.protect(table.with_name("others.csv"), "staff").agg(hs.count()).publish().receipt["budget"]
        == "default"
    )


def test_a_gaussian_release_under_zcdp_claims_only_what_is_true(table, ledger):
    from dp_accounting.pld.privacy_loss_mechanism import GaussianPrivacyLoss

    ledger.create_budget("z", cost(10, "1e-6"), "zcdp")
    receipt = hs.protect(table, "id", budget="z").agg(hs.people()).publish(1, noise="gaussian").receipt
    exact = GaussianPrivacyLoss(1).get_delta_for_epsilon  # at rho 1/2
    assert receipt["rho"] == 0.5
    assert exact(receipt["epsilon"]) <= receipt["delta"] < 0.3
    assert exact(receipt["alone"]["epsilon"]) <= receipt["alone"]["delta"] == 5e-7
    assert "rho 0.5 under zCDP" in str(receipt)


@pytest.mark.parametrize("is_file", [True, False])
def test_a_public_table_is_known_by_its_content(table, tmp_path, is_file):
    def ask(band):
        bands = pd.DataFrame({"pay": [1], "band": [band]})
        bands.to_csv(path := tmp_path / "bands.csv")
        joined = hs.protect(table, "id").join(hs.public(path if is_file else bands), "pay")
        return joined.where("band = 'low'").agg(hs.count()).publish(0.1).receipt["replayed"]

    assert [ask(band) for band in ("low", "low", "high")] == [False, True, False]


@pytest.mark.parametrize(
    "dtype", ["Int64", "Float64", "string", "category", "datetime64[s, UTC]", "int64[pyarrow]"]
)
def test_reading_a_frame_does_not_make_it_another(dtype):
    frame = pd.DataFrame(people()).astype({"pay": dtype})
    before = source_version(frame)
    frame.groupby("pay").size()
    frame.sort_values("pay")
    hs.protect(frame, "id").group_by("pay").agg(hs.count()).publish()
    assert source_version(frame) == before
    frame.loc[0, "pay"] = frame.pay[1]
    assert source_version(frame) != before


def test_a_sheet_must_be_named_where_a_stored_answer_could_not_tell_it(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "clinic.xlsx") as book:
        pd.DataFrame({"id": [1, 2], "minutes": 5}).to_excel(book, sheet_name="visits", index=False)
        pd.DataFrame({"id": [1], "amount": 5}).to_excel(book, sheet_name="bills", index=False)
    with pytest.raises(hs.InputError, match="Say which with --sheet"):
        hs.protect(path, "id").sql("SELECT COUNT(*) FROM (SELECT id, minutes FROM clinic) t")
    sources = {name: {"source": path, "person": "id"} for name in ("a", "b")}
    tables = {"x": {"sql": "SELECT AVG(minutes) FROM a"}, "y": {"sql": "SELECT AVG(amount) FROM b"}}
    with pytest.raises(hs.InputError, match="Say which with --sheet"):
        hs.run({"sources": sources, "tables": tables, "epsilon": 1})
    hours = hs.protect(path, "id").with_columns(hours="minutes / 60")
    assert hours.agg(hs.sum("hours")).publish().receipt["id"] == 1


def test_a_version_covers_the_logs_of_a_pattern_of_databases(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.sqlite", isolation_level=None)) as live:
        live.executescript("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 1 AS id, 5 AS pay")
        total(tmp_path / "*.sqlite", version="june")
        live.execute("INSERT INTO t VALUES (2, 6)")
        with pytest.raises(hs.InputError, match="has changed"):
            total(tmp_path / "*.sqlite", version="june")


def test_a_live_database_can_be_released_by_period(tmp_path, monkeypatch):
    checked = Origin.require_unchanged
    with closing(sqlite3.connect(path := tmp_path / "shop", isolation_level=None)) as live:
        live.executescript("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 1 AS id, '2024-01-05' AS day")

        def after_a_write(origin, **when):
            live.execute("INSERT INTO t VALUES (2, '2024-03-01')")
            checked(origin, **when)

        monkeypatch.setattr(Origin, "require_unchanged", after_a_write)
        assert len(hs.protect(path, "id").agg(hs.count()).publish(period="day=2024-01")) == 1


def test_a_source_that_cannot_be_moved_is_named_without_its_password(ledger):
    ledger.create_budget("other", cost(1))
    with pytest.raises(hs.InputError, match="not been charged") as refusal:
        ledger.move_source("postgresql://owner:s3cret@localhost/shop?table=typo", "other")
    assert "s3cret" not in str(refusal.value)


def test_a_polars_frame_with_objects_that_have_no_hash_repeats_until_one_changes():
    notes = [[1], [2]]
    frame = pl.DataFrame({"id": [1, 2], "notes": pl.Series(notes, dtype=pl.Object)})
    asked = hs.protect(frame, "id").agg(hs.count())
    assert [asked.publish().receipt["replayed"] for _ in range(2)] == [False, True]
    notes[0].append(3)
    assert not asked.publish().receipt["replayed"]
