"""DuckDB as the server runs it: each query as it is written, which is how its work is bounded."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import duckdb

from hushstat.backends.duckdb import DuckDBSession
from hushstat.dialects import Dialect, Select
from hushstat.errors import InputError
from hushstat.server.dialect import SERVER_DIALECT
from hushstat.sources.connection import DUCKDB_SHARE
from hushstat.sources.resources import memory_cap

# The others choose a plan by the rows, hash what has no code, or reorder joins so that many rows meet many.
_OPTIMIZERS = {
    *("expression_rewriter", "common_subexpressions", "common_aggregate"),
    *("filter_pushdown", "unused_columns", "column_lifetime"),
}
_LINEAR_STEPS = {
    *("SEQ_SCAN", "READ_PARQUET", "COLUMN_DATA_SCAN", "EMPTY_RESULT", "PROJECTION", "FILTER", "UNNEST"),
    *("HASH_JOIN", "HASH_GROUP_BY", "PERFECT_HASH_GROUP_BY", "UNGROUPED_AGGREGATE", "WINDOW"),
}
ROW_GROUP = 122_880  # rows that DuckDB gives to one core
MOST_THREADS = 4  # each has rows in hand, which the estimate of a query's memory must allow for
_MOST_OF_MEMORY = 0.27  # of the machine's: a query's is an estimate, and running out would depend on the rows


class ServerSession(DuckDBSession):
    dialect: Dialect = SERVER_DIALECT

    def __init__(self) -> None:
        super().__init__()
        database = self.connection.database
        others = {name for (name,) in database.execute("SELECT name FROM duckdb_optimizers()").fetchall()}
        database.execute(f"SET disabled_optimizers = {self.dialect.text(','.join(others - _OPTIMIZERS))}")
        # A limit of the engine's own, or a full disk to spill to, is something that rows could run into.
        database.execute("SET memory_limit = '1000TB'; SET temp_directory = ''")
        ((threads,),) = database.execute("SELECT current_setting('threads')").fetchall()
        self.threads = min(int(threads), MOST_THREADS)
        database.execute(f"SET threads = {self.threads}")


def query_memory() -> int:
    """The bytes that a query may be expected to use."""
    machine = machine_memory()
    return int(min(memory_cap(machine), _MOST_OF_MEMORY * machine))


@cache
def machine_memory() -> float:
    """In bytes. In a container it is the container's."""
    with duckdb.connect() as database:
        ((size,),) = database.execute(
            "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return int(size) / DUCKDB_SHARE


def require_linear(session: DuckDBSession, rows: Select) -> None:
    """Refuses a plan with a step that could compare every row with every other. `rows` are not read."""
    ((_, plan),) = session.connection.database.execute(f"EXPLAIN (FORMAT json) {rows.text}").fetchall()
    others = [step for step in _steps(json.loads(plan)) if step not in _LINEAR_STEPS]
    if others:
        raise InputError(
            f"The server has no bound on the time of this query, which needs a {min(others)}. Join with = "
            "between a column of each table."
        )


def _steps(plan: list[dict[str, Any]]) -> Iterator[str]:
    for step in plan:
        yield step["name"].strip()
        yield from _steps(step["children"])
