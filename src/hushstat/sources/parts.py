"""One table out of a source's files. Each file is read by its own header and types, never by another's."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import field
from pathlib import Path

from hushstat.cell_text import SPACES
from hushstat.dialects import DUCKDB
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.records import record
from hushstat.sources.binding import literal, quoted
from hushstat.sources.connection import Connection
from hushstat.sources.header import loose_key, name_key
from hushstat.sources.ids import TOO_PRECISE, bytes_as_id, is_rounded, rounded_id, unfit_id
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import Choice, OpenTable, choose, match, missing_column, repeated_header

_NO_TYPE = '"NULL"'  # of a column that was written without a single value
_TEXT_IDS = ("VARCHAR", "UUID", "BLOB", "ENUM", _NO_TYPE)


@record
class Reading:
    """What is asked of a reader."""

    connection: Connection
    options: ReadOptions
    label: str
    wanted: Collection[str] | None  # None for every column
    person: str | None = None
    names_only: bool = False  # no row will be asked for
    rivals: set[str] = field(default_factory=set)

    def choose(self, header: Iterable[object], label: str) -> Choice:
        return choose(header, self.wanted, label)

    def label_of(self, path: Path, files: Sequence[Path]) -> str:
        return self.label if len(files) == 1 else str(path)

    def note_rivals(self, tables: Collection[str]) -> None:
        """Those of a file's tables that have the person column. Among several, other columns must choose."""
        self.rivals.update(tables if len(tables) > 1 else ())

    def person_in(self, choice: Choice) -> str | None:
        return self.person and match(self.person, choice.named)


@record
class Column:
    sql: str
    type: str = "VARCHAR"
    never_null: bool = False
    had_16_bits: bool = False  # DuckDB has no such floats, and gets wider ones

    @property
    def kind(self) -> Kind:
        if self.type.endswith("]") or self.type.startswith(("STRUCT", "MAP", "UNION", "ENUM")):
            return Kind.TEXT
        if self.type.endswith(("INT", "INTEGER", ",0)")):
            return Kind.INTEGER
        if self.type.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
            return Kind.NUMBER
        if self.type.startswith("TIMESTAMP"):
            return Kind.TIMESTAMP
        return {"DATE": Kind.DATE, "BOOLEAN": Kind.BOOLEAN}.get(self.type, Kind.TEXT)


@record
class Part:
    """Files with the same columns, or a frame."""

    label: str
    rows: str  # what stands after FROM
    choice: Choice
    columns: dict[str, Column]  # at least the chosen ones

    def find(self, name: str) -> Column | None:
        own = match(name, self.choice.named)
        return None if own is None else self.columns.get(own, Column("NULL"))


_Found = list[tuple[Part, Column]]


def stored_part(
    reading: Reading, label: str, choice: Choice, rows: str, widened: Collection[str] = ()
) -> Part:
    """For rows whose columns are the chosen ones, in order. Those in `widened` were floats of 16 bits."""
    described = reading.connection.database.execute(f"SELECT * FROM {rows} LIMIT 0").description
    columns = (Column(quoted(name), str(own), had_16_bits=name in widened) for name, own, *_ in described)
    return Part(label, rows, choice, dict(zip(choice.chosen, columns, strict=False)))


