"""DuckDB's SQL as the server writes it: no value can make it fail, or crowd one of its hash tables.

DuckDB's own hash is public and easy to invert, and keys that share it take quadratic time. So every hash
table is keyed by codes that depend on a secret, which is drawn at each start and never stored.
"""

import re
import secrets
from collections.abc import Sequence
from itertools import count, islice
from typing import Any

from hushstat.dialects import Select
from hushstat.dialects.dialect import Output
from hushstat.dialects.duckdb import DuckDB
from hushstat.dialects.words import call
from hushstat.errors import InputError
from hushstat.kinds import Kind

_PREFIX = secrets.token_urlsafe(11)  # short enough for a usual text to fit one block of MD5
_MASK = f"CAST({secrets.randbits(64)} AS UBIGINT)"
_WIDE_MASK = f"CAST('{secrets.randbits(127)}' AS HUGEINT)"
_CODED = re.compile(r"person|k\d+")
_PUBLIC_BITS = 255
_LONGEST_SPLIT = 200


class ServerDialect(DuckDB):
    filters_in_place = True
    codes_keys = True
    joins_as_written = True

    def guarded(self, value: str) -> str:
        """Every expression is total already, and this holds even if one turns out not to be."""
        return f"TRY({value})"

    def like(self, text: str, pattern: str) -> str:
        """For a pattern that DuckDB matches by backtracking. With one % to go back to, that takes at most
        the text's length times the pattern's. A regular expression's time and memory depend on the text.
        """
        if len(re.findall("%+", pattern.rstrip("%"))) > 1:
            raise InputError(
                "On the server, a LIKE pattern with _ or \\ can have only one % before its end, as in "
                "'a%b_c%'. Join several patterns with AND, or use CONTAINS."
            )
        return f"({text} LIKE {self.text(re.sub('%+', '%', pattern))})"

    def split_part(self, text: str, mark: str, part: int) -> str:
        """DuckDB lists every part, which takes gigabytes for one long value. So later parts are cut off.

        The cut is found in a copy where a flag starts each mark, by a pattern that never has a choice.
        """
        if part * len(mark) > _LONGEST_SPLIT:
            raise InputError(
                f"On the server, SPLIT_PART's position times its separator's length can be {_LONGEST_SPLIT}."
            )
        flag, filler = islice((code for code in count(1) if chr(code) not in mark), 2)
        unflagged = call("replace", text, f"chr({flag})", f"chr({filler})")
        flags = f"chr({flag}) || repeat(chr({filler}), {len(mark) - 1})"
        flagged, found = call("replace", unflagged, self.text(mark), flags), f"\\x{{{flag:x}}}"
        start = call("regexp_extract", flagged, f"'^[^{found}]*(?:{found}[^{found}]*){{0,{part - 1}}}'")
        return super().split_part(call("left", text, call("length", start)), mark, part)

    def coded(self, value: str, kind: Kind) -> str:
        """Text gets 128 bits of a keyed digest. Other kinds are mapped one to one."""
        if kind is Kind.TEXT:  # MD5's known collisions need its state, which the prefix hides
            return f"CAST(md5_number('{_PREFIX}' || {value}) AS UUID)"
        if kind is Kind.INTEGER:
            return f"xor({self.widest(value)}, {_WIDE_MASK})"
        return f"CASE WHEN {value} IS NOT NULL THEN xor(hash({self.cast(value, kind)}), {_MASK}) END"

    def person_number(self, identity: str) -> str:
        """Stands in for an id, given as text. Its last bits need no secret, so each start samples alike.

        Privacy: it follows from the id alone, and tables in which two ids share one are not served.
        """
        secret = f"(md5_number_lower('{_PREFIX}' || {identity}) >> 1) | {_PUBLIC_BITS}"
        return f"CAST(({secret}) - (hash({identity}) & {_PUBLIC_BITS}) AS BIGINT)"

    def hashed(self, value: str) -> str:
        """Only people are hashed, and their numbers are hashes already."""
        return value

    def select(self, source: str, *outputs: Output, group_by: Sequence[str] = (), **clauses: Any) -> Select:
        """Small numbers, such as a group's and a bin's, can be picked to fall close together too."""
        if not all(map(_CODED.fullmatch, group_by)):
            group_by = [*group_by, f"xor(hash({', '.join(group_by)}), {_MASK})"]
        return super().select(source, *outputs, group_by=group_by, **clauses)


SERVER_DIALECT = ServerDialect()
