"""Checking a request and charging it. Every function runs inside the caller's transaction."""

from dataclasses import replace
from sqlite3 import Connection

from hushstat.ledger import analysts, budgets, membership, releases
from hushstat.ledger.accounts import Account
from hushstat.ledger.budgets import Budget
from hushstat.ledger.releases import Charge, PeriodsCharged
from hushstat.ledger.request import Request
from hushstat.periods import touched
from hushstat.privacy.cost import Cost

_OWNER_REMEDY = (
    "Ask for less, or make another budget (hushstat budget create NAME --epsilon E) and move the source "
    "to it (hushstat budget move SOURCE NAME). Budgets over the same people add up."
)
_ANALYST_REMEDY = "Ask for less, or ask the owner of the data."


def payer(db: Connection, request: Request, name: str | None) -> Budget:
    budget = budgets.resolve(db, name, request.sources, request.places)
    if request.analyst is not None:
        analysts.require_access(analysts.find(db, request.analyst), budget.name)
    return budget


def charge(db: Connection, request: Request, name: str) -> Charge:
    """A new charge, or the one that the owner already paid for this question and got nothing for."""
    payer(db, request, name)
    budget = budgets.find_stored(db, name)
    _record_sources(db, request, budget)
    periods = _periods(request, budget)
    # An analyst could try a query that fails on some noise again and again, so only the owner resumes.
    keys = [request.key(name, question) for question in request.questions if request.analyst is None]
    number = releases.unfinished(db, keys)
    if number:
        releases.take_over(db, number, request.description, keys)
    else:
        cost = _spend(db, request, budget, periods)
        number = releases.add_charge(db, name, cost, request.description, request.analyst, keys)
        if request.analyst is not None:
            releases.add_question(db, request.analyst, number, replayed=False)

    budget = budgets.find(db, name)
    left = budgets.account(db, budget, periods).most_spent()
    by_period = budget.per and PeriodsCharged(
        budget.per, periods, budgets.periods_used(db, name), budget.overall.spent
    )
    return releases.set_standing(db, number, left, by_period)


def replayed_under(db: Connection, request: Request, name: str) -> str | None:
    """The fingerprint for the answer to a request that is about to be charged.

    An analyst who has little delta left gets a smaller one by default, and so fewer groups. Others ask
    with the same words, and must not be handed that answer.
    """
    if request.analyst is None or not request.delta_is_default:
        return request.fingerprint
    budget = budgets.find_stored(db, name)
    accounts = _accounts(db, request, budget, _periods(request, budget))
    usual = _with_default_delta(request.cost, accounts[1:]).delta
    own = _with_default_delta(request.cost, accounts).delta
    return request.fingerprint if 2 * own >= usual else request.own_fingerprint


def _record_sources(db: Connection, request: Request, budget: Budget) -> None:
    # Privacy: a server has done this at start-up. It takes a time that tells how many files there are.
    if request.analyst is not None and all(membership.budget_of(db, one) for one in request.sources):
        return
    membership.require_one_budget(db, budget.name, request.sources, request.places)
    membership.join(db, budget.name, request.sources, request.places)
    for pin in request.pins:
        membership.add_pin(db, pin)
    if budget.per and request.period:
        for dating in request.dated_by:
            membership.fix_dating(db, budget.name, dating, request.places)


def _periods(request: Request, budget: Budget) -> list[str] | None:
    if budget.per is None or request.period is None:
        return None
    return [str(period) for period in touched(request.period.start, request.period.end, budget.per)]


def _accounts(db: Connection, request: Request, budget: Budget, periods: list[str] | None) -> list[Account]:
    accounts = [budgets.account(db, budget, periods)]
    if request.analyst is not None:
        accounts.insert(0, analysts.account(db, analysts.find(db, request.analyst), periods))
    return accounts


def _spend(db: Connection, request: Request, budget: Budget, periods: list[str] | None) -> Cost:
    accounts = _accounts(db, request, budget, periods)
    cost = _with_default_delta(request.cost, accounts) if request.delta_is_default else request.cost
    for account in accounts:
        account.require_room(cost, _OWNER_REMEDY if request.analyst is None else _ANALYST_REMEDY)
        account.charge(db, cost)
    budgets.count_release(db, budget, cost)
    return cost


def _with_default_delta(cost: Cost, accounts: list[Account]) -> Cost:
    shares = [one.share_of_delta(cost.epsilon) for account in accounts for one in account.balances.values()]
    # With no share at all the usual delta stays, to be refused.
    return replace(cost, delta=min(cost.delta, *shares) or cost.delta)