def combined(reading: Reading, parts: Sequence[Part], *, store: bool = False) -> OpenTable:
    """With `store`, the rows are read now and once: for formats that are slow to read or may be malformed."""
    names = list(parts[0].choice.named)
    for part in parts[1:]:
        keys = set(map(name_key, names))
        names += [n for n in part.choice.named if name_key(n) not in keys and match(n, names) is None]
    repeated = frozenset(
        filter(None, (match(name, names) for part in parts for name in part.choice.repeated))
    )
    asked = {match(w, names): w for w in reading.wanted or ()}
    if reading.wanted is None:
        asked = {name: name for name in names if name not in repeated}
    chosen = [name for name in names if name in asked]

    kinds, values, complete, promoted, typed_by_one = {}, {}, set(), set(), set()
    for name in names:
        columns = [column for part in parts if (column := part.find(name))]
        kinds[name] = _common_kind(columns)
        if kinds[name] is Kind.NUMBER and any(column.kind is Kind.INTEGER for column in columns):
            promoted.add(name)
        if name not in asked:
            continue
        found = [(part, _require(part, asked[name])) for part in parts]
        if reading.person and match(reading.person, names) == name:
            _require_id_types(name, found)
            found = [(part, _as_id(reading, name, part, column)) for part, column in found]
        _require_exact_column_name(asked[name], parts)
        if _is_typed_by_one(reading, kinds[name], found):
            typed_by_one.add(name)
        values[name] = _unified(reading.connection, name, kinds[name], found)
        if all(column.never_null for _, column in found):
            complete.add(name)

    select = " UNION ALL ".join(
        f"SELECT {', '.join(f'{values[name][i]} AS {quoted(name)}' for name in chosen) or 1} FROM {part.rows}"
        for i, part in enumerate(parts)
    )
    connection = reading.connection
    name = connection.store(select) if store and not reading.names_only else connection.view(select)
    return OpenTable(
        DUCKDB.table(name, chosen),
        kinds,
        reading.options,
        reading.label,
        repeated,
        frozenset(complete),
        frozenset(promoted),
        frozenset(typed_by_one),
        headers=frozenset(tuple(part.choice.named) for part in parts),
        chosen=tuple(chosen),
    )


def _require(part: Part, name: str) -> Column:
    if (column := part.find(name)) is None:
        raise missing_column(name, part.choice.named, part.label)
    if (own := match(name, part.choice.named)) in part.choice.repeated:
        raise repeated_header(str(own), part.label)
    return column


def _common_kind(columns: list[Column]) -> Kind:
    """Text where the kinds have nothing in common."""
    kinds = {column.kind for column in columns if column.type != _NO_TYPE}
    if kinds == {Kind.INTEGER, Kind.NUMBER}:
        return Kind.NUMBER
    return kinds.pop() if len(kinds) == 1 else Kind.TEXT


def _require_exact_column_name(name: str, parts: Sequence[Part]) -> None:
    """Where a file has both net_pay and netPay, neither can stand for the other in the next file."""
    alike = [[own for own in part.choice.named if loose_key(own) == loose_key(name)] for part in parts]
    if any(len(names) > 1 for names in alike):
        for part, names in zip(parts, alike, strict=True):
            if name_key(name) not in map(name_key, names):
                raise missing_column(name, part.choice.named, part.label)


def _is_typed_by_one(reading: Reading, kind: Kind, found: _Found) -> bool:
    """Whether a column has its kind from one person's files, or from none, and is empty in the others."""
    kinds = (kind, Kind.INTEGER) if kind is Kind.NUMBER else (kind,)  # promotion has a check of its own
    typed = [part for part, column in found if column.kind in kinds and column.type != _NO_TYPE]
    others = [column for _, column in found if column.kind not in kinds or column.type == _NO_TYPE]
    if not typed:
        return any(column.type != _NO_TYPE for column in others)
    if not others or _common_kind(others) is kind:
        return False
    people: set[object] = set()
    for part in typed:
        person, whose = reading.person and part.find(reading.person), "uuid()"
        if person:
            # Files may spell one id in several ways. Taking two for one can only refuse more.
            text = f"replace(trim(CAST({person.sql} AS VARCHAR), {literal(SPACES)}), '+00', '')"
            whose = f"coalesce(CAST(TRY_CAST({text} AS DOUBLE) + 0 AS VARCHAR), {text})"
        found_here = f"SELECT DISTINCT {whose} FROM {part.rows} WHERE {whose} IS NOT NULL LIMIT 2"
        people.update(reading.connection.database.execute(found_here).fetchall())
        if len(people) > 1:
            return False
    return True


