import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from fractions import Fraction

import numpy as np
import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.server.turns import Turns
from tests.server.serving import PURCHASES, bearer, make_budget, make_token, spent, write_purchases

COUNT = "SELECT COUNT(*) AS n FROM purchases"
BY_CITY = "SELECT city, AVG(amount) AS mean FROM purchases GROUP BY city"
LOOKUPS = """
[tables.regions]
source = "regions.csv"
public = true
[tables.members]
source = "members.csv"
person = "customer"
one_row_per_person = true
budget = "shoppers"
"""


def write_lookups(folder):
    (folder / "regions.csv").write_text("city,region\nLeeds,West\nYork,North\nHull,North\n")
    (folder / "members.csv").write_text("customer,tier\n" + "".join(f"{i},t{i % 2}\n" for i in range(600)))


def test_the_client_gets_a_release_and_a_repeat_is_free_for_anyone(serve, folder):
    site = serve(PURCHASES + 'types = {day = "date"}')
    first = hs.connect(site.url, make_token(name="first-asker"))
    second = hs.connect(site.url + "/", make_token() + "\n")
    release = first.sql("SELECT day AS own_alias, AVG(amount) FROM purchases GROUP BY day", epsilon=1000)
    assert release.columns["own_alias"] == [date(2024, 1, 15), date(2024, 2, 15)]
    assert release.to_pandas()["mean_amount"].tolist() == pytest.approx([20, 20], abs=2)
    assert "each customer" in str(release.receipt)
    release.write(folder / "out.parquet")

    again = second.sql("select avg(p.amount), p.day from PURCHASES p group by 2", epsilon=1000)
    assert again.receipt["replayed"] and spent() == 1000
    assert np.array_equal(again.columns["mean_amount"], release.columns["mean_amount"])
    assert (first.allowance()["epsilon_spent"], second.allowance()["epsilon_spent"]) == (1000, 0)
    seen = json.dumps([dict(again.receipt), second.history(), second.allowance(), second.tables()])
    assert not any(secret in seen for secret in ("first-asker", "own_alias", str(folder), "email"))
    assert first.token not in repr(first)

    first.sql("SELECT day, AVG(amount) FROM purchases GROUP BY day LIMIT 1", epsilon=1000)
    asked = [(entry["replayed"], "LIMIT" in entry["request"]["sql"]) for entry in first.history()]
    assert asked == [(True, True), (False, False)]
    limited = first.sql(BY_CITY, bounds={"amount": np.array([0, 50])}, max_rows=np.int64(2), groups=["Bath"])
    assert (limited.columns["city"], limited.receipt["max_rows"]) == (["Bath"], 2)


def test_tokens_and_allowances(serve):
    site, token = serve(), make_token(1, "small")
    for path in ("tables", "allowance", "history", "owner/overview"):
        assert site.http.get(f"/v1/{path}").status_code == 401
        assert site.http.get(f"/v1/{path}", headers=bearer("hush_wrong")).status_code == 401
    assert site.http.get("/v1/owner/overview", headers=bearer(token)).status_code == 401
    assert site.http.post("/v1/query", json={"sql": COUNT}).status_code == 401
    with pytest.raises(hs.InputError, match="unknown or revoked"):
        hs.connect(site.url, "hush_wrong")

    client = hs.connect(site.url, token)
    client.sql(COUNT, 0.7)
    assert site.ask(token, COUNT, epsilon=0.4).status_code == 403
    with pytest.raises(hs.BudgetExhausted, match=r"epsilon 0\.3"):
        client.sql(COUNT, 0.4)
    client.sql(COUNT, 0.3)
    assert client.sql(COUNT, 0.7).receipt["replayed"] and spent() == 1
    (budget,) = site.owner("overview").json()["budgets"]
    assert [(charge["analyst"], charge["epsilon"]) for charge in budget["latest"]] == [
        ("small", 0.3),
        ("small", 0.7),
    ]

    with Ledger() as ledger:
        ledger.revoke_token("small")
    assert site.ask(token, COUNT, epsilon=0.7).status_code == 401


