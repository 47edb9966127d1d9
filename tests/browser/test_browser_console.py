"""The analyst's console."""

import csv
import io
import json
from fractions import Fraction

import pytest

from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from tests.browser.browsing import DESKTOP, PHONE
from tests.server.serving import PURCHASES, make_token, spent, write_purchases

MARKUP = "<img src=x onerror=alert(1)>"
BY_CITY = "SELECT city, AVG(amount) AS mean FROM purchases GROUP BY city"


def test_an_answer_is_drawn_and_exported_and_its_text_stays_text(publish, proxy, folder, browser):
    write_purchases(folder, "".join(f"x{i},{MARKUP if i % 2 else '=1+1'},5,,\n" for i in range(400)))
    publish()
    browser.sign_in(f"{proxy.url}/", "hush_wrong")
    browser.see("#problem", "unknown or revoked")
    browser.sign_in(f"{proxy.url}/", make_token(12))
    assert "amount" in browser.see("#tables table").text
    browser.fill(sql=BY_CITY, epsilon="10")
    browser.press("Run")
    assert MARKUP in browser.see("#answer table", "95% interval").text
    assert len(browser.all("#answer circle")) == 5 and not browser.find_elements("tag name", "img")
    browser.see("#balances", "epsilon 2 left of 12")
    assert browser.fits(PHONE) and browser.fits(DESKTOP)

    browser.press("CSV")
    rows = list(csv.DictReader(io.StringIO(browser.downloaded("release-1.csv"))))
    assert {row["city"] for row in rows} == {MARKUP, "'=1+1", "Hull", "Leeds", "York"}
    browser.press("JSON")
    assert len(json.loads(browser.downloaded("release-1.json"))["rows"]) == 5
    browser.fill(title="Spend & <more>")
    browser.press("Report")
    assert "<h1>Spend &amp; &lt;more&gt;</h1>" in browser.downloaded("release-1.html")
    browser.press("Copy rows")
    browser.see("button", "Copied")
    browser.fill(sql="\ue009v")  # Control and V
    assert browser.see("#sql").get_property("value").splitlines()[0].startswith("city\tmean\tmean_low")


def test_a_comma_is_a_decimal_mark_and_what_is_shown_as_left_can_be_spent(publish, proxy, browser):
    publish()
    browser.sign_in(f"{proxy.url}/", make_token(Fraction("2.28779")))
    for typed, words in (("1,000", "could mean 1000 or 1.000"), ("0.5 each", "type one number")):
        browser.fill(epsilon=typed)
        browser.press("Run")
        browser.see("#problem", words)
    browser.fill(epsilon="0,5")
    browser.press("Run")
    browser.see("#room", "1.787 left")
    assert spent() == Fraction(1, 2)
    browser.fill(sql="SELECT SUM(amount) FROM purchases", epsilon="1.787")
    browser.press("Run")
    browser.see("#room", "0.00079 left")
    browser.fill(epsilon="1")
    browser.press("Run")
    browser.see("#problem", "Nothing was spent")


def test_a_token_without_delta_is_told_what_it_cannot_ask(publish, proxy, browser):
    publish()
    with Ledger() as ledger:
        token = ledger.create_token("plain", "shoppers", Fraction(1), Fraction(0))
    browser.sign_in(f"{proxy.url}/", token)
    browser.see("#room", "No delta is left")


def test_an_answer_that_was_cut_off_is_neither_lost_nor_passed_over(publish, proxy, browser):
    publish()
    browser.sign_in(f"{proxy.url}/", make_token(3))
    browser.see("#room", "3 left")
    proxy.loses_reply = lambda path: True
    browser.fill(epsilon="1")
    browser.press("Run")
    browser.see("#room", "not known")
    proxy.loses_reply = lambda path: False
    browser.execute_script("dispatchEvent(new Event('online'))")
    browser.see("#room", "2 left")
    browser.press("COUNT(*)")
    browser.see("#answer table", "Number of rows")
    assert spent() == 1


def test_history_opens_old_answers_at_no_cost_after_the_table_has_changed(publish, proxy, browser):
    site, token = publish(queries_per_minute=1000), make_token()
    paid = site.ask(token, BY_CITY, epsilon=10).json()["rows"]
    for turn in range(19 * 3):  # three releases, each under many names, and then repeats
        site.ask(token, f"SELECT COUNT(*) AS n{turn} FROM purchases", epsilon=1 + turn % 3)
    site.ask(token, "SELECT COUNT(*) AS n56 FROM purchases", epsilon=3)
    before = spent()
    publish(PURCHASES.replace("2024-12", "2025-01"))
    browser.sign_in(f"{proxy.url}/", token)
    browser.press("Older answers")
    browser.press("GROUP BY city")
    assert float(browser.see("#answer td").text) == pytest.approx(paid[0]["mean"], abs=0.051)
    assert browser.see("#answer pre").text == BY_CITY and browser.see("#answer h2", "at no cost")
    assert len(browser.find_elements("css selector", "#history li")) == 58 and spent() == before


def test_what_is_left_is_that_of_the_period_asked_for(publish, proxy, browser):
    with Ledger() as ledger:
        ledger.create_budget("monthly", Cost(Fraction(10)), per="month")
    periods = 'periods = "day=2024-01:2024-02"\ntypes = {day = "date"}\n'
    publish(PURCHASES.replace("shoppers", "monthly") + periods)
    browser.sign_in(f"{proxy.url}/", make_token(3, budget="monthly"))
    browser.fill(epsilon="2")
    browser.press("Run")
    browser.see("#balances", "epsilon 1 left of 3 for 2024-02")
    browser.see("#answer table", "2024-02")
    browser.fill(period="2024-01")
    browser.see("#room", "3 left")
    browser.fill(period="2024-01:2024-02")
    browser.see("#room", "1 left")


def test_limits_and_groups_can_be_typed_and_come_back_from_the_history(publish, proxy, browser):
    publish()
    browser.sign_in(f"{proxy.url}/", make_token())
    browser.see("#limits summary").click()
    browser.fill(sql=BY_CITY, epsilon="1000", bounds="amount=0:12,5", groups="York\nNowhere", max_rows="2")
    browser.press("Run")
    assert "Hull" not in browser.see("#answer table", "Nowhere").text
    assert float(browser.see("#answer tbody tr", "York").text.split()[1]) == pytest.approx(12.5, abs=0.2)
    browser.refresh()
    browser.press("GROUP BY city")
    browser.press("Edit")
    assert browser.see("#bounds").get_property("value") == "amount=0:12.5"
    browser.press("Run")
    browser.until(lambda: browser.see("#run").is_enabled())
    assert browser.see("#answer h2", "at no cost") and spent() == 1000
