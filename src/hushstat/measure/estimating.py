"""From a measurement's noisy tiers and its survey to a total for each group. Noisy figures only."""

import math
from dataclasses import dataclass

import numpy as np

from hushstat.estimate.families import Families, pool_families
from hushstat.estimate.pooling import Estimate, Floats, Tiers, pool
from hushstat.estimate.profile import Profile, profile
from hushstat.measure.ladder import limits_of
from hushstat.measure.survey import Survey

_SURPRISE = 7  # noise passes for a finding in one release of e^7


@dataclass(frozen=True)
class Reading:
    """A measurement in people, by channel, group and tier."""

    noisy: Floats
    variance: float
    gaussian: bool
    tiers: range
    base: float
    spread: float  # how many times more a person adds up to here than in the survey

    @property
    def surprise(self) -> float:
        log_entries = math.log(self.noisy.size) + _SURPRISE
        return math.sqrt(2 * log_entries) if self.gaussian else log_entries / math.sqrt(2)


def plainly(reading: Reading) -> list[Estimate]:
    """For a single tier, where there is nothing to weigh. Most columns lack no values, so the noise on
    the count of missing ones is dropped unless they clearly exist."""
    (limit,) = limits_of(reading.base, reading.tiers)
    groups, deviation = reading.noisy.shape[1], math.sqrt(reading.variance)
    first, *rest = reading.noisy[:, :, 0]
    rest = [
        y for y in rest if y.sum() > 3 * deviation * groups**0.5 or y.max() > deviation * reading.surprise
    ]
    return [Estimate(y * limit, np.full(groups, reading.variance * limit**2)) for y in (first, *rest)]


class Estimator:
    def __init__(
        self, reading: Reading, survey: Survey, sizes: Estimate | None, families: Families | None
    ) -> None:
        self.reading, self.sizes, self.families = reading, sizes, families
        tiers, spread = reading.tiers, reading.spread
        lower = range(min(survey.tiers.start, tiers.start), tiers.start)
        self.seen = survey.people[tiers.start : tiers.stop] * spread
        self.seen[0] += limits_of(spread, lower) / 4.0**tiers.start @ survey.people[lower.start : lower.stop]
        self.seen_variance = 2 * (survey.scale * spread) ** 2 + (0.4 * (1 - 1 / spread) * self.seen) ** 2
        self.summed, self.summed_variance = (
            reading.noisy.sum(axis=1),
            reading.variance * reading.noisy.shape[1],
        )
        self.peak = min(max(survey.peak - tiers.start, 0), len(tiers) - 1)

    def counts(self) -> list[Estimate]:
        """The count, and the rows that lack the value if it was measured and they clearly exist."""
        present = self._profile(0, self.summed[0], self.summed_variance)
        total = pool_families(self._tiers(0, present, present.people), self.sizes, self.families, count=True)
        if len(self.summed) == 1 or not self._has_rest(present):
            return [total]
        rest = self._profile(1, self.summed[1], self.summed_variance)
        return [total, pool(self._tiers(1, rest, rest.people), None)]

    def amounts(self, *, centred: bool) -> list[Estimate]:
        net, variance = self.summed[0], self.summed_variance
        if centred or (self.seen[:, 1] > 6 * np.sqrt(self.seen_variance[:, 1])).any():
            below = self._profile(1, np.zeros_like(net), np.inf)
            above = self._profile(0, net + below.people, variance + below.variance)
            below = self._profile(1, above.people - net, variance + above.variance)
        else:
            below = Profile(np.where(net < -6 * math.sqrt(variance), -net, 0), np.zeros_like(net))
            above = self._profile(0, net + below.people, variance)
        both = Profile(above.people - below.people, np.minimum(above.variance + below.variance, variance))
        tiers = self._tiers(0, both, above.people + below.people)
        return [pool_families(tiers, self.sizes, self.families, count=False)]

    def _profile(self, part: int, other: Floats, other_variance: Floats | float) -> Profile:
        """From the survey together with what the groups add up to."""
        variance = 1 / (1 / self.seen_variance[:, part] + 1 / other_variance)
        merged = variance * (self.seen[:, part] / self.seen_variance[:, part] + other / other_variance)
        clear = merged > 5 * np.sqrt(variance)
        return profile(merged, variance, int(np.argmax(merged * clear)) if clear.any() else self.peak)

    def _tiers(self, channel: int, net: Profile, gross: Floats) -> Tiers:
        reading = self.reading
        noise = np.full(reading.noisy.shape[1], reading.variance)
        limits = limits_of(reading.base, reading.tiers)
        return Tiers(reading.noisy[channel], noise, reading.surprise, limits, net.people, net.variance, gross)

    def _has_rest(self, present: Profile) -> bool:
        reading, shape = self.reading, present.people / np.linalg.norm(present.people)
        scores = (
            self.seen[:, 1] / np.sqrt(self.seen_variance[:, 1]),
            self.summed[1] / self.summed_variance**0.5,
        )
        in_a_group = reading.noisy[1].max() > reading.surprise * math.sqrt(reading.variance)
        return bool(in_a_group or any(score @ shape > 3.5 or score.max() > 6 for score in scores))
