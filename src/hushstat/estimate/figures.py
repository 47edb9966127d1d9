"""A statistic for every group with its interval, made fit to print."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hushstat.records import record

Floats = NDArray[np.float64]


@record
class Figure:
    """NaN stands where too few people left the figure unknown. An end that nothing closes is infinite."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def unknown(cls, groups: int) -> "Figure":
        return cls(*np.full((3, groups), np.nan))

    @classmethod
    def weighted_sum(cls, figures: Sequence["Figure"], weights: Floats) -> "Figure":
        """Of independent figures, with weights that are not negative."""
        values, lows, highs = np.array([(one.value, one.low, one.high) for one in figures]).swapaxes(0, 1)
        value, below, above = (
            weights @ values,
            *(np.sqrt(weights**2 @ (values - end) ** 2) for end in (lows, highs)),
        )
        return cls(value, value - below, value + above)

    def unknown_where(self, unknown: NDArray[np.bool_]) -> "Figure":
        return Figure(*(np.where(unknown, np.nan, x) for x in (self.value, self.low, self.high)))

    def widened(self, down: float, up: float) -> "Figure":
        return Figure(self.value, self.low - down, self.high + up)

    def at_most(self, whole: "Figure") -> "Figure":
        """For a part of `whole`. The interval stays its own, so that it holds as often as before."""
        value = np.where(whole.value < self.value, whole.value, self.value)
        return Figure(value, np.minimum(self.low, value), self.high)

    def clipped(self, low: float | Floats, high: float | Floats) -> "Figure":
        return Figure(*(np.clip(x, low, high) + 0.0 for x in (self.value, self.low, self.high)))

    def rounded(self, *, whole: bool) -> "Figure":
        """Counts to whole numbers; others to a hundredth of the interval or finer, and 12 digits at most."""
        if whole:
            return Figure(*(np.rint(x) + 0.0 for x in (self.value, self.low, self.high)))
        width = np.where(np.isinf(self.high - self.low), np.abs(self.value), self.high - self.low) / 200
        width = np.fmax(width, np.abs(self.value) * 1e-11)
        return Figure(*(to_resolution(x, width) for x in (self.value, self.low, self.high)))

    def too_noisy(self, span: float | Floats) -> NDArray[np.bool_]:
        """The interval reaches nearly the figure's size to each side, or nearly fills its bounds' `span`."""
        width = self.high - self.low
        noisy: NDArray[np.bool_] = width > 0.75 * np.minimum(2 * np.maximum(np.abs(self.value), 1e-300), span)
        return noisy


def combined(function: Callable[..., Floats], *figures: Figure) -> Figure:
    """A function of independent figures, which rises or falls steadily with each of them.

    Each figure is moved to the ends of its interval in turn, and the effects are added like standard
    deviations.
    """
    values = [one.value for one in figures]
    value = function(*values)
    below, above = np.zeros_like(value), np.zeros_like(value)
    for i, one in enumerate(figures):
        moves = [function(*values[:i], end, *values[i + 1 :]) - value for end in (one.low, one.high)]
        below, above = (
            np.hypot(below, np.minimum(*moves).clip(None, 0)),
            np.hypot(above, np.maximum(*moves).clip(0)),
        )
    return Figure(value, value - below, value + above)


def to_resolution(numbers: Floats, width: Floats) -> Floats:
    """Rounded to the largest power of ten within `width`."""
    digits = np.floor(np.log10(np.fmax(width, 1e-290)))
    # Only a power of ten above 1 is exact, so small places are divided by instead of multiplied.
    up, down = 10.0 ** (-digits).clip(0), 10.0 ** digits.clip(0)
    rounded: Floats = np.rint(numbers * up / down) * down / up + 0.0
    return rounded
