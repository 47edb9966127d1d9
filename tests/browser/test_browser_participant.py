"""The participant's page."""

import json
from urllib.parse import quote

import pytest
from starlette.responses import Response

import hushstat as hs
from tests.browser.browsing import PHONE
from tests.browser.proxy import running_proxy
from tests.server.serving import NOISE, REFUSED_NAMES, write_campaign

MARKUP = "<img src=x onerror=alert(1)>"
OPEN = NOISE + 'enrolment = "open"\n'


def take_part(browser, proxy, end=""):
    browser.get(f"{proxy.url}/join/noise{end}")
    browser.press("ake part")


def send(browser, **fields):
    browser.fill(**fields)
    browser.press("Randomise and send")


def posted(site):
    return [
        json.loads(heard["body"])
        for heard in site.requests
        if heard["path"].endswith("noise/reports") and heard["body"]
    ]


def truths(site):
    return {row["task"]: row["truth"] for row in site.owner("campaigns/noise/truths").json()["truths"]}


def test_no_raw_value_is_sent_and_the_same_report_goes_after_a_cut(publish, proxy, folder, browser):
    campaign, site = write_campaign(folder, max_reports=2), publish(NOISE)
    take_part(browser, proxy, f"#{site.invitations()[0]}")
    browser.see("#terms", "at most 2 reports, at epsilon 3 each: 6 in all")
    proxy.loses_reply = lambda path: path.endswith("/reports")
    send(browser, task="b", value="61.987654")
    browser.see(".approved", "cannot be reached")
    proxy.loses_reply = lambda path: False
    browser.refresh()
    browser.see(".delivered", "Delivered: b")
    browser.see("#left", "1 of 2 reports left")
    first, *again = posted(site)
    assert again and all(body == first for body in again)
    assert site.exported() == [["w1", "b", first["reports"][0]["report"]]]
    assert "b" not in browser.see("#task").text.split() and browser.fits(PHONE)
    send(browser, task="a", value="47.987654")
    browser.see("#finished", "sent all your reports")
    assert "987654" not in str(site.requests)
    for report in (report for body in posted(site) for report in body["reports"]):  # nor in another spelling
        assert set(report) == {"task", "report"} and report["report"] in campaign.reports


def test_a_comma_is_a_decimal_mark_and_a_number_out_of_range_is_queried(publish, proxy, folder, browser):
    campaign = write_campaign(folder, epsilon_per_report=40)
    site = publish(OPEN)
    take_part(browser, proxy)
    send(browser, task="a", value="615")
    assert "615 is outside 30 to 100" in browser.answer_question(yes=False)
    send(browser, value="61,5")
    browser.see(".delivered")
    send(browser, task="b", value="615")
    browser.answer_question(yes=True)
    browser.see(".delivered", "Delivered: b")
    sent = [30 + 70 * campaign.report_values[campaign.text.read(row[2])[0]] for row in site.exported()]
    assert len(sent) == 2 and sent[0] == pytest.approx(61.5, abs=8)  # false alarm: 7e-7


def test_a_bad_invitation_or_a_closed_campaign_is_found_before_any_draw(publish, proxy, browser):
    site = publish(NOISE)
    take_part(browser, proxy, "#wrong")
    browser.see("#problem", "unknown or used")
    assert not browser.all("#value")
    browser.get("about:blank")
    take_part(browser, proxy, f"#{site.invitations()[0]}")
    browser.fill(task="a", value="50")
    publish(NOISE + "closed = true")
    browser.press("Randomise and send")
    browser.see("#finished", "has closed")
    browser.see("#spent", "spent epsilon 0 ")


def test_a_raised_limit_lasts_and_rounds_are_kept_apart(publish, proxy, folder, browser):
    write_campaign(folder, range=None, labels=["cat", MARKUP], tasks=None, epsilon_per_report=30)
    site = publish(OPEN)
    browser.get(f"{proxy.url}/join/noise?round=1")
    browser.press("Raise my limit to 90")
    send(browser, task="photo", value=MARKUP)
    browser.see(".delivered")
    send(browser, task=" photo", value="cat")
    browser.see("#problem", "cannot change")
    browser.get(f"{proxy.url}/join/noise?round=2")
    browser.see("#earlier", "1 report of other rounds")
    assert not browser.all(".delivered") and not browser.all("#join")
    send(browser, task="photo", value=MARKUP)
    browser.see("#spent", "epsilon 60 of your limit of 90")
    browser.see(".delivered")
    assert [row[3] for row in site.exported()] == ["1", "2"] and truths(site) == {"photo": MARKUP}  # e^-20


