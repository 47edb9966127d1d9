from fractions import Fraction

import pytest

from hushstat.errors import BudgetExhausted, InputError
from tests.ledger.ledger_helpers import ask, cost, never, spent


@pytest.fixture
def tokens(ledger):
    return {name: ledger.create_token(name, "default", Fraction(3)) for name in ("first", "second")}


def test_only_a_hash_is_stored(ledger, ledger_path, tokens):
    assert ledger.authenticate(tokens["first"]).name == "first"
    assert [ledger.authenticate(wrong) for wrong in ("", tokens["first"][:-1], "\udcff")] == [None] * 3
    ledger.close()
    assert tokens["first"][5:].encode() not in ledger_path.read_bytes()


def test_delta_defaults_to_the_same_share_of_the_budget(ledger, tokens):
    ledger.create_token("large", "default", Fraction(50))
    ledger.create_token("no-delta", "default", Fraction(1), Fraction(0))
    totals = [each.balance.total for each in ledger.tokens()]
    assert totals == [cost(3, "6e-7"), cost(50, "1e-6"), cost(1), cost(3, "6e-7")]


def test_allowances_cap_each_analyst_and_the_budget_caps_all(ledger, tokens):
    with pytest.raises(BudgetExhausted, match="allowance"):
        ask(ledger, 1, "7e-7", analyst="first", prepare=never)
    ask(ledger, 3, analyst="first")
    with pytest.raises(BudgetExhausted, match="allowance"):
        ask(ledger, "0.1", analyst="first", prepare=never)
    with pytest.raises(BudgetExhausted, match=r"budget 'default' has epsilon 2.*ask the owner"):
        ask(ledger, 3, analyst="second", prepare=never)
    assert (spent(ledger), ledger.analyst("second").balance.spent) == (3, cost(0))


def test_a_repeat_is_free_for_any_analyst_and_enters_their_history(ledger, tokens):
    paid = ask(ledger, fingerprint="f", analyst="first")
    assert ask(ledger, fingerprint="f", analyst="second", compute=never).replayed
    own = ask(ledger, "0.5", analyst="second")
    assert [(q.release.id, q.replayed) for q in ledger.history("second")] == [
        (own.id, False),
        (paid.id, True),
    ]
    assert len(ledger.history("first")) == len(ledger.history("second", limit=1)) == 1
    assert ledger.analyst("second").balance.spent == cost("0.5")


def test_a_token_gets_nothing_from_another_budget(ledger, tokens):
    ledger.create_budget("other", cost(9))
    ask(ledger, budget="other", fingerprint="f")
    with pytest.raises(InputError, match="is for the budget"):
        ask(ledger, budget="other", fingerprint="f", analyst="first")


def test_a_revoked_token_gets_nothing_and_keeps_its_name(ledger, tokens):
    ask(ledger, fingerprint="f")
    with pytest.raises(InputError, match="revoked"):
        ask(ledger, analyst="first", prepare=lambda: ledger.revoke_token("first"), compute=never)
    with pytest.raises(InputError, match="revoked"):
        ask(ledger, fingerprint="f", analyst="first")
    with pytest.raises(InputError, match="taken"):
        ledger.create_token("first", "default", Fraction(1))
    assert (ledger.authenticate(tokens["first"]), spent(ledger)) == (None, 1)


def test_an_allowance_accounts_as_its_budget_does(ledger):
    ledger.create_budget("z", cost(10, "1e-6"), "zcdp")
    ledger.create_token("third", "z", Fraction(5))
    ask(ledger, "0.5", budget="z", analyst="third")
    balance = ledger.analyst("third").balance
    assert (balance.accounting, balance.used, balance.delta_limit) == (
        "zcdp",
        Fraction(1, 8),
        Fraction("25e-8"),
    )


@pytest.mark.parametrize("accounting", ["sum", "zcdp"])
@pytest.mark.parametrize(("allowance", "each"), [("1", "0.05"), ("0.09", "0.01"), ("10", "1/7")])
def test_the_default_delta_lasts_as_long_as_epsilon(ledger, accounting, allowance, each):
    ledger.create_budget("b", cost(10, "1e-6"), accounting)
    ledger.create_token("ann", "b", Fraction(allowance))
    epsilon = Fraction(each)
    while ledger.analyst("ann").balance.left.epsilon >= epsilon:
        paid = ask(ledger, epsilon, "1e-8", budget="b", analyst="ann", delta_is_default=True).cost
        assert 0 < paid.delta <= Fraction("1e-8")
    assert ledger.releases()


def test_a_default_delta_does_not_keep_analysts_from_sharing_an_answer(ledger):
    ledger.create_token("ann", "default", Fraction(1), Fraction("1.2e-8"))
    asked = {"fingerprint": "f", "delta_is_default": True}
    assert ask(ledger, "0.5", "1e-8", analyst="ann", **asked).cost == cost("0.5", "6e-9")
    assert ask(ledger, "0.5", "1e-8", **asked).replayed


def test_the_answer_of_a_token_with_little_delta_is_its_own(ledger):
    ledger.create_token("ann", "default", Fraction(1), Fraction("1e-60"))
    asked = {"fingerprint": "f", "delta_is_default": True}
    replayed = [ask(ledger, "0.5", "1e-8", analyst=name, **asked).replayed for name in ("ann", "ann", None)]
    assert replayed == [False, True, False]
