"""What a noisy histogram shows, and the knots that it predicts the least error for.

An entry in which a typical group holds m people is believed if that stands out of the noise, and otherwise
guessed from other groups. Its error variance is about s v / (s + v), where s is the noise's variance and
v = c m + (k m)^2 is that of the guess.
"""

import math
from dataclasses import replace

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import grown, surprise
from hushstat.measure.knots import Knots
from hushstat.records import record

KNOT_RATIO = 4
_CHANCE, _DISPERSION = 2, 1.5  # c and k: high, since a look misses the thin end of a tail
_TYPICAL = 0.5  # a typical group's size, over the mean size
_STRETCHES = (1, 2, 4, 8)  # knots
_SOMEWHERE, _ELSEWHERE = 7, 10  # surprise, beyond the log of the number of knots
_BESIDE = 2.5  # scales of noise, for a knot in a stretch that is believed or next to one
_AT_ZERO = 3.5  # scales; zero is no neighbour of the other values, but many columns are full of it
_OUTER = 10  # knots on each side that a prediction looks at
MOST_ENTRIES = 4_000_000  # in one measurement, over all groups


@record
class Outlook:
    """What a measurement will be like."""

    groups: int
    noise: float  # about the variance of an entry

    def room(self, others: int) -> int:
        """For how many levels beside so many slots, or slots beside so many levels."""
        return max(MOST_ENTRIES // (self.groups * others), 2)


@record
class Histogram:
    """People at each of some knots, over all groups. Knots that show nobody clearly hold 0."""

    knots: Floats
    people: Floats
    scale: float  # of the noise, in people

    @classmethod
    def denoised(cls, knots: Floats, noisy: Floats, scale: float) -> "Histogram | None":
        """People may be spread too thinly to show at any one knot, so stretches of knots are tested too.

        The most surprising needs less evidence than others, since somebody must be somewhere.
        """
        heights, chances = noisy / scale, math.log(len(knots))
        held = np.zeros(len(knots), bool)
        for width in _STRETCHES:
            if width <= len(knots):
                surprises = surprise(np.convolve(heights * ~held, np.ones(width), "valid"), 2 * width, 1)
                needed = chances + (_ELSEWHERE if held.any() else _SOMEWHERE)
                found = (surprises > chances + _ELSEWHERE) | (surprises >= max(surprises.max(), needed))
                seeds = (np.convolve(found, np.ones(width)) > 0) & (heights > _BESIDE)
                held = grown((held | seeds)[None], (heights > _BESIDE)[None])[0]
        held |= (knots == 0) & (heights > _AT_ZERO) & held.any()
        people = np.where(held, np.maximum(noisy - 4 * scale**2 / np.maximum(noisy, scale), scale / 2), 0)
        return cls(knots, people, scale) if held.any() else None

    @property
    def held(self) -> Floats:
        held: Floats = self.knots[self.people > 0]
        return held

    @property
    def largest(self) -> float:
        """The greatest magnitude that is held beyond doubt."""
        return float(np.abs(self.knots[self.people >= min(10 * self.scale, self.people.max())]).max())

    def mean(self) -> float:
        if (only := self.only_value) is not None:
            return only
        return float(self.knots @ self.people / self.people.sum())

    @property
    def spread(self) -> float:
        """The mean distance from the mean, or 0 if nearly everybody has one value."""
        if self.only_value is not None:
            return 0
        return float(np.abs(self.knots - self.mean()) @ self.people / self.people.sum())

    def without_dust(self, least: float) -> "Histogram":
        """Without what noise put next to zero, on knots nearer to it than `least`."""
        is_dust = (
            (self.knots != 0)
            & (np.abs(self.knots) < least)
            & (self.people < min(10 * self.scale, self.people.max()))
        )
        return replace(self, people=self.people * ~is_dust)

    def within(self, coarse: "Histogram") -> "Histogram | None":
        """Without what noise put on a side of zero where a coarser look saw nobody."""
        sides = (self.knots >= 0) | (coarse.held[0] < 0), (self.knots <= 0) | (coarse.held[-1] > 0)
        people = self.people * (np.all(sides, axis=0) | (self.people > 10 * self.scale))
        return replace(self, people=people) if people.any() else None

    @property
    def only_value(self) -> float | None:
        """The one value that nearly everybody has, if there is one."""
        others = self.people.sum() - self.people.max()
        is_alone = others < 6 * self.scale and (not others or self.people.max() > 10 * others)
        return float(self.knots[self.people.argmax()]) if is_alone else None

    @property
    def usual_size(self) -> float | None:
        """For sizes: the largest, if much of the total comes from it and hardly anybody has a larger one."""
        totals = self.people * self.knots
        last = int(np.flatnonzero(totals)[-1])
        ends_sharply = totals[last] > 0.2 * totals.sum() and self.people[last] > 10 * self.scale
        lower = max(last - 1, 0) if ends_sharply else int((totals[1:] + totals[:-1]).argmax())
        pair = slice(lower, lower + 2)
        is_most = totals[pair].sum() > 0.5 * totals.sum() and totals[pair.stop :].sum() < 0.1 * totals.sum()
        if not (ends_sharply or is_most):
            return None
        return float(totals[pair].sum() / self.people[pair].sum())

    @property
    def middle_size(self) -> float:
        """Half of the total comes from people who are larger."""
        totals = (self.people * self.knots).cumsum()
        return float(self.knots[np.searchsorted(totals, totals[-1] / 2)])

    def quantile(self, level: float) -> float:
        return float(self.knots[np.searchsorted(self.people.cumsum(), level * self.people.sum())])

    def candidates(self) -> Floats:
        """The knots that hold people, and the points halfway between them."""
        knots = self.knots[(self.knots >= self.held[0]) & (self.knots <= self.held[-1])]
        knots = knots[:: len(knots) // 40 + 1] if len(knots) > 40 else knots
        return np.array(
            sorted({*knots, *((knots[1:] + knots[:-1]) / 2 if len(knots) < 20 else self.held[-1:])})
        )

    def error_variances(self, knots: Floats, outlook: Outlook) -> Floats:
        """For each row of `knots`: the error variance of a typical group's weight at each of them."""
        held, people = self.held, self.people[self.people > 0] * _TYPICAL / outlook.groups
        lower, upper = knots[:, :-1, None], knots[:, 1:, None]
        passed = ((held - lower) / (upper - lower)).clip(0, 1) @ people
        expected = -np.diff(passed, prepend=people.sum(), append=0).clip(None, 0)
        guess = _CHANCE * expected + (_DISPERSION * expected) ** 2
        variances: Floats = outlook.noise * guess / (outlook.noise + guess)
        return variances


def inner_knots(values: Histogram, outlook: Outlook, ratio: float) -> tuple[float, float]:
    """The two knots that make the product of the errors of the count, the sum and the mean least."""
    if (only := values.only_value) is not None:
        return only, only
    low, high = np.meshgrid(values.candidates(), values.candidates(), indexing="ij")
    low, high = low[low < high], high[low < high]
    pattern = Knots(0, 1, 1, ratio, _OUTER, _OUTER).values
    knots = ((low + high)[:, None] + (high - low)[:, None] * pattern) / 2
    variances = values.error_variances(knots, outlook)
    variances[:, _OUTER : _OUTER + 2] = outlook.noise
    unit = np.abs(values.held).max()  # keeps squares in range
    worths = (1, knots / unit, (knots - values.mean()) / unit)
    errors = sum(np.log((variances * worth**2).sum(axis=1)) for worth in worths)
    # Knots so close that their outer ones leave people out would seem to have no error at all.
    reaches = (knots[:, 0] <= values.held[0]) & (knots[:, -1] >= values.held[-1])
    best = np.where(reaches, errors, np.inf).argmin()
    return float(low[best]), float(high[best])


def finer_knots(low: float, high: float) -> Knots:
    """About 16 round steps across a range, so that whole numbers fall on knots."""
    power = 10.0 ** math.floor(math.log10((high - low) / 16))
    step = next(power * times for times in (1, 2, 5, 10) if 16 * power * times >= (high - low) * 0.999)
    first, last = math.floor(low / step), math.ceil(high / step)
    return Knots((first + last) / 2 * step, (last - first) / 2 * step, last - first, 1.6, 24, 24)
