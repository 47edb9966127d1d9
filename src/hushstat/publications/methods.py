"""The methods note: how a report was made, for a statistician who has only its files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hushstat.pages.numbers import number
from hushstat.releases.receipt import REHEARSAL

if TYPE_CHECKING:
    from hushstat.publications.report import Report

_GUARANTEE = """\
All the tables together are differentially private. Adding or removing one person, with all their rows,
changes the chance of any report by a factor of at most exp(epsilon), apart from a chance of delta.
Choosing the groups and tuning the limits are paid for from the same epsilon."""

_MEASURING = """\
A measurement holds entries for every cell of a table. Each person has a weight of 1 in all, which is
shared among their cells, among the clipping levels around their size and among the knots around their
values. A count or a sum is the sum of the entries, each times its level and its knot. Every entry got
independent noise with a mean of zero. The measured tables were chosen to make the published ones as
exact as possible, and may have more keys than those."""

_ESTIMATING = """\
1. The entries of each published table were estimated from all the measured tables, by weighted least
   squares.
2. {estimator}
3. Counts and sums were made to agree. The grand total was settled first, and then each finer table as
   the nearest one that has the margins settled before it and no negative count. Rounding keeps those
   margins.
4. A mean is its sum divided by the number of rows that have the value.

Tables agree in this way if they read the same rows. Numbers of people are measured for each table apart
where a person can have several rows. They are made to agree only between tables in which they already
do within the noise. Quantiles are measured for each table apart.

The row "(other)" holds everyone whose group was neither listed nor selected. Where the measurements
show nobody there, the figures take it to be empty and it is left out.

Each {confidence} interval is for its own figure. It comes from steps 1 and 2, does not assume that
"(other)" is empty, and is stretched to hold the published figure. It covers the privacy noise, and not
any sampling error."""

_ESTIMATORS = {
    "direct": "Each group's figure was taken from its own entries alone.",
    "shrinkage": "Entries that noise hides were estimated from the table's other groups (empirical Bayes).",
}


def methods_note(report: "Report") -> str:
    receipt = report.receipt
    lines = [(h, text) for h, text in receipt.lines() if h not in ("Measured", "Estimate", "Advice")]
    tables = [
        (f"{name}.csv", report.title_of(name), f"{len(release):,}", release.receipt["filter"] or "all")
        for name, release in report.items()
    ]
    parts = [
        f"# Methods: {_text(report.title)}",
        *([f"**{REHEARSAL}**"] if report.is_rehearsal else []),
        "## The guarantee",
        *([] if report.is_rehearsal else [_GUARANTEE]),
        "\n".join(f"- {heading}: {_text(text)}" for heading, text in lines),
        "## The tables",
        _table(("File", "Title", "Rows", "Rows of the source"), tables),
        "## What was measured",
        _MEASURING,
        *(part for one in receipt.get("periods") or [receipt] for part in _measurements(one)),
        "## From measurements to figures",
        _ESTIMATING.format(
            estimator=_ESTIMATORS[receipt["estimator"]], confidence=f"{receipt['confidence'] * 100:g}%"
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _measurements(receipt: Mapping[str, Any]) -> Iterator[str]:
    when = f", {receipt['period']}" if "period" in receipt else ""
    for one in receipt["measurements"]:
        yield f"### {_text(one['of'])}{when}"
        yield _text(f"Measured {one['words']}." if "tables" in one else f"{one['words'].capitalize()}.")
        if tables := one.get("tables"):
            cost = "epsilon" if "epsilon" in tables[0] else "rho"
            rows = [
                (
                    ", ".join(table["by"]) or "no key",
                    number(table[cost], 3),
                    number(table["noise_deviation"], 3),
                )
                for table in tables
            ]
            yield _table(("Measured by", cost.capitalize(), "Standard deviation of an entry"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    """On one line, with nothing that Markdown would take for a link, markup or a table's edge."""
    return re.sub(r"[\\`*\[\]<>|&#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
