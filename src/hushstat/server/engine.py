"""DuckDB as the server runs it: each query as it is written, which is how its work is bounded."""

import json
from collections.abc import Iterator
from typing import Any

from hushstat.backends.duckdb import DuckDBSession
from hushstat.dialects import Select
from hushstat.dialects.duckdb import GuardedDuckDB
from hushstat.errors import InputError

# The others choose a plan by the rows, or reorder joins so that many rows could meet many.
_OPTIMIZERS = {
    *("expression_rewriter", "common_subexpressions", "common_aggregate", "in_clause"),
    *("filter_pushdown", "unused_columns", "column_lifetime", "build_side_probe_side"),
}
_LINEAR_STEPS = {
    *("SEQ_SCAN", "READ_PARQUET", "COLUMN_DATA_SCAN", "EMPTY_RESULT", "PROJECTION", "FILTER", "UNNEST"),
    *("HASH_JOIN", "HASH_GROUP_BY", "PERFECT_HASH_GROUP_BY", "UNGROUPED_AGGREGATE", "WINDOW"),
}


class ServerSession(DuckDBSession):
    dialect = GuardedDuckDB()

    def __init__(self) -> None:
        super().__init__()
        database = self.connection.database
        others = {name for (name,) in database.execute("SELECT name FROM duckdb_optimizers()").fetchall()}
        database.execute(f"SET disabled_optimizers = {self.dialect.text(','.join(others - _OPTIMIZERS))}")


def require_linear(session: DuckDBSession, rows: Select) -> None:
    """Refuses a plan with a step that could compare every row with every other. `rows` are not read."""
    ((_, plan),) = session.connection.database.execute(f"EXPLAIN (FORMAT json) {rows.text}").fetchall()
    if others := set(_steps(json.loads(plan))) - _LINEAR_STEPS:
        raise InputError(
            f"The server has no bound on the time of this query, which needs a {min(others)}. Join with = "
            "between a column of each table."
        )


def _steps(plan: list[dict[str, Any]]) -> Iterator[str]:
    for step in plan:
        yield step["name"].strip()
        yield from _steps(step["children"])
