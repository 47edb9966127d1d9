"""A public range of numbers, and the way between it and the scale from 0 to 1."""

import math
from dataclasses import dataclass

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.errors import InputError

LARGEST = 1e100  # squares of differences stay finite


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False

    @classmethod
    def of(cls, bounds: tuple[float, float], log: bool = False) -> "Scale":
        try:
            low, high = np.asarray(bounds, dtype=np.float64).reshape(2).tolist()
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"The range must be two numbers, such as 0:100; got {bounds!r:.40}.") from None
        if not -LARGEST <= low < high <= LARGEST:
            raise InputError(f"The range must rise from LO to HI, within ±1e100; got {low:g}:{high:g}.")
        if log and low < 1 / LARGEST:
            raise InputError(f"A log range must start above zero, such as 1:{high:g}; got {low:g}:{high:g}.")
        if high - low < max(1e-9 * abs(high), 1 / LARGEST):
            raise InputError(f"The range {low!r}:{high!r} is too narrow to divide into levels. Widen it.")
        return cls(low, high, bool(log))

    def __str__(self) -> str:
        return f"the {'log ' * self.log}range {self.low:g}:{self.high:g}"

    @property
    def span(self) -> float:
        """The width of the range: in powers of ten on a log scale."""
        return math.log10(self.high / self.low) if self.log else self.high - self.low

    def to_unit(self, values: Floats) -> Floats:
        """Values outside the range are clamped."""
        clamped = np.clip(values, self.low, self.high)
        unit: Floats = (np.log10(clamped / self.low) if self.log else clamped - self.low) / self.span
        return unit

    def from_unit(self, unit: Floats) -> Floats:
        if self.log:
            values: Floats = 10 ** np.clip(math.log10(self.low) + unit * self.span, -300, 300)
            return values
        return self.low + unit * self.span

    def rounded_from_unit(self, unit: Floats) -> Floats:
        """Without digits far finer than any channel's levels."""
        values = self.from_unit(unit)
        if self.log:
            return np.array([float(f"{value:.7g}") for value in values.tolist()])
        return values.round(6 - math.floor(math.log10(self.span))) + 0.0
