"""Intervals hold the exact figure as often as they say, and are not much wider than that takes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import hushstat as hs
from hushstat.api.protected import sql_question
from hushstat.releases.estimating import estimated
from hushstat.releases.job import Job, Options
from tests.measure.publishing import all_statistics, exact
from tests.statistics.repeating import misses, most_misses, results, stacked

GROUPS, RUNS = 300, 6
COMPUTED = """
    SELECT "group", SUM(value) / COUNT(DISTINCT person) AS ratio,
        AVG(value) - LAG(AVG(value)) OVER (ORDER BY "group") AS difference
    FROM data GROUP BY 1
"""


def unlike_groups(many_rows):
    """They differ in size, level and spread. People with many rows have most of them in one group."""
    random = np.random.default_rng(0)
    home = np.repeat(range(GROUPS), random.integers(200, 700, GROUPS))
    person = np.repeat(range(home.size), random.geometric(0.35, home.size) if many_rows else 1)
    group = np.where(random.random(person.size) < 0.9, home[person], random.integers(0, GROUPS, person.size))
    level, spread = random.uniform(2.5, 3.5, GROUPS), random.uniform(0.2, 0.6, GROUPS)
    return pd.DataFrame(
        {"person": person, "group": group, "value": random.lognormal(level[group], spread[group])}
    )


@cache
def measured(many_rows, computed):
    table = unlike_groups(many_rows)
    people = hs.protect(table, person="person")
    asked = people.group_by("group").agg(*all_statistics())
    job = Job(
        sql_question(COMPUTED, [people]) if computed else asked.question(), Options(groups=range(GROUPS))
    )
    truth = exact(table).assign(ratio=lambda t: t["mean_per_person"], difference=lambda t: t["mean"].diff())
    return job, results(job, RUNS), truth


@cache
def figures(many_rows, computed, confidence):
    paid, found, truth = measured(many_rows, computed)
    job = Job(paid.question, replace(paid.options, confidence=confidence))
    return stacked(job, [estimated(job, result) for result in found]), truth


@pytest.mark.parametrize("confidence", [0.95, 0.8])
@pytest.mark.parametrize("many_rows", [False, True], ids=["one row", "many rows"])
@pytest.mark.parametrize("name", [*(asked.name for asked in all_statistics()), "ratio", "difference"])
def test_intervals_cover_the_truth(name, many_rows, confidence):
    """Groups have independent noise: false alarms are under 1e-8. 95% fails at about 92%, and 80% at 74%."""
    found, truth = figures(many_rows, name in ("ratio", "difference"), confidence)
    groups = slice(1, None, 2) if name == "difference" else slice(None)  # pairs that share no group
    missed = misses(found, name, truth[name].to_numpy())[:, groups]
    assert missed.sum() <= most_misses(missed.size, confidence)

    error = np.abs(found[name] - truth[name].to_numpy())[:, groups]
    half_width = (found[f"{name}_high"] - found[f"{name}_low"])[:, groups] / 2
    if name in ("variance", "std"):  # all groups of a run share one noisy allowance for the squares' tail
        assert np.nanmedian(half_width, axis=1).min() < 16 * np.nanmean(error)
    else:
        assert np.nanmedian(half_width) < 8 * np.nanmean(error)
