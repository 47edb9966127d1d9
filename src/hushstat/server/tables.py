"""Opening the tables of a configuration, and checking them against each other and the ledger."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hushstat.backends.columns import read_columns
from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.id_spellings import require_one_spelling
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.ledger.layouts import Layout, Paid
from hushstat.ledger.ledger import Ledger
from hushstat.measure.settings import checked_bounds
from hushstat.periods import Period
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys
from hushstat.query.relations import Table
from hushstat.releases.dating import naming, read_period
from hushstat.releases.exports import header_of_groups, require_no_export
from hushstat.releases.origins import Source, full_footprint, viewpoint_of
from hushstat.releases.plain_values import require_no_printed_record
from hushstat.releases.series import require_rows, require_written_after
from hushstat.releases.standing import require_public, require_unlike_others
from hushstat.server.capacity import require_numbers_apart
from hushstat.server.config import TableConfig
from hushstat.server.copying import copy_table
from hushstat.server.registering import layouts_served, register
from hushstat.server.served import Served
from hushstat.server.spellings import doubtful_spellings, require_groups_as_spelled
from hushstat.sources.identity import Files, footprint, given_path, likenesses, source_name
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine

MAX_GROUPS = 100_000
_FLAG = re.compile(r"--(budget|decimal|date-format|encoding|sheet)\b")


def serve_tables(configs: Mapping[str, TableConfig], ledger: Ledger, folder: Path) -> dict[str, Served]:
    """It leaves the ledger as it is, so that a table that is refused can be corrected."""
    _require_one_standing_each(configs, ledger)
    tables = {}
    for number, (name, config) in enumerate(configs.items()):
        with _about(name):
            tables[name] = _served(name, config, folder / f"{number}.parquet")
            require_groups_as_spelled(tables[name])
    for budget in {config.budget for config in configs.values()}:
        _require_ids_alike([one for one in tables.values() if one.config.budget == budget])
    require_numbers_apart([(one.copy.table, one.table.person) for one in tables.values() if one.table.person])
    private = layouts_served(tables.values())
    _require_no_export(tables, [*private, *ledger.paid_for()])
    for name, served in tables.items():
        if not served.config.public and "budget" not in served.config.model_fields_set:
            with _about(name):
                _require_no_other_budget(served, ledger, private)
    for name, served in tables.items():
        with _about(name):
            tables[name] = replace(served, doubts=tuple(doubtful_spellings(served, tables.values())))
    register(tables, ledger, is_trial=True)
    return tables


def _require_no_other_budget(served: Served, ledger: Ledger, beside: Sequence[Paid]) -> None:
    """For a table that goes to the default only because its owner has named no budget."""
    title, places, paid = str(served.source.ledger_name), served.source.places, ledger.paid_for()
    ledger.budget_for(None, [title], {title: places})  # which refuses a copy
    layout, own = Layout.of(served.copy.header, served.table.person), ledger.sharing(title, places)
    earlier = [one.layout or layout for one in paid if one.source in own]
    require_unlike_others(title, served.copy.table, layout, served.config.budget, [*paid, *beside], earlier)


def _require_no_export(tables: Mapping[str, Served], private: Sequence[Paid]) -> None:
    for name, served in tables.items():
        with _about(name):
            if served.config.public:
                require_no_export("it", served.copy.header, private)
            for column, listed in served.config.groups.items():
                header = header_of_groups(listed, _reading_of_groups(served.config), [column])
                require_no_export(f"the list of groups of {column}", header, private)


def _reading_of_groups(config: TableConfig) -> ReadOptions:
    return replace(config.reading, sheet=None)


def _require_ids_alike(tables: Sequence[Served]) -> None:
    """Or else an analyst's join would silently find nobody."""
    people = [(one.copy.table, one.table.person) for one in tables if one.table.person]
    if len(people) > 1:
        with DuckDBSession() as session:
            require_one_spelling(session, people)


@contextmanager
def _about(table: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot serve the table {table}: {with_settings_for_flags(str(error))}") from None


def with_settings_for_flags(message: str) -> str:
    return _FLAG.sub(lambda flag: f"the setting {flag[1].replace('-', '_')}", message)


def _served(name: str, config: TableConfig, path: Path) -> Served:
    copy = copy_table(config, path)
    find, kinds = copy.table.find, copy.table.columns
    bounds = {find(column): checked_bounds(column, given) for column, given in config.bounds.items()}
    groups = {find(column): _groups(column, kinds[find(column)], config) for column in config.groups}
    # A declared type changes what a query means, so an answer stored under another is not replayed.
    declared = [sorted(config.types.items()), sorted(bounds)]
    table = Table(name, config.person and find(config.person), config.public)
    source = Source(
        path,
        config.reading,
        json.dumps([config.version, *declared]),
        source_name(config.source),
        declared=json.dumps(declared),
        places=full_footprint(config.source) | likenesses(config.source),
        given_as=given_path(config.source),
        viewpoint=viewpoint_of(config.source),
    )
    dated_by, periods = None, list[Period]()
    if config.periods:
        column, periods = read_period(config.periods)
        dated_by = naming(find(column))
        if kinds[find(column)] not in (Kind.DATE, Kind.TIMESTAMP):
            raise InputError(f'its periods need dates. Declare them, as in types = {{{column} = "date"}}.')
        if not home_engine(config.source):
            require_written_after(periods[-1], Files(config.source), "its source")
        require_rows(replace(source, options=ReadOptions()), table, dated_by, periods)
    return Served(config, table, source, kinds, bounds, groups, dated_by, periods, copy, path)


def _groups(column: str, kind: Kind, config: TableConfig) -> list[Value]:
    listed = config.groups[column]
    if isinstance(listed, str):
        options = _reading_of_groups(config)
        listed = read_columns(listed, text=[column], options=options, allow_missing=True)[column].tolist()
        require_no_printed_record(map(str, listed))
    texts = [(value.strip() or None) if isinstance(value, str) else value for value in listed]
    values = list(dict.fromkeys(canonical_keys(texts, kind)))
    if not 0 < len(values) <= MAX_GROUPS:
        raise InputError(f"{column} needs 1 to {MAX_GROUPS:,} public groups, and has {len(values):,}.")
    return values


def _require_one_standing_each(configs: Mapping[str, TableConfig], ledger: Ledger) -> None:
    """A file is public or belongs to one budget, in this configuration and in the ledger alike."""
    charged = {name: footprint(name) for budget in ledger.budgets() for name in ledger.sources(budget.name)}
    places = {}
    for name, config in configs.items():
        with _about(name):
            places[name] = full_footprint(config.source)
    served = {name: places[name] for name, config in configs.items() if not config.public}
    originals = {name: Source(configs[name].source) for name in served}
    originals |= {f"{n}, which the ledger has charged": Source(n) for n in charged if not home_engine(n)}
    for name, config in configs.items():
        with _about(name):
            for column, listed in config.groups.items():
                if isinstance(listed, str):
                    require_public(listed, originals, f"the groups of {column}", ledger)
            if config.public:
                require_public(config.source, originals, "a public table", ledger)
                continue
            ledger.budget_for(config.budget, _sharing(served[name], charged))
            original = str(source_name(config.source))
            ledger.budget_for(config.budget, [original], {original: served[name]})
            for other in _sharing(served[name], served):
                if configs[other].budget != config.budget:
                    raise InputError(
                        f"the table {other} serves some of its rows under another budget. Tables about the "
                        "same people must share one budget."
                    )


def _sharing(places: frozenset[str], others: Mapping[str, frozenset[str]]) -> list[str]:
    return [name for name, other in others.items() if not places.isdisjoint(other)]
