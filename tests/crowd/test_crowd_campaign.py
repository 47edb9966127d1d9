"""Campaigns: their terms, their file, and what a device does with one that was tampered with."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.crowd import Campaign
from hushstat.errors import InputError

FIXTURE = Path(__file__).parent / "fixtures" / "campaign-format-1.json"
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
        ({"range": None, "labels": range(10**9)}, "at most 256"),
        ({"tasks": []}, "empty"),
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
        ({"version": 2}, "Upgrade"),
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
