"""Medians and other quantiles."""

from hushstat.estimate.figures import Figure, Floats
from hushstat.measure import needs
from hushstat.measure.needs import Need
from hushstat.statistics.estimand import Estimand, Total
from hushstat.statistics.estimates import Estimates


class Quantile(Estimand):
    words = "{}"

    @property
    def level(self) -> float:
        assert self.asked.quantile is not None
        return self.asked.quantile

    @property
    def title(self) -> str:
        return ("median " if self.level == 0.5 else f"{self.level * 100:.10g}% quantile of ") + super().title

    def needs(self) -> list[Need]:
        return [needs.Quantile(self.value, self.level)]

    def estimate(self, found: Estimates) -> Figure:
        known = found.plan.range(self.value)
        return found.quantile(needs.Quantile(self.value, self.level)).clipped(known.low, known.high)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        raise TypeError("A quantile is no function of totals. It is found by sorting.")

    def span(self, found: Estimates) -> float:
        known = found.plan.range(self.value)
        return known.high - known.low

    def rounded(self, figure: Figure) -> Figure:
        return figure  # the levels of one value are rounded together, so that they stay in order
