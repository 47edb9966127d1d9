"""Analysts get the SQL that the owner gets, as far as its time has a bound."""

import pytest

import hushstat as hs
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
