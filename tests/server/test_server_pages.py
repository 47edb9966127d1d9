import json
import shutil
from urllib.parse import quote

import numpy as np
import pytest
from scipy.stats import chisquare
from starlette.requests import Request
from starlette.responses import Response

import hushstat as hs
from hushstat.crowd.channel import exp_floor
from hushstat.server.state import owner_token
from tests.backends.conftest import need
from tests.server.browsing import Browser
from tests.server.serving import (
    NOISE,
    PURCHASES,
    REFUSED_NAMES,
    make_token,
    spent,
    write_campaign,
    write_purchases,
)

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    need(shutil.which("chromium") and shutil.which("chromedriver"), "Chromium")
    with Browser() as started:
        yield started


@pytest.fixture
def browser(chromium):
    chromium.resize(1200)
    chromium.requested()
    yield chromium
    faults = [entry["message"] for entry in chromium.get_log("browser") if entry["source"] != "network"]
    origin = chromium.execute_script("return location.origin")
    chromium.get("about:blank")
    chromium.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})
    assert not faults  # which include whatever the content security policy had to stop


def test_the_console(serve, folder, browser):
    write_purchases(folder, "".join(f"x{i},{MARKUP},5,,\n" for i in range(200)))
    site = serve()
    browser.get(site.url)
    browser.fill(token="hush_wrong")
    browser.press("Sign in")
    browser.see("#problem", "unknown or revoked")
    browser.fill(token=make_token(12))
    browser.press("Sign in")
    assert "amount" in browser.see("#tables table").text

    browser.fill(sql="SELECT city, AVG(amount) AS mean FROM purchases GROUP BY city", epsilon="10")
    browser.press("Run")
    assert MARKUP in browser.see("#answer table", "mean_low").text and not browser.find_elements(
        "tag name", "img"
    )
    browser.until(lambda: len(browser.find_elements("css selector", "#answer .interval")) == 4)
    browser.see("#balances", "epsilon 2 left of 12")
    first = browser.see("#answer table").text
    assert browser.fits(360)

    browser.refresh()
    browser.see("#history button", "GROUP BY city").click()
    browser.press("Run")
    browser.see("#history", "free repeat")
    assert browser.see("#answer table").text == first and spent() == 10
    browser.fill(sql="SELECT COUNT(*) FROM purchases")
    browser.press("Run")
    browser.see("#problem", "Nothing was spent")
    assert all(request["url"].startswith((site.url, "data:")) for request in browser.requested())


def test_a_participant_sends_no_raw_value_and_the_same_report_after_a_reload(serve, folder, browser):
    campaign, down = write_campaign(folder, max_reports=2), [True]

    def failing_at_first(app):
        async def failing(scope, receive, send):
            if down[0] and scope["path"] == "/v1/campaigns/noise/reports":
                await Request(scope, receive).body()
                await Response(status_code=503)(scope, receive, send)
            else:
                await app(scope, receive, send)

        return failing

    def posted():
        return [h["body"].decode() for h in site.requests if h["path"] == "/v1/campaigns/noise/reports"]

    site = serve(NOISE, failing_at_first)
    browser.get(site.link())
    browser.see("#terms", "at most 2 report(s) at epsilon 3 each, 6 in all")
    browser.fill(task="b", value="61.987654")
    browser.press("Randomise")
    shown = browser.see(".drawn pre").text
    browser.refresh()
    assert browser.see(".drawn pre").text == shown and not posted()
    browser.press("Send")
    browser.see("#problem", "503")
    down[0] = False
    browser.refresh()
    browser.see(".delivered")
    assert posted() == [shown, shown]
    assert site.exported() == [["w1", "b", json.loads(shown)["reports"][0]["report"]]]
    assert "b" not in browser.see("#task").text.split() and browser.fits(360)

    browser.fill(task="a", value="987654.5")
    browser.press("Randomise")
    browser.press("Send")
    browser.see("#finished")
    browser.until(lambda: len(browser.all(".delivered")) == 2)
    requests = browser.requested()
    assert any(request.get("postData") == shown for request in requests)
    assert "987654" not in json.dumps(requests) + str(site.requests)
    assert all(request["url"].startswith((site.url, "data:")) for request in requests)
    for body in posted():  # so the value is not there in another spelling either
        assert all(
            set(r) == {"task", "report"} and r["report"] in campaign.reports
            for r in json.loads(body)["reports"]
        )


