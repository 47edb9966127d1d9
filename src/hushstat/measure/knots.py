"""Knots: values between which each row's weight is split, so that the weights keep its value.

A value x between the knots a and b gives (b - x) / (b - a) to a and the rest to b. The weights of all knots
then add up to the count, and weights times knots to the sum. With two knots this is the bounded mean of
Kulesza, Suresh and Wang (2024). More knots, ever farther apart, catch whoever lies outside, at no cost in
privacy.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hushstat.dialects import Dialect
from hushstat.dialects.words import case
from hushstat.estimate.figures import Floats
from hushstat.records import record


@record
class Knots:
    """`steps` even steps across centre ± half_width, and then knots at centre ± half_width * ratio^j."""

    centre: float
    half_width: float
    steps: int = 1
    ratio: float = 4
    below: int = 0
    above: int = 0

    @property
    def values(self) -> Floats:
        below, above = (self.ratio ** np.arange(1.0, count + 1) for count in (self.below, self.above))
        inner = np.linspace(-1, 1, self.steps + 1)
        values: Floats = self.centre + self.half_width * np.concatenate([-below[::-1], inner, above])
        return values

    def reaching(self, low: float, high: float) -> "Knots":
        """With just enough outer knots to take in this range."""

        def needed(distance: float) -> int:
            steps = (math.log(max(distance, self.half_width)) - math.log(self.half_width)) / math.log(
                self.ratio
            )
            return math.ceil(steps - 1e-9)

        return replace(self, below=needed(self.centre - low), above=needed(high - self.centre))

    def placing(self, value: str, sql: Dialect, unit: float = 1) -> tuple[Mapping[str, str], ...]:
        """SQL for `knot`, the number of the lower of a value's two knots, and `upper`, the other's share.

        Also for `gap`, the value's distance from the centre in half-widths. `value` counts in `unit`s.
        """
        number, last = sql.double, self.below + self.steps + self.above
        ends = (end / unit for end in self.values[[0, -1]])
        offset = (
            f"({sql.clamped(value, *ends)} - {number(self.centre / unit)}) * {number(unit / self.half_width)}"
        )
        ring = f"FLOOR(LN(GREATEST(ABS(gap), 1)) * {number(1 / math.log(self.ratio))})"
        outward = f"(ring + (ABS(gap) / POWER({number(self.ratio)}, ring) - 1) / {number(self.ratio - 1)})"
        place = case(
            ("ABS(gap) <= 1", f"{self.below} + (gap + 1) * {number(self.steps / 2)}"),
            ("gap > 0", f"{self.below + self.steps} + {outward}"),
            default=f"{self.below} - {outward}",
        )
        knot = sql.clamped("FLOOR(place)", 0, last - 1)
        return {"gap": offset}, {"ring": ring}, {"place": place}, {"knot": knot}, {"upper": "place - knot"}
