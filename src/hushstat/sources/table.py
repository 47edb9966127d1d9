"""A source that has been opened on an engine."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import field

from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.records import record
from hushstat.sources.header import MAX_COLUMNS, loose_key, name_key
from hushstat.sources.options import ReadOptions

_LISTED_COLUMNS = 30
# What a row of totals is called.
TOTAL_WORDS = frozenset(
    recased(word) + colon
    for word in ("total", "totals", "subtotal", "grand total")
    for recased in (str.lower, str.upper, str.title, str.capitalize)
    for colon in ("", ":")
)


@record
class TotalsRow:
    """A row at a file's end, whose `text` in `column` says that it sums up the others."""

    file: str
    column: str
    text: str


@record
class OpenTable:
    """`columns` describes every column. `query` gives those that were wanted on opening, by those names."""

    query: Select
    columns: dict[str, Kind]
    options: ReadOptions
    label: str
    repeated: frozenset[str] = frozenset()  # columns whose name stands twice in the header
    never_null: frozenset[str] = frozenset()  # as far as the format's own statistics tell
    # Columns whose kind one person's file may have decided: floats beside integers, or any kind beside none.
    promoted: frozenset[str] = frozenset()
    typed_by_one: frozenset[str] = frozenset()
    separators: frozenset[str] = frozenset()  # of its text files. With semicolons, 1.234 often means 1234
    has_unique_ids: bool = False  # as a server's owner has declared, and its start-up has checked
    has_coded_ids: bool = False  # numbers that stand for labels, which another table may number otherwise
    is_one_of_several: bool = False  # other tables of its file have the person column too
    headers: frozenset[tuple[str, ...]] = frozenset()  # the names, as each file spells and orders them
    chosen: tuple[str, ...] = ()  # the columns that `query` gives
    totals_rows: tuple[TotalsRow, ...] = ()  # sought only where no person column would show them
    # For a column and a role (a kind, "code" or "person"), the column of `query` that holds it in that role.
    prepared: Mapping[tuple[str, str], str] = field(default_factory=dict)

    @property
    def chosen_kinds(self) -> dict[str, Kind]:
        return {name: self.columns[name] for name in self.chosen}

    def find(self, name: str) -> str:
        """The column's real name, whatever the letter case and stray spaces."""
        found = match(name, self.columns)
        if found is None:
            raise missing_column(name, self.columns, self.label)
        if found in self.repeated:
            raise repeated_header(found, self.label)
        return found


def match(name: str, names: Collection[str]) -> str | None:
    if name in names:
        return name
    for key in (name_key, loose_key):
        wanted = key(name)
        found = [candidate for candidate in names if key(candidate) == wanted]
        if len(found) == 1:
            return found[0]
    return None


def shown(text: str, longest: int = 60) -> str:
    """Text from a file, short and safe for a one-line message."""
    text = text if len(text) <= longest else text[:longest] + "..."
    return text if text.isprintable() else repr(text)[1:-1]


def missing_column(name: str, columns: Collection[str], label: str) -> InputError:
    listed = ", ".join(shown(column) for column in list(columns)[:_LISTED_COLUMNS])
    more = ", ..." if len(columns) > _LISTED_COLUMNS else ""
    looks_like_a_row = any(re.fullmatch("[-+.,0-9]+", column) for column in columns)
    hint = " If a text file has no header, name its columns with --column-names." if looks_like_a_row else ""
    return InputError(f"{label} has no column {name!r}. Its columns are: {listed}{more}.{hint}")


def repeated_header(name: str, label: str) -> InputError:
    return InputError(f"{label} has more than one column named {name!r}. Rename all but one.")


@record
class Choice:
    """A header's usable names and those to read, each with its position."""

    named: dict[str, int]
    chosen: dict[str, int]
    repeated: frozenset[str]

    @property
    def positions(self) -> list[int]:
        """Of the columns to load. With none chosen, one still has to carry the number of rows."""
        return list(self.chosen.values()) or [min(self.named.values())]


def choose(header: Iterable[object], wanted: Collection[str] | None, label: str) -> Choice:
    """Wanted names that the header lacks are passed over: `OpenTable.find` reports them."""
    names = [str(name).strip() for name in header]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{label} has over {MAX_COLUMNS:,} columns. Save only those that are needed.")
    counts = Counter(map(name_key, names))
    first = {name_key(name): position for position, name in reversed(list(enumerate(names))) if name}
    named = {names[position]: position for position in sorted(first.values())}
    if not named:
        raise InputError(f"{label} has no named columns.")
    repeated = frozenset(name for name in named if counts[name_key(name)] > 1)
    asked = named.keys() - repeated if wanted is None else {match(name, named) for name in wanted}
    if clashes := sorted(repeated & asked):
        raise repeated_header(clashes[0], label)
    return Choice(named, {name: position for name, position in named.items() if name in asked}, repeated)
