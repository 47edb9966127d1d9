"""A release as a page to hand on, as parts for larger pages, and as a notebook shows it.

All of them hold released figures only.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from hushstat.pages.numbers import number, without_exponents
from hushstat.pages.page import Html, Part, aside, facts, joined, page, section, table, warning
from hushstat.pages.protection import belief_in_percent, verdict
from hushstat.pages.result_charts import figure_chart
from hushstat.pages.result_tables import figure_table
from hushstat.result_table import ResultTable, title_of

Entries = Mapping[str, Any]  # of the receipt
Lines = Sequence[tuple[str, str]]  # the receipt in words

_MOST_CHARTS = 12
_MOST_TITLED = 3
_ROWS_IN_A_NOTEBOOK = 20


def release_page(result: ResultTable, receipt: Entries, lines: Lines, title: str | None = None) -> Html:
    return page(
        title or default_title(result),
        scope(receipt),
        protection(receipt),
        *notes(lines),
        figures(result),
        section("How this was made", receipt_facts(lines, receipt)),
    )


def release_summary(result: ResultTable, lines: Lines) -> Html:
    receipt = table({"Receipt": [heading for heading, _ in lines], "": [text for _, text in lines]})
    # Notebooks set all cells to the right, and drop a page's own styles.
    left = receipt.markup.replace('<td class="text">', '<td style="text-align: left">')
    return joined(figure_table(result, _ROWS_IN_A_NOTEBOOK), *_legend(result), Html(left))


def default_title(result: ResultTable) -> str:
    """Such as "Number of people and mean amount, by city and year"."""
    titles = [  # an alias stands alone here, without its meaning in brackets
        alias if figure.title.startswith(f"{(alias := title_of(figure.name))} (") else figure.title
        for figure in result.figures
    ]
    if len(titles) > _MOST_TITLED:
        titles[_MOST_TITLED - 1 :] = [f"{len(titles) - _MOST_TITLED + 1} more figures"]
    what = _listed([*titles[:1], *map(_in_a_sentence, titles[1:])]) or "Groups"
    return (
        f"{what}, by {_listed([_in_a_sentence(key.title) for key in result.keys])}" if result.keys else what
    )


def scope(receipt: Entries) -> Part:
    """Which rows the figures are about, so that a part never passes for the whole."""
    if "filter" not in receipt:
        return aside("This release does not record whether it covers all of the data or only a part.")
    periods = [one["period"] for one in receipt.get("periods") or [receipt] if one.get("period")]
    limits = [f"the period {' to '.join(dict.fromkeys((periods[0], periods[-1])))}"] if periods else []
    limits += [f"the rows where {receipt['filter']}"] if receipt["filter"] else []
    return warning(f"Only part of the data is covered: {', and in it '.join(limits)}.") if limits else None


def protection(receipt: Entries) -> str:
    """Of the page as a whole: one person can be in each of its periods."""
    releases = receipt.get("periods") or [receipt]
    epsilon = sum(one.get("alone", one)["epsilon"] for one in releases)
    together = f" for its {len(releases):,} periods together" if len(releases) > 1 else ""
    return (
        "These figures carry random noise that protects the people in the data. The protection is "
        f"{verdict(epsilon)} (epsilon {number(epsilon)}{together}): from this release alone, someone who is "
        f"50% sure that a person is in the data could become {belief_in_percent(0.5, epsilon)} sure."
    )


def notes(lines: Lines) -> list[Part]:
    """What the receipt warns of."""
    return [warning(text) for heading, text in lines if heading == "Note"]


def figures(result: ResultTable) -> Html:
    """The charts and the table of one result, with what a reader needs to know to read them."""
    if not len(result):
        return joined("There are no rows to show.")
    charts = [figure_chart(result, figure) for figure in result.figures[:_MOST_CHARTS]]
    has_more = any(charts) and len(result.figures) > _MOST_CHARTS
    more = (
        aside(f"Only the first {_MOST_CHARTS} statistics are drawn. The table has them all.")
        if has_more
        else None
    )
    return joined(*charts, more, figure_table(result), *_legend(result))


def receipt_facts(lines: Lines, receipt: Entries | None = None) -> Html:
    """Given the `receipt`, a release is named by its number and day rather than by its columns' codes."""
    merged: dict[str, list[str]] = {}
    for heading, text in lines:
        if heading not in ("Note", "Advice"):  # notes stand at the top, and advice is for whoever asked
            merged.setdefault(heading, []).append(without_exponents(text))
    if receipt and "created" in receipt:
        merged["Release"] = [f"number {receipt['id']}, made on {receipt['created'][:10]}"]
    return facts({heading: "; ".join(texts) for heading, texts in merged.items()})


def _legend(result: ResultTable) -> list[Part]:
    noisy = len({row for rows in result.too_noisy.values() for row in rows.tolist()})
    marks = (
        f'In {noisy:,} of {len(result):,} rows a figure is marked "too noisy". The noise could be '
        "most of it, as when few people stand behind it. Go by its interval, and not by the figure."
    )
    intervals = {
        f"A {figure.interval_title} holds the figure that the data would give without noise, "
        f"about {figure.confidence * 100:g} times in 100."
        for figure in result.figures
        if figure.low
    }
    return [*map(aside, sorted(intervals)), aside(marks) if noisy else None]


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _in_a_sentence(title: str) -> str:
    """Without its capital, unless it is an abbreviation."""
    return title if title[1:2].isupper() else title[:1].lower() + title[1:]