def test_a_second_tab_keeps_up_and_a_second_person_has_their_own_reports(publish, proxy, browser):
    site = publish(NOISE)
    mine, theirs, my_other = site.invitations(3)
    take_part(browser, proxy, f"#{mine}")
    browser.see("#value")
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(f"{proxy.url}/join/noise#{mine}")
    send(browser, task="a", value="50")
    browser.see(".delivered")
    browser.close()
    browser.switch_to.window(first)
    browser.see("#left", "2 of 3")

    browser.get(f"{proxy.url}/join/noise#{my_other}")
    browser.press("it was me")
    browser.see("#left", "2 of 3")
    browser.get(f"{proxy.url}/join/noise#{theirs}")
    browser.press("someone else")
    browser.press("Take part")
    browser.see("#left", "3 of 3")
    send(browser, task="a", value="50")
    browser.see(".delivered")
    assert [row[:2] for row in site.exported()] == [["w1", "a"], ["w2", "a"]]


def test_a_map_that_hides_the_location(publish, proxy, folder, browser):
    terms = {"area": ((39.8, 40.0), (116.3, 116.5)), "cell": 2000, "every": "1w", "per": "week"}
    measures = {"dust": (5, 500, "log"), "heat": (-20, 40)}
    campaign = hs.crowd.Campaign(measures=measures, epsilon_per_report=6.999999, max_reports=1, **terms)
    campaign.save(folder / "noise.json")
    site = publish(OPEN)
    take_part(browser, proxy)
    assert "somewhere in the campaign's area in that week. The area is" in browser.see("#shows").text
    assert "at epsilon 7 each: 7 a week. That adds up to 364 in a year" in browser.see("#terms").text
    send(browser, lat="41,123", lon="116.412345", value="80", value_1="-3,5")
    browser.see("#problem", "outside the campaign's area")
    assert browser.fits(PHONE)
    send(browser, lat="39,912345")
    browser.see(".delivered")
    browser.see("#finished", "You can send more from")
    [[_, task, report, turn]] = site.exported()
    assert task == "#1" and campaign.text.read(report) and campaign.clock.is_round(turn)
    assert "12345" not in str(posted(site))


def test_the_first_format_of_a_browsers_memory_still_opens(publish, proxy, folder, browser):
    campaign, site = write_campaign(folder, max_reports=4, epsilon_per_report=2), publish(OPEN)
    site.http.post("/v1/campaigns/noise/enrol", json={"key": "a" * 64})
    states = {"unlisted": "approved", "a": "approved", "b": "drawn"}
    report = {"report": campaign.reports[7], "micro": 2_000_000}
    entries = [{"task": task, "state": state, **report} for task, state in states.items()]
    record = {"format": 1, "campaigns": {campaign.id: {"key": "a" * 64, "entries": entries}}}
    browser.get(f"{proxy.url}/")
    storing = "return import(arguments[0]).then(m => m.browserStore().update(() => JSON.parse(arguments[1])))"
    browser.execute_script(storing, f"{proxy.url}/static/hushstat-device.mjs", json.dumps(record))
    browser.get(f"{proxy.url}/join/noise")
    browser.see("#problem", "does not list")  # and that holds up no other report
    browser.see(".delivered", "Delivered: a")
    assert site.exported() == [["w1", "a", campaign.reports[7]]] and browser.see("#spent", "epsilon 6 ")
    assert browser.all("#value")
    browser.see(".drawn button").click()
    browser.see(".delivered", "Delivered: b")


def test_the_page_refuses_a_channel_that_is_not_private(publish, proxy, folder, browser):
    forged = Response(json.dumps(write_campaign(folder).to_dict() | {"micro_epsilon_per_report": 2_990_000}))
    publish(
        OPEN,
        lambda app: lambda scope, *rest: (forged if scope["path"].endswith("s/noise") else app)(scope, *rest),
    )
    browser.get(f"{proxy.url}/join/noise")
    browser.see("#problem", "gives away more than the stated epsilon")
    assert not browser.all("button")


def test_nothing_is_drawn_for_a_name_that_the_server_refuses(publish, proxy, folder, browser):
    write_campaign(folder, tasks=None)
    publish(OPEN)
    take_part(browser, proxy)
    browser.see("#value")
    for task, turn, words in REFUSED_NAMES:
        browser.get(f"{proxy.url}/join/noise?round={quote(turn or '')}")
        if turn is None:
            browser.execute_script("arguments[0].value = arguments[1]", browser.see("#task"), task)
            send(browser, value="50")
        browser.see("#problem", words)
    browser.get(f"{proxy.url}/join/noise")
    browser.see("#spent", "spent epsilon 0 ")


def test_a_web_app_on_a_listed_site_reports_with_its_own_copy_of_the_module(publish, proxy, browser):
    with running_proxy() as app:
        site = publish(OPEN + f'origins = ["{app.url}"]')
        app.site, app.drops_header = site, "content-security-policy"  # which is for the server's own pages
        browser.get(f"{app.url}/")
        script = """return import('/static/hushstat-device.mjs').then(m => m.connect(arguments[0]))
            .then(device => device.report({task: 'a', value: 50}))"""
        sent = browser.execute_script(script, f"{site.url}/join/noise")
    assert site.exported() == [["w1", "a", sent["report"]]]
