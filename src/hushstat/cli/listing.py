"""Short listings: a table on a terminal, CSV in a pipe."""

from collections.abc import Sequence


def print_listing(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from hushstat.output.tables import show_table

    show_table({name: [row[i] for row in rows] for i, name in enumerate(columns)})
