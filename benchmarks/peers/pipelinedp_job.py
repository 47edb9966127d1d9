"""The reference job in PipelineDP, with groups selected at delta 1e-6: pipelinedp_job.py PURCHASES OUT"""

import sys
from operator import itemgetter

import pandas as pd
import pipeline_dp as dp

purchases, out = sys.argv[1:]
rows = pd.read_parquet(purchases, columns=["customer", "city", "year", "amount"])
budget = dp.NaiveBudgetAccountant(total_epsilon=1, total_delta=1e-6)
found = dp.DPEngine(budget, dp.LocalBackend()).aggregate(
    list(rows.itertuples(index=False, name=None)),
    dp.AggregateParams(
        [dp.Metrics.COUNT, dp.Metrics.SUM, dp.Metrics.MEAN],
        max_partitions_contributed=3,
        max_contributions_per_partition=10,
        min_value=0,
        max_value=500,
    ),
    dp.DataExtractors(itemgetter(0), itemgetter(1, 2), itemgetter(3)),
)
budget.compute_budgets()
table = [{"city": city, "year": year, **figures._asdict()} for (city, year), figures in found]
pd.DataFrame(table).to_csv(out, index=False)
