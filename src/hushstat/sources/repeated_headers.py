"""Files that were joined end to end repeat their header. Such a row is dropped, or refused if it differs."""

import re
from collections.abc import Iterable, Sequence

from hushstat.cell_text import SPACES
from hushstat.dialects.words import any_of, call, case
from hushstat.sources.binding import literal
from hushstat.sources.header import Header, RowLikeHeader, loose_key

REFUSAL = "hushstat refuses: "  # begins a message of our own, raised inside the engine
_DOUBT = (
    "has a row like its header. If that is a repeated header, remove it or, beside a column of numbers, "
    "give --header-rows 1. If it is data, give --column-names, with --header-rows 1 under a header."
)
_REORDERED = "repeats its header in another order. Keep the parts as files of their own, in one folder."
_RENAMED = "repeats its header with another name. Keep the parts as files of their own, in one folder."


def header_tests(header: Header, cells: Sequence[str], id_cell: str, label: str) -> list[tuple[str, str]]:
    """Branches of a CASE that says whether a line is a row. `cells` are its columns in SQL."""
    named = {cell: name for cell, name in zip(cells, header.written, strict=False) if name}
    if not named:
        return []
    # Most rows begin with a digit, and few names do.
    has_digit = any(name[0].isdigit() for name in named.values())
    quick = [] if has_digit else [("c0 BETWEEN '0' AND ':'", "true")]
    return [*quick, (_may_be_header(named, id_cell), _is_row(header, cells, label))]


def _may_be_header(named: dict[str, str], id_cell: str) -> str:
    """A cheap look at the first and last cell, and for any spelling of any name in the id's cell."""
    names, cells = named.values(), list(named)
    first, last = cells[0], cells[-1]
    cased = {form for name in names for form in (name, name.lower(), name.upper(), name.title())}
    listed = ", ".join(map(literal, sorted(cased)))
    respelled = {re.sub("[ _-]+", gap, name.lower()) for name in names for gap in ("", " ", "_", "-")}
    longest = max(len(name.encode()) for name in respelled)  # quicker to test than the letters
    is_any_name = f"list_contains([{', '.join(map(literal, sorted(respelled)))}], lower({id_cell}))"
    is_padded = "c0 < '!' OR ends_with(c0, ' ') OR ends_with(c0, chr(9)) OR contains(c0, chr(160))"
    return any_of(
        case((f"strlen({id_cell}) <= {longest} AND {id_cell} >= 'A'", is_any_name)),
        *(f"{cell} IN ({listed})" for cell in (first, last)),
        call("ends_with", last, literal(named[last])),
        call("starts_with", "c0", literal("\ufeff")),
        case((is_padded, f"list_contains([{listed}], trim(c0, {literal(SPACES)}))"), default="false"),
    )


def _is_row(header: Header, cells: Sequence[str], label: str) -> str:
    def refusal(cause: str) -> str:
        return f"error({literal(f'{REFUSAL}{label} {cause}')})"

    pairs = list(zip(cells, map(literal, header.written), strict=False))
    texts, names = (_as_matched(side, header) for side in zip(*pairs, strict=True))
    bare_texts, bare_names = (_without(f'[{SPACES}_"-]', side) for side in zip(*pairs, strict=True))
    decided = {RowLikeHeader.DROPPED: "false", RowLikeHeader.KEPT: "true"}
    return case(
        (f"{texts} = {names}", decided.get(header.row_like_it) or refusal(_DOUBT)),
        (any_of(_is_reordered(texts, names), _is_reordered(bare_texts, bare_names)), refusal(_REORDERED)),
        (f"{bare_texts} = {bare_names}", refusal(_RENAMED)),
        default="true",
    )


def _is_reordered(texts: str, names: str) -> str:
    moved = f"list_filter({texts}, lambda t, i: t NOT IN ('', {names}[i]) AND list_contains({names}, t))"
    known = f"list_filter({texts}, lambda t: t <> '' AND list_contains({names}, t))"
    # An answer may name a column whose box is ticked too, but a header has each name once.
    is_like_header = f"len({known}) > 1 AND len({known}) = len(list_distinct({known}))"
    return f"(len({moved}) > 1 OR (len({moved}) = 1 AND {is_like_header}))"


def _as_matched(texts: Iterable[str], header: Header) -> str:
    """As `loose_key` has them, unless that would make two of the header's names one."""
    names = {name.casefold() for name in header.written}
    if len(set(map(loose_key, names))) < len(names):
        return _without(f'^[{SPACES}"]+|[{SPACES}"]+$', texts)
    return _without(f'^[{SPACES}"]*(_)|[{SPACES}_"-]', texts, kept=r"\1")


def _without(pattern: str, texts: Iterable[str], kept: str = "") -> str:
    """A list of the texts in lower case."""
    lowered = (f"lower(coalesce({text}, ''))" for text in texts)
    cut = (call("regexp_replace", text, literal(pattern), literal(kept), "'g'") for text in lowered)
    return f"[{', '.join(cut)}]"
