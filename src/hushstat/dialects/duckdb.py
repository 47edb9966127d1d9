"""DuckDB's SQL."""

import math
import re
from collections.abc import Sequence

from hushstat.cell_text import UNSEEN_MARK
from hushstat.dialects.dialect import Dialect
from hushstat.dialects.words import all_of, any_of, between, call, case, is_beyond_ascii, negated
from hushstat.kinds import Kind


class DuckDB(Dialect):
    joins_people = True

    def integer(self, value: int) -> str:
        return super().integer(value) if abs(value) < 2**63 else f"CAST('{value}' AS HUGEINT)"

    def double(self, value: float) -> str:
        if not math.isfinite(value):
            return super().double(value)
        # With an exponent it is read as a double, and each cast that is saved shortens the planning.
        spelled = repr(float(value))
        spelled += "" if "e" in spelled else "e0"
        return f"({spelled})" if spelled.startswith("-") else spelled

    def among_if_reached(self, text: str, texts: Sequence[str]) -> str:
        # A long IN becomes a join, which computes its text for every row.
        return call("list_contains", f"[{', '.join(map(self.text, texts))}]", text)

    def opaque(self, column: str) -> str:
        return f"unnest([{column}])"

    def unfiltered(self, text: str) -> str:
        # The branch is never taken, but no filter is moved past a call of random().
        return f"COALESCE({text}, CASE WHEN random() < 0 THEN '' END)"

    def hashed(self, value: str) -> str:
        # A cast that fails is slow, and no integer of 64 bits is spelled like this.
        text = self.cast(value, Kind.TEXT)
        no_integer = all_of(f"typeof({value}) = 'VARCHAR'", any_of(f"strlen({text}) > 20", f"{text} >= ':'"))
        return case((no_integer, call("hash", text)), default=super().hashed(value))

    def clamped(self, value: str, low: float, high: float) -> str:
        if not (value.isidentifier() and low <= high):
            return super().clamped(value, low, high)
        # The same for a null or NaN too, and several times faster, but it reads its value three times.
        least, most = self.double(low), self.double(high)
        return f"CASE WHEN {value} >= {most} THEN {most} WHEN {value} > {least} THEN {value} ELSE {least} END"

    def widest(self, integer: str) -> str:
        return self.try_cast(integer, "HUGEINT")

    def like(self, text: str, pattern: str) -> str:
        # As a regular expression, whose time is linear in the text.
        parts = ({"%": ".*", "_": "."}.get(c) or (re.escape(c) if c > " " else c) for c in pattern)
        return call("regexp_full_match", text, self.text("(?s)" + "".join(parts)))

    def matches(self, text: str, pattern: str) -> str:
        return call("regexp_matches", text, self._anchored(f"(?:{pattern})"))

    def may_look_like_other_text(self, text: str) -> str:
        is_marked = call("regexp_matches", text, self.text(UNSEEN_MARK))
        return case((is_beyond_ascii(text), any_of(f"(nfc_normalize({text}) <> {text})", is_marked)))

    # DuckDB's nullif and split_part are macros that copy their operand. Written out, the copies are counted,
    # so that calls inside each other cannot double the work unseen.

    def null_if(self, value: str, unwanted: str) -> str:
        return case((f"{value} = {unwanted}", "NULL"), default=value)

    def split_part(self, text: str, mark: str, part: int) -> str:
        found = call("list_extract", call("string_split", text, self.text(mark)), part)
        return case((f"{text} IS NOT NULL", call("coalesce", found, "''")))

    def trimmed(self, text: str, characters: str) -> str:
        return call("trim", text, characters)

    def is_bare(self, text: str) -> str:
        return all_of(between(text, "'!'", "'~'"), between(self.last(text), "'!'", "'~'"))

    def last(self, text: str) -> str:
        return call("array_extract", text, -1)

    def is_plain_number(self, text: str, decimal: str) -> str:
        # Text that starts with a digit is never NaN, and the cast differs from ours only in reading 1_000.
        marks = "_" if decimal == "." else "_."
        return all_of(
            any_of(between(text, "'0'", "':'"), between(text, "'-0'", "'-:'")),
            *(negated(call("contains", text, self.text(mark))) for mark in marks),
        )


DUCKDB = DuckDB()
