"""Many releases of one question, with the table opened once and no ledger."""

import numpy as np
import pandas as pd
from scipy.stats import binom

import hushstat as hs
from hushstat.privacy.spender import Spender
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options
from hushstat.releases.presenting import present


def each_a_person(**columns):
    return hs.protect(pd.DataFrame(columns), one_row_per_person=True)


def results(job, runs):
    with opened(job) as source:
        return [source.compute(Spender(job.cost(concentrated=False))) for _ in range(runs)]


def stacked(job, found):
    """Each column, by run and group."""
    tables = [present(job, result).columns for result in found]
    return {name: np.array([table[name] for table in tables]) for name in tables[0]}


def repeated(aggregation, runs=10, epsilon=1, **options):
    job = Job(aggregation.question(), Options(epsilon, **options))
    return stacked(job, results(job, runs))


def misses(found, name, truth):
    """An empty figure counts as one."""
    return ~((found[f"{name}_low"] <= truth + 1e-9) & (truth - 1e-9 <= found[f"{name}_high"]))


def most_misses(intervals, confidence=0.95):
    """Independent intervals that are right miss more often than this with a chance under 1e-8."""
    return binom.isf(1e-8, intervals, 1 - confidence)
