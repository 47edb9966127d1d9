"""Served maps, campaigns that renew, and links for a round."""

from datetime import UTC, datetime, timedelta

import pytest

import hushstat as hs
from hushstat.crowd import clock
from hushstat.crowd.links import join_link
from tests.server.serving import NOISE, bearer, write_campaign

OPEN, KEY = NOISE + 'enrolment = "open"\n', "a" * 64
MAP = {"tasks": None, "area": ((50, 50.09), (8, 8.14)), "cell": 1000, "every": "1h"}


def post(site, task, round, report):
    site.http.post("/v1/campaigns/noise/enrol", json={"key": KEY})
    body = {"reports": [{"task": task, "round": round, "report": report}]}
    return site.http.post("/v1/campaigns/noise/reports", json=body, headers=bearer(KEY))


def test_a_links_round_is_the_round_of_its_reports(serve):
    site = serve(OPEN)
    for day, value in (("day 1/2 & more", 40), ("day 2", 90)):
        hs.crowd.Device(join_link(site.url, "noise", round=day)).report("a", value)
    assert [row[-1] for row in site.exported()] == ["day 1/2 & more", "day 2"]


def test_a_link_cannot_spend_another_periods_epsilon(serve, folder):
    write_campaign(folder, per="week", max_reports=1)
    site = serve(OPEN)
    first, second = (
        hs.crowd.Device(join_link(site.url, "noise", round=day), pace=False)
        for day in ("2024-03-04", "2024-03-11")
    )
    first.report("a", 50)
    with pytest.raises(hs.BudgetExhausted):
        second.report("a", 50)


def test_a_closed_campaign_or_a_bad_invitation_costs_nothing(serve):
    site = serve(NOISE)
    with pytest.raises(hs.InputError, match="unknown or used"):
        hs.crowd.Device(f"{site.url}/join/noise#made-up").report("a", 50)
    hs.crowd.Device(site.link()).report("a", 50)
    device = hs.crowd.Device(f"{serve(NOISE + 'closed = true').url}/join/noise")
    with pytest.raises(hs.InputError, match="has closed"):
        device.report("b", 50)
    assert device.spent == 3


def test_the_servers_limit_renews_with_the_period(serve, folder, monkeypatch):
    report = write_campaign(folder, per="week", max_reports=1).reports[0]
    site = serve(OPEN)
    rounds = ("2024-03-04", "2024-03-10", "2024-03-11", "today", "later today")
    assert [post(site, "a", day, report).status_code for day in rounds] == [200, 403, 200, 200, 403]
    next_week = datetime.now(UTC) + timedelta(7)
    assert "in the future" in post(site, "a", next_week.date().isoformat(), report).text
    monkeypatch.setattr(clock, "now", next_week.timestamp)
    assert post(site, "a", "next week", report).json()["reports_left"] == 0


def test_a_map_hears_no_position(serve, folder):
    campaign = write_campaign(folder, **MAP)
    site = serve(OPEN)
    sent = hs.crowd.Device(f"{site.url}/join/noise").report_at(50.0251, 8.1234, 50, time="2024-03-04 08:30")
    assert site.exported() == [["w1", "#1", sent["report"], "2024-03-04T08:00Z"]]
    assert not any(b"r2c8" in heard["body"] or b"50.02" in heard["body"] for heard in site.requests)
    for task, round, report in (
        ("r2c8", sent["round"], sent["report"]),
        ("#1", "2024-03-04T08:30Z", sent["report"]),
        ("#1", None, sent["report"]),
        ("#1", sent["round"], f"{campaign.id}:0001"),
        ("#1", sent["round"], f"{campaign.id}:0001:0100"),
        ("#1", sent["round"], f"{campaign.id}:----:0001"),
    ):
        reply = post(site, task, round, report)
        assert reply.status_code == 400 and "r2c8" not in reply.text


def test_only_a_listed_origin_may_call_and_only_the_devices_api(serve):
    site = serve(OPEN + 'origins = ["https://App.example.org:443/"]')

    def allowed(origin, path):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        reply = site.http.options(path, headers={"Origin": origin} | asking)
        return reply.headers.get("access-control-allow-origin") == origin

    app, reports = "https://app.example.org", "/v1/campaigns/noise/reports"
    assert allowed(app, reports)
    assert not any(
        [allowed("https://example.org", reports), allowed(app, "/v1/owner/campaigns/noise/reports")]
    )
    refusal = site.http.post(reports, json={}, headers={"Origin": app})
    assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (400, app)
    with pytest.raises(hs.InputError, match="an origin looks like"):
        serve(OPEN + 'origins = ["*"]')


def test_a_reading_that_makes_no_new_report_makes_no_call(serve, folder):
    write_campaign(folder, max_reports=1, **MAP)
    site = serve(OPEN)
    device = hs.crowd.Device(f"{site.url}/join/noise")
    first = device.report_at(50.01, 8.01, 50, time="2024-03-04 08:00")
    calls = len(site.requests)
    assert device.report_at(50.08, 8.1, 70, time="2024-03-04 08:20") == first
    assert device.report_at(50.01, 8.01, 50, time="2024-03-04 09:00") is None
    assert len(site.requests) == calls
