"""Pages and charts keep any text as text, and draw any figures."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hushstat.pages import charts, page, plots
from hushstat.pages.numbers import column_writer

FIGURES = st.lists(st.none() | st.floats(), max_size=5)


def tags(text):
    svg = charts.bar_chart([text], [1], title=text, value_label=text)
    parts = page.warning(text), page.bullets([text]), page.facts({text: text})
    whole = page.page(
        text, text, page.section(text, *parts, page.table({text: [text]}), page.chart(svg, text))
    )
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, attributes))
    parser.feed(whole.markup.encode().decode())
    return found


def test_markup_in_any_text_adds_no_tag_or_attribute():
    assert tags("</title>\"'><script>\ud800\0&<!--") == tags("only plain words")


def test_a_long_table_says_what_it_leaves_out():
    markup = page.table({"year": np.arange(2020, 2030), "mean": np.full(10, np.nan)}, most_rows=3).markup
    assert "2022" in markup and "2023" not in markup and "nan" not in markup
    assert "first 3 of 10 rows" in markup


@given(FIGURES, st.booleans())
def test_any_figures_give_well_formed_charts(values, log):
    names = list(range(len(values)))
    lines = [plots.Series("a", values, values[::-1], low=values, high=values[::-1])]
    plot = plots.line_plot(lines, log_x=log, log_y=log)
    rows = [charts.Row("a", value, (other, value)) for value, other in zip(values, values[::-1], strict=True)]
    drawn = [
        charts.bar_chart(names, values),
        charts.row_chart(rows, bars=log),
        plot.html(),
        plots.picture([plot]),
    ]
    for markup in drawn:
        assert ElementTree.fromstring(f"<div>{markup}</div>").find(".//{*}svg") is not None
        assert "nan" not in markup and "inf" not in markup


def test_a_figure_at_its_bound_keeps_its_decimals_beside_a_wide_interval():
    assert column_writer([(12.5, 12.5, 12.5), (6.125, 0, 12.5)])(12.5) == "12.5"
    assert column_writer([(0, 0, 0), (6.125, 0, 12.5)])(6.125) == "6"
