"""Ids that stand for nobody, or for several people."""

from collections.abc import Collection, Iterator

from hushstat.compile.faults import CELL_ERRORS, Fault
from hushstat.compile.parsing import as_number, as_text, as_timestamp
from hushstat.compile.spaces import trimmed
from hushstat.dialects import DUCKDB, Dialect
from hushstat.dialects.words import all_of, between, call, case, is_null
from hushstat.kinds import Kind
from hushstat.sources.ids import EXACT_IN_A_DOUBLE, TOO_PRECISE, WERE_ROUNDED, unfit_id
from hushstat.sources.table import TOTAL_WORDS, OpenTable

# In exact letter case, since Nan and Na are names.
_MISSING: tuple[str, ...] = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
_MISSING += ("NaT", "(null)", "(blank)", "(Blank)", "(empty)", ".", "-", "--", "?")
_TOTALS = (*sorted(TOTAL_WORDS), "All")  # pandas calls its margins so
NO_IDS = ("", *_MISSING, *CELL_ERRORS, *_TOTALS)


def id_faults(table: OpenTable, name: str, dialect: Dialect, left_out: Collection[str]) -> Iterator[Fault]:
    """`left_out` are the missing ids that the query drops."""
    kind, column = table.columns[name], dialect.quoted(name)

    if kind is Kind.BOOLEAN:
        raise unfit_id(name, table.label, kind)

    def explain(value: str) -> str:
        if value in _TOTALS:
            return f"holds {value!r}, which looks like a row of totals. Remove that row."
        spelled = f" (written {value!r})" if value else ""
        test = f"<> '{value}'" if value else "IS NOT NULL"
        return (
            f"has missing ids{spelled}. Every row must belong to someone: fill them in, or leave those rows "
            f"out with the filter {name if name.isidentifier() else DUCKDB.quoted(name)} {test}."
        )

    if kind is Kind.TEXT:
        no_ids = [text for text in NO_IDS if text not in left_out]
        text = call("coalesce", trimmed(column, dialect), "''")
        is_no_id = dialect.among_if_reached(text, no_ids) if no_ids else "FALSE"
        # Most ids begin or end with a digit, and none of those words does.
        plain = [
            (between(end, "'0'", top), "FALSE")
            for end, top in ((column, "':'"), (dialect.last(column), "'9'"))
        ]
        yield Fault(name, case(*plain, default=is_no_id), explain)
    elif not left_out and not (kind is Kind.INTEGER and name in table.never_null):
        read = as_number if kind is Kind.NUMBER else as_text
        value = column if kind is Kind.INTEGER else read(column, kind, table.options, dialect)
        yield Fault(name, is_null(value), explain)
    if kind is Kind.NUMBER:
        digits = dialect.cast(column, Kind.TEXT)
        too_precise = all_of(*(dialect.matches(digits, p) for p in ("-?[0-9.]{17,}[1-9]0*", ".*[.].*")))
        yield Fault(name, too_precise, lambda _: TOO_PRECISE)
    if kind is Kind.TIMESTAMP:
        moment = as_timestamp(column, kind, table.options, dialect)
        yield Fault(
            name,
            f"({dialect.cast(dialect.timestamp_text(moment), kind)} <> {moment})",
            lambda _: "holds fractions of a second, which an id does not keep. Convert the ids to text.",
        )


def rounded_fault(name: str, dialect: Dialect) -> Fault:
    """Text ids that have passed through a float, as they do in a spreadsheet or in pandas."""
    column = dialect.quoted(name)
    text = trimmed(column, dialect)
    is_long = f"(length({text}) > 18 OR {text} >= '{EXACT_IN_A_DOUBLE}')"
    found = case(
        (dialect.matches(text, "-?[0-9]{16,}[.,]0"), is_long),
        default=dialect.matches(text, "-?[0-9](?:[.,][0-9]+[eE][+]?[0-9]+|[eE][+][1-9][0-9])"),
    )
    return Fault(name, found, lambda value: f"holds long ids, such as {value!r}, {WERE_ROUNDED}")
