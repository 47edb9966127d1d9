"""A release as a page and in a notebook."""

import re
from dataclasses import replace
from datetime import date, timedelta
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from hushstat.pages.numbers import number, without_exponents
from hushstat.pages.release import release_page, release_summary
from hushstat.result_table import Field, ResultTable, Role
from tests.measure.publishing import shoppers

HOSTILE = '<script>alert("x")</script><img src=x>'
RECEIPT = [("Cost", "epsilon 1"), ("Limits", "first"), ("Limits", "second"), ("Note", "Too few people.")]


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)

    def says(self, words):
        return any(words in text for text in self.texts)


def result(keys, values, title="Mean x", noisy=(), is_total=False):
    values = np.array(values, float)
    fields = [
        *(Field(name, Role.KEY, name) for name in keys),
        Field("x", Role.FIGURE, title, "a", "b", is_total),
    ]
    columns = {name: list(cells) for name, cells in keys.items()} | {
        "x": values,
        "a": values - 1,
        "b": values + 1,
    }
    return ResultTable(columns, tuple(fields), {"x": np.array(noisy, int)})


def page_of(table, **receipt):
    return Parsed(release_page(table, {"epsilon": 1, "filter": None} | receipt, RECEIPT).markup)


def test_the_command_writes_a_page_with_charts_figures_and_the_receipt(tmp_path):
    shoppers(3000).to_csv(source := tmp_path / "shop.csv", index=False)
    asked = ["publish", str(source), "--person=person", "--by=group", "--people", "--median=value"]
    done = CliRunner().invoke(app, [*asked, f"--report={tmp_path}/a.html"], catch_exceptions=False)
    again = ["release", "show", "1", f"--report={tmp_path}/b.html", "--title=Our shoppers"]
    CliRunner().invoke(app, again, catch_exceptions=False)
    for name, title in (
        ("a.html", "Number of people and median value, by group"),
        ("b.html", "Our shoppers"),
    ):
        page = Parsed((tmp_path / name).read_text("utf-8"))
        assert page.tags.count("figure") == 2
        assert page.tags.count("tr") == len(done.stdout.splitlines()) == 5
        assert f"{int(done.stdout.splitlines()[1].split(',')[1]):,}" in page.texts
        assert {title, "Protects", "Median value", "95% interval"} <= set(page.texts)
        assert not page.says("_high") and not page.attributes & {"src", "href"}


def test_a_filter_and_a_confidence_reach_the_page(tmp_path):
    shop = hs.protect(shoppers(), "person", name="shop")
    shop.sql("SELECT COUNT(*) FROM shop WHERE value > 20", confidence=0.9).report(tmp_path / "a.html")
    page = Parsed((tmp_path / "a.html").read_text("utf-8"))
    assert page.says("is covered: the rows where value > 20") and "90% interval" in page.texts


def test_a_page_that_cannot_be_written_costs_nothing(tmp_path, ledger_path):
    shoppers().to_csv(source := tmp_path / "shop.csv", index=False)
    asked = ["publish", str(source), "--person=person", "--count", f"--report={tmp_path}/none/a.html"]
    with pytest.raises(hs.InputError, match="folder does not exist"):
        CliRunner().invoke(app, asked, catch_exceptions=False)
    assert not ledger_path.exists()


@pytest.mark.parametrize("first", ["abc", [2022, 2023, 2024], ["< 0", "[0, 1)", ">= 1"]])
def test_users_text_stays_text(first):
    table = result({"k": first, HOSTILE: [HOSTILE] * 3}, [5, 6, 7], HOSTILE, is_total=True)
    lines = [("Note", HOSTILE), ("Release", HOSTILE)]
    for html in (
        release_page(table, {"epsilon": 1, "filter": HOSTILE}, lines),
        release_summary(table, lines),
    ):
        page = Parsed(html.markup)
        assert not {"script", "img"} & set(page.tags)
        assert HOSTILE in page.texts


def test_the_page_says_what_it_covers_and_how_well_it_protects():
    table = result({}, [5])
    assert page_of(table, filter="year = 2024").says("the rows where year = 2024")
    assert not page_of(table).says("part") and page_of(table).says("is strong (epsilon 1)")
    assert page_of(table, epsilon=20).says("very weak") and page_of(table, epsilon=20).says("over 99.9% sure")


