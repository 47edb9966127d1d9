from fractions import Fraction

import numpy as np

import hushstat as hs
from hushstat.owner.planning import forecasts
from hushstat.releases.computing import Opened, opened
from hushstat.releases.job import Job, Options
from hushstat.releases.result import Result


def test_a_plan_counts_as_usable_only_what_a_release_would_leave_unmarked(monkeypatch):
    asked = (
        hs.protect({"k": ["a", "b"], "x": [1950, 1960]}, one_row_per_person=True)
        .group_by("k")
        .agg(hs.mean("x"))
    )
    value, low, high = np.array([[1950.0, 1960], [1900, 1955], [2000, 1965]])
    monkeypatch.setattr(Opened, "compute", lambda *_: Result([["a", "b"]], [(value, low, high)], {}, [100]))
    with opened(Job(asked.question(), Options(bounds={"x": (1900, 2000)}, groups=["a", "b"]))) as source:
        (forecast,) = forecasts(source, [Fraction(1)], trials=1).by_epsilon
    assert forecast.accuracy["mean_x"].usable == 50
