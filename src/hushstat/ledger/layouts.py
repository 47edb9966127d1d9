"""The columns of the tables that each budget has paid for. Every function runs in the caller's transaction.

Next month's export has another name and other bytes, and a frame has neither. Its columns are what is left to
recognise it by. They prove nothing, so a likeness never chooses a budget: it only makes the owner name one.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from sqlite3 import Connection

from hushstat.ledger.schema import reading_record
from hushstat.records import record

FEWEST_TELLING = 3  # columns. Two tables often share two by chance.


@record
class Layout:
    """Names are kept as hashes, since a file without a header has someone's row in their place."""

    columns: frozenset[str]
    person: str | None  # None where each row is a person, or it is not known

    @classmethod
    def of(cls, columns: Iterable[str], person: str | None) -> "Layout":
        return cls(frozenset(map(_hashed, columns)), person and _hashed(person))

    @property
    def digest(self) -> str:
        return _hashed(" ".join(sorted(self.columns)))

    def resembles(self, other: "Layout") -> bool:
        """Most of the narrower table's columns, or nearly all if the two name different person columns."""
        shared, fewest = len(self.columns & other.columns), min(len(self.columns), len(other.columns))
        has_one_person = len({self.person, other.person} - {None}) < 2
        return shared > fewest * (1 / 2 if has_one_person else 3 / 4)

    def overlap(self, other: "Layout") -> float:
        """The share of the two tables' columns that both have."""
        return len(self.columns & other.columns) / max(len(self.columns | other.columns), 1)

    def is_repeated_in(self, public: "Layout") -> bool:
        """Stricter, since a public table often has the keys of a private one, and a column such as `id`."""
        shared = len(self.columns & public.columns)
        if shared < FEWEST_TELLING:
            return False
        if self.person is None:
            return self.columns - _INDEXES == public.columns - _INDEXES
        return self.person in public.columns and shared >= len(self.columns) * 3 / 4

    def person_among(self, columns: Iterable[str]) -> str | None:
        return next((name for name in columns if _hashed(name) == self.person), None)


@record
class Paid:
    source: str
    budget: str
    layout: Layout | None  # None for a source that was last charged before layouts were kept


def _hashed(name: str) -> str:
    """Ledgers hold these, so they must not change with the way in which readers match names."""
    return hashlib.sha256(ascii(re.sub(r"[\s_-]", "", name.casefold())).encode()).hexdigest()[:16]


_INDEXES = frozenset(map(_hashed, ("index", "__index_level_0__", "Unnamed: 0")))  # that pandas adds to a copy


@reading_record()
def paid_for(db: Connection) -> list[Paid]:
    """A source that has been moved counts for its new budget. A frame stays with the one that paid."""
    rows = db.execute(
        "SELECT source, coalesce(sources.budget, layouts.budget), columns, person "
        "FROM layouts LEFT JOIN sources ON name = source UNION "
        "SELECT name, budget, NULL, NULL FROM sources WHERE name NOT IN (SELECT source FROM layouts)"
    )
    return [
        Paid(source, budget, columns and Layout(frozenset(json.loads(columns)), person or None))
        for source, budget, columns, person in rows
    ]


def add(db: Connection, paid: Paid) -> None:
    assert paid.layout
    row = (paid.source, paid.budget, json.dumps(sorted(paid.layout.columns)), paid.layout.person or "")
    db.execute("INSERT OR IGNORE INTO layouts VALUES (?, ?, ?, ?)", row)
