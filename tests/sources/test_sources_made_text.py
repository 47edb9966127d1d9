"""Text that a query makes and then parses is checked too. At this epsilon no figure is moved by noise."""

from fractions import Fraction

import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost

EXACT = 10**6


@pytest.fixture(autouse=True)
def ledger():
    with Ledger() as opened:
        opened.create_budget("default", Cost(Fraction(100 * EXACT), Fraction(1, 1000)))
        yield opened


def count(values, rows, **reading):
    table = hs.protect({"k": values}, one_row_per_person=True, name="t", **reading)
    return table.sql(f"SELECT COUNT(*) AS n FROM {rows}", EXACT).rows()[0]["n"]


AMOUNT = "CAST(REPLACE(k, ' kr', '') AS DOUBLE)"
DAY_FIRST = {"date_format": "%d/%m/%Y"}


@pytest.mark.parametrize(
    ("values", "rows", "cause", "reading"),
    [
        (["03/04/2024 x", "2024-04-03 y"], "t WHERE MONTH(LEFT(k, 10)) = 4", "comes first", DAY_FIRST),
        (["03/04/2024"] * 2, "(SELECT TRIM(k) AS d FROM t) WHERE MONTH(d) = 4", "comes first", DAY_FIRST),
        (["2,5 kr", "3 kr"], f"t WHERE {AMOUNT} > 2", "decimal comma", {"decimal": ","}),
        (["1,234 kr", "1 kr"], f"t WHERE {AMOUNT} < 2", "two ways", {"decimal": ","}),
    ],
)
def test_text_that_needs_an_option_is_refused_until_it_has_it(ledger, values, rows, cause, reading):
    with pytest.raises(hs.InputError, match=cause):
        count(values, rows)
    assert not ledger.releases()
    assert count(values, rows, **reading) == 2


@pytest.mark.parametrize(
    ("values", "test", "cause"),
    [
        (["45000", "45001"], "YEAR(TRIM(k)) = 2023", "day number"),
        (["3 Kr", "4 Kr"], f"{AMOUNT} > 2", "not a number"),
        (["ja", "nei"], "CAST(LOWER(k) AS BOOLEAN)", "not true or false"),
    ],
)
def test_text_of_which_none_can_be_read_is_refused(values, test, cause):
    with pytest.raises(hs.InputError, match=cause):
        count(values, f"t WHERE {test}")


@pytest.mark.parametrize(
    ("values", "test"),
    [
        (["3 kr", "on request"], f"{AMOUNT} > 2"),
        (["2,5", "1"], "CAST(REPLACE(k, ',', '.') AS DOUBLE) > 2"),
        (["2024-04-03", "03/04/2024"], "MONTH(CASE WHEN k LIKE '%-%' THEN TRIM(k) END) = 4"),
        (["2024-04-03 09:30", "11:00"], "CAST(TRIM(k) AS TIME) < '10:00'"),
    ],
)
def test_an_expression_can_pick_what_is_readable(values, test):
    assert count(values, f"t WHERE {test}") == 1
