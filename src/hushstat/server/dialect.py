"""DuckDB's SQL as the server writes it: no value can make it fail, or crowd one of its hash tables.

DuckDB's own hash is public and easy to invert, and keys that share it take quadratic time. So every hash
table is keyed by codes that depend on a secret, which is drawn at each start and never stored.
"""

import re
import secrets
from collections.abc import Sequence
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

    def guarded(self, value: str) -> str:
        """Every expression is total already, and this holds even if one turns out not to be."""
        return f"TRY({value})"

    def split_part(self, text: str, mark: str, part: int) -> str:
        """DuckDB lists every part, which takes gigabytes for one long value. So later parts are cut off."""
        if part * len(mark) > _LONGEST_SPLIT:
            raise InputError(
                f"On the server, SPLIT_PART's position times its separator's length can be {_LONGEST_SPLIT}."
            )
        escaped = "".join(f"\\x{{{ord(character):x}}}" for character in mark)
        start = call("regexp_extract", text, self.text(f"(?s)^(?:.*?{escaped}){{{part}}}"))
        return super().split_part(f"COALESCE(NULLIF({start}, ''), {text})", mark, part)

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
