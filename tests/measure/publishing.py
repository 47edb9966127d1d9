"""Releases without a ledger, and the exact figures to hold them against."""

import numpy as np
import pandas as pd

import hushstat as hs
from hushstat.privacy.spender import Spender
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options
from hushstat.releases.presenting import present

HUGE = 10**6


def shoppers(people=600, groups=4, seed=0):
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), random.integers(1, 8, people))
    value = random.lognormal(3, 0.7, person.size).round(2)
    return pd.DataFrame({"person": person, "group": random.integers(0, groups, person.size), "value": value})


def all_statistics():
    kinds = ("sum", "mean", "mean_per_person", "std", "variance")
    return [hs.count(), hs.people(), *(getattr(hs, kind)("value").alias(kind) for kind in kinds)]


def exact(table, keys=("group",)):
    values = table.groupby(list(keys))["value"]
    return pd.DataFrame(
        {
            "count": values.size(),
            "people": table.groupby(list(keys))["person"].nunique(),
            "sum": values.sum(),
            "mean": values.mean(),
            "mean_per_person": values.sum() / table.groupby(list(keys))["person"].nunique(),
            "std": values.std(ddof=0),
            "variance": values.var(ddof=0),
        }
    )


def run(aggregation, epsilon, concentrated=False, **options):
    """The table, the facts for its receipt, and the spender."""
    job = Job(aggregation.question(), Options(epsilon, **options))
    spender = Spender(job.cost(concentrated=concentrated), concentrated=concentrated)
    with opened(job) as source:
        result = source.compute(spender)
    return pd.DataFrame(present(job, result).columns), result.facts, spender


def release(table, statistics, epsilon, keys=("group",), **options):
    found = run(hs.protect(table, person="person").group_by(*keys).agg(*statistics), epsilon, **options)[0]
    return found.set_index(list(keys)) if keys else found
