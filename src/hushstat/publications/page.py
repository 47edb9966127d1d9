"""A whole report as one page."""

from typing import TYPE_CHECKING

from hushstat.pages.page import Html, Part, aside, page, section, warning
from hushstat.pages.release import figures, notes, protection, receipt_facts, scope
from hushstat.query.keys import REMAINDER_LABEL
from hushstat.releases.receipt import REHEARSAL

if TYPE_CHECKING:
    from hushstat.publications.report import Report


def report_page(report: "Report") -> Html:
    receipt, lines, title = report.receipt, report.receipt.lines(), report.title
    return page(
        f"Rehearsal, not for publication: {title}" if report.is_rehearsal else title,
        warning(REHEARSAL) if report.is_rehearsal else protection(receipt),
        *notes(lines),
        *(section(report.title_of(name), *_table(report, name)) for name in report),
        section("How this was made", receipt_facts(lines, receipt)),
    )


def _table(report: "Report", name: str) -> list[Part]:
    table = report.results[name]
    has_remainder = any(REMAINDER_LABEL in table.columns[key.name] for key in table.keys)
    remainder = f"{REMAINDER_LABEL} holds everyone whose group is too small to be named, or is not listed."
    return [scope(report[name].receipt), figures(table), aside(remainder) if has_remainder else None]
