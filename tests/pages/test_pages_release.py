"""A release as a page and in a notebook."""

from html.parser import HTMLParser

import numpy as np
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from hushstat.pages.release import release_page, release_summary
from hushstat.releases.migrations import table_of_format_1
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


def columns(keys, values, name="mean_x", marks=None):
    values = np.array(values, float)
    figures = {name: values, f"{name}_low": values - 1, f"{name}_high": values + 1}
    return table_of_format_1({"key": list(keys), **figures, "too_noisy": marks or [""] * len(values)})


def test_the_command_writes_a_page_with_charts_figures_and_the_receipt(tmp_path):
    shoppers(3000).to_csv(source := tmp_path / "shop.csv", index=False)
    asked = ["publish", str(source), "--person=person", "--by=group", "--people", "--median=value"]
    done = CliRunner().invoke(app, [*asked, f"--report={tmp_path}/a.html"], catch_exceptions=False)
    CliRunner().invoke(app, ["release", "show", "1", f"--report={tmp_path}/b.html"], catch_exceptions=False)
    for name in ("a.html", "b.html"):
        page = Parsed((tmp_path / name).read_text())
        assert page.tags.count("svg") == 2
        assert page.tags.count("tr") == len(done.stdout.splitlines()) == 5
        assert done.stdout.splitlines()[1].split(",")[1] in page.texts
        assert {"Receipt", "Protects", "median_value_high"} <= set(page.texts)
        assert not page.attributes & {"src", "href"}


def test_a_page_that_cannot_be_written_costs_nothing(tmp_path, ledger_path):
    shoppers().to_csv(source := tmp_path / "shop.csv", index=False)
    asked = ["publish", str(source), "--person=person", "--count", f"--report={tmp_path}/none/a.html"]
    with pytest.raises(hs.InputError, match="folder does not exist"):
        CliRunner().invoke(app, asked, catch_exceptions=False)
    assert not ledger_path.exists()


def test_users_text_stays_text():
    table, receipt = columns([HOSTILE], [5], name=HOSTILE), [("Note", HOSTILE), ("Release", HOSTILE)]
    for html in (release_page(HOSTILE, table, receipt), release_summary(table, receipt)):
        page = Parsed(html.markup)
        assert not {"script", "img"} & set(page.tags)
        assert HOSTILE in page.texts


def test_many_groups_chart_the_most_precise_and_say_so():
    page = Parsed(release_page("q", columns(range(2000), np.arange(2000)), RECEIPT).markup)
    assert page.tags.count("circle") == 30
    assert {"The 30 most precise of 2,000 rows.", "1,000 more rows are not shown.", "1999"} <= set(page.texts)
    assert "too_noisy" not in page.texts


def test_noisy_figures_and_notes_are_flagged():
    table = columns([None, 2024.5], [0.5, np.nan], marks=["mean_x", ""])
    texts = Parsed(release_page("q", table, RECEIPT).markup).texts
    assert any(text.startswith("In 1 of 2 rows") for text in texts)
    assert {"Too few people.", "(missing)", "2024.5", "first; second"} <= set(texts)


@pytest.mark.parametrize(
    "table", [columns([], []), columns("a", [np.nan]), table_of_format_1({"value": np.ones(3)})]
)
def test_nothing_to_chart_still_gives_a_page(table):
    page = Parsed(release_page("q", table, RECEIPT).markup)
    assert "svg" not in page.tags
    assert "epsilon 1" in page.texts


def test_a_notebook_gets_a_short_table_and_the_receipt_without_page_styles():
    release = hs.protect(shoppers(), "person").group_by("group").agg(hs.count()).publish(groups=range(50))
    shown = Parsed(release._repr_html_())
    assert not {"html", "style"} & set(shown.tags)
    assert {"count_low", "30 more rows are not shown.", "epsilon 1"} <= set(shown.texts)
