"""The tables on offer, with what their owner declared about them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hushstat.api.job import Source
from hushstat.budget.ledger import Ledger
from hushstat.engines.columns import read_columns
from hushstat.engines.duckdb import DuckDBSession
from hushstat.engines.source import OpenTable
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.publish.settings import checked_bounds
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys
from hushstat.query.relations import Table
from hushstat.server.config import TableConfig
from hushstat.server.copying import copy_table

MAX_GROUPS = 100_000
_FLAG = re.compile(r"--(decimal|date-format|encoding|sheet)\b")


@dataclass(frozen=True)
class Served:
    config: TableConfig
    table: Table
    source: Source  # how the ledger knows it. It is never opened again.
    copy: Path
    columns: Mapping[str, Kind]
    bounds: Mapping[str, tuple[float, float]]
    groups: Mapping[str, list[Value]]

    def is_offered_to(self, budget: str) -> bool:
        return self.config.public or self.config.budget == budget

    def open(self, session: DuckDBSession) -> OpenTable:
        return replace(session.open(self.copy, self.source.options), label=self.table.name)


def serve_tables(configs: Mapping[str, TableConfig], ledger: Ledger, folder: Path) -> dict[str, Served]:
    tables, pins = {}, []
    for number, (name, config) in enumerate(configs.items()):
        try:
            tables[name], fingerprint = _served(name, config, ledger, folder / f"{number}.parquet")
        except InputError as error:
            message = _FLAG.sub(lambda flag: f"the setting {flag[1].replace('-', '_')}", str(error))
            raise InputError(f"Cannot serve the table {name}: {message}") from None
        # Under both names, so that neither renaming the table nor swapping its file passes unnoticed.
        names = [str(tables[name].source.ledger_name)]
        names += [] if config.public else [f"{name} of the budget {config.budget}"]
        pins += [(known_as, config.version, fingerprint) for known_as in reversed(names)]
    _require_one_budget_each(tables)
    for pin in pins:  # last, so that a table refused for a fault can be corrected under its version
        ledger.pin_version(*pin)
    return tables


def _served(name: str, config: TableConfig, ledger: Ledger, path: Path) -> tuple[Served, str]:
    source = Source(config.source, config.reading)
    if not config.public:
        ledger.budget_for(config.budget, [str(source.ledger_name)])
    copy = copy_table(config, path)
    find, kinds = copy.table.find, copy.table.columns
    bounds = {find(column): checked_bounds(column, given) for column, given in config.bounds.items()}
    groups = {find(column): _groups(column, kinds[find(column)], config) for column in config.groups}
    # A declared type changes what a query means, so an answer stored under another is not replayed.
    version = json.dumps([config.version, sorted(config.types.items()), sorted(bounds)])
    table = Table(name, config.person and find(config.person), config.public)
    return Served(
        config, table, replace(source, version=version), path, kinds, bounds, groups
    ), copy.fingerprint


def _groups(column: str, kind: Kind, config: TableConfig) -> list[Value]:
    listed = config.groups[column]
    if isinstance(listed, str):
        if not config.public and Source(listed).ledger_name == Source(config.source).ledger_name:
            raise InputError(
                f"the groups of {column} cannot come from the private table. Give a public list."
            )
        options = replace(config.reading, sheet=None)
        listed = read_columns(listed, text=[column], options=options, allow_missing=True)[column].tolist()
    texts = [(value.strip() or None) if isinstance(value, str) else value for value in listed]
    values = list(dict.fromkeys(canonical_keys(texts, kind)))
    if not 0 < len(values) <= MAX_GROUPS:
        raise InputError(f"{column} needs 1 to {MAX_GROUPS:,} public groups, and has {len(values):,}.")
    return values


def _require_one_budget_each(tables: Mapping[str, Served]) -> None:
    payers: dict[str | None, str | None] = {}
    for name, served in tables.items():
        budget = None if served.config.public else served.config.budget
        if payers.setdefault(served.source.ledger_name, budget) != budget:
            raise InputError(
                f"Cannot serve the table {name}: its source is also served under another budget or as "
                "public. Tables about the same people must share one budget."
            )
