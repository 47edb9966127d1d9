"""The owner's page."""

import hushstat as hs
from hushstat.server.state import owner_token
from tests.browser.browsing import DESKTOP, PHONE
from tests.server.serving import NOISE, PURCHASES, make_token, write_campaign

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_owner_sees_what_was_asked_and_can_revoke(publish, proxy, browser):
    site, token = publish(), make_token(name="marketing")
    site.ask(token, sql := f'SELECT city AS "{MARKUP}", COUNT(*) FROM purchases WHERE amount > 3 GROUP BY 1')
    browser.sign_in(f"{proxy.url}/owner", owner_token())
    assert sql in browser.see("#budgets", "Delta left").text and not browser.find_elements("tag name", "img")
    assert browser.fits(PHONE) and browser.fits(DESKTOP)
    browser.press("Revoke")
    assert "marketing" in browser.answer_question(yes=True)
    browser.see("#budgets td", "revoked")
    assert site.ask(token, sql).status_code == 401


def test_links_last_and_workers_can_be_sorted(publish, proxy, folder, browser):
    write_campaign(folder, tasks=None, max_reports=8, epsilon_per_report=30)
    site = publish(PURCHASES + NOISE)
    browser.sign_in(f"{proxy.url}/owner", owner_token())
    browser.fill(count="4", round="day 1 & 2")
    browser.press("Invite")
    browser.see("#campaigns", "4 invited")
    links = [found.text for found in browser.all(".links td code")]
    assert all(link.startswith(f"{proxy.url}/join/noise?round=day%201%20%26%202#") for link in links)
    for worker, link in enumerate(links):
        readings = {f"{MARKUP} {task}": 100 if worker == 2 else 40 + task for task in range(8)}
        hs.crowd.Device(link.replace(proxy.url, site.url), worker, max_epsilon=240).send(readings)
    browser.press("Refresh")
    browser.see("#campaigns", "32 reports")
    assert [found.text for found in browser.all(".links td code")] == links
    browser.refresh()
    browser.press("Save links")
    saved = browser.downloaded("noise-links.csv").splitlines()[1:]
    assert [line.partition("#")[2] for line in saved] == [link.partition("#")[2] for link in links]

    browser.press("Show results")
    browser.see("#campaigns figure", MARKUP)
    browser.press("Quality")
    assert browser.see(".results table", "Quality").find_element("css selector", "tbody th").text == "w3"
    assert not browser.find_elements("tag name", "img") and browser.fits(PHONE)
    browser.press("Export reports")
    assert browser.downloaded("noise.csv").count("day 1 & 2") == 32
