"""`hushstat token`: give analysts access to the server, within an allowance."""

import sys
from typing import Annotated

import typer

from hushstat.cli.budget import BALANCE_COLUMNS, balance_cells, most_used, open_ledger
from hushstat.cli.listing import print_listing
from hushstat.privacy.cost import parse_delta, parse_epsilon

app = typer.Typer(help="Give analysts tokens for the server, each with an allowance.", no_args_is_help=True)


@app.command()
def create(
    name: str,
    budget: Annotated[str, typer.Option(metavar="NAME", help="The budget that their questions share.")],
    epsilon: Annotated[str, typer.Option(metavar="E", help="The most that this analyst may spend.")],
    delta: Annotated[
        str | None, typer.Option(metavar="D", help="By default, the same share of the budget as epsilon.")
    ] = None,
) -> None:
    """Print a new token. Only its hash is kept, so it is shown once."""
    allowance = parse_epsilon(epsilon), None if delta is None else parse_delta(delta, allow_zero=True)
    with open_ledger() as ledger:
        print(ledger.create_token(name, budget, *allowance))
        analyst = ledger.analyst(name)
    balance, each = analyst.balance, f" for each {analyst.per}" if analyst.per else ""
    print(f"{name} may spend {balance.total}{each} of the budget {budget}.", file=sys.stderr)
    if balance.accounting == "zcdp":
        print(f"Under zCDP, one question may cost at most {balance.describe_left()}.", file=sys.stderr)
    print("Copy the token now: it cannot be shown again.", file=sys.stderr)


@app.command("list")
def list_() -> None:
    """List the tokens and what each has spent: on a budget by period, in its most used period."""
    with open_ledger() as ledger:
        rows = [
            [
                each.name,
                each.budget,
                *balance_cells(most_used(each.balance, ledger.periods_of_analyst(each.name))),
                "revoked" if each.revoked else "active",
            ]
            for each in ledger.tokens()
        ]
    print_listing(["name", "budget", *BALANCE_COLUMNS, "state"], rows)


@app.command()
def revoke(name: str) -> None:
    """Stop a token from working, at once. What it spent stays spent."""
    with open_ledger() as ledger:
        ledger.revoke_token(name)
    print(f"Revoked the token {name}.", file=sys.stderr)
