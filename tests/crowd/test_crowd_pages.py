"""Pages and charts keep any text as text, and draw any figures."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hushstat.pages import charts, page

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
    assert tags("</title>\"'><script>\ud800\0&<!--") == tags("plain")


def test_a_long_table_says_what_it_leaves_out():
    markup = page.table({"year": np.arange(2020, 2030), "mean": np.full(10, np.nan)}, most_rows=3).markup
    assert "2022" in markup and "2023" not in markup and "nan" not in markup
    assert "7 more rows" in markup


@given(FIGURES, st.booleans())
def test_any_figures_give_well_formed_charts(values, log):
    names = list(range(len(values)))
    drawn = [
        charts.bar_chart(names, values, values[::-1], values),
        charts.error_bar_chart(names, values, values[::-1], values),
        charts.line_chart([charts.Series("a", values, values[::-1])], log_x=log, log_y=log),
    ]
    svg = charts.stacked(drawn)
    assert len(ElementTree.fromstring(svg).findall(".//{*}svg")) == 3
    assert "nan" not in svg and "inf" not in svg
