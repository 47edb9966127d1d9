import stat
import subprocess
import sys
from contextvars import Context
from fractions import Fraction

import pytest

from hushstat.errors import BudgetExhausted, InputError, Unfinished
from hushstat.ledger.balance import Balance
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.request import Pin
from tests.ledger.ledger_helpers import ask, cost, never, spent


def fail(*_):
    raise RuntimeError("broken")


def test_a_new_ledger_is_announced_once_and_private(ledger_path, capsys):
    Ledger().close()
    assert str(ledger_path) in capsys.readouterr().err
    with Ledger() as ledger:
        ask(ledger, fingerprint="f")
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in ledger_path.parent.iterdir())
    assert capsys.readouterr().err == ""


def test_the_charge_is_visible_to_others_before_computing_and_not_before_preparing(ledger):
    with Ledger() as other:
        release = ask(
            ledger, prepare=lambda: spent(other), compute=lambda was: f"{was} {spent(other)}".encode()
        )
        assert release.payload == other.release(release.id).payload == b"0 1"
    assert (release.budget, release.balance_after.left, release.replayed) == (
        "default",
        cost(4, "1e-6"),
        False,
    )


def test_tenths_add_up_exactly_and_the_refusal_names_the_remedy(ledger):
    ledger.create_budget("small", cost(1))
    for _ in range(10):
        ask(ledger, "0.1", budget="small")
    with pytest.raises(BudgetExhausted, match=r"budget create.*same people add up"):
        ask(ledger, "1e-9", budget="small", prepare=never)
    assert (spent(ledger, "small"), ledger.budget("small").releases, spent(ledger)) == (1, 10, 0)


def test_delta_runs_out_on_its_own(ledger):
    ask(ledger, 1, "1e-6")
    with pytest.raises(BudgetExhausted, match="delta 1e-8"):
        ask(ledger, 1, "1e-8")
    ask(ledger, 1)


def test_a_replay_is_free_even_when_nothing_is_left(ledger):
    first = ask(ledger, 5, fingerprint="f")
    with Ledger() as reopened:
        again = ask(reopened, 5, fingerprint="f", prepare=never, compute=never)
    assert (again.id, again.payload, again.replayed, spent(ledger)) == (first.id, b"answer", True, 5)


def test_only_the_same_fingerprint_cost_and_budget_replay(ledger):
    ledger.create_budget("other", cost(9))
    ask(ledger, "0.5", fingerprint="f")
    changes = [{"fingerprint": "g"}, {"epsilon": "0.4"}, {"delta": "1e-9"}, {"budget": "other"}]
    for change in [*changes, {"fingerprint": None}, {"fingerprint": None}]:
        assert not ask(ledger, **{"epsilon": "0.5", "fingerprint": "f", **change}).replayed


def test_a_failure_to_prepare_spends_and_binds_nothing(ledger):
    with pytest.raises(RuntimeError):
        ask(ledger, fingerprint="f", sources=("a.csv",), prepare=fail)
    assert (spent(ledger), ledger.releases(), ledger.sources("default")) == (0, [], [])


def test_a_failure_to_compute_stays_spent(ledger):
    with pytest.raises(Unfinished, match="stays spent"):
        ask(ledger, fingerprint="f", compute=fail)
    assert not ask(ledger, fingerprint="f").replayed
    assert [(each.id, each.finished) for each in ledger.releases()] == [(2, True), (1, False)]
    assert spent(ledger) == 2
    with pytest.raises(InputError, match="interrupted"):
        ledger.release(1)


def test_a_failing_accountant_stops_everything(ledger, monkeypatch):
    monkeypatch.setattr(Balance, "after", fail)
    with pytest.raises(RuntimeError):
        ask(ledger, prepare=never, compute=never)


def test_a_budget_emptied_while_preparing_is_not_overspent(ledger):
    with pytest.raises(BudgetExhausted):
        ask(ledger, 3, prepare=lambda: Context().run(ask, ledger, 3), compute=never)
    assert spent(ledger) == 3


def test_a_source_stays_with_its_budget_until_moved(ledger):
    ledger.create_budget("shoppers", cost(9))
    ask(ledger, budget="shoppers", sources=("a.csv",))
    assert ask(ledger, sources=("joined.csv", "a.csv")).budget == "shoppers"
    with pytest.raises(InputError, match=r"budget move a\.csv default"):
        ask(ledger, budget="default", sources=("a.csv",), prepare=never)
    assert ledger.move_source("a.csv", "default") == {"a.csv": "shoppers"}
    assert ledger.budget_for(None, ["a.csv"]).name == "default"
    with pytest.raises(InputError, match="belongs to"):
        ledger.budget_for(None, ["a.csv", "joined.csv"])
    assert spent(ledger, "shoppers") == 2


def test_a_source_claimed_while_preparing_is_not_charged_elsewhere(ledger):
    ledger.create_budget("other", cost(9))
    with pytest.raises(InputError, match="belongs to"):
        ask(
            ledger,
            sources=("a",),
            prepare=lambda: Context().run(ask, ledger, budget="other", sources=("a",)),
            compute=never,
        )
    assert spent(ledger) == 0


def test_a_budget_cannot_be_made_again(ledger):
    ask(ledger)
    with pytest.raises(InputError, match="exists"):
        ledger.create_budget("default", cost(100))


def test_default_may_be_defined_before_its_first_use(ledger):
    ledger.create_budget("default", cost(2))
    assert ask(ledger).balance_after.left == cost(1)


@pytest.mark.parametrize("name", ["", "two words", "=1+1", "a\n", "x" * 65, "\udcff"])
def test_unusable_names_are_refused(ledger, name):
    with pytest.raises(InputError, match="name of a budget"):
        ledger.create_budget(name, cost(1))


@pytest.mark.parametrize("number", [0, 1, -1, 10**30])
def test_unknown_releases_are_refused(ledger, number):
    with pytest.raises(InputError, match="no release"):
        ledger.release(number)


def test_odd_fractions_cannot_grow_the_stored_balance(ledger):
    epsilons = [Fraction(10**90, 10**92 + n) for n in range(60)]
    for epsilon in epsilons:
        ask(ledger, epsilon)
    assert 0 <= spent(ledger) - sum(epsilons) < Fraction(1, 10**400)
    assert spent(ledger).denominator <= 10**500


def test_a_table_may_not_change_under_one_version(ledger):
    for pin in [("t", "1", "a"), ("t", "1", "a"), ("t", "2", "b"), ("u", "1", "b")]:
        ledger.pin_versions([Pin(*pin)])
    with pytest.raises(InputError, match="new version"):
        ledger.pin_versions([Pin("t", "1", "b")])


def test_the_ledger_loads_no_numpy():
    code = "import sys, hushstat.ledger.ledger; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
