"""Campaigns: their terms, their file, and what a device does with one that was tampered with."""

import functools
import json
import operator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.crowd import Campaign
from hushstat.errors import InputError

FIXTURE = Path(__file__).parent / "fixtures" / "campaign-format-1.json"
AREA = ((39.8, 40.1), (116.2, 116.6))
MAP = {
    "measures": {"dust": (5, 500, "log"), "noise": (30, 110), "heat": (-20, 40)},
    "area": AREA,
    "cell": 2000,
    "every": "1h",
    "per": "week",
    "epsilon": 8,
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=6,
)


@given(st.decimals("0.01", "200", places=7), st.none() | st.integers(1, 10))
def test_all_reports_together_cost_no_more_than_epsilon(epsilon, reports):
    campaign = Campaign(labels=["a", "b"], epsilon=str(epsilon), max_reports=reports)
    assert campaign.epsilon == campaign.epsilon_per_report * campaign.max_reports
    assert Fraction(epsilon) * Fraction(999, 1000) < campaign.epsilon <= Fraction(epsilon)


def test_a_few_good_reports_are_preferred():
    assert Campaign(range=(0, 1), epsilon=4).max_reports == 1
    assert 3 <= Campaign(range=(0, 1), epsilon=20).max_reports <= 8
    assert Campaign(range=(0, 1), epsilon=100, tasks=["a", "b"], workers=50).max_reports <= 2


def test_the_notice_gives_the_total_and_what_stays_visible():
    notice = Campaign(range=(0, 1), epsilon_per_report=0.5, max_reports=6).notice
    assert "epsilon 3 in all" in notice
    assert "sees which tasks" in notice


def test_a_larger_crowd_is_forecast_to_do_better():
    campaign = Campaign(range=(0, 1), epsilon=2)
    small, large = campaign.forecast(100, 200), campaign.forecast(100, 20_000)
    assert large.error < small.error / 3 < small.constant_error / 3


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"range": None}, "either --range"),
        ({"labels": ["a", "b"]}, "either --range"),
        ({"range": (5, 2)}, "must rise"),
        ({"range": (float("nan"), 1)}, "must rise"),
        ({"range": (0, float("inf"))}, "must rise"),
        ({"range": (1, 2, 3)}, "two numbers"),
        ({"range": "01"}, "two numbers"),
        ({"log": True}, "above zero"),
        ({"epsilon": None}, "either --epsilon"),
        ({"epsilon_per_report": 1}, "either --epsilon"),
        ({"epsilon": None, "epsilon_per_report": 1}, "needs --max-reports"),
        ({"epsilon": float("nan")}, "(?i)epsilon"),
        ({"epsilon": 0}, "(?i)epsilon"),
        ({"epsilon": -1}, "(?i)epsilon"),
        ({"max_reports": 0}, "whole number"),
        ({"max_reports": 10_000}, "at least 0.001"),
        ({"mechanism": "gauss"}, "Choose from"),
        ({"range": None, "labels": ["a"]}, "two labels"),
        ({"range": None, "labels": ["a", "A"]}, "two labels"),
        ({"range": None, "labels": "ab"}, "must be a list"),
        ({"range": None, "labels": range(10**9)}, "at most 100,000"),
        ({"tasks": []}, "empty"),
        ({"area": AREA}, "needs both"),
        ({"area": ((116, 117), (39, 40)), "cell": 500}, "latitudes come first"),
        ({"area": ((39, 40), (117, 116)), "cell": 500}, "west to east"),
        ({"area": AREA, "cell": 1}, "Make --cell larger"),
        ({"area": AREA, "cell": float("nan")}, "in metres"),
        ({"area": AREA, "cell": 500, "tasks": ["a"]}, "either --area or --tasks"),
        ({"hide_location": True}, "list the --tasks"),
        ({"area": AREA, "cell": 500, "location_epsilon": 1}, "leave some for the value"),
        ({"every": "1.5h"}, "must look like"),
        ({"every": "0h"}, "whole number"),
        ({"per": "year"}, "day, week or month"),
        ({"range": None, "measures": {"a": (0, 1)}}, "For one, use --range"),
        ({"range": None, "measures": {"a": (0, 1), "Time": (0, 1)}}, "must differ"),
    ],
)
def test_bad_terms_are_refused(terms, cause):
    with pytest.raises(InputError, match=cause):
        Campaign(**{"range": (0, 1), "epsilon": 1} | terms)