def test_a_participant_is_held_to_the_browsers_cap_and_to_one_report_a_task(serve, folder, browser):
    write_campaign(folder, range=None, labels=["cat", MARKUP], tasks=None, epsilon_per_report=30)
    site = serve(NOISE + 'enrolment = "open"')
    browser.get(f"{site.url}/join/noise?round=2")
    browser.fill(task="photo", value=MARKUP)
    browser.press("Randomise")
    browser.see("#problem", "browser's limit")
    browser.fill(cap="90")
    browser.press("Randomise")
    browser.press("Send")
    browser.see(".delivered")
    browser.fill(task=" photo", value="cat")
    browser.press("Randomise")
    browser.see("#problem", "cannot change")

    browser.get(f"{site.url}/owner")
    browser.fill(token=owner_token())
    browser.press("Sign in")
    browser.press("Show truths")
    assert f"photo 2 {MARKUP}" in browser.see("#campaigns table").text  # false alarm: e^-20


def test_the_first_format_of_a_browsers_memory_still_opens(serve, folder, browser):
    campaign, site = write_campaign(folder), serve(NOISE + 'enrolment = "open"')
    site.http.post("/v1/campaigns/noise/enrol", json={"key": "a" * 64})
    entry = {"task": "a", "report": campaign.reports[7], "micro": 3_000_000, "state": "approved"}
    record = {"format": 1, "campaigns": {campaign.id: {"key": "a" * 64, "entries": [entry]}}}
    browser.get(site.url)
    storing = "return import('/static/memory.js').then(m => m.remember(r => Object.assign(r, arguments[0])))"
    browser.execute_script(storing, record)
    browser.get(f"{site.url}/join/noise")
    browser.see(".delivered")
    assert site.exported() == [["w1", "a", campaign.reports[7]]] and browser.see("#spent", "epsilon 3")


def test_the_page_refuses_a_channel_that_is_not_private(serve, folder, browser):
    honest = write_campaign(folder).to_dict()
    forged = Response(json.dumps(honest | {"micro_epsilon_per_report": 2_990_000}))
    site = serve(
        NOISE,
        lambda app: (
            lambda scope, *rest: (forged if scope["path"] == "/v1/campaigns/noise" else app)(scope, *rest)
        ),
    )
    browser.get(site.link())
    browser.see("#problem", "gives away more than the stated epsilon")
    assert not browser.all("#value")

    tables = [
        [[3, 1], [1, 3]],
        [[3, 1], [1, 4]],
        [[4, 0], [4, 0]],
        [[1.5, 1], [1, 1.5]],
        [[2**52] * 2] * 2,
        [[2], [1, 1]],
    ]
    passes = "try { new m.Campaign(JSON.parse(given[0])); return true } catch { return false }"
    cases = [(table, 1_098_613) for table in tables] + [(tables[0], 1_098_612)]  # ln 3 is 1.0986123
    files = [
        json.dumps(honest | {"weights": table, "micro_epsilon_per_report": micro}) for table, micro in cases
    ]
    assert [browser.channel(passes, file) for file in files] == [True] + [False] * 6