def test_a_query_reaches_only_what_is_declared_for_its_budget(serve, folder):
    write_lookups(folder)
    make_budget("staff")
    shutil.copy(folder / "members.csv", folder / "pay.csv")
    site = serve(
        PURCHASES + LOOKUPS + '[tables.pay]\nsource = "pay.csv"\nperson = "customer"\nbudget = "staff"'
    )
    token = make_token()
    refused = {
        "SELECT COUNT(*) FROM pay": "no table 'pay'",
        "SELECT COUNT(*) FROM 'pay.csv'": "",
        "SELECT COUNT(*) FROM read_csv('pay.csv')": "only the tables",
        "SELECT COUNT(*) FROM information_schema.tables": "no table",
        "SELECT COUNT(email) FROM purchases": "The columns are: customer, city, amount, day.",
        "SELECT COUNT(email) FROM (SELECT * FROM purchases)": "no column",
        "SELECT * FROM purchases": "",
        "SELECT customer, COUNT(*) FROM purchases GROUP BY customer": "single people",
        "DROP TABLE purchases": "starts with SELECT",
        "SELECT COUNT(*) FROM purchases a JOIN purchases b USING (customer)": "many rows",
        "SELECT COUNT(*) FROM purchases p JOIN regions r ON p.city = r.region": "several times",
        "SELECT SUM(YEAR(amount + 1)) FROM purchases": "",
        "": "",
    }
    for sql, words in refused.items():
        reply = site.ask(token, sql)
        assert reply.status_code == 400 and words in reply.json()["error"], sql
        assert str(folder) not in reply.text
    for fields in (
        {"groups": "regions.csv"},
        {"groups": []},
        {"budget": "staff"},
        {"engine": "spark"},
        {"epsilon": 0},
        {"epsilon": "1"},
        {"epsilon": 1e-7},
        {"delta": 0},
        {"bounds": {"amount": [5, 1]}},
    ):
        assert site.ask(token, BY_CITY, **fields).status_code == 400, fields
    assert spent() == 0
    assert [table["name"] for table in hs.connect(site.url, token).tables()] == [
        "purchases",
        "regions",
        "members",
    ]

    joined = "FROM purchases JOIN regions USING (city) JOIN members USING (customer) WHERE tier = 't0'"
    rows = site.ask(token, f"SELECT region, COUNT(*) AS n {joined} GROUP BY 1", epsilon=1000).json()["rows"]
    assert {row["region"]: row["n"] for row in rows} == pytest.approx({"North": 400, "West": 200}, abs=20)


def test_declared_groups_and_bounds_follow_the_column(serve, folder):
    (folder / "cities.csv").write_text("city\nYork\nBath\n")
    site = serve(
        PURCHASES + 'groups = {CITY = "cities.csv", day = [2024-01-15]}\nbounds = {amount = [0, 15]}'
    )
    client = hs.connect(site.url, make_token())
    release = client.sql(
        "SELECT c, SUM(a) AS s FROM (SELECT city c, amount a FROM purchases) GROUP BY c", 1000
    )
    assert release.columns["c"] == ["Bath", "York"] and release.receipt["delta"] == 0
    assert release.columns["s"].tolist() == pytest.approx([0, 400 * 15], abs=300)
    crossed = client.sql("SELECT amount > 15 AS big, day, city, COUNT(*) FROM purchases GROUP BY 1, 2, 3")
    assert len(crossed) == 3 * 1 * 2 and crossed.receipt["delta"] == 0
    changed = client.sql(
        "SELECT city, SUM(amount) FROM (SELECT UPPER(city) city, amount * 2 amount FROM purchases) GROUP BY 1"
    )
    assert changed.receipt["bounds"] == {} and changed.receipt["delta"] > 0


