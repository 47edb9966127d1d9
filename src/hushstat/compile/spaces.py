"""Text without the spaces around it."""

from hushstat.dialects import Dialect
from hushstat.dialects.words import call, case

# Tabs, line ends and Unicode's space separators.
SPACES = "\t\n\r \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def trimmed(text: str, dialect: Dialect, *, blank_is_null: bool = False) -> str:
    """Trimming a list of characters is several times slower than a look at both ends."""
    cut = dialect.trimmed(text, dialect.text(SPACES))
    return case((dialect.is_bare(text), text), default=call("nullif", cut, "''") if blank_is_null else cut)
