"""The replay through real files and frames, each written by the library that people write it with.

A writer adds things of its own that depend on the rows: statistics, types, categories and history.
"""

import csv
import json
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import import_module as library
from importlib.util import find_spec
from itertools import count
from math import inf, nan
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

from hushstat.audit.cases import Case
from hushstat.audit.replay import Place, replay
from hushstat.audit.tables import CITIES, Table, newcomer, population
from hushstat.audit.verdict import Verdict

_PEOPLE = 300
_QUESTION = Case(
    "",
    "SELECT city, COUNT(*), SUM(net_pay) FROM t GROUP BY city",
    {"groups": [*CITIES, "Atlantis"], "bounds": {"net_pay": (0, 10)}, "max_rows": 4, "max_groups": 2},
)


@dataclass(frozen=True)
class Form:
    """`write` stores a table at a path and returns None, or returns a frame."""

    name: str
    suffix: str
    needs: tuple[str, ...]
    write: Callable[[Table, Path], object]

    @property
    def is_installed(self) -> bool:
        return all(map(find_spec, self.needs))

    def replay(self) -> Verdict:
        with tempfile.TemporaryDirectory(prefix="hushstat-") as folder:
            paths = (Path(folder, f"{number}{self.suffix}") for number in count())

            def place(table: Table) -> object:
                frame = self.write(table, path := next(paths))
                return path if self.suffix else frame

            return replay_through(place, self.name)


def replay_through(place: Place, name: str) -> Verdict:
    """Everyone's pay is 1, 2 or NaN. So a newcomer moves the least and greatest value, and the null count."""
    people = population(_PEOPLE)
    table = _pay({**people, "amount": np.resize([1, 2, nan], len(people["amount"]))})
    newcomers = {
        "many infinite values and a new group": newcomer(["Atlantis", "Oslo"], np.resize([inf, 25], 200)),
        "only missing values": newcomer([None], [nan]),
        "a negative fraction": newcomer(["Lima"], [-0.5] * 9),
    }
    case = replace(_QUESTION, name=name)
    return replay(case, table, {who: _pay(rows) for who, rows in newcomers.items()}, place=place)


def _pay(table: Table) -> Table:
    return {"customer": table["customer"], "city": table["city"], "netPay": table["amount"]}


def _rows(table: Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.tolist() for column in table.values()), strict=True))


def _arrow(table: Table) -> Any:
    """With NaN kept as NaN."""
    return library("pyarrow").table({name: column.tolist() for name, column in table.items()})


def _pandas(table: Table) -> Any:
    return library("pandas").DataFrame(table)


def _polars(table: Table) -> Any:
    return library("polars").from_arrow(_arrow(table))


def _with_uuids(table: Table) -> dict[str, list[Any]]:
    lists = {name: column.tolist() for name, column in table.items()}
    return lists | {"customer": [UUID(int=person % 2**64) for person in lists["customer"]]}


def _finite(table: Table) -> Table:
    """For formats that have no infinity."""
    return {**table, "netPay": np.minimum(table["netPay"], 1e30)}


def _write_csv(table: Table, path: Path) -> None:
    """A newcomer's row without its empty last cell sends the whole file through tidying."""
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = (row[:2] if row[0] < 0 and row[2] != row[2] else row for row in _rows(table))
        csv.writer(file).writerows([list(table), *rows])


def _write_json(table: Table, path: Path) -> None:
    """A newcomer spells a key in another way."""
    records = ({"customer": p, "city": c, "net_pay" if p < 0 else "netPay": x} for p, c, x in _rows(table))
    path.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")


def _write_folder(table: Table, path: Path) -> None:
    """A newcomer brings a file of their own, with other types and spellings."""
    path.mkdir()
    is_new = table["customer"] < 0
    old, new = ({name: column[rows] for name, column in table.items()} for rows in (~is_new, is_new))
    library("pyarrow.parquet").write_table(_arrow(old), path / "b.parquet")
    if is_new.any():
        own = {"Customer": new["customer"].astype(float), "city": new["city"], "net_pay": new["netPay"]}
        _pandas(own).to_parquet(path / "a.parquet")


def _write_delta(table: Table, path: Path) -> None:
    """Each version rewrites everyone, and a newcomer brings one more version."""
    for _ in range(2 + (table["customer"] < 0).any()):
        library("deltalake").write_deltalake(path, _arrow(table), mode="overwrite")


def _write_sqlite(table: Table, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE pay (customer INTEGER, city TEXT, netPay NUMERIC)")
        database.executemany("INSERT INTO pay VALUES (?, ?, ?)", _rows(table))


def _write_duckdb(table: Table, path: Path) -> None:
    with library("duckdb").connect(path) as database:
        database.from_arrow(_arrow(table)).create("pay")


def _polars_uuids(table: Table, _: Path) -> object:
    polars = library("polars")
    return polars.DataFrame(_with_uuids(table), schema_overrides={"customer": polars.Object})


_ARROW, _PANDAS, _POLARS = ("pyarrow",), ("pyarrow", "pandas"), ("pyarrow", "polars")
_STATISTICAL = (*_PANDAS, "pyreadstat")
FORMS = (
    Form("CSV with a short row", ".csv", (), _write_csv),
    Form("CSV from pandas, compressed", ".csv.gz", _PANDAS, lambda t, p: _pandas(t).to_csv(p)),
    Form("JSON with a respelled key", ".jsonl", (), _write_json),
    Form(
        "Parquet from Arrow", ".pq", _ARROW, lambda t, p: library("pyarrow.parquet").write_table(_arrow(t), p)
    ),
    Form("Parquet from pandas", ".pq", _PANDAS, lambda t, p: _pandas(t).to_parquet(p)),
    Form("Parquet from Polars", ".pq", _POLARS, lambda t, p: _polars(t).write_parquet(p)),
    Form("Parquet folder of mixed types", ".d", _PANDAS, _write_folder),
    Form("Delta Lake with history", ".d", (*_ARROW, "deltalake"), _write_delta),
    Form("Feather", ".feather", _POLARS, lambda t, p: _polars(t).write_ipc(p)),
    Form("ORC", ".orc", _ARROW, lambda t, p: library("pyarrow.orc").write_table(_arrow(t), p)),
    Form("Excel", ".xlsx", (*_PANDAS, "xlsxwriter", "python_calamine"), lambda t, p: _pandas(t).to_excel(p)),
    Form("Stata", ".dta", _STATISTICAL, lambda t, p: _pandas(_finite(t)).to_stata(p, version=118)),
    Form("SPSS", ".sav", _STATISTICAL, lambda t, p: library("pyreadstat").write_sav(_pandas(t), p)),
    Form("SAS", ".xpt", _STATISTICAL, lambda t, p: library("pyreadstat").write_xport(_pandas(_finite(t)), p)),
    Form("SQLite", ".db", (), _write_sqlite),
    Form("DuckDB", ".db", _ARROW, _write_duckdb),
    Form("Arrow table", "", _ARROW, lambda t, _: _arrow(t)),
    Form("pandas with categories", "", _PANDAS, lambda t, _: _pandas(t).astype("category")),
    Form("pandas with UUIDs", "", _PANDAS, lambda t, _: library("pandas").DataFrame(_with_uuids(t))),
    Form(
        "Polars with categories",
        "",
        _POLARS,
        lambda t, _: _polars(t).cast({"city": library("polars").Categorical}),
    ),
    Form("Polars with UUIDs", "", _POLARS, _polars_uuids),
    Form(
        "NumPy with masks", "", (), lambda t, _: {**t, "netPay": np.ma.masked_invalid(_finite(t)["netPay"])}
    ),
)
