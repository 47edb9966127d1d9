import io
import stat
import sys
import time
from contextlib import closing, nullcontext
from pathlib import Path

import duckdb
import pytest

from hushstat.errors import InputError
from hushstat.sources import connection as connections
from hushstat.sources.connection import Connection
from hushstat.sources.resources import memory_cap, one_engine


def spill_folder(connection):
    return Path(connection.database.execute("SELECT current_setting('temp_directory')").fetchone()[0]).parent


@pytest.mark.parametrize("scope", [nullcontext, one_engine])
def test_a_table_larger_than_memory_spills_to_a_private_folder(monkeypatch, scope):
    monkeypatch.setenv("HUSHSTAT_MEMORY", "250MB")
    with scope(), closing(Connection()) as connection:
        folder = spill_folder(connection)
        table = connection.store("SELECT hash(range) AS a, hash(-range) AS b FROM range(14000000)")
        assert connection.database.execute(f"SELECT count(*) FROM {table}").fetchall() == [(14_000_000,)]
        assert any(file.is_file() for file in folder.rglob("*"))
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not folder.exists()


@pytest.mark.parametrize("setting", ["lots", "4", "10MB", "-1GB"])
def test_a_bad_memory_cap_is_refused(monkeypatch, setting):
    monkeypatch.setenv("HUSHSTAT_MEMORY", setting)
    with pytest.raises(InputError, match="HUSHSTAT_MEMORY must be"):
        Connection()


def test_the_default_cap_is_a_quarter_of_the_machine_and_at_least_a_gigabyte(monkeypatch):
    monkeypatch.delenv("HUSHSTAT_MEMORY", raising=False)
    assert [memory_cap(machine) for machine in (0, 2e9, 16e9)] == [1e9, 1e9, 4e9]
    monkeypatch.setenv("HUSHSTAT_MEMORY", "2GB")
    assert memory_cap(16e9) == 2e9


def test_connections_to_one_engine_keep_their_tables_apart_and_leave_nothing():
    with one_engine():
        with closing(Connection()) as first:
            table = first.store("SELECT 1 AS secret")
            spill = spill_folder(first)
        with closing(Connection()) as second:
            assert spill_folder(second) == spill
            with pytest.raises(duckdb.CatalogException):
                second.database.execute(f"SELECT * FROM {table}")
    assert not any(folder.exists() for folder in (spill, first.folder, second.folder))


def test_running_out_of_room_names_the_remedy():
    with closing(Connection()) as connection, pytest.raises(InputError, match="HUSHSTAT_MEMORY higher"):
        connection.database.execute("SET memory_limit = '1MB'; SET max_temp_directory_size = '1MB'")
        connection.store("SELECT hash(range) FROM range(5000000)")


def test_work_that_runs_out_of_memory_is_tried_again_in_smaller_parts(monkeypatch):
    monkeypatch.setenv("HUSHSTAT_MEMORY", "1GB")

    def work():
        ((limit,),) = connection.database.execute(
            "SELECT current_setting('operator_memory_limit')"
        ).fetchall()
        if limit is None:
            raise duckdb.OutOfMemoryException
        return limit

    with closing(Connection()) as connection:
        assert connection.run(work) == "166.8 MiB"


def test_long_work_shows_progress_on_a_terminal_only(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(connections, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    with closing(Connection()) as connection:
        connection.store("FROM range(1000000)")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with closing(Connection()) as connection, connection.working():
        for _ in range(3000):
            if "Working" in terminal.getvalue():
                break
            time.sleep(0.01)
    assert "Working" in terminal.getvalue()
