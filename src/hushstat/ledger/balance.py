"""What a budget or an allowance may spend and has spent, under either way of accounting.

Both ways fix their limits at the start and refuse the first charge that would pass one. That is what keeps
them valid when each cost is chosen after seeing earlier answers: for sums, Rogers, Roth, Ullman and Vadhan
(2016); for zCDP with a delta, Whitehouse, Ramdas, Rogers and Wu (2023).
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Literal

from hushstat.errors import InputError
from hushstat.privacy import zcdp
from hushstat.privacy.cost import MIN_DELTA, Cost, format_amount
from hushstat.records import record

Accounting = Literal["sum", "zcdp"]

_FINEST = 10**500


@record
class Balance:
    accounting: Accounting
    total: Cost
    limit: Fraction  # on the sum of epsilons, or under zCDP on rho
    delta_limit: Fraction  # on the sum of deltas; under zCDP the rest of the total pays for conversion
    used: Fraction = Fraction(0)
    delta_used: Fraction = Fraction(0)

    @classmethod
    def new(cls, total: Cost, accounting: str, selection_delta: Fraction | None = None) -> "Balance":
        if total.epsilon <= 0 or total.delta >= 1:
            raise InputError("A budget needs a positive epsilon and a delta below 1.")
        if accounting == "sum":
            if selection_delta is not None:
                raise InputError("Only a zCDP budget splits its delta. Leave the selection delta out.")
            return cls("sum", total, total.epsilon, total.delta)
        if accounting != "zcdp":
            raise InputError(f"accounting must be sum or zcdp; got {accounting!r:.40}.")
        if total.delta == 0:
            raise InputError("zCDP accounting needs a positive delta, such as 1e-6.")
        selection = Fraction(total.delta, 2) if selection_delta is None else selection_delta
        if not 0 <= selection < total.delta:
            raise InputError("The selection delta must be less than the budget's delta.")
        return cls("zcdp", total, zcdp.rho_for(total.epsilon, total.delta - selection), selection)

    def after(self, cost: Cost) -> "Balance":
        used = _storable(self.used + self._price(cost.epsilon))
        return replace(self, used=used, delta_used=_storable(self.delta_used + cost.delta))

    def _price(self, epsilon: Fraction) -> Fraction:
        # (epsilon, delta)-privacy implies delta-approximate (epsilon^2 / 2)-zCDP (Bun and Steinke, 2016).
        return epsilon if self.accounting == "sum" else Fraction(epsilon**2, 2)

    def share_of_delta(self, epsilon: Fraction) -> Fraction:
        """The delta that a release of this epsilon can take, so that delta lasts as long as epsilon does."""
        price = self._price(epsilon)
        of_total = self.delta_limit * price / self.limit
        of_rest = (self.delta_limit - self.delta_used) * price / max(self.limit - self.used, price)
        share = Fraction(format_amount(min(of_total, of_rest), "down"))
        return share if share >= MIN_DELTA else Fraction(0)

    def affords(self, cost: Cost) -> bool:
        after = self.after(cost)
        return after.used <= self.limit and after.delta_used <= self.delta_limit

    @property
    def spent(self) -> Cost:
        if self.accounting == "sum" or self.used == 0:
            return Cost(self.used, self.delta_used)
        conversion = self.total.delta - self.delta_limit
        epsilon = zcdp.epsilon_for(self.used, conversion)
        if self.used <= self.limit:  # only the sum over all periods can pass it
            epsilon = min(epsilon, self.total.epsilon)
        return Cost(epsilon, conversion + self.delta_used)

    @property
    def left(self) -> Cost:
        """The most that one more release may cost. Under zCDP this is not total minus spent."""
        room = self.limit - self.used
        epsilon = room if self.accounting == "sum" else zcdp.largest_epsilon(room)
        return Cost(epsilon, self.delta_limit - self.delta_used)

    def describe_left(self) -> str:
        """Rounded down, so that asking for the figure shown succeeds."""
        left = self.left
        return f"epsilon {format_amount(left.epsilon, 'down')}, delta {format_amount(left.delta, 'down')}"

    def to_json(self) -> dict[str, str | float]:
        figures: dict[str, str | float] = {"accounting": self.accounting}
        for name, cost in (("total", self.total), ("spent", self.spent), ("left", self.left)):
            figures |= {f"epsilon_{name}": float(cost.epsilon), f"delta_{name}": float(cost.delta)}
        if self.accounting == "zcdp":
            figures |= {"rho_total": float(self.limit), "rho_spent": float(self.used)}
            figures |= {"selection_delta": float(self.delta_limit)}
        return figures


def _storable(amount: Fraction) -> Fraction:
    """Costs such as 1/3, 1/7, 1/11 ... would grow a sum's denominator without end, so round such a sum up."""
    return amount if amount.denominator <= _FINEST else Fraction(math.ceil(amount * _FINEST), _FINEST)
