"""The reference job in OpenDP: opendp_job.py PURCHASES GROUPS OUT

Sums are of whole cents, for which OpenDP adds the least noise. In 0.16 a limit of 4 groups keeps 3, and
only keep="first" works.
"""

import sys

import opendp.prelude as dp
import polars as pl

purchases, groups, out = sys.argv[1:]
keys = ["city", "year"]
dp.enable_features("contrib")
rows = pl.scan_parquet(purchases)
context = dp.Context.compositor(
    rows.with_columns((100 * pl.col("amount")).round().cast(pl.Int64)),
    dp.unit_of(contributions=1, identifier="customer"),
    dp.loss_of(epsilon=1.0),
    split_evenly_over=1,
    margins=[dp.polars.Margin(by=keys, max_length=10**7, max_groups=900)],
)
limited = context.query().truncate_per_group(10, by=keys).truncate_num_groups(4, by=keys, keep="first")
noisy = limited.group_by(keys).agg(dp.len(signed=True), pl.col("amount").dp.sum((0, 500 * 100)))
table = noisy.with_keys(pl.read_csv(groups).lazy()).release().collect()
spend = pl.col("amount") / 100
table.select(*keys, count="len", sum=spend, mean=spend / pl.col("len").clip(1)).write_csv(out)
