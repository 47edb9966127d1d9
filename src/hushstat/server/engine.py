"""DuckDB as the server runs it: each query as it is written, which is how its work is bounded."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.groups import listed_column
from hushstat.dialects import Select
from hushstat.dialects.duckdb import GuardedDuckDB
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.privacy.selection import Key

# The others choose a plan by the rows, or reorder joins so that many rows could meet many.
_OPTIMIZERS = {
    *("expression_rewriter", "common_subexpressions", "common_aggregate", "in_clause"),
    *("filter_pushdown", "unused_columns", "column_lifetime", "build_side_probe_side"),
}
_LINEAR_STEPS = {
    *("SEQ_SCAN", "READ_PARQUET", "COLUMN_DATA_SCAN", "EMPTY_RESULT", "PROJECTION", "FILTER", "UNNEST"),
    *("HASH_JOIN", "HASH_GROUP_BY", "PERFECT_HASH_GROUP_BY", "UNGROUPED_AGGREGATE", "WINDOW"),
}
_MOST_ALIKE = 4  # listed groups with one hash
_KEYLESS_JOINS = {"CROSS_PRODUCT", "BLOCKWISE_NL_JOIN", "NESTED_LOOP_JOIN"}


class ServerSession(DuckDBSession):
    dialect = GuardedDuckDB()

    def __init__(self) -> None:
        super().__init__()
        database = self.connection.database
        others = {name for (name,) in database.execute("SELECT name FROM duckdb_optimizers()").fetchall()}
        database.execute(f"SET disabled_optimizers = {self.dialect.text(','.join(others - _OPTIMIZERS))}")


def person_number(identity: str) -> str:
    """Stands in for an id once the rows are made, since integers group faster than text.

    Privacy: it follows from the id alone, and a table in which two ids share one is not served.
    """
    return f"CAST(hash(CAST({identity} AS TEXT)) >> 1 AS BIGINT)"


def require_linear(session: DuckDBSession, rows: Select, single_row_joins: int) -> None:
    """Refuses a plan with a step that could compare every row with every other. `rows` are not read.

    A join without a key is such a step, unless it is with a public table of a single row.
    """
    ((_, plan),) = session.connection.database.execute(f"EXPLAIN (FORMAT json) {rows.text}").fetchall()
    others = [step for step in _steps(json.loads(plan)) if step not in _LINEAR_STEPS]
    if len(others) > single_row_joins or not _KEYLESS_JOINS.issuperset(others):
        raise InputError(
            f"The server has no bound on the time of this query, which needs a {min(others)}. Join with = "
            "between a column of each table."
        )


def require_scattered(session: DuckDBSession, kinds: Sequence[Kind], groups: Sequence[Key]) -> None:
    """Refuses listed groups that have the very same hash, which no salt can part. A join on them is slow."""
    keys = {f"k{i}": listed_column(kind, [group[i] for group in groups]) for i, kind in enumerate(kinds)}
    (hashed,) = session.dialect.scattered(list(keys))
    hashes = session.fetch(session.upload(keys).select({"hashed": hashed}))["hashed"].tolist()
    if max(Counter(hashes).values()) > _MOST_ALIKE:
        raise InputError("The server has no bound on the time of this list of groups. Ask for other groups.")


def _steps(plan: list[dict[str, Any]]) -> Iterator[str]:
    for step in plan:
        yield step["name"].strip()
        yield from _steps(step["children"])
