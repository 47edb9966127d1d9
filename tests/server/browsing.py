"""Chromium, driven as a user would, and unable to resolve any name."""

import json
import shutil

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.ui import Select, WebDriverWait


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (
            "--headless",
            "--no-sandbox",  # it cannot start as root otherwise
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
        super().__init__(options, webdriver.ChromeService(shutil.which("chromedriver")))

    def resize(self, width, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def all(self, selector):
        return [found for found in self.find_elements("css selector", selector) if found.is_displayed()]

    def until(self, condition):
        return WebDriverWait(self, 30, 0.03, [StaleElementReferenceException]).until(lambda _: condition())

    def see(self, selector, words=""):
        return self.until(lambda: next((found for found in self.all(selector) if words in found.text), None))

    def fill(self, **fields):
        for name, text in fields.items():
            field = self.see(f"#{name}")
            if field.tag_name == "select":
                Select(field).select_by_visible_text(text)
            else:
                field.clear()
                field.send_keys(text)

    def press(self, words):
        self.see("button:enabled", words).click()

    def requested(self):
        """Every request since the last call, to whatever address."""
        events = (json.loads(entry["message"])["message"] for entry in self.get_log("performance"))
        return [
            event["params"]["request"] for event in events if event["method"] == "Network.requestWillBeSent"
        ]

    def fits(self, width):
        self.resize(width)
        return self.until(
            lambda: self.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        )

    def channel(self, body, *arguments):
        """Runs a function body with the participant page's channel.js as `m`."""
        script = f"return import('/static/channel.js').then(m => ((...given) => {{ {body} }})(...arguments))"
        return self.execute_script(script, *arguments)
