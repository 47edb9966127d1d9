"""`hushstat budget`: make budgets and see what is left."""

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hushstat.cli.listing import print_listing
from hushstat.periods import Unit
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


def most_used(balance: "Balance", periods: Mapping[str, "Balance"]) -> "Balance":
    return max([balance, *periods.values()], key=lambda one: one.used)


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
    per: Annotated[
        Unit | None, typer.Option(help="Give each period this epsilon. It then protects a person's period.")
    ] = None,
) -> None:
    """Make a budget. It cannot be changed afterwards."""
    total = Cost(parse_epsilon(epsilon), parse_delta(delta, allow_zero=True))
    selection = None if selection_delta is None else parse_delta(selection_delta, allow_zero=True)
    with open_ledger() as ledger:
        balance = ledger.create_budget(name, total, accounting, selection, per=per).balance
    each = f" for each {per}" if per else ""
    print(f"Made the budget {name}: {total}{each}. Budgets over the same people add up.", file=sys.stderr)
    if per:
        print(
            f"It sets no limit over time: someone who is in 12 {per}s may be protected at only epsilon "
            f"{format_amount(12 * total.epsilon)}.",
            file=sys.stderr,
        )
    if accounting == "zcdp":
        print(f"Under zCDP, one release may cost at most {balance.describe_left()}.", file=sys.stderr)


@app.command("list")
def list_() -> None:
    """List the budgets. For a budget by period, the figures are those of its most used period."""
    with open_ledger() as ledger:
        rows = [
            [
                b.name,
                b.accounting,
                *balance_cells(most_used(b.balance, ledger.periods(b.name))),
                str(b.releases),
                b.per or "",
            ]
            for b in ledger.budgets()
        ]
    print_listing(["name", "accounting", *BALANCE_COLUMNS, "releases", "per"], rows)


@app.command()
def show(
    name: Annotated[str, typer.Argument()] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a budget has spent, and which sources belong to it."""
    with open_ledger() as ledger:
        budget, sources, periods = ledger.budget(name), ledger.sources(name), ledger.periods(name)
    if as_json:
        by_period = (
            {"periods": {label: one.to_json() for label, one in periods.items()}} if budget.per else {}
        )
        print(json.dumps({**budget.to_json(), **by_period, "sources": sources}, indent=2))
        return
    balance = budget.balance
    if budget.per:
        lines = [("Budget", name), ("Total", f"{balance.total} for each {budget.per}")]
        lines += [(label, f"{one.describe_left()} left") for label, one in periods.items()]
        lines.append(("Others", f"{balance.describe_left()} left"))
        lines.append(("Overall", f"{budget.overall.spent} spent on someone who is in every {budget.per}"))
    else:
        lines = [("Budget", name), ("Total", str(balance.total)), ("Spent", str(balance.spent))]
        if budget.accounting == "zcdp":
            lines.append(("zCDP", f"rho {format_amount(balance.used)} of {format_amount(balance.limit)}"))
            lines.append(("Left", f"{balance.describe_left()} in one release, or more in several"))
        else:
            lines.append(("Left", balance.describe_left()))
    lines += [("Releases", str(budget.releases)), *(("Source", source) for source in sources)]
    for label, text in [*lines, ("Ledger", str(ledger.path))]:
        print(f"{label:<9} {text}")


@app.command()
def move(source: str, budget: str) -> None:
    """Charge a source, and all that share rows with it, to another budget. Nothing is refunded."""
    with open_ledger() as ledger:
        moved = ledger.move_source(source, budget)
    for name, previous in moved.items():
        print(f"Moved {name} from {previous} to {budget}.", file=sys.stderr)
    print(
        "Budgets over the same people add up. A repeat of an earlier release is charged again.",
        file=sys.stderr,
    )
