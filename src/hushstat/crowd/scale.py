"""A public range of numbers, and the way between it and the scale from 0 to 1."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.names import as_name
from hushstat.errors import InputError
from hushstat.records import record

LARGEST = 1e100  # squares of differences stay finite
MAX_MEASURES = 32
_OTHER_COLUMNS = {"worker", "task", "round", "time", "lat", "lon"}


@record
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

    def to_dict(self) -> dict[str, Any]:
        return {"range": [self.low + 0.0, self.high + 0.0], "log": self.log}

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


def measure_scales(measures: Mapping[str, Sequence[Any]]) -> dict[str, Scale]:
    """By name, from (low, high) or (low, high, "log")."""
    if not isinstance(measures, Mapping) or not 2 <= len(measures) <= MAX_MEASURES:
        raise InputError(f"Give 2 to {MAX_MEASURES} measures, each with its own name. For one, use --range.")
    scales = {}
    for name, terms in measures.items():
        log = isinstance(terms, list | tuple) and list(terms[2:]) == ["log"]
        scales[as_name(name, "measure")] = Scale.of(terms[:2] if log else terms, log)  # type: ignore[arg-type]
    if len({name.casefold() for name in scales} - _OTHER_COLUMNS) < len(measures):
        raise InputError(
            "A measure's name is that of its column, so the names must differ from each other and from "
            f"{', '.join(sorted(_OTHER_COLUMNS))}."
        )
    return scales
