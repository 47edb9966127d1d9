"""Devices on maps and in campaigns that renew: what they send, when, and what they never show."""

from collections import Counter
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from hushstat.crowd import Campaign, Device, clock, randomize
from hushstat.crowd.grid import Grid
from hushstat.errors import BudgetExhausted, InputError

MONDAY = datetime(2024, 3, 4, tzinfo=UTC)
AREA = ((50.0, 50.09), (8.0, 8.14))  # 10 by 10 cells of a kilometre


def lasting(reports=3, each=1, per="week", **terms):
    return Campaign(range=(0, 100), epsilon_per_report=each, max_reports=reports, per=per, **terms)


def city(reports=3, **terms):
    return Campaign(
        range=(0, 100), epsilon_per_report=3, max_reports=reports, area=AREA, cell=1000, every="1h", **terms
    )


def day_of_readings(day, workers=2_000):
    return pd.DataFrame(
        {"worker": range(workers), "task": "a", "time": MONDAY + timedelta(day), "value": day}
    )


def test_daily_runs_are_spread_over_the_week_and_renew():
    """Each day's count is binomial. False alarms: 14 times the chance of 6 standard deviations, 3e-8."""
    days = [randomize(lasting(), day_of_readings(day)).to_pandas() for day in range(14)]
    assert all(abs(len(sent) - 2_000 * 3 / 7) < 6 * 22.2 for sent in days)
    for week in (days[:7], days[7:]):
        assert set(pd.concat(week)["worker"].value_counts()) == {3}
    assert days[0]["round"].unique().tolist() == ["2024-03-04"]
    assert randomize(lasting(), day_of_readings(13)).to_pandas().equals(days[13])


def test_devices_with_one_name_take_different_turns(tmp_path):
    """False alarms: below 1e-12."""
    firsts = set()
    for number in range(20):
        device = Device(lasting(1), state=tmp_path / f"{number}.sqlite")
        firsts.add(next(d for d in range(7) if device.randomize({"a": 1}, time=MONDAY + timedelta(d))))
    assert len(firsts) > 1


def test_a_run_with_nothing_to_send_says_so():
    for day in range(3):
        assert len(randomize(lasting(), day_of_readings(day, 5), pace=False)) == 5
    with pytest.raises(BudgetExhausted, match="renews each week"):
        randomize(lasting(), day_of_readings(3, 5), pace=False)


def test_the_period_follows_the_devices_clock_unless_the_round_is_a_date(monkeypatch):
    device = Device(lasting(1, 4, "day"), max_epsilon=4)
    for day in range(3):
        monkeypatch.setattr(clock, "now", lambda day=day: (MONDAY + timedelta(day)).timestamp())
        first = device.report("a", 1, round=f"visit {day}")
        assert device.randomize({"b": 1}) == {}
    monkeypatch.setattr(clock, "now", lambda: (MONDAY + timedelta(9)).timestamp())
    assert device.report("a", 1, round="visit 2") == first
    assert device.randomize({"a": 1}, round="2024-03-05") == {}
    assert device.spent == 12


def test_the_cap_covers_every_campaigns_current_period():
    daily, weekly = Device(lasting(1, 4, "day"), pace=False), Device(lasting(1, 4), pace=False)
    for day in range(7):
        daily.report("a", 1, time=MONDAY + timedelta(day))
    weekly.report("a", 1, time=MONDAY)
    third = Device(lasting(1, 4, "month"), pace=False)
    with pytest.raises(BudgetExhausted, match="would reach epsilon 12"):
        third.report("a", 1, time="2024-03-30")
    third.report("a", 1, time="2024-04-01")
    once = Device(Campaign(range=(0, 1), epsilon_per_report=4, max_reports=2))
    once.report("a", 1)
    daily.report("a", 1)
    with pytest.raises(BudgetExhausted, match="would reach epsilon 12"):
        once.report("b", 1)


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-04 08:59:59",
        "2024-03-04T09:30+01:00",
        "2024-03-04T08:00:00.000Z",
        1709541000,
        "1709541000.5",
        datetime(2024, 3, 4, 16, 1, tzinfo=timezone(timedelta(hours=8))),
        np.datetime64("2024-03-04T08:10"),
    ],
)
def test_every_spelling_of_a_time_finds_its_round(time):
    assert Device(city()).report_at(50.01, 8.01, 1, time=time)["round"] == "2024-03-04T08:00Z"


@pytest.mark.parametrize("time", ["03/04/2024", 1709541000000, 8, "", float("nan"), pd.NaT])
def test_other_times_are_refused(time):
    with pytest.raises(InputError, match="not a time"):
        Device(city()).report_at(50.01, 8.01, 1, time=time)


@given(st.floats(-80, 79), st.floats(-180, 180), st.floats(0.01, 1), st.data())
def test_a_cells_centre_is_in_that_cell(south, west, side, data):
    grid = Grid.covering(((south, south + side), (west, (west + side + 180) % 360 - 180)), 900)
    cell = data.draw(st.integers(0, grid.cells - 1))
    assert grid.cell_at(*grid.centres(np.array([cell]))) == cell == grid.cell_named(grid.name(cell))


def test_a_shown_cell_is_the_true_one_and_outside_there_is_none():
    device = Device(city(hide_location=False))
    sent = device.report_at(50.025, 8.14, 1, time=MONDAY)
    assert sent["task"] == "r2c9"
    assert device.report_at(50.026, 8.139, 99, time=MONDAY + timedelta(minutes=5)) == sent
    assert device.report_at(50.1, 8.1, 1, time=MONDAY) is None
    assert device.spent == 3


