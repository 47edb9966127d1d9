"""From stored measurements to a result. It reads no private row, so it can be done again for nothing."""

import math
from dataclasses import replace

import numpy as np

from hushstat.errors import InputError
from hushstat.estimate.figures import Figure
from hushstat.query.released import Triple
from hushstat.releases.facts import estimate_facts
from hushstat.releases.job import Job
from hushstat.releases.result import Result
from hushstat.statistics.kinds import estimand, figures_of


def estimated(job: Job, measured: Result) -> Result:
    """With the figures that the job's options ask for."""
    if measured.measurements is None:
        raise InputError(
            "This answer was stored without its measurements, so it cannot be estimated in another way. "
            "Leave out --direct and --confidence, or pay again under a new --version."
        )
    query, found = job.query, measured.measurements
    figures, spans = figures_of(query, job.settings, found, measured.keys)
    return replace(
        measured,
        figures=[
            triple_of(one, estimand(asked, query).counts)
            for one, asked in zip(figures, query.statistics, strict=True)
        ],
        spans=[span if math.isfinite(span) else None for span in spans],
        facts=measured.facts | estimate_facts(query, job.settings, found, figures),
    )


def triple_of(figure: Figure, whole: bool) -> Triple:
    columns = (figure.value, figure.low, figure.high)
    kind = np.int64 if whole and (np.abs(columns) < 2**62).all() else np.float64
    return figure.value.astype(kind), figure.low.astype(kind), figure.high.astype(kind)
