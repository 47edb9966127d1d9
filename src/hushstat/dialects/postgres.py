"""PostgreSQL's SQL, for a connection with standard_conforming_strings on."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import ClassVar

from hushstat.dialects.dialect import Dialect, Select
from hushstat.dialects.words import all_of, between, call, case, is_null
from hushstat.kinds import Kind


class Postgres(Dialect):
    types: ClassVar[Mapping[Kind, str]] = {**Dialect.types, Kind.NUMBER: "FLOAT8"}
    compute_once = " OFFSET NULL"  # unlike OFFSET 0, it still allows parallel workers
    has_long_numbers = True

    def arranged(self, rows: Select, keys: Sequence[str]) -> Select:
        # Workers then only sort. Partial sums would hardly shrink the rows, and are slow to hand over.
        return Select(
            self, f"SELECT * FROM {rows.aliased('sorted')} ORDER BY {', '.join(keys)}", rows.columns
        )

    def try_cast(self, value: str, to: str) -> str:
        # Through text, because a bare constant is cast even in a branch that is never taken.
        return f"CAST(CAST({value} AS TEXT) AS {to})"

    def nearest_double(self, value: str) -> str:
        # The cast raises an error on a NUMERIC that is too large or too small.
        return case(
            (between(f"abs({value})", math.ulp(0), sys.float_info.max), self.as_double(value)),
            (f"abs({value}) < 1", self.double(0)),
            (f"{value} < 0", self.double(-math.inf)),
            (f"CAST({value} AS TEXT) <> 'NaN'", self.double(math.inf)),
        )

    def sum_as_double(self, column: str) -> str:
        # The sum is a NUMERIC, which becomes a double by way of text. By way of BIGINT it is the same double.
        fits = between(column, -(2**62), 2**62)
        return case((fits, self.as_double(self.cast(column, Kind.INTEGER))), default=self.as_double(column))

    def digits_as_double(self, digits: str) -> str:
        return self.nearest_double(f"CAST({digits} AS DECIMAL)")

    def hashed(self, value: str) -> str:
        return call("hashtext", self.cast(value, Kind.TEXT))

    def if_matches(self, text: str, pattern: str) -> str:
        return call("substring", text, self._anchored(f"({pattern})"))

    def by_code_point(self, text: str) -> str:
        return f'({text} COLLATE "C")'

    def recased(self, case: str, text: str) -> str:
        return self.by_code_point(call(case, f'({text} COLLATE "default")'))

    def position(self, text: str, part: str) -> str:
        return call("strpos", text, part)

    def is_bare(self, text: str) -> str:
        # BETWEEN would find each character twice. These are the codes from 33 to 126.
        return all_of(*(f"(abs(2 * ascii({end}) - 159) <= 93)" for end in (text, self.last(text))))

    def timestamp_text(self, moment: str) -> str:
        return call("to_char", moment, "'YYYY-MM-DD HH24:MI:SS'")  # a cast would follow DateStyle

    def same_or_missing(self, left: str, right: str, filler: str) -> str:
        # IS NOT DISTINCT FROM cannot be hashed here, and would compare every row with every other.
        filled = f"(COALESCE({left}, {filler}) = COALESCE({right}, {filler}))"
        return all_of(filled, f"({is_null(left)} = {is_null(right)})")


POSTGRES = Postgres()
