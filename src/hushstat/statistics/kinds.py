"""Every statistic by its kind, and the figures of all those of one query."""

from collections.abc import Mapping, Sequence

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.measure.measured import Measurements
from hushstat.measure.needs import Count, Sum
from hushstat.measure.plan import Plan
from hushstat.measure.settings import Settings
from hushstat.query.expressions import Value
from hushstat.query.model import Query, Statistic
from hushstat.statistics import moments, pairs
from hushstat.statistics.distinct import Distinct
from hushstat.statistics.estimand import Estimand
from hushstat.statistics.estimates import Estimates
from hushstat.statistics.quantile import Quantile

KINDS: Mapping[str, type[Estimand]] = {
    "count": moments.Count,
    "people": moments.People,
    "sum": moments.Sum,
    "mean": moments.Mean,
    "mean_per_person": moments.MeanPerPerson,
    "variance": moments.Variance,
    "std": moments.StandardDeviation,
    "quantile": Quantile,
    "distinct": Distinct,
    "covariance": pairs.Covariance,
    "correlation": pairs.Correlation,
    "slope": pairs.Slope,
    "intercept": pairs.Intercept,
}


def estimand(asked: Statistic, query: Query) -> Estimand:
    return KINDS[asked.kind](asked, query)


def plan_for(query: Query, settings: Settings, *, one_row_each: bool) -> Plan:
    needs = [need for asked in query.statistics for need in estimand(asked, query).needs()]
    if query.weight:  # beside its count, a sum is measured as a mean, whose size no weight can inflate
        needs += [Count(need.value) for need in needs if isinstance(need, Sum)]
    return Plan(query, needs, settings, one_row_each=one_row_each)


@np.errstate(all="ignore")  # what floats cannot hold ends as unknown
def figures_of(
    query: Query, settings: Settings, measurements: Measurements, keys: Sequence[Sequence[Value]]
) -> tuple[list[Figure], list[float]]:
    """Each statistic's figure, and how far apart its figures could be."""
    found = Estimates(plan_for(query, settings, one_row_each=measurements.one_row_each), measurements, keys)
    estimands = [estimand(asked, query) for asked in query.statistics]
    figures = [one.estimate(found) for one in estimands]
    figures = [figure.unknown_where(~np.isfinite(figure.value)) for figure in figures]
    if Statistic("count") in query.statistics:
        rows = figures[query.statistics.index(Statistic("count"))]
        figures = [
            figure.at_most(rows) if one.counts else figure
            for one, figure in zip(estimands, figures, strict=True)
        ]
    rounded = [one.rounded(figure) for one, figure in zip(estimands, figures, strict=True)]
    return rounded, [one.span(found) for one in estimands]
