"""`hushstat budget`: make budgets and see what is left."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hushstat.cli.listing import print_listing
from hushstat.privacy.cost import Cost, format_amount, parse_delta, parse_epsilon

if TYPE_CHECKING:
    from hushstat.ledger.ledger import Balance, Ledger

app = typer.Typer(help="Make privacy budgets and see what is left of them.", no_args_is_help=True)

BALANCE_COLUMNS = ("epsilon_total", "epsilon_spent", "epsilon_left", "delta_total", "delta_spent")


def open_ledger() -> "Ledger":
    from hushstat.ledger.ledger import Ledger

    return Ledger()


def balance_cells(balance: "Balance") -> list[str]:
    total, spent = balance.total, balance.spent
    return [
        format_amount(total.epsilon),
        format_amount(spent.epsilon, "up"),
        format_amount(balance.left.epsilon, "down"),
        format_amount(total.delta),
        format_amount(spent.delta, "up"),
    ]


@app.command()
def create(
    name: str,
    epsilon: Annotated[str, typer.Option(metavar="E", help="What all its releases may cost together.")],
    delta: Annotated[str, typer.Option(metavar="D", help="Pays for selecting groups privately.")] = "1e-6",
    accounting: Annotated[
        Literal["sum", "zcdp"], typer.Option(help="zcdp goes further for many small questions.")
    ] = "sum",
    selection_delta: Annotated[
        str | None, typer.Option(metavar="D", help="With zcdp: the part of delta that releases may use.")
    ] = None,
) -> None:
    """Make a budget. It cannot be changed afterwards."""
    total = Cost(parse_epsilon(epsilon), parse_delta(delta, allow_zero=True))
    selection = None if selection_delta is None else parse_delta(selection_delta, allow_zero=True)
    with open_ledger() as ledger:
        balance = ledger.create_budget(name, total, accounting, selection).balance
    print(f"Made the budget {name}: {total}. Budgets over the same people add up.", file=sys.stderr)
    if accounting == "zcdp":
        print(f"Under zCDP, one release may cost at most {balance.describe_left()}.", file=sys.stderr)


@app.command("list")
def list_() -> None:
    """List the budgets."""
    with open_ledger() as ledger:
        rows = [[b.name, b.accounting, *balance_cells(b.balance), str(b.releases)] for b in ledger.budgets()]
    print_listing(["name", "accounting", *BALANCE_COLUMNS, "releases"], rows)


@app.command()
def show(
    name: Annotated[str, typer.Argument()] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a budget has spent, and which sources belong to it."""
    with open_ledger() as ledger:
        budget, sources = ledger.budget(name), ledger.sources(name)
    if as_json:
        print(json.dumps({**budget.to_json(), "sources": sources}, indent=2))
        return
    balance = budget.balance
    lines = [("Budget", name), ("Total", str(balance.total)), ("Spent", str(balance.spent))]
    if budget.accounting == "zcdp":
        lines.append(("zCDP", f"rho {format_amount(balance.used)} of {format_amount(balance.limit)}"))
        lines.append(("Left", f"{balance.describe_left()} in one release, or more in several"))
    else:
        lines.append(("Left", balance.describe_left()))
    lines += [("Releases", str(budget.releases)), *(("Source", source) for source in sources)]
    for label, text in [*lines, ("Ledger", str(ledger.path))]:
        print(f"{label:<10}{text}")


@app.command()
def move(source: str, budget: str) -> None:
    """Charge a source to another budget from now on. Nothing is refunded."""
    with open_ledger() as ledger:
        known = {name for each in ledger.budgets() for name in ledger.sources(each.name)}
        if source not in known and (path := str(Path(source).resolve())) in known:
            source = path
        previous = ledger.move_source(source, budget)
    print(
        f"Moved {source} from {previous} to {budget}. Budgets over the same people add up.", file=sys.stderr
    )
