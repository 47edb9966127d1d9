"""Text without the spaces around it."""

from hushstat.cell_text import SPACES
from hushstat.dialects import Dialect
from hushstat.dialects.words import case


def trimmed(text: str, dialect: Dialect, *, blank_is_null: bool = False) -> str:
    """Trimming a list of characters is several times slower than a look at both ends."""
    cut = dialect.trimmed(text, dialect.text(SPACES))
    return case((dialect.is_bare(text), text), default=dialect.null_if(cut, "''") if blank_is_null else cut)
