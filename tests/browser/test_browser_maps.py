"""The map, on a written page and on the owner's."""

import numpy as np
import pandas as pd
from selenium.webdriver import Keys

import hushstat as hs
from hushstat.crowd.pages import crowd_page
from hushstat.server.state import owner_token
from tests.browser.browsing import DESKTOP, PHONE
from tests.server.serving import NOISE, write_campaign

MARKUP = "</script><img src=x onerror=alert(1)>"
MAP = {"area": ((50, 50.018), (8, 8.028)), "cell": 1000, "every": "1h", "hide_location": False}


def colour_at(browser, across, down):
    return browser.execute_script(
        """const canvas = document.querySelector('hush-map canvas');
        const [x, y] = [arguments[0] * canvas.width, arguments[1] * canvas.height];
        const copy = new OffscreenCanvas(1, 1).getContext('2d');
        copy.drawImage(canvas, -Math.round(x), -Math.round(y));
        return [...copy.getImageData(0, 0, 1, 1).data]""",
        across,
        down,
    )


def test_the_map_shows_each_measure_where_and_when_it_was(browser, tmp_path):
    campaign = hs.crowd.Campaign(
        measures={"noise": (0, 100), MARKUP: (0, 1)}, epsilon=40, max_reports=1, **MAP
    )
    hour, north, east, _ = np.indices((2, 2, 2, 30)).reshape(4, -1)
    readings = pd.DataFrame(
        {
            "worker": range(len(hour)),
            "lat": 50.004 + 0.009 * north,
            "lon": 8.007 + 0.014 * east,
            "time": [f"2024-03-04 0{8 + each}:10" for each in hour],
            "noise": 20 + 60 * hour * north * east,
            MARKUP: 0.5,
        }
    )
    found = hs.crowd.infer(hs.crowd.randomize(campaign, readings, max_epsilon=40), campaign)
    crowd_page(found).write(tmp_path / "map.html")
    browser.get((tmp_path / "map.html").as_uri())
    browser.see(".when", "2024-03-04 09:00 UTC")
    assert sum(colour_at(browser, 0.75, 0.25)) < sum(colour_at(browser, 0.25, 0.25)) - 300
    browser.see("hush-map canvas").send_keys(Keys.UP, Keys.RIGHT)
    browser.see(".readout", "At 50.0135, 8.0210")
    assert abs(float(browser.see(".readout strong").text) - 80) < 3
    browser.see("hush-map input").send_keys(Keys.LEFT)
    browser.see(".when", "08:00")
    assert abs(float(browser.see(".readout strong").text) - 20) < 3
    browser.see("hush-map option", MARKUP).click()
    assert abs(float(browser.see(".readout strong").text) - 0.5) < 0.03
    assert not browser.find_elements("tag name", "img") and browser.fits(PHONE) and browser.fits(DESKTOP)


def test_the_owner_sees_the_map(publish, proxy, folder, browser):
    write_campaign(
        folder, range=None, labels=["dry", MARKUP], tasks=None, epsilon_per_report=20, max_reports=1, **MAP
    )
    site = publish(NOISE + 'enrolment = "open"')
    for worker in range(5):
        hs.crowd.Device(f"{site.url}/join/noise", worker, max_epsilon=20).report_at(50.001, 8.001, MARKUP)
    browser.sign_in(f"{proxy.url}/owner", owner_token())
    browser.press("Show results")
    browser.see(".readout strong", MARKUP)
    assert colour_at(browser, 0.25, 0.7)[3] == 255
    assert not browser.find_elements("tag name", "img") and browser.fits(PHONE)
