"""An answer stays within its analyst's reach, at no cost, and within nobody else's."""

import pytest

import hushstat as hs
from hushstat.server.state import open_state
from tests.server.serving import PURCHASES, bearer, make_token, spent

SQL = "SELECT city, COUNT(*) AS {} FROM purchases GROUP BY city"


def test_an_answer_opens_after_the_table_has_changed(serve):
    token = make_token()
    client = hs.connect(serve().url, token)
    paid = [client.sql(SQL.format("n") + rest, 5) for rest in ("", "", " ORDER BY n LIMIT 1")]
    client = hs.connect(serve(PURCHASES.replace("2024-12", "2025").replace('"email"', '"city"')).url, token)
    opened = [client.answer(entry["id"]) for entry in client.answers()]
    assert [one.rows() for one in opened] == [paid[2].rows(), paid[0].rows()]
    assert opened[1].table.fields == paid[0].table.fields and opened[1].receipt["replayed"] and spent() == 5
    assert client.answers(1, offset=1)[0]["request"]["sql"] == SQL.format("n")


def test_each_analyst_opens_only_their_own_spelling(serve):
    site = serve()
    first, second = (hs.connect(site.url, make_token()) for _ in range(2))
    first.sql(SQL.format("secret_plan"), 5)
    second.sql(SQL.format("mine"), 5)
    [theirs], [own] = first.answers(), second.answers()
    assert (theirs["epsilon"], own["epsilon"]) == (5, 0)
    for form in ("json", "csv", "tsv", "html", "figures"):
        reply = site.http.get(f"/v1/answers/{own['id']}?form={form}", headers=bearer(second.token))
        assert "mine" in reply.text.lower() and "secret" not in reply.text.lower()
    for other in (theirs["id"], f"{theirs['release']}-paid", "99-paid"):
        with pytest.raises(hs.InputError, match="no such answer"):
            second.answer(other)


def test_an_answer_that_only_the_ledger_holds_opens_for_whoever_paid(serve):
    site = serve()
    payer, other = (hs.connect(site.url, make_token()) for _ in range(2))
    paid, _ = (client.sql(SQL.format("n"), 5) for client in (payer, other))
    with open_state() as store, store.write() as db:
        db.execute("DELETE FROM answers")  # as after the migration from format 1
    assert payer.answer(payer.answers()[0]["id"]).rows() == paid.rows()
    assert other.answers()[0]["id"] is None


def test_every_spelling_of_a_release_opens(serve):
    site, token = serve(), make_token()
    ids = [site.ask(token, f"SELECT COUNT(*) AS n{turn} FROM purchases").json()["id"] for turn in range(23)]
    client = hs.connect(site.url, token)
    assert [entry["id"] for entry in client.answers()] == ids[::-1]
    assert all(f"n{turn}" in client.answer(one).columns for turn, one in enumerate(ids))


def test_the_history_pairs_each_entry_with_its_own_request(serve):
    """Whether it was too large to show, lost in a crash, or kept before entries had numbers."""
    site, token = serve(), make_token()
    groups, large = [[f"x{i}"] for i in range(4000)], SQL.format(f'"{"n" * 18_000}"')
    asked = [large, SQL.format("a"), large, SQL.format("b"), SQL.format("c")]
    assert [site.ask(token, sql, groups=groups).status_code for sql in asked] == [400, 200, 400, 200, 200]
    assert site.ask(token, "no query").status_code == 400
    client = hs.connect(site.url, token)

    def history():
        return [entry["request"] and entry["request"]["sql"] for entry in client.history()][::-1]

    assert history() == asked
    with open_state() as store, store.write() as db:
        db.execute("UPDATE queries SET question = NULL WHERE id <= 2")
    assert history() == asked
    with open_state() as store, store.write() as db:
        db.execute("UPDATE queries SET question = id")
        db.execute("DELETE FROM queries WHERE id = 4")
    assert history() == [*asked[:3], None, asked[4]]


@pytest.mark.parametrize("is_paid", [True, False])
def test_an_analyst_who_fills_their_storage_stops_nobody_else(serve, is_paid):
    """Either by measurements, of which one row is shown, or by free spellings of another's answer."""
    site = serve(megabytes_per_analyst=1)
    greedy, other = (hs.connect(site.url, make_token()) for _ in range(2))
    if is_paid:
        groups = [[i] for i in range(1000)]
        greedy.sql("SELECT customer % 7, AVG(amount) FROM purchases GROUP BY 1 LIMIT 1", 0.001, groups=groups)
    else:
        other.sql(SQL.format("n"), 5)
        padded = SQL.format("n") + " -- " + "é" * 8000  # stored as 48,000 characters, twice
        for turn in range(11):
            greedy.sql(f"{padded}{turn}", 5)
    before = spent()
    with pytest.raises(hs.HushstatError, match="megabytes_per_analyst"):
        greedy.sql(SQL.format("n"), 2)
    assert spent() == before and greedy.answer(greedy.answers()[0]["id"]).rows()
    assert other.sql(SQL.format("n"), 2).rows()