def test_which_rows_are_drawn_does_not_depend_on_their_figures():
    page = page_of(result({"k": [f"k{i}" for i in range(2000)]}, np.arange(2000)))
    assert page.tags.count("circle") == 60 and (page.texts.count("k0"), page.texts.count("k60")) == (2, 1)
    assert page.says("60 of the 2,000 rows") and page.says("first 1,000 of 2,000 rows")


def test_a_histogram_is_whole_and_keeps_a_gap_for_an_absent_bin():
    bins = [f"[{i}, {i + 1})" for i in range(100) if i != 50]
    markup = release_page(result({"age": bins}, range(10, 109), is_total=True), {"epsilon": 1}, []).markup
    lefts = np.array(re.findall(r'<rect x="([\d.]+)%', markup), float)
    assert np.rint(np.diff(lefts)).tolist() == [1] * 49 + [2] + [1] * 48
    assert "49 to under 50" in Parsed(markup).texts


def test_time_gets_a_line_for_each_value_of_a_second_key_which_breaks_where_a_day_is_absent():
    days = [date(2024, 1, 1) + timedelta(i) for i in range(9)]
    keys = {"city": ["Hull"] * 9 + ["York"] * 8, "day": days + days[:4] + days[5:]}
    markup = release_page(result(keys, range(17)), {"epsilon": 1}, []).markup
    lines = re.findall(r'points="([^"]*)"[^>]*stroke="(#\w+)"', markup)
    assert [len(points.split()) for points, _ in lines] == [9, 4, 4]
    assert lines[0][1] != lines[1][1] == lines[2][1]


def test_rows_that_share_their_keys_are_not_joined_by_a_line():
    page = page_of(result({"year": [2022, 2023, 2024] * 2}, range(6)))
    assert "polyline" not in page.tags and page.tags.count("circle") == 6


def test_an_interval_is_named_by_its_own_confidence():
    table = result({"k": "ab"}, [5, 6])
    page = page_of(replace(table, fields=tuple(replace(one, confidence=0.8) for one in table.fields)))
    assert "80% interval" in page.texts and page.says("80 times in 100") and not page.says("95% int")


def test_keys_are_whole_and_noisy_figures_and_notes_are_flagged():
    page = page_of(result({"k": [None, 0.12341, 0.12344]}, [0.5, np.nan, 1e7], noisy=[0]))
    assert page.says("In 1 of 3 rows") and page.texts.count("too noisy") == 2  # in the chart and the table
    assert {"Too few people.", "(missing)", "0.12341", "0.12344", "unknown", "first; second"} <= set(
        page.texts
    )
    assert "9,999,999.0 to 10,000,001.0" in page.texts


@pytest.mark.parametrize(
    ("value", "text"),
    [(1e7, "10,000,000"), (6.999999, "7"), (1e-8, "0.00000001"), (-0.0, "0"), (0.12345678, "0.1235")],
)
def test_numbers_are_plain(value, text):
    assert number(value) == text


def test_a_receipt_has_no_exponents_but_keeps_its_names():
    assert (
        without_exponents("over 1.5e+07 of a1e+5, delta 1e-8") == "over 15,000,000 of a1e+5, delta 0.00000001"
    )


@pytest.mark.parametrize("table", [result({"k": []}, []), result({"k": "ab"}, [np.nan] * 2), result({}, [1])])
def test_nothing_to_chart_still_gives_a_page(table):
    page = page_of(table)
    assert "svg" not in page.tags
    assert "epsilon 1" in page.texts


KEYS = st.sampled_from(
    [None, "", "2024-01", "2024-02", "2024-13", "2024-03-01", "< 0", "[0, 5)", "[7, 9)", ">= 9"]
)


@given(st.lists(st.tuples(KEYS | st.integers(2020, 2024), KEYS, st.floats()), max_size=12), st.booleans())
def test_any_keys_and_figures_give_a_page(rows, is_total):
    first, second, values = ([row[i] for row in rows] for i in range(3))
    table = result({"k": first, "j": second}, values, is_total=is_total)
    assert page_of(table).tags.count("tr") == len(rows) + bool(rows)


def test_a_notebook_gets_a_short_table_and_the_receipt_without_page_styles():
    release = hs.protect(shoppers(), "person").group_by("group").agg(hs.count()).publish(groups=range(50))
    shown = Parsed(release._repr_html_())
    assert not {"html", "style"} & set(shown.tags)
    assert {"95% interval", "These are the first 20 of 50 rows."} <= set(shown.texts) and shown.says(
        "epsilon 1"
    )
