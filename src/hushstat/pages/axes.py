"""Where values lie along a chart, in percent, so that a chart fills any width and its text keeps its size."""

import math
from collections.abc import Iterable, Sequence

from hushstat.pages.numbers import tick_label
from hushstat.records import record

MOST_TICKS = 7
_LETTERS_ON_AN_AXIS = 66
Tick = tuple[float, str]


@record
class Axis:
    low: float
    high: float
    ticks: Sequence[Tick]
    log: bool = False

    @classmethod
    def around(cls, values: Iterable[float | None], *, log: bool = False) -> "Axis":
        """From one round tick to another. Values that cannot be drawn are passed over."""
        shown = [value for value in values if value is not None and _drawable(value, log)] or [1.0]
        ticks = (_log_ticks if log else _even_ticks)(min(shown), max(shown))
        labelled = [(tick, tick_label(tick)) for tick in ticks[:: math.ceil(len(ticks) / MOST_TICKS)]]
        return cls(ticks[0], ticks[-1], labelled, log)

    @classmethod
    def through(cls, named: Sequence[Tick]) -> "Axis":
        """Just past some places that have names of their own, such as days, which it keeps apart."""
        low, high = named[0][0], named[-1][0]
        ticks, most = [named[0]], min(MOST_TICKS, _LETTERS_ON_AN_AXIS // max(len(name) for _, name in named))
        for tick in named:
            if tick[0] - ticks[-1][0] >= (high - low) / max(most - 1, 1) > 0:
                ticks.append(tick)
        margin = (high - low) / 50 or 1
        return cls(low - margin, high + margin, ticks)

    def place(self, value: float | None) -> float | None:
        """None for what lies outside."""
        if value is None or not self.low <= value <= self.high:
            return None
        return self.clipped(value, self.low)

    def clipped(self, value: float | None, if_unknown: float) -> float:
        inside = if_unknown if value is None or math.isnan(value) else min(max(value, self.low), self.high)
        at, low, high = (math.log10(x) if self.log else x for x in (inside, self.low, self.high))
        return round(100 * (at - low) / (high - low), 2)

    def span(self, low: float | None, high: float | None) -> tuple[float, float]:
        """An interval without an end runs to the edge."""
        return self.clipped(low, self.low), self.clipped(high, self.high)


def _drawable(value: float, log: bool) -> bool:
    return (1e-300 if log else -1e300) < value < 1e300


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ticks = [
        float(f"{step}e{power}") for power in powers for step in ((1, 2, 5) if len(powers) <= 5 else (1,))
    ]
    first, last = max(t for t in ticks if t <= low), min(t for t in ticks if t >= high and t > low)
    return [tick for tick in ticks if first <= tick <= last]


def _even_ticks(low: float, high: float) -> list[float]:
    rough = max((high - low) / 5, abs(high) * 1e-9) if high > low else abs(high) / 5
    rough = rough if rough > 1e-300 else 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * min(size for size in (1, 2, 5, 10, 20) if size * power >= rough)
    first = math.floor(low / step)
    steps = range(first, max(math.ceil(high / step), first + 1) + 1)
    return [float(f"{index * step:.14g}") for index in steps]