@pytest.mark.parametrize("terms", [{}, {"range": (1, 1e6), "log": True, "mechanism": "laplace"}])
def test_the_page_randomises_as_python_does(serve, folder, browser, terms):
    campaign = write_campaign(folder, **terms)
    channel, made = campaign.channel, "const c = new m.Campaign(JSON.parse(given[0]));"
    browser.get(serve(NOISE).url)
    micros = [1000, 3_000_000, 10**9]
    assert browser.channel("return given.map(x => String(m.expFloor(x)))", *micros) == [
        str(exp_floor(x)) for x in micros
    ]
    values = np.array([-1e300, 0, 30, 47.3, 61.9, 100, 12345, 1e300])
    levels = browser.channel(
        f"{made} return given[1].map(v => c.level(v))", campaign.to_json(), values.tolist()
    )
    assert levels == campaign.levels(values).tolist()
    ends = np.cumsum(channel.weights[40])
    draws = np.concatenate([[0], ends[:-1], ends - 1])
    script = f"{made} return given[1].map(d => c.columnAt(40, BigInt(d)))"
    columns = browser.channel(script, campaign.to_json(), list(map(str, draws)))
    assert columns == channel.column_at(np.full(len(draws), 40), draws).tolist()

    script = f"{made} Math.random = null; return Array.from({{length: 20000}}, () => c.randomise(61.9))"
    seen = np.bincount(
        [int(r[-4:]) for r in browser.channel(script, campaign.to_json())], minlength=len(ends)
    )
    expected = 20_000 * channel.probabilities[levels[4]]
    tenths = np.minimum((np.cumsum(expected) - expected) // 2000, 9).astype(int)
    observed, wanted = (np.bincount(tenths, counts)[np.unique(tenths)] for counts in (seen, expected))
    assert chisquare(observed, wanted).pvalue > 1e-7  # the false-alarm rate


def test_the_owners_page(serve, folder, browser):
    write_campaign(folder, tasks=None)
    site = serve(PURCHASES + NOISE)
    site.ask(make_token(name="marketing"), f'SELECT city AS "{MARKUP}", COUNT(*) FROM purchases GROUP BY 1')
    browser.get(f"{site.url}/owner")
    browser.fill(token=owner_token())
    browser.press("Sign in")
    assert MARKUP in browser.see("#budgets", "marketing").text
    browser.press("Invite a worker")
    report = hs.crowd.Device(browser.see("#campaigns pre").text.split()[1]).report(MARKUP, 50)
    browser.press("Refresh")
    browser.see("#campaigns", "Reports: 1.")
    browser.press("Show truths")
    browser.see("#campaigns table", MARKUP)
    browser.see("#campaigns table", "quality")
    browser.see("#campaigns svg")
    assert not browser.find_elements("tag name", "img") and browser.fits(360)
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    browser.press("Export reports")
    browser.until(lambda: (folder / "noise.csv").exists() and report in (folder / "noise.csv").read_text())


def test_the_page_draws_nothing_for_a_name_that_the_server_refuses(serve, folder, browser):
    write_campaign(folder, tasks=None)
    site = serve(NOISE + 'enrolment = "open"')
    for task, turn, words in REFUSED_NAMES:
        browser.get(f"{site.url}/join/noise?round={quote(turn or '')}")
        browser.fill(value="50")
        browser.execute_script("document.getElementById('task').value = arguments[0]", task)
        browser.press("Randomise")
        browser.see("#problem", words)
        assert browser.see("#spent").text.endswith("epsilon 0")


def test_one_refused_report_holds_up_no_other(serve, folder, browser):
    campaign = write_campaign(folder)
    site = serve(NOISE)
    browser.get(site.link())
    browser.fill(task="a", value="50")
    browser.press("Randomise")
    browser.see(".drawn")
    browser.execute_script(
        """return import('/static/memory.js').then(m => m.remember(record => {
          const { entries } = record.campaigns[arguments[0]];
          entries[0].state = 'approved';
          entries.unshift({ ...entries[0], task: 'unlisted' });
        }))""",
        campaign.id,
    )
    browser.refresh()
    browser.see("#problem", "does not list")
    browser.see(".delivered", "Delivered: a")
    assert [row[1] for row in site.exported()] == ["a"]
