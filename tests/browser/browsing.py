"""Chromium and Firefox, driven as a user would, and unable to resolve any name."""

import shutil

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.ui import Select, WebDriverWait

PHONE, DESKTOP = 390, 1200


class Browsing:
    def all(self, selector):
        return [found for found in self.find_elements("css selector", selector) if found.is_displayed()]

    def until(self, condition):
        return WebDriverWait(self, 30, 0.03, [StaleElementReferenceException]).until(lambda _: condition())

    def see(self, selector, words=""):
        return self.until(lambda: next((found for found in self.all(selector) if words in found.text), None))

    def fill(self, **fields):
        for name, text in fields.items():
            field = self.see(f"#{name.replace('_', '-')}, [name={name}]")
            if field.tag_name == "select":
                Select(field).select_by_visible_text(text)
            else:
                field.clear()
                field.send_keys(text)

    def press(self, words):
        self.until(lambda: self.see("button:enabled", words).click() or True)

    def sign_in(self, url, token):
        self.get(url)
        self.fill(token=token)
        self.press("Sign in")

    def answer_question(self, *, yes):
        """Gives the words of the browser's own dialog."""
        dialog = WebDriverWait(self, 30, 0.03).until(alert_is_present())
        words = dialog.text
        dialog.accept() if yes else dialog.dismiss()
        return words

    def downloaded(self, name):
        file = self.downloads / name
        self.until(lambda: file.exists() and file.stat().st_size)
        text = file.read_text("utf-8")
        file.unlink()
        return text

    def fits(self, width):
        """Neither the page nor any table scrolls sideways, and no chart's text is small, hidden or cut."""
        self.resize(width)
        self.until(lambda: self.execute_script("return innerWidth") == width)
        faults = self.execute_script(
            """const boxes = [document.documentElement, ...document.querySelectorAll('.scroll')];
            const placed = [...document.querySelectorAll('figure text')]
                .map(text => ({text, at: text.getBoundingClientRect()})).filter(({at}) => at.width);
            const meet = (a, b) => a != b && a.left < b.right && b.left < a.right && Math.abs(a.y - b.y) < 5;
            const isBad = ({at}) => at.left < 0 || at.right > innerWidth || at.height < 11
                || placed.some(one => meet(at, one.at));
            return [
                ...boxes.filter(box => box.scrollWidth > box.clientWidth + 1),
                ...placed.filter(isBad).map(({text}) => text),
            ].map(fault => fault.outerHTML.slice(0, 200))"""
        )
        self.resize(DESKTOP)
        assert not faults, (width, faults[:4])
        return True


class Chromium(Browsing, webdriver.Chrome):
    PROGRAMS = ("chromium", "chromedriver")

    def __init__(self, downloads):
        self.downloads, options = downloads, webdriver.ChromeOptions()
        options.binary_location, driver = map(shutil.which, self.PROGRAMS)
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
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(options, webdriver.ChromeService(driver))
        self.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)}
        )

    def resize(self, width, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def faults(self):
        """Since the last call. They include whatever the content security policy had to stop."""
        return [entry["message"] for entry in self.get_log("browser") if entry["source"] != "network"]


class Firefox(Browsing, webdriver.Firefox):
    PROGRAMS = ("firefox-esr", "geckodriver")

    def __init__(self, downloads):
        self.downloads, options = downloads, webdriver.FirefoxOptions()
        options.binary_location, driver = map(shutil.which, self.PROGRAMS)
        options.add_argument("--headless")
        options.enable_bidi = options.accept_insecure_certs = True  # the proxy signs its own
        options.unhandled_prompt_behavior = "ignore"
        for name, value in {
            "network.dns.disabled": True,
            "network.proxy.type": 0,
            "network.trr.mode": 5,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "browser.download.folderList": 2,
            "browser.download.dir": str(downloads),
            "browser.download.alwaysOpenPanel": False,
        }.items():
            options.set_preference(name, value)
        super().__init__(options, webdriver.FirefoxService(driver))
        self._faults = []
        self.script.add_javascript_error_handler(lambda entry: self._faults.append(entry.text))

    def resize(self, width, height=800):
        viewport = {"width": width, "height": height}
        self.browsing_context.set_viewport(context=self.current_window_handle, viewport=viewport)

    def faults(self):
        found, self._faults = self._faults, []
        return found
