"""What the query alone tells about a value: a condition is 0 or 1, and a CASE of constants has no others."""

import math
from collections.abc import Sequence

from hushstat.query.expressions import CONDITIONS, Call, Expression, Literal, case_results
from hushstat.query.functions import FUNCTIONS
from hushstat.records import record


@record
class Range:
    """Of the values that are not missing. With `only_ends`, none lies in between."""

    low: float = -math.inf
    high: float = math.inf
    only_ends: bool = False

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.high - self.low)

    @property
    def of_totals(self) -> tuple[float, float]:
        """The ends of any sum of such values: only its sign is known."""
        return -math.inf if self.low < 0 else 0, math.inf if self.high > 0 else 0

    def clamped(self, low: float, high: float) -> "Range":
        return Range(min(max(self.low, low), high), min(max(self.high, low), high), self.only_ends)


INDICATOR = Range(0, 1, only_ends=True)


def range_of(expression: Expression) -> Range:
    match expression:
        case Literal(int() | float() as value):
            return Range(float(value), float(value), only_ends=True)
        case Call(function) if function in CONDITIONS or function == "to_boolean":
            return INDICATOR
        case Call("present"):
            return Range(1, 1, only_ends=True)
        case Call("case") as choice:
            return _either(case_results(choice))
        case Call("coalesce", arguments):
            return _either(arguments)
        case Call("nullif" | "to_number" | "paired", (value, *_)):
            return range_of(value)
        case Call("to_integer" | "round", (value, *_)) if range_of(value) == INDICATOR:
            return INDICATOR
        case Call(
            "mul", (Literal(int() | float() as factor), value) | (value, Literal(int() | float() as factor))
        ):
            inner = range_of(value)
            low, high = sorted((inner.low * factor, inner.high * factor))
            return Range(low, high, inner.only_ends) if inner.is_finite else Range()
        case Call("abs" | "sqrt" | "exp" | "length"):
            return Range(0)
        case Call(function) if cycle := FUNCTIONS[function].cycle:
            return Range(cycle[0], cycle[-1])
    return Range()


def _either(choices: Sequence[Expression]) -> Range:
    ranges = [range_of(choice) for choice in choices if choice != Literal(None)]
    ends = {end for one in ranges for end in (one.low, one.high)}
    if not ends:
        return Range()
    return Range(min(ends), max(ends), len(ends) <= 2 and all(one.only_ends for one in ranges))
