"""The columns that analysts see. No name, type or order may come from one person's rows or file."""

import os
from dataclasses import replace

from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.server.config import TableConfig
from hushstat.sources.formats import Format
from hushstat.sources.paths import local_name
from hushstat.sources.remote import home_engine
from hushstat.sources.table import OpenTable, match


def visible(table: OpenTable, config: TableConfig) -> OpenTable:
    hidden = {table.find(name) for name in config.hidden} | table.repeated
    # In the owner's order, since that of JSON keys depends on the rows.
    named = config.columns and map(table.find, [*config.columns, *filter(None, [config.person])])
    kept = {name: table.columns[name] for name in named or table.columns if name not in hidden}
    for name in config.declared:
        if table.find(name) not in kept:
            raise InputError(
                f"the column {name!r} is hidden or not among the columns, so it cannot be declared or be "
                "the person."
            )
    if not kept:
        raise InputError("every column is hidden. Leave at least one.")
    return replace(table, columns=kept)


def require_public_names(format: Format, named: list[str], config: TableConfig) -> None:
    """Analysts see the names of columns, so none may come from a person's row."""
    if config.public or config.columns or format.has_schema:
        return
    remedy = 'List the columns that analysts may see, as in columns = ["age", "city"].'
    if format is Format.JSON:
        raise InputError(f"a JSON key can belong to one person alone, so keys are not shown. {remedy}")
    if not named and not config.column_names:
        raise InputError(
            f"it needs the setting columns. {remedy} Without it, a file with no header would show analysts "
            "its first person's row as the names."
        )


def require_own_types(table: OpenTable, config: TableConfig) -> None:
    """Analysts see the types of columns, so none may follow from one person's file."""
    declared = set(map(table.find, config.types))
    if mixed := sorted((table.promoted | table.typed_by_one) & table.columns.keys() - declared):
        raise InputError(
            f"its files differ in the type of {mixed[0]!r}. Save one type in every file, or declare one "
            "under types."
        )


def require_one_header(table: OpenTable, config: TableConfig, files: int) -> None:
    """Of the visible columns, where the owner has listed none."""
    if config.public or config.columns or files == 1:
        return
    remedy = "Save all alike, or list the columns to serve under columns."
    if table.repeated:  # such a column is left out
        raise InputError(f"one of its files has two columns called {min(table.repeated)!r}. {remedy}")
    if len({tuple(name for name in own if match(name, table.columns)) for own in table.headers}) > 1:
        raise InputError(f"its files differ in their columns, or in how they spell or order them. {remedy}")


def as_the_owner_names(
    rows: Select, table: OpenTable, header: list[str], config: TableConfig
) -> tuple[Select, OpenTable]:
    """A folder's listed columns, which would otherwise be spelled as in its first file."""
    if not config.columns or home_engine(config.source) or os.path.isfile(local_name(config.source)):
        return rows, table
    listed = filter(None, [config.person, *config.columns])
    names = {match(name, header): name.strip() for name in listed}
    kinds = {names[name]: kind for name, kind in table.columns.items()}
    renamed = rows.select({names[name]: rows.dialect.quoted(name) for name in table.columns})
    return renamed, replace(table, columns=kinds)
