import math
from fractions import Fraction

import dp_accounting
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.errors import BudgetExhausted, InputError
from hushstat.ledger.balance import Balance
from hushstat.privacy.cost import Cost, format_amount, parse_delta, parse_epsilon
from hushstat.privacy.zcdp import epsilon_for, rho_for
from tests.ledger.ledger_helpers import ask, cost


def renyi_epsilon(rho, delta):
    accountant = dp_accounting.rdp.RdpAccountant(1 + np.geomspace(0.02, 1e5, 4000))
    accountant.compose(dp_accounting.ZCDpEvent(float(rho)))
    return accountant.get_epsilon(float(delta))


@pytest.mark.parametrize("epsilon", ["0.05", "1", "5", "100"])
@pytest.mark.parametrize("delta", ["1e-3", "1e-6", "1e-30"])
def test_conversion_matches_dp_accounting_and_covers_the_exact_gaussian(epsilon, delta):
    rho = rho_for(Fraction(epsilon), Fraction(delta))
    assert renyi_epsilon(rho, delta) == pytest.approx(float(epsilon), rel=1e-5)
    assert dp_accounting.get_epsilon_gaussian(1 / math.sqrt(2 * rho), float(delta)) < float(epsilon)


@given(st.integers(1, 999), st.integers(-9, 12), st.integers(1, 100))
def test_conversion_round_trips_over_the_whole_range(digits, power, delta_power):
    epsilon, delta = digits * Fraction(10) ** power, Fraction(1, 10**delta_power)
    rho = rho_for(epsilon, delta)
    assert rho > 0
    assert epsilon_for(rho, delta) <= epsilon * (1 + Fraction(1, 10**9))
    assert epsilon_for(rho * Fraction("1.000001"), delta) > epsilon


def test_a_hundred_small_questions_match_an_independent_accountant(ledger):
    ledger.create_budget("z", cost(5, "1e-6"), "zcdp")
    for _ in range(100):
        balance = ask(ledger, "0.05", "1e-9", budget="z").balance_after
    assert balance.used == Fraction(1, 8)
    assert float(balance.spent.epsilon) == pytest.approx(renyi_epsilon(0.125, 5e-7), rel=1e-5)
    assert balance.spent.epsilon < 2.6
    assert balance.spent.delta == Fraction("6e-7")


def test_releases_may_use_only_the_selection_share_of_delta(ledger):
    ledger.create_budget("z", cost(5, "1e-6"), "zcdp", Fraction("1e-7"))
    ask(ledger, "0.1", "1e-7", budget="z")
    with pytest.raises(BudgetExhausted):
        ask(ledger, "0.1", "1e-20", budget="z")
    assert ledger.budget("z").accounting == "zcdp"
    assert ledger.budget("z").balance.limit == rho_for(Fraction(5), Fraction("9e-7"))


@given(st.sampled_from(["sum", "zcdp"]), st.lists(st.fractions(0, 1, max_denominator=99), max_size=8))
def test_costs_chosen_from_what_is_left_never_pass_the_total(accounting, shares):
    balance = Balance.new(cost(3, "1e-6"), accounting)
    for share in [*shares, 1]:
        left = balance.left
        assert not balance.affords(left + cost("1e-9"))
        assert balance.affords(cost(format_amount(left.epsilon, "down"), format_amount(left.delta, "down")))
        balance = balance.after(Cost(left.epsilon * share, left.delta * share))
    assert balance.spent.delta == Fraction("1e-6")
    epsilon = balance.used if accounting == "sum" else renyi_epsilon(balance.used, 5e-7)
    assert epsilon == pytest.approx(3, rel=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        (cost(0), "sum"),
        (cost(1, 1), "sum"),
        (cost(1), "zcdp"),
        (cost(1), "renyi"),
        (cost(1, "1e-6"), "sum", Fraction(0)),
        (cost(1, "1e-6"), "zcdp", Fraction("1e-6")),
    ],
)
def test_impossible_budgets_are_refused(arguments):
    with pytest.raises(InputError):
        Balance.new(*arguments)


@pytest.mark.parametrize("value", [0.1, "0.1", "1/10", " 1e-1 ", np.float32(0.1), Fraction(1, 10)])
def test_amounts_mean_what_was_written(value):
    assert parse_epsilon(value) == parse_delta(value) == Fraction(1, 10)


@pytest.mark.parametrize("value", [math.nan, math.inf, 0, -1, "", "1,5", "1/0", "1e999999999", None, True])
def test_bad_amounts_name_their_argument(value):
    with pytest.raises(InputError, match=r"^epsilon"):
        parse_epsilon(value)
    with pytest.raises(InputError, match=r"^delta"):
        parse_delta(value)


def test_costs_are_exact_and_never_negative_and_small_ones_print():
    with pytest.raises(TypeError):
        Cost(0.1)
    with pytest.raises(ValueError, match="negative"):
        cost(-1)
    assert str(cost(100, "1e-12")) == "epsilon 100, delta 1e-12"
