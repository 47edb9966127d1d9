"""Spark's SQL. Spark replaces ${name} by a setting or an environment variable, even inside quotes."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from hushstat.dialects.dialect import Dialect, Select
from hushstat.dialects.words import all_of, call, case, negated
from hushstat.kinds import Kind


class Spark(Dialect):
    hash_function = "xxhash64"
    # Its plain TIMESTAMP moves with the session's time zone.
    types: ClassVar[Mapping[Kind, str]] = {
        **Dialect.types,
        Kind.TEXT: "STRING",
        Kind.TIMESTAMP: "TIMESTAMP_NTZ",
    }

    # Its analyser gives up after 100 rounds, and takes more than one for each SELECT inside another.
    most_layers = 50

    def stored_name(self, name: str) -> str:
        """What a column must be called in a view for `quoted` to find it."""
        return name.replace("$", "$_")

    def quoted(self, name: str) -> str:
        return "`" + self.stored_name(name).replace("`", "``") + "`"

    def text(self, value: str) -> str:
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007B") + "'"

    def arranged(self, rows: Select, keys: Sequence[str]) -> Select:
        # Every later pass needs the rows dealt out by person, which saves each a shuffle.
        return Select(self, f"SELECT /*+ REPARTITION(person) */ * FROM {rows.aliased('dealt')}", rows.columns)

    def opaque(self, column: str) -> str:
        return f"explode(array({column}))"

    def to_whole(self, direction: str, double: str) -> str:
        # Its FLOOR and CEIL give a BIGINT, and it has no TRUNC. From 2^52 on every double is whole.
        rounded = (
            f"sign({double}) * floor(abs({double}))" if direction == "TRUNC" else call(direction, double)
        )
        return case((f"abs({double}) < {self.double(2**52)}", self.as_double(rounded)), default=double)

    def date_part(self, field: str, moment: str) -> str:
        return super().date_part("DOW_ISO" if field == "ISODOW" else field, moment)

    def period_start(self, period: str, day: str) -> str:
        return call("trunc", day, self.text(period))

    def days_between(self, start: str, end: str) -> str:
        return call("datediff", end, start)

    def add_days(self, day: str, days: str) -> str:
        return call("date_add", day, f"CAST({days} AS INT)")

    def wide(self, integer: str) -> str:
        return f"CAST({integer} AS DECIMAL(28, 0))"

    def rewritten(self, text: str, pattern: str, template: str) -> str:
        return call("regexp_replace", text, self._anchored(pattern), self.text(template))

    def _anchored(self, pattern: str) -> str:
        return self.text(f"^{pattern}\\z")  # Java's $ also matches before a last line break

    def is_bare(self, text: str) -> str:
        # Taking one character out of a text is slow here.
        ends = (negated(call("endswith", text, self.text(space))) for space in "\t\n\r ")
        return all_of(f"({text} >= '!')", f"(octet_length({text}) = length({text}))", *ends)


SPARK = Spark()
