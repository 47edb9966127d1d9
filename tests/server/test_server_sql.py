"""Analysts get the SQL that the owner gets, as far as its time has a bound."""

from dataclasses import replace

import pytest

import hushstat as hs
from hushstat.measure import selecting
from tests.server.serving import make_token, spent

FIRSTS = "(SELECT * FROM purchases QUALIFY ROW_NUMBER() OVER (PARTITION BY customer ORDER BY amount) = 1)"


def test_windows_subqueries_and_outer_selects_are_answered(serve):
    client = hs.connect(serve().url, make_token())

    def figure(text):
        return client.sql(text, epsilon=1000).rows()[0]["x"]

    people = figure("SELECT COUNT(DISTINCT customer) AS x FROM purchases")
    assert figure(f"SELECT COUNT(*) AS x FROM {FIRSTS}") == people
    assert figure("SELECT COUNT(DISTINCT customer) FILTER (WHERE amount > -1) AS x FROM purchases") == people
    again = "EXISTS (SELECT 1 FROM purchases b WHERE b.customer = a.customer)"
    assert figure(f"SELECT COUNT(DISTINCT customer) AS x FROM purchases a WHERE {again}") == people
    shares = "SELECT UPPER(city) c, COUNT(*) / SUM(COUNT(*)) OVER () AS s FROM purchases GROUP BY city"
    assert figure(f"SELECT SUM(s) AS x FROM ({shares}) WHERE c LIKE '%'") == pytest.approx(1)


def test_a_paid_answer_can_be_had_directly_and_at_another_confidence(serve):
    client, text = hs.connect(serve().url, make_token()), "SELECT COUNT(*) AS n FROM purchases"
    usual, narrow = client.sql(text), client.sql(text, direct=True, confidence=0.5)
    assert (narrow.receipt["estimator"], narrow.receipt["confidence"], spent()) == ("direct", 0.5, 1)
    wide, half = (one.rows()[0]["n_high"] - one.rows()[0]["n_low"] for one in (usual, narrow))
    assert half < wide
    with pytest.raises(hs.InputError, match="confidence must be"):
        client.sql(text, confidence=2)


def test_the_range_of_a_key_is_not_named_by_another_analysts_alias(serve, monkeypatch):
    def with_range(self, delta):
        return replace(choose(self, delta), key_range=selecting.KeyRange(0, 1, 2, 1))

    choose = selecting._Chooser.choose
    monkeypatch.setattr(selecting._Chooser, "choose", with_range)
    site, text = serve(), "SELECT {0}, COUNT(*) FROM (SELECT customer % 3 AS {0} FROM purchases) GROUP BY 1"
    site.ask(make_token(), text.format("secret"))
    reply = site.ask(make_token(), text.format("mine"))
    assert reply.json()["receipt"]["replayed"] and "secret" not in reply.text
    assert "customer" in reply.json()["receipt"]["key_range"]["key"]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT COUNT(*) FROM (SELECT customer FROM purchases UNION ALL SELECT customer FROM purchases)",
        "SELECT COUNT(*) FROM purchases a WHERE EXISTS "
        "(SELECT 1 FROM purchases b WHERE b.customer = a.customer AND b.amount > a.amount)",
        "SELECT YEAR(COUNT(*)) FROM purchases",
    ],
    ids=["union of rows", "rows against rows", "wrong type"],
)
def test_what_is_refused_costs_nothing(serve, text):
    with pytest.raises(hs.InputError):
        hs.connect(serve().url, make_token()).sql(text)
    assert spent() == 0


def joined_on(key, other):
    grouped = f"(SELECT customer, {key} AS k FROM purchases GROUP BY 1, 2)"
    return (
        f"SELECT COUNT(*) AS n FROM purchases p JOIN {grouped} g ON g.customer = p.customer AND g.k = {other}"
    )


def test_text_that_a_join_reads_as_another_type_makes_no_side_unique(serve):
    """One person's five rows would be 5^n after n such joins, and the time of the reply would show them."""
    site, token = serve(), make_token()
    for key, other in {
        "'0e' || amount": "0",
        "amount": "10",
        "day": "DATE '2024-01-15'",
        "city": "TRUE",
    }.items():
        assert "CAST it there" in site.ask(token, joined_on(key, other)).json()["error"]
    assert spent() == 0
    for key, other, rows in (("CAST(amount AS DOUBLE)", "10", 400), ("MONTH(day)", "MONTH(p.day) + 1", 600)):
        assert site.ask(token, joined_on(key, other), epsilon=1000).json()["rows"][0]["n"] == rows


def test_integers_that_round_to_one_number_do_not_all_match_it(serve):
    key = f"CASE WHEN MONTH(day) = 1 THEN {2**60} ELSE {2**60 + 1} END"
    reply = serve().ask(make_token(), joined_on(key, "POWER(2, 60)"), epsilon=1000)
    assert (reply.json()["rows"][0]["n"] or 0) <= 1200


def test_an_analyst_who_is_short_of_delta_spoils_no_answer_for_others(serve):
    site, short, text = serve(), make_token(1000), "SELECT city, COUNT(*) FROM purchases GROUP BY city"
    site.ask(short, text, epsilon=2, delta=0.99999999999e-6)  # all but 1e-17 of the allowance's
    first, other, again, third = (
        site.ask(token, text).json()["receipt"] for token in (short, make_token(), short, make_token())
    )
    assert first["delta"] < 1e-19 and other["delta"] > 9e-10
    assert (again["id"], third["id"]) == (first["id"], other["id"])
