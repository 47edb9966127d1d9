"""With one row a person, figures have as little noise as the best known mechanisms give.

Over 16,000 figures, a root mean square error varies by under 1%. So a mechanism that has 5% of room fails
with a chance under 1e-6.
"""

import numpy as np
import pandas as pd
import pytest

import hushstat as hs
from tests.statistics.repeating import repeated

GROUPS, RUNS = 200, 80
GEOMETRIC_DEVIATION = np.sqrt(2 / np.e) / (1 - 1 / np.e)  # at epsilon 1


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    group = random.integers(0, GROUPS, 200 * GROUPS)
    score = 100 * random.beta(random.uniform(1, 5, GROUPS)[group], 2)
    return pd.DataFrame({"id": range(group.size), "group": group, "score": score})


def root_mean_square(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize(("unit", "most"), [({"one_row_per_person": True}, 1.05), ({"person": "id"}, 1.25)])
def test_a_count_has_about_the_error_of_geometric_noise(table, unit, most):
    found = repeated(hs.protect(table, **unit).group_by("group").agg(hs.count()), RUNS, groups=range(GROUPS))
    errors = found["count"] - np.bincount(table["group"])
    if "person" in unit:  # under 1 figure in 100,000 takes noise in a high level for people, and is far off
        errors = np.sort(np.abs(errors), axis=None)[:-5]
    assert root_mean_square(errors) < most * GEOMETRIC_DEVIATION


def test_a_mean_with_bounds_has_the_error_of_the_two_knot_estimator(table):
    """With Laplace noise on knots 0 and 1, a mean p of n people has variance 2 (p^2 + (1 - p)^2) / n^2."""
    asked = hs.protect(table, one_row_per_person=True).group_by("group").agg(hs.mean("score"))
    found = repeated(asked, RUNS, groups=range(GROUPS), bounds={"score": (0, 100)})
    people, share = (table["score"] / 100).groupby(table["group"]).agg(["size", "mean"]).to_numpy().T
    deviation = np.sqrt(2 * (share**2 + (1 - share) ** 2)) / people
    assert root_mean_square((found["mean_score"] / 100 - share) / deviation) < 1.05
