"""What the engines write differently, and the SELECT that is built from it."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, TypeAlias

from hushstat.dialects.words import all_of, among, between, call, is_beyond_ascii
from hushstat.kinds import Kind
from hushstat.records import record

# The name of a column that is passed on, or names with the SQL that computes each.
Output: TypeAlias = str | Mapping[str, str]


@record
class Select:
    """A query as text, with the names of its columns."""

    dialect: "Dialect"
    text: str
    columns: tuple[str, ...]
    computes: bool = False  # false if it only passes columns on, or ends in a LIMIT
    table: str | None = None  # if it is all of one

    def aliased(self, alias: str) -> str:
        """As it stands in a FROM clause."""
        if self.table:  # a star would make the engine plan for each of its columns
            return f"{self.table} AS {alias}"
        return f"({self.text}{self.dialect.compute_once if self.computes else ''}) AS {alias}"

    def select(
        self,
        *outputs: Output,
        where: str | None = None,
        group_by: Sequence[str] = (),
        having: str | None = None,
        limit: int | None = None,
    ) -> "Select":
        """A query over these rows, which it knows as `source`."""
        source = self.aliased("source")
        return self.dialect.select(
            source, *outputs, where=where, group_by=group_by, having=having, limit=limit
        )

    def commonest(self, column: str, limit: int | None) -> "Select":
        """The different values of one of our own columns."""
        values = self.select(column, group_by=[column])
        if limit is None:
            return values
        return Select(self.dialect, f"{values.text} ORDER BY count(*) DESC LIMIT {limit}", values.columns)


class Dialect:
    """Methods take SQL and give SQL, except where they say otherwise. None can fail on a value."""

    types: ClassVar[Mapping[Kind, str]] = {
        Kind.TEXT: "TEXT",
        Kind.INTEGER: "BIGINT",
        Kind.NUMBER: "DOUBLE",
        Kind.DATE: "DATE",
        Kind.TIMESTAMP: "TIMESTAMP",
        Kind.BOOLEAN: "BOOLEAN",
    }
    hash_function: ClassVar[str] = "hash"
    # Ends a subquery, so that its columns are not computed again at every use.
    compute_once: ClassVar[str] = ""
    # Whether to put a person's totals beside their rows by a join. Otherwise a window does it.
    joins_people: ClassVar[bool] = False
    # How many SELECTs a query's rows may be made of.
    most_layers: ClassVar[int] = 150
    # Whether to keep the engine from moving a condition, which may compute its parts again.
    filters_in_place: ClassVar[bool] = False
    # Whether `coded` gives codes, where values could be chosen to crowd a hash table.
    codes_keys: ClassVar[bool] = False
    # Whether the engine always hashes a join's right side, and does not choose by the number of rows.
    joins_as_written: ClassVar[bool] = False
    # Whether a column of numbers can hold more digits than a double.
    has_long_numbers: ClassVar[bool] = False

    # Users' names and constants become SQL here, and nowhere else.

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def integer(self, value: int) -> str:
        return f"({value})" if value < 0 else str(value)

    def double(self, value: float) -> str:
        """Through text, because engines read a bare 0.1 as a decimal and round it in their own ways."""
        spelled = repr(float(value)).replace("inf", "Infinity").replace("nan", "NaN")
        return self.as_double(self.text(spelled))

    # Queries

    def table(self, name: str, columns: Sequence[str]) -> Select:
        """All of a table or view that hushstat itself has named."""
        return Select(self, f"SELECT * FROM {name}", tuple(columns), table=name)

    def select(
        self,
        source: str,
        *outputs: Output,
        where: str | None = None,
        group_by: Sequence[str] = (),
        having: str | None = None,
        limit: int | None = None,
    ) -> Select:
        """`source` is a FROM clause. With no outputs, the column `one` carries the number of rows."""
        columns: dict[str, str] = {}
        for output in outputs:
            columns |= {output: self.quoted(output)} if isinstance(output, str) else output
        named = ((value, self.quoted(name)) for name, value in columns.items())
        listed = ", ".join(name if value == name else f"{value} AS {name}" for value, name in named)
        clauses = {"WHERE": where, "GROUP BY": ", ".join(group_by) or None, "HAVING": having, "LIMIT": limit}
        rest = "".join(f" {word} {clause}" for word, clause in clauses.items() if clause is not None)
        computes = limit is None and any(output and not isinstance(output, str) for output in outputs)
        text = f"SELECT {listed or '1 AS one'} FROM {source}{rest}"
        return Select(self, text, tuple(columns) or ("one",), computes)

    def arranged(self, rows: Select, keys: Sequence[str]) -> Select:
        """The same rows, placed so that grouping by `keys`, which are `person` and more, is quick."""
        return rows

    def opaque(self, column: str) -> str:
        """A whole column of a SELECT, which the engine must not copy to where it is used."""
        return column

    def unfiltered(self, text: str) -> str:
        """A whole column of text, which a filter above it should read and not compute again."""
        return text

    def guarded(self, value: str) -> str:
        """Null where the value would fail, on a dialect that has such a second line of defence."""
        return value

    # Numbers

    def cast(self, value: str, kind: Kind) -> str:
        """For a value that is known to fit."""
        return f"CAST({value} AS {self.types[kind]})"

    def try_cast(self, value: str, to: str) -> str:
        """On PostgreSQL, which has no such cast, the value must already be null unless it can be cast."""
        return f"TRY_CAST({value} AS {to})"

    def as_double(self, value: str) -> str:
        return self.cast(value, Kind.NUMBER)

    def nearest_double(self, value: str) -> str:
        """As `as_double`, for a number of any size."""
        return self.as_double(value)

    def digits_as_double(self, digits: str) -> str:
        """For a text that is null, empty or a well-formed number of any size."""
        return self.try_cast(digits, self.types[Kind.NUMBER])

    def clamped(self, value: str, low: float, high: float) -> str:
        """For a value that is never null: LEAST and GREATEST pass over nulls."""
        return f"LEAST(GREATEST({value}, {self.double(low)}), {self.double(high)})"

    def wide(self, integer: str) -> str:
        """An integer whose SUM cannot wrap. Most engines widen a sum by themselves."""
        return integer

    def sum_as_double(self, column: str) -> str:
        """As `as_double`, for a column that holds a SUM of integers."""
        return self.as_double(column)

    def widest(self, integer: str) -> str:
        """In a type that holds every integer. Most engines find one by themselves."""
        return integer

    def to_whole(self, direction: str, double: str) -> str:
        """FLOOR, CEIL or TRUNC, as a double."""
        return call(direction, double)

    def coded(self, value: str, kind: Kind) -> str:
        """What to group or join by. Two codes are equal just when their values are, and null stays null."""
        return value

    def hashed(self, value: str) -> str:
        """An integer that follows from the value alone, with no pattern in its last bits.

        It is the same for 7 in any integer type and for '7', since one file can promote a column's type.
        """
        whole = self.try_cast(value, self.types[Kind.INTEGER])
        as_text = call(self.hash_function, self.cast(value, Kind.TEXT))
        return f"CASE WHEN {whole} IS NULL THEN {as_text} ELSE {call(self.hash_function, whole)} END"

    # Text. Patterns are Python strings, and keep to what RE2, Java and PostgreSQL share.

    def matches(self, text: str, pattern: str) -> str:
        """Whether all of the text matches."""
        return call("regexp_like", text, self._anchored(f"(?:{pattern})"))

    def may_look_like_other_text(self, text: str) -> str:
        """True of all text with invisible marks or not in Unicode's composed form, and perhaps of more."""
        return is_beyond_ascii(text)

    def if_matches(self, text: str, pattern: str) -> str:
        """The text, evaluated once, if all of it matches; otherwise something that `try_cast` makes null."""
        return call("regexp_extract", text, self._anchored(f"({pattern})"), 1)

    def rewritten(self, text: str, pattern: str, template: str) -> str:
        """Rearranges a text that matches. The template names groups as $1."""
        return call("regexp_replace", text, self._anchored(pattern), self.text(template.replace("$", "\\")))

    def _anchored(self, pattern: str) -> str:
        return self.text(f"^{pattern}$")

    def like(self, text: str, pattern: str) -> str:
        """A backslash is an ordinary character, though two of the engines would take it for an escape."""
        return f"({text} LIKE {self.text(pattern.replace('!', '!!'))} ESCAPE '!')"

    def by_code_point(self, text: str) -> str:
        return text

    def recased(self, case: str, text: str) -> str:
        """LOWER or UPPER."""
        return call(case, text)

    def position(self, text: str, part: str) -> str:
        return call("instr", text, part)

    def null_if(self, value: str, unwanted: str) -> str:
        return call("nullif", value, unwanted)

    def split_part(self, text: str, mark: str, part: int) -> str:
        """`mark` is a Python string."""
        return call("split_part", text, self.text(mark), part)

    def trimmed(self, text: str, characters: str) -> str:
        return call("btrim", text, characters)

    def is_bare(self, text: str) -> str:
        """A quick test that holds for most texts with no space at either end, and for no others."""
        return all_of(*(between(call("ascii", end), ord("!"), ord("~")) for end in (text, self.last(text))))

    def last(self, text: str) -> str:
        return call("right", text, 1)

    def is_plain_number(self, text: str, decimal: str) -> str:
        """A quick test that holds only where the engine's own cast reads the text as hushstat does."""
        return all_of(f"(length({text}) < 40)", self.matches(text, f"-?[0-9]+(?:[{decimal}][0-9]+)?"))

    # Dates

    def timestamp_text(self, moment: str) -> str:
        """As 2024-01-31 23:59:59."""
        return call("substr", self.cast(moment, Kind.TEXT), 1, 19)

    def date_part(self, field: str, moment: str) -> str:
        """`field` is named as PostgreSQL names it."""
        return f"EXTRACT({field} FROM {moment})"

    def period_start(self, period: str, day: str) -> str:
        return self.cast(call("date_trunc", self.text(period), self.cast(day, Kind.TIMESTAMP)), Kind.DATE)

    def days_between(self, start: str, end: str) -> str:
        return f"({end} - {start})"

    def add_days(self, day: str, days: str) -> str:
        """For a result that is known to be a date."""
        return f"({day} + CAST({days} AS INT))"

    # Comparisons

    def among_if_reached(self, text: str, texts: Sequence[str]) -> str:
        """As IN with these Python strings, for a branch of a CASE that few rows take."""
        return among(text, *map(self.text, texts))

    def same_or_missing(self, left: str, right: str, filler: str) -> str:
        """Equal or both null, in a form that a join can hash. `filler` is any constant of their type."""
        return f"({left} IS NOT DISTINCT FROM {right})"