def test_one_odd_person_changes_no_status_and_no_shape(serve, folder):
    queries = [
        "SELECT SUM(amount), AVG(1 / (amount - 7)) FROM purchases",
        "SELECT COUNT(*) FROM purchases WHERE customer = 'odd' AND CAST(city AS INTEGER) > LN(-amount)",
        "SELECT MONTH(day), COUNT(*) FROM purchases GROUP BY 1",
        "SELECT COUNT(nothing) FROM purchases",
    ]

    def seen(site):
        token = make_token()
        replies = [site.ask(token, sql, epsilon=5) for sql in queries]
        shapes = [
            (r.status_code, r.json().get("error"), [list(row) for row in r.json().get("rows", ())])
            for r in replies
        ]
        return shapes, hs.connect(site.url, token).tables()[0]["columns"]

    without = seen(serve())
    write_purchases(folder, "odd,Atlantis,lots,31/02/2024,x\nodd,,7,,x\nodd,1e999,1e999,99999-01-01,x\n")
    assert seen(serve(PURCHASES.replace("2024-12", "2025-01"))) == without
    assert [status for status, *_ in without[0]] == [200, 200, 200, 400]


def test_a_source_that_changes_is_not_noticed_while_serving_and_is_refused_after(serve, folder):
    site, token = serve(), make_token()
    first = site.ask(token, COUNT).json()["rows"]
    (folder / "purchases.csv").write_text("customer,city,amount,day,email\n1,a,1,,\n")
    assert site.ask(token, COUNT, epsilon=1000).json()["rows"][0]["n"] == pytest.approx(1200, abs=50)
    shutil.copy(folder / "purchases.csv", folder / "other.csv")
    for sections in (
        PURCHASES,
        PURCHASES.replace("purchases.csv", "other.csv"),
        PURCHASES.replace("s.purchases", "s.p"),
    ):
        with pytest.raises(hs.InputError, match="has changed since it was first used as version '2024-12'"):
            serve(sections)
    write_purchases(folder)
    again = serve().ask(token, COUNT).json()
    assert again["receipt"]["replayed"] and again["rows"] == first
    assert not serve(PURCHASES.replace("2024-12", "2")).ask(token, COUNT).json()["receipt"]["replayed"]


def test_a_refusal_by_the_ledger_names_no_path(serve, folder):
    site, token = serve(), make_token()
    assert site.ask(token, COUNT).status_code == 200
    make_budget("elsewhere")
    with Ledger() as ledger:
        ledger.move_source(str((folder / "purchases.csv").resolve()), "elsewhere")
    reply = site.ask(token, COUNT)
    assert reply.status_code == 403 and "purchases.csv" not in reply.text and "elsewhere" not in reply.text


def test_fifty_analysts_at_once_cannot_overspend(serve):
    make_budget("tight", 2)
    site = serve(PURCHASES.replace("shoppers", "tight"))
    tokens = [make_token(Fraction(1, 4), budget="tight") for _ in range(50)]
    with ThreadPoolExecutor(50) as pool:
        same = list(pool.map(lambda token: site.ask(token, COUNT, epsilon=0.2).json(), tokens))
        own = list(
            pool.map(lambda i: site.ask(tokens[i], f"{COUNT} WHERE amount > {i}", epsilon=0.2), range(50))
        )
    assert all(reply["rows"] == same[0]["rows"] for reply in same)
    assert sum(not reply["receipt"]["replayed"] for reply in same) == 1
    assert sorted(reply.status_code for reply in own) == [200] * 9 + [403] * 41
    with Ledger() as ledger:
        assert sorted(a.balance.spent.epsilon for a in ledger.tokens()) == [0] * 40 + [Fraction(1, 5)] * 10
    assert spent("tight") == 2


@pytest.mark.parametrize("path", ["allowance", "history", "answers"])
def test_whatever_an_analyst_can_make_large_takes_a_turn(serve, monkeypatch, path):
    client, turn, takers = hs.connect(serve().url, make_token()), Turns.turn, []
    monkeypatch.setattr(
        Turns, "turn", lambda self, name, asked: takers.append(name) or turn(self, name, asked)
    )
    getattr(client, path)()
    assert len(takers) == 1
