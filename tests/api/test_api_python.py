import shutil
from datetime import date
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.releases.result import Result, from_bytes, to_bytes
from hushstat.result_table import ResultTable

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def plenty():
    with Ledger() as ledger:
        ledger.create_budget("plenty", Cost(Fraction(10**6), Fraction(1, 2)))
    return "plenty"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_unchanged_frame_is_replayed(shop, frame):
    table = frame(pd.read_csv(shop).to_dict("list"))
    first, again = (hs.protect(table, person="customer").agg(hs.count()).publish() for _ in range(2))
    assert (first.receipt["replayed"], again.receipt["replayed"]) == (False, True)
    assert first.rows() == again.rows() == first.to_polars().to_dicts() == first.to_arrow().to_pylist()


def test_a_frame_changed_in_place_is_charged_again(shop):
    table = pd.read_csv(shop)
    asked = hs.protect(table, person="customer").agg(hs.sum("amount"))
    asked.publish()
    table.loc[5, "amount"] += 1
    assert hs.protect(table, person="customer").agg(hs.sum("amount")).publish().receipt["epsilon_left"] == 3


def test_a_question_kept_while_its_file_changes_is_charged_again(shop):
    asked = hs.protect(shop, person="customer").agg(hs.count())
    asked.publish()
    shop.write_text(shop.read_text() + "1,city_000,2022,5\n")
    assert not asked.publish().receipt["replayed"]


def test_a_glob_is_one_table(shop, plenty):
    shutil.copy(shop, "purchases-2.csv")
    found = hs.protect("purchases*.csv", person="customer", budget=plenty).agg(hs.count()).publish(10**5)
    assert found.rows()[0]["count"] == pytest.approx(2 * len(pd.read_csv(shop)), rel=1e-3)


def test_a_zcdp_budget_answers_more_small_questions(shop):
    with Ledger() as ledger:
        ledger.create_budget("z", Cost(Fraction(1), Fraction(1, 10**6)), accounting="zcdp")
    table = hs.protect(shop, person="customer", budget="z")
    for limit in range(1, 61):  # as a plain sum, 50 would fit
        receipt = table.agg(hs.people()).publish(0.02, max_groups=limit).receipt
    assert receipt["accounting"] == "zcdp"


def test_laplace_is_charged_every_time_and_has_the_right_scale():
    """The mean of 10^5 absolute draws is within 3% of the scale, at 9 standard deviations: chance < 1e-15."""
    noisy = hs.laplace(np.full((100, 1000), 7.0), sensitivity=3, epsilon=2)
    assert noisy.shape == (100, 1000)
    assert np.abs(noisy - 7).mean() == pytest.approx(1.5, rel=0.03)
    assert hs.laplace(7, 1, 1) != hs.laplace(7, 1, 1)
    with pytest.raises(hs.BudgetExhausted):
        hs.laplace(7, 1, 1.5)


@pytest.mark.parametrize(
    ("values", "sensitivity"),
    [([], 1), ([np.nan], 1), (["x"], 1), ([2**53 + 1], 1), (Fraction(1, 3), 1), (1, 0), (1, np.inf)],
)
def test_laplace_refuses_bad_input(values, sensitivity):
    with pytest.raises(hs.InputError):
        hs.laplace(values, sensitivity)
    assert hs.laplace(1, 1, 5) != 1  # nothing was spent


def test_a_receipt_prints_when_too_few_people_allow_no_tuning(shop):
    asked = hs.protect(shop, person="customer").agg(hs.variance("amount"))
    release = asked.publish(0.001, bounds={"amount": (-1e150, 1e150)}, max_rows=10**12)
    assert "Too few people" in str(release.receipt)


def test_listed_values_that_are_one_number_are_one_group(shop):
    key = "CASE WHEN year = 1 THEN 9007199254740992 WHEN year = 2 THEN 9007199254740993 ELSE 0.5 END"
    assert (
        len(
            hs.protect(shop, person="customer").sql(
                f"SELECT year, {key}, COUNT(*) FROM purchases GROUP BY 1, 2"
            )
        )
        == 6
    )


def test_an_unknown_option_is_named(shop):
    with pytest.raises(hs.InputError, match="max_rows"):
        hs.protect(shop, person="customer").agg(hs.count()).publish(maxrows=3)


def stored_sample():
    keys = [["北京", None], [date(2024, 1, 31), None]]
    triple = (np.array([3, 0]), np.array([1.5, np.nan]), np.array([4.5, np.inf]))
    return Result(keys, [triple], {"notes": []}), ResultTable({"city": keys[0], "count": triple[0]})


@pytest.mark.parametrize(
    ("payload", "is_old"),
    [(to_bytes(*stored_sample()), False), ((FIXTURES / "result-format-1.bin").read_bytes(), True)],
)
def test_a_stored_result_opens_whole(payload, is_old):
    (result, table), (expected, expected_table) = from_bytes(payload), stored_sample()
    if is_old:
        assert result.facts["notes"].pop().startswith("hushstat 0.1.0 made these figures")
    np.testing.assert_equal((vars(result), table.columns), (vars(expected), expected_table.columns))


def test_a_result_of_a_newer_format_is_refused():
    with pytest.raises(hs.LedgerError, match="Upgrade"):
        from_bytes(b'{"format_version": 99}\n')
