"""Short listings: a table on a terminal, CSV in a pipe."""

import csv
import sys
from collections.abc import Sequence


def print_listing(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not sys.stdout.isatty():
        csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *rows])
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    headers = (Column(name.replace("_", "\n"), overflow="fold") for name in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False).print(table)
