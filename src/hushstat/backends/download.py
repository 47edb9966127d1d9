"""A public table that lives on Spark or PostgreSQL, brought into this process."""

from collections.abc import Collection
from typing import Any

from hushstat.backends.opening import open_session
from hushstat.compile.parsing import as_text
from hushstat.errors import InputError


def download_table(source: object, wanted: Collection[str], most_rows: int) -> dict[str, list[Any]]:
    """The wanted columns of a public table on Spark or PostgreSQL."""
    with open_session([source]) as session:
        table = session.open(source, wanted=wanted)
        names = table.chosen or [table.find(name) for name in wanted]
        texts = {
            f"c{i}": as_text(session.dialect.quoted(n), table.columns[n], table.options, session.dialect)
            for i, n in enumerate(names)
        }
        columns = session.fetch(table.query.select(texts, limit=most_rows + 1))
    if len(columns["c0"]) > most_rows:
        raise InputError(f"{table.label} has over {most_rows:,} rows. List each group once.")
    return {name: values.tolist() for name, values in zip(names, columns.values(), strict=True)}
