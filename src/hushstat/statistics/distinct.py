"""The number of different values of a column that is not the person's."""

import math

from hushstat.errors import InputError
from hushstat.estimate.distinct import distinct_count
from hushstat.estimate.figures import Figure, Floats
from hushstat.measure import needs
from hushstat.measure.needs import Need
from hushstat.statistics.estimand import Estimand, Total
from hushstat.statistics.estimates import Estimates


class Distinct(Estimand):
    words = "number of different {}"
    counts = True

    def needs(self) -> list[Need]:
        return [needs.Distinct(self.value)]

    def estimate(self, found: Estimates) -> Figure:
        for one in found.found.totals:
            if needs.Distinct(self.value) in one.slots.worths:
                return distinct_count(one.measurement, found.confidence, direct=found.direct).clipped(
                    0, math.inf
                )
        return Figure.unknown(found.groups)

    def exact(self, total: Total, people: Floats, *values: Floats) -> Floats:
        raise InputError(f"plan and risk cannot work out {self.asked.name}. Leave it out of the question.")
