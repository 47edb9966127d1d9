"""The part of a receipt that comes from the ledger: what was charged, to what, and what that guarantees."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from hushstat.ledger.releases import StoredRelease
from hushstat.privacy import zcdp
from hushstat.privacy.cost import format_amount

Entries = Mapping[str, Any]


def charge_entries(stored: StoredRelease, facts: Entries) -> dict[str, Any]:
    balance, cost = stored.balance_after, stored.cost
    entries = {
        "id": stored.id,
        "created": stored.created.isoformat(),
        "question": stored.description,
        "replayed": stored.replayed,
        "epsilon": float(cost.epsilon),
        "delta": float(cost.delta),
        "budget": stored.budget,
        "accounting": balance.accounting,
        "epsilon_left": float(balance.left.epsilon),
        "delta_left": float(balance.left.delta),
        "left": balance.describe_left(),
    }
    if balance.accounting == "zcdp":
        rho = Fraction(cost.epsilon**2, 2)
        entries["rho"] = float(rho)
        if facts.get("noise") == "gaussian" or any(s["noise"] == "gaussian" for s in facts.get("steps", ())):
            # Gaussian noise that is priced as epsilon^2 / 2 is not epsilon-private at the charged delta.
            conversion = balance.total.delta - balance.delta_limit
            alone = float(zcdp.epsilon_for(rho, conversion)), float(conversion + cost.delta)
            entries["alone"] = dict(zip(("epsilon", "delta"), alone, strict=True))
            entries["delta"] = min(_delta_at(float(cost.epsilon)) + float(cost.delta), 1.0)
    if spread := stored.by_period:
        entries["by_period"] = {
            "per": spread.per,
            "charged": spread.periods,
            "epsilon_each": float(balance.total.epsilon),
            "so_far": spread.so_far,
            "epsilon_overall": float(format_amount(spread.overall.epsilon, "up")),
            "delta_overall": float(format_amount(spread.overall.delta, "up")),
        }
    return entries


def _delta_at(epsilon: float) -> float:
    """A delta for which (epsilon^2 / 2)-zCDP implies (epsilon, delta)-privacy, at the best of some orders a.

    delta = exp((a - 1)(a rho - epsilon)) (1 - 1/a)^a / (a - 1) (Canonne, Kamath and Steinke, 2020).
    """
    excesses = (10 ** (tenths / 10) for tenths in range(-60, 100))
    return math.exp(
        min(
            0.0,
            *(
                x * ((1 + x) * epsilon**2 / 2 - epsilon) - (1 + x) * math.log1p(1 / x) - math.log(x)
                for x in excesses
            ),
        )
    )


def series_entries(receipts: Sequence[Entries]) -> dict[str, Any]:
    """One receipt for several periods. It is the newest release's, but with the cost of them all."""
    newest = max(receipts, key=lambda receipt: (not receipt["replayed"], receipt["id"]))
    first, last = receipts[0]["period"], receipts[-1]["period"]
    notes: dict[str, list[str]] = {}
    for receipt in receipts:
        for note in receipt["notes"]:
            notes.setdefault(note, []).append(receipt["period"])
    return {
        **newest,
        **_summed(receipts, ("epsilon", "delta", "rho")),
        **(
            {"alone": _summed([one.get("alone", one) for one in receipts], ("epsilon", "delta"))}
            if any("alone" in one for one in receipts)
            else {}
        ),
        "steps": [step for receipt in receipts for step in receipt["steps"]],
        "question": f"{newest['question'].removesuffix(newest['period'])}{first} to {last}",
        "periods": [dict(receipt) for receipt in receipts],
        "notes": [
            note if len(periods) == len(receipts) else f"{', '.join(periods)}: {note}"
            for note, periods in notes.items()
        ],
    }


def _summed(receipts: Sequence[Entries], names: Sequence[str]) -> dict[str, float]:
    """As the decimals that they print as, so that three times 0.1 is 0.3."""
    return {
        name: float(sum(Fraction(str(one[name])) for one in receipts))
        for name in names
        if name in receipts[0]
    }


def cost_lines(receipt: Entries) -> list[tuple[str, str]]:
    cost = _amount(receipt["epsilon"], receipt["delta"])
    if alone := receipt.get("alone"):
        price = "" if "periods" in receipt else f", the price of epsilon {receipt['epsilon']:g}"
        cost = (
            f"rho {receipt['rho']:g} under zCDP{price}; on its own "
            f"this release has {_amount(alone['epsilon'], alone['delta'])}"
        )
    lines = []
    if periods := receipt.get("periods"):
        new = [one["period"] for one in periods if not one["replayed"]]
        paid = f"{_listed(new)} paid for now" if new else "none paid for now"
        lines.append(
            (
                "Periods",
                f"{len(periods):,} releases: {paid}, and {len(periods) - len(new):,} stored. The groups and "
                f"limits below are those of {receipt['period']}",
            )
        )
        each = {one.get("alone", one)["epsilon"] for one in periods}
        cost += f" for someone in every period, at {'up to ' * (len(each) > 1)}epsilon {max(each):g} for each"
    if receipt["replayed"]:
        cost = f"nothing now: this is the stored answer, which cost {cost}"
    budget = f"{receipt['budget']} {'then had' if receipt['replayed'] else 'has'} {receipt['left']} left"
    spread = receipt.get("by_period")
    if not spread:
        return [*lines, ("Cost", cost), ("Budget", budget)]
    per, charged = spread["per"], spread["charged"]
    if charged is None:
        budget += f" for its most used {per}; this release was charged to every {per}, future ones too"
    elif len(charged) > 1:
        budget += f" for the most used of {_listed(charged)}, each of which was charged"
    else:
        budget += f" for {charged[0]}"
    return [*lines, ("Cost", cost), ("Budget", budget), ("Overall", _over_time(receipt))]


def _over_time(receipt: Entries) -> str:
    spread = receipt["by_period"]
    per, count = spread["per"], spread["so_far"]
    present = f"in all {count:,} {per}s" if count > 1 else "in every release"
    when = "until then was" if receipt["replayed"] else "so far is"
    text = (
        f"the budget's epsilon {spread['epsilon_each']:g} is for each {per}, not for a whole life. "
        f"Someone who is {present} {when} protected at "
        f"{_amount(spread['epsilon_overall'], spread['delta_overall'])} in all, "
        f"and that grows with each {per}"
    )
    if len(spread["charged"] or ()) != 1:
        return f"{text}. Against any change to one {per} of someone's rows, this release counts twice"
    return f"{text}. If someone's rows are changed, and not added or removed, this release counts twice"


def _amount(epsilon: float, delta: float) -> str:
    return f"epsilon {epsilon:g}" + (f", delta {delta:g}" if delta else "")


def _listed(periods: Sequence[str]) -> str:
    return ", ".join(periods) if len(periods) <= 3 else f"{len(periods):,} from {periods[0]} to {periods[-1]}"
