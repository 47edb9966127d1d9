"""What a release measured. All of it is noisy or public, and it is stored, so estimating again is free."""

from collections.abc import Mapping
from dataclasses import field

from hushstat.estimate.figures import Floats
from hushstat.estimate.quantiles.histograms import QuantileMeasurements
from hushstat.estimate.totals.measurement import Mask, Measurement
from hushstat.measure.needs import Quantity
from hushstat.records import record


@record
class Slots:
    """What a measurement's slots stand for. A quantity's total is the sum of level * worth * entry."""

    labels: tuple[str, ...]
    worths: Mapping[Quantity, Floats]
    expected: Mask  # those in which most people are expected; none if the measurement must tell
    clips: tuple[int, ...] = ()  # those that also take whoever lies beyond them
    is_on_knots: bool = False
    usual: tuple[float, float] | None = None  # the range in which values were seen, or are known to lie


@record
class Measured:
    subject: str
    measurement: Measurement
    slots: Slots
    clips: bool  # whether people can be larger than the last level
    lost: float = 0  # the share that the user's own limits scale away


@record
class Measurements:
    one_row_each: bool
    totals: tuple[Measured, ...] = ()
    quantiles: Mapping[int, QuantileMeasurements] = field(default_factory=dict)
    centres: Mapping[int, float] = field(default_factory=dict)  # that products were taken about
