"""A release knows what its columns are for, whatever they are called and however it was stored."""

from pathlib import Path

import hushstat as hs
from hushstat.pages.release import default_title
from hushstat.releases.result import from_bytes
from tests.measure.publishing import shoppers

# The keys are named like a figure with its interval, and like the marks. Group 9 is empty.
SQL = """SELECT "group" AS k, "group" AS k_low, "group" AS k_high, "group" AS too_noisy,
    COUNT(*) AS "all rows",
    AVG(value), 2 * COUNT(*) AS twice FROM shop GROUP BY "group" ORDER BY k DESC"""
OPTIONS = {"epsilon": 1, "groups": [0, 1, 9], "bounds": {"value": (0, 100)}, "max_rows": 7}
ROLES = [
    *((name, "key", None) for name in ("k", "k_low", "k_high", "too_noisy")),
    *((name, "figure", f"{name}_low") for name in ("all rows", "mean_value", "twice")),
    ("too_noisy_", "marks", None),
]


def roles(table):
    return [(field.name, field.role, field.low) for field in table.fields]


def test_roles_titles_and_marks_come_from_the_question_and_are_stored():
    fresh = hs.protect(shoppers(20_000), "person", name="shop").sql(SQL, **OPTIONS)
    for table in (fresh.table, hs.release(fresh.receipt["id"]).table):
        assert roles(table) == ROLES
        assert [(figure.title, figure.is_total) for figure in table.figures] == [
            ("All rows (number of rows)", True),
            ("Mean value", False),
            ("Twice", False),
        ]
        assert set(table.too_noisy["mean_value"]) <= {0}  # the empty group, and never a large one
        assert table.too_noisy["twice"].tolist() == table.too_noisy["all rows"].tolist()


def test_the_roles_of_a_result_of_format_1_are_recovered():
    _, table = from_bytes((Path(__file__).parent / "fixtures/awkward-names-format-1.bin").read_bytes())
    assert roles(table) == ROLES
    assert table.columns["too_noisy_"] == ["all rows mean_value", "", ""]
    assert [table.too_noisy[name].tolist() for name in ("all rows", "mean_value")] == [[0], [0]]


def test_a_title_leaves_out_an_alias_that_adds_nothing():
    shop = hs.protect(shoppers(2_000), "person")
    release = shop.agg(hs.share("value > 5"), n=hs.count(), value=hs.mean("value")).publish()
    titles = ["Share of rows where value > 5", "Number of rows", "Mean value"]
    assert [figure.title for figure in release.table.figures] == titles
    assert default_title(shop.agg(visits=hs.count()).publish().table) == "Visits"


def test_a_printed_release_shows_its_first_rows_and_its_receipt():
    question = hs.protect({"k": list(range(30))}, one_row_per_person=True).group_by("k").agg(hs.count())
    assert "publish" in repr(question)
    lines = str(question.publish(groups=list(range(30)))).splitlines()
    assert [line.split()[0] for line in lines[2:22]] == list(map(str, range(20)))
    assert "10 more rows" in lines[22] and lines[23].startswith("Release:")