def _unified(connection: Connection, name: str, kind: Kind, found: _Found) -> list[str]:
    """The column's value in each part. Types may differ only where no value changes by it."""
    types = {column.type for _, column in found} - {_NO_TYPE}
    values = []
    for part, column in found:
        value = column.sql
        if "TIME ZONE" in column.type or "TZ" in column.type:
            connection.database.execute("SET TimeZone = 'UTC'")
        # A column with no value fits any type: pandas writes an empty column of text as floats.
        is_foreign = kind is Kind.TEXT and column.kind is not Kind.TEXT
        if is_foreign and connection.has_row(part.rows, f"{value} IS NOT NULL"):
            raise _conflict(name, (part, column), found)
        is_exact = column.kind is Kind.INTEGER or column.type.startswith("DECIMAL")
        is_promoted = kind is Kind.NUMBER and is_exact and len(types) > 1
        if is_promoted and connection.has_row(part.rows, is_rounded(f"{value}::DOUBLE")):
            raise _conflict(name, (part, column), found, ", and a float would round its long integers")
        if kind is Kind.TIMESTAMP and column.type != "TIMESTAMP":
            value = f"TRY(CAST({value} AS TIMESTAMP))"
        elif kind is Kind.TEXT and column.type != "VARCHAR":
            value = f"TRY(CAST({value} AS VARCHAR))"
        elif kind is Kind.NUMBER and (len(types) > 1 or column.type == "FLOAT"):
            # A 32-bit float is widened even alone, so that a file of doubles cannot respell it.
            value = f"CAST({value} AS DOUBLE)"
        elif kind is Kind.INTEGER and len(types) > 1:
            is_narrow = all(
                own.endswith(("TINYINT", "SMALLINT", "INTEGER")) or own == "BIGINT" for own in types
            )
            value = f"TRY_CAST({value} AS {'BIGINT' if is_narrow else 'HUGEINT'})"
        values.append(value)
    return values


def _require_id_types(name: str, found: _Found) -> None:
    """The text of a UUID may be in capitals elsewhere, and a 32-bit float keeps only seven digits."""
    for part, column in found:
        family = column.type.partition("(")[0]
        if column.kind is Kind.TEXT and (family not in _TEXT_IDS or column.type.endswith("]")):
            raise unfit_id(name, part.label, column.type)
        if family in ("UUID", "BLOB", "FLOAT") and any(c.type not in (family, _NO_TYPE) for _, c in found):
            raise _conflict(name, (part, column), found, ", so one person could have two ids")


def _as_id(reading: Reading, name: str, part: Part, column: Column) -> Column:
    if column.kind is Kind.NUMBER:
        number, bits = f"{column.sql}::DOUBLE", 32 if column.type == "FLOAT" else 64
        rounded = is_rounded(number, 16 if column.had_16_bits else bits)
        if column.had_16_bits:
            rounded += f" OR isinf({number})"
        if reading.connection.has_row(part.rows, rounded):
            raise rounded_id(name, part.label)
        # Beside another file's type, and on the server, a decimal becomes a double.
        is_lost = f"TRY_CAST({number}::VARCHAR AS {column.type}) IS DISTINCT FROM {column.sql}"
        if column.type.startswith("DECIMAL") and reading.connection.has_row(part.rows, is_lost):
            raise InputError(f"In {part.label}, column {name!r} {TOO_PRECISE}")
    if column.type == "TIMESTAMP_NS" and reading.connection.has_row(
        part.rows, f"epoch_ns({column.sql}) % 1000 <> 0"
    ):
        raise unfit_id(name, part.label, "of times in nanoseconds")
    if column.type != "BLOB":
        return column
    return Column(bytes_as_id(f"hex({column.sql})", f"TRY(decode({column.sql}))", DUCKDB))


def _conflict(name: str, one: tuple[Part, Column], found: _Found, why: str = "") -> InputError:
    part, column = one
    others = [pair for pair in found if pair[1].type not in (column.type, _NO_TYPE)]
    other_part, other = max(others, key=lambda pair: pair[1].kind is not column.kind)
    return InputError(
        f"Column {name!r} is {column.type:.40} in {part.label} but {other.type:.40} in {other_part.label}"
        f"{why}. Save it with one type in every file."
    )