def test_values_outside_the_range_land_on_its_ends():
    values = np.array([-np.inf, -5, 0, 1, 100, 1e4, 1e300, np.inf])
    campaign = Campaign(range=(1, 1e4), log=True, epsilon=1)
    top = len(campaign.channel.weights) - 1
    assert campaign.levels(values).tolist() == [0, 0, 0, 0, top // 2, top, top, top]


@pytest.mark.parametrize(
    "terms",
    [
        {"range": (-20, 120), "epsilon": 4},
        {"range": (1, 1e30), "log": True, "epsilon": 0.3, "mechanism": "laplace", "tasks": ["007", "北京"]},
        {"range": (-0.0, 1), "epsilon_per_report": 1000, "max_reports": 10**6},
        {"labels": list(range(256)), "epsilon_per_report": 20, "max_reports": 1},
        {"labels": list(range(5_000)), "epsilon": 2},
        {"labels": ["a", "b"], "epsilon": 6, "tasks": range(300), "hide_location": True},
        {"range": (0, 1), "epsilon": 900, "area": ((-1, 1), (179, -179)), "cell": 300},
        MAP,
    ],
)
def test_the_file_survives_a_language_whose_only_numbers_are_doubles(terms):
    def as_double(text):
        return int(float(text)) if float(text).is_integer() and abs(float(text)) < 1e21 else float(text)

    campaign = Campaign(**terms)
    document = json.loads(campaign.to_json(), parse_int=as_double, parse_float=as_double)
    assert Campaign.from_json(json.dumps(document)).fingerprint == campaign.fingerprint


def test_the_first_format_still_opens():
    campaign = Campaign.load(FIXTURE)
    assert (campaign.labels, campaign.max_reports, campaign.epsilon) == (("no", "yes"), 2, 3)
    assert campaign.to_json() == FIXTURE.read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": [[1000, 1], [1, 1000]]}, "not private"),
        ({"micro_epsilon_per_report": 1000, "epsilon": 0.002}, "not private"),
        ({"epsilon": 0.1}, "changed"),
        ({"max_reports": 200}, "changed"),
        ({"labels": ["yes", "no"]}, "changed"),
        ({"version": 3}, "Upgrade"),
    ],
)
def test_a_changed_file_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        Campaign.from_dict(json.loads(FIXTURE.read_text()) | change)


def test_the_notice_in_the_file_is_not_believed():
    document = json.loads(FIXTURE.read_text()) | {"notice": "Nothing is revealed."}
    assert "epsilon 3 in all" in Campaign.from_dict(document).notice


@pytest.mark.parametrize("field", json.loads(FIXTURE.read_text()))
@settings(max_examples=20)
@given(value=JSON_VALUES)
def test_any_field_of_any_type_gives_the_same_campaign_or_a_message(field, value):
    try:
        campaign = Campaign.from_dict(json.loads(FIXTURE.read_text()) | {field: value})
    except InputError:
        return
    assert campaign.fingerprint == Campaign.load(FIXTURE).fingerprint


@pytest.mark.parametrize("text", [b"", b"[]", b"\xff\xfe\x00", b"[" * 100_000, b"worker,task\n"], ids=len)
def test_other_files_are_not_campaigns(text):
    with pytest.raises(InputError, match="not a campaign"):
        Campaign.from_json(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_opens(encoding):
    saved = FIXTURE.read_text().replace("\n", "\r\n").encode(encoding)
    assert Campaign.from_json(saved).id == Campaign.load(FIXTURE).id


def test_a_campaign_that_needs_nothing_new_is_the_one_that_the_first_format_had():
    old = json.loads(FIXTURE.read_text())
    assert (
        Campaign(
            labels=["no", "yes"], epsilon=3, max_reports=2, name=old["name"], tasks=old["tasks"]
        ).to_dict()
        == old
    )


def test_a_map_hides_the_location_inside_its_epsilon():
    campaign = Campaign(**MAP)
    parts = campaign.value_epsilon * campaign.measures_per_report + Fraction(
        campaign.micro_location_epsilon, 10**6
    )
    assert (campaign.epsilon, parts * campaign.max_reports, campaign.to_dict()["version"]) == (8, 8, 2)
    assert "epsilon 416 in a year" in campaign.notice
    assert "somewhere in the area, and in which hour" in campaign.notice
    assert "not the location" in Campaign(**MAP, hide_location=False).notice


def changed(document, path, value):
    *parents, last = path
    functools.reduce(operator.getitem, parents, document)[last] = value
    return document


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("location", "cyclic", "high"), 10**9),
        (("location", "cyclic", "offsets"), [0, 0, 1]),
        (("location", "micro_epsilon"), 1),
        (("location", "micro_epsilon"), 7_000_000),  # which leaves the value less than its channel takes
        (("location", "micro_epsilon"), 8_000_000),
        (("measures_per_report",), 2),
    ],
)
def test_a_map_that_takes_more_than_it_says_is_refused(path, value):
    with pytest.raises(InputError, match="not private"):
        Campaign.from_dict(changed(Campaign(**MAP).to_dict(), path, value))


@pytest.mark.parametrize(
    "path",
    [
        *[
            (field,)
            for field in ("measures", "measures_per_report", "grid", "every_seconds", "per", "cyclic")
        ],
        *[("grid", field) for field in ("south", "east", "rows")],
        *[("measures", 0, field) for field in ("name", "range")],
        *[("location", "cyclic", field) for field in ("size", "offsets", "high", "low")],
        ("location",),
        ("location", "micro_epsilon"),
    ],
    ids=str,
)
@settings(max_examples=15)
@given(value=JSON_VALUES)
def test_any_field_of_a_map_of_any_type_gives_the_same_campaign_or_a_message(path, value):
    original = Campaign(**MAP)
    with suppress(InputError):
        assert (
            Campaign.from_dict(changed(original.to_dict(), path, value)).fingerprint == original.fingerprint
        )
