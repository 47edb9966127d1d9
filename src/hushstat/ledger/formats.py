"""The formats of a stored SQLite file, and the migrations that lead from each to the next."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing

from hushstat.records import record

# SQL statements divided by semicolons, or a function. Either runs inside one transaction and must not commit.
Migration = str | Callable[[sqlite3.Connection], None]


@record
class Formats:
    """A new file is made as format 1 and then migrated, so new and upgraded files cannot differ."""

    newest: int
    schema: str  # of format 1
    migrations: Mapping[int, Migration]  # by the format that each one makes

    def upgrade(self, db: sqlite3.Connection, found: int, wanted: int) -> None:
        """`found` is 0 for an empty file."""
        for version in range(found + 1, wanted + 1):
            step = self.schema if version == 1 else self.migrations[version]
            if callable(step):
                step(db)
            else:
                for statement in step.split(";"):  # executescript would commit
                    db.execute(statement)
        db.execute(f"PRAGMA user_version = {wanted}")

    def require_tables(self, db: sqlite3.Connection, version: int) -> None:
        with closing(sqlite3.connect(":memory:")) as model:
            model.row_factory = sqlite3.Row
            self.upgrade(model, 0, version)
            if not _layout(model) <= _layout(db):
                raise sqlite3.DatabaseError("its tables are not those of its format")


def _layout(db: sqlite3.Connection) -> set[tuple[bytes, ...]]:
    """Each table, index and column. As bytes, since a damaged name need not be text."""
    statement = (
        "SELECT CAST(part.name AS BLOB), CAST(field.name AS BLOB) "
        "FROM sqlite_master AS part LEFT JOIN pragma_table_info(part.name) AS field"
    )
    return {tuple(row) for row in db.execute(statement)}
