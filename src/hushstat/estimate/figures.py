"""A statistic for every group with its 95% interval, made fit to print."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Figure:
    """NaN stands where too few people left the figure, or an end of its interval, unknown."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def unknown(cls, groups: int) -> "Figure":
        return cls(*np.full((3, groups), np.nan))

    def clipped(self, low: float | Floats, high: float | Floats) -> "Figure":
        return Figure(*(np.clip(x, low, high) + 0.0 for x in (self.value, self.low, self.high)))

    def rounded(self, *, whole: bool) -> "Figure":
        """Counts to whole numbers; others to a hundredth of the interval or finer, and 12 digits at most."""
        if whole:
            return Figure(*(np.rint(x) + 0.0 for x in (self.value, self.low, self.high)))
        width = np.fmax((self.high - self.low) / 200, np.abs(self.value) * 1e-11)
        return Figure(*(to_resolution(x, width) for x in (self.value, self.low, self.high)))

    def too_noisy(self, span: float) -> NDArray[np.bool_]:
        """The interval reaches nearly the figure's size to each side, or nearly fills its bounds' `span`."""
        width = self.high - self.low
        noisy: NDArray[np.bool_] = width > 0.75 * np.minimum(2 * np.maximum(np.abs(self.value), 1e-300), span)
        return noisy


def to_resolution(numbers: Floats, width: Floats) -> Floats:
    """Rounded to the largest power of ten within `width`."""
    digits = np.floor(np.log10(np.fmax(width, 1e-290)))
    # Only a power of ten above 1 is exact, so small places are divided by instead of multiplied.
    up, down = 10.0 ** (-digits).clip(0), 10.0 ** digits.clip(0)
    rounded: Floats = np.rint(numbers * up / down) * down / up + 0.0
    return rounded
