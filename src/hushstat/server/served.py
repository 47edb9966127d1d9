"""A table on offer, with what its owner declared about it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hushstat.backends.duckdb import DuckDBSession
from hushstat.dialects import Select
from hushstat.kinds import Kind
from hushstat.periods import Period
from hushstat.query.expressions import Value
from hushstat.query.relations import Table
from hushstat.releases.origins import Source
from hushstat.server.config import TableConfig
from hushstat.server.copying import Copy
from hushstat.sources.table import OpenTable


@dataclass(frozen=True)
class Served:
    config: TableConfig
    table: Table
    source: Source  # the copy, under the name that the ledger knows the original by
    columns: Mapping[str, Kind]
    bounds: Mapping[str, tuple[float, float]]
    groups: Mapping[str, list[Value]]
    dated_by: str | None  # the column that gives each row its period
    periods: list[Period]  # which the owner says are complete
    copy: Copy
    path: Path  # of the copy
    doubts: tuple[str, ...] = ()  # for the owner: keys that have two spellings

    def is_offered_to(self, budget: str) -> bool:
        return self.config.public or self.config.budget == budget

    def without_findings(self) -> "Served":
        """Privacy: each query carries this to the worker, so its size must not follow the rows or files."""
        copy = Copy(self.with_rows(), [], self.copy.types, "", "", self.copy.capacity, [])
        return replace(self, source=replace(self.source, places=frozenset()), copy=copy, doubts=())

    def with_rows(self) -> OpenTable:
        return self._reading(self.copy.table.query)

    def without_rows(self, session: DuckDBSession) -> OpenTable:
        """Its columns, for whatever must not depend on its rows."""
        nulls = {name: f"CAST(NULL AS {own})" for name, own in self.copy.types.items()}
        return self._reading(session.keep(session.dialect.select("range(0)", nulls)))

    def _reading(self, rows: Select) -> OpenTable:
        prepared = self.copy.table.prepared
        return OpenTable(
            rows,
            dict(self.columns),
            self.source.options,
            self.table.name,
            has_unique_ids=self.config.one_row_per_person,
            prepared=prepared,
        )