def test_a_hidden_worker_who_moves_sends_no_more_than_one_who_stays():
    rows = [
        (worker, 50.005 + moves * step * 0.01, 8.01, MONDAY + timedelta(minutes=20 * step), 5)
        for worker, moves in (("still", 0), ("moving", 1))
        for step in range(6)
    ]
    sent = randomize(city(), pd.DataFrame(rows, columns=["worker", "Latitude", "lng", "timestamp", "value"]))
    assert list(sent.columns) == ["worker", "task", "round", "report"]
    assert sent.columns["task"].tolist() == ["#1", "#2"] * 2
    assert Device(city(), "moving").report_at(50.08, 8.13, 7, time=MONDAY)["report"] in sent.columns["report"]
    assert Device(city(), "moving").spent == 6


def test_the_hidden_cell_follows_its_channel():
    """False alarms: 1e-8."""
    campaign = city()
    table = pd.DataFrame({"worker": range(20_000), "lat": 50.001, "lon": 8.07, "time": MONDAY, "value": 1})
    cells = [campaign.text.read(report)[1] for report in randomize(campaign, table).columns["report"]]
    chances = campaign.location.probabilities[campaign.grid.cell_at(50.001, 8.07)]
    assert chisquare(np.bincount(cells, minlength=100), 20_000 * chances).pvalue > 1e-8


def test_serial_numbers_do_not_tell_hidden_tasks_apart():
    """At this epsilon a report is as good as exact. False alarms: 1e-8."""
    campaign = Campaign(
        range=(0, 1), epsilon_per_report=40, max_reports=3, tasks=["a", "b", "c"], hide_location=True
    )
    table = pd.DataFrame({"worker": np.arange(3_000).repeat(3), "task": [*"abc"] * 3_000, "value": 0})
    sent = randomize(campaign, table, max_epsilon=120)
    places = np.array([campaign.text.read(report)[1] for report in sent.columns["report"]]).reshape(-1, 3)
    orders = Counter(tuple(row) for row in places.tolist() if len(set(row)) == 3)
    assert len(orders) == 6
    assert chisquare(list(orders.values())).pvalue > 1e-8
    assert randomize(campaign, table, max_epsilon=120).to_pandas().equals(sent.to_pandas())


@pytest.mark.parametrize("task", "abc")
@pytest.mark.parametrize("value", [0, 1])
def test_what_is_sent_again_does_not_show_a_return_to_a_hidden_task(task, value):
    campaign = Campaign(range=(0, 1), epsilon_per_report=2, max_reports=3, tasks=[*"abc"], hide_location=True)
    device = Device(campaign)
    earlier = device.randomize({"a": 0}, round="earlier")
    first, second = (device.report(one, 0, round="now") for one in "ab")
    assert device.randomize({task: value}, round="now") == {"#2": first, "#3": second}
    assert device.randomize({task: value}, round="earlier") == earlier
    table = pd.DataFrame({"worker": ["me"], "task": task, "round": "now", "value": value})
    again = randomize(campaign, table)
    assert again.to_pandas().to_numpy().tolist() == [["me", "#2", "now", first], ["me", "#3", "now", second]]
    assert (again.fresh, again.withheld) == (0, int(task == "c"))
    assert device.report("b", value, round="now") == second
    assert device.spent == 6


def test_the_notice_says_how_little_there_is_to_hide_in():
    house = Campaign(range=(0, 1), epsilon=1, area=((0, 0.0002), (8, 8.0001)), cell=10)
    assert "22 m by 11 m, at latitudes 0 to 0.0002 and longitudes 8 to 8.0001" in house.notice
    assert "of the 2 listed" in Campaign(range=(0, 1), epsilon=1, tasks=[*"ab"], hide_location=True).notice


def test_each_report_carries_a_random_measure_on_its_own_range():
    """False alarms: 4e-8."""
    campaign = Campaign(measures={"dust": (1, 100, "log"), "noise": (30, 110), "heat": (0, 10)}, epsilon=4)
    table = pd.DataFrame({"worker": range(9_000), "task": "a", "heat": 10, "dust": 10, "noise": 30})
    parts = np.array([campaign.text.read(report) for report in randomize(campaign, table).columns["report"]])
    assert chisquare((parts >= 0).sum(axis=0), [3_000] * 3).pvalue > 1e-8
    for columns, level in zip(parts.T, (50, 0, 100), strict=True):
        counts = np.bincount(columns[columns >= 0], minlength=campaign.channel.columns)
        assert chisquare(counts, counts.sum() * campaign.channel.probabilities[level]).pvalue > 1e-8
    with pytest.raises(InputError, match="must map each"):
        Device(campaign).report("a", {"dust": 1, "noise": 2})


def test_thousands_of_labels_make_a_short_report_that_is_resent():
    campaign = Campaign(labels=range(50_000), epsilon=4)
    sent = Device(campaign).report("a", 49_999)
    assert len(sent) <= 17
    assert Device(campaign).report("a", 49_999) == sent
    assert len(campaign.to_json()) < 500_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lat": 8.01, "lon": 50.01}, "not swapped"),
        ({"lat": 5_001_000}, "In row 1 .* latitude"),
        ({"lat": None}, "no value"),
        ({"time": "4 March"}, "In row 1 .* not a time"),
    ],
)
def test_a_table_that_cannot_be_placed_is_refused(change, cause):
    row = {"worker": "w", "lat": 50.01, "lon": 8.01, "time": "2024-03-04", "value": 1} | change
    with pytest.raises(InputError, match=cause):
        randomize(city(), pd.DataFrame([row]))
    assert Device(city(), "w").spent == 0
